"""The shapes that a few lengths describe. All are centered on their origin; round ones lie along Z."""

from math import pi

from jostle.shapes.base import Shape, size
from jostle.shapes.moments import Moments, aligned


def _ball(radius: float) -> Moments:
    """Return the moments of a solid sphere about its center."""
    spread = radius * radius / 5
    return aligned(4 / 3 * pi * radius * radius * radius, spread, spread, spread)


def _rod(radius: float, length: float) -> Moments:
    """Return the moments of a solid cylinder along Z, about its center."""
    spread = radius * radius / 4
    return aligned(pi * radius * radius * length, spread, spread, length * length / 12)


class Sphere(Shape):
    """A ball of `radius` meters."""

    _arguments = ("radius",)
    radius: float

    def __init__(self, radius: float) -> None:
        self._set(radius=size("radius", radius))

    def _integrate(self) -> Moments:
        return _ball(self.radius)


class Box(Shape):
    """A box with the full extents `x`, `y` and `z`, in meters."""

    _arguments = ("x", "y", "z")
    x: float
    y: float
    z: float

    def __init__(self, x: float, y: float, z: float) -> None:
        self._set(x=size("x", x), y=size("y", y), z=size("z", z))

    def _integrate(self) -> Moments:
        x, y, z = self.x, self.y, self.z
        return aligned(x * y * z, x * x / 12, y * y / 12, z * z / 12)


class _Axial(Shape):
    """A solid of revolution about Z."""

    _arguments = ("radius", "length")
    radius: float
    length: float

    def __init__(self, radius: float, length: float) -> None:
        self._set(radius=size("radius", radius), length=size("length", length))


class Capsule(_Axial):
    """A cylinder along Z with round caps. `length` is between the caps' centers, in meters, and may be 0."""

    def __init__(self, radius: float, length: float) -> None:
        self._set(radius=size("radius", radius), length=size("length", length, low=0) + 0.0)

    def _integrate(self) -> Moments:
        # The caps are a ball's halves, each moved out by h; the mean of |z| in a ball is 3 r / 8.
        caps, h = _ball(self.radius), self.length / 2
        caps.second[2, 2] += caps.mass * h * (h + 3 * self.radius / 4)
        return caps.plus(_rod(self.radius, self.length))


class Cylinder(_Axial):
    """A cylinder along Z, with its `radius` and full `length` in meters."""

    def _integrate(self) -> Moments:
        return _rod(self.radius, self.length)


class Cone(_Axial):
    """A cone with its apex at z = length / 2 and its base, of `radius` meters, at z = −length / 2.

    Its center of mass is at z = −length / 4.
    """

    def _integrate(self) -> Moments:
        r, h = self.radius, self.length
        return aligned(pi * r * r * h / 3, 3 * r * r / 20, 3 * r * r / 20, h * h / 10, z=-h / 4)


class Plane(Shape):
    """Endless ground: solid below z = 0."""

    def __init__(self) -> None:
        pass
