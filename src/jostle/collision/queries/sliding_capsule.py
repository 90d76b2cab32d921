"""A capsule that feels what it touches and slides along it, keeping a thin gap to everything."""

from typing import Annotated

from jostle.collision.queries.nearby import Nearby
from jostle.collision.queries.rays import trace
from jostle.collision.queries.records import QueryHit
from jostle.constants import CHARACTER_SKIN
from jostle.geometry.convex.ray_casts import Ray
from jostle.math import ZERO, Point, Vec3, cross, dot
from jostle.native import Array, Double, Record, copy_record, double, kernel, local, local_array

# In skins:
GIVE = 0.02  # a sweep may come this much closer, so that the seams of a flat wall never catch it
TOUCH = 0.15  # whatever is this much farther still counts as touched
MAX_TOUCHES, MAX_SLIDES = 16, 6
PARALLEL = 1e-6  # sine; a motion that closes on a surface by less runs along it
LEAST_UPWARD = 0.02  # of an edge's normal, for the capsule to stand on it

# Ways to slide.
FREELY = 0
WALKING = 1  # steep faces act as upright walls as well, so that they give no lift
FALLING = 2  # it stops on ground


@kernel
def along_planes(wish: Vec3, normals: Array[Point], count: int) -> Vec3:
    """The nearest motion to a wish that enters no plane: the wish, along one plane, or along a crease."""
    best, least = double(ZERO), dot(wish, wish)
    for i in range(-1, count):
        for j in range(min(i, 0), i + 1):
            motion = wish if i < 0 else wish.plus(normals[i], -dot(wish, normals[i]))
            if j < i:
                crease = cross(normals[i], normals[j]).unit()
                motion = crease * dot(wish, crease)
            is_free = dot(wish - motion, wish - motion) < least
            for k in range(count):
                is_free &= dot(motion, normals[k]) >= -PARALLEL / 2 * motion.length()
            if is_free:
                best, least = motion, dot(wish - motion, wish - motion)
    return best


