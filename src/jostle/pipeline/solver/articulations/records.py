"""A cluster, and the rows that its constraints become."""

from typing import Annotated

from jostle.articulations.records import Multibody, Orientation, SpatialVector
from jostle.math import Point
from jostle.native import Array, CacheLine, Double, Four, LazyKernel, Long, Record
from jostle.pipeline.solver.joints.records import Drive
from jostle.pipeline.solver.schedule.records import Edge
from jostle.pipeline.solver.softness import Softness

# How a row is solved. A saturated one keeps the impulse at a bound. An implicit one adds its gain to the
# inertia of its degree of freedom, which solves it exactly. Only an iterated one can do either, as the others
# require.
SATURATED, IMPLICIT, ITERATED = range(3)
CONTACT_BLOCKS = 3  # for its points, for friction unless it has one point, and for rolling friction
LINK_RING = 1  # as in `Clusters.rings`
TREE, JOINT, CONTACT, COUPLING, TENDON = range(5)  # the kinds of a cluster's members


class RowBlock(Record, padding=32):
    """Up to four rows on the same links, side by side in lanes: the rows of a joint's axis, or of a contact.

    A row's impulse is force + gain × (target − speed), kept from low to high. An unused lane is all zeros.
    """

    force: Four[Double]
    gain: Four[Double]
    target: Four[Double]
    bias: Four[Double]  # the part of the target that only undoes an error, and is taken back after the move
    low: Four[Double]
    high: Four[Double]
    impulse: Four[Double]
    first_impulse: Four[Double]  # that the last solve began with
    value: Four[Double]  # what the rows measure: a position, a gap or a slip
    speed: Four[Double]  # its rate, as the substep begins
    mode: Four[Double]

    # The rows measure one degree of freedom, or else a sum of terms, or else a wrench on each of two links.
    gear: Double  # the factor on that degree of freedom
    dof: int  # or −1
    next: int  # the next block of that degree of freedom, or −1
    first_term: int
    stop_term: int
    axis: int  # the `JointAxis` whose rows they are, or −1
    links: Annotated[Array[int], 2]
    shares: Annotated[Array[float], 2]  # of an impulse, which each link gets; a hook may make it other than 1

    # Friction is bounded by the load on the normal rows of its contact.
    normals: int  # the block that has those; −1 if this is no contact's
    friction: Double  # the rows of the cone together are no longer than this × the load
    twist: Double  # the same for the first row alone, unless it is 0
    is_normal: Four[Double]  # 1 or 0, like the next
    in_cone: Four[Double]

    # While any row is iterated. K = J M⁻¹ Jᵀ + 1 / gain is the matrix of its rows.
    is_iterated: int
    first_entry: int
    stop_entry: int
    inverted: int  # a bit for each row of which `inverse` is
    compliance: Four[Double]  # 1 / gain; 0 for a row that iterations leave alone
    diagonal: Four[Double]  # of K
    step: Four[Double]  # the impulse by which a row answers a unit of its residual
    matrix: Annotated[Array[Four[Double]], 4]
    inverse: Annotated[Array[Four[Double]], 4]  # of the part of K for some rows, and 0 for the others
    residual: Four[Double]  # This and the next two are for conjugate gradients.
    direction: Four[Double]
    product: Four[Double]

    wrenches: Annotated[Array[Four[SpatialVector]], 2]


class Term(Record):
    """An axis of a joint, as part of a coupling or a tendon."""

    coefficient: Double
    block: int  # that of the axis


class Entry(Record, padding=8):
    """An entry of each row's Jacobian in terms of `Multibody.velocities`.

    Most are zero, and are not listed.
    """

    value: Four[Double]
    dof: int
    share: float  # as in its block


class ContactFrame(Record):
    """Where the rows of a contact's block act on body b, and along what."""

    arms: Annotated[Array[Four[Point]], 2]  # from each link's center of mass
    force: Four[Point]
    torque: Four[Point]


class ClusterContact(Record, padding=32):
    """A manifold. It gets blocks only once one of its points is about to touch."""

    gaps: Four[Double]  # until then; FAR where it has no point
    normal: Point
    total: Point  # the impulse on b over the finished substeps
    depths: Annotated[Array[float], 2]  # m from the points to each link's pivot; FAR if its arms do not turn
    links: Annotated[Array[int], 2]
    item: int  # the manifold
    edge: int  # in `Clusters.edges`
    first_block: int
    blocks: int
    frames: Annotated[Array[ContactFrame], CONTACT_BLOCKS]  # Until it has blocks, the first holds its points.


class JointAxis(Record):
    """An axis of a joint that is locked or driven, or that a coupling or a tendon may read.

    Its block has the four rows of its drive, or else the row of its lock.
    """

    drive: Drive
    exerted: Double  # the impulse of its motor, efforts and actuators over the finished substeps
    joint: int
    axis: int
    block: int
    is_locked: int


