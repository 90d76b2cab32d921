"""Finds the impulses of the iterated rows, to convergence.

Sweeps of projected Gauss-Seidel solve one block after another, and find which rows are at their bounds. It
would take thousands of sweeps to pass a great force through a light body, as in a grasp. So when they stall,
conjugate gradients solve all the other rows together. This is *subspace minimization*, after Morales, Nocedal
and Smelyanskiy. A row's *residual* is the speed by which it fails its law.
"""

from jostle.constants import (
    CLUSTER_ITERATIONS,
    CLUSTER_TOLERANCE,
    FAR,
    MAX_RESIDUAL,
    RESIDUAL_SHARE,
    STALLED_SHARE,
    STALLED_TOLERANCE,
    STICKING_SHARE,
)
from jostle.native import (
    Array,
    any_lane,
    clamp,
    double,
    fma,
    kernel,
    lane_bits,
    lane_sum,
    lane_value,
    largest_lane,
    maximum,
    reciprocal,
    select,
    smallest_lane,
    sqrt,
)
from jostle.pipeline.solver.articulations.records import ITERATED, Cluster, RowBlock
from jostle.pipeline.solver.articulations.rows import (
    ROWS,
    add_along,
    in_rows,
    measure_along,
    row_numbers,
    wanted_impulse,
    within_bounds,
)


def _residual(cluster: Cluster, block: RowBlock) -> float:
    speed = block.speed + measure_along(cluster, block, cluster.multibody.velocities)
    return (wanted_impulse(block, speed) - block.impulse) * block.compliance


def _times(columns: Array[float], vector: float) -> float:
    """A block's matrix times a value for each row."""
    parts = [columns[k] * lane_value(vector, k) for k in range(ROWS)]
    return (parts[0] + parts[1]) + (parts[2] + parts[3])


def _rows_in(bits: int) -> bool:
    return 1 << row_numbers() & bits != 0


@kernel
def _load_of(cluster: Cluster, index: int, impulse: float) -> float:
    """The normal impulse of a block's contact, if the block had some impulses."""
    normals = cluster.blocks[cluster.blocks[index].normals]
    return lane_sum(
        (impulse if cluster.blocks[index].normals == index else normals.impulse) * normals.is_normal
    )


def _squared_in_cone(block: RowBlock, impulse: float) -> float:
    return lane_sum(impulse * impulse * block.in_cone)


@kernel
def free_rows(cluster: Cluster, index: int, impulse: float) -> int:
    """A bit for each iterated row of a block that some impulses leave strictly within its bounds."""
    block = cluster.blocks[index]
    is_free = (block.compliance > 0) & (block.low < impulse) & (impulse < block.high)
    if block.normals >= 0:
        bound = block.friction * _load_of(cluster, index, impulse) * STICKING_SHARE
        is_free &= (block.in_cone == 0) | (_squared_in_cone(block, impulse) < bound * bound)
    return lane_bits(is_free)


def _inverse_of(block: RowBlock, bits: int) -> list[float]:
    """The columns of the inverse of K for some rows, by Gauss-Jordan elimination in place."""
    columns = [select(_rows_in(bits) & (bits >> k & 1 != 0), block.matrix[k], 0.0) for k in range(ROWS)]
    for k in range(ROWS):
        scale = reciprocal(lane_value(columns[k], k))
        pivot = columns[k] = select(row_numbers() == k, 1.0, columns[k]) * scale
        for j in set(range(ROWS)) - {k}:
            columns[j] = fma(pivot, -lane_value(columns[j], k), select(row_numbers() == k, 0.0, columns[j]))
    return columns


def _store_inverse(block: RowBlock, bits: int) -> None:
    for k, column in enumerate(_inverse_of(block, bits)):
        block.inverse[k] = column


@kernel
def _invert(block: RowBlock, bits: int) -> None:
    """Have a block's `inverse` be that for some rows."""
    if bits != block.inverted:
        _store_inverse(block, bits)
        block.inverted = bits


