"""`Body` and `Bodies`: handles with a property for each component."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle import checks
from jostle.checks import ANY_LENGTH, Floats, Ints
from jostle.constants import MAX_FORCE, MAX_POSITION, MAX_STEPS
from jostle.shapes import Shape
from jostle.state.edit import actions
from jostle.state.edit import bodies as editing
from jostle.state.edit.kinematics import Kinematics, pose_matrix
from jostle.state.schema.body import BODY_COMPONENTS
from jostle.state.schema.component import Column, Component
from jostle.world.attributes import Property, brief
from jostle.world.handles import Handle, Several
from jostle.world.keywords import BodyChanges

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

Reals = NDArray[np.floating[Any]]
Real = TypeVar("Real")
Whole = TypeVar("Whole")
Flag = TypeVar("Flag")
Text = TypeVar("Text")
ShapeValue = TypeVar("ShapeValue")

_NO_LOAD = np.zeros(3)


class Pose(NamedTuple):
    """A `position` in m and a `rotation` as `xyzw`: of one body, or with a row a body."""

    position: Floats
    rotation: Reals

    @property
    def matrix(self) -> Floats:
        """The 4 × 4 matrix that takes points from body axes to the world's."""
        return pose_matrix(self.position, self.rotation)


class _BodyHandle(Handle, Generic[Real, Whole, Flag, Text, ShapeValue]):
    """What `Body` and `Bodies` share. On `Bodies`, an argument is one value for all, or a row a body."""

    __slots__ = ()

    # These lines only give types. The properties are made below, from `jostle.state.schema.body`.
    shape: Property[ShapeValue]
    scale: Property[Real]
    motion: Property[Text]
    position: Property[Floats]
    rotation: Property[Reals]
    velocity: Property[Reals]
    angular_velocity: Property[Reals]
    density: Property[Real]
    mass: Property[Real]
    inertia: Property[Floats]
    center_of_mass: Property[Reals]
    friction: Property[Real]
    static_friction: Property[Real]
    restitution: Property[Real]
    rolling_friction: Property[Real]
    friction_combine: Property[Text]
    restitution_combine: Property[Text]
    surface_velocity: Property[Reals]
    linear_damping: Property[Real]
    angular_damping: Property[Real]
    gravity_scale: Property[Real]
    lock: Property[Text]
    layer: Property[Whole]
    mask: Property[Whole]
    group: Property[Whole]
    trigger: Property[Flag]
    asleep: Property[Flag]
    name: Property[Text]
    tag: Property[Whole]
    color: Property[Reals]

    @property
    def alive(self) -> Flag:
        """Whether the body is still in its world."""
        return self._reading(self._alive())  # type: ignore[no-any-return]

    @property
    def matrix(self) -> Floats:
        """The 4 × 4 pose, which takes points from body axes to the world's. It leaves out `scale`."""
        with self._selection.store.lock:
            return checks.frozen(pose_matrix(self.position, self.rotation))

    @property
    def contact_force(self) -> Floats:
        """The sum of the forces of its contacts in the last step, in N, friction included."""
        selection = self._selection
        with selection.store.lock:
            selection.rows()  # a removed body raises
            return self._reading(selection.store.contact_forces(selection.ids))  # type: ignore[no-any-return]

    @property
    def kinetic_energy(self) -> Real:
        """In J, of its travel and its spin. An infinite mass or moment adds nothing."""
        with self._selection.store.lock:
            return self._reading(self._kinematics().kinetic_energy())  # type: ignore[no-any-return]

    @property
    def momentum(self) -> Floats:
        """In kg m/s and world axes. It is zero for an infinite mass."""
        with self._selection.store.lock:
            return self._reading(self._kinematics().momentum())  # type: ignore[no-any-return]

    @property
    def angular_momentum(self) -> Floats:
        """In kg m²/s and world axes, about the center of mass. An infinite moment adds nothing."""
        with self._selection.store.lock:
            return self._reading(self._kinematics().angular_momentum())  # type: ignore[no-any-return]

    def set(self, where: ArrayLike | slice | None = None, **components: Unpack[BodyChanges]) -> None:
        """Assign several components at once: all of them or, after an error, none.

        `where` picks bodies, as an index does. With a mask, values may have a row for every body instead.
        """
        selection = self._selection
        if where is None:
            values = editing.checked(components, self._count)
        elif self._count is None:
            values = editing.checked(components, None)
            selection = selection.part(checks.flags("where", where)[None])
        else:
            selection, _ = self._part(where)
            if (mask := np.asarray(where)).dtype.kind == "b":
                values = editing.masked(editing.checked(components, ANY_LENGTH), mask)
            else:
                values = editing.checked(components, len(selection.ids))
        with selection.store.lock:
            editing.assign(selection.store, selection.rows(), values)

    def apply_force(self, force: ArrayLike, point: ArrayLike | None = None, *, steps: ArrayLike = 1) -> None:
        """Push with a `force` in N for the next `steps`, at the center of mass or at a world `point` (m).

        The point's torque is worked out now and then held. Only dynamic bodies respond.
        """
        load, store = self._vector("force", force, MAX_FORCE), self._selection.store
        with store.lock:
            torque = self._torque_of(load, point)
            checks.within("the force's torque", torque, (3,), ANY_LENGTH, low=-MAX_FORCE, high=MAX_FORCE)
            actions.push(store, self._selection.rows(), load, torque, self._steps(steps))

    def apply_torque(self, torque: ArrayLike, *, steps: ArrayLike = 1) -> None:
        """Twist with a `torque` in N m and world axes for the next `steps`. Only dynamic bodies respond."""
        load, store = self._vector("torque", torque, MAX_FORCE), self._selection.store
        with store.lock:
            actions.push(store, self._selection.rows(), _NO_LOAD, load, self._steps(steps))

    def apply_impulse(self, impulse: ArrayLike, point: ArrayLike | None = None) -> None:
        """Strike at once with an `impulse` in N s, at the center of mass or at a world `point` (m)."""
        load, store = self._vector("impulse", impulse, MAX_FORCE), self._selection.store
        with store.lock:
            twist = None if point is None else self._torque_of(load, point)
            actions.apply_impulse(store, self._selection.rows(), load, twist)

    def apply_angular_impulse(self, impulse: ArrayLike) -> None:
        """Add an angular momentum in N m s and world axes. It acts at once."""
        load, store = self._vector("impulse", impulse, MAX_FORCE), self._selection.store
        with store.lock:
            actions.apply_impulse(store, self._selection.rows(), None, load)

    def move_to(
        self, position: ArrayLike, rotation: ArrayLike | Rotation | None = None, *, steps: ArrayLike = 1
    ) -> None:
        """Have a kinematic body reach a pose (m) in `steps` steps, carrying its load, and stop there.

        Without a `rotation` it keeps its own. Assigning its pose, velocities or motion calls the move off.
        """
        place, store = self._vector("position", position, MAX_POSITION), self._selection.store
        turned = None if rotation is None else checks.quaternion("rotation", rotation, self._count)
        with store.lock:
            actions.move(store, self._selection.rows(), place, turned, self._steps(steps))

    def velocity_at(self, point: ArrayLike) -> Floats:
        """Return the velocity in m/s of the body's material at a world `point` (m)."""
        place = self._vector("point", point, MAX_POSITION)
        with self._selection.store.lock:
            return self._reading(self._kinematics().velocity_at(place))  # type: ignore[no-any-return]

    def interpolated(self, alpha: ArrayLike) -> Pose:
        """Return a pose for drawing, from before the last step (`alpha` = 0) to the present (1)."""
        share = checks.within("alpha", alpha, (), self._count, low=0, high=1)
        with self._selection.store.lock:
            return Pose(*map(self._reading, self._kinematics().between_poses(share)))

    def _kinematics(self) -> Kinematics:
        return Kinematics(self._selection.table, self._selection.rows())

    def _torque_of(self, load: Floats, point: ArrayLike | None) -> Floats:
        """Return the torque about the center of mass of a load at a point, which is zero without a point."""
        if point is None:
            return _NO_LOAD
        return self._kinematics().moment(load, self._vector("point", point, MAX_POSITION))

    def _vector(self, name: str, value: object, limit: float) -> Floats:
        return checks.within(name, value, (3,), self._count, low=-limit, high=limit)

    def _steps(self, steps: object) -> Ints:
        return checks.integers("steps", steps, (), self._count, low=1, high=MAX_STEPS)


