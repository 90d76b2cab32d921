"""A shape as kernels read it. Each shape owns its record, so worlds share it by address."""

from jostle.geometry.bounds import Bounds
from jostle.native import Long, Record, Vec3

# Kinds of geometry. Those up to BOX collide eight pairs at a time.
ROUND = 0  # a segment along Z, thickened by a radius: a sphere or a capsule
BOX = 1  # a plane is a box too, whose `bounds` end at z = 0 and reach ENDLESS on every other side
CYLINDER, CONE, HULL, MESH, COMPOUND, NOTHING = range(2, 8)


class Geometry(Record):
    """All lengths are at a scale of 1, in the shape's own frame."""

    kind: int
    half: (
        Vec3  # half extents of the core: (0, 0, length / 2) if ROUND, (r, r, length / 2) if CYLINDER or CONE
    )
    radius: float  # by which the core is thickened
    bounds: Bounds  # around the whole shape
    reach: float  # from the origin to the core's farthest point
    thickness: float  # radius of a ball around the center of mass that is inside it; 0 if there is none
    digest: Long
