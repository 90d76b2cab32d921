"""`Wheel`, and the defaults by which a vehicle of any mass and size drives well without tuning.

No sine and no matrix product is used, so that the same arguments give the same bits on any machine.
"""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle import constants as limits
from jostle.checks import ANY_LENGTH, Floats
from jostle.math import Quat, Vec3, dot
from jostle.state.schema.body import DYNAMIC
from jostle.state.schema.component import Column, encoded, require_known
from jostle.state.schema.vehicle import VEHICLE_COMPONENTS, WHEEL_COMPONENTS, VehicleState, WheelState
from jostle.state.storage.store import Store
from jostle.world.keywords import spelled_out


class WheelKeywords(TypedDict, total=False):
    """The components of a wheel. Those that are left out, or are None, get defaults that suit the chassis."""

    width: ArrayLike | None
    drives: ArrayLike
    friction: ArrayLike
    side_friction: ArrayLike | None
    slip_stiffness: ArrayLike | None
    rolling_resistance: ArrayLike
    inertia: ArrayLike | None
    travel: ArrayLike | None
    frequency: ArrayLike | None
    damping_ratio: ArrayLike
    anti_roll: ArrayLike
    brake_torque: ArrayLike | None
    torque: ArrayLike
    brake: ArrayLike
    steer: ArrayLike


class VehicleKeywords(TypedDict, total=False):
    """The drivetrain of a vehicle, and two components for each wheel that has none of its own."""

    engine_torque: float | None
    max_engine_speed: float
    torque_curve: ArrayLike
    top_speed: float | None
    gear_ratios: ArrayLike | None
    reverse_ratio: float | None
    shift_time: float
    limited_slip: float
    max_drift: float
    brake_torque: ArrayLike | None
    anti_roll: ArrayLike


def _flags_as_numbers(value: Any) -> Any:
    """Let True and False stand for 1 and 0."""
    items = value if isinstance(value, list | tuple) else [value]
    is_flags = all(np.asarray(item).dtype == bool for item in items)
    return np.asarray(value, float) if is_flags else value


class Wheel:
    """One wheel or several, for `World.add_vehicle`.

    Each argument is one value for all, or has a row a wheel.

    `position` is its center in chassis axes, at rest under the load, and `radius` is in m. `steers` is 1 for
    a wheel that steers, and negative for one that steers the other way. The keywords are properties of
    `Wheels`.
    """

    __slots__ = ("_columns",)

    @spelled_out(WheelKeywords)
    def __init__(
        self,
        position: ArrayLike,
        radius: ArrayLike,
        *,
        steers: ArrayLike = 0,
        **components: Unpack[WheelKeywords],
    ) -> None:
        require_known(components, WheelKeywords.__annotations__, "component of a wheel")
        given = {name: value for name, value in components.items() if value is not None} | {"radius": radius}
        given["drives"] = _flags_as_numbers(given.get("drives", 0))
        columns = encoded(WHEEL_COMPONENTS, given, ANY_LENGTH, "component of a wheel")
        columns["steers"] = checks.within("steers", _flags_as_numbers(steers), (), ANY_LENGTH, low=-1, high=1)
        size = limits.MAX_SIZE
        places = checks.within("position", position, (3,), ANY_LENGTH, low=-size, high=size)
        lengths = {name: len(column) for name, column in columns.items() if column.ndim}
        lengths |= {"position": len(places)} if places.ndim > 1 else {}
        count = checks.common_length(lengths, "the arguments of Wheel", "wheel")
        self._columns = {name: np.broadcast_to(column, count) for name, column in columns.items()}
        self._columns["position"] = np.broadcast_to(places, (count, 3))

    def __len__(self) -> int:
        return len(self._columns["position"])

    def __repr__(self) -> str:
        return (
            f"Wheel({reprlib.repr(self._columns['position'].tolist())}, {self._columns['radius'].tolist()})"
        )


def _columns_of(wheels: Wheel | Iterable[Wheel]) -> dict[str, Floats]:
    """Join the arguments of some wheels. NaN stands for what was not given."""
    listed = list(wheels) if isinstance(wheels, Iterable) else [wheels]
    if not all(isinstance(item, Wheel) for item in listed):
        raise TypeError(f"wheels must be a Wheel or a list of them, got {reprlib.repr(wheels)}")
    if not 1 <= (count := sum(map(len, listed))) <= limits.MAX_WHEELS:
        raise ValueError(f"a vehicle has from 1 to {limits.MAX_WHEELS} wheels, got {count}")
    return {
        name: np.concatenate([item._columns.get(name, np.full(len(item), np.nan)) for item in listed])
        for name in (*WHEEL_COMPONENTS, "position", "steers")
    }


def _frame(forward: ArrayLike, up: ArrayLike) -> Floats:
    """Return the vehicle's forward, left and up as rows. Forward is made perpendicular to up."""
    ahead, above = checks.unit_vector("forward", forward), checks.unit_vector("up", up)
    left = np.cross(above, ahead)
    if (left * left).sum() < limits.UNIT_TOLERANCE:
        raise ValueError(f"forward and up must not be parallel, got {ahead.tolist()} and {above.tolist()}")
    left = checks.unit_vector("left", left)
    return np.array([np.cross(left, above), left, above])


