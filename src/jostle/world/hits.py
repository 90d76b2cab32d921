"""`Hit` and `Hits`, the results of queries."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from jostle.checks import Floats, Ints
from jostle.world.bodies import Body


class Hit(NamedTuple):
    """A place on a body that a query found. Its `distance` and `point` are in m."""

    body: Body
    distance: float
    """In m: how far the ray or shape went, or the gap to the body."""
    point: Floats
    """On the body's surface, in m; the origin of a ray that starts inside."""
    normal: NDArray[np.float32]
    """A unit vector out of the body. On a triangle it faces the query."""
    part: int
    """The row of a compound's part or of a mesh's face, or else 0."""


@dataclass(frozen=True, eq=False)
class Hits:
    """The fields of `Hit`, with a row a query."""

    body: Ints
    """Ids; −1 for a miss."""
    distance: Floats
    """In m; inf for a miss."""
    point: Floats
    """In m; NaN for a miss."""
    normal: NDArray[np.float32]
    """Zero for a miss."""
    part: NDArray[np.int32]
    """−1 for a miss."""

    @property
    def hit(self) -> NDArray[np.bool_]:
        """Which queries found something."""
        return self.body >= 0

    def __len__(self) -> int:
        return len(self.body)
