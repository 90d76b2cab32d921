"""Seeded random bodies of every kind, and grounds to throw them at."""

import functools

import numpy as np
import trimesh
from scipy.spatial import Delaunay
from scipy.spatial.transform import Rotation
from solids import random_shape

from jostle import Compound, Mesh, Part, World
from jostle.shapes.surface import triangles

CONVEX = "sphere", "capsule", "box", "cylinder", "cone", "hull"
KINDS = *CONVEX, "compound", "concave"
GRAVITY = 9.81


@functools.cache
def ring():
    torus = trimesh.creation.torus(0.3, 0.05, major_sections=16, minor_sections=6)
    return Mesh(torus.vertices, torus.faces)


def thrown_shape(kind, rng):
    if kind == "concave":
        return ring()
    if kind != "compound":
        return random_shape(kind, rng)
    poses = zip(rng.uniform(-0.25, 0.25, (3, 3)), Rotation.random(3, rng=rng), strict=True)
    return Compound(
        [Part(random_shape(rng.choice(CONVEX), rng, 0.6), position=p, rotation=r) for p, r in poses]
    )


def divided(height, cell, half, rng):
    """A square of irregular triangles, wound either way, with vertices at `height(x, y)`."""
    grid = np.mgrid[-half : half + cell : cell, -half : half + cell : cell].reshape(2, -1).T
    points = grid + rng.uniform(-0.4, 0.4, grid.shape) * cell * (abs(grid) < half - cell)
    faces = Delaunay(points).simplices
    faces = np.where(rng.random((len(faces), 1)) < 0.5, faces, faces[:, ::-1])
    return Mesh(np.column_stack([points, height(*points.T)]), faces)


def throw(ground, shapes, rng, height=lambda x, y: 0 * x, speed=3, spin=4):
    """A world in which the shapes tumble down onto the ground, and do not meet each other."""
    world, count = World(), len(shapes)
    world.add_body(ground, motion="static", layer=2)
    places = rng.uniform(-2, 2, (count, 2))
    bodies = world.add_bodies(
        shapes,
        position=np.column_stack([places, height(*places.T) + rng.uniform(1.2, 2.5, count)]),
        rotation=Rotation.random(count, rng=rng),
        velocity=rng.normal(size=(count, 3)) * speed / 3,
        angular_velocity=rng.normal(size=(count, 3)) * spin,
        group=-1,
        motion="dynamic",
    )
    return world, bodies


def centers_of_mass(bodies):
    return bodies.position + Rotation.from_quat(bodies.rotation).apply(np.array(bodies.center_of_mass))


def energies(bodies):
    """J/kg for each body: kinetic and potential."""
    spin = Rotation.from_quat(bodies.rotation).inv().apply(np.array(bodies.angular_velocity))
    turning = np.einsum("ni,nij,nj->n", spin, bodies.inertia, spin) / bodies.mass
    return (turning + np.square(bodies.velocity, dtype=float).sum(axis=1)) / 2 + GRAVITY * centers_of_mass(
        bodies
    )[:, 2]


def clearances(world, bodies, shapes):
    """How far the lowest vertex of each body is above the ground under it."""
    found = []
    for shape, position, rotation in zip(shapes, bodies.position, bodies.rotation, strict=True):
        solid = shape._solid if isinstance(shape, Mesh) else shape
        points = position + Rotation.from_quat(rotation).apply(np.array(triangles(solid).vertices))
        ground = world.cast_rays(np.add(points, (0, 0, 50)), (0, 0, -1), mask=2).point
        found.append((points - ground)[:, 2].min())
    return np.array(found)
