"""The contact cache: the forces and the manifolds that `warm_start` carries from one step to the next.

Both tables are sorted by the pair of body ids (a, b), with a < b, so a pair is found by binary search.
"""

from typing import Annotated, Any

from jostle.geometry.manifold.reduction import MAX_POINTS, ContactPoint
from jostle.math import Vec3
from jostle.native import Array, Long, Record, kernel


class CarriedForces(Record, padding=64):
    """The forces of one manifold on b in the last substep, in world axes. They warm start the next step."""

    a: Long  # ids
    b: Long
    anchors: Annotated[Array[Vec3], MAX_POINTS]  # from b's center of mass, or a's if b cannot be moved
    force: Vec3  # along the surface
    torque: float  # about the normal
    loads: Annotated[Array[float], MAX_POINTS]  # N along the normal, at each point
    rolling_torque: Vec3
    count: int  # of points
    part_a: int
    part_b: int


CARRIED_LINES = 2  # cache lines that such a record takes


class BareManifold(Record):
    """Up to four points that share a normal, with their material. Vectors are in world axes.

    The origin is any place near the points, which keeps float32 precise against a huge floor.
    """

    normal: Vec3  # from a to b
    count: int  # of points; the rest hold any finite numbers
    points: Annotated[Array[ContactPoint], MAX_POINTS]
    arm_a: Vec3  # from a's center of mass to the origin
    friction: float
    arm_b: Vec3
    restitution: float
    surface_velocity: Vec3  # of b's surface relative to a's, beyond the bodies' own motion
    rolling_friction: float
    part_a: int  # a compound's part or a mesh's face; otherwise 0
    part_b: int
    share: float  # of the usual stiffness; less than 1 where many parts of a body bear one load
    static_friction: float
    pivot_a: float  # m; a turns about a point that lies so far inside it. It is −1 − that unless a rocks
    pivot_b: float


class CachedManifold(BareManifold, padding=64):
    """A manifold that is reused while its two bodies have barely moved since it was measured.

    It has no points if they are apart.
    """

    a: Long  # ids
    b: Long
    fingerprint: Long  # of all that the measurement depends on, as the last step left it
    drift: float  # m; the most that their points have moved since the measurement


def has_ids(record: Any, a: int, b: int) -> bool:
    is_same: bool = (record.a == a) & (record.b == b)
    return is_same


def is_before(record: Any, a: int, b: int) -> bool:
    """Whether a record's pair of ids sorts before (a, b)."""
    is_less: bool = (record.a < a) | (record.a == a) & (record.b < b)
    return is_less


@kernel
def find_pair(records: Array[Any], a: int, b: int) -> int:
    """Find by binary search the index of the first record that is not before these ids."""
    low, high = 0, len(records)
    while low < high:
        middle = (low + high) // 2
        if is_before(records[middle], a, b):
            low = middle + 1
        else:
            high = middle
    return low
