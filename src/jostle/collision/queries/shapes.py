"""Queries with a shape, a point or a box: shape casts, closest points and overlaps."""

from jostle.collision.collider import NO_TREE
from jostle.collision.queries.piece_search import PieceSearch, transform_shape
from jostle.collision.queries.records import QueryBatch, QueryFilter, QueryHit, broadcast_item, safe_unit
from jostle.constants import AXIS_ALIGNED_TOLERANCE, FAR, POINT_GRAIN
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
    """The inputs and results of one query with a shape. Its `kind` is CAST, CLOSEST or OVERLAP."""

    kind: int
    query_filter: Ref[QueryFilter]
    world: int
    shape: Ref[Geometry]
    position: Point
    axes: Axes
    direction: Point  # of a CAST
    limit: Double
    hit: QueryHit
    rows: Array[int]  # of an OVERLAP. They may repeat, and are counted even if they do not fit


class BoxQuery(Record):
    """The inputs and results of a search for the bodies whose bounds overlap an axis-aligned box."""

    query_filter: Ref[QueryFilter]
    world: int
    low: Point
    high: Point
    rows: Array[int]


@kernel
def _find_best_hit(search: PieceSearch, hit: QueryHit) -> None:
    """Improves a hit with any piece that is met sooner or, if the shape stands still, that is nearer."""
    while search.next(hit.distance):
        if dot(search.direction, search.direction) > 0:
            distance, found = search.advance(double(0.0), hit.distance)
        else:
            found = search.measure(hit.distance)
            distance = found.gap
        if distance < FAR / 2 and hit.is_worse_than(distance, search.row):
            search.record(hit, distance, found)


@kernel
def _list_overlaps(search: PieceSearch, rows: Array[int]) -> None:
    """Appends the row of each body that the shape overlaps."""
    while search.next(double(0.0)):
        if search.measure(double(0.0)).gap <= 0:
            rows.append(search.row)
            search.skip_body()


@kernel
def query_shape(query: ShapeQuery) -> None:
    """Runs a query with a shape, for one of its convex pieces after another."""
    search, pieces = local(PieceSearch), local(LeafIterator)
    search.query_filter, search.world, search.clearance = query.query_filter, query.world, 0.0
    query.hit.begin(query.limit)
    query.rows.resize(0)
    pieces.of(query.shape, 1.0)
    pieces.begin(double(EVERYWHERE))
    while pieces.next():
        pieces.load(pieces.leaf, pieces.triangle, search.shape)
        transform_shape(search.shape, search.shape, Transform(double(ZERO), query.axes))
        search.begin(query.position, safe_unit(query.direction) if query.kind == CAST else double(ZERO))
        if query.kind == OVERLAP:
            _list_overlaps(search, query.rows)
        else:
            _find_best_hit(search, query.hit)
    query.hit.finish(query.query_filter)


@kernel
def _closest_range(batch: QueryBatch, start: int, stop: int) -> None:
    search = local(PieceSearch)
    search.query_filter, search.shape.axes, search.clearance = batch.query_filter, UNIT_AXES, 0.0
    search.shape.make_sphere(ZERO, 0.0)
    for i in range(start, stop):
        search.world = broadcast_item(batch.worlds, i)
        search.begin(broadcast_item(batch.origins, i), ZERO)
        batch.hits[i].begin(broadcast_item(batch.limits, i))
        _find_best_hit(search, batch.hits[i])
        batch.hits[i].finish(batch.query_filter)


@kernel
def closest_points(batch: QueryBatch) -> None:
    """Finds the nearest surface to each point of a batch."""
    parallel(batch.thread_pool, _closest_range, batch, len(batch.hits), POINT_GRAIN)


@kernel
def _tight_bounds(pieces: LeafIterator, leaf: int, pose: Transform) -> Bounds:
    """Returns the smallest box around one leaf, when its whole shape stands at a pose."""
    shape, geometry, bounds = local(Convex), pieces.geometry(leaf), double(NOWHERE)
    for triangle in range(0 if geometry.kind == MESH else -1, len(geometry.triangles)):
        pieces.load(leaf, triangle, shape)
        transform_shape(shape, shape, pose)
        if triangle < 0 and geometry.is_ground:
            return _plane_bounds(shape.origin, shape.axes.z)
        bounds = bounds.joined(shape.bounds())
    return bounds


def _plane_bounds(origin: Vec3, normal: Vec3) -> Bounds:
    """Returns the bounds of a half-space, which end only if it faces along an axis."""
    is_level = abs(normal.x) + abs(normal.y) + abs(normal.z) <= abs(normal).largest() * (
        1 + AXIS_ALIGNED_TOLERANCE
    )
    ends = (
        Vec3(
            *(
                select(is_level & (side * n > 0.5), at, side * FAR)
                for at, n in zip(origin, normal, strict=True)
            )
        )
        for side in (-1, 1)
    )
    return Bounds(*ends)


@kernel
def _box_overlaps(query_filter: QueryFilter, row: int, box: Bounds) -> bool:
    """Says whether a box overlaps the tight bounds of those parts of a body that the filter admits.

    The boxes in the trees are padded and swept, so they only give candidates.
    """
    body = query_filter.collision.colliders[row]
    pieces = local(LeafIterator)
    bounds = double(NOWHERE)
    shape = body.geometry.surface
    pieces.of(shape, body.scale)
    for leaf in range(max(len(shape.leaves), 1)):
        if (
            query_filter.admits_part(body, shape.leaves[leaf])
            if shape.kind == COMPOUND
            else query_filter.admits_body(body)
        ):
            bounds = bounds.joined(_tight_bounds(pieces, leaf, Transform(body.position, double(body.axes))))
            if bounds.overlaps(box):
                return True
    return False


@kernel
def query_box(query: BoxQuery) -> None:
    """Lists the rows of the bodies whose tight bounds overlap a box."""
    query_filter = query.query_filter
    traversal = local(OverlapTraversal)
    box = Bounds(query.low, query.high)
    query.rows.resize(0)
    for index in range(NO_TREE):
        tree = query_filter.collision.trees[index].tree
        traversal.begin(tree.roots[query.world])
        while traversal.next(tree, single(box)):
            if query_filter.admits_row(traversal.item) and _box_overlaps(query_filter, traversal.item, box):
                query.rows.append(traversal.item)
