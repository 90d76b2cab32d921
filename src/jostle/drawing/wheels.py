"""Shapes and poses to draw the wheels of vehicles with, as they are no bodies."""

import functools
from typing import Any

import numpy as np

from jostle.checks import Ints
from jostle.constants import MAX_SCALE, MAX_WHEELS, TIRE_COLOR
from jostle.shapes import Box, Compound, Cylinder, Part, Shape
from jostle.world import Vehicles


@functools.cache
def _wheel_shape(width: float) -> Shape:
    """A wheel of radius 1 about Z. A cross stands out from its sides, so that its turning shows."""
    spokes = [Part(Box(x, y, width + 0.16)) for x, y in ((1.5, 0.3), (0.3, 1.5))]
    return Compound([Part(Cylinder(1, width)), *spokes])


def _places(vehicles: Vehicles) -> tuple[Ints, Ints]:
    """For each wheel: which of the vehicles it is on, and its number among the wheels of that one."""
    counts = np.asarray(vehicles._wheel_count)
    owners = np.arange(len(vehicles)).repeat(counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts)[owners]


def wheel_ids(vehicles: Vehicles) -> Ints:
    """A number for each wheel that lasts as long as it does. They are negative, so no body has one."""
    owners, numbers = _places(vehicles)
    return np.iinfo(np.int64).min + vehicles.ids[owners] * MAX_WHEELS + numbers


def body_of(id: int) -> int:
    """Return the id of a wheel's chassis, given the wheel's number. A body's id is returned as it is."""
    return id if id >= 0 else (id - np.iinfo(np.int64).min) // MAX_WHEELS


def wheel_names(vehicles: Vehicles) -> list[str]:
    names = [name or f"body {id}" for name, id in zip(vehicles.chassis.name, vehicles.ids, strict=True)]
    return [f"{names[owner]} wheel {number}" for owner, number in zip(*_places(vehicles), strict=True)]


def wheel_components(vehicles: Vehicles) -> dict[str, Any]:
    """The components of bodies that would look like the wheels."""
    from scipy.spatial.transform import Rotation

    wheels, forward, up = vehicles.wheels, vehicles.forward, vehicles.up
    on_axle = np.stack([up, forward, np.cross(up, forward)], axis=2)[_places(vehicles)[0]]
    matrices, widths = wheels.matrix, (wheels.width / wheels.radius).astype(float).clip(0.01, 20).round(2)
    return {
        "shape": np.fromiter(map(_wheel_shape, widths.tolist()), object, len(widths)),
        "position": matrices[:, :3, 3],
        "rotation": Rotation.from_matrix(matrices[:, :3, :3] @ on_axle).as_quat(),
        "scale": wheels.radius.astype(float).clip(1 / MAX_SCALE, MAX_SCALE),
        "color": TIRE_COLOR,
    }
