"""Finds the islands of the constraint graph, and how much refinement each gets.

An island whose springs would give too far has its substeps doubled: see `loads`. One that rests on friction
which nothing tells in advance has its iterations doubled, until they find that friction before it can slip.
The cost of both is bounded, so large islands get less of them.
"""

from jostle.collision.collider import slot_of
from jostle.constants import (
    MAX_HEAP_DOUBLINGS,
    MAX_ISLAND_WORK,
    MAX_ITERATION_DOUBLINGS,
    MAX_SEVERE_WORK,
    SHARED_JOINTS,
)
from jostle.native import LANES, RETRY, kernel, select, zero_record
from jostle.pipeline.data.union_find import find_root, unite
from jostle.pipeline.solver.articulations.records import LINK_RING
from jostle.pipeline.solver.islands.demands import GROUND_SLOT, inverse_mass_of
from jostle.pipeline.solver.islands.heaps import heap_demand
from jostle.pipeline.solver.islands.loads import weigh
from jostle.pipeline.solver.islands.motor_loads import is_turning
from jostle.pipeline.solver.islands.records import (
    A_CARRIES,
    FIRM_BASE,
    IS_BUSY,
    IS_STEEP,
    IS_WEDGED,
    BodyLoad,
    base_points_of,
    doublings_for,
    refinement_of,
)
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.records import Edge
from jostle.state.schema.tables import substeps_of


@kernel
def _unite_bodies(solver: Solver, first: int, stop: int) -> None:
    """Join the sets of the two bodies of each edge in a range."""
    for i in range(first, stop):
        edge = solver.edges[i]
        if edge.a | edge.b > 0:
            unite(solver.parents, edge.a, edge.b)


@kernel
def _find_assemblies(solver: Solver) -> None:
    """Count each body's joints, and name the heaviest of each jointed assembly at its root."""
    loads = solver.loads
    _unite_bodies(solver, 0, solver.joint_count)
    for i in range(solver.joint_count):
        loads[max(solver.edges[i].a, GROUND_SLOT)].joints += 1
        loads[max(solver.edges[i].b, GROUND_SLOT)].joints += 1
    loads[GROUND_SLOT].joints = 0
    for slot in range(1, len(loads)):
        loads[slot].assembly = find_root(solver.parents, slot)
        root = loads[loads[slot].assembly]
        if loads[slot].joints and (
            root.heaviest == 0 or inverse_mass_of(solver, slot) < inverse_mass_of(solver, root.heaviest)
        ):
            root.heaviest = slot
        solver.has_hubs |= loads[slot].joints > SHARED_JOINTS


@kernel
def _mark_bodies(solver: Solver) -> None:
    """Mark the bodies that joint friction holds."""
    loads, bodies = solver.loads, solver.dynamics.bodies
    for i in range(solver.joint_count if solver.joints.has_drives else 0):
        edge = solver.edges[i]
        if edge.marks & IS_WEDGED:
            turns = is_turning(bodies[slot_of(edge.a)], bodies[slot_of(edge.b)])
            loads[max(edge.a, edge.b)].marks |= IS_WEDGED | IS_BUSY * turns


@kernel
def _unite_clusters(solver: Solver) -> None:
    """Join the loose bodies of each open cluster, and count its constraints.

    Those cost more than a lane does. Each of the bodies may bear the weight of the cluster's trees.
    """
    clusters = solver.clusters
    for slot in range(1, len(solver.loads) if clusters.has_open else 0):
        if clusters.rings[slot] > LINK_RING or solver.vehicles.act_on_link(slot):
            plan = clusters.plans[clusters.plan_of[find_root(clusters.parents, slot)]]
            unite(solver.parents, slot, plan.first_loose)
            solver.loads[slot].applied_force = plan.weight
            if slot == plan.first_loose:
                solver.loads[slot].work += LANES * (plan.contacts + plan.joints)


@kernel
def _unite_vehicles(solver: Solver) -> None:
    """Join each chassis with the dynamic bodies that its wheels touch, which bear their loads."""
    for i in range(len(solver.vehicles.edges)):
        edge = solver.vehicles.edges[i]
        unite(solver.parents, edge.chassis, edge.ground)
        solver.loads[edge.ground].applied_force += edge.force
        solver.loads[edge.ground].work += 1


@kernel
def _find_islands(solver: Solver) -> None:
    """Gather each island's constraints and marks at its root."""
    loads, parents = solver.loads, solver.parents
    _mark_bodies(solver)
    _unite_bodies(solver, solver.joint_count, len(solver.edges))
    _unite_clusters(solver)
    _unite_vehicles(solver)
    for slot in range(1, len(loads)):
        root = parents[slot] = find_root(parents, slot)
        loads[root].work = min(loads[root].work + loads[slot].work * (root != slot), MAX_ISLAND_WORK)
        loads[root].marks |= loads[slot].marks
    for i in range(len(solver.edges)):
        island = loads[parents[max(solver.edges[i].a, solver.edges[i].b)]]
        if island.work < MAX_ISLAND_WORK:
            island.work += 1


