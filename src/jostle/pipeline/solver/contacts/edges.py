"""Makes an edge of the constraint graph from each manifold.

Each manifold also gets its *marks*. These are bits that say, for instance, which of the two bodies carries
the other. `islands/records.py` names them, and the islands' loads are estimated from them.
"""

import functools
import operator

from jostle.collision.collider import slot_of
from jostle.constants import LIST_GRAIN, MAX_LOAD_DEPTH, MAX_SINK, SLEEP_SPEED, SLOP, STEEPEST_SUPPORT
from jostle.math import cross, dot
from jostle.native import (
    LANES,
    RETRY,
    block_from,
    gather,
    integer,
    kernel,
    lane_value,
    maximum,
    minimum,
    negate,
    parallel,
    prefetch,
    scatter,
    select,
    splat,
    where_needed,
)
from jostle.pipeline.data.bodies import StepBody
from jostle.pipeline.data.manifolds import MANIFOLD_LINES, MAX_POINTS, SOLID, Manifold
from jostle.pipeline.solver.contacts.locked_axes import distinct_points
from jostle.pipeline.solver.contacts.warm_starting import match_manifolds
from jostle.pipeline.solver.islands.records import (
    A_CARRIES,
    B_CARRIES,
    BASE_SHIFT,
    FIRM_BASE,
    IS_BUSY,
    IS_DEEP,
    IS_FACE,
    IS_STEEP,
    TOUCHES,
)
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.coloring import IDLE, contact_bucket, drop_idle

# Marks that matter only in that some edge has them.
IS_IDLE, BOUNCES, ROLLS, ON_TURNING_SUPPORT = (4 << BASE_SHIFT + i for i in range(4))


def _support_marks(manifold: Manifold, a: StepBody, b: StepBody, dt: float) -> int:
    """The marks that say whether two bodies touch, which carries the other, and on how many points."""
    pull, point = a.acceleration + b.acceleration, manifold.points[0].offset
    turning = cross(a.angular_velocity, manifold.arm_a + point) - cross(
        b.angular_velocity, manifold.arm_b + point
    )
    velocity, friction = a.velocity - b.velocity + turning, manifold.static_friction
    gap, slope, squared = manifold.least_gap(), dot(pull, manifold.normal), dot(pull, pull)
    touches = gap <= SLOP + maximum(dot(velocity, manifold.normal), 0.0) * dt  # or will in this step
    carries = touches & (slope * slope > STEEPEST_SUPPORT**2 * squared)
    is_steep = slope * slope * (1 + friction * friction) < squared
    points = sum(integer((i < manifold.count) & (manifold.points[i].gap <= SLOP)) for i in range(MAX_POINTS))
    return (
        select(carries, select(slope < 0, A_CARRIES, B_CARRIES), 0)
        | select(touches, TOUCHES, 0)
        | select(touches & (dot(velocity, velocity) > SLEEP_SPEED**2), IS_BUSY, 0)
        | select(is_steep & (gap < 0), IS_STEEP, 0)
        | select(manifold.count > 2, IS_FACE, 0)
        | select(carries & negate(is_steep), minimum(points, FIRM_BASE), 0) << BASE_SHIFT
    )


def _is_deep(solver: Solver, manifold: Manifold, vertices: list[int]) -> bool:
    """Whether two dynamic bodies are twice as deep in each other as any load may sink them."""
    depth = -manifold.least_gap()

    def for_their_size() -> bool:
        """The same test, with the bodies' thickness looked up."""
        thickness = 2 * minimum(
            *(gather(solver.dynamics.extents, slot_of(vertex)).inner_radius for vertex in vertices)
        )
        return depth > 2 * minimum(MAX_LOAD_DEPTH, MAX_SINK * thickness)

    return where_needed((vertices[0] | vertices[1] >= 0) & (depth > 10 * SLOP), for_their_size, False)


