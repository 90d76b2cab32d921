"""Measures one leaf pair in float64, by GJK and EPA, where the result in lanes cannot be trusted.

It also finds the best axis for bodies whose shortest way out of each other lies along a locked axis.
"""

import math

from jostle.constants import FAR, FREE_AXIS_HALVINGS, FREE_AXIS_SAMPLES
from jostle.geometry.convex.gjk import Separation
from jostle.geometry.convex.separation import separate
from jostle.geometry.convex.shape import Convex, Transform
from jostle.geometry.cooking.records import HULL, TRIANGLE, Geometry
from jostle.math import UNIT_AXES, ZERO, Mat3, Vec3, dot, sin_cos
from jostle.native import double, kernel, lane, local, select, single
from jostle.pipeline.narrowphase.measured_pairs import free_axes, is_locked_in
from jostle.pipeline.narrowphase.posed_leaves import (
    LeafPairs,
    PosedLeaf,
    cropped_box,
    is_plane,
    offset_between,
)
from jostle.pipeline.narrowphase.records import FINAL_NORMAL, Narrowphase, Scratch
from jostle.pipeline.narrowphase.time_of_impact import RelativeMotion


def _leaves(work: Narrowphase, scratch: Scratch, index: int) -> tuple[PosedLeaf, PosedLeaf]:
    return LeafPairs(work, scratch, index).leaves()


def _is_locked_in(
    work: Narrowphase, scratch: Scratch, index: int, a: PosedLeaf, b: PosedLeaf, found: Separation
) -> bool:
    pairs = LeafPairs(work, scratch, index)
    return is_locked_in(pairs, a, b, b.axes.apply(single(found.normal)), single(found.gap))


@kernel
def _place(shape: Convex, leaf: PosedLeaf, geometry: Geometry, pose: Transform) -> None:
    """Makes `shape` the float64 counterpart of a leaf."""
    shape.kind = leaf.kind
    shape.half = leaf.half
    shape.radius = leaf.radius
    shape.bounding_radius = leaf.bounding_radius
    shape.origin, shape.axes, shape.middle = pose.origin, pose.axes, pose.origin
    if leaf.kind == HULL:
        origin = pose.apply(double(geometry.middle) * -leaf.scale)
        shape.place(geometry, double(leaf.scale), Transform(origin, pose.axes))


@kernel
def _gap_along(a: Convex, b: Convex, axis: Vec3) -> float:
    """Returns the gap between two shapes along an axis from a to b."""
    return -a.extent(axis) - b.extent(-axis)


def _direction(u: Vec3, v: Vec3, angle: float) -> Vec3:
    sine, cosine = sin_cos(angle)
    return (u * cosine).plus(v, sine).unit()


@kernel
def _best_free_axis(a: Convex, b: Convex, free: Vec3, axes: Mat3) -> Separation:
    """Returns the best axis among those that one or two free world axes span. `axes` are the shapes' frame.

    It samples the circle of those directions, and then refines the best sample by halving steps.
    """
    u = double(axes.project(UNIT_AXES[select(free.x > 0, 0, select(free.y > 0, 1, 2))]))
    v = double(axes.project(UNIT_AXES[select(free.z > 0, 2, select(free.y > 0, 1, 0))]))
    is_line, best, gap = dot(free, free) < 2, double(0.0), double(-FAR)
    step = double(select(is_line, math.pi, 2 * math.pi / FREE_AXIS_SAMPLES))
    v = v * select(is_line, 0.0, 1.0)
    for i in range(2 if is_line else FREE_AXIS_SAMPLES):
        found = _gap_along(a, b, _direction(u, v, i * step))
        best, gap = select(found > gap, (i * step, found), (best, gap))
    for i in range(0 if is_line else 2 * FREE_AXIS_HALVINGS):
        step *= -1.0 if i & 1 else 0.5
        found = _gap_along(a, b, _direction(u, v, best + step))
        best, gap = select(found > gap, (best + step, found), (best, gap))
    normal = _direction(u, v, best)
    return Separation(normal, gap, a.support(normal))


@kernel
def measure_exactly(work: Narrowphase, scratch: Scratch, index: int, k: int) -> None:
    """Measures the leaf pair at an index, and leaves the result in lane k of `scratch.exact`."""
    pair = scratch.leaf_pairs[index]
    result = lane(scratch.exact, k)
    a, b = _leaves(work, scratch, index)
    first, second, offset = local(Convex), local(Convex), offset_between(a, b)
    relative_axes = double(b.axes).transposed().times(double(a.axes))
    _place(first, a, pair.geometry_a, Transform(double(ZERO), relative_axes))
    _place(second, b, pair.geometry_b, Transform(offset, double(UNIT_AXES)))
    if b.kind == TRIANGLE:
        corners = scratch.triangles[pair.triangle].corners
        second.place_triangle(offset + corners.x, offset + corners.y, offset + corners.z)
    elif is_plane(b):
        box = cropped_box(a, b, RelativeMotion.of(a, b).limit)
        second.origin = box.center
        second.middle = box.center
        second.half = box.half
        second.bounding_radius = box.half.length()
    found = separate(first, second, double(FAR))
    if _is_locked_in(work, scratch, index, a, b, found):
        colliders = work.collision.colliders
        found = _best_free_axis(
            first, second, free_axes(colliders[pair.a].lock, colliders[pair.b].lock), b.axes
        )
        pair.flags |= FINAL_NORMAL
    axes = double(b.axes)
    result.normal, result.gap, result.point = axes.apply(found.normal), found.gap, axes.apply(found.point)
