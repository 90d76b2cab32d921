"""Visits any geometry as convex pieces: the shape itself, a compound's leaves, or a mesh's triangles."""

from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.tree import OverlapTraversal
from jostle.geometry.convex.shape import Convex, Transform
from jostle.geometry.cooking.records import COMPOUND, MESH, NOTHING, Geometry
from jostle.math import UNIT_AXES, ZERO, Mat3
from jostle.native import Double, Record, Ref, double, kernel


class LeafIterator(Record):
    """A search for the pieces of a shape that may overlap a box, in the scaled frame of the whole shape.

    Call `of` and `begin`, and then read `leaf` and `triangle` each time that `next` returns True.
    """

    whole: Ref[Geometry]
    scale: Double
    leaf: int  # 0 unless the whole is a compound
    triangle: int  # −1 unless the leaf is a mesh
    region: Bounds  # at a scale of 1
    mesh_region: Bounds  # in the frame of the mesh that is being searched
    leaves: OverlapTraversal
    triangles: OverlapTraversal

    def of(self, whole: Geometry, scale: float) -> None:
        """Chooses the shape to search."""
        self.whole, self.scale = whole, scale

    def begin(self, region: Bounds) -> None:
        shrink = 1 / self.scale
        self.region = Bounds(region.low * shrink, region.high * shrink).rounded_out()
        self.leaf, self.triangle = -1, -1
        self.leaves.begin(0)

    @kernel
    def geometry(self, leaf: int) -> Geometry:
        return self.whole.leaves[leaf].geometry if self.whole.kind == COMPOUND else self.whole

    @kernel
    def next(self) -> bool:
        """Moves on to the next triangle of the current mesh, or else to the next leaf."""
        while True:
            if self.triangle >= 0 and self.triangles.next(self.geometry(self.leaf).tree, self.mesh_region):
                self.triangle = self.triangles.item
                return True
            if self.whole.kind == COMPOUND and self.leaves.next(self.whole.tree, self.region):
                self.leaf = self.leaves.item
            elif self.whole.kind != COMPOUND and self.whole.kind != NOTHING and self.leaf < 0:
                self.leaf = 0
            else:
                return False
            if self.geometry(self.leaf).kind != MESH:
                self.triangle = -1
                return True
            self.triangle, self.mesh_region = 0, self.region
            if self.whole.kind == COMPOUND:
                leaf = self.whole.leaves[self.leaf]
                back = Transform(leaf.origin, leaf.axes).inverse()
                self.mesh_region = double(self.region).placed(back.origin, back.axes).rounded_out()
            self.triangles.begin(0)

    @kernel
    def pose(self, leaf: int) -> Transform:
        """Returns the pose of a leaf in the whole shape."""
        if self.whole.kind == COMPOUND:
            return Transform(self.whole.leaves[leaf].origin * self.scale, self.whole.leaves[leaf].axes)
        return Transform(double(ZERO), double(UNIT_AXES))

    @kernel
    def corners(self, leaf: int, triangle: int) -> Mat3:
        a, b, c = self.geometry(leaf).triangle(triangle, self.scale)
        if self.whole.kind == COMPOUND:
            pose = self.pose(leaf)
            a, b, c = pose.apply(a), pose.apply(b), pose.apply(c)
        return Mat3(a, b, c)

    @kernel
    def load(self, leaf: int, triangle: int, shape: Convex) -> None:
        """Makes `shape` one of the pieces. If that is a plane, the caller must then crop it."""
        if triangle < 0:
            shape.place(self.geometry(leaf), self.scale, self.pose(leaf))
        else:
            a, b, c = self.corners(leaf, triangle)
            shape.place_triangle(a, b, c)

    @kernel
    def part(self, leaf: int, triangle: int) -> int:
        """Returns the number that the user knows a piece by: its part's row, or its face's, or 0."""
        if self.whole.kind == COMPOUND:
            return self.whole.leaves[leaf].part
        return self.whole.triangles[triangle].face if triangle >= 0 else 0
