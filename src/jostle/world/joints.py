"""`Joint` and `Joints`: handles to what holds bodies together."""

from __future__ import annotations

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle import checks
from jostle.checks import Floats, Ints
from jostle.constants import MAX_FORCE, MAX_POSITION, MAX_SPEED, MAX_STEPS
from jostle.geometry.joint_axes import DISTANCE
from jostle.shapes.algebra import stacked
from jostle.state.edit import joints as joint_editing
from jostle.state.edit import posing
from jostle.state.edit.joint_frames import JointFrames
from jostle.state.edit.joints import RESISTANCES, main_axes
from jostle.state.schema.component import Column, Component
from jostle.state.schema.joint import JOINT_COMPONENTS, JOINT_KINDS, NO_MOTOR, POSITION_MOTOR
from jostle.world.attributes import Property
from jostle.world.bodies import Body, Flag, Real, Reals, Text
from jostle.world.handles import Handle, Selection, Several
from jostle.world.laws import (
    MOTOR_RULES,
    NO_MOTOR_FIELDS,
    Limit,
    Limits,
    Motor,
    checked_limits,
    limit_fields,
    motor_fields,
    motor_has,
    simplest_motor_with,
    unsigned_limits,
)

Drive = TypeVar("Drive")


class _JointHandle(Handle, Generic[Real, Flag, Text, Drive]):
    """What `Joint` and `Joints` share. On `Joints`, an argument is one value for all, or a row a joint."""

    __slots__ = ()

    # Only the types are stated here. The properties are made at the end of the class, from declarations.
    name: Property[Text]
    collide: Property[Flag]
    exact: Property[Flag]
    break_force: Property[Real]
    break_torque: Property[Real]
    friction: Property[Real]
    drag: Property[Real]
    target: Property[Real]
    target_velocity: Property[Real]
    stiffness: Property[Real]
    damping: Property[Real]
    max_force: Property[Real]

    @property
    def alive(self) -> Flag:
        """Whether the joint is still in its world: neither removed nor broken."""
        return self._reading(self._alive())  # type: ignore[no-any-return]

    @property
    def kind(self) -> Text:
        """The name of its kind, such as "hinge"."""
        return self._reading(np.array(JOINT_KINDS)[self._stored("kind")])  # type: ignore[no-any-return]

    @property
    def force(self) -> Reals:
        """The mean force that it exerted on `a` in the last step, in N and world axes."""
        return self._reading(self._stored("force"))  # type: ignore[no-any-return]

    @property
    def torque(self) -> Reals:
        """The mean torque that it exerted on `a` in the last step, in N m, about `anchor_a`."""
        return self._reading(self._stored("torque"))  # type: ignore[no-any-return]

    @property
    def anchor_a(self) -> Floats:
        """Where the anchor on `a` is now, in m."""
        return self._reading(stacked(self._frames().anchor_a))  # type: ignore[no-any-return]

    @property
    def anchor_b(self) -> Floats:
        """Where the anchor on `b` is now, in m."""
        return self._reading(stacked(self._frames().anchor_b))  # type: ignore[no-any-return]

    @property
    def position(self) -> Real:
        """The angle (rad), travel or length (m). Assigning it moves `a` and the links beyond it."""
        with self._selection.store.lock:
            self._main("position")
            return self._reading(self._frames().main()[0])  # type: ignore[no-any-return]

    @position.setter
    def position(self, value: ArrayLike) -> None:
        selection, wanted = self._selection, self._number("position", value, MAX_POSITION)
        with selection.store.lock:
            posing.set_positions(selection.store, selection.rows(), wanted)

    @property
    def velocity(self) -> Real:
        """The rate of `position`, in rad/s or m/s. Assigning it sets `a` and the links beyond it moving."""
        with self._selection.store.lock:
            self._main("velocity")
            return self._reading(self._frames().main_rate())  # type: ignore[no-any-return]

    @velocity.setter
    def velocity(self, value: ArrayLike) -> None:
        selection, wanted = self._selection, self._number("velocity", value, MAX_SPEED)
        with selection.store.lock:
            posing.set_velocities(selection.store, selection.rows(), wanted)

    @property
    def limits(self) -> Reals:
        """The range of `position`, in m or rad; infinite for no limit. Takes a `Limit` or None too."""
        with self._selection.store.lock:
            rows, axes = self._main("limits")
            stored = self._selection.table.view["axes"]
            low, high = stored["low"][rows, axes], stored["high"][rows, axes]
        low = np.where(axes == DISTANCE, np.maximum(low, 0), low)
        return self._reading(np.stack([low, high], axis=-1))  # type: ignore[no-any-return]

    @limits.setter
    def limits(self, value: Limits) -> None:
        limits = checked_limits("limits", value)
        if isinstance(limits, Limit):
            limits._require_rows(self._count)
        elif limits is not None:
            checks.shaped("limits", limits, (2,), self._count)
        with self._selection.store.lock:
            rows, axes = self._main("limits")
            self._change(
                rows, axes, unsigned_limits("limits", limit_fields("limits", limits), axes == DISTANCE)
            )

    @property
    def motor(self) -> Drive:
        """The `Motor` on its free axis, or None."""
        with self._selection.store.lock:
            rows, axes = self._main("motor")
            stored = self._selection.table.view["axes"][rows, axes]
        return self._reading(np.fromiter(map(Motor._of, stored), object, len(rows)))  # type: ignore[no-any-return]

    @motor.setter
    def motor(self, value: Motor | list[Motor | None] | None) -> None:
        if self._count is not None and isinstance(value, list | tuple | np.ndarray):
            checks.shaped("motor", np.empty(len(value)), (), self._count)
            each_joint = [
                _checked_motor_fields(f"motor[{row}]", motor, None) for row, motor in enumerate(value)
            ]
            fields = {field: np.array([one[field] for one in each_joint]) for field in NO_MOTOR_FIELDS}
        else:
            fields = _checked_motor_fields("motor", value, self._count)
        with self._selection.store.lock:
            self._change(*self._main("motor"), fields)

    def apply_effort(self, value: ArrayLike, *, steps: ArrayLike = 1) -> None:
        """Drive the free axis with a force in N or a torque in N m for the next `steps`. Efforts add up."""
        selection, effort = self._selection, self._number("value", value, MAX_FORCE)
        count = checks.integers("steps", steps, (), self._count, low=1, high=MAX_STEPS)
        with selection.store.lock:
            joint_editing.drive(selection.store, selection.rows(), effort, count)

    def _number(self, name: str, value: object, limit: float) -> Floats:
        return checks.within(name, value, (), self._count, low=-limit, high=limit)

    def _stored(self, name: str) -> Column:
        selection = self._selection
        with selection.store.lock:
            return selection.table.column(name)[selection.rows()]

    def _frames(self) -> JointFrames:
        selection = self._selection
        with selection.store.lock:
            return JointFrames(selection.store.bodies, selection.table.packed(selection.rows())[0])

    def _main(self, wanted: str) -> tuple[Ints, Ints]:
        """Return the rows and the main axis of each, or raise an error that names what was `wanted`."""
        rows = self._selection.rows()
        return rows, main_axes(self._selection.store, rows, wanted)

    def _motors(self, wanted: str) -> tuple[Ints, Ints, Column]:
        """Return the rows, their main axes and the kind of motor on each. Raises if a joint has no motor."""
        (rows, axes), selection = self._main(wanted), self._selection
        kinds = selection.table.view["axes"]["motor"][rows, axes]
        if np.count_nonzero(kinds) < len(kinds):
            joint = selection.ids[(kinds == NO_MOTOR).argmax()]
            raise ValueError(f"joint {joint} has no motor, and so no {wanted}; assign its motor first")
        return rows, axes, kinds

    def _change(self, rows: Ints, axes: Ints, fields: dict[str, Any]) -> None:
        """Write fields of one axis of each joint."""
        store = self._selection.store
        store.edit_joints(rows, store.joints.axis_change(rows, axes, fields))


