"""Axis-aligned bounding boxes."""

from dataclasses import dataclass

from jostle.constants import FAR
from jostle.math import Mat3, Vec3
from jostle.native import maximum, minimum, single

ROUNDING = 2e-7  # relative; more than is lost from float64 to float32


@dataclass(frozen=True)
class Bounds:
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
        return Bounds(minimum(self.low, other.low), maximum(self.high, other.high))

    def within(self, other: "Bounds") -> "Bounds":
        return Bounds(maximum(self.low, other.low), minimum(self.high, other.high))

    def padded(self, amount: float) -> "Bounds":
        return Bounds(self.low.padded(-amount), self.high.padded(amount))

    def scaled(self, factor: float) -> "Bounds":
        return Bounds(self.low * factor, self.high * factor)

    def swept(self, travel: Vec3) -> "Bounds":
        return self.joined(Bounds(self.low + travel, self.high + travel))

    def rounded_out(self) -> "Bounds":
        """In float32, and no smaller."""
        slack = maximum(abs(self.low), abs(self.high))
        return single(Bounds(self.low.plus(slack, -ROUNDING), self.high.plus(slack, ROUNDING)))

    def placed(self, origin: Vec3, axes: Mat3) -> "Bounds":
        """The box around this one, once its frame stands at `origin` with `axes`."""
        low = high = origin
        for axis, start, end in zip(axes, self.low, self.high, strict=True):
            low, high = low + minimum(axis * start, axis * end), high + maximum(axis * start, axis * end)
        return Bounds(low, high)


NOWHERE = Bounds(Vec3(FAR, FAR, FAR), Vec3(-FAR, -FAR, -FAR))  # overlaps nothing, and joins as nothing
