"""Finds the impulses of the iterated rows, to convergence.

A sweep of projected Gauss-Seidel finds which rows are at their bounds. It would take thousands of sweeps to pass
a great force through a light body, as in a grasp. So between sweeps, conjugate gradients solve all the other rows
together. This is *subspace minimization*, after Morales, Nocedal and Smelyanskiy.
"""

from jostle.constants import (
    CLUSTER_ITERATIONS,
    CLUSTER_TOLERANCE,
    CLUSTER_WORK,
    FAR,
    MAX_RESIDUAL,
    RESIDUAL_SHARE,
    STICKING_SHARE,
)
from jostle.native import Double, clamp, copy_record, double, fma, kernel, local_array, reciprocal, sqrt
from jostle.pipeline.solver.articulations.records import Cluster, Friction, Row, Unknown
from jostle.pipeline.solver.articulations.rows import (
    add_along,
    balanced_impulse,
    measure_along,
    wanted_impulse,
)


def _speed_of(cluster: Cluster, row: Row) -> float:
    return row.speed + measure_along(cluster, row, cluster.multibody.velocities)


@kernel
def _set_impulse(cluster: Cluster, row: Row, impulse: float) -> float:
    """Change a row's impulse. Gives by how much that changes its speed."""
    change, row.impulse = impulse - row.impulse, impulse
    if change != 0:
        add_along(cluster, row, cluster.multibody.velocities, change)
    return abs(change) * row.response


@kernel
def friction_bound(cluster: Cluster, friction: Friction) -> float:
    """The most that a group's impulses may be together, by Coulomb's law."""
    load = double(0.0)
    for index in range(friction.first_normal, friction.stop_normal):
        load += cluster.rows[index].impulse
    return friction.coefficient * load


@kernel
def sticks(cluster: Cluster, friction: Friction) -> bool:
    """Whether a group's impulses are strictly within their bound."""
    squared, bound = double(0.0), friction_bound(cluster, friction) * STICKING_SHARE
    for index in range(friction.first, friction.stop):
        squared += cluster.rows[index].impulse * cluster.rows[index].impulse
    return squared < bound * bound


@kernel
def _sweep_friction(cluster: Cluster, friction: Friction) -> float:
    """Solve a group of friction rows. All take one step length, so that friction opposes the slip exactly."""
    rows, wanted = cluster.rows, local_array(Double, 3)
    response = squared = change = double(0.0)
    for index in range(friction.first, friction.stop):
        response = max(response, rows[index].response)
    response *= (friction.stop - friction.first + 1) / 2  # Rows that are alike would else overshoot together.
    for index in range(friction.first, friction.stop):
        impulse = balanced_impulse(rows[index], _speed_of(cluster, rows[index]), response)
        wanted[index - friction.first], squared = impulse, squared + impulse * impulse
    bound = friction_bound(cluster, friction)
    shrink = bound / sqrt(squared) if squared > bound * bound else double(1.0)
    for index in range(friction.first, friction.stop):
        change = max(change, _set_impulse(cluster, rows[index], wanted[index - friction.first] * shrink))
    return change


@kernel
def _sweep(cluster: Cluster) -> float:
    """Solve each row in turn. Gives the greatest change of a speed."""
    change = double(0.0)
    for i in range(len(cluster.iterated)):
        row = cluster.rows[cluster.iterated[i]]
        impulse = balanced_impulse(row, _speed_of(cluster, row), row.response)
        change = max(change, _set_impulse(cluster, row, impulse))
    for i in range(len(cluster.frictions)):
        change = max(change, _sweep_friction(cluster, cluster.frictions[i]))
    return change


@kernel
def _add_unknown(cluster: Cluster, index: int, friction: int) -> None:
    row, count = cluster.rows[index], len(cluster.unknowns)
    if row.gain > 0 and row.is_symmetric:
        unknown = cluster.unknowns[count]
        cluster.unknowns.resize(count + 1)
        unknown.row, unknown.friction, unknown.compliance = index, friction, 1 / row.gain
        unknown.preconditioner, unknown.direction = 1 / (row.response + unknown.compliance), 0.0
        unknown.residual = (wanted_impulse(row, _speed_of(cluster, row)) - row.impulse) * unknown.compliance


@kernel
def _list_unknowns(cluster: Cluster) -> None:
    """List the rows that are strictly within their bounds."""
    cluster.unknowns.resize(0)
    for i in range(len(cluster.iterated)):
        row = cluster.rows[cluster.iterated[i]]
        if row.low < row.impulse < row.high:
            _add_unknown(cluster, cluster.iterated[i], -1)
    for i in range(len(cluster.frictions)):
        friction = cluster.frictions[i]
        for index in range(friction.first, friction.stop if sticks(cluster, friction) else 0):
            _add_unknown(cluster, index, i)


