"""Joints as the solver holds them: in blocks of lanes, or singly in exact trees and couplings."""

import enum
from collections.abc import Iterable
from typing import Annotated

from jostle.geometry.joint_axes import AXES, DISTANCE, RX, RZ, SWING, X, is_linear
from jostle.math import Mat3, Point, Quat, Vec3
from jostle.native import Array, Double, LazyKernel, Record, select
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
    time: float  # s into the step at which an exact joint was measured
    drives: Annotated[Array[Drive], AXES]


class LinkJacobian(Record):
    """A vector over the six freedoms of a link's child, then the six of its parent."""

    parts: Annotated[Array[Point], 4]


class TreeRow(Record):
    """An axis of an exact joint, during the direct solve: impulse = force + extra − gain × speed."""

    jacobian: LinkJacobian
    response: LinkJacobian  # to a unit impulse, with all the rows before it held
    pivot: Double  # jacobian · response, which is the row's inverse effective mass
    give: Double  # 1 / (1 + gain × pivot)
    force: Double
    gain: Double
    extra: Double  # from couplings
    coasting: Double  # the row's speed at the velocities that the step began with
    speed: Double
    impulse: Double
    saturated: Annotated[Array[int], DRIVE_ROWS]  # for each drive row −1 or 1 if it is at that bound, else 0
    axis: int
    own: float  # its inverse effective mass if nothing else were joined to the two bodies

    @property
    def effective_mass(self) -> float:
        """The impulse with which the soft row answers a unit of speed."""
        return self.gain * self.give


class TreeLink(Record):
    """A joint of an exact tree, with the body on its far side from the root."""

    joint: JointConstraint
    pattern: int
    child_is_a: bool
    parent: int  # the link that holds its other body; −1 if that cannot move
    count: int  # of rows; 0 for the root of a tree that floats, which only holds a body
    slot: int
    tree: int
    rows: Annotated[Array[TreeRow], AXES]
    # This is the child's 6 × 6 inverse inertia, with all that lies beyond it attached.
    articulated_inverse_inertia: Annotated[Array[Point], 12]
    velocity: Annotated[Array[Point], 2]
    pushed: Annotated[Array[Point], 2]  # the sum of the joints' impulses on the child
    geometric_stiffness: float  # how near the pull of its joints comes to making the child flutter


class Gear(Record):
    """A coupling that is ready to solve."""

    joints: Annotated[Array[JointConstraint], 2]  # the follower and the leader
    axes: Annotated[Array[int], 2]
    links: Annotated[Array[int], 2]  # if both are in one exact tree
    ratio: float
    offset: float
    impulse: float
    exact_impulse: Double
    # These are as in a joint, with a velocity and an angular velocity for each of the four bodies.
    redirections: Annotated[Array[Vec3], 8]
    next: int  # in the same tree, or −1
    exact: bool  # An exact tree solves it.


class JointTree(Record):
    """Exact joints that are solved together."""

    first: int  # links, from the root outward
    stop: int
    gears: int  # the first, or −1
    gear_count: int
    # Trees that are geared together are solved as one. These serve to gather them.
    root_row: int
    root_slot: int
    host: int  # the first tree of its group
    next: int  # in that group, or −1


class JointSolver(Record):
    """The joints that lie outside the blocks, and the lazy kernels of all joints."""

    solve_blocks: Annotated[Array[LazyKernel], PATTERN_COUNT]
    links: Array[TreeLink]
    trees: Array[JointTree]
    gears: Array[Gear]
    first_end: Array[int]  # by slot: the first end of its exact joints, or −1. `joint_of` explains ends.
    next_end: Array[int]  # by end: the next one on the same body, or −1
    reached: Array[int]  # by slot: whether a tree holds the body
    has_drives: bool  # Some joint has an axis that is neither locked nor free.
    has_loose_gears: bool  # some coupling lies outside the exact trees
    list_joints: LazyKernel
    solve_trees: LazyKernel
    solve_gears: LazyKernel
