"""The kinds of joint. Each only says where the two frames are, and what acts along which axis.

A constructor checks its arguments and fills in a `Plan`, from which `add_joint` makes the one generic record.
"""

from __future__ import annotations

import reprlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY_LENGTH, Floats
from jostle.constants import MAX_CONE_ANGLE, MAX_POSITION
from jostle.geometry.joint_axes import DISTANCE, RX, RY, RZ, SWING, X, Y, Z
from jostle.shapes.algebra import dot
from jostle.state.edit.joints import Plan
from jostle.state.schema.rules import AXIS_NAMES, GAIN_RULE
from jostle.state.storage.joint_table import AxisFields
from jostle.world.laws import (
    Description,
    Limit,
    Limits,
    Motor,
    PerJoint,
    checked_limits,
    limit_fields,
    motor_fields,
    require_ball_motor,
    unsigned_limits,
)

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation


class JointKind(Description):
    """The base of all kinds. Anchors (m) and axes are in world coordinates at the moment of `add_joint`."""

    _plan: Plan

    def __init__(self) -> None:
        raise TypeError("JointKind is only the base of Hinge, Ball and the other kinds")

    def _plan_for(self, count: int | None) -> Plan:
        """Return the plan, after checking that its arguments suit `count` joints."""
        self._require_rows(count)
        return self._plan

    def _point(self, name: str, value: object) -> Floats:
        point = checks.position(name, value, ANY_LENGTH)
        self._keep(name, point, (3,))
        return point

    def _optional_point(self, name: str, value: object) -> Floats | None:
        return self._keep(name, None) if value is None else self._point(name, value)

    def _direction(self, value: object) -> Floats:
        axis: Floats = self._keep("axis", checks.finite("axis", value, (3,), ANY_LENGTH), (3,))
        checks.require("axis", axis, axis.any(axis=-1, keepdims=True), "a direction other than zero", (3,))
        return axis

    def _limits(self, name: str, limits: Limits, attribute: bool = True) -> dict[str, Any]:
        return limit_fields(name, self._keep(name, checked_limits(name, limits), (2,), attribute))

    def _axis_fields(self, limits: Limits, motor: Motor | None) -> dict[str, Any]:
        """Return the fields of the free axis, for its limits and its motor."""
        fields, driving = self._limits("limits", limits), motor_fields("motor", motor)
        self._keep("motor", motor)
        return ({} if limits is None else fields) | ({} if motor is None else driving)


class Fixed(JointKind):
    """A weld. `torque` is taken about the `anchor`, by default the center of mass of `a`."""

    anchor: Floats | None

    def __init__(self, anchor: ArrayLike | None = None) -> None:
        self._plan = Plan(
            "fixed", locked=(X, Y, Z, RX, RY, RZ), anchor_a=self._optional_point("anchor", anchor)
        )


class Ball(JointKind):
    """A ball and socket. The `axis` stays in a `cone` of this half angle, and turns within `twist` (rad).

    By default the axis runs from the anchor to the center of mass of `a`. A `motor` turns `a` toward the
    joint's `target_rotation`.
    """

    anchor: Floats
    axis: Floats | None
    cone: PerJoint | None
    twist: Floats | Limit | None
    motor: Motor | None

    def __init__(
        self,
        anchor: ArrayLike,
        axis: ArrayLike | None = None,
        cone: ArrayLike | None = None,
        twist: Limits = None,
        motor: Motor | None = None,
    ) -> None:
        plan = self._plan = Plan("ball", locked=(X, Y, Z), anchor_a=self._point("anchor", anchor))
        self._arguments.update(axis=None, cone=None, twist=None, motor=None)
        if axis is not None:
            plan.axis = self._direction(axis)
        else:
            plan.aims_at_center = cone is not None or twist is not None
        if cone is not None:
            angle = checks.within("cone", cone, (), ANY_LENGTH, low=0, high=MAX_CONE_ANGLE)
            plan.laws[SWING] = {"high": self._keep("cone", angle)}
        if twist is not None:
            plan.laws[RZ] = self._limits("twist", twist)
        if motor is not None:
            require_ball_motor("motor", fields := motor_fields("motor", motor))
            self._keep("motor", motor)
            for turn in RX, RY, RZ:
                plan.laws[turn] = {**plan.laws.get(turn, {}), **fields}


