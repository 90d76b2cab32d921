"""Quaternion functions (xyzw) that broadcast over leading axes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]


def multiply(p: ArrayLike, q: ArrayLike) -> Array:
    """The rotation that applies `q` first and then `p`."""
    px, py, pz, pw = np.moveaxis(np.asarray(p, float), -1, 0)
    qx, qy, qz, qw = np.moveaxis(np.asarray(q, float), -1, 0)
    return np.stack(
        [
            pw * qx + px * qw + py * qz - pz * qy,
            pw * qy + py * qw + pz * qx - px * qz,
            pw * qz + pz * qw + px * qy - py * qx,
            pw * qw - px * qx - py * qy - pz * qz,
        ],
        axis=-1,
    )


def inverse(q: ArrayLike) -> Array:
    return np.asarray(q, float) * (-1, -1, -1, 1)


def rotate(q: ArrayLike, v: ArrayLike) -> Array:
    quat, vector = np.asarray(q, float), np.asarray(v, float)
    twice = 2 * np.cross(quat[..., :3], vector)
    return vector + quat[..., 3:] * twice + np.cross(quat[..., :3], twice)


def about(axis: ArrayLike, angle: float) -> Array:
    unit = np.asarray(axis, float) / np.linalg.norm(axis)
    return np.append(unit * np.sin(angle / 2), np.cos(angle / 2))


def between(source: ArrayLike, target: ArrayLike) -> Array:
    """The shortest rotation that turns direction `source` into direction `target`."""
    a = np.asarray(source, float) / np.linalg.norm(source)
    b = np.asarray(target, float) / np.linalg.norm(target)
    if a @ b < -1 + 1e-9:
        return about(np.cross(a, np.eye(3)[np.argmin(np.abs(a))]), np.pi)
    q = np.append(np.cross(a, b), 1 + a @ b)
    return q / np.linalg.norm(q)


def uniform(rng: np.random.Generator) -> Array:
    q = rng.normal(size=4)
    return q / np.linalg.norm(q)
