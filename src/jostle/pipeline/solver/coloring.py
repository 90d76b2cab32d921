"""Graph coloring: constraints of one color share no movable body, so lanes and threads solve them at once.

Each takes the first color that is free on both its bodies. So its color depends on its own world alone.
"""

from jostle.collision.collider import Collider
from jostle.native import LANES, RETRY, bit_length, copy_record, kernel, lane, select, trailing_zeros
from jostle.pipeline.contact import MAX_POINTS
from jostle.pipeline.dynamics import Dynamics
from jostle.pipeline.solver.ends import Ends
from jostle.pipeline.solver.joints.work import PATTERN_COUNT
from jostle.pipeline.solver.work import Contact, Edge, Solver, Span

LANE_BITS = LANES.bit_length() - 1
ROUND = 64  # colors in one word; whatever finds none free waits for a further round
# A color's buckets are: manifolds that touch, by falling size; those that do not, by rising size; and each
# pattern of joint. So a block mostly holds lanes that need the same work.
CONTACT_BUCKETS = 2 * MAX_POINTS
BUCKETS = 16
assert CONTACT_BUCKETS + PATTERN_COUNT <= BUCKETS


def vertex_of(collider: Collider) -> int:
    return select(collider.dynamic, collider.slot, ~collider.slot)


def contact_bucket(points: int, touching: bool) -> int:
    """Buckets are negative until the edge has a color."""
    return ~select(touching, MAX_POINTS - points, MAX_POINTS - 1 + points)


def joint_bucket(pattern: int) -> int:
    return ~(CONTACT_BUCKETS + pattern)


@kernel
def is_crowded(solver: Solver) -> bool:
    """Whether one round of colors was not enough."""
    return solver.color_count > ROUND


def contact_of(solver: Solver, edge: Edge) -> Contact:
    """The lane in which a contact's edge was seated."""
    return lane(solver.contacts[edge.bucket >> LANE_BITS], edge.bucket & LANES - 1)


def _size_in(bucket: int) -> int:
    kind = bucket & BUCKETS - 1
    return select(
        kind < MAX_POINTS, MAX_POINTS - kind, select(kind < CONTACT_BUCKETS, kind - MAX_POINTS + 1, 1)
    )


@kernel
def _choose_colors(solver: Solver, bodies: int) -> int:
    """Add each edge's color to its bucket, and count the edges in the buckets."""
    edges, taken, buckets, colors = solver.edges, solver.taken, solver.buckets, solver.colors
    waiting, first = len(edges), 0
    buckets.resize(0)
    colors.resize(0)
    while waiting:
        if (
            not buckets.resize(first + ROUND * BUCKETS)
            & taken.resize(bodies)
            & colors.reserve(len(colors) + ROUND)
        ):
            return RETRY
        used = 0
        for i in range(bodies):
            taken[i] = 0
        for i in range(len(edges)):
            edge = edges[i]
            a, b = max(edge.a, 0), max(edge.b, 0)
            free = ~(taken[a] | taken[b])
            if edge.bucket < 0 and free:
                # Constraints on the ground come last, so that the ground has the last word.
                color = select(min(a, b) == 0, bit_length(free) - 1, trailing_zeros(free))
                taken[a] |= select(a != 0, 1 << color, 0)
                taken[b] |= select(b != 0, 1 << color, 0)
                edge.bucket = first + color * BUCKETS + ~edge.bucket
                if not used >> color & 1:
                    used |= 1 << color
                    for kind in range(BUCKETS):
                        buckets[first + color * BUCKETS + kind] = 0
                buckets[edge.bucket] += 1
                waiting -= 1
        while used:
            colors.resize(len(colors) + 1)
            colors[len(colors) - 1].first_bucket, used = (
                first + trailing_zeros(used) * BUCKETS,
                used & used - 1,
            )
        first = len(buckets)
    solver.color_count = len(colors)
    return 0


