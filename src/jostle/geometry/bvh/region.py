"""A tighter bound than a box, for searching a BVH with a shape that is turned in the tree's frame."""

from jostle.constants import BOUNDS_ROUNDING
from jostle.geometry.bvh.bounds import Bounds
from jostle.math import ZERO, Mat3, Vec3, dot
from jostle.native import Record, maximum


class Region(Record):
    """What a box in the tree's axes, a box in the shape's axes and a ball have in common."""

    bounds: Bounds
    center: Vec3  # of the ball
    radius: float
    axes: Mat3  # the shape's
    oriented: Bounds  # in those axes, from the center

    def overlaps(self, box: Bounds) -> bool:
        """Says whether a box overlaps all three."""
        is_within, box = box.overlaps(self.bounds), box.shifted(-self.center)
        outside, half = maximum(maximum(box.low, -box.high), ZERO), box.half * (1 + 8 * BOUNDS_ROUNDING)
        turned = Bounds.around(self.axes.project(box.center), abs(self.axes).project(half))
        return (
            is_within & (dot(outside, outside) <= self.radius * self.radius) & turned.overlaps(self.oriented)
        )
