"""Finds the convex pieces of the world that are near a convex shape or in its path, roughly nearest first.

The search descends through three levels of BVH: bodies, a compound's leaves, and a mesh's triangles. A piece
is measured by GJK, and a shape cast against it is conservative advancement (Mirtich 1996).
"""

from jostle.collision.collider import NO_TREE, Collider
from jostle.collision.queries.records import QueryFilter, QueryHit
from jostle.constants import CAST_GRAZING_COSINE, CAST_TOLERANCE, FAR, MAX_ADVANCES, MIN_SQUARED_LENGTH
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.ordered_traversal import DistanceQuery, OrderedTraversal, SweptBox
from jostle.geometry.bvh.tree import Tree
from jostle.geometry.convex.gjk import Separation
from jostle.geometry.convex.leaf_iterator import LeafIterator
from jostle.geometry.convex.segments import separate_capsule
from jostle.geometry.convex.separation import separate
from jostle.geometry.convex.shape import Convex, Transform, smaller_size
from jostle.geometry.cooking.records import BOX, COMPOUND, CONE, CYLINDER, MESH, ROUND, TRIANGLE
from jostle.math import UNIT_AXES, ZERO, Point, Vec3, dot
from jostle.native import Double, Record, Ref, copy_record, double, kernel, maximum, select, sign


class TreeSearch(Record):
    """The search of one BVH for what a box is near, or would meet as it moves."""

    tree: Ref[Tree]
    center: Point  # in that tree's frame
    half: Point
    local_direction: Point  # a unit vector, or 0 if it stands still
    scale: Double
    traversal: OrderedTraversal

    @kernel
    def begin(self, tree: Tree, root: int, box: Bounds, local_direction: Vec3, scale: float) -> None:
        self.tree, self.local_direction, self.scale = tree, local_direction, scale
        self.center, self.half = box.center * (1 / scale), box.half * (1 / scale)
        self.traversal.begin(root)

    @kernel
    def next(self, limit: float) -> bool:
        """Moves on to the next leaf within a limit: of travel for a cast, and otherwise of distance."""
        if self.traversal.size == 0:
            return False
        if dot(self.local_direction, self.local_direction) > 0:
            return self.traversal.next(
                self.tree, SweptBox.of(self.center, self.half, self.local_direction), limit / self.scale
            )
        return self.traversal.next(self.tree, DistanceQuery.of(self.center, self.half), limit / self.scale)


@kernel
def transform_shape(shape: Convex, source: Convex, pose: Transform) -> None:
    """Makes `shape` what `source` becomes by a rigid motion. They may be the same record."""
    copy_record(shape, source)
    if source.kind == TRIANGLE:
        corners = source.corners
        shape.place_triangle(pose.apply(corners.x), pose.apply(corners.y), pose.apply(corners.z))
    else:
        shape.carry(pose, source)


@kernel
def _is_plane(shape: Convex) -> bool:
    return shape.kind == BOX and shape.geometry.is_ground


def _point_in_frustum(point: Vec3, frustum: Convex) -> Separation:
    """Returns how a point in a cylinder or a cone leaves it: by the side or a flat end.

    For a point outside, the gap is only a lower bound.
    """
    x, y, z = frustum.axes.project(point - frustum.origin)
    radius, _, half = frustum.half
    is_cone = frustum.kind == CONE
    outward = select(x * x + y * y > MIN_SQUARED_LENGTH, Vec3(x, y, 0.0).unit(), UNIT_AXES.x)
    side = Vec3(outward.x, outward.y, select(is_cone, radius / (2 * half), 0.0)).unit()
    end = Vec3(0.0, 0.0, select(is_cone, -1.0, sign(z)))
    to_side, to_end = dot(Vec3(x, y, z + half) - outward * radius, side), z * end.z - half
    return Separation(
        -frustum.axes.apply(select(to_side > to_end, side, end)), maximum(to_side, to_end), point
    )


