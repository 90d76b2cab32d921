"""The convex pieces around one character, which are gathered once for all the casts of its move.

Bodies stand where they are now. So do other characters at first, but for the move itself they are put where
they will end the step. Two who walk toward each other then do not both take the room between them.
"""

from dataclasses import replace
from typing import Annotated

import numpy as np

from jostle.collision.collider import NO_TREE, STATIC_TREE, Collider, Filter
from jostle.collision.queries.piece_search import transform_shape
from jostle.collision.queries.records import QueryHit
from jostle.collision.world import CollisionWorld
from jostle.constants import FAR
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.bvh.tree import OverlapTraversal
from jostle.geometry.convex.leaf_iterator import LeafIterator
from jostle.geometry.convex.shape import Convex, Transform
from jostle.geometry.cooking.records import COMPOUND, ROUND
from jostle.math import ZERO, Point, Vec3, dot
from jostle.native import Array, Double, Record, Ref, double, kernel, local, maximum, minimum, select
from jostle.state.schema.body import DYNAMIC, KINEMATIC
from jostle.state.schema.character import CharacterState, find_character
from jostle.state.schema.tables import State

WideBounds = Annotated[Bounds, np.float64]
# The second is the end of the step as it is seen from ground that carries the character.
STEP_START, BEFORE_CARRYING, STEP_END = range(3)


class NearPiece(Record):
    """A convex piece of a body, in world coordinates."""

    bounds: WideBounds
    # The last separating axis: a capsule with its center at c is at least `level` − axis · c away.
    axis: Point
    level: Double
    character: int  # its index in the table of characters, or −1
    is_ignored: bool  # by casts
    one_way: Point  # a unit vector, or 0
    shape: Convex
    hit: QueryHit  # its row, its part and its material

    def forget_axis(self) -> None:
        self.axis, self.level = double(ZERO), -FAR

    def least_gap(self, center: Vec3) -> float:
        return self.level - dot(self.axis, center)


def planned_travel(state: State, character: CharacterState) -> Vec3:
    """Returns how far a character goes in the coming step. Until it has moved, it goes with its ground."""
    planned = double(state.bodies[character.row].velocity) * state.settings.dt
    return select(character.has_moved, planned, character.carried)


def capsule_bounds(shape: Convex, center: Vec3) -> Bounds:
    """Returns the box around a capsule that has its center at a place."""
    return Bounds.around(center, abs(shape.axes.z * shape.half.z).padded(shape.radius))


def _contains(outer: Bounds, inner: Bounds) -> bool:
    return minimum(inner.low - outer.low, outer.high - inner.high).smallest() >= 0


def _blocks(own: Filter, other: Filter) -> bool:
    """Says whether a leaf is in a character's way. The leaf's own mask has no say in that."""
    admitted = replace(own, layer=1).admits(replace(other, mask=1))
    return admitted & (other.trigger == 0)


