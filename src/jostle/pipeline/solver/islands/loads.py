"""Stiffness follows the load: an island that would sag gets more substeps, and so stiffer springs.

A contact or a joint is a spring of stiffness m ω², where m is the mass that it moves and ω is in proportion
to the substeps. So a load F makes it give by F (1 / mₐ + 1 / m_b) / ω². This file estimates the loads, by
passing each body's weight on to whatever carries it. An island whose springs would give too far has its
substeps doubled until they do not. No mass is changed, so momentum is kept.

The estimate reads which bodies touch, and never how deep. Depth tells load only if a spring is as stiff as it
was in the last step. For the same reason a jointed assembly is never softer than it must be to hang from its
heaviest body, whatever it touches: joints that stretched in flight would else snap shut when it lands.
"""

from jostle.collision.collider import Collider
from jostle.constants import (
    BUCKLING_MARGIN,
    FAR,
    JOINT_LEVERAGE,
    MAX_FLUTTER,
    MAX_HEAP_DOUBLINGS,
    MAX_ISLAND_WORK,
    MAX_LOAD_DEPTH,
    MAX_SAG,
    MAX_SAG_SHARE,
    MAX_SINK,
    MAX_STRETCH,
    SHARED_JOINTS,
    SLACK_TIME,
    SUBSTEPS,
    TIPPING_LEVERAGE,
)
from jostle.geometry.joint_axes import is_linear
from jostle.math import cross, dot
from jostle.native import kernel, maximum, minimum, reciprocal, select, single
from jostle.pipeline.solver.islands.motor_loads import bears_moments, motor_force
from jostle.pipeline.solver.islands.records import (
    A_CARRIES,
    B_CARRIES,
    FIRM_BASE,
    IS_FACE,
    TOUCHES,
    BodyLoad,
    base_points_of,
)
from jostle.pipeline.solver.islands.spans import find_spans
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.softness import base_frequency
from jostle.state.schema.body import DYNAMIC
from jostle.state.schema.joint import JointState
from jostle.state.schema.tables import substeps_of

GROUND_SLOT = 0  # the slot that stands for every body that cannot be moved


def joint_share(joints: int) -> float:
    """Of the usual stiffness, for a joint on a body that has so many. This is mass splitting.

    The stiffness of all of them together is then bounded, and with it the body's natural frequency.
    """
    return SHARED_JOINTS / single(maximum(joints, SHARED_JOINTS))


def inverse_mass_of(solver: Solver, slot: int) -> float:
    return solver.dynamics.bodies[slot].inverse_mass.largest()


def _flutter(solver: Solver, joint: JointState) -> float:
    """The demand for each N on a joint, if its bodies are not to flutter.

    A force F at an arm r is a spring against turning, as on a pendulum, of frequency √(F r / I). The substeps
    take that spring explicitly, so h times this frequency must stay small.
    """
    total = 0.0
    for row, anchor in (joint.a, joint.anchor_a), (joint.b, joint.anchor_b):
        body = solver.state.bodies[maximum(row, 0)]
        arm, root = single(anchor) - body.center_of_mass, body.inertia_root
        across = sum(dot(cross(column, arm), cross(column, arm)) for column in root)  # r² / I, about two axes
        total = maximum(
            total, select((row >= 0) & (body.motion == DYNAMIC), across * reciprocal(arm.length()), 0.0)
        )
    h = solver.dynamics.dt / substeps_of(solver.state.settings)
    return total * h * h / MAX_FLUTTER**2


def _may_refine(solver: Solver, slot: int) -> bool:
    return 2 * solver.loads[solver.parents[slot]].work <= MAX_ISLAND_WORK


def _carry(solver: Solver, index: int, carrier: int, carried: int) -> None:
    """Add the edge at an index to the carrier's list. Indices in lists count from 1."""
    support = solver.supports[index]
    support.carried, support.next = carried, solver.loads[carrier].first_support
    solver.loads[carrier].first_support = index + 1
    solver.loads[carried].carriers += 1


