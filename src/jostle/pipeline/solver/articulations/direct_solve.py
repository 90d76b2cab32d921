"""Exact joints: in each substep a tree's locks, limits, motors and couplings are solved all at once.

A limit or a motor is linear until it saturates. So this is an active-set method: it guesses which rows are
saturated, as in the last substep, and repeats with a better guess while the answer contradicts it.
"""

from collections.abc import Callable

from jostle.constants import (
    EXACT_CORRECTION,
    EXACT_RIGIDITY,
    FAR,
    MAX_EXACT_COUPLINGS,
    MAX_EXACT_GUESSES,
    MAX_JOINT_SPEED,
    WEAKEST_PIVOT,
)
from jostle.geometry.joint_axes import AXES, RX, is_linear
from jostle.math import UNIT_AXES, ZERO, Vec3, dot
from jostle.native import Double, clamp, double, kernel, local_array, parallel, reciprocal, select, single
from jostle.pipeline.solver.articulations.elimination import (
    CHILD,
    PARENT,
    bare_inverse_inertia,
    detach,
    eliminate,
    substitute,
)
from jostle.pipeline.solver.articulations.momentum import keep_momentum
from jostle.pipeline.solver.joints.drives import LIMIT_ROW, DriveRows
from jostle.pipeline.solver.joints.loading import load_joint
from jostle.pipeline.solver.joints.records import (
    GENERIC,
    HINGE,
    Gear,
    JointConstraint,
    JointPattern,
    JointTree,
    TreeLink,
    TreeRow,
)
from jostle.pipeline.solver.joints.rows import JointPair, can_move, report_joint
from jostle.pipeline.solver.records import PREPARE, RELAX, SOLVE, Solver
from jostle.state.schema.joint import DRIVE_ROWS

UNKNOWN_SATURATION = 2  # in `TreeRow.saturated`, for a limit that has not been looked at in this step


@kernel
def _by_pattern(
    formula: Callable[[Solver, JointConstraint, JointPattern], None], solver: Solver, link: TreeLink
) -> None:
    """Call a formula with the pattern of a link's joint."""
    if link.pattern == HINGE.index:
        formula(solver, link.joint, HINGE)
    else:
        formula(solver, link.joint, GENERIC)


def _measure(solver: Solver, joint: JointConstraint, pattern: JointPattern) -> None:
    """Measure a joint at the present poses."""
    pair = JointPair(solver, joint, pattern)
    pair.add_to_totals(solver.starts_substep)
    pair.measure(solver.time)
    joint.time = solver.time
    for axis in range(RX if pattern.pinned else 0):
        joint.rows[axis].direction = UNIT_AXES[axis]


def _correction(solver: Solver, error: float) -> float:
    """The Baumgarte bias: the speed that undoes a share of an error within the substep."""
    return clamp(error * (EXACT_CORRECTION / solver.softness.h), -MAX_JOINT_SPEED, MAX_JOINT_SPEED)


@kernel
def _load(solver: Solver, link: TreeLink) -> None:
    """List the joint's rows, the locked ones first."""
    _by_pattern(load_joint, solver, link)
    joint = link.joint
    for bit in range(2 * AXES):
        if (joint.locked | joint.driven << AXES) >> bit & 1:
            row = link.rows[link.count]
            row.axis, row.extra, row.impulse = bit % AXES, 0.0, 0.0
            for drive_row in range(DRIVE_ROWS):
                row.saturated[drive_row] = 0
            row.saturated[LIMIT_ROW] = UNKNOWN_SATURATION
            link.count += 1


@kernel
def _take_rows(solver: Solver, link: TreeLink) -> None:
    """Measure a link's joint, and copy its Jacobians into the link's rows."""
    _by_pattern(_measure, solver, link)
    joint = link.joint
    for i in range(link.count):
        row, source = link.rows[i], joint.rows[link.rows[i].axis]
        linear = select(is_linear(row.axis), source.direction, ZERO)
        a, b = (CHILD, PARENT) if link.child_is_a else (PARENT, CHILD)
        row.jacobian.parts[a], row.jacobian.parts[a + 1] = linear, source.angular_a
        row.jacobian.parts[b], row.jacobian.parts[b + 1] = -linear, source.angular_b
        if link.parent < 0:
            row.jacobian.parts[PARENT] = ZERO
        own = dot(linear * (joint.a.inverse_mass + joint.b.inverse_mass), linear)
        row.own = dot(source.angular_a, source.angular_a, dot(source.angular_b, source.angular_b, own))
        row.own = select(can_move(joint, row.axis, row.own), row.own, 0.0)
        row.coasting, row.gain = source.speed, 0.0
        if joint.locked >> row.axis & 1:
            row.gain = EXACT_RIGIDITY * reciprocal(row.own)
            row.force = -row.gain * _correction(solver, source.value)


