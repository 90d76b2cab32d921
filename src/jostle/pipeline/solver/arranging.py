"""Lists a step's constraints, and puts them in blocks, trees and groups."""

from jostle.constants import (
    GROUP_BODIES,
)
from jostle.native import (
    RETRY,
    integer,
    kernel,
    select,
)
from jostle.pipeline.contact import MAX_POINTS, SOLID, Manifold
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.coloring import contact_bucket, is_crowded, lay_out, vertex_of
from jostle.pipeline.solver.joints.work import PATTERN_COUNT


def _touches(manifold: Manifold) -> bool:
    return sum(integer((i < manifold.count) & (manifold.points[i].gap <= 0)) for i in range(MAX_POINTS)) > 0


@kernel
def _list_contacts(physics: Physics) -> int:
    solver, work, colliders = physics.solver, physics.narrowphase, physics.collision.colliders
    if not solver.edges.reserve(len(solver.edges) + len(work.manifolds)):
        return RETRY
    count, restitution, rolling = len(solver.edges), 0.0, 0.0
    for i in range(len(work.pairs)):
        pair = work.pairs[i]
        a, b = vertex_of(colliders[pair.a]), vertex_of(colliders[pair.b])
        for index in range(pair.first, pair.first + pair.count):
            manifold, edge = work.manifolds[index], solver.edges[count]
            edge.a, edge.b, edge.item = a, b, index
            edge.bucket = contact_bucket(manifold.count, _touches(manifold))
            wanted = (manifold.count > 0) & (manifold.role == SOLID) & (a & b >= 0)
            restitution = max(restitution, select(wanted, manifold.restitution, 0.0))
            rolling = max(rolling, select(wanted, manifold.rolling_friction, 0.0))
            count += wanted
    solver.manifold_count, solver.bouncy, solver.rolling = (
        count - len(solver.edges),
        restitution > 0,
        rolling > 0,
    )
    solver.edges.resize(count)
    return 0


@kernel
def _list_groups(physics: Physics) -> int:
    """Cut a batch's slots between worlds. Not if it has exact trees or gears, whose lists mix worlds.

    Failing that, cut the slots into regions.
    """
    solver, rows, colliders = physics.solver, physics.dynamics.rows, physics.collision.colliders
    if not solver.groups.reserve(len(rows) // GROUP_BODIES + 2):
        return RETRY
    solver.groups.resize(0)
    solver.groups.append(0)
    if len(physics.state.worlds) > 1 and not (len(solver.joints.trees) or solver.joints.loose_gears):
        i = GROUP_BODIES
        while i < len(rows):
            if colliders[rows[i]].world != colliders[rows[i - 1]].world:
                solver.groups.append(i + 1)
                i += GROUP_BODIES - 1
            i += 1
    regions = min(physics.team.threads, len(rows) // GROUP_BODIES)
    solver.regional = len(solver.groups) == 1 and regions > 1
    for region in range(1, regions if solver.regional else 1):
        solver.groups.append(len(rows) * region // regions)
    solver.groups.append(len(rows) + 1)
    return 0


@kernel
def arrange(physics: Physics) -> bool:
    """Put the constraints in blocks and trees. Says whether all the memory and code for them is there."""
    solver, joints = physics.solver, physics.solver.joints
    solver.next_blank, joints.loose_gears = len(physics.dynamics.bodies), False
    solver.edges.resize(0)
    joints.links.resize(0)
    joints.trees.resize(0)
    joints.gears.resize(0)
    if len(physics.state.joints) and joints.list_joints.attempt(physics) == RETRY:
        return False
    if _list_groups(physics) == RETRY:
        return False
    if _list_contacts(physics) == RETRY or lay_out(solver, physics.dynamics) == RETRY:
        return False
    ready = not solver.bouncy or solver.bounce.ready()
    ready &= not is_crowded(solver) or solver.calm_crowds.ready()
    ready &= not solver.rolling or solver.resist_rolling.ready()
    if physics.state.settings.warm_start:
        ready &= solver.resume_friction.ready() & solver.carry_friction.ready()
        ready &= physics.state.carried.reserve(solver.manifold_count)
    ready &= not len(joints.trees) or joints.sweep_trees.ready()
    ready &= not joints.loose_gears or joints.sweep_gears.ready()
    for i in range(PATTERN_COUNT):
        ready &= not len(joints.patterns[i].blocks) or joints.patterns[i].sweep.ready()
    return ready
