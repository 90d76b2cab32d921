"""Lists a step's constraints, and puts them in blocks, trees and zones."""

from jostle.constants import LIST_GRAIN
from jostle.native import LANES, RETRY, kernel, parallel, prefetch
from jostle.pipeline.contact import MANIFOLD_LINES, SOLID
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.coloring import (
    IDLE,
    choose_colors,
    contact_bucket,
    drop_idle,
    is_crowded,
    vertex_of,
)
from jostle.pipeline.solver.joints.work import PATTERN_COUNT
from jostle.pipeline.solver.seating import seat_all
from jostle.pipeline.solver.zones import cut_zones


@kernel
def _count_manifolds(physics: Physics, start: int, stop: int) -> None:
    parts, pairs = physics.solver.parts, physics.narrowphase.pairs
    for part in range(start, stop):
        count = 0
        for i in range(parts.first(part), parts.first(part + 1)):
            count += pairs[i].count
        parts.places[part] = count


@kernel
def _list_manifolds(physics: Physics, start: int, stop: int) -> None:
    solver, work, colliders = physics.solver, physics.narrowphase, physics.collision.colliders
    edges, place = solver.edges, solver.parts.places[start]
    end, restitution, rolling, any_idle = solver.parts.places[stop], 0.0, 0.0, False
    for i in range(solver.parts.first(start), solver.parts.first(stop)):
        if place == end:
            break
        pair = work.pairs[i]
        edges[place].item = pair.first  # a miss is overwritten, which spares a branch
        for extra in range(1, pair.count):
            edges[place + extra].item = pair.first + extra
        place += pair.count
    for i in range(solver.parts.places[start], end):
        edge = edges[i]
        prefetch(work.manifolds[edges[min(i + LANES, end - 1)].item], MANIFOLD_LINES)
        manifold = work.manifolds[edge.item]
        edge.a, edge.b = vertex_of(colliders[manifold.a]), vertex_of(colliders[manifold.b])
        if (manifold.count > 0) & (manifold.role == SOLID) & (edge.a & edge.b >= 0):
            edge.bucket = contact_bucket(manifold.count, manifold.least_gap() <= 0)
            restitution = max(restitution, manifold.restitution)
            rolling = max(rolling, manifold.rolling_friction)
        else:
            edge.bucket, any_idle = IDLE, True
    if restitution > 0:
        solver.bouncy = True
    if rolling > 0:
        solver.rolling = True
    if any_idle:
        solver.may_drop_edges = True


@kernel
def _list_contacts(physics: Physics) -> int:
    """Their edges follow those of the joints, in the order of the pairs."""
    solver, parts, first = physics.solver, physics.solver.parts, len(physics.solver.edges)
    solver.bouncy = solver.rolling = solver.may_drop_edges = False
    parts.divide(physics.team, len(physics.narrowphase.pairs), LIST_GRAIN)
    parallel(physics.team, _count_manifolds, physics, parts.count, 1)
    if not solver.edges.resize(parts.add_up(first)):
        return RETRY
    parallel(physics.team, _list_manifolds, physics, parts.count, 1)
    if solver.may_drop_edges:
        drop_idle(solver, first)
    solver.manifold_count = len(solver.edges) - first
    return 0


@kernel
def _has_code(physics: Physics) -> bool:
    solver, joints = physics.solver, physics.solver.joints
    ready = not solver.bouncy or solver.bounce.ready()
    ready &= not is_crowded(solver) or solver.count_crowds.ready()
    ready &= not solver.rolling or solver.resist_rolling.ready()
    if physics.state.settings.warm_start:
        ready &= solver.resume_friction.ready() & solver.carry_friction.ready()
    ready &= not len(joints.trees) or joints.sweep_trees.ready()
    ready &= not joints.loose_gears or joints.sweep_gears.ready()
    for index in range(len(solver.colors) if len(physics.state.joints) else 0):
        starts = solver.colors[index].starts
        for i in range(PATTERN_COUNT):
            ready &= starts[i + 1] == starts[i + 2] or joints.sweeps[i].ready()
    return ready


@kernel
def arrange(physics: Physics) -> bool:
    """Put the constraints in blocks and trees. Says whether all the memory and code for them is there."""
    solver, joints, state = physics.solver, physics.solver.joints, physics.state
    solver.next_blank, joints.loose_gears = len(physics.dynamics.bodies), False
    solver.edges.resize(0)
    joints.links.resize(0)
    joints.trees.resize(0)
    joints.gears.resize(0)
    if len(state.joints) and joints.list_joints.attempt(physics) == RETRY:
        return False
    if _list_contacts(physics) == RETRY or choose_colors(solver, len(physics.dynamics.bodies)) == RETRY:
        return False
    if cut_zones(physics) == RETRY or seat_all(physics) == RETRY:
        return False
    return _has_code(physics) and (
        not state.settings.warm_start or state.carried.reserve(solver.manifold_count)
    )
