"""Convex shapes in plain NumPy, as a check on the kernels that shares nothing with them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from jostle import Box, Capsule, Cone, Cylinder, Hull, Mesh, Sphere


def random_shape(kind, rng, size=1.0):
    x, y, z = rng.uniform(0.3, 1, 3) * size
    return {
        "sphere": lambda: Sphere(x / 2),
        "capsule": lambda: Capsule(x / 3, y),
        "box": lambda: Box(x, y, z),
        "cylinder": lambda: Cylinder(x / 2, y),
        "cone": lambda: Cone(x / 2, y),
        "hull": lambda: Hull(rng.uniform(-0.5, 0.5, (rng.integers(5, 40), 3)) * (x, y, z)),
        "triangle": lambda: Mesh(rng.uniform(-1, 1, (3, 3)) * size, [[0, 1, 2]]),
    }[kind]()


@dataclass
class Solid:
    shape: object
    position: np.ndarray
    rotation: Rotation

    def extent(self, directions):
        """How far it reaches along unit directions."""
        shape, local = self.shape, directions @ self.rotation.as_matrix()
        outward, up = np.hypot(local[..., 0], local[..., 1]), local[..., 2]
        match shape:
            case Sphere():
                reach = shape.radius
            case Capsule():
                reach = shape.radius + abs(up) * shape.length / 2
            case Box():
                reach = abs(local) @ (shape.x, shape.y, shape.z) / 2
            case Cylinder():
                reach = outward * shape.radius + abs(up) * shape.length / 2
            case Cone():
                reach = np.maximum(outward * shape.radius - up * shape.length / 2, up * shape.length / 2)
            case Hull():
                reach = (local @ shape.points.T).max(axis=-1)
            case Mesh():
                reach = (local @ shape.vertices.T).max(axis=-1)
        return reach + directions @ self.position

    def height(self, point):
        """Zero on the surface, and about the distance from it nearby."""
        shape, local = self.shape, self.rotation.inv().apply(point - self.position)
        outward, up = np.hypot(*local[:2]), local[2]
        match shape:
            case Sphere():
                return np.linalg.norm(local) - shape.radius
            case Capsule():
                return np.hypot(outward, max(abs(up) - shape.length / 2, 0)) - shape.radius
            case Box():
                return (abs(local) - np.array([shape.x, shape.y, shape.z]) / 2).max()
            case Cylinder():
                return max(outward - shape.radius, abs(up) - shape.length / 2)
            case Cone():
                side = outward * shape.length + (up - shape.length / 2) * shape.radius
                return max(side / np.hypot(shape.radius, shape.length), -up - shape.length / 2)
            case Hull():
                return (ConvexHull(shape.points).equations @ [*local, 1]).max()
        a, b, c = shape.vertices
        normal = np.cross(b - a, c - a) / np.linalg.norm(np.cross(b - a, c - a))
        sides = [
            np.cross(q - p, normal) @ (local - p) / np.linalg.norm(q - p) for p, q in ((a, b), (b, c), (c, a))
        ]
        return max(abs(normal @ (local - a)), *sides)


def gap_along(a, b, directions):
    return -a.extent(directions) - b.extent(-directions)


def widest_gap(a, b, rng):
    """The signed distance is the largest gap along any axis. A random search finds it, or a little less."""
    best, gap = np.zeros(3), -np.inf
    for spread in 0.5 ** np.arange(16):
        directions = best + rng.normal(size=(3000 if spread == 1 else 150, 3)) * spread
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        gaps = gap_along(a, b, directions)
        if gaps.max() > gap:
            best, gap = directions[gaps.argmax()], gaps.max()
    return gap, best
