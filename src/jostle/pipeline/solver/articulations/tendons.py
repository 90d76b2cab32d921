"""The rows that tie joints together: couplings, and tendons with their actuators, springs and limits."""

from jostle.constants import FAR, TIE_RIGIDITY
from jostle.geometry.joint_axes import is_linear
from jostle.native import clamp, double, fma, kernel, lane_sum, lane_value, select
from jostle.pipeline.data.joint_graph import joint_acts
from jostle.pipeline.solver.articulations.joints import add_joint, lock_law, note_impulses
from jostle.pipeline.solver.articulations.records import Cluster, JointAxis, RowBlock
from jostle.pipeline.solver.articulations.rows import add_block, in_rows, measure_dof, row_numbers
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.joint import TendonTerm

FORCE_ROW, RANGE_ROW = range(2)  # of a tie's block. A coupling is a range that has only one value.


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
def _add_term(solver: Solver, cluster: Cluster, row: int, coefficient: float) -> None:
    block, index = _main_axis_of(solver, cluster, row).block, len(cluster.terms)
    cluster.terms.resize(index + 1)
    cluster.terms[index].block, cluster.terms[index].coefficient = block, coefficient


@kernel
def add_tie(solver: Solver, cluster: Cluster, item: int, is_tendon: bool) -> None:
    """Add the block of a tendon, or that of a coupling, which measures follower − ratio × leader."""
    state, first = solver.state, len(cluster.terms)
    if is_tendon:
        for i in range(item, item + state.tendons[item].terms):
            _add_term(solver, cluster, state.tendons[i].row, state.tendons[i].coefficient)
    else:
        _add_term(solver, cluster, state.couplings[item].follower, 1.0)
        _add_term(solver, cluster, state.couplings[item].leader, -state.couplings[item].ratio)
    cluster.ties.resize(len(cluster.ties) + 1)
    tie, term = cluster.ties[len(cluster.ties) - 1], cluster.terms[first]
    tie.item, tie.is_tendon, tie.block = item, is_tendon, add_block(cluster, 0, 0)
    block = cluster.blocks[tie.block]
    block.first_term, block.stop_term = first, len(cluster.terms)
    if block.stop_term == first + 1 and cluster.blocks[term.block].dof >= 0:
        measure_dof(cluster, tie.block, cluster.blocks[term.block].dof, term.coefficient)


def _set_force(cluster: Cluster, block: RowBlock, tendon: TendonTerm) -> None:
    """Give a block the law of a tendon's force, in all its rows.

    Damping is implicit. A spring of stiffness k adds h² k / 4 to the inertia, as in Newmark's method, which
    keeps it stable at any stiffness and drains no energy.
    """
    h, slope, is_own = double(cluster.softness.h), tendon.bias.z, row_numbers() == FORCE_ROW
    inertia = h * h / 4 * clamp(-tendon.bias.y, 0.0, FAR)
    gain = inertia + h * clamp(-slope, 0.0, FAR)
    force = h * tendon.force_at(block.value) + (inertia + h * clamp(slope, 0.0, FAR)) * block.speed
    low, high = clamp(h * tendon.min_force, -FAR, FAR), clamp(h * tendon.max_force, -FAR, FAR)
    block.gain, block.force, block.low, block.high = select(is_own, (gain, force, low, high), (0.0,) * 4)


@kernel
def _set_range(cluster: Cluster, block: RowBlock, low: float, high: float, is_length: bool) -> None:
    """Give a block the row of the nearer end of a range, which is speculative until it is reached."""
    value, is_own = lane_value(block.value, 0), row_numbers() == RANGE_ROW
    is_low = value - low < high - value
    error = value - (low if is_low else high)
    gain, target, bias = lock_law(cluster, error, is_length)
    if low < value < high:
        target, bias = -error * cluster.softness.inverse_h, double(0.0)
    block.gain = select(is_own, gain * TIE_RIGIDITY, block.gain)
    block.target, block.bias = select(is_own, (target, bias), (0.0, 0.0))
    block.low = select(is_own, 0.0 if is_low and low < high else -FAR, block.low)
    block.high = select(is_own, FAR if is_low or low == high else 0.0, block.high)


@kernel
def measure_ties(solver: Solver, cluster: Cluster) -> None:
    """Give the rows of the couplings and the tendons their laws for this substep."""
    state = solver.state
    for index in range(len(cluster.ties)):
        tie = cluster.ties[index]
        block, value, speed = cluster.blocks[tie.block], in_rows(0.0), in_rows(0.0)
        for i in range(block.first_term, block.stop_term):
            axis, coefficient = cluster.blocks[cluster.terms[i].block], cluster.terms[i].coefficient
            value, speed = fma(coefficient, axis.value, value), fma(coefficient, axis.speed, speed)
        block.value, block.speed = value, speed
        if tie.is_tendon:
            tendon = state.tendons[tie.item]
            _set_force(cluster, block, tendon)
            low, high, row = tendon.low, tendon.high, tendon.row
        else:
            coupling = state.couplings[tie.item]
            low, high, row = coupling.offset, coupling.offset, coupling.follower
        if low > -FAR or high < FAR:
            _set_range(cluster, block, low, high, is_linear(state.joints[row].main_axis))


@kernel
def add_up_ties(solver: Solver, cluster: Cluster) -> None:
    """Count each actuator's impulse toward the efforts of its joints, and each tie's
    toward the links' loads.
    """
    for index in range(len(cluster.ties)):
        tie = cluster.ties[index]
        impulse = cluster.blocks[tie.block].impulse
        is_actuator = tie.is_tendon and solver.state.tendons[tie.item].actuator >= 0
        for i in range(cluster.blocks[tie.block].first_term, cluster.blocks[tie.block].stop_term):
            axis, coefficient = cluster.blocks[cluster.terms[i].block], cluster.terms[i].coefficient
            cluster.axes[axis.axis].exerted += lane_value(impulse, FORCE_ROW) * coefficient * is_actuator
            if axis.dof < 0:
                note_impulses(cluster, axis, select(row_numbers() == 0, lane_sum(impulse) * coefficient, 0.0))
