"""`Motor` and `Limit`, the force laws that can act along an axis of a joint.

Each checks its arguments, and keeps in `_law` the fields of the `Axis` record that they translate to.
"""

from __future__ import annotations

import reprlib
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY_LENGTH, Dimensions, Floats
from jostle.constants import MAX_POSITION, MAX_SPEED
from jostle.native.runtime.layout import Struct
from jostle.state.edit.joint_calls import simplest_motor_with
from jostle.state.schema.component import Column
from jostle.state.schema.joint import (
    ACCELERATION_SPRING,
    FORCE_SPRING,
    NO_MOTOR,
    POSITION_MOTOR,
    SPEED_MOTOR,
    Axis,
)
from jostle.state.schema.rules import CAP, GAIN_RULE, bounded
from jostle.world.attributes import reading

PerJoint: TypeAlias = float | Floats  # one number, or one a joint
CRITICAL_DAMPING = -1.0  # stored as a motor's damping, it asks for critical damping
MOTOR_RULES = {
    "target_velocity": bounded(MAX_SPEED),
    "target": bounded(MAX_POSITION),
    "stiffness": GAIN_RULE,
    "damping": GAIN_RULE,
    "max_force": CAP,
}
NO_MOTOR_FIELDS = dict.fromkeys(MOTOR_RULES, 0.0) | {"motor": NO_MOTOR}


