"""Any shape against any other, one pair at a time."""

from jostle.collision.collider import COLLIDER_LINES, Collider
from jostle.constants import FAR, SHORT_TRAVEL, SLOP
from jostle.geometry.baked import COMPOUND, MESH
from jostle.geometry.bounds import NOWHERE, Bounds
from jostle.geometry.convex import Convex, Transform, fetch_arrays, fetch_corners, rough_extent
from jostle.geometry.patch import FinePatch
from jostle.geometry.separation import separate
from jostle.geometry.sieve import Sieve
from jostle.native import (
    LANES,
    Array,
    Vec3,
    address_of,
    copy_record,
    double,
    kernel,
    local,
    local_array,
    prefetch,
    select,
    single,
    trailing_zeros,
)
from jostle.pipeline.narrowphase.encounter import HELD_MANIFOLDS, Encounter, can_push, goes_second
from jostle.pipeline.narrowphase.faceted.steps import collide_faceted
from jostle.pipeline.narrowphase.surfaces import Surface, finish, lay_cover, offer
from jostle.pipeline.narrowphase.work import Narrowphase

RUN = 256  # pairs that get their quick look together
LEAD = 6  # pairs by which a fetch is ahead of its use


def _travel(a: Collider, b: Collider, dt: float) -> float:
    """A bound on how far any two of their points move relative to each other."""
    return ((a.velocity - b.velocity).length() + a.spin.length() * a.reach + b.spin.length() * b.reach) * dt


def _slack(work: Narrowphase, a: Collider, b: Collider) -> float:
    """How far the bodies must reach toward each other, from their origins, if they are to matter."""
    length = single(b.position - a.position).length()
    return length - work.margin - _travel(a, b, work.dt) - 1e-5 * (length + a.reach + b.reach)


def _reach_between(a: Collider, b: Collider) -> float:
    """How far two convex bodies do reach along the line between them, which settles most pairs in a pile."""
    axis = single(b.position - a.position).unit()
    reach_a = rough_extent(a.geometry, a.axes.project(axis)) * a.scale
    return reach_a + rough_extent(b.geometry, b.axes.project(-axis)) * b.scale


def _enter_frame(encounter: Encounter) -> Transform:
    """Set the motion in the target's frame, and give the mover's pose there."""
    mover, target, flight = encounter.mover.body, encounter.target.body, encounter.flight
    axes = double(target.axes)
    origin = axes.project(mover.position - target.position)
    flight.start.center = origin + axes.project(mover.center)
    flight.start.velocity = axes.project(double(mover.velocity) - target.velocity)
    flight.start.spin = axes.project(mover.spin)
    flight.frame_center, flight.frame_spin = axes.project(target.center), axes.project(target.spin)
    flight.duration = encounter.work.dt
    return Transform(origin, axes.transposed().times(mover.axes))


def _target_in_reach(encounter: Encounter, pose: Transform) -> Bounds:
    """In the mover's frame, a box around the leaves that may touch the target."""
    mover, target, flight = encounter.mover.body, encounter.target.body, encounter.flight
    speed = flight.start.velocity.length() + flight.start.spin.length() * mover.reach
    arm = (flight.start.center - flight.frame_center).length() + mover.reach + speed * flight.duration
    travel = (speed + flight.frame_spin.length() * arm) * flight.duration + encounter.work.margin
    bounds, back = double(target.geometry.bounds), pose.inverse()
    scaled = Bounds(bounds.low * target.scale, bounds.high * target.scale)
    return scaled.placed(back.origin, back.axes).padded(travel + 1e-6 * scaled.half.largest())


@kernel
def _sense(encounter: Encounter, leaf: int, triangle: int) -> bool:
    """One point where a trigger overlaps, if it does."""
    shape, patch, mover = local(Convex), local(FinePatch), encounter.flight.now.shape
    encounter.flight.seek(double(0.0))
    encounter.load(leaf, triangle, shape)
    found = separate(mover, shape, double(0.0), double(0.0))
    patch.begin(found.normal, 0.0)
    patch.add(found.point.plus(found.normal, mover.radius), found.gap)
    encounter.emit(patch, leaf, triangle)
    return patch.count > 0


