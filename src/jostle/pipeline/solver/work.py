"""What the solver reads and writes."""

from typing import Annotated

from jostle.native import Array, Lanes, Link, Long, Record, Vec3
from jostle.pipeline.contact import MAX_POINTS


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
    coupling: Annotated[Array[float], MAX_POINTS - 1]  # speed here for unit impulse at each earlier point


class Ends(Record, padding=4):
    """The two bodies of a constraint."""

    motion_a: int
    motion_b: int
    slot_a: int
    slot_b: int
    item: int  # the manifold or the joint; a spare lane repeats another's
    size: int  # how many points or what kind of joint; 0 in a spare lane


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
    rolls: Annotated[Array[Row], 2]


class Edge(Record):
    """A constraint in the graph of bodies, before it is colored."""

    a: int  # slots; ~slot for a body that cannot be moved
    b: int
    item: int
    bucket: int  # its family and size, and once it is colored, its color too


class Color(Record):
    """Ranges of blocks whose constraints share no movable body."""

    first_bucket: int
    first_contact: int
    contacts: int
    first_joint: int
    joints: int


class Softness(Record):
    """A constraint as a damped spring, stepped implicitly."""

    rate: float  # 1/s; error × rate is the speed that undoes it
    scale: float  # share of the rigid impulse that is applied
    stiffness: float  # 1/s; mass × stiffness × error is the impulse of a substep at rest


class Solver(Record):
    edges: Array[Edge]
    taken: Array[Long]  # by slot: a bit for each color that the body already has
    buckets: Array[int]
    colors: Array[Color]
    contacts: Array[Lanes[Contact]]
    manifold_count: int
    bouncy: bool  # some manifold has restitution
    rolling: bool  # some manifold has rolling friction
    bounced: bool  # in the current sweep
    softness: Softness
    h: float  # s in a substep
    max_push_speed: float

    # The sweep in progress.
    color: int
    time: float  # s into the step
    tally: float  # 1 if the impulses that it finds are those of a finished substep, else 0

    bounce: Link
    resist_rolling: Link
