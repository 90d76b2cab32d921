"""What all queries share: the filter that says which bodies count, and the hit that they return."""

from math import inf, nan
from typing import TypeVar

from jostle.collision.collider import Collider, LeafMaterial, combined
from jostle.collision.world import CollisionWorld
from jostle.constants import MAX_BODIES
from jostle.geometry.convex.leaf_iterator import LeafIterator
from jostle.geometry.cooking.records import COMPOUND, MESH, Placement
from jostle.math import ZERO, Point, Vec3
from jostle.native import (
    Array,
    Double,
    Long,
    Record,
    Ref,
    ThreadPool,
    Word,
    kernel,
    maximum,
    minimum,
    select,
    where_needed,
)
from jostle.state.schema.tables import State

ItemT = TypeVar("ItemT")
NO_ROW = MAX_BODIES  # stands for no body; it is above every row, so it loses every tie


class QueryFilter(Record):
    """The world that a query searches, and which of its bodies count."""

    collision: Ref[CollisionWorld]
    state: Ref[State]
    mask: Word
    triggers: bool
    ignored: Array[int]  # rows, ascending

    def _admits(self, layer: int, trigger: int) -> bool:
        return (layer & self.mask != 0) & (self.triggers | (trigger == 0))

    @kernel
    def admits_row(self, row: int) -> bool:
        """Says whether the body at a row counts. Any compound does, because it is judged part by part."""
        low, high, body = 0, len(self.ignored), self.collision.colliders[row]
        while low < high:
            middle = (low + high) // 2
            if self.ignored[middle] == row:
                return False
            low, high = select(self.ignored[middle] < row, (middle + 1, high), (low, middle))
        return self.admits_body(body) | (body.kind == COMPOUND)

    def may_ignore(self, row: int) -> bool:
        """Says whether a row lies between the first and the last that are ignored."""
        ignored = self.ignored
        low, high = where_needed(ignored.count > 0, lambda: (ignored[0], ignored[ignored.count - 1]), (0, -1))
        return (row >= low) & (row <= high)

    def admits_body(self, body: Collider) -> bool:
        return self._admits(body.filter.layer, body.filter.trigger)

    def admits_part(self, body: Collider, leaf: Placement) -> bool:
        rules = body.filter.overridden(leaf)
        return self._admits(rules.layer, rules.trigger)


class QueryHit(Record):
    """The best hit of a query so far."""

    distance: Double
    point: Point
    body: Long  # its id, once the hit is finished
    normal: Vec3  # out of the body
    part: int
    row: int
    friction: float  # of the face or the part that was hit; −1 where it is the body's
    friction_combine: int  # likewise

    def take_face(self, friction: float) -> None:
        """Starts the hit's material: with the friction of a mesh's face, or with −1."""
        self.friction, self.friction_combine = friction, -1

    def take_part(self, part: Placement) -> None:
        """Adds to the material what a compound's part overrides. A face's own friction comes first."""
        own = LeafMaterial(-1.0, -1.0, 0.0, 0.0, -1, 0, ZERO).overridden(part).on_face(self.friction)
        self.friction, self.friction_combine = own.friction, own.friction_combine

    @kernel
    def take_piece(self, body: Collider, row: int, pieces: LeafIterator, leaf: int, triangle: int) -> None:
        """Fills in the row, the part and the material of one of a body's pieces."""
        self.row, self.part = row, 0
        self.take_face(pieces.geometry(leaf).friction_of(triangle))
        if body.kind == COMPOUND:
            self.take_part(body.geometry.leaves[leaf])
        # The hulls that stand in for a dynamic mesh are no parts that the user knows.
        if body.geometry.surface.kind != MESH or body.kind == MESH:
            self.part = pieces.part(leaf, triangle)

    def friction_with(self, body: Collider, friction: float, mode: int) -> float:
        """Returns the sliding friction between the place that was hit on `body` and another material."""
        own = LeafMaterial.of(body).on_face(self.friction)
        own_mode = select(self.friction_combine < 0, own.friction_combine, self.friction_combine)
        return combined(own.friction, friction, maximum(own_mode, mode))

    def begin(self, limit: float) -> None:
        self.distance, self.row = limit, NO_ROW

    @property
    def exists(self) -> bool:
        return self.row != NO_ROW

    def is_worse_than(self, distance: float, row: int) -> bool:
        """Says whether another hit is better. Ties go to the lower id, so a tree's order cannot matter."""
        return (distance < self.distance) | (distance == self.distance) & (row < self.row)

    def finish(self, query_filter: QueryFilter) -> None:
        self.finish_in(query_filter.state)

    @kernel
    def finish_in(self, state: State) -> None:
        """Turns the hit into what users get: it looks up the body's id, or fills in the values of a miss."""
        bodies = state.bodies
        found = self.distance, self.point, self.normal, self.part, self.row
        missed = inf, ZERO.padded(nan), ZERO, -1, -1
        self.distance, self.point, self.normal, self.part, self.body = select(self.exists, found, missed)
        # Ids ascend with rows, and equal them until the table is compacted, which saves a cache miss.
        if len(bodies) and bodies[len(bodies) - 1].id != len(bodies) - 1 and self.exists:
            self.body = bodies[self.row].id


class QueryBatch(Record):
    """The inputs and results of many rays or points. An input array with one item applies to them all."""

    query_filter: Ref[QueryFilter]
    thread_pool: ThreadPool
    origins: Array[Point]
    directions: Array[Point]  # of any length but 0
    limits: Array[Double]
    worlds: Array[int]
    hits: Array[QueryHit]  # one for each query
    has_zero_direction: bool  # a direction was 0


def broadcast_item(items: Array[ItemT], index: int) -> ItemT:
    """Returns the item at an index, or the only item of an array that applies to all queries."""
    return items[minimum(index, items.count - 1)]


def safe_unit(direction: Vec3) -> Vec3:
    """Returns a direction as a unit vector, even if its squared length would overflow or vanish."""
    largest = abs(direction).largest()
    return Vec3(*(component / largest for component in direction)).unit()
