"""Step 1: which pairs suit the lanes, and the trials that they need."""

from jostle.collision.collider import Collider
from jostle.constants import (
    MAX_LANE_EXTENT,
    MAX_LANE_TRIANGLES,
    MAX_SMALL_HULL,
    ROCKING_DEPTH,
    SHORT_TRAVEL,
    SIZE_RATIO,
    SLOP,
)
from jostle.geometry.baked import BOX, HULL, MESH, Geometry
from jostle.geometry.bounds import NOWHERE, Bounds
from jostle.geometry.bundle import NODE_LINES
from jostle.geometry.clipping import is_broad
from jostle.geometry.convex import Transform
from jostle.geometry.faceted import Faceted, fetch_faces
from jostle.geometry.flight import rocking_depth
from jostle.geometry.sieve import Sieve
from jostle.native import (
    LANES,
    UNIT_AXES,
    ZERO,
    Array,
    Mat3,
    Vec3,
    cross,
    double,
    kernel,
    lane,
    largest_lane,
    local,
    local_array,
    maximum,
    minimum,
    prefetch,
    select,
    single,
    smallest_lane,
    splat,
    trailing_zeros,
)
from jostle.pipeline.narrowphase.faceted.bench import TRIALS, Bench, Meeting
from jostle.pipeline.narrowphase.patch import nearby_part

FOUND = 128  # triangles in the box around a body; with more, it is left to the general path


def _has_mold(body: Collider) -> bool:
    return (body.geometry.corner_count > 0) & (body.geometry.corner_count <= MAX_SMALL_HULL)


def _set_motion(meeting: Meeting, mover: Collider, target: Collider, origin: Vec3, dt: float) -> None:
    """`origin` is the target's."""
    axes = target.axes
    meeting.travel = axes.project(mover.velocity - target.velocity) * dt
    turn, target_turn = axes.project(mover.spin) * dt, axes.project(target.spin) * dt
    meeting.turn, meeting.target_turn = turn, target_turn
    meeting.reach, meeting.target_reach = mover.reach, target.reach
    meeting.swing = turn.length() * mover.reach + target_turn.length() * target.reach
    center, target_center = axes.project(mover.center), origin + axes.project(target.center)
    meeting.travel_at_origin = meeting.travel - cross(turn, center) + cross(target_turn, target_center)


def _place(shape: Faceted, body: Collider, middle: Vec3, axes: Mat3) -> None:
    geometry, scale, is_hull = body.geometry, body.scale, body.kind == HULL
    shape.middle, shape.axes = middle, axes
    shape.stretch = select(is_hull, Vec3(scale, scale, scale), body.half)
    shape.thickness, shape.radius = select(body.radius > 0, 0.0, body.thickness), body.radius
    shape.size = geometry.spread * scale + body.radius
    shape.mold, shape.count, shape.is_triangle = geometry.mold, geometry.corner_count, 0


def _is_precise(mover: Faceted, extent: float) -> bool:
    """Whether float32 will do for a piece that reaches so far from the mover's origin."""
    extent = maximum(extent, mover.middle.length() + mover.size)
    return extent < minimum(SIZE_RATIO * mover.size, MAX_LANE_EXTENT)


def _needs_more_points(meeting: Meeting, mover: Collider, target: Collider) -> bool:
    """Whether a straight side rocks on a curve, or lies on a broad one."""
    curve = mover.radius + target.radius
    own = rocking_depth(curve, mover.reach, meeting.turn.length())
    others = rocking_depth(curve, target.reach, meeting.target_turn.length())
    return (maximum(own, others) > ROCKING_DEPTH) | is_broad(target.radius, mover.reach, mover.radius)


@kernel
def _add_trial(bench: Bench, meeting: Meeting, part: int) -> bool:
    """For the piece that was just placed."""
    index = meeting.first + meeting.count
    bench.trials[index].meeting, bench.trials[index].part = bench.meeting_count, part
    meeting.count += 1
    piece = bench.shapes[index]
    return _is_precise(bench.shapes[TRIALS + bench.meeting_count], piece.middle.length() + piece.size)


@kernel
def _list_whole(bench: Bench, meeting: Meeting, mover: Collider, target: Collider, origin: Vec3) -> bool:
    """`origin` is the mover's, in the target's frame. A hull may lie far from its own origin."""
    piece = bench.shapes[meeting.first]
    _place(piece, target, single(double(target.geometry.middle) * target.scale - origin), UNIT_AXES)
    if target.kind == BOX:
        box = nearby_part(mover, target)
        piece.middle, piece.stretch = box.center, box.half
        piece.thickness, piece.size = box.half.smallest(), box.half.length()
    if mover.radius + target.radius > 0 and _needs_more_points(meeting, mover, target):
        return False
    return _add_trial(bench, meeting, 0)


