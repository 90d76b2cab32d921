"""One iteration of sequential impulses on a block of manifolds: the normal rows, and then friction.

The *biased* iteration treats each point as a stiff, damped spring, or as a speculative limit on speed while
there is a gap. After the bodies have moved, the *relax* iteration takes back the speed that the springs
added.
"""

from collections.abc import Callable, Sequence

from jostle.constants import CONVERGED_SPEED, FACE_PRESOLVE_STEP
from jostle.math import Vec3
from jostle.native import (
    any_lane,
    fma,
    in_lanes,
    integer,
    kernel,
    lane_bits,
    maximum,
    memory_barrier,
    minimum,
    select,
    value_barrier,
)
from jostle.pipeline.data.manifolds import MAX_POINTS
from jostle.pipeline.solver.contacts.block_solve import RowEquation, solve_block
from jostle.pipeline.solver.contacts.friction import friction_step, linear_slips, solve_friction
from jostle.pipeline.solver.contacts.pair import ContactPair, PlanarPair
from jostle.pipeline.solver.contacts.records import ContactConstraint, PointRow
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.block_sizes import contact_in
from jostle.pipeline.solver.schedule.records import ConstraintBlock
from jostle.pipeline.solver.softness import soft_decrease

Iteration = Callable[[Solver, ConstraintBlock, ContactPair, int], bool | None]


def _on_pair(
    iteration: Iteration, solver: Solver, block: ConstraintBlock, kind: type[ContactPair], size: int
) -> bool | None:
    pair = kind(solver.dynamics.solver_bodies, contact_in(solver, block, size))
    return iteration(solver, block, pair, size)


@kernel
def by_size_and_plane(iteration: Iteration, solver: Solver, block: ConstraintBlock) -> bool | None:
    """Call an iteration as it was compiled for the block's size, and for planar contacts if it has those."""
    if block.size > 2:
        return _on_pair(iteration, solver, block, ContactPair, MAX_POINTS)
    if block.is_planar:
        if block.size > 1:
            return _on_pair(iteration, solver, block, PlanarPair, 2)
        return _on_pair(iteration, solver, block, PlanarPair, 1)
    if block.size > 1:
        return _on_pair(iteration, solver, block, ContactPair, 2)
    return _on_pair(iteration, solver, block, ContactPair, 1)


def _biased_equation(
    solver: Solver, contact: ContactConstraint, point: PointRow, gap: float, speed: float
) -> RowEquation:
    """The equation of one point in the biased iteration.

    A point with a gap is a rigid, speculative row, which may close that gap but no more. A point that touches
    is a soft row, unless that would push it out faster than `max_push_speed`. It is then a rigid row with
    that speed.
    """
    softness, mass = solver.softness, point.effective_mass
    allowed = select(
        gap > 0, gap * softness.inverse_h, -softness.max_push_speed * contact.indices.stiffness_share
    )
    rigid = mass * (speed + allowed)
    soft = soft_decrease(mass * fma(gap, softness.bias_rate, speed), point.row.impulse, contact.mass_scale)
    return select((gap > 0) | (rigid > soft), (mass, rigid), (mass * contact.mass_scale, soft))


def _decrease_impulses(pair: ContactPair, decreases: Sequence[float]) -> tuple[float, float]:
    """Decrease the points' impulses, and apply the angular parts of that change.

    It gives the sum of the impulses as it was before, and the change of that sum.
    """
    rows = [pair.contact.points[i].row for i in range(len(decreases))]
    memory_barrier()
    load = sum((row.impulse for row in rows[1:]), rows[0].impulse)
    for row, decrease in zip(rows, decreases, strict=True):
        row.impulse -= decrease
    pair.apply_angular((row, -decrease) for row, decrease in zip(rows, decreases, strict=True))
    return load, -sum(decreases[1:], decreases[0])


def _apply_linear_and_store(
    pair: ContactPair, normal_change: float, friction_changes: Sequence[float]
) -> None:
    """Apply the linear part of all the changes at once, and store the bodies."""
    impulse = pair.contact.normal * normal_change
    for direction, change in zip(pair.tangents(), friction_changes, strict=False):
        impulse = impulse.plus(direction, change)
    pair.apply_linear(impulse)
    pair.store()