def _checked_motor_fields(name: str, motor: object, count: int | None) -> dict[str, Any]:
    if isinstance(motor, Motor):
        motor._require_rows(count)
    return motor_fields(name, motor)


_Handle = _JointHandle[Any, Any, Any, Any]


def _component_property(component: Component) -> property:
    """Make the property that reads and assigns one component."""
    name = component.name

    def read(self: _Handle) -> Any:
        if name in RESISTANCES:
            return self._reading(self._stored("axes")[name].max(axis=1))
        return self._reading(self._stored(name))

    def assign(self: _Handle, value: object) -> None:
        store, stored = self._selection.store, component.encode(value, self._count)
        with store.lock:
            rows = self._selection.rows()
            if name in RESISTANCES:
                joint_editing.resist(store, rows, name, stored)
            else:
                store.edit_joints(rows, store.joints.assignment(rows, {name: component.with_rows(stored)}))

    return property(read, assign, doc=component.doc)


def _motor_property(name: str, doc: str) -> property:
    """Make the property for one field of the motor. Assigning it upgrades a motor that lacks the field."""
    least = simplest_motor_with(name)

    def read(self: _Handle) -> Any:
        with self._selection.store.lock:
            rows, axes, _ = self._motors(name)
            stored = self._selection.table.view["axes"][rows, axes]
        return self._reading(np.where(motor_has(name, stored), stored[name], np.float32(np.nan)))

    def assign(self: _Handle, value: object) -> None:
        fields = {name: MOTOR_RULES[name].check(name, value, (), self._count)}
        with self._selection.store.lock:
            rows, axes, kinds = self._motors(name)
            if np.count_nonzero(kinds < least):
                if name == "damping" and POSITION_MOTOR in kinds:
                    raise ValueError("a motor with a target needs a stiffness before it can have damping")
                fields["motor"] = np.maximum(kinds, least)
            self._change(rows, axes, fields)

    return property(read, assign, doc=doc)