@kernel
def _separation(a: Convex, b: Convex, limit: float) -> Separation:
    """This is `separate`, extended to planes and to shapes that are a single point."""
    if _is_plane(b):
        normal = -b.axes.z.unit()
        point = a.support(normal)
        gap = double(FAR) if _is_plane(a) else dot(b.origin - point, normal) - a.radius
        return Separation(normal, gap, point)
    if a.kind == ROUND and a.radius > 0 and (b.kind == TRIANGLE or b.kind == ROUND):
        return separate_capsule(a, b, max(limit, 0.0))
    if a.is_ball and (b.kind == CYLINDER or b.kind == CONE):
        inside = _point_in_frustum(a.middle, b)
        if inside.gap <= 0:
            return Separation(inside.normal, inside.gap - a.radius, inside.point)
    extra_radius = b.size if a.size == 0 else double(0.0)  # tolerances go by size, and a point has none
    a.radius += extra_radius
    found = separate(a, b, max(limit, 0.0) - extra_radius)
    a.radius -= extra_radius
    return Separation(found.normal, found.gap + extra_radius, a.middle if a.is_ball else found.point)


@kernel
def measure_piece(shape: Convex, piece: Convex, limit: float) -> Separation:
    """Returns the separation of a shape from a piece, with its point on the piece's surface."""
    limit += CAST_TOLERANCE * (abs(limit) + min(piece.size, 1.0))  # so that ties are measured
    swapped = _is_plane(shape) or (shape.kind == TRIANGLE and not _is_plane(piece))
    found = _separation(piece if swapped else shape, shape if swapped else piece, limit)
    if swapped:
        return Separation(-found.normal, found.gap, found.point.plus(found.normal, piece.radius))
    return Separation(found.normal, found.gap, found.point.plus(found.normal, shape.radius + found.gap))


@kernel
def advance_shape(
    shape: Convex, piece: Convex, direction: Vec3, clearance: float, limit: float
) -> tuple[float, Separation]:
    """Moves a shape until its gap to a piece is `clearance`. Returns how far, or FAR, and the separation.

    The gap is a convex function of the travel, so Newton's method closes in on it and never overshoots.
    """
    travel, limit = double(0.0), min(limit, FAR / 4)
    tolerance = CAST_TOLERANCE * smaller_size(shape, piece)
    # Beyond this it has passed the piece. A gap that closes only by rounding would lead much farther.
    if not (_is_plane(shape) or _is_plane(piece)):
        limit = min(limit, (piece.middle - shape.middle).length() + shape.size + piece.size + clearance)
    for _ in range(2 * MAX_ADVANCES):
        found = measure_piece(shape, piece, clearance + tolerance + limit - travel)
        gap, closing = found.gap - clearance, dot(found.normal, direction)
        if gap <= 0 or (gap <= tolerance and (closing > 0 or travel > 0)):
            break
        if closing <= 0 or gap - tolerance > closing * (limit - travel):
            return double(FAR), found
        stride = (gap - tolerance / 2) / closing
        transform_shape(
            shape,
            shape,
            Transform(direction * stride, double(UNIT_AXES)),
        )
        travel += stride
    return travel + max(gap, 0.0) / max(closing, CAST_GRAZING_COSINE), found


