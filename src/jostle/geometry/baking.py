"""Turns shapes into the records that kernels read."""

import math

from jostle.constants import ENDLESS
from jostle.geometry.baked import BOX, CONE, CYLINDER, NOTHING, ROUND, Geometry
from jostle.shapes import Box, Capsule, Cone, Cylinder, Plane, Shape, Sphere

_NOTHING = Geometry(kind=NOTHING)


def bake(shape: Shape | None, dynamic: bool = False) -> Geometry:
    """The record of a shape, which the shape keeps alive. On a `dynamic` body a mesh becomes solid."""
    if shape is None:
        return _NOTHING
    if shape._native is None:
        geometry = _baked(shape)
        geometry.digest = shape._digest
        object.__setattr__(shape, "_native", geometry)
    return shape._native  # type: ignore[no-any-return]


def _centered(kind: int, half: tuple[float, ...], radius: float, thickness: float) -> Geometry:
    high = [side + radius for side in half]
    across = half if kind == BOX else half[1:]
    reach = math.sqrt(sum(side * side for side in across))
    bounds = [[-side for side in high], high]
    return Geometry(kind=kind, half=half, radius=radius, bounds=bounds, reach=reach, thickness=thickness)


def _baked(shape: Shape) -> Geometry:
    match shape:
        case Sphere(radius=radius):
            return _centered(ROUND, (0, 0, 0), radius, radius)
        case Capsule(radius=radius, length=length):
            return _centered(ROUND, (0, 0, length / 2), radius, radius)
        case Box(x=x, y=y, z=z):
            return _centered(BOX, (x / 2, y / 2, z / 2), 0, min(x, y, z) / 2)
        case Cylinder(radius=radius, length=length):
            return _centered(CYLINDER, (radius, radius, length / 2), 0, min(radius, length / 2))
        case Cone(radius=radius, length=length):
            return _centered(CONE, (radius, radius, length / 2), 0, min(radius / 2, length / 4))
        case Plane():
            plane = _centered(BOX, (ENDLESS, ENDLESS, ENDLESS), 0, 0)
            plane.bounds = (-ENDLESS, -ENDLESS, -ENDLESS), (ENDLESS, ENDLESS, 0)  # type: ignore[assignment]
            return plane
    raise TypeError(f"{type(shape).__name__} cannot collide yet")
