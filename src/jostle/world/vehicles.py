"""The handles of vehicles and of their wheels. Each holds the chassis, by which kernels find the rest."""

from __future__ import annotations

import struct
from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle import checks
from jostle.checks import Dimensions, Floats, Ints
from jostle.constants import MAX_STEER
from jostle.native import Record
from jostle.native.runtime.layout import Struct
from jostle.state.edit.arguments import Quantity, symmetric
from jostle.state.edit.vehicle_calls import (
    assign_vehicle_field,
    drive_vehicles,
    read_vehicle_field,
    read_wheel_matrices,
)
from jostle.state.schema.component import Column, Component
from jostle.state.schema.vehicle import VEHICLE_COMPONENTS, WHEEL_COMPONENTS, VehicleState, WheelState
from jostle.state.storage.store import Store
from jostle.world.attributes import Property
from jostle.world.batch_handles import BatchBodies, broadcast_rows
from jostle.world.bodies import MATRIX, Bodies, Body, Reals
from jostle.world.handles import Handle, Selection, Several

Real = TypeVar("Real")
Whole = TypeVar("Whole")

_THROTTLE, _BRAKE = Quantity("throttle", (), (-1, 1)), Quantity("brake", (), (0, 1))
_STEER = Quantity("steer", (), symmetric(MAX_STEER))
_ON_CHASSIS, _IN_WORLD = struct.pack("q", 0), struct.pack("q", 1)
_ONE_VEHICLE = struct.pack("qq", 1, 0)


def _stored(record: type[Record], path: str) -> Quantity:
    """Declare a field as it is stored. A dot leads into an inner record."""
    dtype, offset = record.dtype(), 0
    for name in path.split("."):
        dtype, offset = dtype[name], offset + dtype.fields[name][1]  # type: ignore[index]
    return Quantity("", dtype.shape, dtype=dtype.base, offset=offset, width=0)


def _reader(record: type[Record], path: str, doc: str) -> Any:
    """Make the property that reads a field of each vehicle or wheel."""
    field = _stored(record, path)
    return property(lambda self: self._read(read_vehicle_field, field, self._members(), field.one), doc=doc)


def _component_property(record: type[Record], item: Component) -> property:
    """Make the property that reads and assigns a component."""
    assert item.rule.limits is not None
    argument = Quantity(item.name, (), item.rule.limits, offset=Struct(record).offset(item.name))

    def assign(self: Wheels | _VehicleHandle[Any, Any], value: ArrayLike) -> None:
        self._call(assign_vehicle_field, self._members(), self._pack(argument, value))

    return property(_reader(record, item.name, item.doc).fget, assign, doc=item.doc)


class Wheels(Handle):
    """The wheels of a vehicle, or those of several one after another. Each property has a row a wheel.

    A value that is assigned is one for all, or has such rows. In a batch, the worlds come first.
    """

    __slots__ = ()

    # These lines only give types. The properties are made below, from `jostle.state.schema.vehicle`.
    radius: Property[Reals]
    width: Property[Reals]
    drives: Property[Reals]
    friction: Property[Reals]
    side_friction: Property[Reals]
    slip_stiffness: Property[Reals]
    rolling_resistance: Property[Reals]
    inertia: Property[Reals]
    travel: Property[Reals]
    frequency: Property[Reals]
    damping_ratio: Property[Reals]
    anti_roll: Property[Reals]
    brake_torque: Property[Reals]
    torque: Property[Reals]
    brake: Property[Reals]
    steer: Property[Reals]

    position: Reals = _reader(
        WheelState, "position", "Its center in chassis axes, at rest under the load, in m."
    )
    on_ground: NDArray[np.bool_] = _reader(WheelState, "motion.on_ground", "Whether it reaches the ground.")
    load: Reals = _reader(WheelState, "motion.load", "The force with which it presses on the ground, in N.")
    slip: Reals = _reader(
        WheelState, "motion.slip", "The speed at which its tire slides over the ground, in m/s."
    )
    spin: Reals = _reader(WheelState, "motion.spin", "How fast it turns, in rad/s. Forward is positive.")
    compression: Reals = _reader(
        WheelState, "motion.compression", "How far it is above its `position`, in m."
    )
    _row: Ints = _reader(WheelState, "row", "The row of its chassis.")
    _ground_offset: Ints = _reader(WheelState, "motion.ground_offset", "As in `WheelMotion`.")

    def _members(self) -> bytes:
        return struct.pack("qq", self._count, 1)

    def _flat(self, name: str, value: Any, axes: int | None = None) -> Any:
        return (
            broadcast_rows(name, checks.numbers(name, value), self._shape, 0)
            if len(self._shape) > 1
            else value
        )

    @property
    def matrix(self) -> Floats:
        """Its 4 × 4 pose in the world. Before it steers or rolls, it has the axes of its chassis."""
        return self._read(read_wheel_matrices, MATRIX, self._members(), _IN_WORLD)  # type: ignore[no-any-return]

    @property
    def local_matrix(self) -> Floats:
        """Its 4 × 4 pose on its chassis, so that `matrix` is `chassis.matrix @ local_matrix`."""
        return self._read(read_wheel_matrices, MATRIX, self._members(), _ON_CHASSIS)  # type: ignore[no-any-return]

    @property
    def ground(self) -> Ints:
        """The id of the body that it stood on in the last step, or −1."""
        store = self._selection.store
        with store.lock:
            offsets = self._ground_offset
            ids = store.bodies.ids[self._row] + offsets
        return checks.frozen(np.where(offsets == 0, -1, ids % store.bodies.stride if store.is_batch else ids))

    def __len__(self) -> int:
        return self._shape[0]

    def __repr__(self) -> str:
        return f"<Wheels of shape {self._shape}>"


