"""The convex pieces of the world that are near a convex shape, or in its way, roughly nearest first."""

from jostle.collision.collider import NO_TREE, Collider
from jostle.collision.queries.records import QueryFilter, QueryHit
from jostle.constants import CAST_TOLERANCE, FAR, MAX_ADVANCES
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.ordered_traversal import DistanceQuery, OrderedTraversal, SweptBox
from jostle.geometry.bvh.tree import Tree
from jostle.geometry.convex.gjk import Separation
from jostle.geometry.convex.leaf_iterator import LeafIterator
from jostle.geometry.convex.separation import separate
from jostle.geometry.convex.shape import Convex, Transform, smaller_size
from jostle.geometry.cooking.records import BOX, COMPOUND, CONE, CYLINDER, MESH, TRIANGLE
from jostle.math import UNIT_AXES, ZERO, Point, Vec3, dot
from jostle.native import Double, Record, Ref, copy_record, double, kernel, maximum, select, sign

GRAZING = 0.01  # cosine; at a flatter approach, the last bit of a gap says little about the way left to go


class Level(Record):
    """The search of one tree for what a box is near, or would meet on its way."""

    tree: Ref[Tree]
    center: Point  # in that tree's frame
    half: Point
    way: Point  # a unit vector, or 0 if it stands still
    scale: Double
    descent: OrderedTraversal

    @kernel
    def begin(self, tree: Tree, root: int, box: Bounds, way: Vec3, scale: float) -> None:
        self.tree, self.way, self.scale = tree, way, scale
        self.center, self.half = box.center * (1 / scale), box.half * (1 / scale)
        self.descent.begin(root)

    @kernel
    def next(self, limit: float) -> bool:
        if self.descent.size == 0:
            return False
        if dot(self.way, self.way) > 0:
            return self.descent.next(
                self.tree, SweptBox.of(self.center, self.half, self.way), limit / self.scale
            )
        return self.descent.next(self.tree, DistanceQuery.of(self.center, self.half), limit / self.scale)


@kernel
def place(shape: Convex, source: Convex, pose: Transform) -> None:
    """Make a shape what `source` becomes by a rigid motion. They may be the same record."""
    copy_record(shape, source)
    if source.kind == TRIANGLE:
        corners = source.corners
        shape.place_triangle(pose.apply(corners.x), pose.apply(corners.y), pose.apply(corners.z))
    else:
        shape.carry(pose, source)


@kernel
def _is_plane(shape: Convex) -> bool:
    return shape.kind == BOX and shape.geometry.is_ground


def _within_tube(point: Vec3, tube: Convex) -> Separation:
    """A point in a cylinder or a cone leaves by the side or a flat end. Outside, the gap is a bound."""
    x, y, z = tube.axes.project(point - tube.origin)
    radius, _, half = tube.half
    is_cone = tube.kind == CONE
    outward = select(x * x + y * y > 1e-30, Vec3(x, y, 0.0).unit(), UNIT_AXES.x)
    side = Vec3(outward.x, outward.y, select(is_cone, radius / (2 * half), 0.0)).unit()
    end = Vec3(0.0, 0.0, select(is_cone, -1.0, sign(z)))
    to_side, to_end = dot(Vec3(x, y, z + half) - outward * radius, side), z * end.z - half
    return Separation(-tube.axes.apply(select(to_side > to_end, side, end)), maximum(to_side, to_end), point)


@kernel
def _apart(a: Convex, b: Convex, limit: float) -> Separation:
    if _is_plane(b):
        normal = -b.axes.z.unit()
        point = a.support(normal)
        gap = double(FAR) if _is_plane(a) else dot(b.origin - point, normal) - a.radius
        return Separation(normal, gap, point)
    if a.is_ball and (b.kind == CYLINDER or b.kind == CONE):
        inside = _within_tube(a.middle, b)
        if inside.gap <= 0:
            return Separation(inside.normal, inside.gap - a.radius, inside.point)
    lent = b.size if a.size == 0 else double(0.0)  # tolerances go by size, and a point has none
    a.radius += lent
    found = separate(a, b, max(limit, 0.0) - lent)
    a.radius -= lent
    return Separation(found.normal, found.gap + lent, a.middle if a.is_ball else found.point)


