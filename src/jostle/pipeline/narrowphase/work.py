"""What the narrowphase reads and writes."""

from typing import Annotated

from jostle.collision.world import CollisionWorld
from jostle.constants import FAR
from jostle.native import (
    Array,
    Double,
    Link,
    Long,
    Point,
    Record,
    Ref,
    Team,
    Vec3,
    dot,
    kernel,
    select,
    single,
)
from jostle.pipeline.contact import GENERAL, Manifold, Pair

RUN = 2048  # pairs that are sorted by kind together


class Queue(Record):
    """The pairs of one kind in a run."""

    pairs: Annotated[Array[int], RUN]
    count: int

    def add(self, pair: int) -> None:
        self.pairs[self.count] = pair
        self.count += 1


class Footing(Record):
    """A pair with contacts, of which only one body can be pushed."""

    slot: int  # of that body
    pair: int
    gap: float  # the least
    up: Vec3  # the normal toward that body; zero if there are several


class Stance(Record):
    """A dynamic body's footings, summed up."""

    footing: int  # one of them, or −1
    depth: float  # the greatest, or 0
    is_mixed: bool  # they may have different normals


class Cover(Record):
    """A plane under which the immovable body of a pair is hidden from one part of the dynamic body."""

    pair: int
    own_part: int
    up: Point
    top: Double  # m along `up`, from the dynamic body's origin


class Touch(Cover):
    """A manifold of a footing, with the plane that the touched part lies under."""

    row: int
    part: int
    gap: float
    is_ghost: bool


def are_alike(a: Vec3, b: Vec3) -> bool:
    """Whether two normals are the same in float32."""
    return (abs(single(a) - single(b)).largest() == 0) & (dot(a, a) > 0)


class Narrowphase(Record):
    team: Ref[Team]
    collision: Ref[CollisionWorld]
    dt: float
    margin: float
    pairs: Array[Pair]  # sorted by (a, b)
    manifolds: Array[Manifold]  # in any order, and with gaps: only the pairs tell which count
    collide_batched: Annotated[Array[Link], GENERAL]  # by how many of the two are boxes
    lacks_code: bool
    general: Array[int]  # pairs of any other kinds, and pairs that need a closer look; in any order
    collide_general: Link

    footings: Array[Footing]  # in any order
    stances: Array[Stance]  # by slot
    smooth_seams: Link
    seam_keys: Array[Long]
    spare_seam_keys: Array[Long]
    touches: Array[Touch]  # of the bodies whose footings are mixed
    covers: Array[Cover]
    first_covers: Array[int]  # for each of `general`, and an end; empty until the seams are looked at

    @kernel
    def refer(self, queue: Queue) -> None:
        """Leave some pairs to the general path, each with room for one manifold."""
        if queue.count:
            place, room = self.general.claim(queue.count), self.manifolds.claim(queue.count)
            for i in range(queue.count):
                self.general[place + i], self.pairs[queue.pairs[i]].first = queue.pairs[i], room + i

    @kernel
    def make_run(self, pair: Pair, count: int) -> bool:
        """Give such a pair so many manifolds, if there is room."""
        first = self.manifolds.claim(count) if count > 1 else pair.first
        pair.first, pair.count = (first, count) if first >= 0 else (pair.first, 0)
        return first >= 0

    @kernel
    def note_footing(self, index: int) -> None:
        self.set_footing(self.footings[self.footings.claim(1)], index)

    @kernel
    def set_footing(self, footing: Footing, index: int) -> None:
        pair = self.pairs[index]
        a, b = self.collision.colliders[pair.a], self.collision.colliders[pair.b]
        footing.slot, footing.pair, footing.gap = a.slot if a.dynamic else b.slot, index, FAR
        footing.up = self.manifolds[pair.first].normal * ((pair.count == 1) * select(a.dynamic, -1.0, 1.0))
        for i in range(pair.first, pair.first + pair.count):
            footing.gap = min(footing.gap, self.manifolds[i].least_gap())