@kernel
def _list_contacts(solver: Solver) -> None:
    for i in range(solver.joint_count, len(solver.edges)):
        edge = solver.edges[i]
        carrier = solver.marks[solver.edges[i].item] & (A_CARRIES | B_CARRIES)
        lower, upper = (edge.a, edge.b) if carrier == A_CARRIES else (edge.b, edge.a)
        if carrier and upper > 0 and _may_refine(solver, upper):
            _carry(solver, i, max(lower, GROUND_SLOT), upper)


@kernel
def _list_joint_ends(solver: Solver) -> None:
    for end in range(2 * solver.joint_count):
        edge = solver.edges[end >> 1]
        if _may_refine(solver, max(edge.a, edge.b)):
            load = solver.loads[max(edge.b if end & 1 else edge.a, GROUND_SLOT)]
            solver.next_ends[end], load.first_end = load.first_end, end + 1


@kernel
def _hang_by_joints(solver: Solver, count: int) -> None:
    """Breadth first from the first slots in `order`, each body that nothing carries yet hangs by a joint."""
    loads, queue, done = solver.loads, solver.order, 0
    while done < count:
        slot, done = queue[done], done + 1
        end = loads[slot].first_end - 1
        while end >= 0:
            other = solver.edges[end >> 1].a if end & 1 else solver.edges[end >> 1].b
            if other > 0 and loads[other].carriers == 0:
                _carry(solver, end >> 1, slot, other)
                queue[count], count = other, count + 1
            end = solver.next_ends[end] - 1


def _collider_of(solver: Solver, slot: int) -> Collider:
    return solver.collision.colliders[solver.dynamics.bodies[slot].row]


def _thickness(collider: Collider) -> float:
    return 2 * (collider.core.half.smallest() + collider.radius)


def _thickness_at(solver: Solver, slot: int) -> float:
    return select(slot > 0, _thickness(_collider_of(solver, slot)), FAR)


def _note_sink(island: BodyLoad, sink: float, thickness: float) -> None:
    """A contact may give by a share of the thinner body. A load that is put on overshoots twice."""
    island.thin_demand = maximum(island.thin_demand, sink * reciprocal(MAX_SINK * thickness))
    island.demand = maximum(island.demand, sink * (2 / MAX_LOAD_DEPTH))


def _visit(solver: Solver, slot: int) -> None:
    load, collider = solver.loads[slot], _collider_of(solver, slot)
    load.force = solver.dynamics.bodies[slot].acceleration.length() * reciprocal(
        inverse_mass_of(solver, slot)
    )
    load.thickness, load.size = _thickness(collider), 2 * (collider.reach + collider.radius)


@kernel
def _pass_on(solver: Solver, index: int, carrier: int) -> None:
    """Give the carrier its share of a body's load, and note how much stiffer their island must be."""
    bodies, item = solver.dynamics.bodies, solver.edges[index].item
    slot = solver.supports[index].carried
    upper = solver.loads[slot]
    lower = solver.loads[carrier]
    island = solver.loads[solver.parents[slot]]
    force = upper.force / upper.carriers
    sink = force * (bodies[slot].inverse_mass + bodies[carrier].inverse_mass).largest() * solver.compliance
    size, sag, can_bend = upper.size, 0.0, True
    if index < solver.joint_count:
        can_bend = bears_moments(solver.state.joints[item])
        island.demand = max(
            island.demand, JOINT_LEVERAGE * force * _flutter(solver, solver.state.joints[item])
        )
        leverage = select(can_bend, JOINT_LEVERAGE**2, JOINT_LEVERAGE)
        sag = upper.sag + sink * leverage / joint_share(max(upper.joints, lower.joints))
    else:
        _note_sink(island, sink, min(upper.thickness, lower.thickness))
        if solver.marks[item] & IS_FACE:  # What rests on a point or an edge is no tower, and cannot buckle.
            sag = upper.sag + sink * select(upper.carriers == 1, TIPPING_LEVERAGE, 1.0)
    allowed = select(can_bend & (size > 0), min(MAX_SAG_SHARE * size, MAX_SAG), MAX_SAG)
    assembly = solver.loads[upper.assembly]
    assembly.assembly_demand = max(assembly.assembly_demand, sag / allowed)
    lower.force = lower.force + force
    lower.sag = max(lower.sag, sag)
    island.demand = max(island.demand, sag / allowed)