class Hinge(JointKind):
    """Turns about an `axis` through the `anchor`. Its `position` and `limits` are in rad, and count turns."""

    anchor: Floats
    axis: Floats
    limits: Floats | Limit | None
    motor: Motor | None

    def __init__(
        self, anchor: ArrayLike, axis: ArrayLike, limits: Limits = None, motor: Motor | None = None
    ) -> None:
        point, direction = self._point("anchor", anchor), self._direction(axis)
        laws: dict[int, AxisFields] = {RZ: self._axis_fields(limits, motor)}
        self._plan = Plan("hinge", RZ, (X, Y, Z, RX, RY), laws, point, axis=direction)


class Slider(JointKind):
    """Slides along an `axis` without turning. Its `position` and `limits` are the travel, in m.

    `torque` is taken about the `anchor`, by default the center of mass of `a`.
    """

    axis: Floats
    limits: Floats | Limit | None
    motor: Motor | None
    anchor: Floats | None

    def __init__(
        self,
        axis: ArrayLike,
        limits: Limits = None,
        motor: Motor | None = None,
        anchor: ArrayLike | None = None,
    ) -> None:
        direction = self._direction(axis)
        laws: dict[int, AxisFields] = {Z: self._axis_fields(limits, motor)}
        point = self._optional_point("anchor", anchor)
        self._plan = Plan("slider", Z, (X, Y, RX, RY, RZ), laws, point, axis=direction)


class _Between(JointKind):
    """The base of the joints that act on the distance between two anchors."""

    anchor_a: Floats
    anchor_b: Floats

    def _span(self, kind: str, anchor_a: ArrayLike, anchor_b: ArrayLike) -> Floats:
        """Start the plan, and return the present distance between the anchors."""
        a, b = self._point("anchor_a", anchor_a), self._point("anchor_b", anchor_b)
        self._plan = Plan(kind, DISTANCE, anchor_a=a, anchor_b=b)
        return np.asarray(np.sqrt(dot(a - b, a - b)))


class Distance(_Between):
    """A rod between two anchors. With `limits=(0, length)` it is a rope. `position` is the length in m."""

    limits: Floats | Limit | None

    def __init__(self, anchor_a: ArrayLike, anchor_b: ArrayLike, limits: Limits = None) -> None:
        length, fields = self._span("distance", anchor_a, anchor_b), self._limits("limits", limits)
        rod = {"low": length, "high": length}
        self._plan.laws[DISTANCE] = unsigned_limits("limits", rod if limits is None else fields)


class Spring(_Between):
    """A spring of `stiffness` N/m and `damping` N s/m. It rests at `length` m, by default the present one."""

    stiffness: PerJoint
    damping: PerJoint
    length: PerJoint

    def __init__(
        self,
        anchor_a: ArrayLike,
        anchor_b: ArrayLike,
        stiffness: ArrayLike,
        damping: ArrayLike = 0,
        length: ArrayLike | None = None,
    ) -> None:
        rest = self._span("spring", anchor_a, anchor_b)
        for name, gain in ("stiffness", stiffness), ("damping", damping):
            self._keep(name, GAIN_RULE.check(name, gain, (), ANY_LENGTH))
        if length is not None:
            rest = checks.within("length", length, (), ANY_LENGTH, low=0, high=MAX_POSITION)
        self._keep("length", rest)
        self._plan.laws[DISTANCE] = Motor(target=rest, stiffness=stiffness, damping=damping)._law


