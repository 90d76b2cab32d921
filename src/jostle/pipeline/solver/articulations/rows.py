"""Makes blocks of rows, and projects them onto the velocities u of the articulated-body algorithm.

A row's Jacobian in terms of u is what the inward pass makes of a unit impulse along it. That has entries only
on the way from its links to their roots. The same entries give its speed, and apply its impulse.
"""

from typing import TypeVar

from jostle.articulations.records import GROUND_LINK
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import (
    Array,
    Double,
    clamp,
    double,
    fma,
    kernel,
    lane_numbers,
    lane_sum,
    lane_value,
    largest_lane,
    reciprocal,
    select,
    splat,
)
from jostle.pipeline.solver.articulations.records import ITERATED, SATURATED, Cluster, RowBlock

T = TypeVar("T")

ROWS = 4  # in a block


def in_rows(value: T) -> T:
    """A number or a vector in float64, for every row of a block."""
    return splat(double(value), ROWS)


def row_numbers() -> int:
    return lane_numbers(ROWS)


@kernel
def add_block(cluster: Cluster, a: int, b: int) -> int:
    """Add a block between two links, with no rows in use. Gives its index."""
    index = len(cluster.blocks)
    cluster.blocks.resize(index + 1)
    block = cluster.blocks[index]
    block.force = block.gain = block.target = block.bias = block.low = block.high = 0.0
    block.impulse = block.first_impulse = block.value = block.is_normal = block.in_cone = 0.0
    block.mode, block.dof, block.axis, block.normals = SATURATED, -1, -1, -1
    block.first_term = block.stop_term = block.is_iterated = 0
    block.links[0], block.links[1], block.shares[0], block.shares[1] = a, b, 1.0, 1.0
    return index


@kernel
def measure_dof(cluster: Cluster, index: int, dof: int, gear: float) -> None:
    """Have a block measure a multiple of one degree of freedom."""
    block = cluster.blocks[index]
    block.dof, block.gear, block.next, cluster.first_blocks[dof] = dof, gear, cluster.first_blocks[dof], index


def set_wrenches(cluster: Cluster, block: RowBlock, on_a: Spatial, on_b: Spatial) -> None:
    """Give a block its wrenches, and the speeds that follow from them."""
    a, b = (cluster.multibody.links[block.links[side]] for side in range(2))
    block.speed = on_a.dot(a.twist) + on_b.dot(b.twist)
    block.wrenches[0], block.wrenches[1] = on_a, on_b


@kernel
def _own_change(cluster: Cluster, block: RowBlock) -> float:
    """What the last outward pass has added to the speeds of a block that has no terms."""
    if block.dof >= 0:
        return in_rows(block.gear * cluster.multibody.dofs[block.dof].change)
    change = in_rows(0.0)
    for side in range(2):
        if block.links[side] != GROUND_LINK:
            change += block.wrenches[side].dot(cluster.multibody.links[block.links[side]].change)
    return change


@kernel
def solved_speed(cluster: Cluster, block: RowBlock) -> float:
    """The speeds of a block's rows after the last outward pass, whatever their modes."""
    if block.dof >= 0 or block.stop_term == 0:
        return block.speed + _own_change(cluster, block)
    speed = block.speed
    for i in range(block.first_term, block.stop_term):
        term = cluster.terms[i]
        speed = fma(term.coefficient, _own_change(cluster, cluster.blocks[term.block]), speed)
    return speed


def wanted_impulse(block: RowBlock, speed: float) -> float:
    """The impulses that the rows' laws give at some speeds, before their bounds."""
    return fma(block.gain, block.target - speed, block.force)  # type: ignore[no-any-return]


def within_bounds(block: RowBlock, impulse: float) -> float:
    return clamp(impulse, block.low, block.high)