@kernel
def _pass_loads_down(solver: Solver, base: int) -> None:
    """Depth first from a body, so each load is whole before it is passed on, but for cycles."""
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
    solver.order[0], solver.loads[base].carriers = base, 1
    _hang_by_joints(solver, 1)
    _pass_loads_down(solver, base)


@kernel
def _weigh_assemblies(solver: Solver) -> None:
    """As if each hung by its joints alone: from the ground, or else from its heaviest body."""
    loads = solver.loads
    _list_joint_ends(solver)
    _weigh_hanging(solver, GROUND_SLOT)
    for slot in range(1, len(loads)):
        if loads[slot].heaviest and loads[loads[slot].heaviest].carriers == 0:
            _weigh_hanging(solver, loads[slot].heaviest)
    for slot in range(len(loads)):
        loads[slot].sag, loads[slot].carriers, loads[slot].visitor = 0.0, 0, 0


@kernel
def _weigh_islands(solver: Solver) -> None:
    """As they rest on their contacts."""
    count = 1
    _list_contacts(solver)
    solver.order[0] = GROUND_SLOT
    for slot in range(1, len(solver.loads)):
        if solver.loads[slot].carriers and solver.loads[slot].first_end:
            solver.order[count], count = slot, count + 1
    _hang_by_joints(solver, count)
    _pass_loads_down(solver, GROUND_SLOT)


@kernel
def _note_applied_forces(solver: Solver) -> bool:
    """Give each body the force with which motors, efforts and users press it on. Says whether any has one."""
    state, bodies, loads = solver.state, solver.dynamics.bodies, solver.loads
    has_any = len(state.pushes) > 0
    for i in range(len(state.pushes)):
        loads[solver.collision.colliders[state.pushes[i].row].slot].applied_force += state.pushes[
            i
        ].force.length()
    for end in range(2 * solver.joint_count if solver.joints.has_drives else 0):
        edge = solver.edges[end >> 1]
        joint, slot = state.joints[edge.item], edge.b if end & 1 else edge.a
        if joint.driven and slot > 0 and _may_refine(solver, slot):
            a = bodies[max(edge.a, ~edge.a)]
            b = bodies[max(edge.b, ~edge.b)]
            collider = _collider_of(solver, slot)
            lever = collider.reach + collider.radius
            stiffness = reciprocal(inverse_mass_of(solver, slot) * solver.compliance)
            effort = abs(solver.impulses.joints[edge.item].effort) * select(
                is_linear(joint.main_axis), 1.0, reciprocal(lever)
            )
            loads[slot].applied_force += effort + motor_force(solver, joint, a, b, lever, stiffness)
            has_any |= loads[slot].applied_force > 0
    return has_any


@kernel
def _weigh_applied_forces(solver: Solver) -> None:
    loads = solver.loads
    for i in range(solver.joint_count, len(solver.edges)):
        a, b = max(solver.edges[i].a, GROUND_SLOT), max(solver.edges[i].b, GROUND_SLOT)
        force = max(loads[a].applied_force * (a > 0), loads[b].applied_force * (b > 0))
        if force > 0 and solver.marks[solver.edges[i].item] & TOUCHES:
            sink = (
                JOINT_LEVERAGE
                * force
                * (inverse_mass_of(solver, a) + inverse_mass_of(solver, b))
                * solver.compliance
            )
            thickness = min(_thickness_at(solver, a), _thickness_at(solver, b))
            _note_sink(loads[solver.parents[max(a, b)]], sink, thickness)