def _property(component: Component) -> property:
    """Make the property that reads and assigns one component."""
    name = component.name

    def read(self: Handle) -> Any:
        selection = self._selection
        with selection.store.lock:
            return self._reading(editing.read(selection.store, selection.rows(), name))

    def assign(self: Handle, value: object) -> None:
        selection, values = self._selection, {name: component.encode(value, self._count)}
        with selection.store.lock:
            editing.assign(selection.store, selection.rows(), values)

    return property(read, assign, doc=component.doc)


for _component in BODY_COMPONENTS.values():
    setattr(_BodyHandle, _component.name, _property(_component))


class Body(_BodyHandle[float, int, bool, str, Shape | None]):
    """One body of a world. Each component is a property, whose reading is a read-only copy."""

    __slots__ = ()

    @property
    def id(self) -> int:
        """The body's number, counted up from 0 in its world."""
        return int(self._selection.ids[0])

    def __repr__(self) -> str:
        if not self.alive:
            return f"<Body {self.id}, removed>"
        name = f" {self.name!r}" if self.name else ""
        return (
            f"<Body {self.id}{name}: {self.motion} {self.shape or 'with no shape'} at {brief(self.position)}>"
        )


class Bodies(
    Several[Body],
    _BodyHandle[Reals, NDArray[np.integer[Any]], NDArray[np.bool_], Column, NDArray[np.object_]],
):
    """A fixed list of a world's bodies. Each component is a property with a row a body."""

    __slots__ = ()
    _item = Body