@kernel
def _take(encounter: Encounter, surface: Surface, leaf: int, triangle: int) -> None:
    """Hand a piece on, as the filters say."""
    mover, target = encounter.mover, encounter.target
    target.choose(leaf)
    if (mover.body.kind == COMPOUND or target.body.kind == COMPOUND) and not mover.filter.admits(
        target.filter
    ):
        return
    if not (mover.filter.trigger or target.filter.trigger):
        if can_push(mover.body, target.body):
            offer(encounter, surface, leaf, triangle)
    elif encounter.senses and encounter.sensed != leaf and _sense(encounter, leaf, triangle):
        encounter.sensed = leaf


@kernel
def _sweep(encounter: Encounter, with_triggers: bool) -> None:
    """The shape that is in flight, against the target's pieces."""
    kind, pieces, shape = encounter.target.body.kind, encounter.target.pieces, encounter.flight.now.shape
    surface, sieve, encounter.senses, encounter.sensed = local(Surface), local(Sieve), with_triggers, -1
    surface.begin()
    lay_cover(encounter, surface)
    if kind < MESH:
        _take(encounter, surface, 0, -1)
    else:
        pieces.begin(
            (shape.bounds() if encounter.fencing else encounter.flight.region()).padded(encounter.margin)
        )
        sieve.begin(shape, encounter.travel + SLOP)
        more = True
        while more:
            more = pieces.next()
            if more and pieces.triangle < 0:
                _take(encounter, surface, pieces.leaf, -1)
            elif more:
                sieve.add(pieces.leaf, pieces.triangle, pieces.corners(pieces.leaf, pieces.triangle))
            near = sieve.sift() if sieve.count >= (LANES if more else 1) else 0
            while near:
                _take(
                    encounter,
                    surface,
                    sieve.leaves[trailing_zeros(near)],
                    sieve.indices[trailing_zeros(near)],
                )
                near &= near - 1
    finish(encounter, surface)


@kernel
def _shrink_to_heart(shape: Convex, center: Vec3, thickness: float) -> None:
    """Make a leaf into a ball well inside it: around the body's center of mass, if it holds that."""
    point = local(Convex)
    copy_record(point, shape)
    point.shrink_to_ball(center, 0.0)
    depth = -separate(point, shape, double(0.0), double(0.0)).gap
    shape.shrink_to_ball(center if depth > 0 else shape.middle, (depth if depth > 0 else thickness) / 2)


@kernel
def _fence(encounter: Encounter, thickness: float) -> None:
    """After a hit the mover may go any way. Surround its heart, at that time, with all it can reach."""
    flight, time = encounter.flight, encounter.struck
    encounter.margin = flight.start.velocity.length() * (flight.duration - time)
    if encounter.margin > thickness / 2:
        _shrink_to_heart(flight.start.shape, flight.start.center, thickness)
        flight.begin()
        flight.seek(time)
        encounter.fencing = True
        _sweep(encounter, False)


@kernel
def _sweep_leaves(encounter: Encounter, pose: Transform, hearts: bool) -> None:
    """Each convex leaf of the mover against the target, or else the heart of each that is fast."""
    mover, work, shape = encounter.mover, encounter.work, encounter.flight.start.shape
    pieces = mover.pieces
    pieces.begin(_target_in_reach(encounter, pose) if mover.body.kind >= MESH else double(NOWHERE))
    while pieces.next():
        geometry = pieces.geometry(pieces.leaf)
        if geometry.is_ground:  # ground does not collide with ground
            pieces.triangle = -1
            continue
        thickness = geometry.thickness * pieces.scale
        if hearts and (geometry.spread == 0 or encounter.travel_of_bodies <= thickness):
            continue
        mover.choose(pieces.leaf)
        pieces.load(pieces.leaf, -1, shape)
        shape.carry(pose, shape)
        if hearts:
            _shrink_to_heart(shape, encounter.flight.start.center, thickness)
        encounter.flight.begin()
        encounter.margin, encounter.struck, encounter.fencing = 0.0 if hearts else work.margin, FAR, False
        _sweep(encounter, not hearts)
        if not hearts and encounter.struck < work.dt and encounter.target.body.kind >= MESH:
            _fence(encounter, thickness)