class Surroundings(Record):
    """The pieces that block one character, within a region that grows as needed."""

    collision: Ref[CollisionWorld]
    state: Ref[State]
    row: int  # of the character
    looks_ahead: bool  # It also lists the pieces of dynamic bodies that may enter the region in the step.
    lacks_room: bool
    carried: Point  # m by which the character went with its ground in the last step
    new_carried: Point  # likewise in the coming step
    moment: int  # at which the other characters are placed
    reach: Double  # m; no character ends the step farther from its collider
    region: WideBounds
    pieces: Array[NearPiece]

    def begin(self, character: CharacterState) -> None:
        self.row, self.carried, self.looks_ahead = character.row, character.carried, character.pushable
        self.region, self.moment, self.lacks_room = double(NOWHERE), STEP_START, False
        self.new_carried = character.carried

    @property
    def lag(self) -> float:
        """The most by which the character's own ride shifts the others, in m."""
        return maximum(self.carried.length(), self.new_carried.length())

    @kernel
    def ride(self, carried: Vec3) -> None:
        """Puts the others where a character sees them from ground that carries it so far in the step."""
        lag, self.new_carried = self.lag, carried
        if self.lag > lag:
            self.region = double(NOWHERE)
        self.place_characters(BEFORE_CARRYING)

    def _position_of(self, character: CharacterState) -> Vec3:
        """One that has not moved yet is compared with the last step, since its ride may change alike."""
        carried = select(character.has_moved, self.new_carried, self.carried)
        travel = planned_travel(self.state, character) - select(self.moment == STEP_END, ZERO, carried)
        return self.state.bodies[character.row].position + select(self.moment == STEP_START, ZERO, travel)

    @kernel
    def place_characters(self, moment: int) -> None:
        """Puts the other characters where they are at a moment of the step."""
        self.moment = moment
        for i in range(len(self.pieces)):
            near = self.pieces[i]
            if near.character >= 0:
                near.is_ignored = False
                near.shape.origin = near.shape.middle = self._position_of(
                    self.state.characters[near.character]
                )
                near.bounds = capsule_bounds(near.shape, near.shape.origin)
                near.forget_axis()

    @kernel
    def _add_piece(
        self, row: int, pieces: LeafIterator, pose: Transform, region: Bounds, character: int
    ) -> None:
        """Lists the piece at which an iterator stands, if it blocks the character and is in a region."""
        body, count = self.collision.colliders[row], len(self.pieces)
        part = body.geometry.leaves[pieces.leaf] if body.kind == COMPOUND else self.collision.no_placement
        if not _blocks(self.collision.colliders[self.row].filter, body.filter.overridden(part)):
            return
        if not self.pieces.reserve(count + 1):
            self.lacks_room = True
            return
        near = self.pieces[count]
        if pieces.triangle >= 0:
            a, b, c = pieces.corners(pieces.leaf, pieces.triangle)
            a, b, c = pose.apply(a), pose.apply(b), pose.apply(c)
            near.shape.place_triangle(a, b, c)
            near.bounds = Bounds(minimum(minimum(a, b), c), maximum(maximum(a, b), c))
        else:
            pieces.load(pieces.leaf, -1, near.shape)
            transform_shape(near.shape, near.shape, pose)
            is_round = near.shape.kind == ROUND
            near.bounds = capsule_bounds(near.shape, near.shape.origin) if is_round else near.shape.bounds()
        if near.bounds.overlaps(region):
            near.one_way, near.character, near.is_ignored = double(ZERO), character, False
            near.forget_axis()
            if body.is_one_way:
                near.one_way = pose.axes.apply(double(self.state.bodies[row].one_way)).unit()
            near.hit.take_piece(body, row, pieces, pieces.leaf, pieces.triangle)
            self.pieces.resize(count + 1)

    @kernel
    def _add_body(self, row: int) -> None:
        """Lists a body's pieces in the region."""
        collider, body, region = self.collision.colliders[row], self.state.bodies[row], self.region
        position, index = collider.position, -1
        if body.motion == KINEMATIC and collider.kind == ROUND:
            index = find_character(self.state.characters, row)
        if index >= 0:
            character = self.state.characters[index]
            position = self._position_of(character)
            region = region.padded(planned_travel(self.state, character).length() + self.lag)
        elif self.looks_ahead and body.motion == DYNAMIC and _may_enter(collider, region):
            speed = body.velocity.length() + body.angular_velocity.length() * collider.outer_radius
            region = region.padded(speed * self.state.settings.dt)
        pose, pieces = Transform(position, double(collider.axes)), local(LeafIterator)
        pieces.of(collider.geometry, collider.scale)
        pieces.begin(
            Bounds(region.low - position, region.high - position).placed(ZERO, pose.axes.transposed())
        )
        while pieces.next():
            self._add_piece(row, pieces, pose, region, index)

    @kernel
    def cover(self, bounds: Bounds) -> None:
        """Makes sure that all the pieces in a box are listed."""
        if _contains(self.region, bounds) or self.lacks_room:
            return
        self.region, traversal = self.region.joined(bounds), local(OverlapTraversal)
        self.pieces.resize(0)
        for index in range(NO_TREE):
            bodies = self.collision.trees[index]
            if bodies.size:
                padding = select(index == STATIC_TREE, 0.0, 2 * (self.reach + self.lag))
                region = self.region.padded(padding).rounded_out()
                traversal.begin(bodies.tree.roots[self.state.bodies[self.row].world])
                while traversal.next(bodies.tree, region):
                    if traversal.item != self.row:
                        self._add_body(traversal.item)


def _may_enter(collider: Collider, region: Bounds) -> bool:
    return collider.bounds.overlaps(region.rounded_out())


def is_one_way(piece: NearPiece) -> bool:
    return dot(piece.one_way, piece.one_way) > 0
