"""Random scenes of every kind of shape, beside a list of their convex pieces for brute force."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from solids import Solid, random_shape

from jostle import Box, Capsule, Compound, Cone, Cylinder, HeightField, Hull, Mesh, Part, Sphere, World

CONVEX = "sphere", "capsule", "box", "cylinder", "cone", "hull"
KINDS = *CONVEX, "mesh", "field", "compound"


@dataclass
class Piece:
    solid: Solid
    body: int
    part: int
    layer: int
    trigger: bool


def any_shape(kind, rng):
    if kind == "mesh":
        return Mesh(rng.uniform(-1, 1, (6, 3)), [[0, 1, 2], [2, 1, 3], [3, 4, 5]])
    if kind == "field":
        return HeightField(rng.uniform(0, 0.5, (2, 3)), 0.7)
    if kind != "compound":
        return random_shape(kind, rng, 1.5)
    parts = [
        Part(
            any_shape(rng.choice([*CONVEX, "mesh"]), rng),
            position=rng.uniform(-1, 1, 3),
            rotation=Rotation.random(random_state=rng),
            layer=[None, 4][rng.integers(2)],
            trigger=[None, True, False][rng.integers(3)],
        )
        for _ in range(3)
    ]
    return Compound(parts)


def convex_pieces(shape, position, rotation, scale=1.0):
    """Each as (solid, part, the Part that holds it)."""
    match shape:
        case Compound():
            return [
                (solid, row, part)
                for row, part in enumerate(shape.parts)
                for solid, _, _ in convex_pieces(
                    part.shape,
                    position + rotation.apply(np.array(part.position) * scale),
                    rotation * Rotation.from_quat(np.array(part.rotation)),
                    scale,
                )
            ]
        case Mesh() | HeightField():
            vertices, faces = shape._surface
            triangles = (Mesh(vertices[face] * scale, [[0, 1, 2]]) for face in faces)
            return [
                (Solid(triangle, position, rotation), row, None) for row, triangle in enumerate(triangles)
            ]
    scaled = type(shape)(*(getattr(shape, name) * scale for name in shape._arguments))
    return [(Solid(scaled, position, rotation), 0, None)]


def random_scene(rng, count=18, size=3.0, center=(0, 0, 0), **settings):
    world, pieces = World(**settings), []
    for i in range(count):
        kind = KINDS[i % len(KINDS)]
        shape, scale = any_shape(kind, rng), rng.choice([1, 0.5, 1.5])
        position, rotation = rng.uniform(-size, size, 3), Rotation.random(random_state=rng)
        layer, trigger = rng.choice([1, 2]), rng.random() < 0.2
        motion = rng.choice(["static", "kinematic", "dynamic"][: 3 if kind in CONVEX else 2])
        world.add_body(
            shape,
            position=position + center,
            rotation=rotation,
            scale=scale,
            motion=motion,
            layer=layer,
            trigger=trigger,
            velocity=rng.normal(size=3) * 20,
            asleep=motion == "dynamic" and rng.random() < 0.4,
        )
        for solid, row, part in convex_pieces(shape, position, rotation, scale):
            own = [getattr(part, name, None) for name in ("layer", "trigger")]
            pieces.append(Piece(solid, i, row, own[0] or layer, trigger if own[1] is None else own[1]))
    return world, pieces


def random_filters(rng, world, pieces):
    """Keywords for a query, and the pieces that it should see."""
    mask, triggers = rng.choice([-1, -1, 3, 6]), rng.random() < 0.5
    ignored = rng.choice(len(world.bodies), rng.integers(3))
    seen = [p for p in pieces if p.layer & mask and (triggers or not p.trigger) and p.body not in ignored]
    return {"mask": mask, "triggers": triggers, "ignore": world.select(ignored)}, seen


def heights(solid):
    """A convex function of many points that is negative just inside a solid."""
    shape, axes = solid.shape, solid.rotation.as_matrix()
    planes = ConvexHull(shape.points).equations if isinstance(shape, Hull) else None

    def of(points):
        local = (points - solid.position) @ axes
        outward, up = np.hypot(local[:, 0], local[:, 1]), local[:, 2]
        match shape:
            case Sphere() | Capsule():
                return (
                    np.hypot(outward, np.maximum(abs(up) - getattr(shape, "length", 0) / 2, 0)) - shape.radius
                )
            case Box():
                return (abs(local) - np.array([shape.x, shape.y, shape.z]) / 2).max(axis=1)
            case Cylinder():
                return np.maximum(outward - shape.radius, abs(up) - shape.length / 2)
            case Cone():
                side = outward * shape.length + (up - shape.length / 2) * shape.radius
                return np.maximum(side / np.hypot(shape.radius, shape.length), -up - shape.length / 2)
        return (local @ planes[:, :3].T + planes[:, 3]).max(axis=1)

    return of


def ray_distances(solid, origins, directions):
    """Finds each ray's deepest place by ternary search, and the surface before it by bisection."""
    if isinstance(solid.shape, Mesh):
        a, b, c = solid.rotation.apply(np.array(solid.shape.vertices)) + solid.position
        systems = np.stack(np.broadcast_arrays(b - a, c - a, -directions), axis=-1)
        u, v, t = np.linalg.solve(systems, (origins - a)[..., None])[..., 0].T
        return np.where((u >= 0) & (v >= 0) & (u + v <= 1) & (t >= 0), t, np.inf)
    height = heights(solid)

    def at(t):
        return height(origins + directions * t[:, None])

    low, high = np.zeros(len(origins)), np.full(len(origins), 50.0)
    for _ in range(40):
        left, right = (2 * low + high) / 3, (low + 2 * high) / 3
        low, high = np.where(at(left) < at(right), (low, right), (left, high))
    low, meets = np.zeros(len(origins)), at(high) <= 0
    for _ in range(32):
        middle = (low + high) / 2
        low, high = np.where(at(middle) <= 0, (low, middle), (middle, high))
    return np.where(meets, low, np.inf)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