def _weight_shares(x: Floats, y: Floats, center: tuple[float, float]) -> Floats:
    """Share a weight among wheels so that it has no moment about a center, and as evenly as that allows.

    Such shares are linear in x and y. A wheel that would have to pull gets none, and the rest share anew.
    """
    shares, bears = np.zeros(len(x)), np.ones(len(x), bool)
    while True:
        mean_x, mean_y = x[bears].mean(), y[bears].mean()
        u, v = x[bears] - mean_x, y[bears] - mean_y
        a, b, c = (u * u).sum(), (u * v).sum(), (v * v).sum()
        slack = limits.UNIT_TOLERANCE * (a + c) + limits.MIN_SIZE**2  # for wheels that stand in a line
        a, c = a + slack, c + slack
        p, q = center[0] - mean_x, center[1] - mean_y
        shares[bears] = 1 / len(u) + (u * (c * p - b * q) + v * (a * q - b * p)) / (a * c - b * b)
        if shares.min() >= 0:
            return np.minimum(shares, 1.0)
        bears[shares.argmin()], shares[:] = False, 0


def _steering(x: Floats, y: Floats, steers: Floats) -> tuple[Floats, Floats]:
    """Return each wheel's `steers` and `ackermann`, which point all steered axles at the center of the turn.

    The wheels that steer the way of the one that steers most are one group, and the rest another. The axles
    midway in each group meet at that center. If there is no other group, the wheels stay parallel.
    """
    leads = steers * steers[np.abs(steers).argmax()] > 0
    if leads.all() or not leads.any():
        return steers, np.zeros(len(x))
    wheelbase = (x[leads].mean() - x[~leads].mean()) / (steers[leads].mean() - steers[~leads].mean())
    if abs(wheelbase) < limits.MIN_SIZE:
        return steers, np.zeros(len(x))
    factors = steers[leads].mean() + (x - x[leads].mean()) / wheelbase
    return np.where(steers != 0, factors, 0), np.where(steers != 0, (y - y[leads].mean()) / wheelbase, 0)


def _partners(x: Floats, y: Floats, radius: Floats) -> Column:
    """Pair the outermost wheels of each axle for an anti-roll bar.

    Returns how many rows on each partner is.
    """
    on_axle = np.abs(x[:, None] - x) < radius[:, None] / 2
    farthest, own = np.where(on_axle, np.abs(y[:, None] - y), -1).argmax(axis=1), np.arange(len(x))
    return np.where(farthest[farthest] == own, farthest - own, 0)


