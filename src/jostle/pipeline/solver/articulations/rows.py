"""Makes coordinates and rows, and projects rows onto the velocities u of the articulated-body algorithm.

A row's Jacobian in terms of u is what the inward pass makes of a unit impulse along it. That has entries only on
the way from its links to their roots. The same entries give its speed, and apply its impulse.
"""

from jostle.constants import FAR
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import Array, Double, clamp, double, fma, kernel
from jostle.pipeline.solver.articulations.records import ITERATED, SATURATED, Cluster, Coordinate, Row


@kernel
def add_coordinate(cluster: Cluster, dof: int, a: int, b: int) -> int:
    """Add a coordinate, which is a degree of freedom unless that is −1. Gives its index."""
    index = len(cluster.coordinates)
    cluster.coordinates.resize(index + 1)
    coordinate = cluster.coordinates[index]
    coordinate.dof, coordinate.links[0], coordinate.links[1] = dof, a, b
    coordinate.shares[0] = coordinate.shares[1] = 1.0
    coordinate.value = coordinate.speed = coordinate.impulse = 0.0
    return index


@kernel
def add_term(cluster: Cluster, row: Row, coordinate: int, coefficient: float) -> None:
    """Give the last row one more term."""
    term = cluster.terms[row.stop_term]
    term.coordinate, term.coefficient, row.stop_term = coordinate, coefficient, row.stop_term + 1
    cluster.terms.resize(row.stop_term)


@kernel
def new_row(cluster: Cluster) -> int:
    """Add a row with no terms, no bounds and no effect. Gives its index."""
    index = len(cluster.rows)
    cluster.rows.resize(index + 1)
    row = cluster.rows[index]
    row.first_term = row.stop_term = len(cluster.terms)
    row.force = row.gain = row.target = row.bias = row.impulse = row.first_impulse = 0.0
    row.low, row.high, row.mode, row.dof, row.is_symmetric = -FAR, FAR, SATURATED, -1, 1
    return index


@kernel
def list_bounded(cluster: Cluster, index: int) -> None:
    """List a row that has all its terms and is not friction. It may be that of one degree of freedom."""
    row = cluster.rows[index]
    cluster.bounded.push(index)
    dof = cluster.coordinates[cluster.terms[row.first_term].coordinate].dof
    if row.stop_term == row.first_term + 1 and dof >= 0:
        row.dof, row.next, cluster.first_rows[dof] = dof, cluster.first_rows[dof], index


@kernel
def add_row(cluster: Cluster, coordinate: int) -> int:
    """Add a bounded row along one coordinate. Gives its index."""
    index = new_row(cluster)
    add_term(cluster, cluster.rows[index], coordinate, double(1.0))
    list_bounded(cluster, index)
    return index


def set_wrenches(cluster: Cluster, coordinate: Coordinate, on_a: Spatial, on_b: Spatial) -> None:
    """Give a coordinate its wrenches, and the speed that follows from them."""
    a, b = (cluster.multibody.links[coordinate.links[side]] for side in range(2))
    coordinate.speed = on_a.dot(a.twist) + on_b.dot(b.twist)
    coordinate.wrenches[0], coordinate.wrenches[1] = on_a, on_b


@kernel
def measure_row(cluster: Cluster, row: Row) -> float:
    """Sum up a row's `speed` from its terms, and give the sum of their values."""
    speed = value = double(0.0)
    for i in range(row.first_term, row.stop_term):
        term = cluster.terms[i]
        coordinate = cluster.coordinates[term.coordinate]
        speed, value = (
            fma(term.coefficient, coordinate.speed, speed),
            fma(term.coefficient, coordinate.value, value),
        )
    row.speed = speed
    return value


@kernel
def solved_speed(cluster: Cluster, row: Row) -> float:
    """A row's speed after the last outward pass, whatever its mode."""
    links, speed = cluster.multibody.links, row.speed
    for i in range(row.first_term, row.stop_term):
        coordinate = cluster.coordinates[cluster.terms[i].coordinate]
        if coordinate.dof >= 0:
            change = cluster.multibody.dofs[coordinate.dof].change
        else:
            change = coordinate.wrenches[0].dot(links[coordinate.links[0]].change)
            change += coordinate.wrenches[1].dot(links[coordinate.links[1]].change)
        speed = fma(cluster.terms[i].coefficient, change, speed)
    return speed


def wanted_impulse(row: Row, speed: float) -> float:
    """The impulse that a row's law gives at a speed, before its bounds."""
    return fma(row.gain, row.target - speed, row.force)  # type: ignore[no-any-return]


def balanced_impulse(row: Row, speed: float, response: float) -> float:
    """The impulse with which a row obeys its law, given its speed with the impulse that it has now."""
    wanted = wanted_impulse(row, fma(-response, row.impulse, speed))
    return clamp(wanted / fma(row.gain, response, 1.0), row.low, row.high)  # type: ignore[no-any-return]


@kernel
def _add_entries(cluster: Cluster, index: int, wrench: Spatial, along: float, share: float) -> None:
    """List the entries for an impulse along a degree of freedom and a wrench on all beyond it."""
    entries, count = cluster.entries, len(cluster.entries)
    while index >= 0:
        dof, entry = cluster.multibody.dofs[index], entries[count]
        along += dof.twist.dot(wrench)
        entry.value, entry.dof, entry.share = along * dof.scale, index, share
        wrench, along, index, count = wrench.plus(dof.reaction, -along), double(0.0), dof.parent, count + 1
    entries.resize(count)


@kernel
def add_along(cluster: Cluster, row: Row, target: Array[Double], impulse: float) -> None:
    """Add to some velocities what an impulse along a row does."""
    for i in range(row.first_entry, row.stop_entry):
        entry = cluster.entries[i]
        target[entry.dof] = fma(entry.value * entry.share, impulse, target[entry.dof])


@kernel
def measure_along(cluster: Cluster, row: Row, velocities: Array[Double]) -> float:
    """What some velocities add to a row's speed."""
    total = double(0.0)
    for i in range(row.first_entry, row.stop_entry):
        total += cluster.entries[i].value * velocities[cluster.entries[i].dof]
    return total


@kernel
def project(cluster: Cluster, row: Row) -> None:
    """List a row's entries, and find its `response`."""
    links, row.first_entry = cluster.multibody.links, len(cluster.entries)
    for i in range(row.first_term, row.stop_term):
        coordinate, factor = cluster.coordinates[cluster.terms[i].coordinate], cluster.terms[i].coefficient
        if coordinate.dof >= 0:
            _add_entries(cluster, coordinate.dof, double(SPATIAL_ZERO), factor, 1.0)
        for side in range(2 if coordinate.dof < 0 else 0):
            dof = links[coordinate.links[side]].last_dof
            _add_entries(
                cluster, dof, coordinate.wrenches[side] * factor, double(0.0), coordinate.shares[side]
            )
    row.stop_entry = len(cluster.entries)

    # Two paths may share degrees of freedom, so the entries are summed before they are squared.
    add_along(cluster, row, cluster.scratch, double(1.0))
    row.response = max(measure_along(cluster, row, cluster.scratch), 0.0)
    for i in range(row.first_entry, row.stop_entry):
        cluster.scratch[cluster.entries[i].dof] = 0.0


@kernel
def iterate_row(cluster: Cluster, index: int) -> None:
    """Have a bounded row iterated for the rest of the substep."""
    cluster.rows[index].mode = ITERATED
    cluster.iterated.push(index)
    project(cluster, cluster.rows[index])