def _solve_in_turn(block: RowBlock, impulse: float, residual: float) -> tuple[float, float]:
    """Solve each row that is not in the cone, one after another."""
    step = block.step * (1 - block.in_cone)
    for k in range(ROWS):
        solved = select(row_numbers() == k, within_bounds(block, fma(step, residual, impulse)), impulse)
        impulse, residual = solved, fma(block.matrix[k], -lane_value(solved - impulse, k), residual)
    return impulse, residual


@kernel
def _solve_block(cluster: Cluster, index: int) -> float:
    """Solve a block for the present velocities. Gives the greatest change of a row's speed.

    The rows that are free are solved exactly, if they then stay free. Only otherwise are they solved in turn.
    """
    block = cluster.blocks[index]
    impulse, residual = block.impulse, _residual(cluster, block)
    if block.normals >= 0 and block.twist > 0:
        most = block.twist * _load_of(cluster, index, impulse)
        block.low, block.high = select(row_numbers() == 0, (-most, most), (block.low, block.high))
    free = free_rows(cluster, index, impulse)
    if free:
        _invert(block, free)
        change = _times(block.inverse, residual)
        if free_rows(cluster, index, impulse + change) & free == free:
            impulse, residual = impulse + change, residual - _times(block.matrix, change)
        else:
            free = 0
    if free != lane_bits(block.compliance > 0):
        impulse, residual = _solve_in_turn(block, impulse, residual)
        if block.normals >= 0:
            impulse = fma(block.step * block.in_cone, residual, impulse)
            squared, bound = (
                _squared_in_cone(block, impulse),
                block.friction * _load_of(cluster, index, impulse),
            )
            if squared > bound * bound:
                impulse = select(block.in_cone > 0, impulse * (bound / sqrt(squared)), impulse)
    change, block.impulse = impulse - block.impulse, impulse
    if any_lane(change != 0):
        add_along(cluster, block, cluster.multibody.velocities, change)
    return largest_lane(abs(_times(block.matrix, change)) * select(block.compliance > 0, 1.0, 0.0))


@kernel
def _sweep(cluster: Cluster) -> float:
    """Solve each block in turn. Gives the greatest change of a speed."""
    change = double(0.0)
    for i in range(len(cluster.iterated)):
        change = max(change, _solve_block(cluster, cluster.iterated[i]))
    return change


@kernel
def _room_for(cluster: Cluster, index: int) -> float:
    """How far each row of a block can go along its direction before it reaches a bound."""
    block = cluster.blocks[index]
    direction, impulse = block.direction, block.impulse
    room = select(direction != 0, (select(direction > 0, block.high, block.low) - impulse) / direction, FAR)
    rate = _squared_in_cone(block, direction)
    if rate > 0:  # Solve |λ + s d| = μ (N + s N′) for the least positive s.
        normals = cluster.blocks[block.normals]
        bound = block.friction * _load_of(cluster, index, impulse)
        growth = block.friction * lane_sum(normals.direction * normals.is_normal)
        slack = max(bound * bound - _squared_in_cone(block, impulse), 0.0)
        along = lane_sum(impulse * direction * block.in_cone) - bound * growth
        root = along + sqrt(max(along * along + (rate - growth * growth) * slack, 0.0))
        room = select(block.in_cone > 0, slack / root if root > 0 else double(FAR), room)
    return room