class Design:
    """The records of a new vehicle, with every default worked out for its chassis."""

    def __init__(
        self,
        store: Store,
        row: int,
        wheels: Wheel | Iterable[Wheel],
        axes: tuple[ArrayLike, ArrayLike],
        keywords: Mapping[str, Any],
    ) -> None:
        require_known(keywords, VehicleKeywords.__annotations__, "keyword of a vehicle")
        body = store.bodies.view[row]
        if (
            body["motion"] != DYNAMIC
            or not np.isfinite(body["mass"])
            or store.bodies.column("shape")[row] is None
        ):
            raise ValueError(
                f"a chassis must be dynamic and have a shape and a finite mass, unlike body {body['id']}"
            )
        if row in store.state.vehicles.view["row"]:
            raise ValueError(f"body {body['id']} is the chassis of a vehicle already")
        pull = store.setting("gravity")[0].astype(float) * body["gravity_scale"]
        self._gravity = float(np.sqrt((pull * pull).sum())) or -limits.GRAVITY[2]
        self._mass, self._columns, frame = float(body["mass"]), _columns_of(wheels), _frame(*axes)
        self._given = {name: value for name, value in keywords.items() if value is not None}
        offsets = self._columns["position"] - body["center_of_mass"]
        x, y, z = (offsets[None] * frame[:, None]).sum(axis=2)
        self._height = max(float((self._columns["radius"] - z).mean()), 0.0)  # of the center of mass

        self.wheels, self.vehicle = np.zeros(len(x), WheelState.dtype()), np.zeros(1, VehicleState.dtype())
        self._lay_out(x, y)
        self._fit_wheels(x, y)
        self._fit_drivetrain()
        for name, column in self._columns.items():
            self.wheels[name] = column
        self.wheels["row"] = self.vehicle["row"] = row
        self.vehicle["wheel_count"], self.vehicle["forward"], self.vehicle["up"] = len(x), frame[0], frame[2]
        self._roll_with(body, frame[0])

    def _default(self, name: str, value: Any) -> Floats:
        """Give a component of the wheels that lack it, within its limits. Returns the whole column."""
        column = self._columns[name]
        column[...] = np.where(np.isnan(column), np.clip(value, *WHEEL_COMPONENTS[name].rule.limits), column)  # type: ignore[misc]
        return column

    def _lay_out(self, x: Floats, y: Floats) -> None:
        columns = self._columns
        columns["share"] = _weight_shares(x, y, (0, 0))
        columns["partner"] = _partners(x, y, columns["radius"])
        columns["steers"], columns["ackermann"] = _steering(x, y, columns["steers"])

    def _fit_wheels(self, x: Floats, y: Floats) -> None:
        """Size the tires, the springs and the brakes."""
        radius, share, gravity = self._columns["radius"], self._columns["share"], self._gravity
        for name in self._given.keys() & WHEEL_COMPONENTS.keys():
            self._default(name, WHEEL_COMPONENTS[name].encode(self._given[name], len(x)))
        for name, item in WHEEL_COMPONENTS.items():
            if item.default is not None:
                self._default(name, item.default)
        friction = self._columns["friction"]
        self._default("side_friction", friction)
        self._default("width", limits.WHEEL_WIDTH * radius)
        self._default("inertia", limits.SPINNING_MASS * self._mass / len(x) * radius * radius)
        self._default("slip_stiffness", np.where(x > 0, *limits.SLIP_STIFFNESSES))

        # Under a sideways pull of 1 g the chassis leans by sag × height / spread, as it does in braking.
        travel = self._default("travel", limits.WHEEL_TRAVEL * radius)
        spread = min((share * x * x).sum(), (share * y * y).sum())
        steady = limits.LEAN_PER_G * spread / max(self._height, limits.MIN_SIZE)
        least, most = limits.SAG_SHARES
        sag = np.clip(steady, least * travel.min(), most * travel.min())
        self._default("frequency", np.sqrt(gravity / sag) / (2 * np.pi))

        # The brakes suit the loads of a full stop, so that the front wheels lock first.
        braking = np.maximum(
            _weight_shares(x, y, (friction.mean() * self._height, 0)), limits.LEAST_BRAKE_SHARE * share
        )
        force = limits.BRAKE_EXCESS * max(friction.max(), 1.0) * self._mass * gravity
        self._default("brake_torque", force * braking * radius)

    def _fit_drivetrain(self) -> None:
        """Gear the engine for a top speed that suits the wheels' size, and size it for the first gear."""
        given, vehicle, drives = self._given, self.vehicle, self._columns["drives"]
        radius = float(np.average(self._columns["radius"], weights=drives if drives.any() else None))

        def setting(name: str, default: float | None = None) -> float:
            item = VEHICLE_COMPONENTS[name]
            fitted = item.default if default is None else np.clip(default, *item.rule.limits)  # type: ignore[misc]
            vehicle[name] = value = float(item.encode(given.get(name, fitted)))
            return value

        if "top_speed" in given and "gear_ratios" in given:
            raise ValueError("top_speed chooses the gear_ratios, so give only one of the two")
        usual_speed = limits.TOP_FROUDE * np.sqrt(self._gravity * radius)
        top_speed = checks.within(
            "top_speed", given.get("top_speed", usual_speed), low=limits.MIN_SIZE, high=limits.MAX_SPEED
        )
        usual_ratios = np.array(limits.GEAR_STEPS) * (setting("max_engine_speed") * radius / top_speed)
        ratio_limits = 1 / limits.MAX_COEFFICIENT, limits.MAX_COEFFICIENT
        ratios = _series(
            "gear_ratios", given.get("gear_ratios", usual_ratios.clip(*ratio_limits)), *ratio_limits
        )
        checks.require("gear_ratios", ratios, np.diff(ratios, prepend=np.inf) <= 0, "at most the one before")
        curve = _series("torque_curve", given.get("torque_curve", limits.TORQUE_CURVE), 0, 1)
        vehicle["gear_count"], vehicle["gear_ratios"][0, : len(ratios)] = len(ratios), ratios
        vehicle["curve_count"], vehicle["torque_curve"][0, : len(curve)] = len(curve), curve
        setting("engine_torque", limits.FIRST_GEAR_PULL * self._mass * self._gravity * radius / ratios[0])
        setting("reverse_ratio", ratios[0])
        for name in "shift_time", "limited_slip", "max_drift":
            setting(name)
        vehicle["engine"]["gear"] = 1

    def _roll_with(self, body: Column, forward: Floats) -> None:
        """Give the wheels the spin at which they roll with the chassis."""
        heading = Quat(*body["rotation"].tolist()).rotate(Vec3(*forward.tolist()))
        speed = dot(heading, Vec3(*body["velocity"].tolist()))
        self.wheels["motion"]["spin"] = (
            np.clip(speed / self._columns["radius"], -limits.MAX_SPEED, limits.MAX_SPEED) + 0
        )


def _series(name: str, value: object, low: float, high: float) -> Floats:
    """Check the numbers of a gearbox or of a curve."""
    series = checks.within(name, value, (), ANY_LENGTH, low=low, high=high).reshape(-1)
    most = VehicleState.dtype()[name].shape[0]
    if not 1 <= len(series) <= most:
        raise ValueError(f"{name} must have from 1 to {most} numbers, got {len(series)}")
    return series
