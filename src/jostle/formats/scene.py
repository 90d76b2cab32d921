"""What a file says, in the terms of `World.add_body` and `World.add_joint`."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from jostle.shapes import Shape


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


class Scene(NamedTuple):
    """The bodies and joints of a file, and the gravity (m/s²) that goes with its axes."""

    bodies: list[BodySpec]
    gravity: tuple[float, float, float]
    joints: Sequence[JointSpec] = ()
