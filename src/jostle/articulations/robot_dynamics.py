"""The kernels for a robot's Jacobian, its mass matrix and its inverse dynamics, in every world of a store."""

from collections.abc import Callable

from jostle.articulations.articulated_body import articulated_momentum, attach, detach
from jostle.articulations.newton_euler import find_bias, inertial_wrench
from jostle.articulations.records import Multibody, TreeLink
from jostle.articulations.robot_model import (
    ModelBody,
    RobotLink,
    RobotModel,
    lend_memory,
    load_robot,
    origin_of,
)
from jostle.geometry.joint_axes import RX
from jostle.math import ZERO, cross
from jostle.math.spatial import Spatial
from jostle.native import Array, Double, address_of, double, kernel, local, parallel
from jostle.native.runtime.calls import Result, array_at
from jostle.state.edit.arguments import numbers_of
from jostle.state.storage.editor import Parameter


def _result_of(model: RobotModel, world: int, count: int) -> Array[float]:
    """A world's part of the call's result, which starts as zeros."""
    return array_at(Double, address_of(model.result) + world * count * 8, count)


@kernel
def _each_world(
    model: RobotModel, start: int, stop: int, work: Callable[[RobotModel, Multibody, int], None]
) -> None:
    """Load the robot of each world in a range of shares, and do some work on it."""
    multibody = local(Multibody)
    lend_memory(model, start, multibody)
    for world in range(model.share_start(start), model.share_start(stop)):
        load_robot(model, multibody, world)
        work(model, multibody, world)


@kernel
def _fill_jacobian(model: RobotModel, multibody: Multibody, world: int) -> None:
    """Each degree of freedom on the way to the root adds its twist, at the link's origin, to its column."""
    jacobian, width, index = _result_of(model, world, 6 * model.columns), model.columns, model.link.link
    origin = origin_of(multibody.links[index], model)
    while index > 0:
        link, body = multibody.links[index], model.bodies[index - 1]
        for i in range(link.first_dof, link.stop_dof):
            twist, column = multibody.dofs[i].twist * body.ratio, body.columns[multibody.dofs[i].axis]
            for axis in range(3 if column >= 0 else 0):
                jacobian[axis * width + column] += twist.velocity_at(origin)[axis]
                jacobian[(axis + 3) * width + column] += twist.angular[axis]
        index = link.parent


@kernel
def _add_inertias(
    model: RobotModel, multibody: Multibody, index: int, dof: int, matrix: Array[float]
) -> None:
    """Add the entries Sⱼ · I Sᵢ of one degree of freedom i, for each j from it to the root."""
    width, body = model.columns, model.bodies[index - 1]
    column = body.columns[multibody.dofs[dof].axis]
    if column < 0:
        return
    momentum = articulated_momentum(multibody.links[index], multibody.dofs[dof].twist) * body.ratio
    own = multibody.dofs[dof].twist.dot(momentum) + multibody.dofs[dof].armature * body.ratio
    matrix[column * width + column] += own * body.ratio
    while index > 0:
        link, body = multibody.links[index], model.bodies[index - 1]
        for j in range(link.first_dof, min(link.stop_dof, dof)):
            other, entry = (
                body.columns[multibody.dofs[j].axis],
                multibody.dofs[j].twist.dot(momentum) * body.ratio,
            )
            if other >= 0:
                matrix[column * width + other] += entry
                matrix[other * width + column] += entry
        index = link.parent


@kernel
def _fill_mass_matrix(model: RobotModel, multibody: Multibody, world: int) -> None:
    """The composite-rigid-body algorithm: each joint moves all that lies beyond it as one body."""
    links, matrix = multibody.links, _result_of(model, world, model.columns * model.columns)
    for index in range(1, len(links)):
        if links[index].parent >= 0:
            detach(links[index])
    for index in range(len(links) - 1, 0, -1):
        link = links[index]
        for dof in range(link.first_dof, link.stop_dof):
            _add_inertias(model, multibody, index, dof, matrix)
        if link.parent > 0 and links[link.parent].parent >= 0:
            attach(link, links[link.parent])


@kernel
def _accelerate(multibody: Multibody, link: TreeLink, body: ModelBody, accelerations: Array[float]) -> None:
    """Set the `change` of a link's speeds and twist to their rates, apart from its bias."""
    parent = multibody.links[link.parent]
    # A ball's columns are in world axes, while its degrees of freedom turn with the parent.
    drift = cross(parent.twist.angular, link.twist.angular) if body.is_ball else double(ZERO)
    link.change = parent.change
    for i in range(link.first_dof, link.stop_dof):
        dof = multibody.dofs[i]
        if body.columns[dof.axis] >= 0:
            dof.change = accelerations[body.columns[dof.axis]] * body.ratio - drift[dof.axis - RX]
        link.change = link.change.plus(dof.twist, dof.change)


@kernel
def _fill_efforts(model: RobotModel, multibody: Multibody, world: int) -> None:
    """The recursive Newton-Euler algorithm: accelerations pass outward, and the wrenches for them inward."""
    links, efforts, state = multibody.links, _result_of(model, world, model.columns), model.state
    for index in range(1, len(links)):
        link = links[index]
        find_bias(multibody, link, double(0.0))
        if link.parent >= 0:
            _accelerate(multibody, link, model.bodies[index - 1], numbers_of(model.values, world))
            weight = double(state.worlds[world].gravity) * (link.mass * state.bodies[link.row].gravity_scale)
            link.impulse = inertial_wrench(link, link.change + link.bias)
            link.impulse -= Spatial.wrench(double(ZERO), weight, link.center)
    for index in range(len(links) - 1, 0, -1):
        link, body = links[index], model.bodies[index - 1]
        for i in range(link.first_dof, link.stop_dof):
            dof = multibody.dofs[i]
            if body.columns[dof.axis] >= 0:
                effort = dof.twist.dot(link.impulse) + dof.armature * dof.change
                efforts[body.columns[dof.axis]] += effort * body.ratio
        if link.parent > 0:
            links[link.parent].impulse += link.impulse


@kernel
def _jacobians(model: RobotModel, start: int, stop: int) -> None:
    _each_world(model, start, stop, _fill_jacobian)


@kernel
def _mass_matrices(model: RobotModel, start: int, stop: int) -> None:
    _each_world(model, start, stop, _fill_mass_matrix)


@kernel
def _efforts(model: RobotModel, start: int, stop: int) -> None:
    _each_world(model, start, stop, _fill_efforts)


@kernel
def find_jacobians(model: RobotModel, result: Result, link: RobotLink) -> None:
    """Give the Jacobian of a link in each world."""
    model.result, model.link = result, link
    parallel(model.thread_pool, _jacobians, model, model.shares, 1)


@kernel
def find_mass_matrices(model: RobotModel, result: Result) -> None:
    """Give the mass matrix in each world."""
    model.result = result
    parallel(model.thread_pool, _mass_matrices, model, model.shares, 1)


@kernel
def find_efforts(model: RobotModel, result: Result, accelerations: Parameter) -> None:
    """Give the efforts that some accelerations of the columns need in each world."""
    model.result, model.values = result, accelerations
    parallel(model.thread_pool, _efforts, model, model.shares, 1)
