"""Everything that the stages of a step share."""

from typing import Annotated

from jostle.collision.collider import NO_TREE
from jostle.collision.world import CollisionWorld
from jostle.native import Array, Link, Long, Record, Ref, Team
from jostle.pipeline.data.bodies import Dynamics
from jostle.pipeline.data.ordered_loop import Parts
from jostle.pipeline.events.records import Journal
from jostle.pipeline.narrowphase.records import Narrowphase
from jostle.pipeline.sleep.records import Sleep
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.tables import State

STAGES = "build", "broadphase", "narrowphase", "solve", "integrate", "export"
NON_FINITE, OVERFULL = -2, -5  # statuses of export and of solve, beside 0 and RETRY


class Report(Record):
    """Of one step."""

    nanoseconds: Annotated[Array[Long], len(STAGES)]
    trees: Annotated[Array[int], NO_TREE]
    bodies: int
    pairs: int
    contacts: int
    leaf_pairs: Long
    leaf_pairs_in_lanes: Long
    reused: Long


class PairKeys(Record):
    """The broadphase's pairs, before they are in order."""

    found: Array[Long]
    shares: Array[Long]  # the same, dealt out to the threads that sort them
    spare: Array[Long]
    parts: int


class CacheSource(Record):
    """A manifold that is about to be cached."""

    manifold: int
    record: int
    slot_a: int
    slot_b: int


class Physics(Record):
    state: Ref[State]
    team: Team
    collision: CollisionWorld
    dynamics: Dynamics
    pair_keys: PairKeys
    narrowphase: Narrowphase
    solver: Solver
    journal: Journal
    sleep: Sleep
    cache_parts: Parts  # of the pairs
    cache_sources: Array[CacheSource]
    known_rows: int  # how many rows of the body table have a collider
    culprit: int  # the row that turned non-finite, or −1
    has_news: bool  # a joint broke, which Python must tidy up after
    isolate_failures: bool  # freeze such a world and go on, as a batch does

    stages: Annotated[Array[Link], len(STAGES)]
    stage: int  # the next to run
    steps_left: Long
    report: Report
    update_tree: Link
    sweep_cores: Link
    cross_triggers: Link
