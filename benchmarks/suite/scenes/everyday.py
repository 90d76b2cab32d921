"""Timed scenes as games have them: odd shapes, fine meshes, and bodies that keep moving."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from benchmarks.suite import rotations
from benchmarks.suite.engines.base import Engine
from benchmarks.suite.rotations import Array
from benchmarks.suite.scene import (
    IDENTITY,
    ZERO,
    Body,
    Box,
    Compound,
    Cylinder,
    Mesh,
    Scene,
    Shape,
    Sphere,
    quat,
    vec3,
)
from benchmarks.suite.scenes.common import (
    CUBE,
    MIXED,
    Benchmark,
    Verdict,
    add_bin,
    add_ragdoll,
    grid_mesh,
    ground,
    joint_gaps,
    lattice,
    mean_speed,
    round_hull,
    scaled,
    up,
)

Height = Callable[[Array, Array], Array]


def poured(
    shapes: Sequence[Shape], count: int, side: int, spacing: float, mass: float, seed: int
) -> Benchmark:
    """Bodies that fall into a bin, and are timed as they come to rest."""
    rng, half = np.random.default_rng(seed), spacing * side / 2 + 0.1
    scene = Scene([ground(half + 5)])
    add_bin(scene, half)
    for i, point in enumerate(lattice(count, side, spacing) + up(0.55 * spacing)):
        turn = quat(rotations.uniform(rng))
        scene.add(Body(shapes[i % len(shapes)], vec3(point), turn, mass=mass))
    start = np.mean([scene.bodies[i].position[2] for i in scene.moving])

    def check(engine: Engine) -> Verdict:
        p, speed = engine.poses()[0], mean_speed(engine)
        lost = np.sum((p[:, 2] < -0.1) | (np.abs(p[:, :2]).max(axis=1) > half + 0.1))
        height = p[:, 2].mean()
        ok = lost == 0 and speed < 0.5 and height < 0.8 * start
        return ok, f"{lost} lost, mean height {height:.2f} m, mean speed {speed:.3f} m/s"

    return Benchmark(scene, check, warmup=90, steps=120)


def barrels(scale: float) -> Benchmark:
    """2,000 cylinders in a bin."""
    shapes = Cylinder(0.3, 0.45), Cylinder(0.45, 0.15), Cylinder(0.12, 0.55)
    return poured(shapes, scaled(2000, scale), scaled(16, math.sqrt(scale)), 1.25, 50, seed=11)


def furniture(scale: float) -> Benchmark:
    """800 tables and chairs in a bin."""

    def on_legs(x: float, y: float, *more: tuple[Box, tuple[float, float, float]]) -> Compound:
        leg = Box((0.04, 0.04, 0.22))
        legs = [(leg, (i * (x - 0.04), j * (y - 0.04), -0.25)) for i in (-1, 1) for j in (-1, 1)]
        return Compound(((Box((x, y, 0.03)), ZERO), *legs, *more))

    back = Box((0.25, 0.03, 0.22)), (0.0, 0.22, 0.25)
    shapes = on_legs(0.5, 0.35), on_legs(0.25, 0.25, back)
    return poured(shapes, scaled(800, scale), scaled(10, math.sqrt(scale)), 1.6, 10, seed=12)


def rocks(scale: float) -> Benchmark:
    """1,000 hulls of 100 points in a bin."""
    rng = np.random.default_rng(13)
    shapes = [round_hull(rng, 100, 0.3, 0.6) for _ in range(20)]
    return poured(shapes, scaled(1000, scale), scaled(12, math.sqrt(scale)), 1.25, 500, seed=13)


def terrain(width: float, cell: float, height: Height) -> Body:
    mesh = grid_mesh(round(width / cell), lambda x, y: height(cell * x, cell * y) / cell)
    return Body(Mesh(mesh.vertices * np.float32(cell), mesh.triangles), kind="static")


def over(height: Height, depth: float) -> Callable[[Engine], Verdict]:
    def check(engine: Engine) -> Verdict:
        x, y, z = engine.poses()[0].T
        lost, landed = np.sum(z < height(x, y) - depth), np.mean(z < height(x, y) + 2)
        return lost == 0 and landed > 0.9, f"{lost} lost, mean speed {mean_speed(engine):.2f} m/s"

    return check


def traveled(scene: Scene, also: Callable[[Engine], Verdict]) -> Callable[[Engine], Verdict]:
    """Adds to a check that the mean body ends over 1 m from its start, so that doing nothing fails."""
    start = np.array([scene.bodies[i].position for i in scene.moving])

    def check(engine: Engine) -> Verdict:
        (ok, detail), distance = also(engine), np.linalg.norm(engine.poses()[0] - start, axis=1).mean()
        return ok and distance > 1, f"{detail}, mean distance {distance:.1f} m"

    return check


def landslide(scale: float) -> Benchmark:
    """1,000 bodies that tumble down a fine mesh."""
    rng = np.random.default_rng(14)
    count, side = scaled(1000, scale), scaled(32, math.sqrt(scale))

    def height(x: Array, y: Array) -> Array:
        return -0.5 * x + 0.15 * np.sin(2.1 * x) * np.cos(1.7 * y)

    scene = Scene([terrain(1.5 * side + 60, 0.25, height)])
    for i, (x, y, z) in enumerate(lattice(count, side, 1.5).tolist()):
        position = x, y, z + 1.2 + float(height(np.array(x), np.array(y)))
        scene.add(Body(MIXED[i % 3], position, quat(rotations.uniform(rng)), velocity=(3, 0, -1)))
    return Benchmark(scene, traveled(scene, over(height, 0.1)), warmup=40, steps=140)


def brawl(scale: float) -> Benchmark:
    """160 ragdolls in heaps on a mesh."""
    rng = np.random.default_rng(15)
    heaps = scaled(16, scale)
    side = math.ceil(math.sqrt(heaps))

    def height(x: Array, y: Array) -> Array:
        return 0.3 * np.sin(0.9 * x) * np.cos(0.8 * y)

    scene = Scene([terrain(6 * side + 16, 0.5, height)])
    flat = rotations.about((1, 0, 0), math.pi / 2)
    for spot in lattice(heaps, side, 6.0):
        for level in range(10):
            turn = rotations.multiply(rotations.about((0, 0, 1), rng.uniform(0, 6.3)), flat)
            middle = spot + up(0.8 + 0.45 * level)
            add_ragdoll(scene, middle - rotations.rotate(turn, (0, 0, 1.0)), turn)
    gaps, on_top = joint_gaps(scene), over(height, 0.15)

    def check(engine: Engine) -> Verdict:
        (ok, detail), worst = on_top(engine), gaps(engine).max()
        return ok and worst < 0.05, f"{detail}, widest joint gap {worst * 1000:.1f} mm"

    return Benchmark(scene, check, warmup=60, steps=140)


def hollow(half: float, thickness: float) -> list[tuple[Box, tuple[float, float, float]]]:
    """The six walls of a cube's cavity."""
    return [
        (Box(vec3(half + thickness - half * axis)), vec3(sign * (half + thickness) * axis))
        for axis in np.eye(3)
        for sign in (-1, 1)
    ]


