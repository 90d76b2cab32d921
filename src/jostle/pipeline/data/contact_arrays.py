"""Pairs and manifolds as the NumPy arrays that users read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle.pipeline.data.manifolds import MAX_POINTS

Column = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Bodies whose boxes overlap: ids with `a` < `b`, sorted."""

    a: Column
    b: Column

    def __len__(self) -> int:
        return len(self.a)


@dataclass(frozen=True, eq=False)
class Contacts(Pairs):
    """Manifolds of `count` points each, with a `normal` from `a` to `b`. Unused points hold zeros."""

    part_a: Column
    part_b: Column
    normal: Column
    count: Column
    points: Column
    """(n, 4, 3) in m, midway between the surfaces."""
    depths: Column
    """(n, 4) in m; negative is a gap."""

    @property
    def point(self) -> Column:
        """The mean of each manifold's points."""
        return self.points.sum(axis=1) / self.count[:, None]  # type: ignore[no-any-return]


def contact_geometry(manifolds: Column, origin: Column) -> tuple[Column, ...]:
    """The columns that `Contacts` adds to `Pairs`."""
    used = np.arange(MAX_POINTS) < manifolds["count"][:, None]
    points = np.where(used[..., None], origin[:, None] + manifolds["points"]["offset"], 0)
    depths = np.where(used, -manifolds["points"]["gap"], 0)
    return *(manifolds[name] for name in ("part_a", "part_b", "normal", "count")), points, depths