class ClusterJoint(Record):
    """A joint. It is either the joint of a link, or consists of rows alone."""

    force: Point  # the impulses on a over the finished substeps
    torque: Point
    anchor: Point  # on a
    angles: Point
    links: Annotated[Array[int], 2]  # of a and of b
    row: int  # in the joint table
    child: int  # the link that hangs by it, or −1
    first_axis: int
    stop_axis: int
    has_wrenches: int  # Some axis of it is no degree of freedom, or it has a ball motor.


class Tie(Record):
    """A coupling, or a tendon. The block of a tendon has a row for its force, and one for its limits."""

    item: int  # its index in the state
    is_tendon: int
    block: int


class LinkLoads(Record):
    """What acts on a link beside the rows, and what the solver keeps of its motion."""

    force: Point  # from gravity, damping and users
    torque: Point
    velocity: Point  # of its center, as its body has it; a blow can make that differ from its twist
    body_spin: Point  # likewise, and in its own axes
    momentum: SpatialVector  # of a root that floats: what its whole tree must have by now
    start_center: Point
    start_rotation: Orientation
    from_wheels: SpatialVector  # their impulse in this substep
    from_rows: SpatialVector  # their impulse in the last substep
    subtree: SpatialVector  # the impulse that it passes on to its children
    pull: Point  # the impulse on it and all that hangs from it, as far as that is known before the solve
    applied: Annotated[Array[Double], 6]  # of a loose body: what the rows have added to its solver body
    damping: Double  # the gain on each turn of its joint that keeps its parent from fluttering
    slot: int
    branch: int  # or −1 if it is in no tree


class Hold(Record):
    """Rows that hold a link along the axes that are locked, or on which its mass or its
    moment is infinite.
    """

    link: int
    block: int
    axes: int  # a bit for x, y and z
    is_turn: int
    is_in_body: int  # The axes turn with the link.


class Cluster(Record):
    """A cluster while it is being solved. Its arrays borrow the memory that follows it."""

    multibody: Multibody
    loads: Array[LinkLoads]  # by link
    first_blocks: Array[int]  # by degree of freedom: the first block that measures it alone, or −1
    entry_of: Array[int]  # by degree of freedom: its entry, if the block that is being projected has one
    travels: Array[Double]  # by degree of freedom: how far it moves in this substep
    previous: Array[Double]  # by degree of freedom: its `change` before the last solve
    scratch: Array[Double]  # by degree of freedom; it is all zeros between uses

    joints: Array[ClusterJoint]
    axes: Array[JointAxis]
    ties: Array[Tie]
    holds: Array[Hold]
    contacts: Array[ClusterContact]

    blocks: Array[RowBlock]
    terms: Array[Term]
    iterated: Array[int]  # the blocks that have iterated rows
    entries: Array[Entry]

    mass: Double  # kg of all its trees
    inertia: Double  # kg m², likewise
    softness: Softness  # Only the lengths of the step and the substep, and the speed of pushing out are used.
    time: Double  # s into the step at which the substep begins
    spin: Double  # rad/s of the fastest link whose turning changes the mass matrix
    top_speed: Double  # m/s of the fastest link
    work_left: int  # as in `CLUSTER_WORK`, for this substep
    is_too_fast: bool  # Some link turns too far in this substep for the mean speeds to be found.
    needs_factors: bool  # Rows of degrees of freedom have changed since the trees were factored.
    is_solved: bool  # The substep has begun, and has been solved at least once.


class Member(Record):
    """An item in the list of what a cluster holds."""

    kind: int
    item: int  # a root in the forest, an index into `Clusters.edges`, or one into a table of the state
    next: int  # or −1


class ClusterPlan(Record):
    """What a cluster holds, and how much room that needs."""

    start: Long  # its first line of `Clusters.memory`
    first_member: int
    next: int  # the next open cluster of its partition, or −1
    first_loose: int  # the lowest slot of its loose bodies; 0 if it is closed
    last_loose: int
    loose: int  # how many there are
    links: int
    joints: int
    axes: int
    terms: int  # of its couplings and tendons
    contacts: int
    most_dofs: int  # that move any one link
    weight: float  # N, of its trees
    spin: float  # as in a root of the forest


class Clusters(Record):
    """The clusters of a step."""

    plans: Array[ClusterPlan]
    closed: Array[int]  # indices into `plans`
    first_open: Array[int]  # by partition: its first open cluster, or −1
    members: Array[Member]
    memory: Array[CacheLine]
    edges: Array[Edge]  # all of the step's, as they were listed; the bucket is −1 if a cluster has it
    # By slot.
    parents: Array[int]  # for union-find
    rings: Array[
        int
    ]  # 1 for a link, more for a loose body that was taken in later, and 0 outside the clusters
    plan_of: Array[int]  # at the root of a set
    link_of: Array[int]  # in its cluster, or −1 until that has loaded it

    find: LazyKernel
    solve: LazyKernel

    @property
    def has_open(self) -> bool:
        return self.closed.count < self.plans.count
