"""Joints as the solver holds them, in blocks of lanes."""

import enum
from collections.abc import Iterable
from typing import Annotated

from jostle.geometry.joint_axes import AXES, DISTANCE, RX, RZ, SWING, X, is_linear
from jostle.math import Mat3, Quat, Vec3
from jostle.native import Array, LazyKernel, Record, select
from jostle.pipeline.solver.body_pair import BodyIndices
from jostle.state.schema.joint import DRIVE_ROWS, Axis, JointState


class JointPattern(enum.Enum):
    """The axes that a block of joints may lock or drive. Each pattern is compiled apart.

    A value lists the axes that may be locked, and then those that may be driven. `geometry/joint_axes.py`
    numbers the axes: three linear ones, three angular ones from `RX` on, the distance and the swing. `SOCKET`
    is a ball joint that may have limits or motors on its twist and its swing.
    """

    BALL = range(RX), ()
    HINGE = range(RZ), (RZ,)
    SOCKET = range(RX), (RZ, SWING)
    GENERIC = range(DISTANCE), range(AXES)

    def __init__(self, locked: Iterable[int], driven: Iterable[int]) -> None:
        self.locked, self.driven = tuple(locked), tuple(driven)
        self.pinned = X not in self.driven  # all linear axes are locked, so they may as well be the world's

    @property
    def index(self) -> int:
        return PATTERNS.index(self)

    @property
    def axes(self) -> list[int]:
        return sorted({*self.locked, *self.driven})

    @property
    def turns(self) -> bool:
        """Whether it has any axis that depends on the frames, and not just on the anchors."""
        return not all(map(is_linear, self.axes))


BALL, HINGE, SOCKET, GENERIC = PATTERNS = tuple(JointPattern)
PATTERN_COUNT = len(PATTERNS)


def pattern_of(joint: JointState) -> int:
    """The index of the smallest pattern that fits."""
    index = GENERIC.index
    for pattern in SOCKET, HINGE, BALL:
        locked, driven = (sum(1 << axis for axis in axes) for axes in (pattern.locked, pattern.driven))
        index = select((joint.locked == locked) & (joint.driven & ~driven == 0), pattern.index, index)
    return index


class JointBody(Record, padding=4):
    """One of a joint's bodies at the start of the step, as in `StepBody`."""

    inverse_mass: Vec3
    inverse_inertia_root: Mat3
    turn_rate: Vec3
    angular_velocity: Vec3
    arm: Vec3  # from the center of mass to the anchor
    arm_now: Vec3  # only for a block of ball joints, like the next
    mass_sensitivity: float  # 1/m²; this × the anchor's swing² bounds how wrong the masses from the start are


class AxisRow(Record, padding=4):
    """The row of one of a joint's eight coordinates."""

    angular_a: Vec3  # as in a contact's row, but negated for b: a joint measures a from b
    angular_b: Vec3
    speed: float
    value: float  # the coordinate; for a locked axis, its error
    impulse: float  # of one substep, from the lock or from all the rows of its drive
    effective_mass: float  # with the earlier locked axes held; 0 unless this one is locked
    factors: Annotated[Array[float], DISTANCE]  # its row of L, in the locked axes' K = L D Lᵀ
    direction: Vec3


class Drive(Record, padding=4):
    """The limit, motor, friction and drag of one axis."""

    axis: Axis
    effective_mass: float  # with all the locked axes held; 0 unless this one is driven
    inertia: float  # what the axis has to move, to scale its gains by
    start: float  # the coordinate when the step began
    effort: float
    exerted: float  # the impulse of its motor over the finished substeps
    impulses: Annotated[Array[float], DRIVE_ROWS]


class JointConstraint(Record, padding=4):
    """A joint that is ready to solve. A block of ball joints has room only up to their three rows."""

    indices: BodyIndices
    a: JointBody
    b: JointBody
    offset: Vec3  # from b's anchor to a's, at the start of the step
    velocity: Vec3  # of a's center of mass relative to b's, likewise
    force: Vec3  # the impulses of the finished substeps
    max_impulse: float  # the most that it can bear in a step
    slack: Annotated[Array[float], 4]  # m, along each linear axis and the distance: see `slack.py`
    lock_bias_rate: float  # as in `Softness`, for its locked axes
    lock_mass_scale: float
    redirection: Mat3  # what turns the last substep's impulses from the old rows to the new ones
    rows: Annotated[Array[AxisRow], AXES]
    torque: Vec3
    max_angular_impulse: float
    frame_a: Quat  # in the world, at the start of the step
    frame_b: Quat
    angles: Vec3
    distance_axes: Vec3
    swing_axes: Vec3
    locked: int  # a bit for each axis, as in the next
    driven: int
    drive_bias_rate: float  # as in `Softness`, for its hard limits and motors
    drive_gain: float
    has_ball_motor: int  # This and the next are as in `JointState`, and only for the generic pattern.
    ball_target: Quat
    drives: Annotated[Array[Drive], AXES]


class JointSolver(Record):
    """The lazy kernels of the joints, and what is known of all joints together."""

    solve_blocks: Annotated[Array[LazyKernel], PATTERN_COUNT]
    list_joints: LazyKernel
    has_drives: bool  # Some joint has an axis that is neither locked nor free.
