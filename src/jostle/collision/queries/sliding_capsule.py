"""Moves a capsule by collide and slide, keeping a thin gap, the *skin*, to everything.

The capsule is cast along its motion and stops at the first hit. What is left of the motion is projected onto
the planes that it has hit so far, and is cast again.
"""

from typing import Annotated

from jostle.collision.collider import faces_one_way
from jostle.collision.queries.piece_search import advance_shape, measure_piece
from jostle.collision.queries.records import QueryHit
from jostle.collision.queries.surroundings import NearPiece, Surroundings, capsule_bounds, is_one_way
from jostle.constants import (
    BEVEL_INSET,
    CHARACTER_SKIN,
    FAR,
    FLUSH_NORMAL_ANGLE,
    LEDGE_INSET,
    LEDGE_MIN_COSINE,
    MAX_CHARACTER_CONTACTS,
    MAX_CHARACTER_HITS,
    MAX_CHARACTER_SLIDES,
    MIN_LEDGE_UPWARD,
    SKIN_TOLERANCE,
    SKIN_TOUCH_RANGE,
    SLIDE_PARALLEL_SINE,
)
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.convex.gjk import Separation
from jostle.geometry.convex.shape import Convex
from jostle.geometry.cooking.records import ROUND, TRIANGLE
from jostle.math import ZERO, Point, Vec3, cross, dot
from jostle.native import Array, Double, Record, copy_record, double, kernel, local, local_array

# The modes of `SlidingCapsule.slide`.
SLIDE_FREE = 0
SLIDE_WALKING = 1  # steep faces act as upright walls as well, so that they give no lift
SLIDE_FALLING = 2  # it stops on ground


@kernel
def _project_on_planes(desired: Vec3, normals: Array[Point], count: int) -> Vec3:
    """Returns the motion nearest to the desired one that enters no plane.

    That is the desired motion itself, or its projection onto one plane, or onto the crease between two.
    """
    best, least = double(ZERO), dot(desired, desired)
    for i in range(-1, count):
        for j in range(min(i, 0), i + 1):
            motion = desired if i < 0 else desired.across(normals[i])
            if j < i:
                crease = cross(normals[i], normals[j]).unit()
                motion = crease * dot(desired, crease)
            change = dot(desired - motion, desired - motion)
            if change < least:
                is_free, lowest = True, -SLIDE_PARALLEL_SINE / 2 * motion.length()
                for k in range(count):
                    is_free &= dot(motion, normals[k]) >= lowest
                if is_free:
                    best, least = motion, change
    return best


def _record(hit: QueryHit, piece: NearPiece, distance: float, found: Separation) -> None:
    copy_record(hit, piece.hit)
    hit.distance, hit.point, hit.normal = distance, found.point, ZERO - found.normal


def _is_flush(one: QueryHit, other: QueryHit) -> bool:
    """Says whether two hits are on one flat surface of a body."""
    return (one.row == other.row) & ((one.normal - other.normal).length() < FLUSH_NORMAL_ANGLE)


