"""Graph coloring: constraints of one color share no movable body, so lanes and threads solve them at once.

Each takes the first color that is free on both its bodies. So its color depends on its own world alone.
"""

from jostle.native import LANES, RETRY, bit_length, kernel, lane, select, trailing_zeros
from jostle.pipeline.dynamics import Dynamics
from jostle.pipeline.solver.work import Edge, Ends, Solver

ROUND = 64  # colors in one word; whatever finds none free waits for a further round
SIZES = 4  # within a color, constraints are sorted by size, so a block does little work for nothing
CONTACTS, JOINTS = 0, SIZES  # the first bucket of each family
BUCKETS = 2 * SIZES  # of one color


def bucket_for(family: int, size: int) -> int:
    """The bucket of an edge that has no color yet. It is negative until it has."""
    return ~(family + SIZES - size)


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
def _count_off(solver: Solver, first_bucket: int, first_block: int) -> int:
    """Turn a family's counts into the lanes at which its buckets start. Gives how many blocks they fill."""
    total = 0
    for bucket in range(first_bucket, first_bucket + SIZES):
        solver.buckets[bucket], total = first_block * LANES + total, total + solver.buckets[bucket]
    return (total + LANES - 1) // LANES


def _ends_at(solver: Solver, place: int) -> Ends:
    return lane(solver.contacts[place // LANES].ends, place % LANES)


def _seat(ends: Ends, edge: Edge, blank: int) -> int:
    """Put an edge in a lane. An end that cannot move takes the `blank` motion. Gives the next blank."""
    ends.slot_a, ends.slot_b = select(edge.a < 0, ~edge.a, edge.a), select(edge.b < 0, ~edge.b, edge.b)
    ends.motion_a, ends.motion_b = select(edge.a < 0, blank, edge.a), select(edge.b < 0, blank, edge.b)
    ends.item, ends.size = edge.item, SIZES - edge.bucket % SIZES
    return blank + ((edge.a | edge.b) < 0)


@kernel
def _pad(solver: Solver, place: int, blank: int) -> int:
    """Fill the rest of a block with lanes that do nothing."""
    while place % LANES:
        ends = _ends_at(solver, place)
        ends.motion_a, ends.motion_b, ends.slot_a, ends.slot_b = blank, blank, 0, 0
        ends.item, ends.size = _ends_at(solver, place - 1).item, 0
        place, blank = place + 1, blank + 1
    return blank


@kernel
def lay_out(solver: Solver, dynamics: Dynamics) -> int:
    """Color the edges and seat them in blocks. Each edge's `bucket` ends up as its block × 8 + lane."""
    if _choose_colors(solver, len(dynamics.bodies)) == RETRY:
        return RETRY
    if not solver.colors.reserve(len(solver.buckets) // BUCKETS):
        return RETRY
    solver.colors.resize(0)
    contacts = 0
    for first in range(0, len(solver.buckets), BUCKETS):
        if _is_used(solver, first):
            color = solver.colors[solver.colors.claim(1)]
            color.first_bucket, color.first_contact = first, contacts
            color.contacts = _count_off(solver, first + CONTACTS, contacts)
            contacts += color.contacts
    if not solver.contacts.resize(contacts):
        return RETRY

    blank = len(dynamics.bodies)
    for i in range(len(solver.edges)):
        edge = solver.edges[i]
        place = solver.buckets[edge.bucket]
        solver.buckets[edge.bucket] = place + 1
        blank = _seat(_ends_at(solver, place), edge, blank)
        edge.bucket = place
    for i in range(len(solver.colors)):
        blank = _pad(solver, solver.buckets[solver.colors[i].first_bucket + CONTACTS + SIZES - 1], blank)
    return 0 if dynamics.motions.resize(blank) & dynamics.earlier.resize(blank) else RETRY


def _is_used(solver: Solver, first_bucket: int) -> bool:
    return sum(solver.buckets[first_bucket + i] for i in range(BUCKETS)) != 0
