"""What the solver reads and writes."""

from typing import Annotated

from jostle.native import LANES, Array, Lanes, Link, Long, Record, Vec3, overlay
from jostle.native.layout import Struct
from jostle.pipeline.contact import MAX_POINTS
from jostle.pipeline.parts import Parts
from jostle.pipeline.solver.ends import Ends, Softness
from jostle.pipeline.solver.joints.work import PATTERN_COUNT, Joint, JointSolver

PREPARE, BRACE, BOUNCE, PUSH, RELAX, REPORT = range(6)  # what a sweep does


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
    """A manifold, ready to solve. Friction acts once, at the center of its points.

    A block has room only up to the last point that it needs, unless there is rolling friction. With one
    point it has none before `ends` either.
    """

    is_face: int  # more than two of its points rub
    twist: Row
    twist_mass: float
    twist_radius: float
    ends: Ends
    restitution: float
    closing_acceleration: float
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
    rolling_friction: float
    roll_mass: float
    rolls: Annotated[Array[Row], 3]

    def coupling(self, i: int, j: int) -> float:
        """The speed at one point that a unit impulse at another gives."""
        return self.points[max(i, j)].coupling[min(i, j)]


TWIST_LENGTH = Struct(Contact).offset("ends") // 4


class Edge(Record):
    """A constraint in the graph of bodies, before it is colored."""

    a: int  # slots; ~slot for a body that cannot be moved
    b: int
    item: int
    bucket: int  # its family and size; then its color too; and at last its seat


class Vertex(Record):
    """A moving body in that graph."""

    taken: Long  # a bit for each color that it already has
    zone: int  # until the zones are cut, the last slot that it shares a constraint with
    contacts: int  # counted only if there is a crowd


class Seat(Record):
    """What a lane of a block is for."""

    a: int  # as in an edge
    b: int
    item: int
    blank_and_size: int  # the motion for an end that cannot be moved × 8 + the number of points


class Block(Record):
    """Constraints that are solved side by side, one in each lane."""

    start: Long  # where its ends are in the solver's memory
    size: int  # the most points that a lane has; 0 for joints
    loaded: int  # a bit for each lane that carries an impulse
    stirred: int  # and for each that the next relax sweep must solve


class Span(Record, padding=4):
    first: int
    count: int


class Color(Record):
    """Blocks of one zone whose constraints share no movable body: contacts, then each pattern of joint."""

    starts: Annotated[Array[int], PATTERN_COUNT + 2]


class Solver(Record):
    edges: Array[Edge]
    parts: Parts  # of the pairs, while their edges are listed
    vertices: Array[Vertex]  # by slot
    color_numbers: Array[int]  # the colors that are in use, numbered without gaps
    buckets: Array[int]
    colors: Array[Color]  # those of each zone in turn
    color_count: int  # in one zone
    order: Array[int]  # of the slots
    zones: Array[int]  # ranges in that order: the start of each, and then the end
    islands: bool  # no constraint joins two zones
    seats: Array[Seat]
    blocks: Array[Block]
    memory: Array[Lanes[float]]
    joints: JointSolver
    next_blank: int  # the first motion that is not yet handed out
    manifold_count: int
    bouncy: bool  # some manifold has restitution
    rolling: bool  # some manifold has rolling friction
    may_drop_edges: bool  # some of those just listed cannot push, or may go to an exact tree
    softness: Softness

    # The sweep in progress.
    own_zones: Span
    task: int
    time: float  # s into the step
    tally: float  # 1 if the impulses that it finds are those of a finished substep, else 0
    is_last: bool  # the substep, after which every constraint is relaxed
    stirred: bool  # some lane needs a further sweep: to relax it, or to pass a bounce on

    bounce: Link
    resist_rolling: Link
    resume_friction: Link
    carry_friction: Link
    count_crowds: Link

    def contact(self, block: Block) -> Contact:
        return overlay(Contact, self.memory, block.start - TWIST_LENGTH)

    def ends(self, block: Block) -> Ends:
        return overlay(Ends, self.memory, block.start)

    def joint(self, block: Block) -> Joint:
        return overlay(Joint, self.memory, block.start)

    def block_of(self, edge: Edge) -> Block:
        """Once it is seated."""
        return self.blocks[edge.bucket // LANES]
