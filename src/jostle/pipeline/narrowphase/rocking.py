"""Tells which bodies rock on a contact: those whose center of mass hangs below their pivot.

Such a body is a pendulum, like a hanger on a peg, a rocking chair or a plank on a log. The solver has to turn
its lever arm with it.
"""

from jostle.constants import BROAD_CURVE, FACE_COSINE, FAR, PARALLEL_SINE, SLOP
from jostle.geometry.cooking.records import BOX, CONE, CYLINDER, HULL
from jostle.geometry.manifold.reduction import PointAndGap
from jostle.math import Vec3, dot
from jostle.native import negate, select
from jostle.pipeline.narrowphase.posed_leaves import PosedLeaf


def _radius_at(leaf: PosedLeaf, normal: Vec3) -> float:
    """Returns the radius of a leaf's surface at this normal, or 0 at a face, an edge or a corner."""
    is_on_side = (leaf.kind == CYLINDER) & (abs(dot(leaf.axes.z, normal)) < PARALLEL_SINE)
    return leaf.radius + select(is_on_side, leaf.half.x, 0.0)


def _is_on_rim(leaf: PosedLeaf, normal: Vec3) -> bool:
    """Says whether a leaf may roll on a curve that has no one center, as a cone or a tilted wheel does."""
    tilt = abs(dot(leaf.axes.z, normal))
    is_flat_or_side = (tilt > FACE_COSINE) | (leaf.kind == CYLINDER) & (tilt < PARALLEL_SINE)
    return ((leaf.kind == CYLINDER) | (leaf.kind == CONE)) & negate(is_flat_or_side)


def pivot_depth(leaf: PosedLeaf, other: PosedLeaf, outward: Vec3, arm: Vec3, point: PointAndGap) -> float:
    """Returns how far inside a leaf its pivot lies from a contact point, or −1 − that unless the body rocks.

    A round leaf rocks about its center of curvature. A flat one on a round one takes the other's radius.
    """
    offset, gap = point
    borrowed, is_flat = _radius_at(other, outward), (leaf.kind == BOX) | (leaf.kind == HULL)
    depth = _radius_at(leaf, outward) + select(is_flat & (borrowed < BROAD_CURVE * leaf.size), borrowed, 0.0)
    rocks = depth - dot(arm + offset, outward) > abs(gap) + SLOP
    return select(rocks, depth, -1 - select(_is_on_rim(leaf, outward), FAR, depth))
