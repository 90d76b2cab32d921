"""Continuous collision after the solve: the middle of no convex leaf passes through static geometry.

Contacts are found for the motion at the start of a step. They do not know of a blow that comes within it, and
a heavy load can press a light body through a soft contact. So a small *core sphere* in each leaf is cast
along the path that was really taken, by conservative advancement, and the path ends short of whatever that
meets.
"""

from jostle.collision.collider import STATIC_TREE, LeafMaterial, faces_one_way
from jostle.constants import CORE_GRAZING, CORE_SHARE, FAR, MAX_ADVANCES, MAX_DEFLECTIONS
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.tree import OverlapTraversal
from jostle.geometry.convex.gjk import MinkowskiPoints, distance
from jostle.geometry.convex.leaf_iterator import LeafIterator
from jostle.geometry.convex.shape import Convex
from jostle.math import UNIT_AXES, ZERO, Point, Vec3, dot
from jostle.native import Array, Double, Record, double, kernel, local, maximum, select, single
from jostle.pipeline.data.keys import pair_key
from jostle.pipeline.data.manifolds import Pair, restitution_between
from jostle.pipeline.integrate.integrate_poses import start_and_end_of
from jostle.pipeline.integrate.records import Integrator
from jostle.pipeline.integrate.triggers import placement_of


class Obstacle(Record):
    """The first surface that a path meets."""

    share: Double  # of the path, or FAR
    normal: Point  # into it, in world axes
    excess: Double  # m along the normal, by which the path is too long
    restitution: float


@kernel
def _time_of_impact(ball: Convex, shape: Convex, start: Vec3, travel: Vec3) -> tuple[float, Vec3, float]:
    """Cast a ball along `travel` against a shape, by conservative advancement.

    It gives the share of the travel at which they touch, or FAR; the normal there; and how far the ball's
    center may move along that normal before it reaches the shape's core.
    """
    share = double(0.0)
    normal = travel.unit()
    radius = ball.radius
    simplex = local(MinkowskiPoints)
    room = share
    for _ in range(MAX_ADVANCES):
        ball.make_sphere(start.plus(travel, share), radius)
        found = distance(ball, shape, normal, double(FAR), simplex)
        normal, rate = found.normal, dot(travel, found.normal)
        if found.gap <= 0 or rate <= CORE_GRAZING * radius or found.gap - radius > rate * (1 - share):
            return double(FAR), normal, room
        share, room = share + max(found.gap - radius, 0.0) / rate, found.gap + rate * share
        if found.gap <= (1 + CORE_GRAZING) * radius:
            break
    return share, normal, room


def _time_to_plane(radius: float, plane: Convex, start: Vec3, travel: Vec3) -> tuple[float, Vec3, float]:
    """This is `_time_of_impact` for a plane."""
    normal = -plane.axes.z
    room, rate = dot(plane.origin - start, normal), dot(travel, normal)
    hits = (room > 0) & (rate > CORE_GRAZING * radius)
    return select(hits, maximum(room - radius, 0.0) / rate, FAR), normal, room


@kernel
def _find_pair(pairs: Array[Pair], a: int, b: int) -> int:
    """The index of a pair, or −1, by binary search."""
    low, high = 0, len(pairs)
    while low < high:
        middle = (low + high) // 2
        if pair_key(pairs[middle].a, pairs[middle].b) < pair_key(a, b):
            low = middle + 1
        else:
            high = middle
    return low if low < len(pairs) and pairs[low].a == a and pairs[low].b == b else -1


@kernel
def _is_let_through(integrator: Integrator, row: int, other: int) -> bool:
    """Whether a joint, a hook or `one_way` keeps the other body from stopping this one.

    If two bodies' boxes overlap and yet they are no pair, a hook has removed it.
    """
    contacts = integrator.contacts
    jointed = integrator.contacts.jointed_pairs
    a = min(row, other)
    b = max(row, other)
    index = _find_pair(contacts.pairs, a, b)
    if index < 0:
        is_jointed = False
        for i in range(len(jointed)):
            is_jointed |= jointed[i] == pair_key(a, b)
        return is_jointed or integrator.collision.colliders[a].bounds.overlaps(
            integrator.collision.colliders[b].bounds
        )
    pair, is_disabled = contacts.pairs[index], False
    for i in range(pair.first, pair.first + pair.count):
        manifold = contacts.manifolds[i]
        is_disabled |= (
            manifold.count == 0 or (manifold.mass_scale_a if row == a else manifold.mass_scale_b) == 0
        )
    return is_disabled