for _component in (JOINT_COMPONENTS | RESISTANCES).values():
    setattr(_JointHandle, _component.name, _component_property(_component))
for _name, _doc in {
    "target": "Where the motor heads, in m or rad. NaN for one that holds a speed, until it gets one.",
    "target_velocity": "The speed that the motor holds, in m/s or rad/s.",
    "stiffness": "Of the motor, in N/m or N m/rad. NaN for a hard one, which assigning turns into a spring.",
    "damping": "Of the motor, in N s/m or N m s/rad. NaN where it is hard, or critically damped.",
    "max_force": "The most that the motor gives, in N or N m.",
}.items():
    setattr(_JointHandle, _name, _motor_property(_name, _doc))


class Joint(_JointHandle[float, bool, str, Motor | None]):
    """One joint of a world. Angles and travel are those of `a` relative to `b`."""

    __slots__ = ()

    @property
    def id(self) -> int:
        """The joint's number, counted up from 0 in its world."""
        return int(self._selection.ids[0])

    @property
    def a(self) -> Body:
        """The first body."""
        return self._end("a")  # type: ignore[return-value]

    @property
    def b(self) -> Body | None:
        """The second body, or None for the world."""
        return self._end("b")

    def _end(self, name: str) -> Body | None:
        """Return the body at end "a" or "b", or None for the world."""
        store = self._selection.store
        with store.lock:
            rows = self._stored(name).astype(np.int64)
            if rows[0] < 0:
                return None
            return Body._one(Selection.of_rows(store, store.bodies, rows))

    def __repr__(self) -> str:
        if not self.alive:
            return f"<Joint {self.id}, removed>"
        name, b = f" {self.name!r}" if self.name else "", self.b
        other = f"body {b.id}" if b else "the world"
        return f"<Joint {self.id}{name}: {self.kind} from body {self.a.id} to {other}>"


class Joints(Several[Joint], _JointHandle[Reals, NDArray[np.bool_], Column, NDArray[np.object_]]):
    """A fixed list of a world's joints. Each property has a row a joint."""

    __slots__ = ()
    _item = Joint

    @property
    def a(self) -> Ints:
        """The ids of the first bodies."""
        return self._ends("a")

    @property
    def b(self) -> Ints:
        """The ids of the second bodies; −1 for the world."""
        return self._ends("b")

    def _ends(self, name: str) -> Ints:
        store = self._selection.store
        with store.lock:
            rows = self._stored(name)
            return checks.frozen(np.where(rows < 0, -1, store.bodies.view["id"][rows]))
