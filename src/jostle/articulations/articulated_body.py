"""Featherstone's articulated-body algorithm, which finds how trees answer impulses in linear time.

It factors the inverse of the mass matrix as M⁻¹ = R Rᵀ. The pass from the leaves inward multiplies impulses
by Rᵀ, which gives `Multibody.velocities` u. The pass outward multiplies u by R, which gives the changes of
speed. In terms of u every degree of freedom has a unit mass, and none is coupled to another.
"""

from jostle.articulations.records import Dof, Multibody, TreeLink
from jostle.constants import WEAKEST_DOF
from jostle.math import UNIT_AXES, ZERO
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import double, kernel, maximum, sqrt


def detach(link: TreeLink) -> None:
    """Reset a link's articulated inertia to that of its body alone."""
    units = [Spatial(axis, ZERO) for axis in UNIT_AXES] + [Spatial(ZERO, axis) for axis in UNIT_AXES]
    for i, column in enumerate([link.momentum(unit) for unit in units]):
        link.articulated_inertia[i] = column


def articulated_momentum(link: TreeLink, twist: Spatial) -> Spatial:
    """U: the impulse that gives a link a twist, while all that hangs from it follows as it will."""
    total = double(SPATIAL_ZERO)
    for i, part in enumerate(twist):
        total = total.plus(link.articulated_inertia[i], part) if i else link.articulated_inertia[i] * part
    return total


def eliminate(link: TreeLink, dof: Dof, momentum: Spatial, added: float) -> None:
    """Set a degree of freedom free, which takes U Uᵀ / D out of its link's articulated inertia.

    `momentum` is its U. `added` is inertia that it alone meets, such as its armature.
    """
    # Where axes line up, as in a gimbal lock, nothing but rounding would be left of the inertia.
    inverse = 1 / maximum(dof.twist.dot(momentum) + added, WEAKEST_DOF * link.mass)
    reaction = momentum * inverse
    columns = [link.articulated_inertia[i].plus(reaction, -part) for i, part in enumerate(momentum)]
    dof.reaction, dof.scale = reaction, sqrt(inverse)
    for i, column in enumerate(columns):
        link.articulated_inertia[i] = column


def attach(link: TreeLink, parent: TreeLink) -> None:
    """Add what is left of a link's articulated inertia to its parent's."""
    for i, column in enumerate(
        [parent.articulated_inertia[i] + link.articulated_inertia[i] for i in range(6)]
    ):
        parent.articulated_inertia[i] = column


@kernel
def pass_inward(multibody: Multibody) -> None:
    """Turn the impulses on the links and along the degrees of freedom into `velocities`."""
    links = multibody.links
    for i in range(len(links) - 1, 0, -1):
        link = links[i]
        impulse, link.passed = link.impulse + link.passed, SPATIAL_ZERO
        for index in range(link.stop_dof - 1, link.first_dof - 1, -1):
            dof = multibody.dofs[index]
            along = dof.impulse + dof.twist.dot(impulse)
            multibody.velocities[index], impulse = along * dof.scale, impulse.plus(dof.reaction, -along)
        if link.parent > 0:
            links[link.parent].passed += impulse


@kernel
def pass_outward(multibody: Multibody) -> None:
    """Turn `velocities` into the `change` of each speed and each twist."""
    links = multibody.links
    for i in range(1, len(links)):
        link = links[i]
        change = links[max(link.parent, 0)].change
        for index in range(link.first_dof, link.stop_dof):
            dof = multibody.dofs[index]
            dof.change = multibody.velocities[index] * dof.scale - dof.reaction.dot(change)
            change = change.plus(dof.twist, dof.change)
        link.change = change
