"""Where eight pairs of faces overlap, as seen along their contact normals. `clipping` does one pair."""

from jostle.constants import FACE_COSINE, FAR
from jostle.geometry.clipping import shared_stretch, top_edge
from jostle.geometry.faceted import Rims
from jostle.geometry.patch import Sample, Spot, write
from jostle.native import (
    Array,
    Lanes,
    Record,
    Vec3,
    any_lane,
    cross,
    dot,
    gather,
    integer,
    kernel,
    maximum,
    minimum,
    negate,
    scatter,
    select,
    sign,
    splat,
)

NEARLY_INSIDE = 1e-5  # of an edge's length; keeps the corners of faces that coincide
EDGE_ON = 1e-2  # the cosine between a normal and a face that has no breadth along it


class Tally(Record):
    """Eight lists of contact points, as they are found."""

    ends: Lanes[int]  # where the next point of each goes. That place is written even if the point is not kept
    limit: Lanes[float]  # points with a larger gap are left out
    lowest: Lanes[float]
    sight: Lanes[Vec3]  # from a to b: the direction along which the faces are clipped
    normal: Lanes[Vec3]  # the same, except at the foot of a ramp
    radius: Lanes[float]  # of a
    radii: Lanes[float]
    a_cuts: Lanes[int]

    @property
    def outward(self) -> Vec3:
        """Away from the cutter."""
        return select(self.a_cuts != 0, self.sight, -self.sight)

    @kernel
    def add(self, spots: Array[Spot], on_a: Vec3, gap: float, condition: bool) -> None:
        """A point of a's core, with the gap between the surfaces."""
        is_kept, eased = condition & (gap <= self.limit), gap * dot(self.sight, self.normal)
        lowest = minimum(select(is_kept, gap, FAR), self.lowest)
        _store(spots, self.ends, (on_a.plus(self.normal, self.radius + eased * 0.5), eased))
        self.ends, self.lowest = self.ends + integer(is_kept), lowest

    def add_cut(self, spots: Array[Spot], point: Vec3, height: float, condition: bool) -> None:
        """A point of the cut face, at a height above the cutter."""
        self.add(
            spots,
            point.plus(self.sight, select(self.a_cuts != 0, -height, 0.0)),
            height - self.radii,
            condition,
        )


def _store(spots: Array[Spot], places: int, sample: Sample) -> None:
    spot = gather(spots, places)
    write(spot, sample)
    scatter(spot)


def _height(point: Vec3, face: Rims, outward: Vec3) -> float:
    """Of a point above a face's plane, along a direction."""
    return dot(point - face.corners[0], face.normal) / dot(face.normal, outward)


@kernel
def _clip_edges(
    cutter: Rims, cut: Rims, outward: Vec3, is_flat: bool, spots: Array[Spot], tally: Tally
) -> None:
    """Where each edge of the cut face enters the cutter, or starts within it, and where it leaves."""
    up, tail = outward * sign(dot(cutter.normal, outward)), cut.corners[cut.count - 1]
    for i in range(cut.count):
        head, enter, leave, start = cut.corners[i], splat(0.0), splat(1.0), cutter.corners[cutter.count - 1]
        for j in range(cutter.count):
            inward = cross(up, cutter.corners[j] - start)
            before, after, start = dot(tail - start, inward), dot(head - start, inward), cutter.corners[j]
            share = before / (before - after)
            enter = maximum(select(before < 0, select(after < 0, 2.0, share), 0.0), enter)
            leave = minimum(select(after < 0, share, 1.0), leave)
        is_over = is_flat & (enter <= leave) & (i < cut.counts)
        for end in range(2):
            point = tail.plus(head - tail, leave if end else enter)
            is_new = is_over & (leave < 1) if end else is_over
            tally.add_cut(spots, point, _height(point, cutter, outward), is_new)
        tail = head


@kernel
def _drop_corners(
    cutter: Rims, cut: Rims, outward: Vec3, is_flat: bool, spots: Array[Spot], tally: Tally
) -> None:
    """The cutter's corners that are under the cut face."""
    up = outward * sign(dot(cut.normal, outward))
    for i in range(cutter.count):
        corner, tail = cutter.corners[i], cut.corners[cut.count - 1]
        is_under = is_flat & (abs(dot(cut.normal, outward)) > EDGE_ON) & (i < cutter.counts)
        for j in range(cut.count):
            edge = cut.corners[j] - tail
            is_under &= dot(cross(up, edge), corner - tail) >= -NEARLY_INSIDE * dot(edge, edge)
            tail = cut.corners[j]
        gap = -_height(corner, cut, outward)
        tally.add_cut(spots, corner.plus(outward, gap), gap, is_under)


@kernel
def overlap(cutter: Rims, cut: Rims, spots: Array[Spot], tally: Tally) -> None:
    """Add the corners of the overlap, or if the cutter is too steep, the ends of parallel edges."""
    outward = tally.outward
    is_flat = abs(dot(cutter.normal, outward)) >= FACE_COSINE
    _clip_edges(cutter, cut, outward, is_flat, spots, tally)
    _drop_corners(cutter, cut, outward, is_flat, spots, tally)
    if any_lane(negate(is_flat)):
        edges = top_edge(cut.corners, cut.count, -outward), top_edge(cutter.corners, cutter.count, outward)
        is_shared, low, high = shared_stretch(edges[0], edges[1], -outward)
        for end in range(2 * any_lane(is_shared & negate(is_flat))):
            point, gap = high if end else low
            tally.add_cut(spots, point, gap, is_shared & negate(is_flat))
