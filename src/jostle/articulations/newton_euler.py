"""The outward half of the recursive Newton-Euler algorithm: the forces that motion alone calls for."""

from jostle.articulations.records import Multibody, TreeLink
from jostle.geometry.joint_axes import RX
from jostle.math import ZERO, Vec3, cross
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import double, kernel


@kernel
def find_bias(multibody: Multibody, link: TreeLink, share: float) -> None:
    """Find a link's `mean_twist` and `bias`, after its parent's.

    Each speed is taken with a share of its `change` added. A link whose motion is given does not accelerate.
    """
    if link.parent < 0:
        twist = link.mean_twist = link.twist
        link.bias = Spatial(ZERO, cross(twist.velocity_at(link.center), twist.angular))
        return
    parent, slide, turn = multibody.links[link.parent], double(ZERO), double(SPATIAL_ZERO)
    for index in range(link.first_dof, link.stop_dof):
        dof = multibody.dofs[index]
        speed = dof.speed + share * dof.change
        if dof.axis < RX:
            slide = slide.plus(dof.twist.linear, speed)
        else:
            turn = turn.plus(dof.twist, speed)

    # The joint's axes are fixed in b, and its turns are about an anchor that its slides carry along.
    relative = Spatial(turn.angular, turn.linear + slide)
    bias = parent.bias + parent.mean_twist.cross(relative)
    link.bias = Spatial(bias.angular, bias.linear.plus(cross(slide, turn.angular), link.sign))
    link.mean_twist = parent.mean_twist + relative


def center_acceleration(link: TreeLink, acceleration: Spatial) -> Vec3:
    """The acceleration of a link's center, given the rate of change of its twist."""
    twist = link.mean_twist
    return acceleration.velocity_at(link.center) + cross(twist.angular, twist.velocity_at(link.center))


def inertial_wrench(link: TreeLink, acceleration: Spatial) -> Spatial:
    """The wrench that a link needs for an acceleration: F = m a, and T = I α + ω × I ω."""
    spin = link.mean_twist.angular
    torque = link.inertia.apply(acceleration.angular) + cross(spin, link.inertia.apply(spin))
    return Spatial.wrench(torque, center_acceleration(link, acceleration) * link.mass, link.center)