class SlidingCapsule(Record):
    """A capsule that slides through the world.

    The caller sets `shape` and the character in `near`, and positions are of its center.
    """

    near: Surroundings
    shape: Convex
    up: Point
    free: Point  # 1 for each world axis along which it may move, and 0 for a locked one
    air_velocity: Point  # in the last step, if it ended that in the air; or else 0
    slope_cosine: Double  # of the steepest ground
    slope_sine: Double

    contacts: Annotated[Array[QueryHit], MAX_CHARACTER_CONTACTS]
    gaps: Annotated[Array[Double], MAX_CHARACTER_CONTACTS]  # m that it keeps to each of those
    contact_count: int
    ground: QueryHit  # from `find_ground`; it has the face's normal, even on an edge of that face
    move_normal: Point  # the normal of the plane in which it can move on that ground
    hits: Annotated[Array[QueryHit], MAX_CHARACTER_HITS]  # what its slides have run into
    hit_count: int

    @property
    def radius(self) -> float:
        return self.shape.radius

    @property
    def skin(self) -> float:
        return self.radius * CHARACTER_SKIN

    def horizontal(self, vector: Vec3) -> Vec3:
        """Returns the part of a vector that is at right angles to `up`."""
        return vector.across(self.up)

    def is_walkable(self, normal: Vec3) -> bool:
        return dot(normal, self.up) >= self.slope_cosine - SLIDE_PARALLEL_SINE

    def _stand_at(self, position: Vec3) -> None:
        self.shape.origin = self.shape.middle = position

    @kernel
    def _keep_axis(self, piece: NearPiece, found: Separation) -> None:
        """Remembers the axis of a closed form, which mostly rules the piece out of the next casts too."""
        if found.gap > 0 and (piece.shape.kind == TRIANGLE or piece.shape.kind == ROUND):
            extent = abs(dot(found.normal, self.shape.axes.z)) * self.shape.half.z + self.radius
            piece.axis = found.normal
            piece.level = dot(found.normal, found.point) - extent - SKIN_TOLERANCE * self.skin / 2

    @kernel
    def measure(self, position: Vec3, piece: NearPiece, hit: QueryHit) -> None:
        """Finds the place on a piece that is nearest to it."""
        self._stand_at(position)
        found = measure_piece(self.shape, piece.shape, double(FAR))
        _record(hit, piece, found.gap, found)

    @kernel
    def _passes(self, piece: NearPiece, position: Vec3, found: Separation) -> bool:
        """Says whether a one-way piece lets it through: by its back or side, or as its feet are in the body.

        It may be as deep as the body rises in a step, and a skin more, and still land. But while it is on
        its way out, the piece must not speed it up.
        """
        state, hit = self.near.state, local(QueryHit)
        rise = dot(state.bodies[piece.hit.row].velocity, piece.one_way)
        lowest = -self.skin - max(rise, 0.0) * state.settings.dt
        if dot(self.air_velocity, piece.one_way) > max(rise, 0.0):
            lowest = self.skin / 2
        if found.gap < lowest or not faces_one_way(-found.normal, piece.one_way):
            return True
        for i in range(len(self.near.pieces)):
            other = self.near.pieces[i]
            if other.hit.row == piece.hit.row and other.bounds.overlaps(capsule_bounds(self.shape, position)):
                self.measure(position, other, hit)
                if -self.radius < hit.distance < lowest and faces_one_way(hit.normal, piece.one_way):
                    return True
        return False

    @kernel
    def find_contacts(self, position: Vec3) -> None:
        """Lists what it touches, nearest first and then by id. Of a body's flush pieces, one is enough."""
        contacts, gaps, new = self.contacts, self.gaps, local(QueryHit)
        max_gap, self.contact_count = self.skin * (1 + SKIN_TOUCH_RANGE), 0
        bounds = capsule_bounds(self.shape, position).padded(max_gap)
        self.near.cover(bounds)
        for index in range(len(self.near.pieces)):
            piece = self.near.pieces[index]
            if piece.least_gap(position) > max_gap or not piece.bounds.overlaps(bounds):
                continue
            self._stand_at(position)
            found = measure_piece(self.shape, piece.shape, max_gap)
            self._keep_axis(piece, found)
            if found.gap > max_gap or (is_one_way(piece) and self._passes(piece, position, found)):
                continue
            _record(new, piece, found.gap, found)
            slot = self.contact_count
            for i in range(self.contact_count):
                if _is_flush(contacts[i], new):
                    slot = i
            if slot == self.contact_count and slot < MAX_CHARACTER_CONTACTS:
                self.contact_count += 1
            else:
                slot = min(slot, MAX_CHARACTER_CONTACTS - 1)
                if not contacts[slot].is_worse_than(new.distance, new.row):
                    continue
            while slot > 0 and contacts[slot - 1].is_worse_than(new.distance, new.row):
                copy_record(contacts[slot], contacts[slot - 1])
                gaps[slot], slot = gaps[slot - 1], slot - 1
            copy_record(contacts[slot], new)
            # A thin character comes nearer than a stout one's skin, and must not drive that one away.
            gaps[slot] = (
                min(self.radius, piece.shape.radius) * CHARACTER_SKIN if piece.character >= 0 else self.skin
            )

    @kernel
    def _probe(self, start: Vec3, hit: QueryHit) -> None:
        """Casts a tiny ball down from a point, no farther than `hit` was begun with."""
        ball, radius = local(Convex), SKIN_TOLERANCE * self.skin
        bounds = Bounds(start, start).swept(self.up * -hit.distance).padded(2 * radius)
        self.near.cover(bounds)
        copy_record(ball, self.shape)
        for index in range(len(self.near.pieces)):
            piece = self.near.pieces[index]
            if piece.bounds.overlaps(bounds):
                ball.make_sphere(start, radius)
                travel, found = advance_shape(ball, piece.shape, -self.up, double(0.0), hit.distance)
                if hit.is_worse_than(travel, piece.hit.row):
                    _record(hit, piece, travel, found)

    @kernel
    def _is_ledge(self, contact: QueryHit) -> bool:
        """Says whether a steep contact is on the edge of walkable ground, by probing down past it."""
        inward, below = -self.horizontal(double(contact.normal)).unit(), local(QueryHit)
        for attempt in range(2 if dot(contact.normal, self.up) > MIN_LEDGE_UPWARD else 0):
            inset = self.radius * (BEVEL_INSET if attempt else LEDGE_INSET)
            above = inset * self.slope_sine / max(self.slope_cosine, LEDGE_MIN_COSINE) + self.skin
            below.begin(above + self.radius * LEDGE_INSET)
            self._probe(contact.point.plus(inward, inset).plus(self.up, above), below)
            if below.exists and below.distance > 0 and self.is_walkable(below.normal):
                self.ground.normal = below.normal
                return True
        return False

    @kernel
    def find_ground(self, position: Vec3) -> bool:
        """Looks for ground at a position: a gentle face, a ledge, or a gentle groove between steep faces.

        It says whether there is any, and leaves it in `ground`.
        """
        self.find_contacts(position)
        normals, self.move_normal = local_array(Point, MAX_CHARACTER_CONTACTS), self.up
        for i in range(self.contact_count):
            if self.is_walkable(self.contacts[i].normal):
                copy_record(self.ground, self.contacts[i])
                self.move_normal = self.ground.normal
                return True
        for i in range(self.contact_count):
            copy_record(self.ground, self.contacts[i])
            normals[i] = (double(self.ground.normal) * self.free).unit()
            if self._is_ledge(self.contacts[i]):
                return True
        support = (self.up + _project_on_planes(-self.up, normals, self.contact_count)).unit()
        for i in range(self.contact_count if self.is_walkable(support) else 0):
            if dot(normals[i], self.up) > MIN_LEDGE_UPWARD:
                copy_record(self.ground, self.contacts[i])
                self.ground.normal = self.move_normal = support
                return True
        self.ground.begin(0.0)
        return False

    @kernel
    def cast_against(
        self, piece: NearPiece, position: Vec3, direction: Vec3, gap: float, hit: QueryHit
    ) -> bool:
        """Improves a hit if it comes within `gap` of a piece sooner, and says whether it does."""
        self._stand_at(position)
        travel, found = advance_shape(self.shape, piece.shape, direction, double(gap), hit.distance)
        self._keep_axis(piece, found)
        if dot(found.normal, direction) <= SLIDE_PARALLEL_SINE or not hit.is_worse_than(
            travel, piece.hit.row
        ):
            return False
        if is_one_way(piece) and self._passes(piece, position.plus(direction, travel), found):
            return False
        _record(hit, piece, travel, found)
        return True

    @kernel
    def cast(
        self,
        position: Vec3,
        motion: Vec3,
        gap: float,
        ignored_row: int,
        hit: QueryHit,
    ) -> None:
        """Finds how far it can move before it is within `gap` of any body but the one at `ignored_row`."""
        direction, tolerance = motion.unit(), SKIN_TOLERANCE * self.skin
        bounds = capsule_bounds(self.shape, position).swept(motion).padded(gap)
        self.near.cover(bounds)
        hit.begin(motion.length())
        for index in range(len(self.near.pieces)):
            piece = self.near.pieces[index]
            if min(piece.least_gap(position), piece.least_gap(position + motion)) > gap - tolerance:
                continue
            if piece.bounds.overlaps(bounds) and piece.hit.row != ignored_row and not piece.is_ignored:
                self.cast_against(piece, position, direction, gap - tolerance, hit)
        if hit.exists:
            hit.distance = max(
                hit.distance - tolerance / max(-dot(hit.normal, direction), SLIDE_PARALLEL_SINE), 0.0
            )

    @kernel
    def ignore_characters(self, position: Vec3, gap: float) -> None:
        """Has casts pass the characters more than `gap` from a position, until they are placed anew."""
        hit = local(QueryHit)
        for index in range(len(self.near.pieces)):
            piece = self.near.pieces[index]
            if piece.character >= 0:
                self.measure(position, piece, hit)
                piece.is_ignored = hit.distance > gap

    @kernel
    def note_hit(self, hit: QueryHit) -> None:
        """Adds a hit to `hits`, unless that surface is there already."""
        is_new = self.hit_count < MAX_CHARACTER_HITS
        for i in range(self.hit_count):
            is_new &= not _is_flush(self.hits[i], hit)
        if is_new:
            copy_record(self.hits[self.hit_count], hit)
            self.hit_count += 1

    @kernel
    def slide(self, position: Vec3, desired: Vec3, mode: int, gap: float, ignored_row: int) -> Vec3:
        """Returns where a motion ends.

        Each hit adds a plane, and the rest of the motion goes on along them all. Locked axes are left out of
        both the motion and the planes' normals.
        """
        normals, hit, count = local_array(Point, 2 * MAX_CHARACTER_SLIDES), local(QueryHit), 0
        motion = desired = desired * self.free
        for _ in range(MAX_CHARACTER_SLIDES):
            length = motion.length()
            if length < SLIDE_PARALLEL_SINE * self.skin:
                break
            self.cast(position, motion, gap, ignored_row, hit)
            position = position.plus(motion, hit.distance / length)
            if not hit.exists:
                break
            self.note_hit(hit)
            if mode == SLIDE_FALLING and self.find_ground(position):
                break
            desired, normals[count] = (
                desired * (1 - hit.distance / length),
                (double(hit.normal) * self.free).unit(),
            )
            count += 1
            if mode == SLIDE_WALKING and dot(hit.normal, self.up) != 0 and not self.is_walkable(hit.normal):
                normals[count] = (self.horizontal(normals[count - 1]) * self.free).unit()
                count += dot(normals[count], normals[count]) > 0
            motion = _project_on_planes(desired, normals, count)
        return position
