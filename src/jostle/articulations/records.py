"""Links and their degrees of freedom."""

from typing import Annotated

import numpy as np

from jostle.math import Mat3, Point, Quat, Vec3
from jostle.math.spatial import Spatial
from jostle.native import Array, Double, Record

SpatialVector = Annotated[Spatial, np.float64]  # A field with one of these types holds float64.
Orientation = Annotated[Quat, np.float64]
Tensor = Annotated[Mat3, np.float64]

GROUND_LINK = 0  # It stands for the world, and is the parent of a root that floats.


class Dof(Record):
    """A degree of freedom: a slide along one axis of a joint's frame b, or a turn about it."""

    twist: SpatialVector  # S: what a unit of its speed adds to the twist of its link
    reaction: SpatialVector  # U / D: the impulse on its parent that a unit impulse along it takes back
    scale: Double  # 1 / √D, where D is all the inertia that it meets while its parent is held
    position: Double  # m or rad; of a turn, only if the joint has no other
    speed: Double
    change: Double  # of the speed, in the last solve
    impulse: Double  # along it, for the next solve
    armature: Double
    axis: int  # X to RZ
    parent: int  # the next degree of freedom on the way to the root, or −1


class TreeLink(Record):
    """A body, with the joint by which it hangs from its parent."""

    row: int  # in the body table
    joint: int  # its row in the joint table, or −1
    parent: int  # an earlier link; −1 if the motion of this one is given, as that of a kinematic base is
    first_dof: int
    stop_dof: int
    last_dof: int  # the nearest degree of freedom that moves it, or −1
    sign: Double  # 1 if it is the joint's body a, and −1 if it is b

    # What holds while it moves. Anchors are from the centers of mass, and like frames in body axes.
    mass: Double
    body_inertia: Tensor
    anchor: Point
    frame: Orientation
    parent_anchor: Point
    parent_frame: Orientation

    # Its joint's coordinates, as in a `JointPose`.
    offset: Point
    joint_rotation: Orientation

    # What follows from the coordinates and their speeds.
    center: Point  # of mass
    rotation: Orientation
    pivot: Point  # the anchor on the joint's body a
    inertia: Tensor  # about the center, in world axes
    twist: SpatialVector

    # The Newton-Euler pass.
    mean_twist: SpatialVector  # at the speeds that the pass was given
    bias: SpatialVector  # J̇ q̇: the rate of change of that twist, if those speeds stayed as they are

    # The articulated-body algorithm.
    impulse: SpatialVector  # on it, for the next solve
    passed: SpatialVector  # what its children pass on to it
    change: SpatialVector  # of its twist, in the last solve
    articulated_inertia: Annotated[Array[SpatialVector], 6]  # by columns

    def momentum(self, twist: Spatial) -> Spatial:
        """Its spatial inertia times a twist."""
        linear = twist.velocity_at(self.center) * self.mass
        return Spatial.wrench(self.inertia.apply(twist.angular), linear, self.center)

    def point(self, local: Vec3) -> Vec3:
        """Where a point is that is given from its center, in its axes."""
        return self.center + self.rotation.rotate(local)


class Multibody(Record):
    """Some trees. Its owner gives the arrays room: six degrees of freedom are the most that a link has."""

    origin: Point  # in the world; all points, twists and wrenches are about it
    links: Array[TreeLink]  # each after its parent
    dofs: Array[Dof]
    velocities: Array[Double]  # u, by degree of freedom: see `articulated_body.py`
