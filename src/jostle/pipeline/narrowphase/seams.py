"""No ghost hits on the seams between separate bodies that cannot be pushed.

The rule is that of a mesh's inner edges: a contact's plane hides whatever lies under it. Here it is only
decided which contacts are ghosts. Their pairs are then looked at again, with that plane as a cover.
"""

from jostle.collision.collider import Collider
from jostle.constants import FAR, PAIR_GRAIN, SLOP
from jostle.geometry.baked import BOX, COMPOUND, MESH
from jostle.geometry.convex import Convex, Transform
from jostle.geometry.faces import facing
from jostle.geometry.pieces import Pieces
from jostle.geometry.sorting import sort_keys
from jostle.native import (
    RETRY,
    UNIT_AXES,
    ZERO,
    Vec3,
    bit_length,
    dot,
    double,
    kernel,
    local,
    parallel,
    select,
)
from jostle.pipeline.contact import SOLID
from jostle.pipeline.narrowphase.work import Narrowphase, Touch, are_alike

ROW_SHIFT = 32  # a key is a dynamic body's row, and the index of one of its pairs
FACE_SNAP = 1 - 1e-5  # cosine; a resting body's own face is this close to the one that it rests on


@kernel
def _height(body: Collider, shape: Convex, origin: Vec3, along: Vec3) -> tuple[float, Vec3]:
    """How far a piece reaches along a direction, from the dynamic body's origin, and its face there."""
    if shape.kind == BOX and shape.geometry.is_ground:
        shape.crop_plane(origin, double(body.reach + body.radius))
    return shape.extent(along) - dot(origin, along), facing(shape, along).normal


@kernel
def _top(work: Narrowphase, body: Collider, touch: Touch, up: Vec3) -> tuple[float, Vec3]:
    """The same for the touched part, in the world's axes. FAR if that part is not near."""
    ground, pieces, shape = work.collision.colliders[touch.row], local(Pieces), local(Convex)
    axes, top, face = double(ground.axes), double(-FAR), up
    origin, along = axes.project(body.position - ground.position), axes.project(up)
    if ground.kind < MESH:
        shape.place(ground.geometry, double(ground.scale), Transform(double(ZERO), double(UNIT_AXES)))
        top, face = _height(body, shape, origin, along)
        return top, axes.apply(face)
    pieces.of(ground.geometry, ground.scale)
    pieces.begin(ground.in_own_frame(body.bounds).padded(work.margin))
    while pieces.next():
        if pieces.part(pieces.leaf, pieces.triangle) == touch.part:
            pieces.load(pieces.leaf, pieces.triangle, shape)
            height, normal = _height(body, shape, origin, along)
            if height > top:
                top, face = height, axes.apply(normal)
    return top if top > -FAR / 2 else double(FAR), face


@kernel
def _list_touches(work: Narrowphase, row: int, index: int) -> None:
    """Add a pair's manifolds to those of a dynamic body."""
    pair = work.pairs[index]
    for i in range(pair.first, pair.first + pair.count):
        manifold, is_a = work.manifolds[i], pair.a == row
        if manifold.count > 0 and manifold.role == SOLID and work.touches.resize(len(work.touches) + 1):
            touch = work.touches[len(work.touches) - 1]
            touch.pair, touch.row, touch.gap = index, pair.b if is_a else pair.a, manifold.least_gap()
            touch.own_part = manifold.part_a if is_a else manifold.part_b
            touch.part = manifold.part_b if is_a else manifold.part_a
            touch.up = double(manifold.normal) * select(is_a, -1.0, 1.0)


def _owner(work: Narrowphase, touch: Touch) -> int:
    """The row of the dynamic body."""
    return work.pairs[touch.pair].a + work.pairs[touch.pair].b - touch.row


@kernel
def _next_body(work: Narrowphase, first: int) -> int:
    """Where the touches of the body after this one's begin."""
    stop = first + 1
    while stop < len(work.touches) and _owner(work, work.touches[stop]) == _owner(work, work.touches[first]):
        stop += 1
    return stop


@kernel
def _is_under(work: Narrowphase, body: Collider, touch: Touch, other: Touch) -> bool:
    return other.top < FAR / 2 and _top(work, body, touch, other.up)[0] <= other.top + SLOP


