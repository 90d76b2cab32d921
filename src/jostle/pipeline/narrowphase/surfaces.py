"""One convex shape against the many pieces of a mesh or a compound, with no ghost hits where they join.

The piece that is touched first and deepest gives a contact, and its plane hides every piece that lies
under it. A hidden piece may add points along that plane's normal, but never has a normal of its own.
"""

from typing import Annotated

from jostle.constants import FACE_COSINE, FAR, ROCKING_DEPTH, SHARED_NORMAL, SHORT_TRAVEL, SLOP
from jostle.geometry.baked import MESH
from jostle.geometry.clipping import overlap_faces, touch
from jostle.geometry.convex import TRIANGLE, Convex
from jostle.geometry.faces import facing
from jostle.geometry.flight import Flight
from jostle.geometry.gjk import Separation
from jostle.geometry.patch import FinePatch
from jostle.geometry.separation import BESIDE, EXACT, OVER, over_face, refine, separate, slop
from jostle.native import (
    ZERO,
    Array,
    Double,
    Point,
    Record,
    Vec3,
    copy_record,
    dot,
    double,
    kernel,
    local,
    maximum,
)
from jostle.pipeline.narrowphase.encounter import Encounter

MAX_WAITING, MAX_PLANES = 256, 8
SHALLOW = 0.02  # a small angle, or a small share of a body's size
LEVEL = 1 - 1e-6  # the cosine between a face and a normal that is its own
STEEPEST_RAMP = 0.3  # the cosine between a floor and a face that rises from it

# What is known of a candidate.
BOUNDED = 0  # a lower bound on its gap
MEASURED = 1  # its separation, at the time when it is touched
HIDDEN = 2  # it is under another leaf's plane, and has that plane's normal and time


class Candidate(Record):
    """A piece of the target that the mover may touch."""

    leaf: int
    triangle: int
    state: int
    where: int  # what `over_face` said
    time: Double
    gap: Double
    normal: Point
    point: Point
    shape: Convex

    @property
    def found(self) -> Separation:
        return Separation(self.normal, self.gap, self.point)

    def set(self, state: int, time: float, found: Separation) -> None:
        self.state, self.time = state, time
        self.normal, self.gap, self.point = found.normal, found.gap, found.point


class Plane(Record):
    """The piece that gave it lies where normal · x ≥ level."""

    normal: Point
    level: Double


class Surface(Record):
    candidates: Annotated[Array[Candidate], MAX_WAITING]
    waiting: Annotated[Array[int], MAX_WAITING]  # indices of candidates; from `count` on, of free ones
    count: int
    used: int  # how much of `waiting` is filled in
    planes: Annotated[Array[Plane], MAX_PLANES]  # of the latest patches, as a ring
    patches: int  # how many were opened; the latest still takes points
    patch: FinePatch
    leaf: int  # the piece that opened it, and when
    triangle: int
    time: Double

    def begin(self) -> None:
        self.count = self.used = self.patches = 0

    def remove(self, place: int) -> None:
        self.count -= 1
        self.waiting[place], self.waiting[self.count] = self.waiting[self.count], self.waiting[place]


@kernel
def _limit(encounter: Encounter, shape: Convex, normal: Vec3) -> float:
    """The largest gap that matters along a normal."""
    return encounter.margin + encounter.flight.closing(shape, normal) * encounter.flight.duration


def is_held_by(face: Separation, found: Separation, size: float) -> bool:
    """A corner or a thin plate that has sunk a little into a face leaves by that face.

    The shortest way out of one piece may be sideways or right through, but there other pieces join it.
    """
    cosine = dot(face.normal, found.normal)
    is_shallow = (face.gap < 0) & (-face.gap < maximum(SHALLOW * size, SHORT_TRAVEL))
    return is_shallow & ((cosine > SHALLOW) | (cosine < -FACE_COSINE))


@kernel
def _back_out(flight: Flight, wall: Convex, found: Separation) -> Separation:
    """A fast body that has swung an end through a wall leaves on the side of its center of mass."""
    mover, center = flight.now.shape, local(Convex)
    copy_record(center, mover)
    center.shrink_to_ball(flight.now.center, 0.0)
    face, where = over_face(center, wall)
    is_pierced = -found.gap > mover.geometry.thickness * mover.scale
    if where == BESIDE or not is_pierced or dot(face.normal, found.normal) >= 0:
        return found
    point = mover.support(face.normal)
    return Separation(face.normal, face.gap - dot(point - center.middle, face.normal, mover.radius), point)


