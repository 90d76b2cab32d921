"""What the solver reads and writes."""

from typing import Annotated

from jostle.collision.world import CollisionWorld
from jostle.constants import MAX_DOUBLINGS
from jostle.math import Mat3, Vec3
from jostle.native import (
    LANES,
    Array,
    Lanes,
    LazyKernel,
    Long,
    Record,
    Ref,
    ThreadPool,
    kernel,
    overlay,
)
from jostle.native.runtime.layout import Struct
from jostle.pipeline.data.bodies import DynamicsWorld
from jostle.pipeline.data.impulses import StepImpulses
from jostle.pipeline.data.manifolds import MAX_POINTS, StepContacts
from jostle.pipeline.data.ordered_loop import MAX_PARTS, OrderedLoop
from jostle.pipeline.solver.ends import Ends, Softness
from jostle.pipeline.solver.joints.records import PATTERN_COUNT, Joint, JointSolver
from jostle.state.schema.tables import State

PREPARE, BRACE, BOUNCE, PUSH, RELAX, REPORT = range(6)  # what a sweep does
OVERFULL = -5  # the status with which the solver refuses a step of too many constraints

# The marks of a contact.
A_CARRIES, B_CARRIES = 1, 2  # The other body rests on that one.
TOUCHES = 4
IS_STEEP = 8  # It is pressed, and could not carry a weight without sliding.
IS_BUSY = 16  # It is far from rest. So is its island then.
IS_DEEP = 32  # Two dynamic bodies are far inside each other.
IN_CROWD = 64
IS_FACE = 128
BASE_SHIFT = 8  # Above it: on how many points, up to three, the carried body rests without sliding.

# Further marks of an island.
IS_WEDGED = 1  # It needs friction of which there is neither a guess nor a memory.
HAS_EXACT = 2  # An exact tree or a coupling.

EFFORT_SHIFT = (
    3  # An island's effort is the doublings of its substeps, and above them those of its iterations.
)
SUBSTEP_DOUBLINGS = (1 << EFFORT_SHIFT) - 1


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

    @property
    def axes(self) -> Mat3:
        return Mat3(self.normal, self.tangent, self.bitangent)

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


class BodyLoad(Record):
    """What a moving body bears. `work` and `demand` count only at the root of an island."""

    force: float  # N; its own weight and all that it carries
    sag: float  # m by which the springs that it carries give together, along the worst path
    carriers: int  # the constraints among which its load is shared
    first_support: int  # of those by which it carries others; lists end with 0
    first_end: int  # of its joints, as the edge × 2 + the side
    joints: int
    heaviest: int  # at the root of a jointed assembly: its heaviest body
    visitor: int  # the carrier from which it was reached + 1, or 0
    thickness: float  # m; known once it has been visited
    size: float  # m; likewise
    squeeze: float  # N with which it is pressed on by anything but weight
    effort: int
    work: int  # constraints in the island
    marks: int
    needs_all_substeps: int  # that the settings name, however large it is
    # Of the bodies without joints in a large island:
    loose_bodies: int
    faces: int  # contacts on which one of them lies flat
    total_thickness: float  # m
    depth: float  # m²/s²; the sum of g · x, from the root
    bottom: float  # the greatest g · x
    gravity: float  # m/s²
    base_points: int  # on which it rests without sliding; those of an assembly count at its root
    assembly: int  # the root of the bodies that joints tie it to, which may be itself
    # At the root of an assembly, to tell a span:
    assembly_joints: int
    assembly_demand: float  # as it hangs by its joints alone
    grounded: int  # one of its bodies that has a joint to the ground, or 0
    is_span: int
    span_doublings: int  # of the substeps, whose stiffness its joints keep
    thin_demand: float  # like the next, but only to keep thin bodies from sinking into each other
    demand: float  # how many times as stiff the island must be


@kernel
def doublings_for(demand: float, work: int, max_work: int) -> int:
    """Of the substeps. Each makes the springs four times as stiff, and doubles the work."""
    count = 0
    while count < MAX_DOUBLINGS and demand > 1 << 2 * count and work << count + 1 <= max_work:
        count += 1
    return count


class CrowdMember(Record):
    delta_position: Vec3  # m, with which it begins the step
    overlaps: int  # bodies that it is deep in


class Support(Record, padding=4):
    """A constraint by which one body carries another."""

    carried: int
    next: int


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
    """It reads the bodies, manifolds and joints, and writes `dynamics.solver_bodies` and the impulses."""

    state: Ref[State]
    thread_pool: Ref[ThreadPool]
    collision: Ref[CollisionWorld]
    dynamics: Ref[DynamicsWorld]
    contacts: Ref[StepContacts]
    impulses: Ref[StepImpulses]

    edges: Array[Edge]
    parts: OrderedLoop  # of the pairs, while their edges are listed
    vertices: Array[Vertex]  # by slot
    color_numbers: Array[int]  # the colors that are in use, numbered without gaps
    buckets: Array[int]
    colors: Array[Color]  # those of each zone in turn
    color_count: int  # in one zone
    order: Array[int]  # of the slots
    zones: Array[int]  # ranges in that order: the start of each, and then the end
    islands: bool  # no constraint joins two zones
    plain_zones: int  # The later ones hold islands with another effort, and each goes to one thread.
    plain_effort: int
    halvings: int  # 1 if islands with light loads take fewer substeps than the settings name
    loads: Array[BodyLoad]  # by slot
    parents: Array[int]  # by slot: the root of its island
    part_marks: Annotated[Array[int], MAX_PARTS]  # all that the edges of each have
    marks: Array[int]  # by manifold
    crowd: Array[CrowdMember]  # by slot, if `has_overlaps`
    compliance: float  # s²; 1 / ω² where no substeps are doubled
    sources: Array[int]  # by manifold: its record among the carried forces, or −1
    supports: Array[Support]  # by edge
    next_ends: Array[int]
    efforts_used: Long  # a bit for each that some island has
    has_steep_contacts: bool
    has_overlaps: bool  # Some contact is deep.
    has_spans: bool
    has_hubs: bool  # some body has so many joints that they share their stiffness
    has_turning_supports: bool  # some manifold is with a kinematic body that turns
    seats: Array[Seat]
    blocks: Array[Block]
    memory: Array[Lanes[float]]
    joints: JointSolver
    next_blank: int  # the first motion that is not yet handed out
    manifold_count: int
    is_warm: bool  # There are carried forces to start from.
    bouncy: bool  # some manifold has restitution
    rolling: bool  # some manifold has rolling friction
    may_drop_edges: bool  # some of the joints just listed do nothing, or may go to an exact tree
    softness: Softness

    # The sweep in progress.
    own_zones: Span
    task: int
    time: float  # s into the step
    tally: float  # 1 if the impulses that it finds are those of a finished substep, else 0
    relaxes_all: bool  # in this substep, as in the last
    stirred: bool  # some lane needs a further sweep: to relax it, or to pass a bounce on

    bounce: LazyKernel
    resist_rolling: LazyKernel
    part_crowds: LazyKernel
    turn_supports: LazyKernel

    @property
    def joint_count(self) -> int:
        """Their edges come first."""
        return self.edges.count - self.manifold_count

    def contact(self, block: Block) -> Contact:
        return overlay(Contact, self.memory, block.start - TWIST_LENGTH)

    def ends(self, block: Block) -> Ends:
        return overlay(Ends, self.memory, block.start)

    def joint(self, block: Block) -> Joint:
        return overlay(Joint, self.memory, block.start)

    def block_of(self, edge: Edge) -> Block:
        """Once it is seated."""
        return self.blocks[edge.bucket // LANES]
