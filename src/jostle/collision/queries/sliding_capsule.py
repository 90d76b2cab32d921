"""Moves a capsule by collide and slide, keeping a thin gap, the *skin*, to everything.

The capsule is cast along its motion and stops at the first hit. What is left of the motion is projected onto
the planes that it has hit so far, and is cast again.
"""

from typing import Annotated

from jostle.collision.queries.piece_search import PieceSearch
from jostle.collision.queries.rays import trace
from jostle.collision.queries.records import QueryHit
from jostle.constants import (
    BEVEL_INSET,
    CHARACTER_SKIN,
    FLUSH_NORMAL_ANGLE,
    LEDGE_INSET,
    LEDGE_MIN_COSINE,
    MAX_CHARACTER_CONTACTS,
    MAX_CHARACTER_SLIDES,
    MIN_LEDGE_UPWARD,
    SKIN_TOLERANCE,
    SKIN_TOUCH_RANGE,
    SLIDE_PARALLEL_SINE,
)
from jostle.geometry.convex.ray_casts import Ray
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
            is_free = dot(desired - motion, desired - motion) < least
            for k in range(count):
                is_free &= dot(motion, normals[k]) >= -SLIDE_PARALLEL_SINE / 2 * motion.length()
            if is_free:
                best, least = motion, dot(desired - motion, desired - motion)
    return best


class SlidingCapsule(Record):
    """A capsule that slides through the world.

    The caller sets `nearby.shape`, and positions are of its center.
    """

    search: PieceSearch
    up: Point
    slope_cosine: Double  # of the steepest ground
    slope_sine: Double

    contacts: Annotated[Array[QueryHit], MAX_CHARACTER_CONTACTS]
    contact_count: int
    ground: QueryHit  # from `find_ground`; it has the face's normal, even on an edge of that face
    move_normal: Point  # the normal of the plane in which it can move on that ground
    walls: Annotated[Array[QueryHit], MAX_CHARACTER_SLIDES]  # the steep things that the last slide ran into
    wall_count: int

    @property
    def radius(self) -> float:
        return self.search.shape.radius

    @property
    def skin(self) -> float:
        return self.radius * CHARACTER_SKIN

    def horizontal(self, vector: Vec3) -> Vec3:
        """Returns the part of a vector that is at right angles to `up`."""
        return vector.across(self.up)

    def is_walkable(self, normal: Vec3) -> bool:
        return dot(normal, self.up) >= self.slope_cosine - SLIDE_PARALLEL_SINE

    @kernel
    def find_contacts(self, position: Vec3) -> None:
        """Lists what it touches, nearest first and then by id. Of a body's flush pieces, one is enough."""
        search = self.search
        contacts = self.contacts
        new = local(QueryHit)
        max_gap = self.skin * (1 + SKIN_TOUCH_RANGE)
        search.begin(position, ZERO)
        self.contact_count = 0
        while search.next(max_gap):
            found = search.measure(max_gap)
            if found.gap > max_gap:
                continue
            search.record(new, found.gap, found)
            slot = self.contact_count
            for i in range(self.contact_count):
                if (
                    contacts[i].row == new.row
                    and (contacts[i].normal - new.normal).length() < FLUSH_NORMAL_ANGLE
                ):
                    slot = i
            if slot == self.contact_count and slot < MAX_CHARACTER_CONTACTS:
                self.contact_count += 1
            else:
                slot = min(slot, MAX_CHARACTER_CONTACTS - 1)
                if not contacts[slot].is_worse_than(new.distance, new.row):
                    continue
            while slot > 0 and contacts[slot - 1].is_worse_than(new.distance, new.row):
                copy_record(contacts[slot], contacts[slot - 1])
                slot -= 1
            copy_record(contacts[slot], new)

    @kernel
    def _is_ledge(self, contact: QueryHit) -> bool:
        """Says whether a steep contact is on the edge of walkable ground, by casting rays down past it."""
        inward, below = -self.horizontal(double(contact.normal)).unit(), local(QueryHit)
        for attempt in range(2 if dot(contact.normal, self.up) > MIN_LEDGE_UPWARD else 0):
            inset = self.radius * (BEVEL_INSET if attempt else LEDGE_INSET)
            above = inset * self.slope_sine / max(self.slope_cosine, LEDGE_MIN_COSINE) + self.skin
            below.begin(above + self.radius * LEDGE_INSET)
            ray = Ray(contact.point.plus(inward, inset).plus(self.up, above), -self.up)
            trace(self.search.query_filter, self.search.world, ray, below)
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
            normals[i] = self.ground.normal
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
    def _cast(self, position: Vec3, motion: Vec3, gap: float, ignored_row: int, hit: QueryHit) -> None:
        """Finds how far it can move before it is within `gap` of any body but the one at `ignored_row`."""
        search, length, tolerance = self.search, motion.length(), SKIN_TOLERANCE * self.skin
        search.begin(position, motion.unit())
        hit.begin(length)
        while search.next(hit.distance):
            if search.row == ignored_row:
                search.skip_body()
                continue
            travel, found = search.advance(gap - tolerance, hit.distance)
            if dot(found.normal, search.local_direction) > SLIDE_PARALLEL_SINE and hit.is_worse_than(
                travel, search.row
            ):
                search.record(hit, travel, found)
        if hit.exists:
            hit.distance = max(
                hit.distance - tolerance / max(-dot(hit.normal, search.direction), SLIDE_PARALLEL_SINE), 0.0
            )

    @kernel
    def slide(self, position: Vec3, desired: Vec3, mode: int, gap: float, ignored_row: int) -> Vec3:
        """Returns where a motion ends.

        Each hit adds a plane, and the rest of the motion goes on along them all.
        """
        normals = local_array(Point, 2 * MAX_CHARACTER_SLIDES)
        hit = local(QueryHit)
        count = 0
        motion = desired
        self.wall_count = 0
        for _ in range(MAX_CHARACTER_SLIDES):
            length = motion.length()
            if length < SLIDE_PARALLEL_SINE * self.skin:
                break
            self._cast(position, motion, gap, ignored_row, hit)
            position = position.plus(motion, hit.distance / length)
            if not hit.exists or (mode == SLIDE_FALLING and self.find_ground(position)):
                break
            desired, normals[count] = desired * (1 - hit.distance / length), double(hit.normal).unit()
            count += 1
            if mode == SLIDE_WALKING and not self.is_walkable(hit.normal):
                normals[count] = self.horizontal(normals[count - 1]).unit()
                count += dot(normals[count], normals[count]) > 0
                copy_record(self.walls[self.wall_count], hit)
                self.wall_count += 1
            motion = _project_on_planes(desired, normals, count)
        return position
