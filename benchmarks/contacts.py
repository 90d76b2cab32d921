"""Looks for cliffs: scenes that differ a little should cost about the same.

Run it as `python benchmarks/contacts.py`. Each time is the median step on one thread. The two scenes of a
comparison take turns, so that a busy machine slows both.
"""

import copy
import statistics
import time

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

import jostle
from jostle import Box, Capsule, Compound, Cone, Cylinder, HeightField, Hull, Mesh, Part, Plane, Sphere


def rock(vertices, rng):
    """All its points are corners, as they lie on an ellipsoid."""
    points = rng.normal(size=(vertices, 3))
    return Hull(points / np.linalg.norm(points, axis=1, keepdims=True) * (0.4, 0.33, 0.26))


def heap(shapes, pitch=0.9, side=8, settle=180):
    """The shapes, dropped in layers into a bin."""
    world, count, half = jostle.World(threads=1), len(shapes), side * pitch / 2
    world.add_body(Plane())
    walls = [(half + pitch, 0, 0), (-half - pitch, 0, 0), (0, half + pitch, 0), (0, -half - pitch, 0)]
    turns = Rotation.from_euler("z", [[0], [0], [90], [90]], degrees=True)
    world.add_bodies(Box(pitch, 4 * half, 40 * pitch), position=walls, rotation=turns, motion="static")
    cells = np.column_stack(np.unravel_index(np.arange(count), (count, side, side)))[:, ::-1]
    places = (cells + np.array([0.5 - side / 2, 0.5 - side / 2, 0.6])) * pitch
    turns = Rotation.random(count, rng=np.random.default_rng(0))
    world.add_bodies(shapes, position=places, rotation=turns, motion="dynamic")
    world.step(settle)
    return world


def spinning(world, rate):
    """A copy in which every body has been set spinning."""
    twin = copy.deepcopy(world)
    bodies = twin.bodies[twin.bodies.motion == "dynamic"]
    axes = np.random.default_rng(1).normal(size=(len(bodies), 3))
    bodies.angular_velocity = axes / np.linalg.norm(axes, axis=1, keepdims=True) * rate
    return twin


def crates_on_cells(cell):
    """Stateless, so that the triangles are measured in every step, and no manifold is reused."""
    world, ticks = jostle.World(threads=1, warm_start=False), round(12 / cell) + 1
    world.add_body(HeightField(np.zeros((ticks, ticks)), cell))
    places = np.mgrid[1.03:11:2, 1.07:11:2].reshape(2, -1).T
    world.add_bodies(Box(1, 1, 1), position=np.column_stack([places, np.full(len(places), 0.5)]))
    world.step(30)
    return world


def median_steps(*worlds, rounds=30):
    """In ms. Each world takes the same first steps again and again."""
    snapshots, times = [world.snapshot() for world in worlds], [[] for _ in worlds]
    for _ in range(rounds):
        for world, snapshot, own in zip(worlds, snapshots, times, strict=True):
            world.restore(snapshot)
            for _ in range(3):
                start = time.perf_counter()
                world.step()
                own.append(time.perf_counter() - start)
    return [1000 * statistics.median(own) for own in times]


def compare(name, first, second):
    before, after = median_steps(first, second)
    print(f"{name:46}{before:8.2f}{after:8.2f}{after / before:8.2f}")


def cliffs(count):
    rng = np.random.default_rng(2)
    print(f"{'':46}{'ms':>8}{'ms':>8}{'ratio':>8}")
    shapes = Sphere(0.35), Capsule(0.2, 0.4), Box(0.6, 0.5, 0.4), Cylinder(0.3, 0.5), Cone(0.35, 0.6)
    for shape in *shapes, rock(16, rng):
        bare = heap([shape] * count)
        wrapped = copy.deepcopy(bare)
        wrapped.bodies[wrapped.bodies.motion == "dynamic"].shape = Compound([Part(shape)])
        compare(f"{type(shape).__name__}, bare and in a compound", bare, wrapped)
        compare(f"{type(shape).__name__}, at rest and at 20 rad/s", bare, spinning(bare, 20))
    for few, many in (16, 17), (40, 41), (100, 1000):
        heaps = [heap([rock(vertices, rng) for _ in range(8)] * (count // 8)) for vertices in (few, many)]
        compare(f"hulls of {few} and of {many} vertices", *heaps)


def fine_meshes(cells):
    print(f"\n{'cell, m':>8}{'triangles':>11}{'ms':>8}{'ns each':>9}")
    for cell in cells:
        world = crates_on_cells(cell)
        (taken,), touched = median_steps(world, rounds=10), world.stats.leaf_pairs
        print(f"{cell:8}{touched:11,}{taken:8.2f}{1e6 * taken / touched:9.0f}")


def small_concave_meshes():
    torus = trimesh.creation.torus(0.024, 0.006, major_sections=24, minor_sections=10)
    world = heap([Mesh(torus.vertices, torus.faces)] * 30, pitch=0.065, side=2)
    print(f"\n30 rings of 6 cm in a bin: {median_steps(world)[0]:.2f} ms, {world.stats.contacts} manifolds")


def building(count):
    clouds, times = np.random.default_rng(3).normal(size=(count, 16, 3)) * 0.2, []
    for _ in range(5):
        start, world = time.perf_counter(), jostle.World(threads=1)
        world.add_bodies([Hull(cloud) for cloud in clouds], position=np.arange(count)[:, None] * (2, 0, 0))
        world.step()
        times.append(time.perf_counter() - start)
    print(
        f"{count:,} distinct hulls, built, added and stepped once: {1000 * statistics.median(times):.0f} ms"
    )


def main():
    cliffs(512)
    fine_meshes((0.5, 0.2, 0.1, 0.05, 0.025))
    small_concave_meshes()
    building(1000)


if __name__ == "__main__":
    main()
