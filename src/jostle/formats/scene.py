"""Plain descriptions of what a file holds, in the terms of `World.add_body` and `World.add_joint`."""

import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jostle.checks import Floats, Ints
from jostle.shapes import Shape
from jostle.shapes.triangles import is_closed, welded


class BodySpec(NamedTuple):
    """The arguments of `world.add_body(spec.shape, **spec.components)`."""

    shape: Shape | None
    components: dict[str, Any]


class JointSpec(NamedTuple):
    """A `Generic` joint between two of a scene's bodies, given by their places in its list."""

    a: int
    b: int | None  # None for the world
    frames: dict[str, Any]  # anchor, rotation, anchor_b and rotation_b
    limits: dict[str, dict[str, Any]]  # the keywords of each `Limit`
    motors: dict[str, dict[str, Any]]  # the keywords of each `Motor`
    components: dict[str, Any]


class Texture(NamedTuple):
    """An image, and the place of each vertex in it, from 0 to 1 rightward and downward."""

    places: Floats
    image: bytes
    media_type: str


def media_type_of(image: bytes) -> str:
    """Tell whether an image is a PNG or a JPEG. Anything else raises `ValueError`."""
    from PIL import Image

    try:
        kind = Image.open(io.BytesIO(image), formats=["PNG", "JPEG"]).format
    except (OSError, ValueError, Image.DecompressionBombError):
        raise ValueError("a texture must be a PNG or JPEG image") from None
    return "image/png" if kind == "PNG" else "image/jpeg"


@dataclass(frozen=True, eq=False)
class RenderMesh:
    """Triangles to draw a body with, in its frame."""

    vertices: Floats
    faces: Ints
    color: Floats | None = None  # red, green, blue and opacity from 0 to 1; None for the body's color
    texture: Texture | None = None

    @cached_property
    def is_solid(self) -> bool:
        """Whether the mesh is closed, so that its back faces are never seen."""
        return is_closed(welded(np.ascontiguousarray(self.vertices + 0.0), self.faces).faces)


class Scene(NamedTuple):
    """The bodies and joints of a file, and the gravity (m/s²) that goes with its axes."""

    bodies: list[BodySpec]
    gravity: tuple[float, float, float]
    joints: Sequence[JointSpec] = ()
    render_meshes: Sequence[
        Callable[[], list[RenderMesh] | None]
    ] = ()  # each reads those of a body, if it has any
