"""The dynamics world: the bodies that move in this step, each in a numbered slot.

The solver works on *changes* of velocity, which start at zero. So static and kinematic bodies are alike to
it, and a fast train's cargo is solved as precisely as a parked one's.

Changes of angular velocity are stored divided by S, a square root of the inverse inertia with S Sᵀ = I⁻¹. One
vector for each body then serves a constraint both to measure its speed and to apply its impulse.
"""

from typing import Annotated, Protocol

from jostle.math import Mat3, Point, Quat, Vec3, cross, dot
from jostle.native import Array, Long, Record, maximum, negate, reciprocal, scatter, select, single
from jostle.state.schema.body import DYNAMIC, BodyState

# The bits of `StepBody.flags`.
IS_WOBBLING, IS_JOINTED = 1, 2
TURNS_ABOUT = 4, 8, 16  # It turns, or can be turned, about the world's x, y or z.
MOVES_ALONG = 32, 64, 128  # It moves, or can be moved, along them.


class StepBody(Record, padding=64):
    """What holds for a whole step, in world axes. Slot 0 is all zeros, and stands for every static body."""

    velocity: Vec3  # at the start of the step
    row: int
    angular_velocity: Vec3  # times the `damping_factor` of its spin
    flags: int
    acceleration: Vec3
    inverse_mass: Vec3  # along each axis, times the `damped_share` of a force; 0 where it is locked
    inverse_inertia_root: Mat3  # S, with S Sᵀ = I⁻¹ times the `damped_share` of a torque
    angular_acceleration: Vec3  # from torques, divided by S
    turn_rate: Vec3  # `angular_velocity`, adjusted so that a free body turns as its gyroscopic motion says
    gyroscopic: Vec3  # the change of angular velocity in that motion, divided by S

    @property
    def is_wobbling(self) -> bool:
        """Whether its `gyroscopic` change is so large that contacts must not see it."""
        return self.flags & IS_WOBBLING != 0

    @property
    def is_jointed(self) -> bool:
        return self.flags & IS_JOINTED != 0

    @property
    def solves_gyroscopic(self) -> bool:
        """Whether the substeps add the `gyroscopic` change. Otherwise integration does."""
        return negate(self.is_wobbling) | self.is_jointed


def damped_share(damping: float, dt: float) -> float:
    """(1 − e^−x) / x for x = damping × dt: the share of an acceleration that a step of damping leaves.

    A step gives v₁ = e^−x v₀ + share × dt × F / m. That holds for the forces of contacts and joints too,
    so the solver gets share / m as the inverse mass. A body at rest then presses with exactly its weight.
    """
    x = damping * dt
    return 1 / (1 + x * (1 + x) / (2 + x))


def damping_factor(body: BodyState, dt: float, share: float) -> float:
    """The share of a body's spin that a step of damping leaves, given the `damped_share` of a torque."""
    return select(body.motion == DYNAMIC, 1 - body.angular_damping * dt * share, 1.0)


class BodyExtent(Record, padding=64):
    """A moving body's place and size as the step begins, which spares the later stages its wide collider."""

    center: Point  # of mass; the arms of its manifolds start there
    row: int
    is_locked: int  # Contacts cannot move it along some axis.
    inner_radius: float  # This and the next are as in its collider.
    outer_radius: float
    thickness: float  # m; its least extent
    part_radius: float  # m from the center of mass, within which a compound's parts lie; else 0
    turning_lever: float  # see `cache_rules`


class SolverBody(Record, padding=64):
    """What the step has added so far to a body's *coasting*, which is its motion at its first velocity."""

    velocity: Vec3
    angular_velocity: Vec3  # divided by S
    spare: Annotated[Array[float], 2]  # so that each half fills eight lanes
    delta_position: Vec3
    delta_rotation: Vec3  # divided by S


class SolverBodyLanes(Record):
    """A `SolverBody` or a `SolverVelocity` seen as lanes, so that one instruction works on six numbers."""

    velocities: float
    deltas: float


class SolverVelocity(Record, padding=64):
    """A solver body's velocities as the last substep began."""

    velocity: Vec3
    angular_velocity: Vec3


def store_velocities(*solver_bodies: SolverBody) -> None:
    """Write back the velocities of gathered solver bodies."""
    for solver_body in solver_bodies:
        solver_body.spare[0] = solver_body.spare[1] = 0.0  # which is cheaper than keeping what was read
        scatter(solver_body)


class EndState(Record):
    """A body at the end of the step."""

    position: Point
    rotation: Quat
    velocity: Vec3
    angular_velocity: Vec3

    @property
    def is_finite(self) -> bool:
        """An infinity or a NaN times 0 is NaN, and not 0."""
        total = single(self.position) + self.velocity + self.angular_velocity + self.rotation.vector
        return (total.x + total.y + total.z + self.rotation.w) * 0 == 0


class Displacement(Record, padding=64):
    """How a slow body has moved in the step. Slot 0 stands for every static body."""

    delta_position: Vec3  # of its center of mass
    distance: float  # m; the most that any of its points has moved, or will in the next step
    rotation: Quat  # of its surface
    allowed_drift: float  # m, of its cached manifolds


class DynamicsWorld(Record):
    """The moving bodies, as build, the solver and integration hand them on."""

    dt: float  # s
    rows: Array[int]  # of the moving bodies, ascending; rows[i] has slot i + 1
    joint_rows: Array[int]  # ascending; every joint is among them unless both its bodies stand still
    bodies: Array[StepBody]
    extents: Array[BodyExtent]  # by slot
    solver_bodies: Array[SolverBody]  # by slot; then a dummy for each body of a constraint that cannot move
    previous_velocities: Array[SolverVelocity]  # likewise
    end_states: Array[EndState]  # by slot
    displacements: Array[Displacement]  # likewise
    keys: Array[Long]  # for sorting `rows`
    spare_keys: Array[Long]
    has_non_finite: bool  # Some end state is not finite.
    unsorted: bool  # bodies have started or stopped moving since `rows` was listed
    joints_unlisted: bool  # That has happened since `joint_rows` was listed, or the joints have changed.


class Inertia:
    """A root of the inverse inertia, and its inverse, scaled so that their determinants fit a float32."""

    def __init__(self, root: Mat3) -> None:
        self.unit = reciprocal(maximum(maximum(abs(root.x), abs(root.y)), abs(root.z)).largest())
        self.root = s = Mat3(*(column * self.unit for column in root))
        cofactors = cross(s.y, s.z), cross(s.z, s.x), cross(s.x, s.y)
        determinant = dot(s.x, cofactors[0])
        self.inverse = Mat3(*(column * (1 / determinant) for column in cofactors))  # transposed
        self.is_finite = abs(determinant) > 1e-7  # no axis is locked, and no moment infinite

    def scaled(self, spin: Vec3) -> Vec3:
        """An angular velocity divided by S."""
        return self.inverse.project(spin) * self.unit


class Turning(Protocol):
    """A record with what `turning` needs of a step body."""

    inverse_inertia_root: Mat3
    turn_rate: Vec3


def turning(body: Turning, solver_body: SolverBody, time: float) -> Quat:
    """How a body has turned, `time` into the step."""
    return Quat.from_turn(
        body.inverse_inertia_root.apply(solver_body.delta_rotation).plus(body.turn_rate, time)
    )
