"""Solves the rows of a tree of joints directly, in time linear in their number, in float64.

From the leaves inward, each row is eliminated into the inverse inertia of the body that it hangs on, just
as a Kalman filter takes in a measurement. From the root outward, each row's impulse is then corrected for
the rows that came after it.
"""

from jostle.math import UNIT_AXES, ZERO, Vec3, dot
from jostle.native import Array, double, kernel, maximum
from jostle.pipeline.solver.joints.records import JointTree, LinkJacobian, TreeLink, TreeRow
from jostle.pipeline.solver.records import Solver

Six = tuple[Vec3, Vec3]  # a linear and an angular part
CHILD, PARENT = 0, 2  # where each begins in a `LinkJacobian`


def _six(vector: LinkJacobian, at: int) -> Six:
    """The linear and the angular part for the `CHILD` or the `PARENT`."""
    return vector.parts[at], vector.parts[at + 1]


def _dot(a: Six, b: Six | Array[Vec3]) -> float:
    return dot(a[0], b[0]) + dot(a[1], b[1])


def _add(target: Array[Vec3], at: int, vector: Six, factor: float) -> None:
    for i in range(2):
        target[at + i] = target[at + i].plus(vector[i], factor)


def _respond(row: TreeRow, link: TreeLink, at: int) -> None:
    """Find one body's part of the row's response, before the joint's other rows are held."""
    linear = angular = ZERO
    for k, factor in enumerate((*row.jacobian.parts[at], *row.jacobian.parts[at + 1])):
        linear = linear.plus(link.articulated_inverse_inertia[2 * k], factor)
        angular = angular.plus(link.articulated_inverse_inertia[2 * k + 1], factor)
    row.response.parts[at], row.response.parts[at + 1] = linear, angular


def _along(row: TreeRow, vector: LinkJacobian) -> float:
    """The dot product of a row's Jacobian and a vector."""
    return _dot(_six(row.jacobian, CHILD), _six(vector, CHILD)) + _dot(
        _six(row.jacobian, PARENT), _six(vector, PARENT)
    )


def _stiffen(link: TreeLink, response: Six, mass: float) -> None:
    """Take a held row's share out of a body's articulated inverse inertia."""
    for k, factor in enumerate((*response[0], *response[1])):
        _add(link.articulated_inverse_inertia, 2 * k, response, -mass * factor)


def bare_inverse_inertia(solver: Solver, link: TreeLink) -> Six:
    """The diagonal of the child's own inverse inertia.

    A light link under great tension flutters faster than the substeps, unless it is made slower to turn.
    """
    return double(solver.dynamics.bodies[link.slot].inverse_mass), double(
        ZERO.padded(1 / maximum(link.geometric_stiffness, 1.0))
    )


def detach(solver: Solver, link: TreeLink) -> None:
    """Reset a link's articulated inverse inertia to that of its body alone."""
    for half, diagonal in enumerate(bare_inverse_inertia(solver, link)):
        for k, unit in enumerate(UNIT_AXES):
            link.articulated_inverse_inertia[6 * half + 2 * k + half] = diagonal * unit
            link.articulated_inverse_inertia[6 * half + 2 * k + 1 - half] = ZERO


@kernel
def eliminate(links: Array[TreeLink], link: TreeLink, parent: int) -> None:
    """Fold a link into its parent's articulated inverse inertia.

    With a `parent` of −1, the rows' pivots are found as if the parent could not move.
    """
    for i in range(link.count):
        row = link.rows[i]
        _respond(row, link, CHILD)
        if parent >= 0:
            _respond(row, links[parent], PARENT)
        else:
            row.response.parts[PARENT], row.response.parts[PARENT + 1] = ZERO, ZERO
        for j in range(i):
            held = link.rows[j]
            share = -held.effective_mass * _along(row, held.response)
            _add(row.response.parts, CHILD, _six(held.response, CHILD), share)
            _add(row.response.parts, PARENT, _six(held.response, PARENT), share)
        row.pivot = max(_along(row, row.response), 0.0)
        row.give = 1 / (1 + row.gain * row.pivot)
    for i in range(link.count if parent >= 0 else 0):
        _stiffen(links[parent], _six(link.rows[i].response, PARENT), link.rows[i].effective_mass)


@kernel
def substitute(solver: Solver, tree: JointTree, weight: float) -> None:
    """Find each row's impulse and final speed, by a pass inward and then a pass outward.

    `weight` scales the velocities and the rows' forces. It is 1 for the real solve, and 0 to find how the
    tree answers the `extra` impulses alone.
    """
    links = solver.joints.links
    for index in range(tree.first, tree.stop):
        link, solver_body = links[index], solver.dynamics.solver_bodies[links[index].slot]
        link.velocity[0] = solver_body.velocity * weight
        link.velocity[1] = solver_body.angular_velocity * weight
        link.pushed[0], link.pushed[1] = ZERO, ZERO
    for index in range(tree.stop - 1, tree.first - 1, -1):
        link = links[index]
        parent = links[link.parent if link.parent >= 0 else index]  # with none, the row's parent half is zero
        for i in range(link.count):
            row = link.rows[i]
            speed = _dot(_six(row.jacobian, CHILD), link.velocity) + _dot(
                _six(row.jacobian, PARENT), parent.velocity
            )
            row.speed = speed + row.coasting * weight
            row.impulse = (row.force * weight + row.extra - row.gain * row.speed) * row.give
            _add(link.velocity, 0, _six(row.response, CHILD), row.impulse)
            _add(parent.velocity, 0, _six(row.response, PARENT), row.impulse)
    for index in range(tree.first, tree.stop):
        link = links[index]
        parent = links[link.parent if link.parent >= 0 else index]
        for i in range(link.count - 1, -1, -1):
            row = link.rows[i]
            later = _dot(_six(row.response, CHILD), link.pushed) + _dot(
                _six(row.response, PARENT), parent.pushed
            )
            row.impulse -= row.effective_mass * later
            row.speed += later + row.pivot * row.impulse
            _add(link.pushed, 0, _six(row.jacobian, CHILD), row.impulse)
            _add(parent.pushed, 0, _six(row.jacobian, PARENT), row.impulse)
