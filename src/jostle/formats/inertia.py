"""The mass and the principal inertia of a link, as the readers of robots need them."""

import math
from typing import NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.constants import JACOBI_TOLERANCE
from jostle.shapes.algebra import product
from jostle.shapes.moments import Moments


class Mass(NamedTuple):
    """A mass in kg, its center in m, and its inertia about that center in kg m²."""

    mass: float
    center: Floats
    inertia: Floats

    @staticmethod
    def of(moments: Moments) -> "Mass":
        center = moments.first / (moments.mass or 1.0)
        spread = moments.placed(-center).second
        return Mass(moments.mass, center, spread.trace() * np.eye(3) - spread)


def principal_axes(tensor: Floats) -> tuple[Floats, Floats]:
    """Return a symmetric tensor's eigenvalues, and its eigenvectors as columns.

    It uses Jacobi's eigenvalue method, because the bits that LAPACK gives vary from one machine to another.
    """
    axes = np.eye(3)
    for p, q in [(0, 1), (0, 2), (1, 2)] * 6:
        if abs(tensor[p, q]) > JACOBI_TOLERANCE * np.abs(tensor).max():
            ratio = (tensor[q, q] - tensor[p, p]) / (2 * tensor[p, q])
            tangent = math.copysign(1, ratio) / (abs(ratio) + math.sqrt(ratio * ratio + 1))
            turn = np.eye(3)
            turn[p, p] = turn[q, q] = cosine = 1 / math.sqrt(tangent * tangent + 1)
            turn[p, q], turn[q, p] = tangent * cosine, -tangent * cosine
            tensor, axes = product(turn.T, product(tensor, turn)), product(axes, turn)
    return tensor.diagonal(), axes
