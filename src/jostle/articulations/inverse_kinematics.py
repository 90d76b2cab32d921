"""Inverse kinematics by the Levenberg-Marquardt method, within the joints' limits, with restarts.

The error e is the link's way to its target: the turn in radians, and the offset in units of a length that is
typical of the chain. A step is Δq = Jᵀ (J Jᵀ + λ)⁻¹ e, without the joints that it would push through a limit.
Every target is solved from the same pseudo-random starts, so a result depends on nothing but the arguments.
"""

import math
from typing import Annotated

from jostle.articulations.kinematics import place_link
from jostle.articulations.records import Multibody, Orientation, SpatialVector
from jostle.articulations.robot_model import RobotLink, RobotModel, lend_memory, load_robot, origin_of
from jostle.constants import (
    IK_ITERATIONS,
    IK_LEAST_DAMPING,
    IK_PRECISION,
    IK_PULLS,
    IK_RESTARTS,
    IK_STALL,
    IK_TOLERANCE,
    IK_WIDENING_RESTARTS,
)
from jostle.geometry.joint_axes import RX
from jostle.math import UNIT_AXES, ZERO, Point, Quat, Vec3
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import (
    Array,
    Byte,
    Double,
    Long,
    Record,
    Ref,
    address_of,
    clamp,
    double,
    floor,
    kernel,
    local,
    minimum,
    parallel,
    select,
    sqrt,
)
from jostle.native.runtime.calls import Result, array_at
from jostle.state.edit.arguments import is_given, numbers_of, rotation_of, vector_of
from jostle.state.storage.editor import Parameter

LEHMER_FACTOR, LEHMER_MODULUS = 48271, 2**31 - 1  # the "minimal standard" generator of Park and Miller


class IkUnknown(Record):
    """The position of one of `Robot.joints`. One that is geared to another is not solved for."""

    value: Double
    trial: Double
    best: Double
    start: Double
    present: Double
    low: Double
    high: Double
    unit: Double  # 1 for an angle, and the chain's typical length for a slide
    column: SpatialVector  # of the Jacobian, for that unit
    is_periodic: bool  # A whole turn of it changes nothing.
    is_active: bool  # It moves the link.
    is_held: bool  # It stays at its limit in this step.


class IkTargets(Record):
    """What the threads of one call share. The targets of each world follow each other."""

    model: Ref[RobotModel]
    positions: Ref[Parameter]
    rotations: Ref[Parameter]
    reached: Ref[Result]
    per_world: Long


class IkSolver(Record):
    """One thread's work on one target."""

    model: Ref[RobotModel]
    world: Long
    multibody: Multibody
    chain: Array[int]  # the links from the target's to the root that can move
    unknowns: Array[IkUnknown]
    active: Array[int]  # their places
    length: Double  # m; an offset of so much counts as a radian

    position: Point  # of the target, from the multibody's origin
    rotation: Orientation
    turn_weight: Double  # 0 if no rotation is wanted
    error: SpatialVector  # at the unknowns' values
    gram: Annotated[Array[SpatialVector], 6]  # J Jᵀ
    random: Long


def ik_bytes(bodies: int, joints: int) -> int:
    """Return the memory that a solver needs besides its multibody."""
    return 4 * bodies + joints * (IkUnknown.dtype().itemsize + 4)


@kernel
def _list_unknowns(solver: IkSolver) -> None:
    """Find each unknown's limits, which also keep the joints that follow it within theirs if they can."""
    model, multibody = solver.model, solver.multibody
    for i in range(len(model.listed)):
        unknown, link = solver.unknowns[i], multibody.links[model.listed[i] + 1]
        joint = model.joint_of(model.bodies[model.listed[i]], solver.world)
        unknown.low, unknown.high = joint.axes[joint.main_axis].low, joint.axes[joint.main_axis].high
        unknown.is_periodic, unknown.is_active, unknown.present = joint.main_axis >= RX, False, 0.0
        unknown.unit = select(unknown.is_periodic, 1.0, 0.0)
        for index in range(link.first_dof, link.stop_dof):
            if multibody.dofs[index].axis == joint.main_axis:
                unknown.present = multibody.dofs[index].position
    for place in range(len(model.bodies)):
        body = model.bodies[place]
        if body.unknown >= 0 and model.listed[body.unknown] != place and body.gear_ratio != 0:
            unknown, joint = solver.unknowns[body.unknown], model.joint_of(body, solver.world)
            one = (joint.axes[joint.main_axis].low - body.gear_offset) / body.gear_ratio
            other = (joint.axes[joint.main_axis].high - body.gear_offset) / body.gear_ratio
            low, high = max(min(one, other), unknown.low), min(max(one, other), unknown.high)
            unknown.is_periodic = False
            if low <= high:
                unknown.low, unknown.high = low, high