class SlidingCapsule(Record):
    """Positions are those of the capsule's center. Its `nearby.shape` is set by the caller."""

    nearby: Nearby
    up: Point
    slope_cosine: Double  # of the steepest ground
    slope_sine: Double

    touches: Annotated[Array[QueryHit], MAX_TOUCHES]
    touch_count: int
    ground: QueryHit  # what `stands` found; the normal is that of the face, also where it stands on an edge
    tilt: Point  # the normal of the plane in which it can move on that ground
    walls: Annotated[Array[QueryHit], MAX_SLIDES]  # the steep things that the last slide ran into
    wall_count: int

    @property
    def radius(self) -> float:
        return self.nearby.shape.radius

    @property
    def skin(self) -> float:
        return self.radius * CHARACTER_SKIN

    def level(self, vector: Vec3) -> Vec3:
        return vector.plus(self.up, -dot(vector, self.up))

    def is_walkable(self, normal: Vec3) -> bool:
        return dot(normal, self.up) >= self.slope_cosine - PARALLEL

    @kernel
    def feel(self, position: Vec3) -> None:
        """List what it touches, nearest first and then by id. Of flush pieces of a body, one is enough."""
        nearby, touches, new, reach = self.nearby, self.touches, local(QueryHit), self.skin * (1 + TOUCH)
        nearby.begin(position, ZERO)
        self.touch_count = 0
        while nearby.next(reach):
            found = nearby.measure(reach)
            if found.gap > reach:
                continue
            nearby.record(new, found.gap, found)
            slot = self.touch_count
            for i in range(self.touch_count):
                if touches[i].row == new.row and (touches[i].normal - new.normal).length() < 1e-4:
                    slot = i
            if slot == self.touch_count and slot < MAX_TOUCHES:
                self.touch_count += 1
            else:
                slot = min(slot, MAX_TOUCHES - 1)
                if not touches[slot].loses_to(new.distance, new.row):
                    continue
            while slot > 0 and touches[slot - 1].loses_to(new.distance, new.row):
                copy_record(touches[slot], touches[slot - 1])
                slot -= 1
            copy_record(touches[slot], new)

    @kernel
    def _is_ledge(self, touch: QueryHit) -> bool:
        """Whether a steep touch is on the edge of ground: look down just past it, and past a bevel."""
        inward, below = -self.level(double(touch.normal)).unit(), local(QueryHit)
        for attempt in range(2 if dot(touch.normal, self.up) > LEAST_UPWARD else 0):
            inset = self.radius * (0.5 if attempt else 1 / 16)
            above = inset * self.slope_sine / max(self.slope_cosine, 0.3) + self.skin
            below.begin(above + self.radius / 16)
            ray = Ray(touch.point.plus(inward, inset).plus(self.up, above), -self.up)
            trace(self.nearby.scope, self.nearby.world, ray, below)
            if below.exists and below.distance > 0 and self.is_walkable(below.normal):
                self.ground.normal = below.normal
                return True
        return False

    @kernel
    def stands(self, position: Vec3) -> bool:
        """Whether it is on ground there: a gentle face, a ledge, or a gentle groove between steep faces."""
        self.feel(position)
        normals, self.tilt = local_array(Point, MAX_TOUCHES), self.up
        for i in range(self.touch_count):
            if self.is_walkable(self.touches[i].normal):
                copy_record(self.ground, self.touches[i])
                self.tilt = self.ground.normal
                return True
        for i in range(self.touch_count):
            copy_record(self.ground, self.touches[i])
            normals[i] = self.ground.normal
            if self._is_ledge(self.touches[i]):
                return True
        support = (self.up + along_planes(-self.up, normals, self.touch_count)).unit()
        for i in range(self.touch_count if self.is_walkable(support) else 0):
            if dot(normals[i], self.up) > LEAST_UPWARD:
                copy_record(self.ground, self.touches[i])
                self.ground.normal = self.tilt = support
                return True
        self.ground.begin(0.0)
        return False

    @kernel
    def _sweep(self, position: Vec3, motion: Vec3, gap: float, past: int, hit: QueryHit) -> None:
        """How far it gets before it is within a gap of some body, other than the one at row `past`."""
        nearby, length, give = self.nearby, motion.length(), GIVE * self.skin
        nearby.begin(position, motion.unit())
        hit.begin(length)
        while nearby.next(hit.distance):
            if nearby.row == past:
                nearby.leave_body()
                continue
            travel, found = nearby.advance(gap - give, hit.distance)
            if dot(found.normal, nearby.way) > PARALLEL and hit.loses_to(travel, nearby.row):
                nearby.record(hit, travel, found)
        if hit.exists:
            hit.distance = max(hit.distance - give / max(-dot(hit.normal, nearby.direction), PARALLEL), 0.0)

    @kernel
    def slide(self, position: Vec3, wish: Vec3, manner: int, gap: float, past: int) -> Vec3:
        """Where it ends up. Each hit adds a plane, and what is left of the wish goes on along them all."""
        normals, hit, count, motion = local_array(Point, 2 * MAX_SLIDES), local(QueryHit), 0, wish
        self.wall_count = 0
        for _ in range(MAX_SLIDES):
            length = motion.length()
            if length < PARALLEL * self.skin:
                break
            self._sweep(position, motion, gap, past, hit)
            position = position.plus(motion, hit.distance / length)
            if not hit.exists or (manner == FALLING and self.stands(position)):
                break
            wish, normals[count] = wish * (1 - hit.distance / length), double(hit.normal).unit()
            count += 1
            if manner == WALKING and not self.is_walkable(hit.normal):
                normals[count] = self.level(normals[count - 1]).unit()
                count += dot(normals[count], normals[count]) > 0
                copy_record(self.walls[self.wall_count], hit)
                self.wall_count += 1
            motion = along_planes(wish, normals, count)
        return position
