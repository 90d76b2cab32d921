"""A cluster, and the rows that its constraints become."""

from typing import Annotated

from jostle.articulations.records import Multibody, Orientation, SpatialVector
from jostle.math import Point
from jostle.native import Array, CacheLine, Double, LazyKernel, Long, Record
from jostle.pipeline.solver.joints.records import Drive
from jostle.pipeline.solver.schedule.records import Edge
from jostle.pipeline.solver.softness import Softness
from jostle.state.schema.contact_cache import MAX_POINTS, CarriedForces
from jostle.state.schema.joint import DRIVE_ROWS

# How a row is solved. A saturated one keeps the impulse at a bound. An implicit one adds its gain to the inertia
# of its degree of freedom, which solves it exactly. Only an iterated one can do either, as the others require.
SATURATED, IMPLICIT, ITERATED = range(3)
LINK_RING = 1  # as in `Clusters.rings`
TREE, JOINT, CONTACT, COUPLING, TENDON = range(5)  # the kinds of a cluster's members


class Coordinate(Record):
    """Something that can be measured: a degree of freedom, or how two links move along a wrench on each."""

    wrenches: Annotated[Array[SpatialVector], 2]  # its speed is the sum of their products with the twists
    links: Annotated[Array[int], 2]
    shares: Annotated[Array[float], 2]  # of an impulse, which each link gets; a hook may make it other than 1
    dof: int  # or −1 if it has wrenches
    value: Double
    speed: Double  # as the substep begins
    impulse: Double  # of all its rows


class Term(Record):
    """A coordinate as part of a row."""

    coefficient: Double
    coordinate: int


class Row(Record):
    """An impulse along a sum of terms. It is force + gain × (target − speed), kept from low to high."""

    force: Double
    gain: Double
    target: Double
    bias: Double  # the part of the target that only undoes an error, and is taken back after the move
    low: Double
    high: Double
    impulse: Double
    first_impulse: Double  # that the last solve began with
    speed: Double  # as the substep begins
    response: Double  # the speed that a unit impulse gives it, while it is iterated
    mode: int
    dof: int  # the degree of freedom that is its only term, or −1
    next: int  # the next row of that degree of freedom, or −1
    first_term: int
    stop_term: int
    first_entry: int
    stop_entry: int
    is_symmetric: int  # Its impulse acts along the very direction that its speed is measured in.


class Entry(Record):
    """An entry of a row's Jacobian in terms of `Multibody.velocities`. Most are zero, and are not listed."""

    value: Double
    dof: int
    share: float  # as in its coordinate


class Friction(Record):
    """Some rows whose impulses together are no longer than a coefficient × the load on some normal rows."""

    coefficient: Double
    first: int
    stop: int
    first_normal: int
    stop_normal: int


class Unknown(Record):
    """A row that is strictly within its bounds, while conjugate gradients solve all such rows together."""

    residual: Double  # of its speed
    direction: Double  # in which its impulse is being changed
    product: Double  # how the residual falls along that direction
    compliance: Double  # 1 / gain
    preconditioner: Double
    row: int
    friction: int  # its group, or −1


class ContactArms(Record):
    """A point of a contact, from each link's center of mass."""

    arms: Annotated[Array[Point], 2]
    gap: Double


class ClusterContact(Record):
    """A manifold. It gets rows only once one of its points is about to touch."""

    normal: Point
    total: Point  # the impulse on b over the finished substeps
    points: Annotated[Array[ContactArms], MAX_POINTS + 1]  # and after the last, the center of friction
    depths: Annotated[Array[float], 2]  # m from the points to each link's pivot; FAR if its arms do not turn
    links: Annotated[Array[int], 2]
    item: int  # the manifold
    count: int  # of points
    first_row: int  # its normal rows and then its friction rows, each with a coordinate; −1 until it has any
    stop_row: int
    first_friction: int
    stop_friction: int
    record: int  # its place among the carried forces


class JointAxis(Record):
    """An axis of a joint that is locked or driven, or that a coupling or a tendon may read."""

    drive: Drive
    exerted: Double  # the impulse of its motor, efforts and actuators over the finished substeps
    rows: Annotated[
        Array[int], DRIVE_ROWS + 1
    ]  # those of its drive, and then that of a lock or armature; or −1
    joint: int
    axis: int
    coordinate: int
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
    has_wrenches: int  # Some axis of it is no degree of freedom.


class Tie(Record):
    """A coupling or a tendon."""

    item: int  # its index in the state
    is_tendon: int
    row: int  # that of the coupling, or of the tendon's force
    limit_row: int  # or −1


class LinkLoads(Record):
    """What acts on a link beside the rows, and what the solver keeps of its motion."""

    force: Point  # from gravity, damping and users
    torque: Point
    start_center: Point
    start_rotation: Orientation
    kick: (
        SpatialVector  # the momentum of its body that its joint does not allow; the first substep applies it
    )
    from_rows: SpatialVector  # their impulse in the last substep
    subtree: SpatialVector  # a sum over it and all that hangs from it
    applied: Annotated[Array[Double], 6]  # of a loose body: what the rows have added to its solver body
    damping: Double  # the gain on each turn of its joint that keeps its parent from fluttering
    slot: int
    branch: int  # or −1 if it is in no tree


class Hold(Record):
    """A row that holds a link along an axis that is locked, or that its mass or its moment is infinite on."""

    link: int
    axis: int  # X to RZ
    is_in_body: int  # The axis turns with the link.
    row: int


class Cluster(Record):
    """A cluster while it is being solved. Its arrays borrow the memory that follows it."""

    multibody: Multibody
    loads: Array[LinkLoads]  # by link
    first_rows: Array[int]  # by degree of freedom: the first row whose only term it is, or −1
    axis_of: Array[int]  # by degree of freedom: its `JointAxis`, or −1
    travels: Array[Double]  # by degree of freedom: how far it moves in this substep
    previous: Array[Double]  # by degree of freedom: its `change` before the last solve
    scratch: Array[Double]  # by degree of freedom; it is all zeros between uses

    joints: Array[ClusterJoint]
    axes: Array[JointAxis]
    ties: Array[Tie]
    holds: Array[Hold]
    contacts: Array[ClusterContact]

    coordinates: Array[Coordinate]
    terms: Array[Term]
    rows: Array[Row]
    bounded: Array[int]  # the rows that are not friction
    frictions: Array[Friction]
    iterated: Array[int]  # those of the bounded rows that are iterated
    entries: Array[Entry]
    unknowns: Array[Unknown]

    mass: Double  # kg of all its trees
    inertia: Double  # kg m², likewise
    softness: Softness  # Only the length of the substep and the speed of pushing out are used.
    time: Double  # s into the step at which the substep begins
    spin: Double  # rad/s of the fastest link whose turning changes the mass matrix
    top_speed: Double  # m/s of the fastest link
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
    edges: Array[
        Edge
    ]  # all of the step's, as they were listed. A manifold's bucket is −1 if a cluster has it.
    forces: Array[CarriedForces]  # what those manifolds will carry over, by their place among the manifolds
    # By slot.
    parents: Array[int]  # for union-find
    rings: Array[int]  # 1 for a link, one more for each constraint from there, and 0 outside the clusters
    plan_of: Array[int]  # at the root of a set
    link_of: Array[int]  # in its cluster, or −1 until that has loaded it

    find: LazyKernel
    solve: LazyKernel

    @property
    def has_open(self) -> bool:
        return self.closed.count < self.plans.count