@kernel
def _hides(work: Narrowphase, body: Collider, other: Touch, touch: Touch) -> bool:
    """Where each lies under the other's plane, the deeper contact is the real one."""
    if other.row == touch.row or other.own_part != touch.own_part or are_alike(other.up, touch.up):
        return False
    return _is_under(work, body, touch, other) and (
        other.gap < touch.gap or not _is_under(work, body, other, touch)
    )


@kernel
def _add_cover(work: Narrowphase, pair: int, real: Touch) -> None:
    if work.covers.claim(1) >= 0:
        cover = work.covers[len(work.covers) - 1]
        cover.pair, cover.own_part, cover.up, cover.top = pair, real.own_part, real.up, real.top


@kernel
def _judge_body(work: Narrowphase, first: int, stop: int) -> None:
    """Find one body's ghosts. Each takes the plane of the deepest real contact that hides it, if one does."""
    touches, body = work.touches, work.collision.colliders[_owner(work, work.touches[first])]
    for i in range(first, stop):
        touch = touches[i]
        touch.top, face = _top(work, body, touch, touch.up)
        if dot(face, touch.up) > FACE_SNAP and (abs(face - touch.up).largest() > 0):
            touch.up, touch.top = face, _top(work, body, touch, face)[0]
    for i in range(first, stop):
        touches[i].is_ghost = False
        for j in range(first, stop):
            touches[i].is_ghost = touches[i].is_ghost or _hides(work, body, touches[j], touches[i])
    for i in range(first, stop):
        touch, best, lowest = touches[i], -1, FAR
        if touch.is_ghost:
            for j in range(first, stop):
                other = touches[j]
                if not other.is_ghost and other.gap < lowest and _hides(work, body, other, touch):
                    best, lowest = j, other.gap
            touch.up = touches[max(best, first)].up
            touch.top = touches[best].top if best >= 0 else double(FAR)


@kernel
def _judge_bodies(work: Narrowphase, start: int, stop: int) -> None:
    """Those whose touches begin in a range."""
    first = _next_body(work, start - 1) if start else 0
    while first < stop:
        end = _next_body(work, first)
        _judge_body(work, first, end)
        first = end


@kernel
def _cover_ghosts(work: Narrowphase, first: int, stop: int) -> None:
    """Of one body."""
    touches, covered = work.touches, -1
    for i in range(first, stop):
        touch = touches[i]
        if touch.is_ghost and touch.top < FAR / 2:
            _add_cover(work, touch.pair, touch)
            covered = touch.pair
        # A compound's other parts are looked at again too, and may then meet ghosts of their own.
        if covered == touch.pair and (i + 1 == stop or touches[i + 1].pair != covered):
            for j in range(
                first, stop if work.collision.colliders[_owner(work, touch)].kind == COMPOUND else first
            ):
                if not touches[j].is_ghost and touches[j].pair != covered and touches[j].top < FAR / 2:
                    _add_cover(work, covered, touches[j])


@kernel
def smooth_seams(work: Narrowphase) -> int:
    """List the covers, and in `general` the pairs that they are for."""
    keys, colliders = work.seam_keys, work.collision.colliders
    if not keys.reserve(len(work.footings)) & work.spare_seam_keys.resize(len(work.footings)):
        return RETRY
    keys.resize(0)
    for i in range(len(work.footings)):
        footing = work.footings[i]
        if work.stances[footing.slot].is_mixed:
            pair = work.pairs[footing.pair]
            keys.append(select(colliders[pair.a].dynamic, pair.a, pair.b) << ROW_SHIFT | footing.pair)
    sort_keys(keys, work.spare_seam_keys, 0, len(keys), 0, ROW_SHIFT + bit_length(len(colliders)))
    work.touches.resize(0)
    for i in range(len(keys)):
        _list_touches(work, keys[i] >> ROW_SHIFT, keys[i] & (1 << ROW_SHIFT) - 1)
    if not work.touches.fits:
        return RETRY
    parallel(work.team, _judge_bodies, work, len(work.touches), PAIR_GRAIN)
    first = 0
    while first < len(work.touches):
        stop = _next_body(work, first)
        _cover_ghosts(work, first, stop)
        first = stop
    if not work.covers.fits & work.first_covers.reserve(len(work.covers) + 1):
        return RETRY
    work.general.resize(0)
    for i in range(len(work.covers)):
        if i == 0 or work.covers[i].pair != work.covers[i - 1].pair:
            work.general.append(work.covers[i].pair)
            work.first_covers.append(i)
    work.first_covers.append(len(work.covers))
    return 0
