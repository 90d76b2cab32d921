"""Reads the shapes of KHR_implicit_shapes. A hull stands in for one that is tapered or unevenly scaled."""

import math

import numpy as np

from jostle.checks import Floats
from jostle.constants import ENDLESS_SHEET_SIZE, MIN_SIZE
from jostle.formats.gltf.frames import are_even, is_diagonal
from jostle.formats.gltf.items import Item
from jostle.shapes import Box, Capsule, Cone, Cylinder, Mesh, Part, Plane, Sphere
from jostle.shapes.algebra import transform
from jostle.shapes.hull import hull_around
from jostle.shapes.surface import capsule_profile, frustum_profile, revolved, triangles

# glTF's round shapes lie along Y, ours along Z.
_Z_TO_UP = (-math.sqrt(0.5), 0.0, 0.0, math.sqrt(0.5))
_Z_TO_DOWN = (math.sqrt(0.5), 0.0, 0.0, math.sqrt(0.5))
_DETAIL = 3  # 32 sides


def implicit_part(shape: Item, stretch: Floats) -> Part:
    """Read an entry of `shapes`, under a node's stretch and in the node's rigid frame."""
    kind = shape["type"].word(_READERS)
    with shape.blamed():
        return _READERS[kind](shape[kind], np.abs(stretch) if is_diagonal(stretch) else stretch)


def _scales(stretch: Floats) -> tuple[float, float, float] | None:
    """Return the scales of the three axes, or None if the shape is sheared or flattened."""
    x, y, z = stretch.diagonal().tolist()
    return (x, y, z) if is_diagonal(stretch) and min(x, y, z) > 0 else None


def _upright(points: Floats, stretch: Floats) -> Floats:
    """Turn points that lie about Z to lie about Y, and then stretch them."""
    return transform(stretch, points[:, [1, 2, 0]])


def _revolved_hull(profile: Floats, stretch: Floats) -> Part:
    """Make the hull of an outline that is revolved about Y and then stretched."""
    return Part(hull_around(_upright(revolved(profile, _DETAIL).vertices, stretch)))


def _length(item: Item, default: float) -> float:
    if item.number(default) <= 0:
        item.expect("positive")
    return item.number(default)


def _radii(sizes: Item) -> tuple[float, float]:
    bottom, top = sizes["radiusBottom"].number(0.25, low=0), sizes["radiusTop"].number(0.25, low=0)
    if bottom == top == 0:
        sizes.fail("must have a radius above 0")
    return bottom, top


def _ball(radius: float, height: float, stretch: Floats) -> Part:
    """Make a sphere whose center is at this `height`, or a hull if the stretch makes it an ellipsoid."""
    scales = _scales(stretch)
    if scales and are_even(*scales):
        return Part(Sphere(radius * scales[1]), (0, height * scales[1], 0))
    return _revolved_hull(capsule_profile(radius, radius, 0.0, _DETAIL) + np.array([0, height]), stretch)


def _sphere(sizes: Item, stretch: Floats) -> Part:
    return _ball(_length(sizes["radius"], 0.5), 0.0, stretch)


def _box(sizes: Item, stretch: Floats) -> Part:
    extents = stretch * sizes["size"].vector((1, 1, 1), low=0)
    if is_diagonal(extents) and extents.diagonal().min() >= MIN_SIZE:
        return Part(Box(*extents.diagonal()))
    return Part(hull_around(transform(extents, triangles(Box(1, 1, 1)).vertices)))


def _capsule(sizes: Item, stretch: Floats) -> Part:
    """Make a capsule, or a hull if it is tapered or unevenly scaled."""
    (bottom, top), height = _radii(sizes), sizes["height"].number(0.5, low=0)
    scales = _scales(stretch)
    if abs(top - bottom) >= height:  # one ball holds the other
        return _ball(max(bottom, top), math.copysign(height / 2, top - bottom), stretch)
    if scales and are_even(*scales) and are_even(bottom, top):
        return Part(Capsule(top * scales[1], height * scales[1]), rotation=_Z_TO_UP)
    return _revolved_hull(capsule_profile(bottom, top, height, _DETAIL), stretch)


def _cylinder(sizes: Item, stretch: Floats) -> Part:
    """Make a cylinder or a cone, or a hull if it is a frustum or is not round."""
    (bottom, top), height = _radii(sizes), _length(sizes["height"], 0.5)
    scales = _scales(stretch)
    if scales and are_even(scales[0], scales[2]):
        radius, length = max(bottom, top) * scales[0], height * scales[1]
        if are_even(bottom, top):
            return Part(Cylinder(radius, length), rotation=_Z_TO_UP)
        if min(bottom, top) == 0:
            return Part(Cone(radius, length), rotation=_Z_TO_DOWN if top else _Z_TO_UP)
    return _revolved_hull(frustum_profile(bottom, top, height), stretch)


def _plane(sizes: Item, stretch: Floats) -> Part:
    """Make a `Plane`, or two triangles if the plane is bounded, double-sided or sheared."""
    if not (sizes["sizeX"] or sizes["sizeZ"] or sizes["doubleSided"].flag()) and is_diagonal(stretch):
        return Part(Plane(), rotation=_Z_TO_UP)
    endless = ENDLESS_SHEET_SIZE / float(np.abs(stretch).max())
    vertices, faces = triangles(Plane(), plane_size=1.0)
    extents = (_length(sizes["sizeZ"], endless), _length(sizes["sizeX"], endless), 0.0)
    return Part(Mesh(_upright(vertices * extents, stretch), faces))


_READERS = {"sphere": _sphere, "box": _box, "capsule": _capsule, "cylinder": _cylinder, "plane": _plane}