def _mark_block(solver: Solver, first: int, stop: int) -> int:
    """Fill in a block of edges from their manifolds, and give their marks.

    A vertex is negative if its body cannot be moved. So `a & b >= 0` says that at least one of two bodies can
    be moved, and `a | b >= 0` that both can.
    """
    contacts, bodies = solver.contacts, solver.dynamics.bodies
    ahead = gather(solver.edges, block_from(first + LANES, stop))
    prefetch(gather(contacts.manifolds, ahead.item), MANIFOLD_LINES)
    for vertex in ahead.a, ahead.b:
        prefetch(gather(bodies, slot_of(vertex)))
    indices = block_from(first, stop)
    edge = gather(solver.edges, indices)
    manifold = gather(contacts.manifolds, edge.item)
    vertices = [edge.a, edge.b]
    a, b = (gather(bodies, slot_of(vertex)) for vertex in vertices)
    acts = (manifold.count > 0) & (manifold.role == SOLID) & (vertices[0] & vertices[1] >= 0)
    edge.bucket = select(
        acts, contact_bucket(distinct_points(manifold, a, b)[1], manifold.least_gap() <= 0), IDLE
    )

    support_turns = (vertices[0] | vertices[1] < 0) & (
        abs(select(vertices[0] < 0, a.angular_velocity, b.angular_velocity)).largest() > 0
    )
    marks = (
        _support_marks(manifold, a, b, solver.dynamics.dt)
        | select(manifold.restitution > 0, BOUNCES, 0)
        | select(manifold.rolling_friction > 0, ROLLS, 0)
        | select(support_turns, ON_TURNING_SUPPORT, 0)
        | select(_is_deep(solver, manifold, vertices), IS_DEEP, 0)
    )
    edge.marks, edge.source, edge.record = select(acts, marks, IS_IDLE), -1, indices - solver.parts.places[0]
    edge.dummy = 0
    scatter(edge)
    return edge.marks


def _in_any_lane(marks: int) -> int:
    """The marks that at least one lane has."""
    return functools.reduce(operator.or_, (lane_value(marks, k) for k in range(LANES)))


@kernel
def _count_manifolds(solver: Solver, start: int, stop: int) -> None:
    """Count the manifolds of each part's pairs."""
    parts, pairs = solver.parts, solver.contacts.pairs
    for part in range(start, stop):
        count = 0
        for i in range(parts.first(part), parts.first(part + 1)):
            count += pairs[i].count
        parts.places[part] = count


@kernel
def _list_manifolds(solver: Solver, start: int, stop: int) -> None:
    """Write the edges of some parts, and match them with the last step's forces."""
    edges, identities = solver.edges, solver.collision.identities
    first = next_edge = solver.parts.places[start]
    end, marks, cursor = solver.parts.places[stop], splat(0), -1
    for i in range(solver.parts.first(start), solver.parts.first(stop)):
        if next_edge == end:
            break
        pair = solver.contacts.pairs[i]
        a, b, count = identities[pair.a].vertex, identities[pair.b].vertex, 0
        # The next pair overwrites the edge of one that has no manifold.
        while count == 0 or count < pair.count:
            edge = edges[next_edge + count]
            edge.a, edge.b, edge.item, count = a, b, pair.first + count, count + 1
        next_edge += pair.count
    for block in range(first, end, LANES):
        marks |= _mark_block(solver, block, end)
        if solver.is_warm:
            cursor = match_manifolds(solver, block, min(block + LANES, end), cursor)
    for part in range(start, stop):
        solver.part_marks[part] = _in_any_lane(marks)


@kernel
def list_contacts(solver: Solver) -> int:
    """Add an edge for each solid manifold. They follow those of the joints, in the order of the pairs."""
    parts, state = solver.parts, solver.state
    first, marks = len(solver.edges), 0
    parts.divide(solver.thread_pool, len(solver.contacts.pairs), LIST_GRAIN)
    parallel(solver.thread_pool, _count_manifolds, solver, parts.count, 1)
    if not solver.edges.resize(parts.add_up(first)):
        return RETRY
    solver.is_warm = state.settings.warm_start and len(state.carried) > 0
    parallel(solver.thread_pool, _list_manifolds, solver, parts.count, 1)
    for part in range(parts.count):
        marks |= solver.part_marks[part]
    solver.has_restitution, solver.has_rolling = marks & BOUNCES != 0, marks & ROLLS != 0
    solver.has_steep_contacts = marks & IS_STEEP != 0
    solver.has_overlaps = marks & IS_DEEP != 0
    solver.has_turning_supports = marks & ON_TURNING_SUPPORT != 0
    if marks & IS_IDLE:
        drop_idle(solver, first)
    solver.manifold_count = solver.impulses.solid_manifolds = len(solver.edges) - first
    return solver.part_crowds.attempt(solver) if solver.has_overlaps else 0
