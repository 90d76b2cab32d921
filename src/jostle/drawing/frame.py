"""`RenderFrame`, a copy of all that it takes to draw a world at one moment."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jostle.checks import Floats, Ints
from jostle.drawing.wheels import wheel_components, wheel_ids, wheel_names
from jostle.state.schema.component import Column
from jostle.world import Vehicles, World

APPEARANCE = np.dtype(
    [
        ("position", np.float64, 3),
        ("rotation", np.float32, 4),
        ("scale", np.float32),
        ("color", np.float32, 3),
        ("motion", np.int8),
        ("trigger", bool),
        ("asleep", bool),
    ]
)


class RenderFrame(NamedTuple):
    """The wheels and bodies of a world in order of id, each with its shape and its appearance.

    An appearance is the pose, the color and the other fields of `APPEARANCE`, which may change in any frame.
    """

    ids: Ints
    shapes: Column
    appearances: Column  # of APPEARANCE
    gravity: Floats

    @classmethod
    def of(cls, world: World) -> RenderFrame:
        with world._store.lock:
            bodies = world.bodies
            rows, appearances = bodies._selection.rows(), np.empty(len(bodies), APPEARANCE)
            for name in APPEARANCE.names or ():
                appearances[name] = (
                    bodies.color if name == "color" else world._store.bodies.column(name)[rows]
                )
            frame = cls(bodies.ids, bodies.shape, appearances, np.array(world.gravity, np.float64))
            return frame._with_wheels(world.vehicles) if len(world._store.state.vehicles) else frame

    def _with_wheels(self, vehicles: Vehicles) -> RenderFrame:
        """Put the wheels before the bodies, as their ids are negative."""
        components, ids = wheel_components(vehicles), wheel_ids(vehicles)
        shapes, appearances = components.pop("shape"), np.zeros(len(ids), APPEARANCE)
        for name, values in components.items():
            appearances[name] = values
        appearances["asleep"] = vehicles.chassis.asleep.repeat(vehicles._wheel_count)
        ids, shapes = np.concatenate([ids, self.ids]), np.concatenate([shapes, self.shapes])
        return RenderFrame(ids, shapes, np.concatenate([appearances, self.appearances]), self.gravity)

    @staticmethod
    def names_in(world: World) -> list[str]:
        """The name of each wheel and each body of a frame of this world."""
        wheels = wheel_names(world.vehicles) if len(world._store.state.vehicles) else []
        return [*wheels, *world.bodies.name]

    def has_same_bodies(self, other: RenderFrame | None) -> bool:
        """Whether the same bodies are there, with the same shapes."""
        return other is not None and np.array_equal(self.ids, other.ids) and all(self.shapes == other.shapes)
