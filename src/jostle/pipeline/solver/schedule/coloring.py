"""Colors the constraint graph greedily.

Constraints of one color share no movable body, so lanes and threads can solve them at once. Each takes the
first color that is free on both its bodies, so its color depends on its own world alone.
"""

from jostle.native import (
    RETRY,
    bit_length,
    copy_record,
    kernel,
    maximum,
    minimum,
    select,
    trailing_zeros,
    zero_record,
)
from jostle.pipeline.data.manifolds import MAX_POINTS
from jostle.pipeline.solver.joints.records import PATTERN_COUNT
from jostle.pipeline.solver.records import Solver

COLORS_PER_ROUND = 64  # colors in one word; whatever finds none free waits for a further round
# A color's buckets are: manifolds that touch, by falling size; those that do not, by rising size; and each
# pattern of joint. So a block mostly holds lanes that need the same work.
CONTACT_BUCKETS = 2 * MAX_POINTS
BUCKET_BITS = 4
BUCKETS = 1 << BUCKET_BITS
IDLE = 0  # in place of the bucket of an edge that turns out to do nothing
assert CONTACT_BUCKETS + PATTERN_COUNT <= BUCKETS


def contact_bucket(points: int, touching: bool) -> int:
    """The bucket of a manifold. Buckets are negative until the edge has a color."""
    return ~select(touching, MAX_POINTS - points, MAX_POINTS - 1 + points)


def joint_bucket(pattern: int) -> int:
    """The bucket of a joint."""
    return ~(CONTACT_BUCKETS + pattern)


def color_of(bucket: int) -> int:
    """The color of an edge that has one."""
    return bucket >> BUCKET_BITS


def kind_of(bucket: int) -> int:
    """A bucket's place among those of its color."""
    return bucket & BUCKETS - 1


def points_in(bucket: int) -> int:
    """How many points a bucket's manifolds have, or 1 for joints."""
    kind = kind_of(bucket)
    return select(kind < CONTACT_BUCKETS, maximum(MAX_POINTS - kind, kind + 1 - MAX_POINTS), 1)


def has_overflow_colors(solver: Solver) -> bool:
    """Whether one round of colors was not enough, as when a body has very many contacts."""
    return solver.color_count > COLORS_PER_ROUND


@kernel
def drop_idle(solver: Solver, first: int) -> None:
    """Remove the idle edges from `first` on."""
    kept = first
    for i in range(first, len(solver.edges)):
        copy_record(solver.edges[kept], solver.edges[i])
        solver.edges[kept].record = kept - first
        kept += solver.edges[kept].bucket != IDLE
    solver.edges.resize(kept)


@kernel
def _color_round(solver: Solver, first: int) -> tuple[int, int]:
    """Color the waiting edges with one word of colors, from the color `first` on.

    It gives a bit for each color that it used, and how many edges found none.
    """
    edges, vertices, used, waiting = solver.edges, solver.vertices, 0, 0
    for i in range(len(edges)):
        edge = edges[i]
        low, high = max(minimum(edge.a, edge.b), 0), maximum(edge.a, edge.b)
        one, other = vertices[low if low else high], vertices[high]
        free = ~(one.taken | other.taken)
        if edge.bucket < 0 and free:
            # A constraint with an immovable body takes the last free color, so no later one undoes it.
            color = trailing_zeros(free) if low else bit_length(free) - 1
            one.taken |= 1 << color
            other.taken |= 1 << color
            one.last_neighbor, used = maximum(one.last_neighbor, high), used | 1 << color
            edge.bucket = (first + color) * BUCKETS + ~edge.bucket
        else:
            waiting += edge.bucket < 0
    return used, waiting


@kernel
def choose_colors(solver: Solver) -> int:
    """Add a color to each edge's bucket."""
    vertices, numbers, waiting = solver.vertices, solver.color_numbers, len(solver.edges)
    slots = len(solver.dynamics.bodies)
    if not vertices.resize(slots):
        return RETRY
    for slot in range(slots):
        zero_record(vertices[slot])
    numbers.resize(0)
    solver.color_count = 0
    while waiting:
        first = len(numbers)
        if not numbers.resize(first + COLORS_PER_ROUND):
            return RETRY
        used, waiting = _color_round(solver, first)
        while used:
            numbers[first + trailing_zeros(used)] = solver.color_count
            used = used & used - 1
            solver.color_count += 1
        for slot in range(slots if waiting else 0):
            vertices[slot].taken = 0
    return 0
