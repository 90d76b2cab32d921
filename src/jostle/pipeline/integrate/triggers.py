"""Finds the triggers that a fast body passed right through within a step.

The narrowphase senses only what overlaps as a step begins. This follows the path that the solver has just
given the two bodies, so a trigger behind a wall is not reported.
"""

from dataclasses import dataclass

from jostle.collision.collider import Collider
from jostle.constants import FAR, SLOP, TURN_SAMPLES
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.convex.gjk import MinkowskiPoints, Separation, distance
from jostle.geometry.convex.leaf_iterator import LeafIterator
from jostle.geometry.convex.shape import Convex, Transform
from jostle.geometry.cooking.records import COMPOUND, Placement
from jostle.math import UNIT_AXES, ZERO, Quat, Vec3, dot
from jostle.native import copy_record, double, kernel, local
from jostle.pipeline.data.manifolds import SOLID, role_of
from jostle.pipeline.integrate.records import Integrator


@dataclass(frozen=True)
class Path:
    """A body's motion through the step, at a steady pace."""

    center: Vec3  # of mass, at the start
    travel: Vec3
    delta_rotation: Vec3
    start: Transform  # from its own frame to the world's axes, around that center

    def pose(self, time: float) -> Transform:
        turn = Quat.from_turn(self.delta_rotation * time).axes()
        origin = self.center.plus(self.travel, time) + turn.apply(self.start.origin)
        return Transform(origin, turn.times(self.start.axes))


@kernel
def _path_of(integrator: Integrator, row: int) -> Path:
    """The path that a body takes in this step."""
    body, source = integrator.collision.colliders[row], integrator.state.bodies[row]
    center, travel, turn = body.position + body.center, double(ZERO), double(ZERO)
    if body.slot:
        end_state = integrator.dynamics.end_states[body.slot]
        travel = end_state.position + end_state.rotation.rotate(source.center_of_mass) - center
        turn = double((end_state.rotation * source.rotation.inverse()).turn())
    return Path(center, travel, turn, Transform(double(-body.center), double(body.axes)))


@kernel
def _relative_pose(mover: Path, target: Path, time: float) -> Transform:
    """One path's pose at a time, as seen from the other's."""
    own, back = mover.pose(time), target.pose(time).inverse()
    return Transform(back.apply(own.origin), back.axes.times(own.axes))


@kernel
def _gap_at(leaf: Convex, piece: Convex, mover: Path, target: Path, time: float) -> Separation:
    """The gap between two leaves at a time, and its normal in world axes.

    For an overlap the gap is 0 or less, but it is not the true depth.
    """
    moved = local(Convex)
    copy_record(moved, leaf)
    moved.carry(_relative_pose(mover, target, time), leaf)
    found = distance(moved, piece, double(UNIT_AXES.z), double(FAR), local(MinkowskiPoints))
    return Separation(
        target.pose(time).axes.apply(found.normal), found.gap - leaf.radius - piece.radius, found.point
    )


@kernel
def _meets(leaf: Convex, piece: Convex, mover: Path, target: Path, angular_bound: float) -> bool:
    """Whether two leaves touch anywhere on their paths, by conservative advancement."""
    time = double(0.0)
    for _ in range(2 * TURN_SAMPLES):
        found = _gap_at(leaf, piece, mover, target, time)
        rate = dot(mover.travel - target.travel, found.normal) + angular_bound
        if found.gap <= 0 or found.gap > rate * (1 - time):
            return found.gap <= 0
        time = min(time + (found.gap + SLOP + angular_bound / TURN_SAMPLES) / rate, 1.0)
    return False


@kernel
def placement_of(integrator: Integrator, body: Collider, leaf: int) -> Placement:
    """A leaf's placement in its compound, or the one that stands for none."""
    return body.geometry.leaves[leaf] if body.kind == COMPOUND else integrator.collision.no_placement


@kernel
def cross_triggers(integrator: Integrator, index: int, row: int) -> None:
    """Note the triggers that were crossed in the pair at an index, whose mover is at `row`.

    What still overlaps at the end is left to the next step.
    """
    pair, colliders = integrator.contacts.pairs[index], integrator.collision.colliders
    mover, target = colliders[row], colliders[pair.a + pair.b - row]
    own, others = _path_of(integrator, row), _path_of(integrator, pair.a + pair.b - row)
    far_side = (
        (own.center - others.center).length() + (own.travel - others.travel).length() + mover.max_extent
    )
    carried = others.delta_rotation.length() * min(far_side, target.max_extent)
    region = double(NOWHERE)
    angular_bound = own.delta_rotation.length() * mover.max_extent + carried
    for end in range(2):
        center = others.pose(double(end)).inverse().apply(own.center.plus(own.travel, end))
        region = region.joined(Bounds(center, center))
    leaves = local(LeafIterator)
    pieces = local(LeafIterator)
    leaf = local(Convex)
    piece = local(Convex)
    leaves.of(mover.geometry, mover.scale)
    pieces.of(target.geometry, target.scale)
    met, inside = 0, 0
    for part in range(max(len(mover.geometry.leaves), 1)):
        if leaves.geometry(part).is_ground:
            continue
        leaves.load(part, -1, leaf)
        one = mover.filter.overridden(placement_of(integrator, mover, part))
        pieces.begin(region.padded(mover.outer_radius + carried + SLOP))
        while pieces.next():
            other = target.filter.overridden(placement_of(integrator, target, pieces.leaf))
            role = (
                role_of(one.trigger, other.trigger) if row == pair.a else role_of(other.trigger, one.trigger)
            )
            is_plane = pieces.triangle < 0 and pieces.geometry(pieces.leaf).is_ground
            if role == SOLID or inside & role == role or is_plane or not one.admits(other):
                continue
            pieces.load(pieces.leaf, pieces.triangle, piece)
            if _gap_at(leaf, piece, own, others, double(1.0)).gap <= 0:
                inside |= role
            elif met & role != role and _meets(leaf, piece, own, others, angular_bound):
                met |= role
    pair.crossed = met & ~inside
