"""What the solver reads and writes."""

from typing import Annotated

from jostle.collision.world import CollisionWorld
from jostle.native import Array, Atomic, Lanes, LazyKernel, Long, Record, Ref, ThreadPool, overlay
from jostle.pipeline.data.bodies import DynamicsWorld
from jostle.pipeline.data.forest import Forest
from jostle.pipeline.data.impulses import StepImpulses
from jostle.pipeline.data.manifolds import StepContacts
from jostle.pipeline.data.ordered_loop import MAX_PARTS, OrderedLoop
from jostle.pipeline.solver.articulations.records import Clusters
from jostle.pipeline.solver.body_pair import BodyIndices
from jostle.pipeline.solver.contacts.records import TWIST_LENGTH, ContactConstraint, CrowdMember
from jostle.pipeline.solver.islands.records import BodyLoad, JointLoad, SupportLink
from jostle.pipeline.solver.joints.records import JointConstraint, JointSolver
from jostle.pipeline.solver.schedule.records import (
    ColorBlocks,
    ConstraintBlock,
    Edge,
    IndexRange,
    Vertex,
)
from jostle.pipeline.solver.softness import Softness
from jostle.pipeline.solver.vehicles.records import VehicleSolver
from jostle.state.schema.tables import State

# A kind of constraint that is compiled only when needed has one entry point, which takes one of these phases.
PREPARE, SOLVE, RELAX, STORE, WHOLE_STEP = range(5)
OVERFULL = -5  # the status with which the solver refuses a step of too many constraints


class Solver(Record):
    """All that the solve stage works on.

    The stage reads the bodies, manifolds and joints, and writes `dynamics.solver_bodies` and the impulses.
    """

    state: Ref[State]
    thread_pool: Ref[ThreadPool]
    collision: Ref[CollisionWorld]
    dynamics: Ref[DynamicsWorld]
    contacts: Ref[StepContacts]
    impulses: Ref[StepImpulses]
    forest: Ref[Forest]

    # The constraint graph.
    edges: Array[Edge]  # those of the joints, and then those of the manifolds
    manifold_count: int  # among the edges
    vertices: Array[Vertex]  # by slot
    parts: OrderedLoop  # over the pairs, while their edges are listed
    part_marks: Annotated[Array[int], MAX_PARTS]  # all the marks that the edges of each part have
    crowd: Array[CrowdMember]  # by slot, if `has_overlaps`
    joints: JointSolver
    clusters: Clusters
    vehicles: VehicleSolver
    may_drop_edges: bool  # Some of the joints just listed do nothing.

    # What this step's constraints call for.
    is_warm: bool  # There are carried forces to start from.
    has_restitution: bool
    has_rolling: bool  # Some manifold has rolling friction.
    has_steep_contacts: bool
    has_overlaps: bool  # Some contact is deep.
    has_spans: bool  # Some assembly that the ground holds at two bodies must keep its stiffness.
    has_hubs: bool  # Some body has so many joints that they share their stiffness.
    has_turning_supports: bool  # Some manifold is with a kinematic body that turns.

    # The islands.
    parents: Array[int]  # by slot: the root of its island
    loads: Array[BodyLoad]  # by slot
    joint_loads: Array[JointLoad]  # by edge
    supports: Array[SupportLink]  # by edge
    next_ends: Array[int]  # by the end of a joint: 1 + the next end on the same body, or 0
    compliance: float  # s²; 1 / ω² where no substeps are doubled
    halvings: int  # 1 if islands with light loads take fewer substeps than the settings name
    refinements_used: Long  # a bit for each refinement that some island has: see `refinement_of`
    main_refinement: int  # that of the main partitions

    # The schedule.
    color_numbers: Array[int]  # the colors that are in use, numbered without gaps
    color_count: int  # in one partition
    order: Array[int]  # the slots, sorted by partition; before that, the queue of the search for loads
    partitions: Array[int]  # ranges in that order: the start of each, and then the end
    main_partitions: int  # The later ones hold islands with another refinement, and each goes to one thread.
    shared_partitions: int  # on which all threads work together: the main ones, or none
    colors: Array[ColorBlocks]  # those of each partition in turn
    buckets: Array[int]  # for the counting sort of the edges: each bucket's size, and then its next lane
    assignments: Array[int]  # the edge in each lane of each block, or ~dummy in a spare lane
    blocks: Array[ConstraintBlock]
    memory: Array[Lanes[float]]  # which holds the constraints of the blocks
    partition_length: Long  # of that memory, for any one partition that is not shared
    memory_locks: Array[Atomic]  # on each such length

    # The substep in progress.
    own_partitions: IndexRange  # those that `take_substeps` is solving
    softness: Softness
    phase: int  # that the open clusters or the vehicles are in
    time: float  # s into the step
    starts_substep: float  # 1 in the first iteration of any substep but the first, and else 0
    relaxes_all: bool  # Every constraint is relaxed in this substep, as in the last one of a step.
    ends_step: bool  # It is the last substep.
    needs_iteration: bool  # Some lane needs a further one: to relax it, or to pass a bounce on.

    # Kernels that are compiled only when a step first needs them.
    bounce: LazyKernel
    resist_rolling: LazyKernel
    part_crowds: LazyKernel
    turn_supports: LazyKernel

    @property
    def joint_count(self) -> int:
        """How many edges are joints."""
        return self.edges.count - self.manifold_count

    def indices(self, block: ConstraintBlock) -> BodyIndices:
        """The body indices of a block of either kind."""
        return overlay(BodyIndices, self.memory, block.start)

    def contact(self, block: ConstraintBlock) -> ContactConstraint:
        """The constraints of a block of contacts."""
        return overlay(ContactConstraint, self.memory, block.start - TWIST_LENGTH)

    def joint(self, block: ConstraintBlock) -> JointConstraint:
        """The constraints of a block of joints."""
        return overlay(JointConstraint, self.memory, block.start)
