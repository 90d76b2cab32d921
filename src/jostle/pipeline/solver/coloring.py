"""Graph coloring: constraints of one color share no movable body, so lanes and threads solve them at once.

Each takes the first color that is free on both its bodies. So its color depends on its own world alone.
"""

from jostle.collision.collider import Collider
from jostle.native import LANES, RETRY, bit_length, kernel, lane, select, trailing_zeros
from jostle.pipeline.contact import MAX_POINTS
from jostle.pipeline.dynamics import Dynamics
from jostle.pipeline.solver.ends import Ends
from jostle.pipeline.solver.joints.work import PATTERN_COUNT
from jostle.pipeline.solver.work import Solver, Span

ROUND = 64  # colors in one word; whatever finds none free waits for a further round
# A color has a bucket for each size of manifold, the largest first, and one for each pattern of joint.
BUCKETS = MAX_POINTS + PATTERN_COUNT


def vertex_of(collider: Collider) -> int:
    return select(collider.dynamic, collider.slot, ~collider.slot)


def contact_bucket(points: int) -> int:
    """Buckets are negative until the edge has a color."""
    return ~(MAX_POINTS - points)


def joint_bucket(pattern: int) -> int:
    return ~(MAX_POINTS + pattern)


@kernel
def _choose_colors(solver: Solver, bodies: int) -> int:
    """Add each edge's color to its bucket, and count the edges in the buckets."""
    edges, taken, buckets = solver.edges, solver.taken, solver.buckets
    waiting, first = len(edges), 0
    buckets.resize(0)
    while waiting:
        if not buckets.resize(first + ROUND * BUCKETS) & taken.resize(bodies):
            return RETRY
        for i in range(first, len(buckets)):
            buckets[i] = 0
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
                buckets[edge.bucket] += 1
                waiting -= 1
        first = len(buckets)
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
    if bucket % BUCKETS < MAX_POINTS:
        return lane(solver.contacts[place // LANES].ends, place % LANES)
    return lane(
        solver.joints.patterns[bucket % BUCKETS - MAX_POINTS].blocks[place // LANES].ends, place % LANES
    )


@kernel
def _make_blocks(solver: Solver) -> int:
    patterns = solver.joints.patterns
    if not solver.colors.reserve(len(solver.buckets) // BUCKETS):
        return RETRY
    solver.colors.resize(0)
    fits = solver.contacts.resize(0)
    for i in range(PATTERN_COUNT):
        patterns[i].blocks.resize(0)
    for first in range(0, len(solver.buckets), BUCKETS):
        if _is_used(solver, first):
            color = solver.colors[solver.colors.claim(1)]
            color.first_bucket, bucket = first, first + MAX_POINTS
            fits &= solver.contacts.resize(
                _count_off(solver, color.contacts, first, bucket, len(solver.contacts))
            )
            for i in range(PATTERN_COUNT):
                blocks = patterns[i].blocks
                fits &= blocks.resize(
                    _count_off(solver, color.joints[i], bucket + i, bucket + i + 1, len(blocks))
                )
    return 0 if fits else RETRY


def _is_used(solver: Solver, first_bucket: int) -> bool:
    return sum(solver.buckets[first_bucket + i] for i in range(BUCKETS)) != 0


@kernel
def lay_out(solver: Solver, dynamics: Dynamics) -> int:
    """Color the edges and seat them in blocks. Each edge's `bucket` ends up as its block × 8 + lane."""
    if _choose_colors(solver, len(dynamics.bodies)) == RETRY or _make_blocks(solver) == RETRY:
        return RETRY
    blank = solver.next_blank
    for i in range(len(solver.edges)):
        edge = solver.edges[i]
        place, size = solver.buckets[edge.bucket], max(MAX_POINTS - edge.bucket % BUCKETS, 1)
        _ends_at(solver, edge.bucket, place).seat(edge.a, edge.b, edge.item, size, blank)
        solver.buckets[edge.bucket], edge.bucket = place + 1, place
        blank += edge.a | edge.b < 0
    for i in range(len(solver.colors)):  # fill the rest of each last block with lanes that do nothing
        first = solver.colors[i].first_bucket
        for bucket in range(first + MAX_POINTS - 1, first + BUCKETS):
            place = solver.buckets[bucket]
            while place % LANES:
                _ends_at(solver, bucket, place).seat(
                    -1, -1, _ends_at(solver, bucket, place - 1).item, 0, blank
                )
                place, blank = place + 1, blank + 1
    return 0 if dynamics.motions.resize(blank) & dynamics.earlier.resize(blank) else RETRY