@kernel
def _room_in_cone(cluster: Cluster, first: int) -> float:
    """How far the unknowns of a friction group, from `first` on, can go before they reach its bound."""
    friction = cluster.frictions[cluster.unknowns[first].friction]
    bound = friction_bound(cluster, friction)
    rate, along, room = double(0.0), double(0.0), bound * bound
    for i in range(first, first + friction.stop - friction.first):
        direction, impulse = cluster.unknowns[i].direction, cluster.rows[cluster.unknowns[i].row].impulse
        rate, along, room = (
            rate + direction * direction,
            along + direction * impulse,
            room - impulse * impulse,
        )
    return (sqrt(along * along + rate * max(room, 0.0)) - along) / rate if rate > 0 else double(FAR)


@kernel
def _first_to_saturate(cluster: Cluster, step: float) -> tuple[int, float]:
    """The unknown that would first reach a bound within a step, or −1; and the step up to there."""
    first = -1
    for i in range(len(cluster.unknowns)):
        unknown = cluster.unknowns[i]
        row, room = cluster.rows[unknown.row], step
        if unknown.friction < 0:
            end = fma(unknown.direction, step, row.impulse)
            if end < row.low or end > row.high:
                room = (clamp(end, row.low, row.high) - row.impulse) / unknown.direction
        elif unknown.row == cluster.frictions[unknown.friction].first:
            room = _room_in_cone(cluster, i)
        if room < step:
            first, step = i, room
    return first, step


@kernel
def _drop_unknown(cluster: Cluster, index: int) -> None:
    """Leave a row at the bound that it has reached, with the others of its friction group."""
    unknowns, friction, kept = cluster.unknowns, cluster.unknowns[index].friction, 0
    for i in range(len(unknowns)):
        if i != index and (friction < 0 or unknowns[i].friction != friction):
            copy_record(unknowns[kept], unknowns[i])
            kept += 1
    unknowns.resize(kept)


def _weighted(unknown: Unknown) -> float:
    return unknown.residual * unknown.preconditioner


@kernel
def _minimize(cluster: Cluster, tolerance: float, most: int) -> int:
    """Run preconditioned conjugate gradients on the unknowns. Gives how many iterations that took.

    A row that reaches a bound stays there, and the others start anew without it.
    """
    unknowns, rows, pushed, last = cluster.unknowns, cluster.rows, cluster.scratch, double(0.0)
    for iteration in range(most):
        size = largest = curvature = double(0.0)
        for i in range(len(unknowns)):
            size, largest = (
                size + unknowns[i].residual * _weighted(unknowns[i]),
                max(largest, abs(unknowns[i].residual)),
            )
        if not largest > tolerance:
            return iteration
        for i in range(len(unknowns)):
            unknown = unknowns[i]
            unknown.direction = fma(unknown.direction, size * reciprocal(last), _weighted(unknown))
            add_along(cluster, rows[unknown.row], pushed, unknown.direction)
        for i in range(len(unknowns)):
            unknown = unknowns[i]
            speed = measure_along(cluster, rows[unknown.row], pushed)
            unknown.product = fma(unknown.compliance, unknown.direction, speed)
            curvature += unknown.product * unknown.direction
        saturated, step = _first_to_saturate(cluster, size * reciprocal(curvature))
        for i in range(len(unknowns)):
            unknown, row = unknowns[i], rows[unknowns[i].row]
            row.impulse = clamp(fma(unknown.direction, step, row.impulse), row.low, row.high)
            unknown.residual -= unknown.product * step
        for dof in range(len(cluster.multibody.dofs)):
            cluster.multibody.velocities[dof] += pushed[dof] * step
            pushed[dof] = 0.0
        last = size
        if saturated >= 0:
            _drop_unknown(cluster, saturated)
            last = double(0.0)
    return most


@kernel
def iterate(cluster: Cluster) -> None:
    """Add to the velocities the impulses of the iterated rows, starting from those that they have."""
    rows, velocities = cluster.rows, cluster.multibody.velocities
    for i in range(len(cluster.iterated)):
        add_along(cluster, rows[cluster.iterated[i]], velocities, rows[cluster.iterated[i]].impulse)
    for i in range(len(cluster.frictions)):
        for index in range(cluster.frictions[i].first, cluster.frictions[i].stop):
            add_along(cluster, rows[index], velocities, rows[index].impulse)

    least, most = CLUSTER_ITERATIONS
    left = clamp(CLUSTER_WORK // (len(cluster.entries) + 1), least, most)
    change = _sweep(cluster)
    tolerance = clamp(RESIDUAL_SHARE * change, CLUSTER_TOLERANCE, MAX_RESIDUAL)
    while change > tolerance and left > 0:
        _list_unknowns(cluster)
        left -= _minimize(cluster, tolerance, left // 2) + 1
        change = _sweep(cluster)
