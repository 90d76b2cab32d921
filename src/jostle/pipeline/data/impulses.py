"""What the solver found for each contact and each joint."""

from typing import Annotated

from jostle.geometry.joint_axes import AXES, DISTANCE
from jostle.math import Vec3
from jostle.native import Array, Record
from jostle.state.schema.joint import DRIVE_ROWS


class ContactImpulse(Record):
    """What the solver found for a manifold."""

    impulse: Vec3  # on b, over the whole step
    gap: float  # m, of its nearest point; at most 0 if it pushed, and FAR if the solver never saw it


class JointResult(Record):
    """What the solver found for a joint."""

    force: Vec3
    solved: int  # 1 if it took part in this step
    torque: Vec3
    member: int  # its index among the joints of its cluster, or −1
    angles: Vec3
    stiffness: float  # This and all after the next are as in `JointState`.
    efforts: Annotated[Array[float], AXES]  # at first the users', to which its motors' are added
    slack: Annotated[Array[float], 4]
    lock_forces: Annotated[Array[float], DISTANCE]
    busy_time: float
    drive_forces: Annotated[Array[float], AXES * DRIVE_ROWS]


class StepImpulses(Record):
    """The results of the solver. Each array ends with one more item, to which spare lanes write."""

    contacts: Array[ContactImpulse]  # by manifold
    joints: Array[JointResult]  # by row of the joint table
    solid_manifolds: int  # how many the solver was given, those that its clusters take included