def within(reach: float, least_speed: float) -> Callable[[Engine], Verdict]:
    def check(engine: Engine) -> Verdict:
        away, speed = np.linalg.norm(engine.poses()[0], axis=1), mean_speed(engine)
        lost = np.sum(away > reach)
        return lost == 0 and speed > least_speed, f"{lost} lost, mean speed {speed:.1f} m/s"

    return check


def tumbler(scale: float) -> Benchmark:
    """2,000 bodies in a turning drum."""
    rng = np.random.default_rng(16)
    count = scaled(2000, scale)
    side = math.ceil(count ** (1 / 3))
    half = 0.65 * side + 0.2
    drum = Compound(tuple(hollow(half, 0.5)))
    scene = Scene([Body(drum, kind="kinematic", angular_velocity=(0, 0.6, 0))])
    for i, point in enumerate(lattice(count, side, 1.3) - up(0.65 * (side - 1))):
        scene.add(Body(MIXED[i % 3], vec3(point), quat(rotations.uniform(rng))))
    return Benchmark(scene, within(1.8 * half, 1), warmup=90, steps=150)


def hail(scale: float) -> Benchmark:
    """2,000 bouncy bodies at 16 m/s in a box."""
    rng = np.random.default_rng(17)
    count = scaled(2000, scale)
    side = math.ceil(count ** (1 / 3))
    half, bouncy = 1.25 * side, {"friction": 0.2, "restitution": 0.9}
    walls = [Body(box, at, kind="static", **bouncy) for box, at in hollow(half, 2)]
    scene = Scene(walls, gravity=ZERO)
    for i, point in enumerate(lattice(count, side, 2.5) - up(1.25 * (side - 1))):
        turn, velocity = quat(rotations.uniform(rng)), vec3(rng.normal(0, 10, 3))
        scene.add(Body(MIXED[i % 3], vec3(point), turn, velocity=velocity, **bouncy))
    return Benchmark(scene, traveled(scene, within(1.8 * half, 1)), warmup=10, steps=110)


def dozing(scale: float) -> Benchmark:
    """20,000 cubes in stacks, most of them asleep."""
    stacks = scaled(5000, scale)
    side = math.ceil(math.sqrt(stacks))
    scene = Scene([ground(1.5 * side + 60)], sleep=True)
    for x, y, _ in lattice(stacks, side, 3.0).tolist():
        scene.bodies += [Body(CUBE, (x, y, z + 0.5)) for z in range(4)]
    # The balls reach the first stacks after those have had time to fall asleep.
    for lane in range(0, side, 7):
        start = -1.5 * side - 16, 3 * (lane - (side - 1) / 2) + 0.2, 0.8
        scene.add(Body(Sphere(0.8), start, IDENTITY, "dynamic", (10, 0, 0), (0, 12.5, 0), 8000))

    def check(engine: Engine) -> Verdict:
        tops = engine.poses()[0][3 : 4 * stacks : 4, 2]
        fallen = np.sum(tops < 3)
        return 0 < fallen < stacks / 4 and tops.min() > 0, f"{fallen} stacks fell"

    return Benchmark(scene, check, warmup=110, steps=130)