class Description:
    """An immutable value whose arguments are its attributes. Each may have a row a joint."""

    _arguments: dict[str, Any]
    _rows: dict[str, int]  # of the arguments that have rows

    def __new__(cls, *args: object, **keywords: object) -> Self:
        self = super().__new__(cls)
        vars(self).update(_arguments={}, _rows={})
        return self

    def _keep(self, name: str, value: Any, shape: Dimensions = (), attribute: bool = True) -> Any:
        """Keep a checked argument as an attribute, and require its rows to agree with those of the others."""
        if attribute:
            self._arguments[name] = value
        if isinstance(value, Description):
            self._rows.update({f"{name}.{inner}": rows for inner, rows in value._rows.items()})
        elif isinstance(value, np.ndarray) and value.ndim > len(shape):
            self._rows[name] = len(value)
        if len(self._rows) > 1:
            checks.common_length(self._rows, "arguments", "joint")
        return value

    def _count(self) -> int:
        """Return the number of joints that the arguments describe."""
        return next(iter(self._rows.values()), 1)

    def _require_rows(self, count: int | None) -> None:
        """Raise unless each argument is a single value or has `count` rows."""
        for name, rows in self._rows.items():
            if rows != count:
                wanted = "a single value" + ("" if count is None else f" or have {count} rows")
                raise ValueError(f"{name} must be {wanted}, but has {rows} rows")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._arguments:
            raise AttributeError(f"{type(self).__name__} has no attribute {name!r}")
        value = self._arguments[name]
        return reading(value[()]) if isinstance(value, np.ndarray) else value

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self._arguments})

    def __setattr__(self, name: str, value: object) -> None:
        if not name.startswith("_"):
            raise AttributeError(f"a {type(self).__name__} cannot be changed; assign to the joint instead")
        vars(self)[name] = value

    def _plain(self) -> dict[str, Any]:
        """Return the arguments that were given, as plain lists and numbers."""
        given = {name: value for name, value in self._arguments.items() if value is not None}
        return {
            name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in given.items()
        }

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._plain() == other._plain()

    def __hash__(self) -> int:
        return hash((type(self), *self._plain()))

    def __repr__(self) -> str:
        shown = (
            f"{name}={reprlib.repr(value) if isinstance(value, list) else value}"
            for name, value in self._plain().items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"


class Motor(Description):
    """Holds a `velocity`, or with `target` a position, as hard as `max_force` allows.

    With `stiffness` it is a spring about `target`, critically damped unless `damping` says otherwise. With
    `damping` alone it pulls toward `velocity`. With `acceleration`, both are multiplied by the mass that
    the axis moves. Units are m and N along an axis, and rad and N m about one.
    """

    velocity: PerJoint
    target: PerJoint | None
    stiffness: PerJoint | None
    damping: PerJoint | None
    max_force: PerJoint
    acceleration: bool

    def __init__(
        self,
        *,
        velocity: ArrayLike = 0,
        target: ArrayLike | None = None,
        stiffness: ArrayLike | None = None,
        damping: ArrayLike | None = None,
        max_force: ArrayLike = np.inf,
        acceleration: bool = False,
    ) -> None:
        self._law: dict[str, Any] = dict(NO_MOTOR_FIELDS, damping=CRITICAL_DAMPING)
        given = {"velocity": velocity, "target": target, "stiffness": stiffness, "damping": damping}
        for name, value in (given | {"max_force": max_force}).items():
            field = "target_velocity" if name == "velocity" else name
            if value is None and name in ("target", "stiffness", "damping"):
                self._keep(name, None)
            else:
                self._law[field] = self._keep(name, MOTOR_RULES[field].check(name, value, (), ANY_LENGTH))
        scaled = self._keep("acceleration", checks.flags("acceleration", acceleration))
        if stiffness is None and damping is None:
            self._law["motor"] = SPEED_MOTOR if target is None else POSITION_MOTOR
        elif stiffness is None and target is not None:
            raise ValueError("a motor with a target and damping needs a stiffness too")
        else:
            self._law["motor"] = ACCELERATION_SPRING if scaled else FORCE_SPRING

    @staticmethod
    def _of(axis: Column) -> Motor | None:
        """Make a `Motor` from a stored axis, or return None if it has none."""
        if axis["motor"] == NO_MOTOR:
            return None
        fields = {name: reading(axis[name]) for name in MOTOR_RULES if motor_has(name, axis)}
        velocity = fields.pop("target_velocity")
        return Motor(velocity=velocity, acceleration=bool(axis["motor"] == ACCELERATION_SPRING), **fields)


def motor_has(field: str, axes: Column) -> Column:
    """Whether a field has a meaning for the motors of some stored axes."""
    has: Column = axes["motor"] >= simplest_motor_with(Struct(Axis).offset(field))
    return has & (axes["damping"] >= 0) if field == "damping" else has


class Limit(Description):
    """A range from `low` to `high`, in m or rad. A plain `(low, high)` does as well where it is hard.

    With `stiffness` (N/m or N m/rad) it is soft: a spring, with `damping`, that acts outside the range.
    """

    low: PerJoint
    high: PerJoint
    stiffness: PerJoint | None
    damping: PerJoint

    def __init__(
        self,
        low: ArrayLike = -np.inf,
        high: ArrayLike = np.inf,
        stiffness: ArrayLike | None = None,
        damping: ArrayLike = 0,
    ) -> None:
        ends = [
            self._keep(name, checks.shaped(name, checks.numbers(name, value), (), ANY_LENGTH))
            for name, value in (("low", low), ("high", high))
        ]
        self._law = _range("a limit", np.stack(np.broadcast_arrays(*ends), axis=-1))
        spring = None if stiffness is None else GAIN_RULE.check("stiffness", stiffness, (), ANY_LENGTH)
        self._keep("stiffness", spring)
        self._law["limit_impedance"] = self._law["limit_width"] = 0.0
        self._law["limit_stiffness"] = np.inf if spring is None else spring
        self._law["limit_damping"] = self._keep(
            "damping", GAIN_RULE.check("damping", damping, (), ANY_LENGTH)
        )


Limits: TypeAlias = ArrayLike | Limit | None
NO_LIMITS = {"low": -np.inf, "high": np.inf}


def checked_limits(name: str, limits: Limits) -> Floats | Limit | None:
    """Check limits that are a `Limit`, None, or pairs of (low, high)."""
    if limits is None or isinstance(limits, Limit):
        return limits
    return checks.shaped(name, checks.numbers(name, limits), (2,), ANY_LENGTH)


def limit_fields(name: str, limits: Floats | Limit | None) -> dict[str, Any]:
    """Return the fields of an axis, for limits that have passed `checked_limits`."""
    if limits is None:
        return dict(NO_LIMITS)
    return dict(limits._law) if isinstance(limits, Limit) else _range(name, limits)


def unsigned_limits(name: str, fields: dict[str, Any], where: Any = True) -> dict[str, Any]:
    """Adapt limits to a distance or a swing, neither of which is ever negative.

    A low limit of zero is dropped, because the joint must pass through zero freely.
    """
    high = np.asarray(fields["high"])
    wrong = np.asarray(where & (high < 0))
    checks.require(name, np.broadcast_to(high, wrong.shape), ~wrong, "zero or positive")
    return fields | {"low": np.where(where & (fields["low"] <= 0), -np.inf, fields["low"])}


def _range(name: str, ends: Floats) -> dict[str, Any]:
    """Check pairs of (low, high). An end that is beyond any position becomes infinite, which is no limit."""
    low, high = ends[..., 0], ends[..., 1]
    if checks.all_within(ends, -MAX_POSITION, MAX_POSITION) and not np.count_nonzero(low > high):
        return {"low": low, "high": high}
    checks.require(name, ends, (low <= high)[..., None], "(low, high) with low <= high", (2,))
    reachable = (low <= MAX_POSITION) & (high >= -MAX_POSITION)
    checks.require(name, ends, reachable[..., None], "within reach", (2,))
    return {
        "low": np.where(low < -MAX_POSITION, -np.inf, low),
        "high": np.where(high > MAX_POSITION, np.inf, high),
    }


def motor_fields(name: str, motor: object) -> dict[str, Any]:
    """Return the fields of an axis for a `Motor`, or for None."""
    if motor is None:
        return NO_MOTOR_FIELDS
    if not isinstance(motor, Motor):
        raise TypeError(f"{name} must be a Motor or None, got {reprlib.repr(motor)}")
    return motor._law


def require_ball_motor(name: str, fields: dict[str, Any], where: Any = True) -> None:
    """Refuse a target or a speed in the motor of a ball joint, since one number cannot say either."""
    if np.any(where & ((np.asarray(fields["target"]) != 0) | (np.asarray(fields["target_velocity"]) != 0))):
        raise ValueError(
            f"the {name} of a ball joint must have a target and a velocity of 0; assign target_rotation"
        )
