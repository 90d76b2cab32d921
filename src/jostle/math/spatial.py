"""Spatial vectors, as in Featherstone's "Rigid Body Dynamics Algorithms". They are in world axes.

A *twist* is a body's angular velocity, with the velocity of its material at an origin. A *wrench* is a torque
about that origin, with a force. Their dot product is power. An impulse is a wrench too.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from jostle.math.vectors import ZERO, Vec3, cross, dot


@dataclass(frozen=True)
class Spatial:
    """A twist or a wrench."""

    angular: Vec3
    linear: Vec3

    @staticmethod
    def twist(spin: Vec3, velocity: Vec3, point: Vec3) -> "Spatial":
        """The twist of a body whose material has a velocity at a point."""
        return Spatial(spin, velocity + cross(point, spin))

    @staticmethod
    def wrench(torque: Vec3, force: Vec3, point: Vec3) -> "Spatial":
        """The wrench of a torque, and of a force at a point."""
        return Spatial(torque + cross(point, force), force)

    def __iter__(self) -> Iterator[float]:
        return iter((*self.angular, *self.linear))

    def __add__(self, other: "Spatial") -> "Spatial":
        return Spatial(self.angular + other.angular, self.linear + other.linear)

    def __sub__(self, other: "Spatial") -> "Spatial":
        return Spatial(self.angular - other.angular, self.linear - other.linear)

    def __neg__(self) -> "Spatial":
        return Spatial(-self.angular, -self.linear)

    def __mul__(self, factor: float) -> "Spatial":
        return Spatial(self.angular * factor, self.linear * factor)

    def plus(self, other: "Spatial", factor: float) -> "Spatial":
        """self + other × factor, fused."""
        return Spatial(self.angular.plus(other.angular, factor), self.linear.plus(other.linear, factor))

    def dot(self, other: "Spatial") -> float:
        """The power of a wrench on a twist."""
        return dot(self.angular, other.angular) + dot(self.linear, other.linear)

    def velocity_at(self, point: Vec3) -> Vec3:
        """Of a twist: the velocity of the material at a point."""
        return self.linear + cross(self.angular, point)

    def torque_about(self, point: Vec3) -> Vec3:
        """Of a wrench: its torque about a point."""
        return self.angular + cross(self.linear, point)

    def cross(self, other: "Spatial") -> "Spatial":
        """The rate of change of another twist that is fixed in a body with this twist."""
        return Spatial(
            cross(self.angular, other.angular),
            cross(self.angular, other.linear) + cross(self.linear, other.angular),
        )


SPATIAL_ZERO = Spatial(ZERO, ZERO)
