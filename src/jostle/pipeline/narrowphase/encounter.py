"""One pair of bodies under study, and the manifolds that it has given so far.

One body is the *mover* and the other the *target*, in whose frame all is worked out.
"""

from typing import Annotated

from jostle.collision.collider import SLEEPING_TREE, Collider, Filter, Material
from jostle.constants import FAR, SHORT_TRAVEL
from jostle.geometry.baked import COMPOUND, OVERRIDABLE, Placement
from jostle.geometry.convex import Convex
from jostle.geometry.flight import Flight
from jostle.geometry.patch import FinePatch
from jostle.geometry.pieces import Pieces
from jostle.native import Array, Double, Record, Ref, copy_record, double, kernel, select
from jostle.pipeline.contact import MAX_POINTS, Manifold, Pair, role_of
from jostle.pipeline.narrowphase.work import Narrowphase

HELD_MANIFOLDS = 64


def _rank(body: Collider) -> float:
    size = double(body.reach) + body.radius
    return size * select(
        body.geometry.is_ground, FAR, select(body.static & (body.kind == COMPOUND), 1e15, 1.0)
    )


def goes_second(a: Collider, b: Collider) -> bool:
    """Whether `a` is the target: ground, then a static compound, then the larger one."""
    return _rank(a) > _rank(b)


def can_push(a: Collider, b: Collider) -> bool:
    return a.dynamic | b.dynamic | (a.tree == SLEEPING_TREE) | (b.tree == SLEEPING_TREE)


class Side(Record):
    """One of the bodies, with the material and the filter of one of its leaves."""

    body: Ref[Collider]
    material: Material
    filter: Filter
    pieces: Pieces

    def begin(self, body: Collider) -> None:
        self.body = body
        self.pieces.of(body.geometry, body.scale)

    @kernel
    def choose(self, leaf: int) -> None:
        copy_record(self.material, self.body.material)
        copy_record(self.filter, self.body.filter)
        if self.body.kind == COMPOUND and self.body.geometry.leaves[leaf].overrides:
            self._override(self.body.geometry.leaves[leaf])

    def _override(self, leaf: Placement) -> None:
        def chosen(name: str, otherwise: float) -> int:
            is_given = leaf.overrides >> OVERRIDABLE.index(name) & 1 != 0
            return select(is_given, getattr(leaf, name), otherwise)  # type: ignore[return-value]

        for record, names in ((self.material, OVERRIDABLE[:3]), (self.filter, OVERRIDABLE[5:])):
            for name in names:
                setattr(record, name, chosen(name, getattr(record, name)))
        modes = self.material.modes
        self.material.modes = chosen("friction_combine", modes & 7) + 8 * chosen(
            "restitution_combine", modes >> 3
        )


class Encounter(Record):
    work: Ref[Narrowphase]
    pair: Ref[Pair]
    swapped: bool  # the mover is the pair's b
    travel_of_bodies: float  # m; at most, of any two of their points relative to each other
    mover: Side
    target: Side
    flight: Flight  # of one convex leaf of the mover
    margin: Double  # gaps up to this give contacts even if they are not closing
    struck: Double  # s; when that leaf is first hit so hard that it may be thrown off course, or FAR
    fencing: bool  # the flight is held at that time, and everything within the margin is a contact
    senses: bool  # triggers count in this sweep
    sensed: int  # the target's leaf that last did, or −1
    covers: int  # the first of those in `work.covers` that are for this pair
    covers_end: int
    count: int  # of manifolds
    first: int  # of the run that was claimed for them; −1 while they go to `held`
    held: Annotated[Array[Manifold], HELD_MANIFOLDS]

    def rewind(self) -> None:
        """Put the mover where pieces are first measured."""
        self.flight.seek(select(self.fencing, self.flight.time, 0.0))

    @property
    def travel(self) -> float:
        """The largest gap that can matter."""
        return self.margin + self.flight.top_speed * self.flight.duration

    @kernel
    def load(self, leaf: int, triangle: int, shape: Convex) -> None:
        """Make `shape` a piece of the target."""
        self.target.pieces.load(leaf, triangle, shape)
        if triangle < 0 and shape.geometry.is_ground:
            mover = self.flight.start.shape
            shape.crop_plane(mover.middle, mover.size + self.travel)

    @kernel
    def emit(self, patch: FinePatch, leaf: int, triangle: int) -> None:
        """Make a manifold of a patch on a piece of the target, at the time that the flight has reached."""
        if patch.count == 0:
            return
        self.count += 1
        if self.first < 0 and self.count > HELD_MANIFOLDS:
            return
        index = self.count - 1
        manifold = self.held[index] if self.first < 0 else self.work.manifolds[self.first + index]
        patch.reduce(MAX_POINTS)

        flight, swapped, origin = self.flight, self.swapped, patch.spots[0].point
        axes = double(self.target.body.axes)
        if flight.time > 0:
            axes = axes.times(flight.frame_turn.axes())
        arms = axes.apply(origin - flight.now.center), axes.apply(origin - flight.frame_center)
        manifold.arm_a, manifold.arm_b = select(swapped, arms[1], arms[0]), select(swapped, arms[0], arms[1])
        manifold.normal, manifold.count = axes.apply(patch.normal) * select(swapped, -1.0, 1.0), patch.count
        for i in range(MAX_POINTS):
            point, gap = patch.spots[min(i, patch.count - 1)].point, patch.spots[min(i, patch.count - 1)].gap
            approach = flight.approach(point, patch.normal)
            manifold.points[i].offset = axes.apply(point - origin)
            at_start = gap + approach * flight.time
            manifold.points[i].gap = max(at_start, double(0.0) if self.fencing else gap)
            if approach * flight.duration > max(at_start, gap, 0.0) + SHORT_TRAVEL:
                self.struck = min(self.struck, flight.time)

        self.target.choose(leaf)
        a, b = (self.target, self.mover) if swapped else (self.mover, self.target)
        own = self.mover.pieces.part(self.mover.pieces.leaf, -1)
        other = self.target.pieces.part(leaf, triangle)
        manifold.a, manifold.b = self.pair.a, self.pair.b
        manifold.part_a, manifold.part_b = select(swapped, other, own), select(swapped, own, other)
        manifold.role = role_of(a.filter.trigger, b.filter.trigger)
        manifold.describe(a.body, b.body, a.material, b.material)
