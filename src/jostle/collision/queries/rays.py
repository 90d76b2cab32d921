"""Ray casts: down the BVHs of bodies, then a compound's BVH of parts, then a mesh's BVH of triangles.

`trace` casts one ray, and `cast_rays` casts many as a `RayStream`.
"""

from typing import Annotated

import numpy as np

from jostle.collision.collider import COLLIDER_LINES, NO_TREE, Collider
from jostle.collision.queries.records import QueryBatch, QueryFilter, QueryHit, broadcast_item, safe_unit
from jostle.constants import FAR, RAY_BATCH, RAY_EPSILON, RAY_GRAIN
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.bvh.ordered_traversal import OrderedTraversal, SweptBox, padded_limit
from jostle.geometry.bvh.ray_stream import RayStream
from jostle.geometry.bvh.tree import Tree, leaf_item
from jostle.geometry.convex.ray_casts import (
    Ray,
    RayInterval,
    intersect_box,
    intersect_convex,
    intersect_sphere,
    intersect_triangle,
    ray_space,
)
from jostle.geometry.cooking.records import BOX, COMPOUND, MESH, ROUND, Geometry
from jostle.math import ZERO, Mat3, Vec3, cross, dot
from jostle.native import (
    LANES,
    Array,
    copy_record,
    double,
    gather,
    gather_block,
    kernel,
    lane_bits,
    local,
    local_array,
    maximum,
    negate,
    parallel,
    prefetch,
    scatter,
    select,
    sign,
    single,
    sqrt,
    trailing_zeros,
    used_lanes,
    where_needed,
)

StoredRay = Annotated[Ray, np.float64]


def _swept_point(ray: Ray) -> SweptBox:
    """Returns a ray in the form that a BVH's slab test takes."""
    return SweptBox.of(ray.origin, ZERO, ray.direction)


def _take_if_nearer(hit: QueryHit, interval: RayInterval, row: int) -> bool:
    """Makes an interval the hit if it is nearer, and says so. A ray that starts inside gets no normal yet."""
    distance = maximum(interval.enter, 0.0)
    is_nearer = interval.is_ahead & hit.is_worse_than(distance, row)
    normal = where_needed(
        is_nearer & (interval.enter > -sqrt(RAY_EPSILON)), lambda: single(interval.normal.unit()), ZERO
    )
    old = hit.distance, hit.normal, hit.row, hit.part, hit.friction, hit.friction_combine
    hit.distance, hit.normal, hit.row, hit.part, hit.friction, hit.friction_combine = select(
        is_nearer, (distance, normal, row, 0, -1.0, -1), old
    )
    return is_nearer


@kernel
def _cast_mesh(ray: Ray, mesh: Geometry, row: int, hit: QueryHit) -> bool:
    """Casts a ray against a mesh in its own frame, and says whether that improved the hit."""
    traversal = local(OrderedTraversal)
    swept_box = _swept_point(ray)
    ray_axes = ray_space(ray)
    best = -1
    vertices = mesh.vertices
    traversal.begin(0)
    while traversal.next(mesh.tree, swept_box, hit.distance):
        corners = mesh.triangles[traversal.item]
        a, b, c = vertices[corners.a], vertices[corners.b], vertices[corners.c]
        t = intersect_triangle(
            ray_axes.project(a - ray.origin),
            ray_axes.project(b - ray.origin),
            ray_axes.project(c - ray.origin),
        )
        if t >= 0 and hit.is_worse_than(t, row):
            hit.distance, hit.row, best = abs(t), row, traversal.item
    if best >= 0:
        corners = mesh.triangles[best]
        area = cross(vertices[corners.b] - vertices[corners.a], vertices[corners.c] - vertices[corners.a])
        hit.normal, hit.part = safe_unit(area) * -sign(dot(area, ray.direction)), corners.face
        hit.take_face(mesh.friction_of(best))
    return best >= 0


