"""A convex shape at a pose, known by its support function. All of it is float64."""

from dataclasses import dataclass

from jostle.constants import FAR
from jostle.geometry.baked import BOX, CONE, CYLINDER, HULL, NOTHING, ROUND, Axes, Geometry
from jostle.geometry.bounds import NOWHERE, Bounds
from jostle.native import (
    LANES,
    UNIT_AXES,
    ZERO,
    Double,
    Mat3,
    Point,
    Record,
    Ref,
    Vec3,
    cross,
    dot,
    double,
    kernel,
    lane_bits,
    lane_numbers,
    lane_value,
    largest_lane,
    maximum,
    minimum,
    prefetch,
    select,
    sign,
    single,
    smallest_lane,
    splat,
    sqrt,
    trailing_zeros,
)

TRIANGLE = NOTHING + 1  # a kind that only a `Convex` has


@dataclass(frozen=True)
class Transform:
    """From one frame to another. Only a rigid one has an `inverse`."""

    origin: Vec3
    axes: Mat3

    def apply(self, point: Vec3) -> Vec3:
        return self.origin + self.axes.apply(point)

    def inverse(self) -> "Transform":
        return Transform(-self.axes.project(self.origin), self.axes.transposed())


class Convex(Record):
    """A core, thickened by a radius. Two of them that meet must be placed in the same frame."""

    kind: int
    geometry: Ref[Geometry]
    scale: Double
    radius: Double
    spread: Double  # from the middle to the core's farthest point
    half: Point
    origin: Point
    axes: Axes  # of a triangle, only z: its normal
    middle: Point  # a point inside the core
    corners: Axes  # of a triangle

    @property
    def size(self) -> float:
        return self.spread + self.radius

    @property
    def is_ball(self) -> bool:
        return self.spread == 0

    @property
    def curve(self) -> float:
        """The radius of its round side, or 0."""
        return select((self.kind == CYLINDER) | (self.kind == CONE), self.half.x, self.radius)

    def place(self, geometry: Geometry, scale: float, pose: Transform) -> None:
        self.kind, self.geometry, self.scale = geometry.kind, geometry, scale
        self.radius, self.spread = geometry.radius * scale, geometry.spread * scale
        self.half, self.origin, self.axes = geometry.half * scale, pose.origin, pose.axes
        self.middle = pose.apply(geometry.middle * scale)

    def place_triangle(self, a: Vec3, b: Vec3, c: Vec3) -> None:
        middle = (a + b + c) * (1 / 3)
        first, second, third = (dot(corner - middle, corner - middle) for corner in (a, b, c))
        self.kind, self.radius, self.spread = TRIANGLE, 0.0, sqrt(maximum(maximum(first, second), third))
        self.corners, self.middle = Mat3(a, b, c), middle
        self.axes = Mat3(ZERO, ZERO, cross(b - a, c - a).unit())

    def shrink_to_ball(self, center: Vec3, radius: float) -> None:
        self.kind, self.radius, self.spread, self.half = ROUND, radius, 0.0, ZERO
        self.origin = self.middle = center

    def crop_plane(self, near: Vec3, distance: float) -> None:
        """Make a plane into a box that is the same for whatever stays within `distance` of a point."""
        axes = self.axes
        height = dot(near - self.origin, axes.z)
        half = 4 * (distance + abs(height))
        self.origin = self.middle = near.plus(axes.z, -height - half)
        self.half, self.spread = Vec3(half, half, half), 2 * half

    def carry(self, pose: Transform, start: "Convex") -> None:
        """Stand where a copy of this shape gets to by a rigid motion. Not for triangles."""
        self.origin, self.middle = pose.apply(start.origin), pose.apply(start.middle)
        self.axes = pose.axes.times(start.axes)

    def vertex(self, index: int) -> Vec3:
        """Of a hull."""
        return self.origin + self.axes.apply(self.geometry.vertices[index] * self.scale)

    @kernel
    def support(self, direction: Vec3) -> Vec3:
        """A point of the core that is farthest along a direction."""
        if self.kind == TRIANGLE:
            return _farthest_corner(self.corners, direction)
        along, half = self.axes.project(direction), self.half
        if self.kind == HULL:
            return self.vertex(farthest_vertex(self.geometry, single(along)))
        point = half * Vec3(sign(along.x), sign(along.y), sign(along.z))
        if self.kind > BOX:
            point = _farthest_on_rim(half, along, self.kind == CYLINDER)
        return self.origin + self.axes.apply(point)

    def extent(self, direction: Vec3) -> float:
        """How far the surface reaches along a unit direction."""
        return dot(self.support(direction), direction, self.radius)

    @kernel
    def bounds(self) -> Bounds:
        """The smallest box around it, but for rounding."""
        if self.kind == HULL:
            axes, lanes = single(self.axes), splat(NOWHERE)
            for block in range(len(self.geometry.corners)):
                points = axes.apply(self.geometry.corners[block].point)
                lanes = lanes.joined(Bounds(points, points))
            low, high = double(smallest_lane(lanes.low)), double(largest_lane(lanes.high))
            around = Bounds(self.middle.plus(low, self.scale), self.middle.plus(high, self.scale))
            return around.padded(1e-6 * self.spread)
        low, high = double(ZERO), double(ZERO)
        for axis in range(3):
            along = double(UNIT_AXES)[axis]
            low, high = low.plus(along, -self.extent(-along)), high.plus(along, self.extent(along))
        return Bounds(low, high)