@kernel
def _measure(encounter: Encounter, candidate: Candidate) -> bool:
    """Find how and when the mover touches a piece. False if it does not."""
    flight, shape, margin, found = encounter.flight, candidate.shape, encounter.margin, candidate.found
    encounter.rewind()
    if candidate.where != EXACT:
        face, mover = found, flight.now.shape
        found = refine(mover, shape, face, encounter.travel, slop(mover, shape))
        if (
            candidate.where == OVER
            and encounter.target.body.kind >= MESH
            and is_held_by(face, found, mover.size)
        ):
            found = face
    if found.gap < -SHORT_TRAVEL and encounter.travel_of_bodies > SHORT_TRAVEL:
        found = _back_out(flight, shape, found)
    candidate.set(MEASURED, flight.time, found)
    if encounter.fencing:
        return found.gap <= margin
    if found.gap <= SLOP or found.gap > encounter.travel:
        return found.gap <= SLOP
    closable = flight.closing(shape, found.normal) * flight.duration
    if found.gap > closable or flight.top_speed * flight.duration <= SHORT_TRAVEL:
        return found.gap <= closable + margin
    drift = flight.approach(found.point, found.normal) * flight.duration
    time, met = flight.impact(shape, found)
    if time <= flight.duration:
        candidate.set(MEASURED, time, met)
        return True
    # A near miss stays as a guard against a change of course, unless it could push as things are.
    return drift < found.gap < margin and flight.swing * flight.duration < margin


@kernel
def _absorb(encounter: Encounter, shape: Convex, patch: FinePatch) -> None:
    """Add the points at which a hidden piece holds the mover along the patch's normal."""
    mover, normal, count = encounter.flight.now.shape, patch.normal, patch.count
    face = facing(shape, -normal)
    is_level = -dot(face.normal, normal) > LEVEL
    found = Separation(normal, double(FAR), normal)
    if not is_level:
        found = separate(mover, shape, patch.limit, double(0.0))
        if found.gap > patch.limit:
            return
        patch.is_uneven = True
    overlap_faces(mover, shape, facing(mover, normal), face, patch)
    if patch.count == count and dot(found.normal, normal) > FACE_COSINE:  # an edge or a corner, as of a rail
        patch.add(found.point.plus(normal, mover.radius), found.gap)


@kernel
def _hide(encounter: Encounter, surface: Surface, candidate: Candidate) -> bool:
    """If a piece is under the open patch's plane, deal with it. True if nothing is left to do for it."""
    plane = surface.planes[(surface.patches - 1) % MAX_PLANES]
    if -candidate.shape.extent(-plane.normal) < plane.level - SLOP:
        return False
    if candidate.leaf != surface.leaf:  # it needs a manifold of its own, for its material
        if candidate.state != HIDDEN:
            candidate.set(HIDDEN, surface.time, Separation(plane.normal, double(-FAR), candidate.point))
        return False
    encounter.flight.seek(surface.time)
    _absorb(encounter, candidate.shape, surface.patch)
    return True


def is_ramp(face: Vec3, normal: Vec3, floor: Vec3, rise: float) -> bool:
    """Whether a contact, so high above an earlier one's plane, is at the foot of a face that leads up."""
    return (rise <= SLOP) & (dot(face, floor) > STEEPEST_RAMP) & (dot(face, normal) > 0)


@kernel
def _ease_onto_ramp(surface: Surface, mover: Convex, candidate: Candidate) -> None:
    """A triangle that rises from an earlier patch's plane, and is only touched there, acts with its face."""
    patch = surface.patch
    if abs(dot(patch.normal, candidate.shape.axes.z)) > 1 - 1e-9:
        return
    for index in range(min(surface.patches, MAX_PLANES)):
        plane, rise = surface.planes[index], double(0.0)
        for i in range(patch.count):
            if patch.spots[i].gap <= candidate.gap + SLOP:
                on_b = patch.spots[i].point.plus(patch.normal, patch.spots[i].gap * 0.5)
                rise = max(rise, plane.level - dot(on_b, plane.normal))
        normal = -facing(candidate.shape, -plane.normal).normal
        if is_ramp(normal, patch.normal, plane.normal, rise):
            cosine = dot(normal, patch.normal)
            for i in range(patch.count):
                core = patch.spots[i].point.plus(patch.normal, -patch.spots[i].gap * 0.5 - mover.radius)
                patch.spots[i].gap *= cosine
                patch.spots[i].point = core.plus(normal, mover.radius + patch.spots[i].gap * 0.5)
            patch.normal = normal
            return


@kernel
def _close(encounter: Encounter, surface: Surface) -> None:
    if surface.patches:
        encounter.flight.seek(surface.time)
        encounter.emit(surface.patch, surface.leaf, surface.triangle)


