"""Forward kinematics: from the joints' coordinates and speeds to the links' poses and twists."""

from jostle.articulations.records import Multibody, TreeLink
from jostle.geometry.joint_axes import RX
from jostle.math import UNIT_AXES, ZERO, Quat
from jostle.math.spatial import Spatial
from jostle.native import Array, Double, double, kernel


@kernel
def place_link(multibody: Multibody, link: TreeLink) -> None:
    """Find a link's pose, inertia and twist from those of its parent."""
    parent = multibody.links[link.parent]
    anchor, frame = parent.point(link.parent_anchor), parent.rotation * link.parent_frame
    if link.sign > 0:
        axes, frame = frame.axes(), frame * link.joint_rotation
        anchor = pivot = anchor + axes.apply(link.offset)
    else:
        frame = frame * link.joint_rotation.inverse()
        axes = frame.axes()
        anchor, pivot = anchor - axes.apply(link.offset), anchor
    rotation = frame * link.frame.inverse()
    own = rotation.axes()
    link.rotation, link.center, link.pivot = rotation, anchor - own.apply(link.anchor), pivot
    link.inertia = own.times(link.body_inertia).times(own.transposed())

    twist, zero = parent.twist, double(ZERO)
    for index in range(link.first_dof, link.stop_dof):
        dof = multibody.dofs[index]
        if dof.axis < RX:
            dof.twist = Spatial(zero, axes[dof.axis] * link.sign)
        else:
            dof.twist = Spatial.twist(axes[dof.axis - RX] * link.sign, zero, pivot)
        twist = twist.plus(dof.twist, dof.speed)
    link.twist = twist


@kernel
def move_joint(multibody: Multibody, link: TreeLink, travels: Array[Double]) -> None:
    """Move a link's joint by so many m or rad along each degree of freedom. `place_link` must follow."""
    turn = double(ZERO)
    for index in range(link.first_dof, link.stop_dof):
        dof = multibody.dofs[index]
        travel = travels[index]
        dof.position += travel
        if dof.axis < RX:
            link.offset = link.offset.plus(UNIT_AXES[dof.axis], travel)
        else:
            turn = turn.plus(UNIT_AXES[dof.axis - RX], travel)
    link.joint_rotation = Quat.from_turn(turn) * link.joint_rotation
