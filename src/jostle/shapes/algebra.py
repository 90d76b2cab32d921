"""Vector algebra on NumPy arrays.

Every sum is written out, because the order in which BLAS adds depends on the CPU, and so would the bits.
"""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from jostle.checks import Floats
from jostle.math import Quat, Vec3
from jostle.math import vectors as formulas


def columns(array: NDArray[Any], width: int) -> NDArray[Any]:
    """Split rows of `width` numbers into columns. A lone row gives scalars, which compute much faster."""
    return array.reshape(width) if array.size == width else array.reshape(-1, width).T


def vector(array: NDArray[Any]) -> Vec3:
    """Convert one vector, or one in each row, to a float64 `Vec3` for the formulas of `jostle.math`."""
    return Vec3(*columns(np.asarray(array, np.float64), 3))


def quaternion(array: NDArray[Any]) -> Quat:
    """Convert one quaternion, or one in each row, to a float64 `Quat`."""
    return Quat(*columns(np.asarray(array, np.float64), 4))


def stacked(parts: Vec3 | Quat) -> Floats:
    """Convert a `Vec3` or a `Quat` back to an array, which always has rows."""
    array = np.array(tuple(parts))
    return array.reshape(len(array), -1).T


def _along_last(array: Floats) -> Vec3:
    return Vec3(array[..., 0], array[..., 1], array[..., 2])  # type: ignore[arg-type]


def dot(a: Floats, b: Floats) -> Floats:
    """Return the dot products along the last axis, which has length 3."""
    return cast(Floats, formulas.dot(_along_last(a), _along_last(b)))


def cross(a: Floats, b: Floats) -> Floats:
    """Return the cross products along the last axis, which has length 3."""
    return np.stack(tuple(formulas.cross(_along_last(a), _along_last(b))), axis=-1)


def outer(a: Floats, b: Floats) -> Floats:
    """Return the 3 × 3 matrices a bᵀ."""
    return a[..., :, None] * b[..., None, :]


def transform(matrix: Floats, vectors: Floats) -> Floats:
    """Multiply each of `vectors` by a 3 × 3 matrix."""
    return dot(matrix, vectors[..., None, :])


def product(a: Floats, b: Floats) -> Floats:
    """Return the product of two 3 × 3 matrices."""
    return transform(b.T, a)


def rotate(rotation: Floats, vectors: Floats) -> Floats:
    """Rotate `vectors` by a unit quaternion."""
    return stacked(quaternion(rotation).rotate(vector(vectors))).reshape(vectors.shape)


def rotation_matrix(rotation: Floats) -> Floats:
    """Return the 3 × 3 matrix of a unit quaternion."""
    return rotate(rotation, np.eye(3)).T


def rotate_tensor(rotation: Floats, tensor: Floats) -> Floats:
    """Return R T Rᵀ for a symmetric T. The result is symmetric to the bit."""
    matrix = rotation_matrix(rotation)
    turned = product(product(matrix, tensor), matrix.T)
    return (turned + turned.T) / 2


def compose(a: Floats, b: Floats) -> Floats:
    """Return the quaternion that turns by `b`, then by `a`."""
    return stacked(quaternion(a) * quaternion(b)).ravel()


def inverse(rotation: Floats) -> Floats:
    """Return the quaternion that turns back."""
    return stacked(quaternion(rotation).inverse()).ravel()


def matrix_quaternion(matrix: Floats) -> Floats:
    """Convert a rotation matrix to a unit quaternion q.

    Each row of 4 q qᵀ is a multiple of q, and follows from the matrix. The longest row is the most precise.
    """
    trace = matrix[0, 0] + matrix[1, 1] + matrix[2, 2]
    rows = np.empty((4, 4))
    rows[:3, :3] = matrix + matrix.T + (1 - trace) * np.eye(3)
    rows[3, :3] = rows[:3, 3] = (matrix - matrix.T)[(2, 0, 1), (1, 2, 0)]
    rows[3, 3] = 1 + trace
    row: Floats = rows[rows.diagonal().argmax()]
    return row / float(np.sqrt((row * row).sum()))