@kernel
def _weigh_tensions(solver: Solver) -> None:
    """A joint that carries its force over knows its load, whatever the cause, as in a sling.

    One that is new or fast may be about to meet any load, so it gets all the substeps that the settings name.
    It keeps them for a while, because a length of substep that changes with each swing drains the swing.
    """
    bodies, dt = solver.dynamics.bodies, solver.dynamics.dt
    h = dt / substeps_of(solver.state.settings)
    for i in range(solver.joint_count):
        edge = solver.edges[i]
        a, b = bodies[max(edge.a, ~edge.a)], bodies[max(edge.b, ~edge.b)]
        joint = solver.state.joints[edge.item]
        island = solver.loads[solver.parents[max(edge.a, edge.b)]]
        stretch = joint.force.length() * (a.inverse_mass + b.inverse_mass).largest() * solver.compliance
        island.demand = max(island.demand, select(joint.is_warm, stretch / MAX_STRETCH, 0.0))
        if joint.is_warm and _may_refine(solver, max(edge.a, edge.b)):
            island.demand = max(island.demand, joint.force.length() * _flutter(solver, joint))
        is_busy = not joint.is_warm or max((a.velocity - b.velocity).length() * h, stretch) > MAX_STRETCH
        busy_time = select(is_busy, SLACK_TIME, max(joint.busy_time - dt, 0.0))
        solver.impulses.joints[edge.item].busy_time = busy_time
        island.needs_all_substeps |= busy_time > 0


@kernel
def _measure_heaps(solver: Solver) -> None:
    state = solver.state
    for slot in range(1, len(solver.loads)):
        root = solver.parents[slot]
        island = solver.loads[root]
        if island.work << MAX_HEAP_DOUBLINGS > MAX_ISLAND_WORK and solver.loads[slot].joints == 0:
            collider = _collider_of(solver, slot)
            potential = dot(
                single(collider.position - _collider_of(solver, root).position),
                state.worlds[collider.world].gravity,
            )
            island.gravity = state.worlds[collider.world].gravity.length()
            island.depth = island.depth + potential
            island.bottom = max(island.bottom, potential)
            island.total_thickness = island.total_thickness + _thickness(collider)
            island.loose_bodies = island.loose_bodies + 1
    for i in range(solver.joint_count, len(solver.edges)):
        edge = solver.edges[i]
        if base_points_of(solver.marks[edge.item]) == FIRM_BASE:
            solver.loads[solver.parents[max(edge.a, edge.b)]].faces += 1


def heap_demand(solver: Solver, island: BodyLoad) -> float:
    """For an island that is too large to weigh: as if it were columns of its mean body, of its mean height.

    In a column of n, the lowest contact sinks by 2 n g / ω², and all of them by n² g / 2 ω². Bodies that are
    stacked on their faces buckle once that sag × the height exceeds their width², as Greenhill's column does.
    """
    count = single(island.loose_bodies)
    thickness = island.total_thickness / count
    potential = 2 * (island.bottom - island.depth / count)
    sink = 2 * potential * reciprocal(thickness) * solver.compliance
    layers = potential * reciprocal(thickness * island.gravity)
    buckling = BUCKLING_MARGIN * (sink * layers / 4) * layers * reciprocal(thickness)
    return maximum(
        sink * reciprocal(minimum(MAX_SINK * thickness, MAX_LOAD_DEPTH)),
        select(island.faces >= island.loose_bodies, buckling, 0.0),
    )


@kernel
def weigh(solver: Solver) -> None:
    """Give each island's root its demand."""
    settings = solver.state.settings
    # Whoever asks for fewer substeps than usual asks for softer springs too.
    period = min(single(settings.substeps) / SUBSTEPS, 1.0) / base_frequency(settings)
    solver.compliance = period * period
    if solver.joint_count:
        _weigh_assemblies(solver)
        find_spans(solver, settings.warm_start)
    _weigh_islands(solver)
    if len(solver.edges) << MAX_HEAP_DOUBLINGS > MAX_ISLAND_WORK:
        _measure_heaps(solver)
    if settings.warm_start:
        _weigh_tensions(solver)
    if _note_applied_forces(solver):
        _weigh_applied_forces(solver)