def _sum_drive_rows(solver: Solver, joint: JointConstraint, row: TreeRow, judge: bool, release: bool) -> bool:
    """Sum an axis's drive rows into its one tree row, and say whether any saturation has changed.

    A saturated row adds only the impulse at its bound. With `judge`, it first sees which rows the last answer
    saturates. Only with `release` may a saturated row become free again.
    """
    changed, force, gain = False, 0.0, 0.0
    drive_rows = DriveRows(joint, row.axis, solver.softness, joint.time, exact=True)
    for i, drive_row in enumerate(drive_rows.all(relax=False)):
        wanted, old = drive_row.force - drive_row.gain * row.speed, row.saturated[i]
        new = select(wanted <= drive_row.low, -1, select(wanted >= drive_row.high, 1, 0))
        # A row goes from one bound to the other only by way of being free.
        new = select(old == 0, new, select(release & (new != old), 0, old))
        # A limit starts out slack, unless it is already pressed.
        new = select(
            old == UNKNOWN_SATURATION,
            select(drive_row.loaded > 0, 0, select(drive_row.low == 0, -1, 1)),
            select(judge, new, old),
        )
        # A row cannot stay at a bound that has become infinite, as when a limit's other end gets nearer.
        endless = select(new < 0, drive_row.low <= -FAR, (new > 0) & (drive_row.high >= FAR))
        new = select(endless, select((drive_row.low == 0) | (drive_row.high == 0), -new, 0), new)
        row.saturated[i] = new = select(drive_row.low == drive_row.high, 1, new)
        changed |= new != old
        force += double(select(new == 0, drive_row.force, select(new < 0, drive_row.low, drive_row.high)))
        gain += double(select(new == 0, drive_row.gain, 0.0))
    row.force, row.gain = force, gain
    return changed


@kernel
def _set_drive_rows(solver: Solver, link: TreeLink, judge: bool, release: bool) -> bool:
    """Run `_sum_drive_rows` on each driven axis of a link. Says whether any saturation has changed."""
    changed = False
    for i in range(link.count):
        if link.joint.driven >> link.rows[i].axis & 1:
            changed |= _sum_drive_rows(solver, link.joint, link.rows[i], judge, release)
    return changed


@kernel
def _find_drive_inertias(solver: Solver, link: TreeLink) -> None:
    """Find what each driven axis has to move: everything beyond it, as stiff as the motors there make it."""
    eliminate(solver.joints.links, link, -1)
    for i in range(link.count):
        row, joint = link.rows[i], link.joint
        if joint.driven >> row.axis & 1:
            pivot = single(row.pivot)
            joint.drives[row.axis].inertia = reciprocal(pivot if pivot > row.own * WEAKEST_PIVOT else row.own)
            joint.drives[row.axis].start = joint.rows[row.axis].value
    _set_drive_rows(solver, link, False, False)


@kernel
def _factor(solver: Solver, tree: JointTree, find_inertias: bool) -> None:
    """Eliminate the links from the leaves inward."""
    links = solver.joints.links
    for index in range(tree.first, tree.stop):
        detach(solver, links[index])
    for index in range(tree.stop - 1, tree.first - 1, -1):
        if find_inertias:
            _find_drive_inertias(solver, links[index])
        eliminate(links, links[index], links[index].parent)


@kernel
def _geared_row(solver: Solver, gear: Gear, side: int) -> TreeRow:
    """The row of the follower (side 0) or of the leader (side 1)."""
    link, i = solver.joints.links[gear.links[side]], 0
    while i < link.count - 1 and link.rows[i].axis != gear.axes[side]:
        i += 1
    return link.rows[i]


@kernel
def _set_gear_impulse(solver: Solver, gear: Gear, impulse: float) -> None:
    """Set a coupling's impulse, as an extra one on its two rows."""
    _geared_row(solver, gear, 0).extra += impulse - gear.exact_impulse
    _geared_row(solver, gear, 1).extra -= gear.ratio * (impulse - gear.exact_impulse)
    gear.exact_impulse = impulse


@kernel
def _solve_gears(solver: Solver, tree: JointTree) -> None:
    """Couplings tie distant rows together. Probe the tree's answer to each, and solve that small system."""
    links, gears, count = solver.joints.links, solver.joints.gears, tree.gear_count
    width = MAX_EXACT_COUPLINGS + 1
    matrix = local_array(Double, MAX_EXACT_COUPLINGS * width)
    members = local_array(int, MAX_EXACT_COUPLINGS)
    for i in range(count):
        members[i] = gears[members[i - 1]].next if i else tree.gears
        gear = gears[members[i]]
        _geared_row(solver, gear, 0).extra = 0.0
        _geared_row(solver, gear, 1).extra = 0.0
        gear.exact_impulse = 0.0
    for column in range(count + 1):
        if column < count:
            _set_gear_impulse(solver, gears[members[column]], double(1.0))
        substitute(solver, tree, float(column == count))
        for i in range(count):
            gear = gears[members[i]]
            speed = _geared_row(solver, gear, 0).speed - gear.ratio * _geared_row(solver, gear, 1).speed
            if column == count:
                follower, leader = links[gear.links[0]].joint, links[gear.links[1]].joint
                error = (
                    follower.rows[gear.axes[0]].value
                    - gear.ratio * leader.rows[gear.axes[1]].value
                    - gear.offset
                )
                speed += _correction(solver, error)
            elif column == i:  # a trace of give, in case couplings are redundant or both ends are held
                speed += _geared_row(solver, gear, 0).own / EXACT_RIGIDITY + 1 / FAR
            matrix[i * width + column] = speed
        if column < count:
            _set_gear_impulse(solver, gears[members[column]], double(0.0))
    for i in range(count):  # Gauss-Jordan; the matrix is positive definite
        for other in range(count):
            share = matrix[other * width + i] / matrix[i * width + i]
            for column in range(count + 1 if other != i else 0):
                matrix[other * width + column] -= share * matrix[i * width + column]
    for i in range(count):
        _set_gear_impulse(solver, gears[members[i]], -matrix[i * width + count] / matrix[i * width + i])