@kernel
def _list_chain(solver: IkSolver) -> None:
    """List the links and unknowns that move the target's link, and measure the chain's length."""
    model, links = solver.model, solver.multibody.links
    index, reach = model.link.link, double(0.0)
    point = origin_of(links[index], model)
    solver.chain.resize(0)
    solver.active.resize(0)
    while index > 0 and model.bodies[index - 1].joint >= 0:
        place = model.bodies[index - 1].unknown
        solver.chain.push(index)
        reach, point = reach + (point - links[index].pivot).length(), links[index].pivot
        if place >= 0 and not solver.unknowns[place].is_active:
            solver.unknowns[place].is_active = True
            solver.active.push(place)
        index = links[index].parent
    solver.length = select(reach > IK_TOLERANCE, reach / 2, 1.0)
    for i in range(len(solver.unknowns)):
        solver.unknowns[i].unit = select(solver.unknowns[i].unit > 0, 1.0, solver.length)


@kernel
def _try(solver: IkSolver) -> Spatial:
    """Put the chain at the unknowns' trial values, and give the error there."""
    model, multibody = solver.model, solver.multibody
    for i in range(len(solver.chain) - 1, -1, -1):
        link, body = multibody.links[solver.chain[i]], model.bodies[solver.chain[i] - 1]
        if body.unknown >= 0:
            axis = model.joint_of(body, solver.world).main_axis
            position = solver.unknowns[body.unknown].trial * body.gear_ratio + body.gear_offset
            if axis < RX:
                link.offset = link.offset.across(UNIT_AXES[axis]).plus(UNIT_AXES[axis], position)
            else:
                link.joint_rotation = Quat.from_turn(UNIT_AXES[axis - RX] * position).unit()
        place_link(multibody, link)
    link = multibody.links[model.link.link]
    turn = (solver.rotation * (link.rotation * model.link.frame.rotation).inverse()).turn()
    return Spatial(
        turn * solver.turn_weight, (solver.position - origin_of(link, model)) * (1 / solver.length)
    )


@kernel
def _accept(solver: IkSolver, error: Spatial) -> None:
    """Take the values that were last tried, and find the Jacobian there."""
    model, multibody = solver.model, solver.multibody
    origin, solver.error = origin_of(multibody.links[model.link.link], model), error
    for i in range(len(solver.active)):
        unknown = solver.unknowns[solver.active[i]]
        unknown.value, unknown.column = unknown.trial, SPATIAL_ZERO
    for i in range(len(solver.chain)):
        body = model.bodies[solver.chain[i] - 1]
        if body.unknown >= 0:
            unknown, twist = (
                solver.unknowns[body.unknown],
                multibody.dofs[multibody.links[solver.chain[i]].first_dof].twist,
            )
            rate = Spatial(
                twist.angular * solver.turn_weight, twist.velocity_at(origin) * (1 / solver.length)
            )
            unknown.column = unknown.column.plus(rate, body.gear_ratio * unknown.unit)


def _add_outer(gram: Array[Spatial], column: Spatial) -> None:
    for i, part in enumerate(column):
        gram[i] = gram[i].plus(column, part)


def _clear(gram: Array[Spatial]) -> None:
    for i in range(6):
        gram[i] = SPATIAL_ZERO


def _solve_damped(gram: Array[Spatial], damping: float, right: Spatial) -> Spatial:
    """(G + λ)⁻¹ times a vector, by Gaussian elimination, which needs no pivoting as G + λ is positive."""
    rows = [[*gram[i], part] for i, part in enumerate(right)]
    inverses = []
    for i, row in enumerate(rows):
        inverses.append(1 / (row[i] + damping))
        for j in range(i + 1, 6):
            factor = row[j] * inverses[i]
            rows[j][j:] = [entry - factor * above for entry, above in zip(rows[j][j:], row[j:], strict=True)]
    solution: list[float] = []
    for i in range(5, -1, -1):
        known = sum((entry * x for entry, x in zip(rows[i][i + 1 : 6], solution, strict=True)), start=0.0)
        solution.insert(0, (rows[i][6] - known) * inverses[i])
    return Spatial(Vec3(*solution[:3]), Vec3(*solution[3:]))