class _VehicleHandle(Handle, Generic[Real, Whole]):
    """What the handles of vehicles share. Where there are several, an argument may have a row for each."""

    __slots__ = ("_wheels",)
    _wheels: Wheels

    # These lines only give types, as in `Wheels`.
    engine_torque: Property[Real]
    max_engine_speed: Property[Real]
    reverse_ratio: Property[Real]
    shift_time: Property[Real]
    limited_slip: Property[Real]
    max_drift: Property[Real]

    throttle: Real = _reader(VehicleState, "throttle", "What `drive` last set.")
    gear: Whole = _reader(VehicleState, "engine.gear", "The gear that it is in, from 1. Reverse is −1.")
    engine_speed: Real = _reader(
        VehicleState, "engine.speed", "That of the driven wheels × the ratio, in rad/s."
    )
    forward: Reals = _reader(VehicleState, "forward", "The way in which it drives, in chassis axes.")
    up: Reals = _reader(VehicleState, "up", "The way in which its wheels rise, in chassis axes.")
    _wheel_count: Whole = _reader(VehicleState, "wheel_count", "How many wheels it has.")
    _gear_count: Whole = _reader(VehicleState, "gear_count", "How many forward gears it has.")
    _all_ratios: Reals = _reader(VehicleState, "gear_ratios", "With zeros after those.")

    def _members(self) -> bytes:
        return _ONE_VEHICLE if self._count is None else struct.pack("qq", self._count, 0)

    def drive(self, throttle: ArrayLike = 0, steer: ArrayLike = 0, brake: ArrayLike = 0) -> None:
        """Set the controls, which hold until the next call.

        `throttle` is from −1, in reverse, to 1. `steer` is the radians to the left of a wheel midway between
        the steered ones. `brake` is from 0 to 1.
        """
        pack = self._pack
        self._call(
            drive_vehicles,
            self._members(),
            pack(_THROTTLE, throttle),
            pack(_STEER, steer),
            pack(_BRAKE, brake),
        )

    @property
    def wheels(self) -> Wheels:
        """Its wheels, in the order in which they were given."""
        try:
            return self._wheels
        except AttributeError:
            counts = np.asarray(self._wheel_count)
            self._wheels = wheels = Wheels._made(self._selection, int(counts.sum()))
            wheels._shape = self._wheel_shape(counts)
            return wheels

    def _wheel_shape(self, counts: Column) -> Dimensions:
        return (int(counts.sum()),)

    @property
    def gear_ratios(self) -> Reals:
        """The engine's turns for one of a wheel, in each forward gear.

        A row with fewer gears ends in zeros.
        """
        return self._all_ratios[..., : np.max(np.asarray(self._gear_count), initial=0)]

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {"_selection": self._selection, "_count": self._count}


class Vehicle(_VehicleHandle[float, int]):
    """A chassis on wheels, from `World.add_vehicle`. It lasts as long as its chassis does."""

    __slots__ = ()

    @property
    def chassis(self) -> Body:
        """The body that the wheels carry."""
        return Body._one(self._selection)

    def __repr__(self) -> str:
        return f"<Vehicle on body {self._selection.ids[0]}>"


class Vehicles(_VehicleHandle[Reals, NDArray[np.integer[Any]]], Several[Vehicle]):
    """A fixed list of vehicles, with the members of `Vehicle`. Their `ids` are those of their chassis."""

    __slots__ = ()
    _item = Vehicle

    @property
    def chassis(self) -> Bodies:
        """The bodies that the wheels carry."""
        return Bodies._many(self._selection)


class BatchVehicles(_VehicleHandle[Reals, NDArray[np.integer[Any]]]):
    """A vehicle or several in the worlds of a batch, with the members of `Vehicle`.

    Readings have a leading world axis, and values broadcast to that as in NumPy.
    """

    __slots__ = ("_chassis",)
    _chassis: BatchBodies

    @classmethod
    def _on(cls, chassis: BatchBodies) -> Self:
        handle = cls._many(chassis._selection)
        handle._chassis, handle._shape = chassis, chassis._shape
        return handle

    def __reduce__(self) -> tuple[Any, ...]:
        return self._on, (self._chassis,)

    def _flat(self, name: str, value: Any, axes: int | None = None) -> Any:
        return self._chassis._flat(name, value, 0)

    def _wheel_shape(self, counts: Column) -> Dimensions:
        if not self._shape:
            return super()._wheel_shape(counts)
        totals = np.unique(counts.sum(axis=tuple(range(1, counts.ndim))))
        if len(totals) > 1:
            raise ValueError(
                f"these vehicles have {totals.tolist()} wheels in a row, but all rows must have as many"
            )
        return len(counts), int(totals.sum())

    @property
    def chassis(self) -> BatchBodies:
        """The bodies that the wheels carry."""
        return self._chassis

    def __len__(self) -> int:
        return len(self._chassis)

    def __getitem__(self, index: Any) -> Self:
        """Select some of them, as from the array of `chassis.ids`. The worlds come first."""
        return self._on(self._chassis[index])

    def __repr__(self) -> str:
        return f"<BatchVehicles on {self._chassis!r}>"


def all_chassis(store: Store) -> Selection:
    """Select the chassis of every vehicle."""
    return Selection.of_rows(store, store.bodies, store.state.vehicles.view["row"].astype(np.int64))


for _item in WHEEL_COMPONENTS.values():
    setattr(Wheels, _item.name, _component_property(WheelState, _item))
for _item in VEHICLE_COMPONENTS.values():
    setattr(_VehicleHandle, _item.name, _component_property(VehicleState, _item))