def smaller_size(a: Convex, b: Convex) -> float:
    """The length that tolerances between two shapes are measured against."""
    return minimum(a.size, b.size)


def _farthest_corner(corners: Mat3, direction: Vec3) -> Vec3:
    a, b, c = corners.project(direction)
    return select(c > maximum(a, b), corners.z, select(b > a, corners.y, corners.x))


def _farthest_on_rim(half: Vec3, along: Vec3, is_cylinder: bool) -> Vec3:
    """Of a cylinder or a cone, in its own frame."""
    x, y, _ = Vec3(along.x, along.y, 0.0).unit() * half.x
    base, top = Vec3(x, y, -half.z), select(is_cylinder, Vec3(x, y, half.z), Vec3(0.0, 0.0, half.z))
    return select(dot(top, along) > dot(base, along), top, base)


@dataclass(frozen=True)
class Highest:
    """The running maximum of scores that come eight at a time, and where it was."""

    scores: float
    places: int

    @staticmethod
    def start() -> "Highest":
        return Highest(splat(-FAR), splat(0))

    def offer(self, scores: float, block: int) -> "Highest":
        return select(scores > self.scores, Highest(scores, lane_numbers() + block * LANES), self)

    def index(self, count: int) -> int:
        """Among `count` items, where the last block repeats the last one."""
        winner = trailing_zeros(lane_bits(self.scores == largest_lane(self.scores))) % LANES
        return minimum(lane_value(self.places, winner), count - 1)


@kernel
def fetch_corners(geometry: Geometry) -> None:
    """A thousand hulls do not fit the cache, and their arrays would otherwise arrive one after another."""
    if len(geometry.corners):
        prefetch(geometry.corners[0], 3)


@kernel
def fetch_arrays(geometry: Geometry) -> None:
    for line in range(len(geometry.memory) if len(geometry.edges) else 0):
        prefetch(geometry.memory[line])


@kernel
def rough_extent(geometry: Geometry, direction: Vec3) -> float:
    """In float32 and in a convex shape's own frame, a bound on how far it reaches along a unit direction."""
    if geometry.kind != HULL:
        return dot(geometry.half, abs(direction), geometry.radius)
    highest = splat(-FAR)
    for block in range(len(geometry.corners)):
        highest = maximum(dot(geometry.corners[block].point, direction), highest)
    return dot(geometry.middle, direction, largest_lane(highest))


@kernel
def farthest_vertex(hull: Geometry, direction: Vec3) -> int:
    highest = Highest.start()
    for block in range(len(hull.corners)):
        highest = highest.offer(dot(hull.corners[block].point, direction), block)
    return highest.index(hull.corner_count)