@kernel
def _split_colors(solver: Solver) -> int:
    """Give each group of slots its own copy of the colors, so that its blocks lie together."""
    edges, buckets, colors, group_of = solver.edges, solver.buckets, solver.colors, solver.taken
    groups, count = len(solver.groups) - 1, solver.color_count
    fits = group_of.resize(solver.groups[groups])
    if not fits & buckets.reserve(groups * count * BUCKETS) & colors.reserve(groups * count):
        return RETRY
    for group in range(groups):
        for slot in range(solver.groups[group], solver.groups[group + 1]):
            group_of[slot] = group
    for index in range(count):
        buckets[colors[index].first_bucket] = index
    for i in range(len(edges)):
        edge = edges[i]
        group, color = group_of[max(edge.a, edge.b)], buckets[edge.bucket & -BUCKETS]
        color = color * groups + group if solver.regional else group * count + color
        edge.bucket = color * BUCKETS + (edge.bucket & BUCKETS - 1)
    buckets.resize(groups * count * BUCKETS)
    colors.resize(groups * count)
    for i in range(len(buckets)):
        buckets[i] = 0
    for index in range(len(colors)):
        colors[index].first_bucket = index * BUCKETS
    for i in range(len(edges)):
        buckets[edges[i].bucket] += 1
    return 0


@kernel
def _count_off(solver: Solver, span: Span, first_bucket: int, stop_bucket: int, first_block: int) -> int:
    """Turn buckets' counts into the lanes at which they start. Gives the first block after them."""
    total = 0
    for bucket in range(first_bucket, stop_bucket):
        solver.buckets[bucket], total = first_block * LANES + total, total + solver.buckets[bucket]
    span.first, span.count = first_block, (total + LANES - 1) // LANES
    return first_block + span.count


@kernel
def _ends_at(solver: Solver, bucket: int, place: int) -> Ends:
    kind = bucket & BUCKETS - 1
    if kind < CONTACT_BUCKETS:
        return lane(solver.contacts[place >> LANE_BITS].ends, place & LANES - 1)
    return lane(
        solver.joints.patterns[kind - CONTACT_BUCKETS].blocks[place >> LANE_BITS].ends, place & LANES - 1
    )


@kernel
def _make_blocks(solver: Solver) -> int:
    patterns = solver.joints.patterns
    fits = solver.contacts.resize(0)
    for i in range(PATTERN_COUNT):
        patterns[i].blocks.resize(0)
    for index in range(len(solver.colors)):
        color, contacts = solver.colors[index], solver.contacts
        bucket = color.first_bucket + CONTACT_BUCKETS
        fits &= contacts.resize(_count_off(solver, color.contacts, color.first_bucket, bucket, len(contacts)))
        for i in range(PATTERN_COUNT):
            blocks = patterns[i].blocks
            fits &= blocks.resize(
                _count_off(solver, color.joints[i], bucket + i, bucket + i + 1, len(blocks))
            )
    return 0 if fits else RETRY


@kernel
def _join_regions(solver: Solver) -> None:
    """Make each color one again. Its blocks go region by region, so a thread's bodies stay in its cache."""
    colors, regions = solver.colors, len(solver.groups) - 1
    for index in range(solver.color_count):
        color = colors[index]
        copy_record(color, colors[index * regions])
        for part in range(index * regions + 1, (index + 1) * regions):
            color.contacts.count += colors[part].contacts.count
            for i in range(PATTERN_COUNT):
                color.joints[i].count += colors[part].joints[i].count
    colors.resize(solver.color_count)


@kernel
def lay_out(solver: Solver, dynamics: Dynamics) -> int:
    """Color the edges and seat them in blocks. Each edge's `bucket` ends up as its block × 8 + lane."""
    if _choose_colors(solver, len(dynamics.bodies)) == RETRY:
        return RETRY
    if (len(solver.groups) > 2 and _split_colors(solver) == RETRY) or _make_blocks(solver) == RETRY:
        return RETRY
    blank = solver.next_blank
    for i in range(len(solver.edges)):
        edge = solver.edges[i]
        place, size = solver.buckets[edge.bucket], _size_in(edge.bucket)
        _ends_at(solver, edge.bucket, place).seat(edge.a, edge.b, edge.item, size, blank)
        solver.buckets[edge.bucket], edge.bucket = place + 1, place
        blank += edge.a | edge.b < 0
    for i in range(len(solver.colors)):  # fill the rest of each last block with lanes that do nothing
        first = solver.colors[i].first_bucket
        for bucket in range(first + CONTACT_BUCKETS - 1, first + CONTACT_BUCKETS + PATTERN_COUNT):
            place = solver.buckets[bucket]
            while place & LANES - 1:
                _ends_at(solver, bucket, place).seat(
                    -1, -1, _ends_at(solver, bucket, place - 1).item, 0, blank
                )
                place, blank = place + 1, blank + 1
    if solver.regional:
        _join_regions(solver)
    return 0 if dynamics.motions.resize(blank) & dynamics.earlier.resize(blank) else RETRY
