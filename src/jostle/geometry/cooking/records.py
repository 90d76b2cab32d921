"""The records of a cooked shape, as kernels read them.

Each shape owns its own, so worlds share it by address.
"""

from typing import Annotated

import numpy as np

from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.tree import Tree
from jostle.math import Mat3, Point, Quat, Vec3
from jostle.native import Array, Eight, Long, Record, Ref, Sixteen, Word, kernel

# Kinds of geometry. Pairs of those up to BOX have closed forms, and those up to HULL are convex.
ROUND = 0  # a segment along Z, thickened by a radius: a sphere or a capsule
BOX = 1  # a plane is a box too, whose `bounds` end at z = 0 and reach ENDLESS on every other side
CYLINDER, CONE, HULL, MESH, COMPOUND, NOTHING = range(2, 8)
TRIANGLE = NOTHING + 1  # the kind of one piece of a mesh

HULL_BLOCK = 8  # so many of a hull's planes or edges are tested at once
CELL_BLOCK = 16  # so many of a hull's vertices are scored at once
# cache lines at the start of a `Geometry` that hold all that a hull's support function reads
GEOMETRY_LINES = 2

Axes = Annotated[Mat3, np.float64]

# The properties of a body that a part may override, in the order of the bits of `Placement.overrides`.
OVERRIDABLE = (
    "friction", "static_friction", "restitution", "rolling_friction", "friction_combine",
    "restitution_combine", "layer", "mask", "group", "trigger",
)  # fmt: skip


class Corner(Record):
    """A corner of a hull's face, relative to the hull's `middle`."""

    point: Vec3


class Candidate(Record):
    """An entry of a support map: a vertex with its index, or an edge's direction with its two faces."""

    vector: Vec3
    item: int


class HullPlane(Record):
    """The plane of a hull's face, on which normal · (x − middle) = offset."""

    normal: Vec3
    offset: float


class CookedFace(HullPlane):
    """A face of a hull: its plane, and a range of `Geometry.face_corners`."""

    first: int  # of its corners, which run counter-clockwise from outside
    count: int


class Triangle(Record):
    """A triangle of a mesh."""

    a: int  # vertices
    b: int
    c: int
    face: int  # its row in the faces that the user gave


class Placement(Record):
    """A leaf of a compound, with its pose and its overrides. Its geometry is never another compound."""

    origin: Point
    kind: int  # this, `half`, `radius` and `inner_radius` repeat the geometry's, for one gather to fetch
    radius: float
    rotation: Quat
    half: Vec3
    inner_radius: float
    part: int  # its row in the parts that the user gave
    overrides: int  # a bit for each of the fields below that is in force
    friction: float
    static_friction: float
    restitution: float
    rolling_friction: float
    friction_combine: int
    restitution_combine: int
    layer: Word
    mask: Word
    group: int
    trigger: int
    geometry: Ref["Geometry"]
    axes: Axes


class Geometry(Record):
    """A cooked shape of any kind. All lengths are at a scale of 1, in the shape's own frame."""

    middle: Vec3  # its center of mass
    bounding_radius: float  # from the middle to the core's farthest point
    resolution: int  # of a hull's support map, in cells along the side of a cube; 0 if it is a single cell
    kind: int
    radius: float  # by which the core is thickened
    inner_radius: float  # of the largest ball around the middle; of a compound, the least of its leaves'

    # A hull's support map has blocks for each cell of directions, and for each vertex's edges.
    # A run's last candidate fills the rest of its block.
    cell_runs: Array[int]  # the block at which each run begins, and then the end
    cell_vertices: Array[Sixteen[Candidate]]
    vertex_runs: Array[int]
    vertex_edges: Array[Eight[Candidate]]
    faces: Array[CookedFace]
    face_corners: Array[Corner]

    half: Vec3  # of the core: (0, 0, length / 2) if ROUND, (r, r, length / 2) if CYLINDER or CONE
    max_extent: float  # from the origin to the core's farthest point
    is_ground: bool  # it is, or holds, triangles or a plane
    has_trigger: bool  # Some part of it is a trigger.
    has_filters: bool  # Some part of it has a collision filter of its own.
    has_curves: bool  # Some part is a sphere, a capsule, a cylinder or a cone, and it has no `symmetry_axis`.
    symmetry_axis: Vec3  # the one axis of its cylinders and cones, if it consists of nothing else; or zero
    planes: Array[Eight[HullPlane]]  # HULL, for rays; the last block repeats the last item
    vertices: Array[Point]  # HULL, MESH
    bounds: Bounds  # around the whole shape
    digest: Long  # a hash of the shape, for the fingerprints of bodies
    surface: Ref["Geometry"]  # what rays hit: itself, unless it stands in for a mesh on a dynamic body
    triangles: Array[Triangle]  # MESH
    frictions: Array[float]  # MESH, by triangle; empty unless the user gave them
    leaves: Array[Placement]  # COMPOUND
    tree: Tree  # over the triangles or the leaves

    @kernel
    def friction_of(self, triangle: int) -> float:
        """The friction that a mesh has for one of its triangles, or −1 if it has none."""
        return self.frictions[triangle] if len(self.frictions) else -1.0

    def triangle(self, index: int, scale: float) -> Mat3:
        """The corners of one of a mesh's triangles."""
        corners = self.triangles[index]
        return Mat3(*(self.vertices[vertex] * scale for vertex in (corners.a, corners.b, corners.c)))
