"""The midphase: turns a pair of bodies into the pairs of their convex leaves that may meet in the step.

It searches the mover's BVH with the target's swept box, and then the target's BVH with the region of each
leaf that it finds. `mesh_midphase` takes over where the target's leaf is a mesh.
"""

from dataclasses import dataclass, replace

from jostle.collision.collider import GROUND, Collider, Filter, margin_between
from jostle.constants import BOUNDS_ROUNDING, CONTACT_CORE_SHARE, LEAF_PAIR_BATCH, SLOP
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.region import Region
from jostle.geometry.bvh.tree import TRAVERSAL_DEPTH, OverlapTraversal, leaf_item
from jostle.geometry.cooking.records import BOX, COMPOUND, GEOMETRY_LINES, MESH, OVERRIDABLE, ROUND
from jostle.math import ZERO, Mat3, Vec3, cross
from jostle.native import (
    LANES,
    Eight,
    Lanes,
    Record,
    copy_record,
    gather,
    if_any,
    kernel,
    lane,
    lane_bits,
    local,
    local_array,
    minimum,
    prefetch,
    select,
    single,
    trailing_zeros,
)
from jostle.pipeline.data.manifolds import SOLID, role_of
from jostle.pipeline.data.movers import mover_of
from jostle.pipeline.narrowphase.mesh_midphase import add_mesh_pair, list_waiting_meshes
from jostle.pipeline.narrowphase.pair_queues import (
    LeafRef,
    add_leaf_pair,
    end_group,
    may_tunnel,
    whole_shape_ref,
)
from jostle.pipeline.narrowphase.records import (
    CORE_SPHERE,
    ENDS_GROUP,
    GROUPED,
    GROUPS,
    HAS_NEIGHBORS,
    Narrowphase,
    Scratch,
)

FILTER_OVERRIDES = -1 << OVERRIDABLE.index("layer")  # the bits of `Placement.overrides` that change a filter


class BodySweep(Record):
    """The mover's motion through the step, relative to the target and in the target's axes."""

    origin: Vec3  # the mover's, from the target's
    axes: Mat3
    center: Vec3  # of mass, from the mover's origin
    max_extent: float
    travel: Vec3  # of that center
    angular_bound: float  # m; the most that turning moves any point about it
    padding: float
    target_bounds: Bounds  # from the mover's origin
    in_mover: Bounds  # all that those may reach, in the frame of the mover's geometry
    box_growth: Vec3  # by which a box in the mover's axes must grow, to hold its whole path from the middle
    ball_growth: float  # likewise a ball
    unit: float  # 1 / the target's scale

    def set_up(self, mover: Collider, target: Collider, dt: float) -> None:
        """Fills in the sweep of two colliders."""
        axes, apart = target.axes, single(mover.position - target.position)
        turn, arm = target.angular_velocity * dt, apart + mover.center - target.center
        coasting = (mover.velocity - target.velocity) * dt
        arc_error = minimum(turn.length(), 2.0) * (coasting.length() + turn.length() * arm.length() / 2)
        self.origin, self.axes = axes.project(apart), axes.transposed().times(mover.axes)
        self.center, self.max_extent = axes.project(mover.center), mover.outer_radius
        self.travel = axes.project(coasting - cross(turn, arm))
        self.angular_bound = minimum((mover.angular_velocity * dt - turn).length(), 2.0) * mover.max_extent
        rounding = 8 * BOUNDS_ROUNDING * (apart.length() + mover.center.length() + mover.outer_radius)
        self.padding = margin_between(mover, target) + arc_error + SLOP + rounding
        growth, half_way = self.angular_bound + self.padding, self.travel * 0.5
        self.box_growth = abs(self.axes.project(half_way)).padded(growth)
        self.ball_growth, self.unit = half_way.length() + growth, 1 / target.scale
        bounds = target.core.padded(target.radius)
        self.target_bounds = bounds.shifted(-self.origin).rounded_out()
        swept = self.target_bounds.swept(-self.travel).padded(growth)
        self.in_mover = swept.placed(ZERO, self.axes.transposed()).scaled(1 / mover.scale)

    def reach_of(self, box: Bounds) -> tuple[Vec3, Bounds]:
        """Returns the center of one of the mover's boxes and all that it may reach, from its origin."""
        center, half = self.axes.apply(box.center), abs(self.axes).apply(box.half)
        turned = Bounds.around(center, half.padded(self.angular_bound))
        ball = Bounds.around(self.center, ZERO.padded(self.max_extent))
        return center, turned.within(ball).swept(self.travel).padded(self.padding)

    def fill_region(self, region: Region, box: Bounds, reach: tuple[Vec3, Bounds]) -> None:
        """Gives that box's region in the frame of the target's geometry, but for the leaf's own radius."""
        center, reached = reach
        region.bounds = reached.shifted(self.origin).scaled(self.unit)
        region.center, region.axes = (self.origin.plus(self.travel, 0.5) + center) * self.unit, self.axes
        region.oriented = Bounds.around(ZERO, (box.half + self.box_growth) * self.unit)
        region.radius = self.ball_growth * self.unit