@kernel
def _apply(solver: Solver, tree: JointTree, factor: float) -> None:
    """Apply the tree's impulses to its bodies, or with −1 take them back."""
    for index in range(tree.first, tree.stop):
        link = solver.joints.links[index]
        solver_body = solver.dynamics.solver_bodies[link.slot]
        (linear, angular) = bare_inverse_inertia(solver, link)
        solver_body.velocity = solver_body.velocity.plus(single(linear * link.pushed[0]), factor)
        solver_body.angular_velocity = solver_body.angular_velocity.plus(
            single(angular * link.pushed[1]), factor
        )


def _flutter(link: TreeLink, on_a: bool) -> float:
    """h ω² for one of a link's bodies, which swings on the joint's pull with ω² = force × arm / inertia."""
    joint = link.joint
    pull = Vec3(*(joint.rows[axis].impulse for axis in range(RX))).length()
    jacobians = [select(on_a, joint.rows[axis].angular_a, joint.rows[axis].angular_b) for axis in range(RX)]
    arm = select(on_a, joint.a.arm, joint.b.arm).length()
    return pull * sum(dot(jacobian, jacobian) for jacobian in jacobians) * reciprocal(2 * arm)


@kernel
def _solve(solver: Solver, tree: JointTree, first_time: bool, relax: bool) -> None:
    """Solve a tree directly. When it relaxes, the same rows answer what the contacts have changed since."""
    links = solver.joints.links
    if not first_time:
        _apply(solver, tree, -1.0)
    for index in range(tree.first, tree.first if relax else tree.stop):
        link = links[index]
        link.geometric_stiffness = 0.0
        if link.joint.indices.item < 0:
            continue
        if first_time:
            _load(solver, link)
        _take_rows(solver, link)
        if not first_time:
            _set_drive_rows(solver, link, False, False)
        link.geometric_stiffness = solver.softness.h * _flutter(link, link.child_is_a)
        if link.parent >= 0:
            links[link.parent].geometric_stiffness += solver.softness.h * _flutter(link, not link.child_is_a)
    for guess in range(MAX_EXACT_GUESSES):
        if guess or not relax:
            _factor(solver, tree, first_time and guess == 0)
        if tree.gear_count:
            _solve_gears(solver, tree)
        substitute(solver, tree, 1.0)
        changed = False
        for index in range(tree.first, tree.stop):  # Later guesses only saturate, so they cannot cycle.
            changed |= _set_drive_rows(solver, links[index], True, guess < MAX_EXACT_GUESSES // 2)
        if not changed:
            break
    _apply(solver, tree, 1.0)
    for index in range(tree.first, tree.stop):
        link = links[index]
        for i in range(link.count):
            link.joint.rows[link.rows[i].axis].impulse = link.rows[i].impulse


@kernel
def _prepare_trees(solver: Solver, start: int, stop: int) -> None:
    for index in range(start, stop):
        _solve(solver, solver.joints.trees[index], True, False)


@kernel
def _solve_trees(solver: Solver, start: int, stop: int) -> None:
    for index in range(start, stop):
        _solve(solver, solver.joints.trees[index], False, False)


@kernel
def _relax_trees(solver: Solver, start: int, stop: int) -> None:
    for index in range(start, stop):
        _solve(solver, solver.joints.trees[index], False, True)


@kernel
def _store_trees(solver: Solver, start: int, stop: int) -> None:
    links, dynamics = solver.joints.links, solver.dynamics
    for index in range(start, stop):
        tree = solver.joints.trees[index]
        for link in range(tree.first, tree.stop):
            if links[link].joint.indices.item >= 0:
                _by_pattern(report_joint, solver, links[link])
        for link in range(tree.first, tree.stop):
            slot = links[link].slot
            keep_momentum(dynamics.bodies[slot], dynamics.solver_bodies[slot], solver.time)


@kernel
def solve_trees(solver: Solver, phase: int) -> None:
    """Run a phase on all the exact trees, each on one thread."""
    pool, count = solver.thread_pool, len(solver.joints.trees)
    if phase == SOLVE:
        parallel(pool, _solve_trees, solver, count, 1)
    elif phase == RELAX:
        parallel(pool, _relax_trees, solver, count, 1)
    elif phase == PREPARE:
        parallel(pool, _prepare_trees, solver, count, 1)
    else:
        parallel(pool, _store_trees, solver, count, 1)
