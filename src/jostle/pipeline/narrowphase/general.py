"""Any shape against any other, one pair at a time."""

from jostle.collision.collider import SLEEPING_TREE, Collider
from jostle.constants import FAR, SHORT_TRAVEL
from jostle.geometry.baked import COMPOUND, MESH
from jostle.geometry.bounds import NOWHERE, Bounds
from jostle.geometry.convex import Convex, Pose, fetch_ahead, rough_extent
from jostle.geometry.patch import Patch
from jostle.geometry.separation import separate
from jostle.native import Vec3, copy_record, double, kernel, local, select, single
from jostle.pipeline.narrowphase.encounter import HELD_MANIFOLDS, Encounter
from jostle.pipeline.narrowphase.surfaces import Surface, finish, lay_cover, offer
from jostle.pipeline.narrowphase.work import Narrowphase


def _rank(body: Collider) -> float:
    """The body that ranks higher is the target: ground, then a static compound, then the larger one."""
    size = double(body.reach) + body.radius
    return size * select(
        body.geometry.is_ground, FAR, select(body.static & (body.kind == COMPOUND), 1e15, 1.0)
    )


def _travel(a: Collider, b: Collider, dt: float) -> float:
    """A bound on how far any two of their points move relative to each other."""
    return ((a.velocity - b.velocity).length() + a.spin.length() * a.reach + b.spin.length() * b.reach) * dt


def _plainly_apart(a: Collider, b: Collider, distance: float) -> bool:
    """A quick look along the line between two convex bodies, which settles most pairs in a pile."""
    between = single(b.position - a.position)
    axis, length = between.unit(), between.length()
    reach_a = rough_extent(a.geometry, a.axes.project(axis)) * a.scale
    reach_b = rough_extent(b.geometry, b.axes.project(-axis)) * b.scale
    return length - reach_a - reach_b > distance + 1e-5 * (length + a.reach + b.reach)


def _can_push(a: Collider, b: Collider) -> bool:
    return a.dynamic | b.dynamic | (a.tree == SLEEPING_TREE) | (b.tree == SLEEPING_TREE)


def _enter_frame(encounter: Encounter) -> Pose:
    """Set the motion in the target's frame, and give the mover's pose there."""
    mover, target, flight = encounter.mover.body, encounter.target.body, encounter.flight
    axes = double(target.axes)
    origin = axes.project(mover.position - target.position)
    flight.start.center = origin + axes.project(mover.center)
    flight.start.velocity = axes.project(double(mover.velocity) - target.velocity)
    flight.start.spin = axes.project(mover.spin)
    flight.frame_center, flight.frame_spin = axes.project(target.center), axes.project(target.spin)
    flight.duration = encounter.work.dt
    return Pose(origin, axes.transposed().times(mover.axes))


def _target_in_reach(encounter: Encounter, pose: Pose) -> Bounds:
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
    shape, patch, mover = local(Convex), local(Patch), encounter.flight.now.shape
    encounter.flight.seek(double(0.0))
    encounter.load(leaf, triangle, shape)
    found = separate(mover, shape, double(0.0), double(0.0))
    patch.begin(found.normal, 0.0)
    patch.add(found.point.plus(found.normal, mover.radius), found.gap)
    encounter.emit(patch, leaf, triangle)
    return patch.count > 0


@kernel
def _sweep(encounter: Encounter, with_triggers: bool) -> None:
    """The shape that is in flight, against the target's pieces."""
    mover, target, pieces = encounter.mover, encounter.target, encounter.target.pieces
    surface, region, sensed = local(Surface), double(NOWHERE), -1
    surface.begin()
    lay_cover(encounter, surface)
    if encounter.fencing:
        region = encounter.flight.now.shape.bounds().padded(encounter.margin)
    elif target.body.kind >= MESH:
        region = encounter.flight.region().padded(encounter.margin)
    pieces.begin(region)
    has_parts = mover.body.kind == COMPOUND or target.body.kind == COMPOUND
    while pieces.next():
        target.choose(pieces.leaf)
        if has_parts and not mover.filter.admits(target.filter):
            continue
        if not (mover.filter.trigger or target.filter.trigger):
            if _can_push(mover.body, target.body):
                offer(encounter, surface, pieces.leaf, pieces.triangle)
        elif with_triggers and sensed != pieces.leaf and _sense(encounter, pieces.leaf, pieces.triangle):
            sensed = pieces.leaf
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
def _sweep_leaves(encounter: Encounter, pose: Pose, hearts: bool) -> None:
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


@kernel
def collide_general(work: Narrowphase, start: int, stop: int) -> None:
    """Find the manifolds of the pairs in `work.general[start:stop]`."""
    encounter = local(Encounter)
    encounter.work, encounter.covers, encounter.covers_end, is_covered = work, 0, 0, len(work.covers) > 0
    for place in range(start, stop):
        index = work.general[place]
        pair = work.pairs[index]
        a, b = work.collision.colliders[pair.a], work.collision.colliders[pair.b]
        pair.first, pair.count, encounter.travel_of_bodies = index, 0, _travel(a, b, work.dt)
        if max(a.kind, b.kind) < MESH and _plainly_apart(a, b, work.margin + encounter.travel_of_bodies):
            continue
        fetch_ahead(a.geometry)
        fetch_ahead(b.geometry)
        encounter.pair, encounter.swapped, encounter.first = pair, _rank(a) > _rank(b), -1
        if is_covered:
            encounter.covers, encounter.covers_end = work.first_covers[place], work.first_covers[place + 1]
            encounter.swapped = b.dynamic
        encounter.mover.begin(b if encounter.swapped else a)
        encounter.target.begin(a if encounter.swapped else b)
        _collide(encounter)
        pair.first = index if encounter.count <= 1 else work.manifolds.claim(encounter.count)
        pair.count = encounter.count
        if pair.first < 0:
            pair.first, pair.count = index, 0
        elif pair.count > HELD_MANIFOLDS:  # they were only counted: find them again, now that there is room
            encounter.first = pair.first
            _collide(encounter)
        else:
            for i in range(pair.count):
                copy_record(work.manifolds[pair.first + i], encounter.held[i])
        if pair.count and a.dynamic != b.dynamic and not is_covered:
            work.note_footing(index)