@kernel
def _roll_ahead(encounter: Encounter, candidate: Candidate) -> None:
    """A side that rocks on a curved surface also gets the contact that it will have as the step ends."""
    flight, mover, patch = encounter.flight, encounter.flight.now.shape, local(FinePatch)
    flight.seek(candidate.time)
    travel = flight.approach(candidate.point, candidate.normal) * (flight.duration - candidate.time)
    flight.seek(flight.duration)
    found = separate(mover, candidate.shape, double(0.0), slop(mover, candidate.shape))
    is_unforeseen = found.gap < min(candidate.gap - travel, 0.0) - ROCKING_DEPTH / 2
    if is_unforeseen and dot(found.normal, candidate.normal) > SHARED_NORMAL:
        touch(mover, candidate.shape, found, double(ZERO), double(0.0), patch)
        encounter.emit(patch, candidate.leaf, candidate.triangle)


@kernel
def _open(encounter: Encounter, surface: Surface, candidate: Candidate) -> None:
    _close(encounter, surface)
    flight = encounter.flight
    is_whole = candidate.state == MEASURED and candidate.triangle < 0 and not encounter.fencing
    if is_whole and flight.rocks_on(candidate.shape):
        _roll_ahead(encounter, candidate)
    flight.seek(candidate.time)
    mover, shape, patch = flight.now.shape, candidate.shape, surface.patch
    limit = _limit(encounter, shape, candidate.normal)
    if candidate.state == HIDDEN:
        patch.begin(candidate.normal, limit)
        _absorb(encounter, shape, patch)
    else:
        travel = flight.velocity_at(candidate.point) * (flight.duration - candidate.time)
        touch(mover, shape, candidate.found, travel, max(limit, candidate.gap + SLOP), patch)
        if shape.kind == TRIANGLE:
            _ease_onto_ramp(surface, mover, candidate)
    if surface.count:  # else no piece is left to hide
        plane = surface.planes[surface.patches % MAX_PLANES]
        plane.normal, plane.level = patch.normal, -shape.extent(-patch.normal)
    surface.leaf, surface.triangle, surface.time = candidate.leaf, candidate.triangle, candidate.time
    surface.patches += 1


@kernel
def _work_off(encounter: Encounter, surface: Surface, left: int) -> None:
    """Take the waiting candidates, the earliest and deepest first, until only so many are left."""
    while surface.count > left:
        place, soonest, lowest = 0, double(FAR), double(FAR)
        for i in range(surface.count):
            candidate = surface.candidates[surface.waiting[i]]
            gap = candidate.gap + (candidate.state == BOUNDED) * (SLOP / 100)  # a tie saves a measurement
            if candidate.time < soonest or (candidate.time == soonest and gap < lowest):
                place, soonest, lowest = i, candidate.time, gap
        candidate = surface.candidates[surface.waiting[place]]
        if candidate.state == BOUNDED:
            if not _measure(encounter, candidate):
                surface.remove(place)
            continue
        surface.remove(place)
        _open(encounter, surface, candidate)
        for i in range(surface.count - 1, -1, -1):
            if _hide(encounter, surface, surface.candidates[surface.waiting[i]]):
                surface.remove(i)


@kernel
def lay_cover(encounter: Encounter, surface: Surface) -> None:
    """Start from the plane of the mover's contact with another body, if that hides some of this one."""
    mover, target = encounter.mover, encounter.target.body
    for i in range(encounter.covers, encounter.covers_end):
        cover, plane = encounter.work.covers[i], surface.planes[0]
        if cover.own_part == mover.pieces.part(mover.pieces.leaf, -1):
            plane.normal = -double(target.axes).project(cover.up)
            plane.level = -dot(mover.body.position - target.position, cover.up, cover.top)
            surface.patches, surface.leaf, surface.time, surface.patch.count = 1, -1, encounter.flight.time, 0
            return


@kernel
def offer(encounter: Encounter, surface: Surface, leaf: int, triangle: int) -> None:
    """Add a piece of the target to those that the mover may touch."""
    if surface.count == MAX_WAITING:
        _work_off(encounter, surface, MAX_WAITING // 2)
    if surface.count == surface.used:
        surface.waiting[surface.used] = surface.used
        surface.used += 1
    candidate = surface.candidates[surface.waiting[surface.count]]
    encounter.load(leaf, triangle, candidate.shape)
    encounter.rewind()
    face, where = over_face(encounter.flight.now.shape, candidate.shape)
    if face.gap > encounter.travel or (
        face.gap > 0 and face.gap > _limit(encounter, candidate.shape, face.normal)
    ):
        return
    candidate.leaf, candidate.triangle, candidate.where = leaf, triangle, where
    candidate.set(
        MEASURED if where == EXACT and -SHORT_TRAVEL < face.gap <= SLOP else BOUNDED,
        encounter.flight.time,
        face,
    )
    if not (surface.patches and _hide(encounter, surface, candidate)):
        surface.count += 1


def finish(encounter: Encounter, surface: Surface) -> None:
    """Give the manifolds of all the pieces that were offered."""
    _work_off(encounter, surface, 0)
    _close(encounter, surface)
