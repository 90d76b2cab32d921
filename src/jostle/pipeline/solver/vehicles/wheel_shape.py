"""The shape of a wheel, and the closed forms that spare most casts of it a search by GJK."""

from dataclasses import dataclass

from jostle.constants import FAR, MIN_ROAD_COSINE, SHOULDER_SHARE
from jostle.geometry.convex.shape import Convex, Transform, farthest_corner
from jostle.geometry.cooking.records import BOX, CYLINDER, TRIANGLE
from jostle.math import Mat3, Vec3, cross, dot
from jostle.native import clamp, double, kernel, maximum, minimum, reciprocal, sign, sqrt
from jostle.state.schema.vehicle import WheelState


@dataclass(frozen=True)
class WheelPose:
    """A wheel at rest on its suspension, in the frame of a body that it may touch."""

    center: Vec3
    up: Vec3
    axle: Vec3

    @staticmethod
    def of(chassis: Transform, center: Vec3, up: Vec3, axle: Vec3) -> "WheelPose":
        """From the pose of the chassis in that frame, and the wheel's in chassis axes."""
        return WheelPose(chassis.apply(center), chassis.axes.apply(up), chassis.axes.apply(axle))


def shoulder_of(wheel: WheelState) -> float:
    """The radius by which the edges of a tire are rounded."""
    return SHOULDER_SHARE * minimum(wheel.width, wheel.radius)


def shape_wheel(shape: Convex, wheel: WheelState) -> None:
    shoulder = shoulder_of(wheel)
    radius, half_width = wheel.radius - shoulder, wheel.width / 2 - shoulder
    shape.kind, shape.scale, shape.radius = CYLINDER, 1.0, shoulder
    shape.half = Vec3(radius, radius, half_width)
    shape.bounding_radius = sqrt(radius * radius + half_width * half_width)


def place_wheel(shape: Convex, pose: WheelPose, height: float) -> None:
    shape.origin = shape.middle = pose.center.plus(pose.up, height)
    shape.axes = Mat3(pose.up, cross(pose.axle, pose.up), pose.axle)


def _extent(tire: Convex, axle: Vec3, direction: Vec3) -> float:
    """How far a wheel reaches from its center along a unit direction."""
    along = dot(direction, axle)
    across: float = sqrt(maximum(1 - along * along, 0.0))
    return tire.half.x * across + tire.half.z * abs(along) + tire.radius


def _edges_of(triangle: Convex) -> list[tuple[Vec3, Vec3]]:
    """Each corner, with the edge that leads to the next one."""
    a, b, c = triangle.corners
    return [(a, b - a), (b, c - b), (c, a - c)]


def _is_over(triangle: Convex, point: Vec3) -> bool:
    """Whether a point's projection onto a triangle's plane lies in that triangle."""
    first, second, third = (
        dot(cross(triangle.axes.z, edge), point - tail) for tail, edge in _edges_of(triangle)
    )
    return minimum(minimum(first, second), third) >= 0


@kernel
def is_flat(piece: Convex) -> bool:
    """Whether a piece is a triangle or a plane."""
    return piece.kind == TRIANGLE or (piece.kind == BOX and piece.geometry.is_ground)


@kernel
def depth_on_face(tire: Convex, piece: Convex, pose: WheelPose, top: float) -> tuple[float, Vec3, bool]:
    """The compression at which a wheel rests on the plane of a flat piece, and the normal there.

    The last result says whether it then touches within the piece. If not, that compression is an upper bound.
    """
    normal, point = piece.axes.z, piece.middle if piece.kind == TRIANGLE else piece.origin
    height = dot(normal, pose.center - point)
    if piece.kind == TRIANGLE and height + top * dot(normal, pose.up) < 0:
        normal, height = -normal, -height
    cosine = dot(normal, pose.up)
    if cosine < MIN_ROAD_COSINE:
        return double(FAR), normal, False
    depth = (_extent(tire, pose.axle, normal) - height) / cosine
    if piece.kind != TRIANGLE:
        return depth, normal, True
    lowest = pose.center.plus(pose.up, depth).plus(normal.across(pose.axle).unit(), -tire.half.x)
    return depth, normal, _is_over(piece, lowest.plus(pose.axle, -tire.half.z * sign(dot(normal, pose.axle))))


@kernel
def clears_edges(tire: Convex, triangle: Convex, pose: WheelPose, depth: float, normal: Vec3) -> bool:
    """Whether a wheel at this compression, or at any greater one, is sure to miss the edges of a triangle.

    Two separating axes are tried for each edge: the `normal` of what the wheel stands on, and the direction
    from the edge to the wheel's center.
    """
    center, corners = pose.center.plus(pose.up, depth), triangle.corners
    reach = _extent(tire, pose.axle, normal) if dot(normal, pose.up) > 0 else double(FAR)
    for i in range(3):
        tail, head = center - corners[i], center - corners[(i + 1) % 3]
        if min(dot(normal, tail), dot(normal, head)) <= reach:
            edge = head - tail
            nearest = tail.plus(edge, clamp(-dot(tail, edge) * reciprocal(dot(edge, edge)), 0.0, 1.0))
            axis = nearest.unit()
            if dot(axis, nearest) <= _extent(tire, pose.axle, axis) or dot(axis, pose.up) < 0:
                return False
    return True


@kernel
def is_below(tire: Convex, piece: Convex, pose: WheelPose, height: float) -> bool:
    """Whether a flat piece is too low or too level to be a wall to a wheel at this height, or above."""
    if piece.kind != TRIANGLE:
        return dot(piece.axes.z, pose.up) >= MIN_ROAD_COSINE
    highest = dot(farthest_corner(piece.corners, pose.up) - pose.center, pose.up)
    return highest < height - (tire.half.x + tire.radius) / 2