@kernel
def _cast_leaf(ray: Ray, shape: Geometry, axes: Mat3, row: int, hit: QueryHit) -> bool:
    """Casts a ray that is in a leaf's frame. `axes` turn the normal from there into the world's."""
    is_hit = (
        _cast_mesh(ray, shape, row, hit)
        if shape.kind == MESH
        else _take_if_nearer(hit, intersect_convex(ray, shape), row)
    )
    if is_hit:
        hit.normal = axes.apply(hit.normal)
    return is_hit


@kernel
def _cast_general(query_filter: QueryFilter, world_ray: Ray, body: Collider, row: int, hit: QueryHit) -> None:
    """Casts a ray against a body of any kind, through its geometry."""
    shape, axes = body.geometry.surface, double(body.axes)
    ray = world_ray.in_frame(body.position, axes, body.scale)
    if shape.kind != COMPOUND:
        if query_filter.admits_body(body):
            _cast_leaf(ray, shape, axes, row, hit)
        return
    traversal, swept_box = local(OrderedTraversal), _swept_point(ray)
    traversal.begin(0)
    while traversal.next(shape.tree, swept_box, hit.distance):
        leaf = shape.leaves[traversal.item]
        inner = ray.in_frame(leaf.origin, leaf.axes, 1.0)
        if query_filter.admits_part(body, leaf) and _cast_leaf(
            inner, leaf.geometry, axes.times(leaf.axes), row, hit
        ):
            hit.part = leaf.part
            hit.take_part(leaf)


def _is_primitive(body: Collider) -> bool:
    """A sphere or a box needs only its collider, which saves a cache miss."""
    return (body.kind == ROUND) & (body.half.z == 0) | (body.kind == BOX)


def _cast_primitive(ray: Ray, body: Collider, row: int, hit: QueryHit, is_wanted: bool) -> None:
    """Casts a ray against a sphere or a box, or does so in each lane."""

    def through_box() -> RayInterval:
        inner = ray.in_frame(body.position, double(body.axes), 1.0)
        return intersect_box(inner, body.core.low, body.core.high)

    is_box, interval = body.kind == BOX, double(RayInterval(FAR, -FAR, ZERO))
    interval = where_needed(is_wanted & is_box, through_box, interval)
    interval = where_needed(
        is_wanted & negate(is_box), lambda: intersect_sphere(ray, body.position, body.radius), interval
    )
    is_hit = _take_if_nearer(hit, interval, row)
    hit.normal = select(is_hit & is_box, body.axes.apply(hit.normal), hit.normal)
    scatter(hit)


@kernel
def _cast_body(query_filter: QueryFilter, ray: Ray, row: int, hit: QueryHit) -> None:
    """Casts a ray against one body."""
    body = query_filter.collision.colliders[row]
    if not query_filter.admits_row(row):
        return
    if _is_primitive(body):
        _cast_primitive(ray, body, row, hit, True)
    else:
        _cast_general(query_filter, ray, body, row, hit)


@kernel
def _complete(ray: Ray, hit: QueryHit) -> None:
    """Gives a hit its point. A ray that starts inside a body gets a normal against its direction."""
    hit.point = ray.at(hit.distance)
    if hit.distance == 0 and dot(hit.normal, hit.normal) == 0:
        hit.normal = -ray.direction


@kernel
def trace(query_filter: QueryFilter, world: int, ray: Ray, hit: QueryHit) -> None:
    """Improves `hit` with the first thing that a ray meets. Its direction must be a unit vector."""
    traversal, swept_box = local(OrderedTraversal), _swept_point(ray)
    for index in range(NO_TREE):
        bodies = query_filter.collision.trees[index]
        if bodies.size:
            traversal.begin(bodies.tree.roots[world])
            while traversal.next(bodies.tree, swept_box, hit.distance):
                _cast_body(query_filter, ray, traversal.item, hit)
    _complete(ray, hit)


@kernel
def _ray(batch: QueryBatch, index: int) -> Ray:
    """Returns one ray of a batch, with a unit direction. It flags the batch if the direction is 0."""
    direction = broadcast_item(batch.directions, index)
    if abs(direction).largest() == 0:
        batch.has_zero_direction, direction = True, double(Vec3(0.0, 0.0, 1.0))
    return Ray(broadcast_item(batch.origins, index), safe_unit(direction))


