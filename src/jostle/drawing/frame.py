"""All that it takes to draw a world at one moment."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jostle.checks import Floats, Ints
from jostle.state.schema.component import Column
from jostle.world import World

FIGURE = np.dtype(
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


class Frame(NamedTuple):
    """The bodies of a world, by id."""

    ids: Ints
    shapes: Column
    figures: Column  # of FIGURE
    gravity: Floats

    @classmethod
    def of(cls, world: World) -> Frame:
        with world._store.lock:
            bodies = world.bodies
            rows, figures = bodies._selection.rows(), np.empty(len(bodies), FIGURE)
            for name in FIGURE.names or ():
                figures[name] = bodies.color if name == "color" else world._store.bodies.column(name)[rows]
            return cls(bodies.ids, bodies.shape, figures, np.array(world.gravity, np.float64))

    def has_cast_of(self, other: Frame | None) -> bool:
        """Whether the same bodies are there, with the same shapes."""
        return other is not None and np.array_equal(self.ids, other.ids) and all(self.shapes == other.shapes)
