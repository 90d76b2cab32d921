"""`Joint` and `Joints`: handles to what holds bodies together."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle import checks
from jostle.checks import Floats, Ints
from jostle.constants import MAX_FORCE, MAX_POSITION, MAX_SPEED
from jostle.geometry.joint_axes import DISTANCE, RX
from jostle.native.runtime.layout import Struct
from jostle.state.edit import joint_calls as calls
from jostle.state.edit import joint_rotations, posing
from jostle.state.edit import joints as joint_editing
from jostle.state.edit.arguments import Quantity, stored_field, symmetric
from jostle.state.edit.fields import read_joint_field
from jostle.state.edit.joint_calls import ANCHOR_A, ANCHOR_B
from jostle.state.edit.joints import FREE_AXIS_COMPONENTS, main_axes
from jostle.state.edit.linkage import Linkage
from jostle.state.schema.component import Column, Component
from jostle.state.schema.joint import (
    BALL_KIND,
    JOINT_COMPONENTS,
    JOINT_KINDS,
    Axis,
    JointState,
)
from jostle.state.schema.rules import AXIS_NAMES
from jostle.world.attributes import Property
from jostle.world.bodies import STEP_COUNT, Body, Flag, Real, Reals, Text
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
    require_ball_motor,
    unsigned_limits,
)

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

Drive = TypeVar("Drive")

_JOINT_POSITION = Quantity("position", (), symmetric(MAX_POSITION))
_JOINT_VELOCITY = Quantity("velocity", (), symmetric(MAX_SPEED))
_EFFORT_VALUE, _EFFORT = Quantity("value", (), symmetric(MAX_FORCE)), Quantity("effort", dtype=np.float32)
_DIRECTION, _LIMITS = Quantity("axis", (3,)), Quantity("limits", (2,), dtype=np.float32)
_TURNED, _AIMED = Quantity("rotation", (4,)), Quantity("target_rotation", (4,), offset=1, is_rotation=True)
_JOINT_FORCE, _JOINT_TORQUE = stored_field(JointState, "force"), stored_field(JointState, "torque")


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
    armature: Property[Real]
    max_velocity: Property[Real]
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
        return self._read(read_joint_field, _JOINT_FORCE, _JOINT_FORCE.one)  # type: ignore[no-any-return]

    @property
    def torque(self) -> Reals:
        """The mean torque that it exerted on `a` in the last step, in N m, about `anchor_a`."""
        return self._read(read_joint_field, _JOINT_TORQUE, _JOINT_TORQUE.one)  # type: ignore[no-any-return]

    @property
    def anchor_a(self) -> Floats:
        """Where the anchor on `a` is now, in m."""
        return self._read(calls.read_anchors, ANCHOR_A, ANCHOR_A.one)  # type: ignore[no-any-return]

    @property
    def anchor_b(self) -> Floats:
        """Where the anchor on `b` is now, in m."""
        return self._read(calls.read_anchors, ANCHOR_B, ANCHOR_B.one)  # type: ignore[no-any-return]

    @property
    def position(self) -> Real:
        """The angle (rad), travel or length (m). Assigning it moves `a` and the links beyond it."""
        return self._read(calls.read_positions, _JOINT_POSITION, _JOINT_POSITION.one)  # type: ignore[no-any-return]

    @position.setter
    def position(self, value: ArrayLike) -> None:
        self._call(posing.set_positions, self._pack(_JOINT_POSITION, value), self._linkage())

    @property
    def velocity(self) -> Real:
        """The rate of `position`, in rad/s or m/s. Assigning it sets `a` and the links beyond it moving."""
        return self._read(calls.read_speeds, _JOINT_VELOCITY, _JOINT_VELOCITY.one)  # type: ignore[no-any-return]

    @velocity.setter
    def velocity(self, value: ArrayLike) -> None:
        self._call(posing.set_velocities, self._pack(_JOINT_VELOCITY, value), self._linkage())

    @property
    def axis(self) -> Floats:
        """The unit vector, in world axes, along or about which `a` moves as `position` grows."""
        return self._read(calls.read_directions, _DIRECTION, _DIRECTION.one)  # type: ignore[no-any-return]

    @property
    def effort(self) -> Real:
        """The mean N or N m that its motor and `apply_effort` exerted on the free axis in the last step."""
        return self._read(calls.read_efforts, _EFFORT, _EFFORT.one)  # type: ignore[no-any-return]

    @property
    def limits(self) -> Reals:
        """The range of `position`, in m or rad; infinite for no limit. Takes a `Limit` or None too."""
        return self._read(calls.read_limits, _LIMITS, _LIMITS.one)  # type: ignore[no-any-return]

    @limits.setter
    def limits(self, value: Limits) -> None:
        limits = checked_limits("limits", self._flat("limits", value))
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
        """The `Motor` on its free axis or on a ball joint, or None."""
        with self._selection.store.lock:
            rows, axes, is_ball = self._motor_axes()
            stored = self._selection.table.view["axes"][rows, axes]
        stored["target"][is_ball] = 0
        return self._reading(np.fromiter(map(Motor._of, stored), object, len(rows)))  # type: ignore[no-any-return]

    @motor.setter
    def motor(self, value: Motor | list[Motor | None] | None) -> None:
        value = self._flat("motor", value)
        if self._count is not None and isinstance(value, list | tuple | np.ndarray):
            checks.shaped("motor", np.empty(len(value)), (), self._count)
            each_joint = [
                _checked_motor_fields(f"motor[{row}]", motor, None) for row, motor in enumerate(value)
            ]
            fields = {field: np.array([one[field] for one in each_joint]) for field in NO_MOTOR_FIELDS}
        else:
            fields = _checked_motor_fields("motor", value, self._count)
        with self._selection.store.lock:
            rows, axes, is_ball = self._motor_axes()
            require_ball_motor("motor", fields, is_ball)
            places = np.concatenate([np.arange(len(rows)), *[np.flatnonzero(is_ball)] * 2])
            axes = np.concatenate([axes, np.repeat([RX + 1, RX + 2], np.count_nonzero(is_ball))])
            self._change(
                rows[places],
                axes,
                {name: np.broadcast_to(each, len(rows))[places] for name, each in fields.items()},
            )

    @property
    def rotation(self) -> Floats:
        """How `a` has turned relative to `b` since the joint was made, as a quaternion
        `xyzw` in `b`'s axes.
        """
        return self._read(joint_rotations.read_joint_rotations, _TURNED, _TURNED.one)  # type: ignore[no-any-return]

    @property
    def target_rotation(self) -> Floats:
        """The `rotation` that its motors head for. A joint that cannot take it heads for the nearest that it
        can.
        """
        return self._read(joint_rotations.read_joint_rotations, _AIMED, _AIMED.one)  # type: ignore[no-any-return]

    @target_rotation.setter
    def target_rotation(self, value: ArrayLike | Rotation) -> None:
        self._call(joint_rotations.aim_motors, self._pack(_AIMED, value))

    def along(self, key: str) -> Self:
        """Return a handle to one axis of a `Generic`, such as "ry", with the properties that a hinge has."""
        axis, kinds = int(checks.choice("key", key, AXIS_NAMES)), np.asarray(self.kind).ravel()
        checks.require("the kind of a joint for along()", kinds, kinds == "generic", "'generic'")
        with self._selection.store.lock:
            return self._along(1 + axis)

    def apply_effort(self, value: ArrayLike, *, steps: ArrayLike = 1) -> None:
        """Drive the free axis with a force in N or a torque in N m for the next `steps`. Efforts add up."""
        self._call(calls.drive, self._pack(_EFFORT_VALUE, value), self._pack(STEP_COUNT, steps), _EFFORT.one)

    def _linkage(self) -> object:
        return self._selection.store.workspace(Linkage)[1]

    def _stored(self, name: str) -> Column:
        selection = self._selection
        with selection.store.lock:
            return selection.table.column(name)[selection.rows()]

    def _main(self, wanted: str) -> tuple[Ints, Ints]:
        """Return the rows and the main axis of each, or raise an error that names what was `wanted`."""
        rows, along = self._selection.rows(), self._selection.along
        return rows, main_axes(self._selection.store, rows, along, wanted)

    def _motor_axes(self) -> tuple[Ints, Ints, Column]:
        """Return the rows, the first axis of each one's motor, and which are ball joints, whose motors have
        three.
        """
        rows, store, along = self._selection.rows(), self._selection.store, self._selection.along
        is_ball, axes = store.joints.view["kind"][rows] == BALL_KIND, np.full(len(rows), RX)
        axes[~is_ball] = main_axes(store, rows[~is_ball], along, "motor")
        return rows, axes, is_ball

    def _along(self, along: int) -> Self:
        selection = self._selection.part(slice(None))
        selection.along = along
        return self._made(selection, self._count)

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
    name, field = component.name, None
    if name != "name":
        field = stored_field(Axis if name in FREE_AXIS_COMPONENTS else JointState, name)
    function = calls.read_axis_field if name in FREE_AXIS_COMPONENTS else read_joint_field

    def read(self: _Handle) -> Any:
        return self._read(function, field, field.one) if field else self._reading(self._stored(name))

    def assign(self: _Handle, value: object) -> None:
        store, stored = self._selection.store, component.encode(self._flat(name, value), self._count)
        with store.lock:
            rows = self._selection.rows()
            if name in FREE_AXIS_COMPONENTS:
                joint_editing.assign_to_free_axes(store, rows, self._selection.along, name, stored)
            else:
                store.edit_joints(rows, store.joints.assignment(rows, {name: component.with_rows(stored)}))

    return property(read, assign, doc=component.doc)


def _motor_property(name: str, doc: str) -> property:
    """Make the property for one field of the motor. Assigning it upgrades a motor that lacks the field."""
    stored, limits = stored_field(Axis, name), MOTOR_RULES[name].limits
    assert limits is not None
    given = Quantity(name, (), limits, offset=Struct(Axis).offset(name))

    def read(self: _Handle) -> Any:
        return self._read(calls.read_motor_field, stored, stored.one)

    def assign(self: _Handle, value: object) -> None:
        self._call(calls.assign_motor_field, self._pack(given, value))

    return property(read, assign, doc=doc)


for _component in (JOINT_COMPONENTS | FREE_AXIS_COMPONENTS).values():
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
