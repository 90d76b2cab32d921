"""Axis-aligned bounding boxes (AABBs)."""

from dataclasses import dataclass

from jostle.constants import BOUNDS_ROUNDING, FAR
from jostle.math import Mat3, Vec3
from jostle.native import maximum, minimum, single


@dataclass(frozen=True)
class Bounds:
    """An axis-aligned box, given by its lowest and its highest corner."""

    low: Vec3
    high: Vec3

    @staticmethod
    def around(center: Vec3, half: Vec3) -> "Bounds":
        return Bounds(center - half, center + half)

    @property
    def center(self) -> Vec3:
        return (self.low + self.high) * 0.5

    @property
    def half(self) -> Vec3:
        return (self.high - self.low) * 0.5

    def overlaps(self, other: "Bounds") -> bool:
        low, high = self.low, self.high
        below = (low.x <= other.high.x) & (low.y <= other.high.y) & (low.z <= other.high.z)
        return below & (high.x >= other.low.x) & (high.y >= other.low.y) & (high.z >= other.low.z)

    def joined(self, other: "Bounds") -> "Bounds":
        """Returns the smallest box that holds both boxes."""
        return Bounds(minimum(self.low, other.low), maximum(self.high, other.high))

    def within(self, other: "Bounds") -> "Bounds":
        """Returns the part that both boxes have in common."""
        return Bounds(maximum(self.low, other.low), minimum(self.high, other.high))

    def padded(self, amount: float) -> "Bounds":
        return Bounds(self.low.padded(-amount), self.high.padded(amount))

    def shifted(self, offset: Vec3) -> "Bounds":
        return Bounds(self.low + offset, self.high + offset)

    def scaled(self, factor: float) -> "Bounds":
        return Bounds(self.low * factor, self.high * factor)

    def swept(self, travel: Vec3) -> "Bounds":
        """Returns the box around this one as it moves by `travel`."""
        return self.joined(self.shifted(travel))

    def rounded_out(self) -> "Bounds":
        """Returns the box in float32, widened so that rounding cannot make it smaller."""
        slack = maximum(abs(self.low), abs(self.high))
        return single(Bounds(self.low.plus(slack, -BOUNDS_ROUNDING), self.high.plus(slack, BOUNDS_ROUNDING)))

    def placed(self, origin: Vec3, axes: Mat3) -> "Bounds":
        """Returns the box around this one, once its frame stands at `origin` with `axes`."""
        low = high = origin
        for axis, start, end in zip(axes, self.low, self.high, strict=True):
            low, high = low + minimum(axis * start, axis * end), high + maximum(axis * start, axis * end)
        return Bounds(low, high)


# The empty box: it overlaps nothing, and joining it changes nothing.
NOWHERE = Bounds(Vec3(FAR, FAR, FAR), Vec3(-FAR, -FAR, -FAR))
