"""What all queries share: which bodies they see, and what they find."""

from math import inf, nan
from typing import TypeVar

from jostle.collision.collider import Collider
from jostle.collision.world import CollisionWorld
from jostle.constants import MAX_BODIES
from jostle.geometry.cooking.records import COMPOUND, Placement
from jostle.math import ZERO, Point, Vec3
from jostle.native import Array, Double, Long, Record, Ref, ThreadPool, Word, kernel, minimum, select
from jostle.state.schema.tables import State

T = TypeVar("T")
NOBODY = MAX_BODIES  # a row that loses every tie


class QueryFilter(Record):
    collision: Ref[CollisionWorld]
    state: Ref[State]
    mask: Word
    triggers: bool
    ignored: Array[int]  # rows, ascending

    def _admits(self, layer: int, trigger: int) -> bool:
        return (layer & self.mask != 0) & (self.triggers | (trigger == 0))

    @kernel
    def sees(self, row: int) -> bool:
        """A compound is judged part by part."""
        low, high, body = 0, len(self.ignored), self.collision.colliders[row]
        while low < high:
            middle = (low + high) // 2
            if self.ignored[middle] == row:
                return False
            low, high = select(self.ignored[middle] < row, (middle + 1, high), (low, middle))
        return self._admits(body.filter.layer, body.filter.trigger) | (body.kind == COMPOUND)

    def sees_body(self, body: Collider) -> bool:
        return self._admits(body.filter.layer, body.filter.trigger)

    def sees_part(self, body: Collider, leaf: Placement) -> bool:
        rules = body.filter.overridden(leaf)
        return self._admits(rules.layer, rules.trigger)


class QueryHit(Record):
    """The best answer so far."""

    distance: Double
    point: Point
    body: Long  # its id, once it is published
    normal: Vec3  # out of the body
    part: int
    row: int

    def begin(self, limit: float) -> None:
        self.distance, self.row = limit, NOBODY

    @property
    def exists(self) -> bool:
        return self.row != NOBODY

    def loses_to(self, distance: float, row: int) -> bool:
        """Ties go to the lower id, so the order in which a tree offers its bodies cannot matter."""
        return (distance < self.distance) | (distance == self.distance) & (row < self.row)

    @kernel
    def publish(self, scope: QueryFilter) -> None:
        bodies, found = scope.state.bodies, (self.distance, self.point, self.normal, self.part, self.row)
        missed = inf, ZERO.padded(nan), ZERO, -1, -1
        self.distance, self.point, self.normal, self.part, self.body = select(self.exists, found, missed)
        # Ids ascend with rows, and equal them until the table is compacted, which saves a cache miss.
        if len(bodies) and bodies[len(bodies) - 1].id != len(bodies) - 1 and self.exists:
            self.body = bodies[self.row].id


class QueryBatch(Record):
    """Many rays or points. An array with one item gives that to all."""

    scope: Ref[QueryFilter]
    thread_pool: ThreadPool
    origins: Array[Point]
    directions: Array[Point]  # of any length but 0
    limits: Array[Double]
    worlds: Array[int]
    finds: Array[QueryHit]  # one for each question
    refused: bool  # a direction was 0


def nth(items: Array[T], index: int) -> T:
    return items[minimum(index, items.count - 1)]


def heading(direction: Vec3) -> Vec3:
    """A unit vector, from one whose square may overflow or vanish."""
    largest = abs(direction).largest()
    return Vec3(*(component / largest for component in direction)).unit()