def _cast_block(batch: QueryBatch, stream: RayStream, rays: Array[StoredRay], first: int, start: int) -> int:
    """Casts the rays of a block of slots against their primitives. Returns a mask of the other lanes."""
    query_filter, slots = batch.query_filter, gather_block(stream.at_leaf.slots, start, stream.at_leaf.count)
    indices, rows = gather(stream.rays, slots), leaf_item(gather(stream.links, slots))
    body = gather(query_filter.collision.colliders, rows)
    is_plain = _is_primitive(body) & negate(query_filter.may_ignore(rows))
    hit = gather(batch.hits, first + indices)
    _cast_primitive(gather(rays, indices), body, rows, hit, is_plain & query_filter.admits_body(body))
    return lane_bits(negate(is_plain)) & used_lanes(start, stream.at_leaf.count)


@kernel
def _trace_stream(batch: QueryBatch, tree: Tree, rays: Array[StoredRay], first: int, count: int) -> None:
    """Does what `trace` does, for many rays and one tree."""
    query_filter, hits, stream, started = batch.query_filter, batch.hits, local(RayStream), 0
    leaves = stream.at_leaf
    stream.begin(count)
    while started < count or stream.free.count < stream.size:
        stream.pick_children(tree)
        for i in range(leaves.count):
            row = leaf_item(stream.links[leaves.slots[i]])
            prefetch(query_filter.collision.colliders[row], COLLIDER_LINES)
        for _ in range(min(stream.free.count, count - started)):
            root = tree.roots[broadcast_item(batch.worlds, first + started)]
            stream.add_ray(started, _swept_point(rays[started]), hits[first + started].distance, root)
            started += 1
        stream.test_nodes(tree)
        for start in range(0, leaves.count, LANES):
            others = _cast_block(batch, stream, rays, first, start)
            while others:
                slot, others = leaves.slots[start + trailing_zeros(others)], without_lowest_bit(others)
                ray = stream.rays[slot]
                _cast_body(query_filter, rays[ray], leaf_item(stream.links[slot]), hits[first + ray])
        for i in range(leaves.count):
            slot = leaves.slots[i]
            stream.max_distances[slot] = padded_limit(hits[first + stream.rays[slot]].distance)


@kernel
def _cast_range(batch: QueryBatch, start: int, stop: int) -> None:
    """Casts a range of a batch's rays, `RAY_BATCH` at a time through one tree after another."""
    rays = local_array(StoredRay, RAY_BATCH)
    hits = batch.hits
    trees = batch.query_filter.collision.trees
    for first in range(start, stop, RAY_BATCH):
        count = min(RAY_BATCH, stop - first)
        for i in range(count):
            rays[i] = _ray(batch, first + i)
            hits[first + i].begin(broadcast_item(batch.limits, first + i))
        for index in range(NO_TREE):
            if trees[index].size:
                _trace_stream(batch, trees[index].tree, rays, first, count)
        for i in range(count):
            _complete(rays[i], hits[first + i])
            hits[first + i].finish(batch.query_filter)


@kernel
def cast_rays(batch: QueryBatch) -> None:
    """Finds the first hit of each ray of a batch."""
    parallel(batch.thread_pool, _cast_range, batch, len(batch.hits), RAY_GRAIN)


@kernel
def cast_ray_all(batch: QueryBatch) -> None:
    """Lists the first hit of one ray on each body, in any order. Hits are counted even if they do not fit."""
    query_filter, ray, limit = batch.query_filter, _ray(batch, 0), batch.limits[0]
    traversal, hit = local(OrderedTraversal), local(QueryHit)
    batch.hits.resize(0)
    for index in range(NO_TREE):
        tree = query_filter.collision.trees[index].tree
        traversal.begin(tree.roots[batch.worlds[0]])
        while traversal.next(tree, _swept_point(ray), limit):
            hit.begin(limit)
            _cast_body(query_filter, ray, traversal.item, hit)
            if hit.exists and batch.hits.resize(len(batch.hits) + 1):
                _complete(ray, hit)
                hit.finish(query_filter)
                copy_record(batch.hits[len(batch.hits) - 1], hit)
