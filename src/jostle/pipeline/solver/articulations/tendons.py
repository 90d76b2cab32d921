"""The rows that tie joints together: couplings, and tendons with their actuators, springs and limits."""

from jostle.constants import FAR
from jostle.geometry.joint_axes import is_linear
from jostle.native import clamp, double, kernel
from jostle.pipeline.data.joint_graph import joint_acts
from jostle.pipeline.solver.articulations.joints import add_joint, set_lock
from jostle.pipeline.solver.articulations.records import Cluster, JointAxis, Row, Tie
from jostle.pipeline.solver.articulations.rows import add_term, list_bounded, measure_row, new_row
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.joint import TendonTerm


@kernel
def _main_axis_of(solver: Solver, cluster: Cluster, row: int) -> JointAxis:
    """The main axis of a joint. One that can move nothing is in no cluster, so it is added to be measured."""
    source = solver.state.joints[row]
    acts = joint_acts(solver.collision, source)
    joint = cluster.joints[
        solver.impulses.joints[row].member if acts else add_joint(solver, cluster, row, -1)
    ]
    index = joint.first_axis
    while cluster.axes[index].axis != source.main_axis:
        index += 1
    return cluster.axes[index]


@kernel
def _add_tie(cluster: Cluster, item: int, is_tendon: bool, row: int) -> Tie:
    cluster.ties.resize(len(cluster.ties) + 1)
    tie = cluster.ties[len(cluster.ties) - 1]
    tie.item, tie.is_tendon, tie.row, tie.limit_row = item, is_tendon, row, -1
    list_bounded(cluster, row)
    return tie


@kernel
def add_coupling(solver: Solver, cluster: Cluster, item: int) -> None:
    """Add the row of a coupling, which measures follower − ratio × leader."""
    coupling = solver.state.couplings[item]
    follower = _main_axis_of(solver, cluster, coupling.follower)
    leader, index = _main_axis_of(solver, cluster, coupling.leader), new_row(cluster)
    add_term(cluster, cluster.rows[index], follower.coordinate, double(1.0))
    add_term(cluster, cluster.rows[index], leader.coordinate, -double(coupling.ratio))
    _add_tie(cluster, item, False, index)


@kernel
def add_tendon(solver: Solver, cluster: Cluster, first: int) -> None:
    """Add the row of a tendon's force, and one for its limits if it has any."""
    tendons, index = solver.state.tendons, new_row(cluster)
    row = cluster.rows[index]
    for i in range(first, first + tendons[first].terms):
        own = _main_axis_of(solver, cluster, tendons[i].row)
        add_term(cluster, row, own.coordinate, double(tendons[i].coefficient))
    tie = _add_tie(cluster, first, True, index)
    if tendons[first].low > -FAR or tendons[first].high < FAR:
        tie.limit_row = new_row(cluster)
        limit = cluster.rows[tie.limit_row]
        limit.first_term, limit.stop_term = row.first_term, row.stop_term
        list_bounded(cluster, tie.limit_row)


def _set_force(cluster: Cluster, row: Row, tendon: TendonTerm, length: float) -> None:
    """Give a row the law of a tendon's force.

    Damping is implicit. A spring of stiffness k adds h² k / 4 to the inertia, as in Newmark's method, which
    keeps it stable at any stiffness and drains no energy.
    """
    h, slope = double(cluster.softness.h), tendon.bias.z
    inertia = h * h / 4 * clamp(-tendon.bias.y, 0.0, FAR)
    row.gain = inertia + h * clamp(-slope, 0.0, FAR)
    row.force = h * tendon.force_at(length) + (inertia + h * clamp(slope, 0.0, FAR)) * row.speed
    row.low, row.high = clamp(h * tendon.min_force, -FAR, FAR), clamp(h * tendon.max_force, -FAR, FAR)


@kernel
def _set_limit(cluster: Cluster, row: Row, tendon: TendonTerm, is_length: bool) -> None:
    """Give a row the law of a tendon's nearer limit, which is speculative until it is reached."""
    length = measure_row(cluster, row)
    is_low = length - tendon.low < tendon.high - length
    error = length - (tendon.low if is_low else tendon.high)
    set_lock(cluster, row, error, is_length)
    if tendon.low < tendon.high:
        row.low, row.high = (0.0, FAR) if is_low else (-FAR, 0.0)
        if tendon.low < length < tendon.high:
            row.target, row.bias = -error * cluster.softness.inverse_h, 0.0


@kernel
def measure_ties(solver: Solver, cluster: Cluster) -> None:
    """Give the rows of the couplings and the tendons their laws for this substep."""
    state = solver.state
    for i in range(len(cluster.ties)):
        tie = cluster.ties[i]
        row = cluster.rows[tie.row]
        value = measure_row(cluster, row)
        if not tie.is_tendon:
            coupling = state.couplings[tie.item]
            set_lock(
                cluster, row, value - coupling.offset, is_linear(state.joints[coupling.follower].main_axis)
            )
            continue
        tendon = state.tendons[tie.item]
        _set_force(cluster, row, tendon, value)
        if tie.limit_row >= 0:
            _set_limit(
                cluster, cluster.rows[tie.limit_row], tendon, is_linear(state.joints[tendon.row].main_axis)
            )


@kernel
def add_up_actuators(solver: Solver, cluster: Cluster) -> None:
    """Count the substep's impulse of each actuator toward the efforts of its joints."""
    tendons = solver.state.tendons
    for index in range(len(cluster.ties)):
        tie = cluster.ties[index]
        is_actuator = tie.is_tendon and tendons[tie.item].actuator >= 0
        for i in range(tie.item, tie.item + tendons[tie.item].terms if is_actuator else 0):
            if solver.impulses.joints[tendons[i].row].member >= 0:
                own = _main_axis_of(solver, cluster, tendons[i].row)
                own.exerted += cluster.rows[tie.row].impulse * tendons[i].coefficient