def may_touch(solver: Solver, block: ConstraintBlock, pair: ContactPair, size: int) -> bool:
    """Whether any point of any lane touches, or will within the substep."""
    is_near = False
    for i in range(size):
        point = pair.contact.points[i]
        gap = pair.gap(point, solver.time)
        speed = pair.speed(point.row, pair.linear_speed(pair.contact.normal))
        is_near |= (point.effective_mass > 0) & (minimum(gap, speed + gap * solver.softness.inverse_h) <= 0)
    return any_lane(is_near)


def presolve_contact(solver: Solver, block: ConstraintBlock, pair: ContactPair, size: int) -> None:
    """Solve friction alone, under the loads that the depths tell."""
    loads = [pair.contact.points[i].row.impulse for i in range(size)]
    slips = linear_slips(solver, pair, size, biased=False)
    step = friction_step(solver, pair.contact, size, FACE_PRESOLVE_STEP)
    _apply_linear_and_store(pair, 0.0, solve_friction(pair, slips, sum(loads[1:], loads[0]), step))


def solve_contact(
    solver: Solver, block: ConstraintBlock, pair: ContactPair, size: int, slip_bias: bool = False
) -> None:
    """Run the biased iteration. It also notes which lanes carry a load, and which need relaxing."""
    softness = solver.softness
    contact, points = pair.contact, [pair.contact.points[i] for i in range(size)]
    gaps = value_barrier([pair.gap(point, solver.time) for point in points])
    slips = linear_slips(solver, pair, size, slip_bias)

    linear_speed = value_barrier(pair.linear_speed(contact.normal))
    equations = []
    residual = 0.0
    for point, gap in zip(points, gaps, strict=True):
        speed, impulse = pair.speed(point.row, linear_speed), point.row.impulse
        equations.append(value_barrier(_biased_equation(solver, contact, point, gap, speed)))
        excess = fma(abs(speed) - CONVERGED_SPEED, point.effective_mass, -softness.converged_share * impulse)
        residual = value_barrier(maximum(select(impulse > 0, excess, 0.0), residual))
    decreases, is_large = solve_block(contact, equations, [*range(size)])
    # −1 has every bit set, so `relaxes_all` marks every lane.
    block.unconverged_lanes = lane_bits(is_large | (residual > 0)) | -integer(solver.relaxes_all)
    old_load, change = _decrease_impulses(pair, decreases)

    # In the first iteration of a substep, the old impulses are the final ones of the substep before.
    old_impulses = Vec3(old_load, contact.tangent_rows[0].impulse, contact.tangent_rows[1].impulse)
    contact.total = contact.total.plus(old_impulses, solver.starts_substep)
    load = maximum(old_load + change, 0.0)
    block.loaded_lanes = lane_bits(load > 0)
    step = friction_step(solver, contact, size, softness.face_friction_step)
    _apply_linear_and_store(pair, change, solve_friction(pair, slips, load, step))


def solve_with_slip_bias(solver: Solver, block: ConstraintBlock, pair: ContactPair, size: int) -> None:
    """Run the biased iteration with friction that also takes back slip.

    That costs more, so it is compiled apart from `solve_contact`.
    """
    solve_contact(solver, block, pair, size, slip_bias=True)


def relax_contact(solver: Solver, block: ConstraintBlock, pair: ContactPair, size: int) -> None:
    """Run the relax iteration on the lanes that carry a load and have not converged.

    The point that is solved first takes too much of a change. So this takes the points in reverse, which
    evens out the biased iteration.
    """
    acts = in_lanes(block.unconverged_lanes & block.loaded_lanes)
    contact, slips = pair.contact, linear_slips(solver, pair, size, biased=False)
    linear_speed, equations = pair.linear_speed(contact.normal), []
    for point in (contact.points[i] for i in range(size)):
        mass = select(acts & (point.row.impulse > 0), point.effective_mass, 0.0)
        equations.append(value_barrier((mass, mass * pair.speed(point.row, linear_speed))))
    decreases, _ = solve_block(contact, equations, [*reversed(range(size))])
    old_load, change = _decrease_impulses(pair, decreases)
    step = friction_step(solver, contact, size, solver.softness.face_friction_step)
    _apply_linear_and_store(
        pair, change, solve_friction(pair, slips, maximum(old_load + change, 0.0), step, acts)
    )
