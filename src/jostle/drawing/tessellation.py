"""The triangles of a shape, for a user's own renderer."""

import reprlib

from jostle import checks
from jostle.checks import Floats, Ints
from jostle.constants import MAX_DETAIL
from jostle.shapes.base import Shape, size
from jostle.shapes.surface import triangles


def tessellate(shape: Shape, *, detail: int = 3, plane_size: float = 100.0) -> tuple[Floats, Ints]:
    """Return a shape's vertices in m, and its faces, which run counter-clockwise from outside.

    A circle has 4 × 2^`detail` sides, and a plane is a square of `plane_size` meters.
    """
    if not isinstance(shape, Shape):
        raise TypeError(f"shape must be a Shape, got {reprlib.repr(shape)}")
    detail = int(checks.integers("detail", detail, low=0, high=MAX_DETAIL))
    vertices, faces = triangles(shape, detail=detail, plane_size=size("plane_size", plane_size))
    return vertices.copy(), faces.copy()
