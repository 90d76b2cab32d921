"""Shapes with flat faces in float32, for work on eight pairs at a time."""

from typing import Annotated

from jostle.constants import MAX_SMALL_HULL
from jostle.geometry.baked import Corner, Geometry
from jostle.geometry.convex import Transform
from jostle.geometry.faces import hull_face
from jostle.native import (
    LANES,
    Array,
    Lanes,
    Mat3,
    Record,
    Ref,
    Vec3,
    cross,
    dot,
    gather,
    kernel,
    lane,
    lane_value,
    largest_lane,
    maximum,
    minimum,
    prefetch,
    select,
    splat,
    sqrt,
    transpose,
)

FACE_LINES = 16  # of the cache; enough for a hull of 16 corners


class Faceted(Record):
    """A hull, a box, a triangle or a round shape's core: the corners of a mold, stretched and placed."""

    middle: Vec3
    thickness: float  # radius of a ball around the middle that is inside the core
    axes: Mat3  # of a triangle: from the middle to two corners, and the normal
    stretch: Vec3
    radius: float  # by which the core is thickened
    size: float  # from the middle to the farthest point
    count: int  # of corners
    is_triangle: int
    mold: Ref[Geometry]

    @property
    def pose(self) -> Transform:
        """From the mold's frame."""
        return Transform(
            self.middle, Mat3(*(axis * by for axis, by in zip(self.axes, self.stretch, strict=True)))
        )

    @property
    def corners(self) -> Mat3:
        """Of a triangle."""
        return Mat3(
            self.middle + self.axes.x, self.middle + self.axes.y, self.middle - self.axes.x - self.axes.y
        )

    def place_triangle(self, mesh: Geometry, origin: Vec3, corners: Mat3) -> None:
        middle = (corners.x + corners.y + corners.z) * (1 / 3)
        a, b, c = (corner - middle for corner in corners)
        self.middle, self.stretch = origin + middle, Vec3(1.0, 1.0, 1.0)
        self.thickness = self.radius = 0.0
        self.axes = Mat3(a, b, cross(a, b).unit())
        self.size = sqrt(maximum(maximum(dot(a, a), dot(b, b)), dot(c, c)))
        self.mold, self.count, self.is_triangle = mesh.mold, 3, 1


class Facet(Record):
    """One face of a `Faceted`."""

    normal: Vec3  # outward, but either way for a triangle; zero for a round shape
    shape: int  # its index
    start: int  # in the mold's `face_vertices`
    count: int

    @kernel
    def find(self, shapes: Array[Faceted], index: int, farthest: int, direction: Vec3) -> None:
        """Become a face around a shape's farthest corner. The direction is along the shape's own axes."""
        shape = shapes[index]
        mold, face = shape.mold, 0
        if shape.count > 3:
            face = hull_face(mold, farthest, direction)
        self.normal, self.shape = shape.axes.apply(mold.normal(face)), index
        self.start = mold.face_starts[face]
        self.count = mold.face_starts[face + 1] - self.start


def fetch_faces(mold: Geometry) -> None:
    """Ask for its planes, and for the lists of corners that follow them in memory."""
    prefetch(mold.planes[0], FACE_LINES)


def _molds(shapes: Array[Faceted], indices: int) -> tuple[Geometry, ...]:
    return tuple(shapes[lane_value(indices, i)].mold for i in range(LANES))


def _placing(shapes: Array[Faceted], indices: int) -> tuple[Transform, int]:
    shape = gather(shapes, indices)
    return shape.pose, largest_lane(shape.count)


class Clouds(Record):
    """The corners of eight shapes. One that has fewer than the others repeats some."""

    points: Annotated[Array[Lanes[Vec3]], MAX_SMALL_HULL]
    count: int

    def _turn_block(self, molds: tuple[Geometry, ...], block: int) -> None:
        rows = (mold.corners[minimum(block, (mold.corner_count - 1) >> 3)].point for mold in molds)
        for i, point in enumerate(transpose(rows)):
            self.points[block * LANES + i] = point

    @kernel
    def fill(self, shapes: Array[Faceted], indices: int) -> None:
        molds, (pose, self.count) = _molds(shapes, indices), _placing(shapes, indices)
        for block in range((self.count + LANES - 1) >> 3):
            self._turn_block(molds, block)
        for i in range(self.count):
            self.points[i] = pose.apply(self.points[i])

    @kernel
    def support(self, direction: Vec3) -> Vec3:
        """The first of the corners that are farthest along a direction."""
        farthest = self.points[0]
        best = dot(farthest, direction)
        for i in range(1, self.count):
            height = dot(self.points[i], direction)
            farthest, best = select(height > best, self.points[i], farthest), maximum(height, best)
        return farthest

    @kernel
    def farthest(self, direction: Vec3) -> int:
        """The index of that corner."""
        farthest, best = splat(0), dot(self.points[0], direction)
        for i in range(1, self.count):
            height = dot(self.points[i], direction)
            farthest, best = select(height > best, i, farthest), maximum(height, best)
        return farthest


def _of_facets(facets: Array[Facet], indices: int) -> tuple[Vec3, int, int]:
    facet = gather(facets, indices)
    return facet.normal, facet.shape, facet.count


class Rims(Record):
    """The corners of eight faces, in order. One that has fewer than the others repeats its last."""

    corners: Annotated[Array[Lanes[Vec3]], MAX_SMALL_HULL]
    unplaced: Annotated[Array[Lanes[Corner]], MAX_SMALL_HULL]  # in the molds' frames
    normal: Lanes[Vec3]
    counts: Lanes[int]
    count: int  # the largest

    @kernel
    def fill(self, shapes: Array[Faceted], facets: Array[Facet], indices: int) -> None:
        self.normal, owners, self.counts = _of_facets(facets, indices)
        count = self.count = largest_lane(self.counts)
        for k in range(LANES):
            facet = facets[lane_value(indices, k)]
            mold, start, last = shapes[facet.shape].mold, facet.start, facet.count - 1
            for i in range(count):
                lane(self.unplaced[i], k).point = mold.corner(mold.face_vertices[start + min(i, last)])
        pose = _placing(shapes, owners)[0]
        for i in range(count):
            self.corners[i] = pose.apply(self.unplaced[i].point)
