"""`Body` and `Bodies`: handles with a property for each component."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle import checks
from jostle.checks import ANY_LENGTH, Floats
from jostle.constants import MAX_FORCE, MAX_POSITION, MAX_STEPS
from jostle.native.runtime.calls import direct
from jostle.shapes import Shape
from jostle.state.edit import actions, kinematics
from jostle.state.edit import bodies as editing
from jostle.state.edit.arguments import NO_ARGUMENT, Quantity, symmetric
from jostle.state.edit.fields import assign_fields, read_body_field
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

_APPLIED_FORCE, _APPLIED_TORQUE, _APPLIED_IMPULSE = (
    Quantity(name, (3,), symmetric(MAX_FORCE)) for name in ("force", "torque", "impulse")
)
WORLD_POINT = Quantity("point", (3,), symmetric(MAX_POSITION))
_STOP = Quantity("stop")
_POSITION, _ORIENTATION = editing.NUMERIC_COMPONENTS["position"], editing.NUMERIC_COMPONENTS["rotation"]
_ALPHA = Quantity("alpha", (), (0, 1))
STEP_COUNT = Quantity("steps", (), (1, MAX_STEPS), is_whole=True)
VECTOR, QUATERNION, MATRIX = Quantity("", (3,)), Quantity("", (4,)), Quantity("", (4, 4))
_SINGLE = np.dtype(np.float32)
_MOMENTA = Quantity("", (7,))


def packed_frame(position: ArrayLike, rotation: ArrayLike) -> bytes:
    """Pack a frame on a body as a `BodyFrame`."""
    return np.asarray(position, np.float64).tobytes() + np.asarray(rotation, np.float64).tobytes()


_OWN_FRAME = packed_frame((0, 0, 0), (0, 0, 0, 1))


class Pose(NamedTuple):
    """A `position` in m and a `rotation` as `xyzw`: of one body, or with a row a body."""

    position: Floats
    rotation: Reals

    @property
    def matrix(self) -> Floats:
        """The 4 × 4 matrix that takes points from body axes to the world's."""
        position, rotation = np.asarray(self.position, np.float64), np.asarray(self.rotation, np.float64)
        leading = position.shape[:-1]
        if position.shape != (*leading, 3) or rotation.shape != (*leading, 4):
            raise ValueError(f"a pose needs 3 and 4 numbers a row, got {position.shape} and {rotation.shape}")
        count, result = position.size // 3, bytes(position.size // 3 * MATRIX.size)
        arguments = VECTOR.each + position.tobytes(), QUATERNION.each + rotation.tobytes()
        direct(kinematics.make_matrices)(struct.pack("q", count), result, *arguments)
        return np.frombuffer(result).reshape(*leading, 4, 4).copy()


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
    one_way: Property[Reals]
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
        return self._read(kinematics.read_matrices, MATRIX, _OWN_FRAME)  # type: ignore[no-any-return]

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
        return self._momenta(6)  # type: ignore[no-any-return]

    @property
    def momentum(self) -> Floats:
        """In kg m/s and world axes. It is zero for an infinite mass."""
        return self._momenta(slice(0, 3))  # type: ignore[no-any-return]

    @property
    def angular_momentum(self) -> Floats:
        """In kg m²/s and world axes, about the center of mass. An infinite moment adds nothing."""
        return self._momenta(slice(3, 6))  # type: ignore[no-any-return]

    def set(self, where: ArrayLike | slice | None = None, **components: Unpack[BodyChanges]) -> None:
        """Assign several components at once: all of them or, after an error, none.

        `where` picks bodies, as an index does. With a mask, values may have a row for every body instead.
        """
        selection, arguments = self._selection, b""
        if where is None:
            arguments, others = pack_components(self, components)
            if not others:
                return (
                    self._call(assign_fields, arguments + NO_ARGUMENT)
                    if arguments
                    else selection.store.require_idle()
                )
            values = editing.checked(
                {name: self._flat(name, value) for name, value in others.items()}, self._count
            )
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
            editing.assign(selection.store, selection.rows(), values, arguments)

    def apply_force(self, force: ArrayLike, point: ArrayLike | None = None, *, steps: ArrayLike = 1) -> None:
        """Push with a `force` in N for the next `steps`, at the center of mass or at a world `point` (m).

        The point's torque is worked out now and then held. Only dynamic bodies and characters respond.
        """
        place = NO_ARGUMENT if point is None else self._pack(WORLD_POINT, point)
        self._call(
            actions.push, self._pack(_APPLIED_FORCE, force), place, NO_ARGUMENT, self._pack(STEP_COUNT, steps)
        )

    def apply_torque(self, torque: ArrayLike, *, steps: ArrayLike = 1) -> None:
        """Twist with a `torque` in N m and world axes for the next `steps`. Only dynamic bodies respond."""
        self._call(
            actions.push,
            NO_ARGUMENT,
            NO_ARGUMENT,
            self._pack(_APPLIED_TORQUE, torque),
            self._pack(STEP_COUNT, steps),
        )

    def apply_impulse(self, impulse: ArrayLike, point: ArrayLike | None = None) -> None:
        """Strike at once with an `impulse` in N s, at the center of mass or at a world `point` (m)."""
        place = NO_ARGUMENT if point is None else self._pack(WORLD_POINT, point)
        self._call(actions.strike, self._pack(_APPLIED_IMPULSE, impulse), place, NO_ARGUMENT)

    def apply_angular_impulse(self, impulse: ArrayLike) -> None:
        """Add an angular momentum in N m s and world axes. It acts at once."""
        self._call(actions.strike, NO_ARGUMENT, NO_ARGUMENT, self._pack(_APPLIED_IMPULSE, impulse))

    def move_to(
        self,
        position: ArrayLike,
        rotation: ArrayLike | Rotation | None = None,
        *,
        steps: ArrayLike = 1,
        stop: bool = True,
    ) -> None:
        """Have a kinematic body reach a pose (m) in `steps` steps, carrying its load, and stop there.

        Without a `rotation` it keeps its own. Assigning its pose, velocities or motion calls the move off.
        With `stop=False` it keeps its velocities when it arrives.
        """
        turned = NO_ARGUMENT if rotation is None else self._pack(_ORIENTATION, rotation)
        stops = self._pack(_STOP, int(stop if type(stop) is bool else checks.flags("stop", stop)))
        self._call(
            actions.move, self._pack(_POSITION, position), turned, self._pack(STEP_COUNT, steps), stops
        )

    def velocity_at(self, point: ArrayLike) -> Floats:
        """Return the velocity in m/s of the body's material at a world `point` (m)."""
        return self._read(kinematics.read_velocities, VECTOR, self._pack(WORLD_POINT, point), _OWN_FRAME)  # type: ignore[no-any-return]

    def interpolated(self, alpha: ArrayLike) -> Pose:
        """Return a pose for drawing, from before the last step (`alpha` = 0) to the present (1)."""
        count = 1 if self._count is None else self._count
        position, rotation = bytes(count * VECTOR.size), bytes(count * 4 * _SINGLE.itemsize)
        self._call(kinematics.interpolate, position, rotation, self._pack(_ALPHA, alpha))
        return Pose(
            checks.frozen_bytes(position, (*self._shape, 3), VECTOR.dtype),
            checks.frozen_bytes(rotation, (*self._shape, 4), _SINGLE),
        )

    def _momenta(self, columns: int | slice) -> Any:
        """Return some of the seven numbers that `read_momenta` gives for each body."""
        return self._reading(
            np.asarray(self._read(kinematics.read_momenta, _MOMENTA)).reshape(-1, 7)[:, columns]
        )


def pack_components(handle: Handle, components: Mapping[str, object]) -> tuple[bytes, dict[str, object]]:
    """Pack those components for a handle's bodies that a kernel checks, and return the others as they are."""
    arguments, others = b"", {}
    for name, value in components.items():
        if quantity := editing.NUMERIC_COMPONENTS.get(name):
            arguments += handle._pack(quantity, value)
        else:
            others[name] = value
    return arguments, others


def _property(component: Component) -> property:
    """Make the property that reads and assigns one component."""
    name = component.name
    stored, numeric = editing.STORED_COMPONENTS.get(name), editing.NUMERIC_COMPONENTS.get(name)

    def read(self: Handle) -> Any:
        if stored:
            return self._read(read_body_field, stored, stored.one)
        selection = self._selection
        with selection.store.lock:
            return self._reading(editing.read(selection.store, selection.rows(), name))

    def assign(self: Handle, value: object) -> None:
        if numeric:
            return self._call(assign_fields, self._pack(numeric, value) + NO_ARGUMENT)
        selection, values = self._selection, {name: component.encode(self._flat(name, value), self._count)}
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