@kernel
def _choose_doublings(solver: Solver, island: BodyLoad) -> int:
    """How often an island's substeps are doubled."""
    count = max(
        solver.halvings * island.needs_all_substeps,
        doublings_for(island.demand, island.work, MAX_ISLAND_WORK),
        doublings_for(island.thin_demand, island.work, MAX_SEVERE_WORK << solver.halvings),
    )
    if island.loose_bodies:
        count = max(count, min(doublings_for(heap_demand(solver, island), 0, 0), MAX_HEAP_DOUBLINGS))
    return count


@kernel
def _is_wedged(solver: Solver, edge: Edge) -> bool:
    """Whether a steep contact bears a fair share of a weight, and holds a body that nothing else does."""
    a, b = max(edge.a, GROUND_SLOT), max(edge.b, GROUND_SLOT)
    one = solver.loads[a].assembly
    other = solver.loads[b].assembly
    bodies = solver.dynamics.bodies
    if one == other or min(solver.loads[one].base_points, solver.loads[other].base_points) >= FIRM_BASE:
        return False
    stiffness = (
        1 << 2 * _choose_doublings(solver, solver.loads[solver.parents[max(a, b)]])
    ) / solver.compliance
    pull = max(bodies[a].acceleration.length(), bodies[b].acceleration.length())
    return -solver.contacts.manifolds[edge.item].least_gap() * stiffness > pull / 4


@kernel
def _mark_contacts(solver: Solver) -> None:
    """Mark the roots of the islands that are busy or wedged, if they are small enough to refine."""
    loads, may_be_wedged = solver.loads, False
    for i in range(solver.joint_count, len(solver.edges)):
        edge, marks = solver.edges[i], solver.edges[i].marks
        island = loads[solver.parents[max(edge.a, edge.b)]]
        if island.work < MAX_ISLAND_WORK:
            island.marks |= marks & IS_BUSY
            carried = loads[max(select(marks & A_CARRIES != 0, edge.b, edge.a), GROUND_SLOT)]
            loads[carried.assembly].base_points += base_points_of(marks)
            may_be_wedged |= (marks & IS_STEEP != 0) & (island.marks == 0)
    loads[GROUND_SLOT].base_points = FIRM_BASE
    for i in range(solver.joint_count, len(solver.edges) if may_be_wedged else 0):
        edge = solver.edges[i]
        island = loads[solver.parents[max(edge.a, edge.b)]]
        if (edge.marks & IS_STEEP != 0) & (island.marks == 0) & (
            island.work < MAX_ISLAND_WORK
        ) and _is_wedged(solver, edge):
            island.marks = IS_WEDGED


@kernel
def _choose_refinement(solver: Solver, root: int) -> int:
    """The refinement of the island with this root."""
    island, iterations = solver.loads[root], 0
    substeps = _choose_doublings(solver, island)
    if island.marks == IS_WEDGED and island.work < MAX_ISLAND_WORK:
        while (
            iterations < MAX_ITERATION_DOUBLINGS
            and island.work << substeps + iterations + 1 <= MAX_SEVERE_WORK
        ):
            iterations += 1
    return refinement_of(substeps, iterations)


@kernel
def choose_refinements(solver: Solver) -> int:
    """Give each body the refinement of its island, and choose that of the main partitions."""
    settings, slots = solver.state.settings, len(solver.dynamics.bodies)
    fits = solver.loads.resize(slots) & solver.parents.resize(slots) & solver.order.resize(slots)
    fits &= solver.supports.resize(len(solver.edges)) & solver.joint_loads.resize(solver.joint_count)
    if not fits & solver.next_ends.resize(2 * solver.joint_count):
        return RETRY
    for slot in range(slots):
        zero_record(solver.loads[slot])
        solver.parents[slot] = solver.loads[slot].assembly = slot
    solver.has_hubs = solver.has_spans = False
    if solver.joint_count:
        _find_assemblies(solver)
    _find_islands(solver)
    solver.halvings = substeps_of(settings) < settings.substeps
    weigh(solver)
    if not settings.warm_start and (solver.has_steep_contacts or solver.joints.has_drives):
        _mark_contacts(solver)
    solver.main_refinement = solver.refinements_used = 0
    largest = 0
    for slot in range(1, slots):
        if solver.parents[slot] == slot:
            solver.loads[slot].refinement = _choose_refinement(solver, slot)
            solver.refinements_used |= 1 << solver.loads[slot].refinement
            largest = slot if solver.loads[slot].work > solver.loads[largest].work else largest
    # Only the main partitions can share an island among threads, so a large island becomes theirs.
    if solver.loads[largest].work > MAX_ISLAND_WORK >> MAX_HEAP_DOUBLINGS:
        solver.main_refinement = solver.loads[largest].refinement
    for slot in range(1, slots):
        solver.loads[slot].refinement = solver.loads[solver.parents[slot]].refinement
    return 0
