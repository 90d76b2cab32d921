"""Random numbers that have the same bits on every machine."""

import numpy as np
from numpy.typing import NDArray


def uniform(
    random: np.random.Generator, low: float, high: float, shape: tuple[int, ...]
) -> NDArray[np.float64]:
    """Like the generator's own `uniform`, whose multiplication and addition are fused on some systems."""
    return low + (high - low) * random.random(shape)
