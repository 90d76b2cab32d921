"""What the narrowphase reads and writes."""

from typing import Annotated

from jostle.collision.world import CollisionWorld
from jostle.native import Array, Link, Record, Ref, Team
from jostle.pipeline.contact import Manifold, Pair


class Queue(Record):
    pairs: Array[int]
    collide: Link


class Narrowphase(Record):
    team: Ref[Team]
    collision: Ref[CollisionWorld]
    dt: float
    margin: float
    pairs: Array[Pair]  # sorted by (a, b)
    manifolds: Array[Manifold]  # number i is for pair i; a pair with several claims a run beyond those
    queues: Annotated[Array[Queue], 3]  # pairs that run eight at a time, by how many of the two are boxes
    general: Array[int]  # pairs of any other kinds, and pairs that need a closer look; in any order
    collide_general: Link
    smooth_seams: Link
