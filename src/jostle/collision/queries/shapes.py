"""Queries with a shape or a point: sweeps, nearest places and overlaps."""

from jostle.collision.collider import NO_TREE
from jostle.collision.queries.nearby import Nearby, place
from jostle.collision.queries.records import QueryBatch, QueryFilter, QueryHit, heading, nth
from jostle.constants import FAR, POINT_GRAIN
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.bvh.tree import OverlapTraversal
from jostle.geometry.convex.leaf_iterator import LeafIterator
from jostle.geometry.convex.shape import Convex, Transform
from jostle.geometry.cooking.records import COMPOUND, MESH, Axes, Geometry
from jostle.math import UNIT_AXES, ZERO, Point, Vec3, dot
from jostle.native import Array, Double, Record, Ref, double, kernel, local, parallel, select, single

CAST, CLOSEST, OVERLAP = range(3)
EVERYWHERE = Bounds(NOWHERE.high, NOWHERE.low)


class ShapeQuery(Record):
    kind: int
    scope: Ref[QueryFilter]
    world: int
    shape: Ref[Geometry]
    position: Point
    axes: Axes
    direction: Point  # of a CAST
    limit: Double
    find: QueryHit
    rows: Array[int]  # of an OVERLAP. They may repeat, and are counted even if they do not fit


class BoxQuery(Record):
    scope: Ref[QueryFilter]
    world: int
    low: Point
    high: Point
    rows: Array[int]


@kernel
def _improve(nearby: Nearby, find: QueryHit) -> None:
    """Look for a piece that is met sooner or, if the shape stands still, that is nearer."""
    while nearby.next(find.distance):
        if dot(nearby.direction, nearby.direction) > 0:
            distance, found = nearby.advance(double(0.0), find.distance)
        else:
            found = nearby.measure(find.distance)
            distance = found.gap
        if distance < FAR / 2 and find.loses_to(distance, nearby.row):
            nearby.record(find, distance, found)


@kernel
def _list_overlaps(nearby: Nearby, rows: Array[int]) -> None:
    while nearby.next(double(0.0)):
        if nearby.measure(double(0.0)).gap <= 0:
            rows.append(nearby.row)
            nearby.leave_body()


@kernel
def query_shape(question: ShapeQuery) -> None:
    """The shape's convex pieces are asked about one by one."""
    nearby, pieces = local(Nearby), local(LeafIterator)
    nearby.scope, nearby.world, nearby.clearance = question.scope, question.world, 0.0
    question.find.begin(question.limit)
    question.rows.resize(0)
    pieces.of(question.shape, 1.0)
    pieces.begin(double(EVERYWHERE))
    while pieces.next():
        pieces.load(pieces.leaf, pieces.triangle, nearby.shape)
        place(nearby.shape, nearby.shape, Transform(double(ZERO), question.axes))
        nearby.begin(
            question.position, heading(question.direction) if question.kind == CAST else double(ZERO)
        )
        if question.kind == OVERLAP:
            _list_overlaps(nearby, question.rows)
        else:
            _improve(nearby, question.find)
    question.find.publish(question.scope)


@kernel
def _closest_range(questions: QueryBatch, start: int, stop: int) -> None:
    nearby = local(Nearby)
    nearby.scope, nearby.shape.axes, nearby.clearance = questions.scope, UNIT_AXES, 0.0
    nearby.shape.shrink_to_ball(ZERO, 0.0)
    for i in range(start, stop):
        nearby.world = nth(questions.worlds, i)
        nearby.begin(nth(questions.origins, i), ZERO)
        questions.finds[i].begin(nth(questions.limits, i))
        _improve(nearby, questions.finds[i])
        questions.finds[i].publish(questions.scope)


@kernel
def closest_points(questions: QueryBatch) -> None:
    parallel(questions.thread_pool, _closest_range, questions, len(questions.finds), POINT_GRAIN)


@kernel
def _tight_bounds(pieces: LeafIterator, leaf: int, pose: Transform) -> Bounds:
    """Of one leaf, whose whole shape stands at a pose."""
    shape, geometry, bounds = local(Convex), pieces.geometry(leaf), double(NOWHERE)
    for triangle in range(0 if geometry.kind == MESH else -1, len(geometry.triangles)):
        pieces.load(leaf, triangle, shape)
        place(shape, shape, pose)
        if triangle < 0 and geometry.is_ground:
            return _plane_bounds(shape.origin, shape.axes.z)
        bounds = bounds.joined(shape.bounds())
    return bounds


def _plane_bounds(origin: Vec3, normal: Vec3) -> Bounds:
    """Only a plane that faces along an axis has an end."""
    is_level = abs(normal.x) + abs(normal.y) + abs(normal.z) <= abs(normal).largest() * (1 + 1e-6)
    ends = (
        Vec3(
            *(select(is_level & (way * n > 0.5), at, way * FAR) for at, n in zip(origin, normal, strict=True))
        )
        for way in (-1, 1)
    )
    return Bounds(*ends)


@kernel
def _box_overlaps(scope: QueryFilter, row: int, box: Bounds) -> bool:
    """The trees' boxes are padded and swept, so this takes the tight one around all that the scope sees."""
    body, pieces, bounds = scope.collision.colliders[row], local(LeafIterator), double(NOWHERE)
    shape = body.geometry.surface
    pieces.of(shape, body.scale)
    for leaf in range(max(len(shape.leaves), 1)):
        if scope.sees_part(body, shape.leaves[leaf]) if shape.kind == COMPOUND else scope.sees_body(body):
            bounds = bounds.joined(_tight_bounds(pieces, leaf, Transform(body.position, double(body.axes))))
            if bounds.overlaps(box):
                return True
    return False


@kernel
def query_box(question: BoxQuery) -> None:
    scope, traversal, box = question.scope, local(OverlapTraversal), Bounds(question.low, question.high)
    question.rows.resize(0)
    for index in range(NO_TREE):
        tree = scope.collision.trees[index].tree
        traversal.begin(tree.roots[question.world])
        while traversal.next(tree, single(box)):
            if scope.sees(traversal.item) and _box_overlaps(scope, traversal.item, box):
                question.rows.append(traversal.item)