@kernel
def _cast_core(integrator: Integrator, row: int, leaf: int, shift: Vec3, obstacle: Obstacle) -> None:
    """Cast one leaf's core sphere to the body's end state, shifted so far, and keep the first obstacle."""
    colliders = integrator.collision.colliders
    tree = integrator.collision.trees[STATIC_TREE].tree
    body = colliders[row]
    pieces = local(LeafIterator)
    traversal = local(OverlapTraversal)
    ball = local(Convex)
    shape = local(Convex)
    pieces.of(body.geometry, 1.0)
    own, part = pieces.geometry(leaf), placement_of(integrator, body, leaf)
    own_filter, inner_radius = body.filter.overridden(part), own.inner_radius * body.scale
    if own_filter.trigger:
        return
    start, end = start_and_end_of(
        integrator, row, integrator.dynamics.end_states[body.slot], pieces.pose(leaf).apply(own.middle)
    )
    ball.radius = CORE_SHARE * inner_radius
    ball.axes = UNIT_AXES
    travel = end + shift - start
    path = Bounds(start, start).swept(travel).padded(ball.radius)
    traversal.begin(tree.roots[body.world])
    while traversal.next(tree, path.rounded_out()):
        ground = colliders[traversal.item]
        axes = double(ground.axes)
        origin, local_travel = axes.project(start - ground.position), axes.project(travel)
        pieces.of(ground.geometry, ground.scale)
        pieces.begin(Bounds(origin, origin).swept(local_travel).padded(ball.radius))
        while pieces.next():
            other = placement_of(integrator, ground, pieces.leaf)
            pieces.load(pieces.leaf, pieces.triangle, shape)
            other_filter = ground.filter.overridden(other)
            if other_filter.trigger or not own_filter.admits(other_filter):
                continue
            if pieces.triangle < 0 and shape.geometry.is_ground:
                share, normal, room = _time_to_plane(ball.radius, shape, origin, local_travel)
            else:
                share, normal, room = _time_of_impact(ball, shape, origin, local_travel)
            if ground.is_one_way and not faces_one_way(
                -normal, integrator.state.bodies[traversal.item].one_way
            ):
                continue
            normal = axes.apply(normal)
            excess = dot(travel, normal) - max(room - inner_radius, 0.0)
            if _comes_first(share, normal, excess, obstacle) and not _is_let_through(
                integrator, row, traversal.item
            ):
                obstacle.share, obstacle.normal, obstacle.excess = share, normal, excess
                obstacle.restitution = restitution_between(
                    LeafMaterial.of(body).overridden(part), LeafMaterial.of(ground).overridden(other)
                )


def _comes_first(share: float, normal: Vec3, excess: float, obstacle: Obstacle) -> bool:
    """Whether a hit comes before the obstacle that has been found so far.

    Ties are broken by the geometry, so the order of a tree cannot matter.
    """
    is_less = False
    for new, old in reversed(
        [(share, obstacle.share), (excess, obstacle.excess), *zip(normal, obstacle.normal, strict=True)]
    ):
        is_less = (new < old) | ((new == old) & is_less)
    return is_less & (share <= 1)


@kernel
def cast_core_spheres(integrator: Integrator, slot: int) -> None:
    """Bring a body's end state back to the near side of all that the middle of a leaf would have crossed."""
    row = integrator.dynamics.bodies[slot].row
    end_state = integrator.dynamics.end_states[slot]
    source, obstacle, shift = integrator.state.bodies[row], local(Obstacle), double(ZERO)
    for _ in range(MAX_DEFLECTIONS + 1):
        obstacle.share = FAR
        for leaf in range(max(len(source.geometry.leaves), 1)):
            _cast_core(integrator, row, leaf, shift, obstacle)
        if obstacle.share > 1:
            end_state.position += shift
            return
        normal = single(obstacle.normal)
        shift = shift.plus(obstacle.normal, -obstacle.excess)
        speed = max(dot(end_state.velocity, normal), 0.0)
        rebound = obstacle.restitution * (speed > integrator.state.settings.bounce_threshold)
        end_state.velocity = end_state.velocity.plus(normal, -(1 + rebound) * speed)
    end_state.position, end_state.rotation = source.position, source.rotation