@kernel
def _search(mesh: Geometry, region: Bounds, found: Array[int]) -> int:
    """Lists the triangles whose boxes overlap a region. Says how many, or `FOUND` if there is no room.

    It goes breadth first, so that the nodes of one level are all on their way from memory together.
    """
    nodes, waiting, done, count = local_array(int, FOUND + LANES), 1, 0, 0
    nodes[0] = 0
    while done < waiting:
        if max(waiting, count) >= FOUND:
            return FOUND
        node, done = mesh.tree.nodes[nodes[done]], done + 1
        hits = node.touching(region)
        while hits:
            link, hits = node.child(trailing_zeros(hits)).link, hits & hits - 1
            nodes[waiting], found[count] = link, ~link
            waiting, count = waiting + (link > 0), count + (link < 0)
            prefetch(mesh.tree.nodes[max(link, 0)], NODE_LINES)
            prefetch(mesh.triangles[max(~link, 0)])
    return min(count, FOUND)


@kernel
def _surround(sieve: Sieve, meeting: Meeting, mover: Faceted, middle: Vec3, margin: float) -> Bounds:
    """Make a sieve for all that the mover can reach, and give a box around that."""
    lanes, padding = splat(NOWHERE), margin + meeting.swing + mover.radius + SLOP
    sieve.surround(middle, mover.size, padding + meeting.travel.length())
    sieve.cloud.fill(mover.mold, Transform(ZERO, mover.pose.axes))
    for block in range((mover.count + LANES - 1) >> 3):
        lanes = lanes.joined(Bounds(sieve.cloud.blocks[block].point, sieve.cloud.blocks[block].point))
    around = Bounds(smallest_lane(lanes.low), largest_lane(lanes.high)).swept(meeting.travel).padded(padding)
    return Bounds(middle + around.low, middle + around.high)


@kernel
def _list_triangles(bench: Bench, meeting: Meeting, mover: Faceted, target: Collider, origin: Vec3) -> bool:
    """`origin` is the mover's, in the mesh's frame."""
    sieve, found = local(Sieve), local_array(int, FOUND + LANES)
    mesh, scale = target.geometry, double(target.scale)
    region = _surround(sieve, meeting, mover, origin + mover.middle, bench.work.margin)
    count = _search(mesh, Bounds(region.low * (1 / scale), region.high * (1 / scale)).rounded_out(), found)
    if count == FOUND:
        return False
    for first in range(0, count, LANES):
        for i in range(first, min(first + LANES, count)):
            sieve.add(0, found[i], mesh.triangle(found[i], scale))
        near = sieve.sift()
        while near:
            if meeting.count == MAX_LANE_TRIANGLES:
                return False
            i, near = trailing_zeros(near), near & near - 1
            piece = bench.shapes[meeting.first + meeting.count]
            piece.place_triangle(mesh, mover.middle, lane(sieve.triangles, i).corners)
            if not _add_trial(bench, meeting, mesh.triangles[found[first + i]].face):
                return False
    return True


@kernel
def list_pair(bench: Bench, place: int, mover_row: int, target_row: int) -> bool:
    """Lay a pair on the bench, which must have room for any. False if it does not suit."""
    work, index = bench.work, bench.meeting_count
    meeting, shape = bench.meetings[index], bench.shapes[TRIALS + index]
    mover, target = work.collision.colliders[mover_row], work.collision.colliders[target_row]
    if max(mover.kind, target.kind) <= BOX:  # the closed formulas have had their look
        return False
    if not _has_mold(mover) & _has_mold(target):
        return False
    if mover.geometry.is_ground or mover.filter.trigger or target.filter.trigger:
        return False
    origin = double(target.axes).project(mover.position - target.position)
    _set_motion(meeting, mover, target, single(-origin), work.dt)
    if not meeting.travel.length() + meeting.swing <= max(mover.thickness / 2, SHORT_TRAVEL):
        return False  # it may need a ball at its heart, or a fence
    meeting.place, meeting.mover, meeting.target = place, mover_row, target_row
    meeting.first, meeting.count = bench.trial_count, 0
    axes = target.axes.transposed().times(mover.axes)
    _place(shape, mover, axes.apply(mover.geometry.middle * mover.scale), axes)
    if target.kind == MESH:
        suits = _is_precise(shape, target.geometry.spread * target.scale)
        suits = suits and _list_triangles(bench, meeting, shape, target, origin)
    else:
        suits = _list_whole(bench, meeting, mover, target, origin)
    if suits and meeting.count:
        fetch_faces(shape.mold)
        fetch_faces(bench.shapes[meeting.first].mold)
        bench.meeting_count += 1
        bench.trial_count += meeting.count
    return suits
