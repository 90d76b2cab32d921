"""What the solver reads and writes."""

from typing import Annotated

from jostle.native import Array, Lanes, Link, Long, Record, Ref, Vec3
from jostle.pipeline.contact import MAX_POINTS
from jostle.pipeline.solver.ends import Ends, Softness
from jostle.pipeline.solver.joints.work import PATTERN_COUNT, JointSolver

PREPARE, BRACE, PUSH, RELAX, REPORT = range(5)  # what a sweep does


class Row(Record, padding=4):
    """One direction in which a contact resists motion."""

    lever_a: Vec3  # Sᵀ (r × direction), negated for a: turns spin into speed, and impulse into spin
    lever_b: Vec3
    speed: float  # at which the row opens if both bodies coast
    impulse: float  # of one substep


class PointRow(Record, padding=4):
    row: Row
    gap: float
    mass: float  # 0 where the manifold has no such point
    coupling: Annotated[Array[float], MAX_POINTS - 1]  # with each earlier point


class Contact(Record, padding=4):
    """A manifold, ready to solve. Friction acts once, at the center of its points."""

    ends: Ends
    normal: Vec3
    tangent: Vec3
    bitangent: Vec3
    inverse_mass_a: Vec3
    inverse_mass_b: Vec3
    mass_scale_a: float
    mass_scale_b: float
    friction: float
    slide_mass: float
    slides: Annotated[Array[Row], 2]
    total: Vec3  # impulse of the finished substeps along the normal, the tangent and the bitangent
    points: Annotated[Array[PointRow], MAX_POINTS]
    twist: Row
    twist_mass: float
    twist_radius: float
    restitution: float
    closing_acceleration: float
    rolling_friction: float
    roll_mass: float
    rolls: Annotated[Array[Row], 3]

    def coupling(self, i: int, j: int) -> float:
        """The speed at one point that a unit impulse at another gives."""
        return self.points[max(i, j)].coupling[min(i, j)]


class Edge(Record):
    """A constraint in the graph of bodies, before it is colored."""

    a: int  # slots; ~slot for a body that cannot be moved
    b: int
    item: int
    bucket: int  # its family and size, and once it is colored, its color too


class Span(Record, padding=4):
    first: int
    count: int


class Color(Record):
    """Blocks whose constraints share no movable body."""

    first_bucket: int
    contacts: Span
    joints: Annotated[Array[Span], PATTERN_COUNT]


class Solver(Record):
    edges: Array[Edge]
    taken: Array[Long]  # by slot: a bit for each color that the body already has
    buckets: Array[int]
    colors: Array[Color]  # those of each group in turn
    color_count: int  # in one group
    groups: Array[int]  # of worlds that are solved apart: the first slot of each, and then the end
    contacts: Array[Lanes[Contact]]
    joints: JointSolver
    next_blank: int  # the first motion that is not yet handed out
    manifold_count: int
    bouncy: bool  # some manifold has restitution
    rolling: bool  # some manifold has rolling friction
    bounced: bool  # in the current sweep
    softness: Softness

    # The sweep in progress.
    regional: bool  # the groups are instead regions of the same worlds, one for each thread
    own_colors: Span  # those of one group, or of all
    first_slot: int  # of that group
    task: int
    current: Ref[Color]
    time: float  # s into the step
    tally: float  # 1 if the impulses that it finds are those of a finished substep, else 0

    bounce: Link
    resist_rolling: Link
    resume_friction: Link
    carry_friction: Link
    calm_crowds: Link