@kernel
def _plan_step(solver: IkSolver, damping: float, pull: float) -> None:
    """Find trial values that undo the error, after going the share `pull` of the way back to the start.

    An unknown that would cross a limit stops there, and the others are solved for again.
    """
    for i in range(len(solver.active)):
        solver.unknowns[solver.active[i]].is_held = False
    has_crossed = True
    while has_crossed:
        error, has_crossed = solver.error, False
        _clear(solver.gram)
        for i in range(len(solver.active)):
            unknown = solver.unknowns[solver.active[i]]
            if not unknown.is_held:
                unknown.trial = unknown.value + pull * (unknown.start - unknown.value)
                _add_outer(solver.gram, unknown.column)
            error = error.plus(unknown.column, (unknown.value - unknown.trial) / unknown.unit)
        multipliers = _solve_damped(solver.gram, damping, error)
        for i in range(len(solver.active)):
            unknown = solver.unknowns[solver.active[i]]
            if not unknown.is_held:
                wanted = unknown.trial + unknown.column.dot(multipliers) * unknown.unit
                unknown.trial = clamp(wanted, unknown.low, unknown.high)
                unknown.is_held = unknown.trial != wanted
                has_crossed |= unknown.is_held


def _scale_of(cost: float) -> float:
    """What a change of the squared error is compared with. Far out of reach, it can change but little."""
    return minimum(cost, sqrt(cost))


@kernel
def _descend(solver: IkSolver, iterations: int, stall: float) -> float:
    """Go downhill from the trial values, and give the squared error at the end.

    It stops when three steps in a row each gain less than the share `stall` of that.
    """
    _accept(solver, _try(solver))
    cost, caution, stalls = solver.error.dot(solver.error), double(0.25), 0
    for _ in range(iterations):
        if cost < IK_PRECISION**2 or stalls == 3:
            break
        _plan_step(solver, caution * _scale_of(cost) + IK_LEAST_DAMPING, double(0.0))
        error = _try(solver)
        new_cost = error.dot(error)
        if new_cost < cost:
            stalls = 0 if new_cost < cost - stall * _scale_of(cost) else stalls + 1
            cost, caution = new_cost, caution / 3
            _accept(solver, error)
        else:
            caution *= 10
            stalls = 3 if caution * min(cost, 1.0) > 1 / IK_TOLERANCE else stalls
    return cost


@kernel
def _scatter(solver: IkSolver, restart: int) -> None:
    """Choose trial values around the start. They spread more widely with each restart, up to the limits."""
    spread = double(restart) / IK_WIDENING_RESTARTS
    for i in range(len(solver.active)):
        unknown = solver.unknowns[solver.active[i]]
        span = min(unknown.high - unknown.low, math.tau * unknown.unit) * min(spread, 1.0)
        low = clamp(unknown.start - span / 2, unknown.low, unknown.high - span)
        solver.random = solver.random * LEHMER_FACTOR % LEHMER_MODULUS
        unknown.trial = clamp(low + span * solver.random / LEHMER_MODULUS, unknown.low, unknown.high)


@kernel
def _distance_from_start(solver: IkSolver) -> float:
    """The squared distance of the values from the start, once each angle is in its nearest allowed turn."""
    total = double(0.0)
    for i in range(len(solver.active)):
        unknown = solver.unknowns[solver.active[i]]
        nearest = unknown.value + math.tau * floor((unknown.start - unknown.value) / math.tau + 0.5)
        if unknown.is_periodic and unknown.low <= nearest <= unknown.high:
            unknown.value = nearest
        way = (unknown.value - unknown.start) / unknown.unit
        total += way * way
    return total


@kernel
def _keep(solver: IkSolver) -> None:
    for i in range(len(solver.active)):
        solver.unknowns[solver.active[i]].best = solver.unknowns[solver.active[i]].value


@kernel
def _return_to_best(solver: IkSolver) -> None:
    for i in range(len(solver.active)):
        solver.unknowns[solver.active[i]].trial = solver.unknowns[solver.active[i]].best


