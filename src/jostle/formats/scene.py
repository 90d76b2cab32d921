"""What a file says, in the terms of `World.add_body`."""

from typing import Any, NamedTuple

from jostle.shapes import Shape


class BodySpec(NamedTuple):
    """The arguments of `world.add_body(spec.shape, **spec.components)`."""

    shape: Shape | None
    components: dict[str, Any]


class Scene(NamedTuple):
    """The bodies of a file, and the gravity (m/s²) that goes with its axes."""

    bodies: list[BodySpec]
    gravity: tuple[float, float, float]
