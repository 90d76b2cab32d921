"""Rays: down the trees of bodies, then a compound's tree of parts, then a mesh's tree of triangles."""

from typing import Annotated

import numpy as np

from jostle.collision.collider import NO_TREE, Collider
from jostle.collision.queries.records import QueryBatch, QueryFilter, QueryHit, heading, nth
from jostle.constants import RAY_GRAIN
from jostle.geometry.bvh.ordered_traversal import OrderedTraversal, SweptBox, reach_of
from jostle.geometry.bvh.ray_stream import RayStream
from jostle.geometry.bvh.tree import Tree
from jostle.geometry.convex.ray_casts import (
    TINY,
    Ray,
    RayInterval,
    sight_of,
    through_ball,
    through_box,
    through_convex,
    to_triangle,
)
from jostle.geometry.cooking.records import BOX, COMPOUND, MESH, ROUND, Geometry
from jostle.math import ZERO, Mat3, Vec3, cross, dot
from jostle.native import (
    Array,
    copy_record,
    double,
    kernel,
    local,
    local_array,
    parallel,
    prefetch,
    sign,
    sqrt,
)
from jostle.native.runtime.records import CACHE_LINE

BATCH = 1024  # rays whose results stay in the cache from one tree to the next
COLLIDER_LINES = Collider.dtype().itemsize // CACHE_LINE
Line = Annotated[Ray, np.float64]


def _beam(ray: Ray) -> SweptBox:
    return SweptBox.of(ray.origin, ZERO, ray.direction)


@kernel
def _offer(find: QueryHit, span: RayInterval, row: int) -> bool:
    """A ray that starts inside gets no normal here."""
    if span.is_ahead & find.loses_to(max(span.enter, 0.0), row):
        find.distance, find.row, find.part = max(span.enter, 0.0), row, 0
        find.normal = span.normal.unit() if span.enter > -sqrt(TINY) else double(ZERO)
        return True
    return False


@kernel
def _cast_mesh(ray: Ray, mesh: Geometry, row: int, find: QueryHit) -> bool:
    descent, beam, sight, best = local(OrderedTraversal), _beam(ray), sight_of(ray), -1
    vertices = mesh.vertices
    descent.begin(0)
    while descent.next(mesh.tree, beam, find.distance):
        corners = mesh.triangles[descent.item]
        a, b, c = vertices[corners.a], vertices[corners.b], vertices[corners.c]
        t = to_triangle(
            sight.project(a - ray.origin), sight.project(b - ray.origin), sight.project(c - ray.origin)
        )
        if t >= 0 and find.loses_to(t, row):
            find.distance, find.row, best = abs(t), row, descent.item
    if best >= 0:
        corners = mesh.triangles[best]
        area = cross(vertices[corners.b] - vertices[corners.a], vertices[corners.c] - vertices[corners.a])
        find.normal, find.part = heading(area) * -sign(dot(area, ray.direction)), corners.face
    return best >= 0


@kernel
def _cast_leaf(ray: Ray, shape: Geometry, axes: Mat3, row: int, find: QueryHit) -> bool:
    """The ray is in the shape's frame, and the normal is turned out of it by `axes`."""
    hit = (
        _cast_mesh(ray, shape, row, find)
        if shape.kind == MESH
        else _offer(find, through_convex(ray, shape), row)
    )
    if hit:
        find.normal = axes.apply(find.normal)
    return hit


@kernel
def _cast_general(scope: QueryFilter, world_ray: Ray, body: Collider, row: int, find: QueryHit) -> None:
    shape, axes = body.geometry.surface, double(body.axes)
    ray = world_ray.seen_from(body.position, axes, body.scale)
    if shape.kind != COMPOUND:
        if scope.sees_body(body):
            _cast_leaf(ray, shape, axes, row, find)
        return
    descent, beam = local(OrderedTraversal), _beam(ray)
    descent.begin(0)
    while descent.next(shape.tree, beam, find.distance):
        leaf = shape.leaves[descent.item]
        inner = ray.seen_from(leaf.origin, leaf.axes, 1.0)
        if scope.sees_part(body, leaf) and _cast_leaf(inner, leaf.geometry, axes.times(leaf.axes), row, find):
            find.part = leaf.part