class PieceSearch(Record):
    """The state of one search.

    Set `shape` and call `begin`. Each time that `next` returns True, `measure` or `advance` compares the
    shape with the piece that was found.
    """

    query_filter: Ref[QueryFilter]
    world: int
    shape: Convex  # in world axes, from `position`
    position: Point
    direction: Point  # a unit vector, or 0
    clearance: Double  # a cast also finds what it would miss by this much

    row: int
    leaf: int
    triangle: int
    local_shape: Convex  # these three are in the frame of the body at `row`
    piece: Convex
    local_direction: Point
    tree: int
    pieces: LeafIterator
    bodies: TreeSearch
    leaves: TreeSearch
    triangles: TreeSearch

    @property
    def body(self) -> Collider:
        return self.query_filter.collision.colliders[self.row]

    def begin(self, position: Vec3, direction: Vec3) -> None:
        self.position, self.direction, self.tree, self.bodies.traversal.size = position, direction, 0, 0
        self.skip_body()

    def skip_body(self) -> None:
        """Skips the remaining pieces of the current body."""
        self.leaves.traversal.size = self.triangles.traversal.size = 0

    @kernel
    def _next_body(self, limit: float) -> bool:
        """Moves on to the next body that the filter admits, in this tree or a later one."""
        while True:
            while self.bodies.next(limit):
                self.row = self.bodies.traversal.item
                if self.query_filter.admits_row(self.row):
                    return True
            if self.tree == NO_TREE:
                return False
            bodies, self.tree = self.query_filter.collision.trees[self.tree], self.tree + 1
            if bodies.size:
                box = self.shape.bounds().padded(self.clearance).placed(self.position, UNIT_AXES)
                self.bodies.begin(
                    bodies.tree, bodies.tree.roots[self.world], box, self.direction, double(1.0)
                )

    @kernel
    def _reset_local_shape(self) -> None:
        """Places `local_shape` at the start of the query, in the current body's frame."""
        axes = double(self.body.axes)
        pose = Transform(axes.project(self.position - self.body.position), axes.transposed())
        transform_shape(self.local_shape, self.shape, pose)

    @kernel
    def _enter_leaf(self, leaf: int) -> bool:
        """Says whether a leaf is convex. If it is a mesh, this starts the search of its triangles."""
        self.leaf, self.triangle, geometry = leaf, -1, self.pieces.geometry(leaf)
        if geometry.kind != MESH:
            return True
        self._reset_local_shape()
        local_direction, scale = self.local_direction, self.pieces.scale
        if self.body.kind == COMPOUND:
            part = self.body.geometry.leaves[leaf]
            transform_shape(
                self.local_shape, self.local_shape, Transform(part.origin * scale, part.axes).inverse()
            )
            local_direction = part.axes.project(local_direction)
        self.triangles.begin(
            geometry.tree, 0, self.local_shape.bounds().padded(self.clearance), local_direction, scale
        )
        return False

    @kernel
    def _next_piece(self, limit: float) -> bool:
        """Moves on to the next triangle, or else the next leaf, or else the next body."""
        while True:
            if self.triangles.next(limit):
                self.triangle = self.triangles.traversal.item
                return True
            if self.leaves.next(limit):
                leaf = self.leaves.traversal.item
                if self.query_filter.admits_part(
                    self.body, self.body.geometry.leaves[leaf]
                ) and self._enter_leaf(leaf):
                    return True
            elif self._next_body(limit):
                body = self.body
                self.pieces.of(body.geometry, body.scale)
                self.local_direction = double(body.axes).project(self.direction)
                if body.kind == COMPOUND:
                    self._reset_local_shape()
                    box = self.local_shape.bounds().padded(self.clearance)
                    self.leaves.begin(body.geometry.tree, 0, box, self.local_direction, self.pieces.scale)
                elif self._enter_leaf(0):
                    return True
            else:
                return False

    @kernel
    def next(self, limit: float) -> bool:
        """Moves on to a piece that may be within `limit`: a distance, or for a cast a length of travel."""
        if not self._next_piece(limit):
            return False
        self._reset_local_shape()
        self.pieces.load(self.leaf, self.triangle, self.piece)
        return True

    def measure(self, limit: float) -> Separation:
        """Returns the separation of the shape from the piece, with its point on the piece's surface."""
        return measure_piece(self.local_shape, self.piece, limit)

    def advance(self, clearance: float, limit: float) -> tuple[float, Separation]:
        """Returns how far the shape moves until its gap is `clearance`, or FAR, and the separation there."""
        return advance_shape(self.local_shape, self.piece, self.local_direction, clearance, limit)

    @kernel
    def record(self, hit: QueryHit, distance: float, found: Separation) -> None:
        """Fills in a hit on the current piece, in world coordinates."""
        body, axes = self.body, double(self.body.axes)
        hit.distance = distance
        hit.point, hit.normal = body.position + axes.apply(found.point), axes.apply(ZERO - found.normal)
        hit.take_piece(body, self.row, self.pieces, self.leaf, self.triangle)
