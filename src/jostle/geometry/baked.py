"""A shape as kernels read it. Each shape owns its record, so worlds share it by address."""

from typing import Annotated

import numpy as np

from jostle.geometry.bounds import Bounds
from jostle.geometry.tree import Tree
from jostle.native import Array, Byte, Lanes, Long, Mat3, Point, Record, Ref, Vec3, Word, lane

# Kinds of geometry. Those up to BOX collide eight pairs at a time.
ROUND = 0  # a segment along Z, thickened by a radius: a sphere or a capsule
BOX = 1  # a plane is a box too, whose `bounds` end at z = 0 and reach ENDLESS on every other side
CYLINDER, CONE, HULL, MESH, COMPOUND, NOTHING = range(2, 8)

GEOMETRY_LINES = 3  # of the cache: all that the lanes read of a hull's record

Axes = Annotated[Mat3, np.float64]

# What a part may say for itself, in the order of the bits of `Placement.overrides`.
OVERRIDABLE = (
    "friction", "restitution", "rolling_friction", "friction_combine", "restitution_combine",
    "layer", "mask", "group", "trigger",
)  # fmt: skip


class Corner(Record, padding=4):
    """A vertex of a hull, from its `middle`."""

    point: Vec3


class Plane(Record):
    """A face of a hull: normal · (x − middle) = offset."""

    normal: Vec3
    offset: float


class Edge(Record, padding=4):
    """Of a small hull."""

    first: Byte  # the vertices at its tail and head
    second: Byte
    left: Byte  # the faces on each side, seen from outside
    right: Byte


class CacheLine(Record, padding=64):
    start: int


class Triangle(Record):
    a: int  # vertices
    b: int
    c: int
    face: int  # its row in the faces that the user gave


class Placement(Record):
    """A leaf of a compound: any geometry but another compound."""

    origin: Point
    axes: Axes
    geometry: Ref["Geometry"]
    part: int  # its row in the parts that the user gave
    overrides: int  # a bit for each of the fields below that is in force
    friction: float
    restitution: float
    rolling_friction: float
    friction_combine: int
    restitution_combine: int
    layer: Word
    mask: Word
    group: int
    trigger: int


class Geometry(Record):
    """All lengths are at a scale of 1, in the shape's own frame."""

    kind: int  # what a first look at a pair reads comes first, and what the lanes read follows
    middle: Vec3  # its center of mass; of a compound, a place near that which is well inside a leaf
    corners: Array[Lanes[Corner]]  # HULL; the last block repeats the last item
    half: Vec3  # of the core: (0, 0, length / 2) if ROUND, (r, r, length / 2) if CYLINDER or CONE
    radius: float  # by which the core is thickened

    planes: Array[Lanes[Plane]]
    face_starts: Array[int]  # face i has face_vertices[face_starts[i] : face_starts[i + 1]]

    face_vertices: Array[int]  # counter-clockwise from outside
    mold: Ref["Geometry"]  # a hull that stretches into its core or into any of its triangles; see `Faceted`
    corner_count: int  # of that hull; 0 if there is none
    spread: float  # from the middle to the core's farthest point; of a mesh, a typical triangle's width
    thickness: float  # radius of a ball around the middle that is inside it; 0 if there is none
    reach: float  # from the origin to the core's farthest point
    middle_leaf: int  # of a compound: the one that holds that ball
    is_ground: bool  # it is, or holds, triangles or a plane

    memory: Array[CacheLine]  # holds all the arrays of a hull
    edges: Array[Edge]  # only of a small hull
    vertices: Array[Point]  # HULL, MESH
    normals: Array[Point]
    bounds: Bounds  # around the whole shape
    digest: Long
    surface: Ref["Geometry"]  # what rays hit: itself, unless it stands in for a mesh on a dynamic body
    triangles: Array[Triangle]  # MESH
    leaves: Array[Placement]  # COMPOUND
    tree: Tree  # over the triangles or the leaves

    def corner(self, index: int) -> Vec3:
        """A hull's vertex, from its middle."""
        return lane(self.corners[index >> 3], index & 7).point

    def normal(self, face: int) -> Vec3:
        return lane(self.planes[face >> 3], face & 7).normal

    def triangle(self, index: int, scale: float) -> Mat3:
        """The corners of one of a mesh's triangles."""
        corners = self.triangles[index]
        return Mat3(*(self.vertices[vertex] * scale for vertex in (corners.a, corners.b, corners.c)))
