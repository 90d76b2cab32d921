"""Estimates loads by passing each body's weight on to whatever carries it."""

from jostle.constants import (
    FAR,
    JOINT_LEVERAGE,
    MAX_SAG,
    MAX_SAG_SHARE,
    TIPPING_LEVERAGE,
)
from jostle.native import kernel, reciprocal, select
from jostle.pipeline.data.keys import is_end_b, joint_of
from jostle.pipeline.solver.islands.demands import (
    GROUND_SLOT,
    extent_of,
    inverse_mass_of,
    joint_share,
    may_refine,
    note_sink,
)
from jostle.pipeline.solver.islands.records import (
    A_CARRIES,
    B_CARRIES,
    IS_FACE,
)
from jostle.pipeline.solver.records import Solver


def _carry(solver: Solver, index: int, carrier: int, carried: int) -> None:
    """Add the edge at an index to the carrier's list. Indices in lists count from 1."""
    support = solver.supports[index]
    support.carried, support.next = carried, solver.loads[carrier].first_support
    solver.loads[carrier].first_support = index + 1
    solver.loads[carried].carriers += 1


@kernel
def _list_contacts(solver: Solver) -> None:
    """List each contact that carries a weight with the body below."""
    for i in range(solver.joint_count, len(solver.edges)):
        edge = solver.edges[i]
        if not may_refine(solver, max(edge.a, edge.b)):
            continue
        carrier = edge.marks & (A_CARRIES | B_CARRIES)
        lower, upper = select(carrier == A_CARRIES, (edge.a, edge.b), (edge.b, edge.a))
        if (carrier != 0) & (upper > 0):
            _carry(solver, i, max(lower, GROUND_SLOT), upper)


@kernel
def _list_joint_ends(solver: Solver) -> None:
    """List the ends of the joints with their bodies."""
    for end in range(2 * solver.joint_count):
        edge = solver.edges[joint_of(end)]
        if may_refine(solver, max(edge.a, edge.b)):
            load = solver.loads[max(edge.b if is_end_b(end) else edge.a, GROUND_SLOT)]
            solver.next_ends[end], load.first_end = load.first_end, end + 1


@kernel
def _hang_by_joints(solver: Solver, count: int) -> None:
    """Let each body that nothing carries yet hang by a joint.

    It searches breadth first along the joints, from the first `count` slots in `solver.order`.
    """
    loads, queue, done = solver.loads, solver.order, 0
    while done < count:
        slot, done = queue[done], done + 1
        end = loads[slot].first_end - 1
        while end >= 0:
            other = solver.edges[joint_of(end)].a if is_end_b(end) else solver.edges[joint_of(end)].b
            if other > 0 and loads[other].carriers == 0:
                _carry(solver, joint_of(end), slot, other)
                queue[count], count = other, count + 1
            end = solver.next_ends[end] - 1


def _visit(solver: Solver, slot: int) -> None:
    """Start a body's load at its own weight."""
    load, extent = solver.loads[slot], extent_of(solver, slot)
    load.force = solver.dynamics.bodies[slot].acceleration.length() * reciprocal(
        inverse_mass_of(solver, slot)
    )
    load.thickness, load.size = extent.thickness, 2 * extent.outer_radius


@kernel
def _pass_on(solver: Solver, index: int, carrier: int) -> None:
    """Give the carrier its share of a body's load, and note how much stiffer their island must be."""
    bodies = solver.dynamics.bodies
    slot = solver.supports[index].carried
    upper = solver.loads[slot]
    lower = solver.loads[carrier]
    island = solver.loads[solver.parents[slot]]
    force = upper.force / upper.carriers
    sink = force * (bodies[slot].inverse_mass + bodies[carrier].inverse_mass).largest() * solver.compliance
    size, sag, can_bend = upper.size, 0.0, True
    if index < solver.joint_count:
        joint = solver.joint_loads[index]
        can_bend = joint.bears_moments
        island.demand = max(island.demand, JOINT_LEVERAGE * force * joint.flutter)
        leverage = select(can_bend, JOINT_LEVERAGE**2, JOINT_LEVERAGE)
        sag = upper.sag + sink * leverage / joint_share(max(upper.joints, lower.joints))
    else:
        note_sink(island, sink, min(upper.thickness, lower.thickness))
        # What rests on a point or an edge is no tower, and cannot buckle.
        if solver.edges[index].marks & IS_FACE:
            sag = upper.sag + sink * select(upper.carriers == 1, TIPPING_LEVERAGE, 1.0)
    allowed = select(can_bend & (size > 0), min(MAX_SAG_SHARE * size, MAX_SAG), MAX_SAG)
    assembly = solver.loads[upper.assembly]
    assembly.assembly_demand = max(assembly.assembly_demand, sag / allowed)
    lower.force = lower.force + force
    lower.sag = max(lower.sag, sag)
    island.demand = max(island.demand, sag / allowed)


@kernel
def _pass_loads_down(solver: Solver, base: int) -> None:
    """Search depth first from a body, so that each load is whole before it is passed on, except in cycles."""
    loads, slot = solver.loads, base
    loads[base].thickness = FAR
    while slot != base or loads[base].first_support:
        index = loads[slot].first_support - 1
        if index < 0:
            slot = loads[slot].visitor - 1
        elif loads[solver.supports[index].carried].visitor:
            loads[slot].first_support = solver.supports[index].next
            _pass_on(solver, index, slot)
        else:
            upper = solver.supports[index].carried
            _visit(solver, upper)
            loads[upper].visitor, slot = slot + 1, upper


@kernel
def _weigh_hanging(solver: Solver, base: int) -> None:
    """Weigh an assembly as it hangs from one body."""
    solver.order[0], solver.loads[base].carriers = base, 1
    _hang_by_joints(solver, 1)
    _pass_loads_down(solver, base)


@kernel
def weigh_assemblies(solver: Solver) -> None:
    """Weigh each assembly as if it hung by its joints alone, from the ground or from its heaviest body."""
    loads = solver.loads
    _list_joint_ends(solver)
    _weigh_hanging(solver, GROUND_SLOT)
    for slot in range(1, len(loads)):
        if loads[slot].heaviest and loads[loads[slot].heaviest].carriers == 0:
            _weigh_hanging(solver, loads[slot].heaviest)
    for slot in range(len(loads)):
        loads[slot].sag, loads[slot].carriers, loads[slot].visitor = 0.0, 0, 0


@kernel
def weigh_islands(solver: Solver) -> None:
    """Weigh the islands as they rest on their contacts."""
    count = 1
    _list_contacts(solver)
    solver.order[0] = GROUND_SLOT
    for slot in range(1, len(solver.loads)):
        if solver.loads[slot].carriers and solver.loads[slot].first_end:
            solver.order[count], count = slot, count + 1
    _hang_by_joints(solver, count)
    _pass_loads_down(solver, GROUND_SLOT)