@dataclass(frozen=True)
class PairContext:
    """What all the leaf pairs of one pair of bodies have in common."""

    index: int
    mover: int  # rows
    target: int
    role: int  # of leaves that have no filter of their own
    flags: int  # for its leaf pairs
    is_fixed: bool  # The target cannot be pushed.
    may_tunnel: bool


def _part(body: Collider, row: int, index: int) -> LeafRef:
    """Returns the leaf that is one part of a body's compound."""
    placement = body.geometry.leaves[index]
    return LeafRef(
        row,
        index,
        placement,
        placement.geometry,
        placement.kind,
        placement.half * body.scale,
        placement.radius * body.scale,
    )


def _ball_around(leaf: LeafRef, box: Bounds) -> float:
    """Returns the radius of a ball that holds a leaf, around the center of its box."""
    return select(leaf.kind <= BOX, leaf.half.length() + leaf.radius, box.half.length())


def _role(work: Narrowphase, mover: int, target: int, one: Filter, other: Filter) -> int:
    """Returns the role of two leaves' contact, or 0 if they neither push nor sense each other.

    The broadphase has filtered whole bodies, but not the parts of a compound.
    """
    role = select(mover < target, role_of(one.trigger, other.trigger), role_of(other.trigger, one.trigger))
    is_pushed = work.collision.colliders[mover].dynamic | work.collision.colliders[target].dynamic
    return select(one.admits(other) & ((role != SOLID) | is_pushed), role, 0)


@kernel
def _list_leaf_pair(
    work: Narrowphase, scratch: Scratch, pair: PairContext, mover: LeafRef, target: LeafRef
) -> None:
    """Lists two leaves if their filters allow it. A mesh is listed as its triangles near the mover."""
    role, colliders = pair.role, work.collision.colliders
    if (mover.placement.overrides | target.placement.overrides) & FILTER_OVERRIDES:
        one = colliders[mover.row].filter.overridden(mover.placement)
        other = colliders[target.row].filter.overridden(target.placement)
        role = _role(work, mover.row, target.row, one, other)
    if role == 0 or (pair.flags & CORE_SPHERE and role != SOLID):
        return
    is_ground = (role == SOLID) & (pair.flags & CORE_SPHERE == 0) & (pair.is_fixed | (target.kind == MESH))
    flags = pair.flags | HAS_NEIGHBORS * is_ground
    if target.kind == MESH:
        add_mesh_pair(work, scratch, pair.index, mover, target, role, flags)
        return
    if scratch.mesh_pairs.count:  # The leaf pairs of a group must lie in a row.
        list_waiting_meshes(work, scratch)
    add_leaf_pair(scratch, pair.index, mover, target, role, flags)


@kernel
def _list_targets(
    work: Narrowphase, scratch: Scratch, pair: PairContext, mover: LeafRef, region: Region
) -> None:
    """Lists one leaf of the mover against the target. `region` is all that it may reach in a compound."""
    target, traversal = work.collision.colliders[pair.target], local(OverlapTraversal)
    if target.kind != COMPOUND:
        _list_leaf_pair(work, scratch, pair, mover, whole_shape_ref(work, pair.target))
        return
    traversal.begin(0)
    while traversal.next(target.geometry.tree, region):
        _list_leaf_pair(work, scratch, pair, mover, _part(target, pair.target, traversal.item))


@kernel
def _list_core(work: Narrowphase, scratch: Scratch, pair: PairContext, leaf: LeafRef, region: Region) -> None:
    """Lists a small sphere at a leaf's center as a leaf of its own.

    A hard hit on one end can spin a fast body through a thin one within the step. The contact of this core
    sphere still stops its center.
    """
    if leaf.geometry.bounding_radius > 0 and scratch.cores.resize(len(scratch.cores) + 1):
        core, scale = scratch.cores[len(scratch.cores) - 1], work.collision.colliders[leaf.row].scale
        copy_record(core, leaf.placement)
        core.origin = core.origin + core.rotation.rotate(leaf.geometry.middle)
        core.kind, core.half = ROUND, ZERO
        core.radius = core.inner_radius = leaf.geometry.inner_radius * CONTACT_CORE_SHARE
        sphere = LeafRef(leaf.row, max(leaf.index, 0), core, leaf.geometry, ROUND, ZERO, core.radius * scale)
        _list_targets(work, scratch, replace(pair, flags=pair.flags | CORE_SPHERE), sphere, region)


@kernel
def _list_leaf(work: Narrowphase, scratch: Scratch, pair: PairContext, leaf: LeafRef, region: Region) -> None:
    """Lists one leaf of the mover, and its core sphere if the bodies may tunnel."""
    # Two meshes never collide.
    if not (work.collision.traits[leaf.row] & GROUND and leaf.geometry.is_ground):
        _list_targets(work, scratch, pair, leaf, region)
        if pair.may_tunnel:
            _list_core(work, scratch, pair, leaf, region)


