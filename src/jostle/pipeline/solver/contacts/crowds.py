"""Moves apart many bodies that are inside each other, and gives them no speed.

The pushes of their contacts would add up along every chain of them, and the crowd would burst. So a deep
contact between two bodies that each have many only keeps them from closing. They are shifted away from each
other instead, by a share of `max_push_speed` × dt, which leaves their common center of mass where it is.
"""

from jostle.collision.fingerprints import hash_words
from jostle.constants import CROWD_SIZE
from jostle.math import ZERO, Vec3, dot
from jostle.native import RETRY, kernel, reciprocal, single
from jostle.pipeline.solver.islands.records import IN_CROWD, IS_DEEP
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.records import Edge


@kernel
def _is_new_overlap(solver: Solver, edge: Edge, last: int) -> bool:
    """Whether an edge is a deep overlap, and joins other bodies than the edge at `last` does."""
    if not edge.marks & IS_DEEP:
        return False
    return last < 0 or (edge.a != solver.edges[last].a) | (edge.b != solver.edges[last].b)


def _any_direction(seed: int) -> Vec3:
    """A direction that looks random, for two bodies with the same center."""
    bits = hash_words(0, (seed, seed))
    return Vec3(*(single(bits >> 16 * axis & 0xFFFF) - 0x7FFF - 0.5 for axis in range(3)))


@kernel
def _shift_apart(solver: Solver, edge: Edge) -> None:
    """Add to the shifts of two bodies, in inverse proportion to their masses."""
    manifold, collision = solver.contacts.manifolds[edge.item], solver.collision
    a, b = collision.colliders[manifold.a], collision.colliders[manifold.b]
    direction = single(b.position - a.position) + (b.center - a.center)
    # Only the difference of two ids is the same in every world of a batch.
    if dot(direction, direction) == 0:
        direction = _any_direction(collision.identities[manifold.b].id - collision.identities[manifold.a].id)
    one, other, bodies = solver.crowd[edge.a], solver.crowd[edge.b], solver.dynamics.bodies
    # Within the margin, the contacts that they have with anything else can still stop them.
    distance = min(solver.state.settings.max_push_speed * solver.dynamics.dt, a.margin, b.margin)
    inverse_mass_a, inverse_mass_b = bodies[edge.a].inverse_mass, bodies[edge.b].inverse_mass
    shift = direction.unit() * (
        distance
        * reciprocal(
            max(one.overlaps, other.overlaps) * max(inverse_mass_a.largest(), inverse_mass_b.largest())
        )
    )
    one.delta_position, other.delta_position = (
        one.delta_position - shift * inverse_mass_a,
        other.delta_position + shift * inverse_mass_b,
    )


@kernel
def part_crowds(solver: Solver) -> int:
    """Mark the contacts that are in a crowd, and find the shifts with which their bodies begin the step."""
    edges, crowd = solver.edges, solver.crowd
    if not crowd.resize(len(solver.dynamics.bodies)):
        return RETRY
    for slot in range(len(crowd)):
        crowd[slot].delta_position, crowd[slot].overlaps = ZERO, 0
    last = -1
    for i in range(solver.joint_count, len(edges)):
        if _is_new_overlap(solver, edges[i], last):
            crowd[edges[i].a].overlaps += 1
            crowd[edges[i].b].overlaps += 1
            last = i
    last = -1
    for i in range(solver.joint_count, len(edges)):
        edge = edges[i]
        if not edge.marks & IS_DEEP:
            continue
        if min(crowd[edge.a].overlaps, crowd[edge.b].overlaps) >= CROWD_SIZE:
            edge.marks |= IN_CROWD
            if _is_new_overlap(solver, edge, last):
                _shift_apart(solver, edge)
                last = i
    return 0