@kernel
def _approach_start(solver: IkSolver, cost: float) -> None:
    """Use the freedom that a redundant chain has at a solution, to bring it nearer to the start."""
    distance, pull = _distance_from_start(solver), double(1.0)
    _keep(solver)
    for _ in range(IK_PULLS):
        _plan_step(solver, double(IK_TOLERANCE), pull)
        new_cost = _descend(solver, IK_ITERATIONS, double(IK_STALL))
        new_distance = _distance_from_start(solver)
        is_settled = abs(new_distance - distance) <= distance * IK_TOLERANCE**0.5
        if new_distance < distance and new_cost <= max(cost, IK_PRECISION**2):
            distance = new_distance
            _keep(solver)
        elif not is_settled:
            pull /= 2
            _return_to_best(solver)
            _accept(solver, _try(solver))
        if is_settled:
            break


@kernel
def _solve(solver: IkSolver) -> bool:
    """Find the `best` values for the target, and say whether they reach it."""
    least, solver.random = double(math.inf), LEHMER_FACTOR
    for restart in range(IK_RESTARTS if len(solver.active) else 1):
        _scatter(solver, restart)
        cost = _descend(solver, IK_ITERATIONS, double(IK_STALL))
        # Of two misses that are as near, the earlier one is likely to be nearer to the start.
        if cost + IK_STALL * _scale_of(cost) < least or cost <= IK_TOLERANCE**2:
            least = cost
            _keep(solver)
        if least <= IK_TOLERANCE**2:
            break
    if least > IK_PRECISION**2:  # Go on to the very bottom, which takes long near a singularity.
        _return_to_best(solver)
        least = _descend(solver, 16 * IK_ITERATIONS, double(IK_PRECISION))
    if least > IK_TOLERANCE**2:
        _distance_from_start(solver)
        _keep(solver)
        return False
    _approach_start(solver, least)
    return True


@kernel
def _solve_target(targets: IkTargets, solver: IkSolver, index: int) -> None:
    """Solve one target of the call, and write its results."""
    model, count = solver.model, len(solver.unknowns)
    solver.position = vector_of(targets.positions, index) - solver.multibody.origin
    solver.turn_weight, solver.rotation = select(is_given(targets.rotations), 1.0, 0.0), Quat.of(ZERO, 1.0)
    if is_given(targets.rotations):
        solver.rotation = rotation_of(targets.rotations, index).unit()
    for i in range(count):
        unknown = solver.unknowns[i]
        start = numbers_of(model.values, index)[i] if is_given(model.values) else unknown.present
        unknown.start = unknown.best = clamp(start, unknown.low, unknown.high)
    array_at(Byte, address_of(targets.reached) + index, 1)[0] = _solve(solver)
    positions = array_at(Double, address_of(model.result) + index * count * 8, count)
    for i in range(count):
        body, own = model.bodies[model.listed[i]], solver.unknowns[i]
        geared = solver.unknowns[body.unknown].best * body.gear_ratio + body.gear_offset
        positions[i] = clamp(geared, own.low, own.high)


@kernel
def _solve_shares(targets: IkTargets, start: int, stop: int) -> None:
    model, solver = targets.model, local(IkSolver)
    solver.model, solver.world = model, -1
    address = solver.chain.borrow(lend_memory(model, start, solver.multibody), len(model.bodies))
    solver.active.borrow(solver.unknowns.borrow(address, len(model.listed)), len(model.listed))
    solver.unknowns.resize(len(model.listed))
    for index in range(model.share_start(start), model.share_start(stop)):
        if solver.world != index // targets.per_world:
            solver.world = index // targets.per_world
            load_robot(model, solver.multibody, solver.world)
            _list_unknowns(solver)
            _list_chain(solver)
        _solve_target(targets, solver, index)


class TargetCount(Record, padding=8):
    """How many targets each world has, as an argument."""

    per_world: Long


@kernel
def solve_targets(
    model: RobotModel,
    result: Result,
    reached: Result,
    link: RobotLink,
    count: TargetCount,
    positions: Parameter,
    rotations: Parameter,
    starts: Parameter,
) -> None:
    """Give the joints' positions for the model's range of targets, and whether they reach each."""
    model.result, model.link, model.values, targets = result, link, starts, local(IkTargets)
    targets.model, targets.reached, targets.per_world = model, reached, count.per_world
    targets.positions, targets.rotations = positions, rotations
    parallel(model.thread_pool, _solve_shares, targets, model.shares, 1)