@kernel
def _list_leaves(work: Narrowphase, scratch: Scratch, pair: PairContext, sweep: BodySweep) -> None:
    """Lists the mover's leaves, skipping each box of its BVH that misses the target in either body's axes."""
    mover, target = work.collision.colliders[pair.mover], work.collision.colliders[pair.target]
    if mover.kind != COMPOUND:
        region, leaf, box = local(Region), whole_shape_ref(work, pair.mover), mover.core.padded(mover.radius)
        if target.kind == COMPOUND:
            sweep.fill_region(region, box, sweep.reach_of(box))
            region.radius += _ball_around(leaf, box) * sweep.unit
        _list_leaf(work, scratch, pair, leaf, region)
        return
    stack, size, regions = local_array(int, TRAVERSAL_DEPTH), 1, local(Eight[Region])
    stack[0] = 0
    while size:
        size -= 1
        node = mover.geometry.tree.nodes[stack[size]]
        hits = node.touching(sweep.in_mover)
        if hits == 0:
            continue
        boxes = node.children.bounds.scaled(mover.scale)
        reach = sweep.reach_of(boxes)
        hits &= lane_bits(reach[1].overlaps(sweep.target_bounds))
        if hits and target.kind == COMPOUND:
            sweep.fill_region(regions, boxes, reach)
        while hits:
            k, hits = trailing_zeros(hits), without_lowest_bit(hits)
            link = node.child(k).link
            if link > 0:
                stack[size], size = link, size + 1
            else:
                leaf, part_region = _part(mover, pair.mover, leaf_item(link)), lane(regions, k)
                box = node.child(k).bounds.scaled(mover.scale)
                part_region.radius += _ball_around(leaf, box) * sweep.unit
                _list_leaf(work, scratch, pair, leaf, part_region)


class ListedPair(Record):
    """A pair of bodies in the block that the midphase is working on."""

    index: int
    mover: int
    target: int
    may_tunnel: int


def _sweep_block(work: Narrowphase, block: ListedPair, sweeps: BodySweep) -> None:
    """Works out in lanes which pairs of a block may tunnel, and the sweeps of those that have a compound."""
    mover, target = (gather(work.collision.colliders, rows) for rows in (block.mover, block.target))
    block.may_tunnel = may_tunnel(mover, target, work.dt)
    if_any(
        (mover.kind == COMPOUND) | (target.kind == COMPOUND), lambda: sweeps.set_up(mover, target, work.dt)
    )


def _may_begin_group(scratch: Scratch, limit: int) -> bool:
    """Says whether a group waits, and the batch has room. Triangles take room even if they were culled."""
    has_room = (scratch.leaf_pairs.count < limit) & (scratch.triangles.count < 2 * LEAF_PAIR_BATCH)
    return has_room & (scratch.queues[GROUPS].items.count > 0)


@kernel
def midphase(work: Narrowphase, scratch: Scratch) -> None:
    """Adds the leaf pairs of waiting groups, until they fill a batch. A group is never split."""
    waiting, colliders = scratch.queues[GROUPS].items, work.collision.colliders
    block, sweeps = local(Lanes[ListedPair]), local(Lanes[BodySweep])
    meshes = scratch.mesh_pairs
    meshes.first, meshes.count = len(scratch.leaf_pairs), 0
    if not scratch.leaf_pairs.resize(meshes.first + LANES):
        return
    scratch.group_start = len(scratch.leaf_pairs)
    limit = len(scratch.leaf_pairs) + LEAF_PAIR_BATCH
    index = -1
    while index >= 0 or _may_begin_group(scratch, limit):
        count = 0
        while count < LANES and (index >= 0 or _may_begin_group(scratch, limit)):
            if index < 0:
                waiting.resize(len(waiting) - 1)
                index = waiting[len(waiting)]
            pair, listed = work.pairs[index], lane(block, count)
            listed.index, listed.mover = index, mover_of(work.collision, pair)
            prefetch(colliders[listed.mover].geometry, GEOMETRY_LINES)
            listed.target, index, count = pair.a + pair.b - listed.mover, pair.earlier, count + 1
        for k in range(count, LANES):
            lane(block, k).mover, lane(block, k).target = lane(block, 0).mover, lane(block, 0).target
        _sweep_block(work, block, sweeps)
        for k in range(count):
            listed = lane(block, k)
            pair, mover, target = work.pairs[listed.index], listed.mover, listed.target
            role = _role(work, mover, target, colliders[mover].filter, colliders[target].filter)
            bodies = PairContext(
                listed.index, mover, target, role, GROUPED, pair.fixed != 0, listed.may_tunnel != 0
            )
            _list_leaves(work, scratch, bodies, lane(sweeps, k))
            if pair.earlier < 0 and meshes.count:
                scratch.leaf_pairs[meshes.first + meshes.count - 1].flags |= ENDS_GROUP
            elif pair.earlier < 0:
                end_group(scratch)
    if meshes.count:
        list_waiting_meshes(work, scratch)