@kernel
def _collide(encounter: Encounter) -> None:
    """A hard hit on one end can spin a body through a wall within the step, but not a ball at its heart.

    So a fast body has that ball's contacts too. The solver must come to them last: it takes the manifolds
    of two dynamic bodies in order, and others in reverse.
    """
    pose, encounter.count = _enter_frame(encounter), 0
    hearts_at = int(encounter.mover.body.dynamic and encounter.target.body.dynamic)
    for turn in range(2):
        if turn != hearts_at or encounter.travel_of_bodies > SHORT_TRAVEL:
            _sweep_leaves(encounter, pose, turn == hearts_at)


def _bodies(work: Narrowphase, place: int) -> tuple[Collider, Collider]:
    pair = work.pairs[work.general[place]]
    return work.collision.colliders[pair.a], work.collision.colliders[pair.b]


@kernel
def _list_near(work: Narrowphase, start: int, stop: int, near: Array[int]) -> int:
    """The places of the pairs that need more than a quick look, at balls around them and then at corners."""
    slacks, listed, count = local_array(float, RUN), 0, 0
    for place in range(start, stop):
        prefetch(_bodies(work, min(place + LEAD, stop - 1))[1], COLLIDER_LINES)
        pair, (a, b) = work.pairs[work.general[place]], _bodies(work, place)
        pair.count, near[listed] = 0, place
        slack = slacks[listed] = select(max(a.kind, b.kind) >= MESH, -FAR, _slack(work, a, b))
        listed += not slack > a.reach + a.radius + b.reach + b.radius
        prefetch(b.geometry)
    for i in range(listed):
        fetch_corners(_bodies(work, near[min(i + LEAD, listed - 1)])[1].geometry)
        (a, b), near[count] = _bodies(work, near[i]), near[i]
        count += slacks[i] == -FAR or not slacks[i] > _reach_between(a, b)
    return count


@kernel
def _collide_pair(encounter: Encounter, place: int) -> None:
    work, is_covered = encounter.work, len(encounter.work.covers) > 0
    index, (a, b) = work.general[place], _bodies(work, place)
    pair, encounter.travel_of_bodies = work.pairs[index], _travel(a, b, work.dt)
    encounter.pair, encounter.swapped, encounter.first = pair, goes_second(a, b), -1
    if is_covered:
        encounter.covers, encounter.covers_end = work.first_covers[place], work.first_covers[place + 1]
        encounter.swapped = b.dynamic
    encounter.mover.begin(b if encounter.swapped else a)
    encounter.target.begin(a if encounter.swapped else b)
    _collide(encounter)
    if not work.make_run(pair, encounter.count):
        return
    if pair.count > HELD_MANIFOLDS:  # they were only counted: find them again, now that there is room
        encounter.first = pair.first
        _collide(encounter)
    else:
        for i in range(pair.count):
            copy_record(work.manifolds[pair.first + i], encounter.held[i])


@kernel
def collide_general(work: Narrowphase, start: int, stop: int) -> None:
    """Find the manifolds of the pairs in `work.general[start:stop]`."""
    encounter, near, rest = local(Encounter), local_array(int, RUN), local_array(int, RUN)
    encounter.work, encounter.covers, encounter.covers_end = work, 0, 0
    for first in range(start, stop, RUN):
        count = _list_near(work, first, min(first + RUN, stop), near)
        places, left = (near, count) if len(work.covers) else (rest, collide_faceted(work, near, count, rest))
        for i in range(left):
            (a, b), (next_a, next_b) = _bodies(work, places[i]), _bodies(work, places[min(i + 1, left - 1)])
            prefetch(_bodies(work, places[min(i + 2, left - 1)])[1].geometry, 6)
            prefetch(work.manifolds[work.pairs[work.general[places[i]]].first], 3)
            fetch_arrays(next_b.geometry)
            if address_of(next_a) != address_of(a):
                fetch_arrays(next_a.geometry)
            _collide_pair(encounter, places[i])
        for i in range(0 if len(work.covers) else count):
            index, (a, b) = work.general[near[i]], _bodies(work, near[i])
            if work.pairs[index].count and a.dynamic != b.dynamic:
                work.note_footing(index)