@kernel
def _minimize(cluster: Cluster, tolerance: float, most: int) -> int:
    """Run conjugate gradients on the free rows, with each block's inverse as its preconditioner.

    A row that reaches a bound stays there, and the others start anew without it. Gives the iterations taken.
    """
    blocks, listed, pushed, last = cluster.blocks, cluster.iterated, cluster.scratch, double(0.0)
    for i in range(len(listed)):
        block = blocks[listed[i]]
        is_symmetric = block.shares[0] == 1 and block.shares[1] == 1
        _invert(block, free_rows(cluster, listed[i], block.impulse) * is_symmetric)
        block.residual, block.direction = _residual(cluster, block), 0.0
    for iteration in range(most):
        sizes = largest = curvature = in_rows(0.0)
        for i in range(len(listed)):
            block = blocks[listed[i]]
            block.product = _times(block.inverse, block.residual)
            sizes = fma(block.product, block.residual, sizes)
            largest = maximum(select(_rows_in(block.inverted), abs(block.residual), 0.0), largest)
        if not largest_lane(largest) > tolerance:
            return iteration
        size = lane_sum(sizes)
        for i in range(len(listed)):
            block = blocks[listed[i]]
            block.direction = fma(block.direction, size * reciprocal(last), block.product)
            if block.inverted:
                add_along(cluster, block, pushed, block.direction)
        for i in range(len(listed)):
            block = blocks[listed[i]]
            if block.inverted:
                block.product = fma(block.compliance, block.direction, measure_along(cluster, block, pushed))
                curvature = fma(block.product, block.direction, curvature)

        step, saturated, last = size * reciprocal(lane_sum(curvature)), -1, size
        for i in range(len(listed)):
            room = smallest_lane(_room_for(cluster, listed[i])) if blocks[listed[i]].inverted else step
            if room < step:
                step, saturated = max(room, 0.0), listed[i]
        if saturated >= 0:
            rooms = _room_for(cluster, saturated)
            _invert(
                blocks[saturated],
                blocks[saturated].inverted & lane_bits(rooms > max(smallest_lane(rooms), 0.0)),
            )
            last = double(0.0)
        for i in range(len(listed)):
            block = blocks[listed[i]]
            block.impulse = select(
                block.direction != 0,
                within_bounds(block, fma(block.direction, step, block.impulse)),
                block.impulse,
            )
            block.residual -= block.product * step
        for dof in range(len(cluster.multibody.dofs)):
            cluster.multibody.velocities[dof] += pushed[dof] * step
            pushed[dof] = 0.0
    return most


@kernel
def _apply_first_impulses(cluster: Cluster) -> None:
    """Apply the impulses that the rows have. If that gains energy, apply the share that leaves the least.

    Every iteration lowers the energy from there. So even one that is cut short gains none, as it would if it
    began with the impulses of a blow that is over.
    """
    blocks, listed, velocities, pushed = (
        cluster.blocks,
        cluster.iterated,
        cluster.multibody.velocities,
        cluster.scratch,
    )
    wanted = stiffness = in_rows(0.0)
    for i in range(len(listed)):
        block = blocks[listed[i]]
        soft = select(block.compliance > 0, block.impulse, 0.0)
        add_along(cluster, block, pushed, soft)
        if any_lane((block.mode == ITERATED) & (soft != block.impulse)):
            add_along(cluster, block, velocities, select(block.mode == ITERATED, block.impulse - soft, 0.0))
        wanted = fma(soft * block.compliance, wanted_impulse(block, block.speed), wanted)
        stiffness = fma(soft * block.compliance, soft, stiffness)
    slope, curvature = lane_sum(wanted), lane_sum(stiffness)
    for dof in range(len(velocities)):
        slope, curvature = slope - pushed[dof] * velocities[dof], curvature + pushed[dof] * pushed[dof]
    share = double(1.0) if slope > curvature / 2 else max(slope, 0.0) * reciprocal(curvature)
    for dof in range(len(velocities)):
        velocities[dof], pushed[dof] = fma(pushed[dof], share, velocities[dof]), 0.0
    for i in range(len(listed) if share < 1 else 0):
        block = blocks[listed[i]]
        block.impulse = select(block.compliance > 0, block.impulse * share, block.impulse)


@kernel
def iterate(cluster: Cluster) -> None:
    """Add to the velocities the impulses of the iterated rows, starting from those that they have."""
    if len(cluster.iterated) == 0:
        return
    _apply_first_impulses(cluster)
    least, most = CLUSTER_ITERATIONS
    left = allowed = clamp(cluster.work_left // (len(cluster.entries) + 1), least, most)
    change, last = _sweep(cluster), double(FAR)
    tolerance = first = clamp(RESIDUAL_SHARE * change, CLUSTER_TOLERANCE, MAX_RESIDUAL)
    while change > tolerance and left > 0:
        if change > STALLED_SHARE * last:  # Then a small residual hides a large error of the forces.
            tolerance = max(STALLED_TOLERANCE * first, CLUSTER_TOLERANCE)
            left -= _minimize(cluster, tolerance, left // 2)
        change, last, left = _sweep(cluster), change, left - 1
    cluster.work_left -= (allowed - left) * len(cluster.entries)
