"""What the broadphase reads and writes."""

from jostle.collision.world import CollisionWorld
from jostle.native import Array, Long, Record, Ref, ThreadPool
from jostle.pipeline.data.bodies import DynamicsWorld
from jostle.pipeline.data.manifolds import StepContacts


class Seed(Record):
    """A pair of children, as in a `PairStack`, from which a thread searches downward."""

    kind: int
    first: int
    second: int


class Broadphase(Record):
    """All that the broadphase works on. It reads the collision world's trees, and writes `contacts.pairs`."""

    thread_pool: Ref[ThreadPool]
    collision: Ref[CollisionWorld]
    dynamics: Ref[DynamicsWorld]
    contacts: Ref[StepContacts]

    searched: int  # the tree that the dynamic one is being searched against
    seeds: Array[Seed]
    found: Array[Long]  # a key for each pair, in no order
    shares: Array[Long]  # the same, dealt out to the threads that sort them
    spare: Array[Long]
    parts: int  # how many threads sort