class Generic(JointKind):
    """Six axes, those of `rotation` at the `anchor`, each free unless `limits` says otherwise.

    `limits` and `motors` are keyed "x", "y", "z", "rx", "ry" and "rz". A key of several axes limits them
    together: "x y z" the distance, "x y" the distance from the Z line, "rx ry" the angle between the two
    Z axes, and "rx ry rz" the whole rotation. `anchor_b` and `rotation_b` set the frame on `b` apart.
    """

    anchor: Floats
    rotation: Floats | None
    limits: Mapping[str, Limits] | None
    motors: Mapping[str, Motor | None] | None
    anchor_b: Floats | None
    rotation_b: Floats | None

    def __init__(
        self,
        anchor: ArrayLike,
        rotation: ArrayLike | Rotation | None = None,
        limits: Mapping[str, Limits] | None = None,
        motors: Mapping[str, Motor | None] | None = None,
        *,
        anchor_b: ArrayLike | None = None,
        rotation_b: ArrayLike | Rotation | None = None,
    ) -> None:
        plan = self._plan = Plan("generic", anchor_a=self._point("anchor", anchor))
        plan.anchor_b = self._optional_point("anchor_b", anchor_b)
        plan.rotation_a = self._rotation("rotation", rotation)
        plan.rotation_b = self._rotation("rotation_b", rotation_b)
        free, shown = set(range(DISTANCE)), {}
        for key, given in _entries("limits", limits).items():
            name, axes = f"limits[{key!r}]", _axes("limits", key)
            axis, fields = self._combined(axes), self._limits(name, given, attribute=False)
            if axis in plan.laws:
                raise ValueError(f"{name} is a second limit of its sort; put it in another joint")
            plan.laws[axis] = fields = unsigned_limits(name, fields) if len(axes) > 1 else fields
            held = fields["high"] <= 0 if len(axes) > 1 else fields["low"] == fields["high"]
            if np.all(held) and np.all(fields.get("limit_stiffness", np.inf) == np.inf):
                free -= set(axes)
            checked = checked_limits(name, given)
            shown[key] = checked.tolist() if isinstance(checked, np.ndarray) else checked
        for key, motor in _entries("motors", motors).items():
            if key not in AXIS_NAMES:
                raise ValueError(f"a key of motors must be one of {', '.join(AXIS_NAMES)}, got {key!r}")
            name, axis = f"motors[{key!r}]", AXIS_NAMES.index(key)
            plan.laws[axis] = {**plan.laws.get(axis, {}), **motor_fields(name, motor)}
            self._keep(name, motor, attribute=False)
        self._arguments.update(limits=shown, motors=dict(motors or {}))
        plan.main_axis = free.pop() if len(free) == 1 else -1

    def _rotation(self, name: str, value: object) -> Floats | None:
        checked = None if value is None else checks.quaternion(name, value, ANY_LENGTH)
        self._keep(name, checked, (4,))
        return checked

    def _combined(self, axes: list[int]) -> int:
        """Return the coordinate that measures these axes together, and note them in the plan."""
        if len(axes) == 1:
            return axes[0]
        counted = tuple(int(part in axes or RX + part in axes) for part in range(3))
        if axes[0] < RX:
            self._plan.distance_axes = counted
            return DISTANCE
        self._plan.swing_axes = counted
        return SWING


def _entries(name: str, value: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if value is not None and not isinstance(value, Mapping):
        raise TypeError(f"{name} must be a dict with keys such as 'x' and 'rz', got {reprlib.repr(value)}")
    return value or {}


def _axes(name: str, key: object) -> list[int]:
    """Parse a key such as "rx ry" into axis numbers. It may not mix lengths with angles."""
    words = set(key.split()) if isinstance(key, str) else set()
    if not words or not (words <= set(AXIS_NAMES[:RX]) or words <= set(AXIS_NAMES[RX:])):
        raise ValueError(f"a key of {name} must be some of 'x y z', or some of 'rx ry rz', got {key!r}")
    return sorted(map(AXIS_NAMES.index, words))
