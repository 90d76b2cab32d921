"""`warm_start`: friction is carried from step to step. Depth already tells the normal impulses."""

from jostle.native import LANES, ZERO, dot, kernel, lane
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.pair import ContactPair
from jostle.pipeline.solver.work import Contact, Edge, Solver
from jostle.state.tables import Friction


def _contact_of(solver: Solver, edge: Edge) -> Contact:
    return lane(solver.contact(solver.block_of(edge)), edge.bucket % LANES)


def _ids(physics: Physics, edge: Edge) -> tuple[int, int]:
    manifold, bodies = physics.narrowphase.manifolds[edge.item], physics.state.bodies
    return bodies[manifold.a].id, bodies[manifold.b].id


def _resume_sliding(physics: Physics, contact: Contact, friction: Friction) -> None:
    pair, impulse = ContactPair(physics.dynamics.motions, contact), friction.force * physics.solver.softness.h
    for row, direction in (contact.slides[0], contact.tangent), (contact.slides[1], contact.bitangent):
        change = dot(impulse, direction) - row.impulse
        row.impulse += change
        pair.twirl([(row, change)])
        pair.push(direction * change)


def _resume_twisting(physics: Physics, contact: Contact, friction: Friction) -> None:
    contact.twist.impulse = friction.torque * physics.solver.softness.h
    ContactPair(physics.dynamics.motions, contact).twirl([(contact.twist, contact.twist.impulse)])


@kernel
def resume_friction(physics: Physics) -> None:
    """Put what was carried in place of the first guesses. A pair's manifolds are matched in order."""
    solver, carried, index = physics.solver, physics.state.carried, 0
    for i in range(len(solver.edges) - solver.manifold_count, len(solver.edges)):
        a, b = _ids(physics, solver.edges[i])
        while index < len(carried) and (
            carried[index].a < a or (carried[index].a == a and carried[index].b < b)
        ):
            index += 1
        if index < len(carried) and carried[index].a == a and carried[index].b == b:
            contact = _contact_of(solver, solver.edges[i])
            solver.block_of(solver.edges[i]).loaded = -1  # a sweep must take it back if there is no load
            _resume_sliding(physics, contact, carried[index])
            if contact.ends.size > 1:
                _resume_twisting(physics, contact, carried[index])
            index += 1


@kernel
def carry_friction(physics: Physics) -> None:
    """For export. The solve stage has made the room."""
    solver, state, rate = physics.solver, physics.state, 1 / physics.solver.softness.h
    state.carried.resize(0)
    for i in range(len(solver.edges) - solver.manifold_count, len(solver.edges)):
        edge = solver.edges[i]
        if state.worlds[state.bodies[physics.narrowphase.manifolds[edge.item].a].world].failed:
            continue
        state.carried.resize(len(state.carried) + 1)
        friction, contact = state.carried[len(state.carried) - 1], _contact_of(solver, edge)
        friction.a, friction.b = _ids(physics, edge)
        impulse = (contact.tangent * contact.slides[0].impulse).plus(
            contact.bitangent, contact.slides[1].impulse
        )
        friction.force = impulse * rate + ZERO
        friction.torque = contact.twist.impulse * rate + 0.0 if contact.ends.size > 1 else 0.0
