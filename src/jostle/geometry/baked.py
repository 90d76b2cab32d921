"""A shape as kernels read it. Each shape owns its record, so worlds share it by address."""

from typing import Annotated

import numpy as np

from jostle.geometry.bounds import Bounds
from jostle.geometry.tree import Tree
from jostle.native import Array, Lanes, Long, Mat3, Point, Record, Ref, Vec3, Word

# Kinds of geometry. Those up to BOX collide eight pairs at a time.
ROUND = 0  # a segment along Z, thickened by a radius: a sphere or a capsule
BOX = 1  # a plane is a box too, whose `bounds` end at z = 0 and reach ENDLESS on every other side
CYLINDER, CONE, HULL, MESH, COMPOUND, NOTHING = range(2, 8)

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


class Edge(Record):
    """Of a hull, from its `middle`."""

    tail: Vec3
    left: Vec3  # the normals of the faces on each side, seen from outside
    right: Vec3
    first: int  # the vertices at its tail and head
    second: int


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

    kind: int
    half: Vec3  # of the core: (0, 0, length / 2) if ROUND, (r, r, length / 2) if CYLINDER or CONE
    radius: float  # by which the core is thickened
    bounds: Bounds  # around the whole shape
    reach: float  # from the origin to the core's farthest point
    thickness: float  # radius of a ball around the center of mass that is inside it; 0 if there is none
    digest: Long

    middle: Vec3  # its center of mass
    middle_leaf: int  # of a compound: the one that `thickness` is within
    spread: float  # of a convex shape: from the middle to the core's farthest point
    vertices: Array[Point]  # HULL, MESH
    corners: Array[Lanes[Corner]]  # HULL; the last block repeats the last item
    planes: Array[Lanes[Plane]]
    normals: Array[Point]
    face_starts: Array[int]  # face i has face_vertices[face_starts[i] : face_starts[i + 1]]
    face_vertices: Array[int]  # counter-clockwise from outside
    edges: Array[Edge]  # only of a small hull
    edge_ends: Array[Long]  # for each edge, the bits of its two vertices
    memory: Array[CacheLine]  # holds all those arrays of a hull

    is_ground: bool  # it is, or holds, triangles or a plane
    surface: Ref["Geometry"]  # what rays hit: itself, unless it stands in for a mesh on a dynamic body
    triangles: Array[Triangle]  # MESH
    leaves: Array[Placement]  # COMPOUND
    tree: Tree  # over the triangles or the leaves