@kernel
def _cast_body(scope: QueryFilter, ray: Ray, row: int, find: QueryHit) -> None:
    """Spheres and boxes are known from their colliders alone."""
    body = scope.collision.colliders[row]
    if not scope.sees(row):
        return
    if body.kind == ROUND and body.half.z == 0:
        _offer(find, through_ball(ray, body.position, body.radius), row)
    elif body.kind == BOX:
        inner = ray.seen_from(body.position, double(body.axes), 1.0)
        if _offer(find, through_box(inner, body.core.low, body.core.high), row):
            find.normal = body.axes.apply(find.normal)
    else:
        _cast_general(scope, ray, body, row, find)


@kernel
def _complete(ray: Ray, find: QueryHit) -> None:
    find.point = ray.at(find.distance)
    if find.distance == 0 and dot(find.normal, find.normal) == 0:
        find.normal = -ray.direction


@kernel
def trace(scope: QueryFilter, world: int, ray: Ray, find: QueryHit) -> None:
    """Improve on `find` with the first thing that a ray meets. Its direction is a unit vector."""
    descent, beam = local(OrderedTraversal), _beam(ray)
    for index in range(NO_TREE):
        bodies = scope.collision.trees[index]
        if bodies.size:
            descent.begin(bodies.tree.roots[world])
            while descent.next(bodies.tree, beam, find.distance):
                _cast_body(scope, ray, descent.item, find)
    _complete(ray, find)


@kernel
def _ray(questions: QueryBatch, index: int) -> Ray:
    direction = nth(questions.directions, index)
    if abs(direction).largest() == 0:
        questions.refused, direction = True, double(Vec3(0.0, 0.0, 1.0))
    return Ray(nth(questions.origins, index), heading(direction))


@kernel
def _stream(questions: QueryBatch, tree: Tree, rays: Array[Line], first: int, count: int) -> None:
    """Like `trace`, for many rays and one tree."""
    scope, finds, bundle, boarded = questions.scope, questions.finds, local(RayStream), 0
    bundle.begin()
    while boarded < count or bundle.taken_count:
        bundle.choose(tree)
        for _ in range(min(bundle.free_count, count - boarded)):
            root = tree.roots[nth(questions.worlds, first + boarded)]
            bundle.board(boarded, _beam(rays[boarded]), finds[first + boarded].distance, root)
            boarded += 1
        for i in range(bundle.leaf_count):
            prefetch(scope.collision.colliders[~bundle.seats[bundle.at_leaf[i]].link], COLLIDER_LINES)
        bundle.open(tree)
        for i in range(bundle.leaf_count):
            seat = bundle.seats[bundle.at_leaf[i]]
            _cast_body(scope, rays[seat.ray], ~seat.link, finds[first + seat.ray])
            seat.reach = reach_of(finds[first + seat.ray].distance)


@kernel
def _cast_range(questions: QueryBatch, start: int, stop: int) -> None:
    rays, finds, trees = local_array(Line, BATCH), questions.finds, questions.scope.collision.trees
    for first in range(start, stop, BATCH):
        count = min(BATCH, stop - first)
        for i in range(count):
            rays[i] = _ray(questions, first + i)
            finds[first + i].begin(nth(questions.limits, first + i))
        for index in range(NO_TREE):
            if trees[index].size:
                _stream(questions, trees[index].tree, rays, first, count)
        for i in range(count):
            _complete(rays[i], finds[first + i])
            finds[first + i].publish(questions.scope)


@kernel
def cast_rays(questions: QueryBatch) -> None:
    parallel(questions.thread_pool, _cast_range, questions, len(questions.finds), RAY_GRAIN)


@kernel
def cast_through(questions: QueryBatch) -> None:
    """List the first hit of one ray on each body, in any order. They are counted even if they do not fit."""
    scope, ray, limit = questions.scope, _ray(questions, 0), questions.limits[0]
    descent, find = local(OrderedTraversal), local(QueryHit)
    questions.finds.resize(0)
    for index in range(NO_TREE):
        tree = scope.collision.trees[index].tree
        descent.begin(tree.roots[questions.worlds[0]])
        while descent.next(tree, _beam(ray), limit):
            find.begin(limit)
            _cast_body(scope, ray, descent.item, find)
            if find.exists and questions.finds.resize(len(questions.finds) + 1):
                _complete(ray, find)
                find.publish(scope)
                copy_record(questions.finds[len(questions.finds) - 1], find)
