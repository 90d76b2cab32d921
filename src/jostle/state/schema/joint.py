"""Declares the joint table, and the efforts, couplings and tendons that act on joints.

Every kind of joint is the same record: a frame on each body, and eight coordinates of one frame relative to
the other. Each coordinate has an `Axis`, which holds its limit, motor, friction and drag.
"""

from typing import Annotated, Any

import numpy as np

from jostle.constants import FAR
from jostle.geometry.joint_axes import AXES, DISTANCE, RX
from jostle.math import Point, Quat, Vec3
from jostle.native import Array, Byte, Long, Record, clamp, select
from jostle.state.schema import rules
from jostle.state.schema.component import component, declared

JOINT_KINDS = ("fixed", "ball", "hinge", "slider", "distance", "spring", "generic")
BALL_KIND = JOINT_KINDS.index("ball")

# The constraint rows of an axis that is not locked: drag with effort, the motor, friction and the limit.
DRIVE_ROWS = 4
LOCKABLE_AXIS_BITS = (1 << DISTANCE) - 1  # in `locked`: x, y, z, rx, ry and rz, but not distance or swing

BALL_AXIS_BITS = 0b111  # those that a ball joint locks
# The kinds of motor. Those that hold a speed or a position are as hard as `max_force` allows.
NO_MOTOR, SPEED_MOTOR, POSITION_MOTOR = range(3)
FORCE_SPRING, ACCELERATION_SPRING = 3, 4  # the gains of the second are multiplied by the axis's mass


class Axis(Record, padding=4):
    """What acts along one of a joint's coordinates. Units are m and N, or rad and N m."""

    low: float  # −inf for no limit
    high: float
    limit_stiffness: float  # inf for a hard limit
    limit_damping: float
    motor: int
    target: float
    target_velocity: float
    max_force: float
    stiffness: float
    damping: float  # negative for critical damping
    friction: float  # a dry force against any motion
    drag: float  # a force against the speed, for each unit of it
    max_velocity: float  # beyond which the motor does not drive it; inf for no bound
    armature: float  # kg or kg m² that only this axis has to move, as of a geared rotor
    # With an impedance d above 0, a soft limit is like MuJoCo's. Its stiffness and damping are for each unit
    # of inertia, and it takes over the share d of the acceleration. That share fades in over `limit_width`.
    limit_impedance: float
    limit_width: float
    limit_inertia: float  # that inertia, in kg or kg m²; 0 for what the axis has to move at the time

    @property
    def has_limit(self) -> bool:
        return (self.low > -FAR) | (self.high < FAR)


class JointState(Record, padding=64):
    """One row of the joint table. What every step reads or writes fills its first cache line."""

    force: Vec3  # on a, in world axes: the mean over the last step
    a: int  # rows of the body table
    torque: Vec3  # about a's anchor
    b: int  # −1 for the world
    angles: Vec3  # rx, ry, rz after the last step, unwrapped: they count the whole turns
    locked: int  # a bit for each of the first six axes whose limits are hard and equal
    driven: int  # a bit for each other axis with a limit, motor, friction, drag, effort or coupling
    break_force: float = component(np.inf, rules.CAP, "A greater force, in N, breaks it.")
    break_torque: float = component(np.inf, rules.CAP, "A greater torque, in N m, breaks it.")
    alive: bool
    broken: bool  # set by a step; such a joint does nothing, and Python then removes it
    collide: bool = component(False, rules.FLAG, "Whether its two bodies collide with each other.")
    exact: bool = component(False, rules.FLAG, "Whether it is in reduced coordinates, and so cannot open.")
    lock_forces: Annotated[Array[float], DISTANCE]  # along its locked axes in the last substep, if `is_warm`
    slack: Annotated[Array[float], 4]  # m along x, y, z and the distance, by which it is longer for the while
    stiffness: float  # 1/s²; that of the last step, for each unit of mass
    busy_time: float  # s for which it still takes all the substeps
    is_warm: bool  # The last step had `warm_start`.
    efforts: Annotated[Array[float], AXES]  # of motors, efforts and actuators: the mean over the last step
    anchor_a: Point  # from the body's origin, in its axes
    anchor_b: Point
    frame_a: Quat  # in the body's axes
    frame_b: Quat
    distance_axes: Vec3  # 1 for each axis that counts toward DISTANCE, else 0
    swing_axes: Vec3  # 1 for each axis that counts toward SWING
    main_axis: int  # the one that `position` reads, and efforts and couplings act on; −1 if there is none
    id: Long
    birth: Long  # tells apart the joints that have had one id, before and after a restore
    effort_bit: int  # the bits that `driven` has only while an effort on their axis lasts
    axes: Annotated[Array[Axis], AXES]
    drive_forces: Annotated[
        Array[float], AXES * DRIVE_ROWS
    ]  # like `lock_forces`, for each row of the other axes
    kind: Byte  # an index into JOINT_KINDS

    @property
    def has_ball_motor(self) -> bool:
        """Whether the motors of its three turns are one, whose three targets are a rotation vector in frame
        b.
        """
        return (self.kind == BALL_KIND) & (self.axes[RX].motor > SPEED_MOTOR)

    @property
    def ball_target(self) -> Quat:
        """The rotation of frame a in frame b that such a motor heads for."""
        return Quat.from_turn(Vec3(*(self.axes[axis].target for axis in range(RX, DISTANCE))))


JOINT_COMPONENTS = declared(
    JointState, name=component("", rules.TEXT, "A string of the user's, by which `World.joint` finds it.")
)


class Effort(Record):
    """A force or torque along an axis of a joint, for some more steps."""

    row: int
    steps: int
    value: float
    along: int  # 0 for the main axis, and else 1 + the axis


def chosen_axis(main_axis: Any, along: Any) -> Any:
    """The axis that an `along` stands for, or −1 if that is the main axis and there is none."""
    return select(along > 0, along - 1, main_axis)


class Coupling(Record):
    """Along their main axes, follower = ratio × leader + offset."""

    follower: int  # rows of the joint table
    leader: int
    ratio: float
    offset: float


class TendonTerm(Record):
    """One joint of a *tendon*, which is a sum L = Σ coefficient × position over some joints.

    A tendon is a run of these records, and its first one says what acts on L. That is the force
    gain × control + bias · (1, L, L′), and hard limits. So one record is an actuator or a spring on a joint.
    """

    row: int  # of the joint table
    coefficient: float
    terms: int  # how many records the run has; 0 in all but its first
    actuator: int  # its place in `Robot.control`; −1 if it is passive, and so counts toward no effort
    control: float
    min_control: float  # These bound the control as it is used. −inf or inf is no bound, as in the next four.
    max_control: float
    min_force: float
    max_force: float
    low: float  # of L
    high: float
    gain: float
    bias: Vec3

    def force_at(self, length: float) -> float:
        """The force at rest and before its bounds."""
        control = clamp(self.control, self.min_control, self.max_control)
        return self.gain * control + self.bias.x + self.bias.y * length