class Nearby(Record):
    """Set `shape`, `begin`, and after each true `next` measure `mine` against `other`."""

    scope: Ref[QueryFilter]
    world: int
    shape: Convex  # in world axes, from `position`
    position: Point
    direction: Point  # a unit vector, or 0
    clearance: Double  # a sweep also finds what it would miss by this much

    row: int
    leaf: int
    triangle: int
    mine: Convex  # these three are in the frame of the body at `row`
    other: Convex
    way: Point
    tree: int
    pieces: LeafIterator
    bodies: Level
    leaves: Level
    triangles: Level

    @property
    def body(self) -> Collider:
        return self.scope.collision.colliders[self.row]

    def begin(self, position: Vec3, direction: Vec3) -> None:
        self.position, self.direction, self.tree, self.bodies.descent.size = position, direction, 0, 0
        self.leave_body()

    def leave_body(self) -> None:
        self.leaves.descent.size = self.triangles.descent.size = 0

    @kernel
    def _next_body(self, limit: float) -> bool:
        while True:
            while self.bodies.next(limit):
                self.row = self.bodies.descent.item
                if self.scope.sees(self.row):
                    return True
            if self.tree == NO_TREE:
                return False
            bodies, self.tree = self.scope.collision.trees[self.tree], self.tree + 1
            if bodies.size:
                box = self.shape.bounds().padded(self.clearance).placed(self.position, UNIT_AXES)
                self.bodies.begin(
                    bodies.tree, bodies.tree.roots[self.world], box, self.direction, double(1.0)
                )

    @kernel
    def _rewind(self) -> None:
        axes = double(self.body.axes)
        place(
            self.mine,
            self.shape,
            Transform(axes.project(self.position - self.body.position), axes.transposed()),
        )

    @kernel
    def _open(self, leaf: int) -> bool:
        """Whether a leaf is convex. If it is a mesh, start on its triangles."""
        self.leaf, self.triangle, geometry = leaf, -1, self.pieces.geometry(leaf)
        if geometry.kind != MESH:
            return True
        self._rewind()
        way, scale = self.way, self.pieces.scale
        if self.body.kind == COMPOUND:
            part = self.body.geometry.leaves[leaf]
            place(self.mine, self.mine, Transform(part.origin * scale, part.axes).inverse())
            way = part.axes.project(way)
        self.triangles.begin(geometry.tree, 0, self.mine.bounds().padded(self.clearance), way, scale)
        return False

    @kernel
    def _next_piece(self, limit: float) -> bool:
        while True:
            if self.triangles.next(limit):
                self.triangle = self.triangles.descent.item
                return True
            if self.leaves.next(limit):
                leaf = self.leaves.descent.item
                if self.scope.sees_part(self.body, self.body.geometry.leaves[leaf]) and self._open(leaf):
                    return True
            elif self._next_body(limit):
                body = self.body
                self.pieces.of(body.geometry, body.scale)
                self.way = double(body.axes).project(self.direction)
                if body.kind == COMPOUND:
                    self._rewind()
                    self.leaves.begin(
                        body.geometry.tree,
                        0,
                        self.mine.bounds().padded(self.clearance),
                        self.way,
                        self.pieces.scale,
                    )
                elif self._open(0):
                    return True
            else:
                return False

    @kernel
    def next(self, limit: float) -> bool:
        """On to a piece that may be within `limit`: of the shape if that stands still, or else of travel."""
        if not self._next_piece(limit):
            return False
        self._rewind()
        self.pieces.load(self.leaf, self.triangle, self.other)
        return True

    @kernel
    def measure(self, limit: float) -> Separation:
        """Like `separate`, but the point is on the surface of `other`."""
        mine, other = self.mine, self.other
        limit += CAST_TOLERANCE * (abs(limit) + min(other.size, 1.0))  # so that ties are measured
        swapped = _is_plane(mine) or (mine.kind == TRIANGLE and not _is_plane(other))
        found = _apart(other if swapped else mine, mine if swapped else other, limit)
        if swapped:
            return Separation(-found.normal, found.gap, found.point.plus(found.normal, other.radius))
        return Separation(found.normal, found.gap, found.point.plus(found.normal, mine.radius + found.gap))

    @kernel
    def advance(self, clearance: float, limit: float) -> tuple[float, Separation]:
        """How far `mine` goes until its gap is `clearance`, or FAR; and how they lie then.

        The gap is a convex function of the travel, so Newton's method closes in on it and never overshoots.
        """
        travel, limit = double(0.0), min(limit, FAR / 4)
        tolerance = CAST_TOLERANCE * smaller_size(self.mine, self.other)
        for _ in range(2 * MAX_ADVANCES):
            found = self.measure(clearance + tolerance + limit - travel)
            gap, closing = found.gap - clearance, dot(found.normal, self.way)
            if gap <= 0 or (gap <= tolerance and (closing > 0 or travel > 0)):
                break
            if closing <= 0 or gap - tolerance > closing * (limit - travel):
                return double(FAR), found
            stride = (gap - tolerance / 2) / closing
            place(self.mine, self.mine, Transform(self.way * stride, double(UNIT_AXES)))
            travel += stride
        return travel + max(gap, 0.0) / max(closing, GRAZING), found

    @kernel
    def record(self, find: QueryHit, distance: float, found: Separation) -> None:
        body, axes = self.body, double(self.body.axes)
        find.distance, find.row, find.part = distance, self.row, 0
        find.point, find.normal = body.position + axes.apply(found.point), axes.apply(ZERO - found.normal)
        if (
            body.geometry.surface.kind != MESH or body.kind == MESH
        ):  # the hulls of a dynamic mesh have no rows
            find.part = self.pieces.part(self.leaf, self.triangle)