@kernel
def _add_entries(
    cluster: Cluster, first: int, index: int, wrench: Spatial, along: float, share: float
) -> None:
    """Add the entries for an impulse along a degree of freedom, and a wrench on all beyond it.

    The block's entries begin at `first`. Where two of its paths meet, their entries are summed.
    """
    entries, known = cluster.entries, len(cluster.entries)
    count = known
    while index >= 0:
        dof, place = cluster.multibody.dofs[index], cluster.entry_of[index]
        along += wrench.dot(dof.twist)
        if first <= place < known and entries[place].dof == index:
            entries[place].value += along * dof.scale
        else:
            entry, cluster.entry_of[index], count = entries[count], count, count + 1
            entry.value, entry.dof, entry.share = along * dof.scale, index, share
        wrench, along, index = wrench.plus(dof.reaction, -along), in_rows(0.0), dof.parent
    entries.resize(count)


@kernel
def _add_own_entries(cluster: Cluster, first: int, block: RowBlock, factor: float) -> None:
    """Add a multiple of the entries of a block that has no terms."""
    for side in range(2 if block.dof < 0 else 1):
        dof, wrench, along = block.dof, in_rows(SPATIAL_ZERO), in_rows(0.0)
        if dof >= 0:
            along = in_rows(factor * block.gear)
        else:
            dof = cluster.multibody.links[block.links[side]].last_dof
            if dof < 0:
                continue
            wrench = block.wrenches[side] * factor
        _add_entries(cluster, first, dof, wrench, along, block.shares[side])


@kernel
def add_along(cluster: Cluster, block: RowBlock, target: Array[Double], impulse: float) -> None:
    """Add to some velocities what impulses along a block's rows do."""
    for i in range(block.first_entry, block.stop_entry):
        entry = cluster.entries[i]
        target[entry.dof] = fma(lane_sum(entry.value * impulse), entry.share, target[entry.dof])


@kernel
def measure_along(cluster: Cluster, block: RowBlock, velocities: Array[Double]) -> float:
    """What some velocities add to the speeds of a block's rows."""
    total = in_rows(0.0)
    for i in range(block.first_entry, block.stop_entry):
        total += cluster.entries[i].value * velocities[cluster.entries[i].dof]
    return total


def _set_matrix(block: RowBlock, columns: tuple[float, ...]) -> None:
    """Give a block its K, from the columns of J M⁻¹ Jᵀ.

    The rows of a cone all take one step, so that friction opposes the slip exactly. It is short enough that
    rows which are alike do not overshoot together.
    """
    is_soft = (block.mode == ITERATED) & (block.low < block.high)
    compliance = block.compliance = select(is_soft, reciprocal(block.gain), 0.0)
    diagonal = compliance
    for k, column in enumerate(columns):
        block.matrix[k] = column + select(row_numbers() == k, compliance, 0.0)
        diagonal = select(row_numbers() == k, block.matrix[k], diagonal)
    shared = largest_lane(diagonal * block.in_cone) * (lane_sum(block.in_cone) + 1) / 2
    block.step = select(compliance > 0, reciprocal(select(block.in_cone > 0, shared, diagonal)), 0.0)
    block.diagonal, block.inverted = diagonal, -1


def _with_products(columns: tuple[float, ...], value: float, share: float) -> tuple[float, ...]:
    return tuple(fma(value * share, lane_value(value, k), column) for k, column in enumerate(columns))


@kernel
def project(cluster: Cluster, block: RowBlock) -> None:
    """List a block's entries, and find the matrix of its rows."""
    first = block.first_entry = len(cluster.entries)
    has_terms = block.dof < 0 and block.stop_term > 0
    for i in range(block.first_term, block.stop_term if has_terms else block.first_term + 1):
        index, factor = (
            (cluster.terms[i].block, cluster.terms[i].coefficient) if has_terms else (-1, double(1.0))
        )
        _add_own_entries(cluster, first, cluster.blocks[index] if has_terms else block, factor)
    block.stop_entry, zero = len(cluster.entries), in_rows(0.0)
    columns: tuple[float, ...] = zero, zero, zero, zero
    for i in range(first, block.stop_entry):
        columns = _with_products(columns, cluster.entries[i].value, cluster.entries[i].share)
    _set_matrix(block, columns)
