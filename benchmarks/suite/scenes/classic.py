"""Timed scenes as engines' benchmarks have them: stacks, piles, joints and rays."""

import math
from collections.abc import Callable

import numpy as np

from benchmarks.suite import rotations
from benchmarks.suite.engines.base import Engine, Unsupported
from benchmarks.suite.rotations import Array
from benchmarks.suite.scene import (
    BallJoint,
    Body,
    Box,
    Scene,
    Sphere,
    quat,
    vec3,
    volume,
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


def watch_standing(scene: Scene) -> Callable[[Engine], Verdict]:
    """A check that nothing moves. Adds a cube that must land, so that doing nothing fails."""
    start = np.array([scene.bodies[i].position for i in scene.moving])
    scene.add(Body(CUBE, (0, start[:, 1].min() - 2, 1.5)))

    def check(engine: Engine) -> Verdict:
        positions = engine.poses()[0]
        if abs(positions[-1, 2] - 0.5) > 0.1:
            return False, "the dropped cube did not land"
        shift = positions[:-1] - start
        sideways, sag = np.linalg.norm(shift[:, :2], axis=1).max(), np.abs(shift[:, 2]).max()
        ok = sideways < 0.5 and sag < 0.05 * (start[:, 2].max() + 0.5)
        return ok, f"sag {sag:.3f} m, sideways {sideways:.3f} m"

    return check


def add_pyramid(scene: Scene, base: int, x: float, y: float) -> None:
    for row in range(base):
        for i in range(base - row):
            scene.add(Body(CUBE, (x + i - (base - row - 1) / 2, y, row + 0.5)))


def pyramid(scale: float) -> Benchmark:
    """A wall of 1,275 cubes."""
    base = scaled(50, math.sqrt(scale))
    scene = Scene([ground(2 * base + 5)])
    add_pyramid(scene, base, 0, 0)
    return Benchmark(scene, watch_standing(scene), warmup=30, steps=270)


def flat_pyramid(scale: float) -> Benchmark:
    """The wall of `pyramid`, with the dropped cube in its plane, for engines in 2D."""
    bench = pyramid(scale)
    _, corner, *_, dropped = bench.scene.bodies
    dropped.position = corner.position[0] - 3, 0, dropped.position[2]
    return bench


def pyramids(scale: float) -> Benchmark:
    """91 walls, 5,005 cubes."""
    count = scaled(91, scale)
    side = math.ceil(math.sqrt(count))
    scene = Scene([ground(6 * side + 10)])
    for x, y, _ in lattice(count, side, 12.0).tolist():
        add_pyramid(scene, 10, x, y)
    return Benchmark(scene, watch_standing(scene), warmup=30, steps=120)


def pile(scale: float) -> Benchmark:
    """5,000 balls, boxes and capsules in a bin."""
    rng = np.random.default_rng(1)
    count, side = scaled(5000, scale), scaled(18, math.sqrt(scale))
    half = 0.65 * side + 0.1
    scene = Scene([ground(half + 5)])
    add_bin(scene, half)
    for point in lattice(count, side, 1.3) + up(0.7):
        position = vec3(point + rng.uniform(-0.04, 0.04, 3))
        scene.add(Body(MIXED[rng.integers(3)], position, quat(rotations.uniform(rng))))
    solid_depth = sum(volume(scene.bodies[i].shape) for i in scene.moving) / (2 * half) ** 2

    def check(engine: Engine) -> Verdict:
        p = engine.poses()[0]
        lost = np.sum((p[:, 2] < 0) | (np.abs(p[:, :2]).max(axis=1) > half))
        packing = solid_depth / (2 * p[:, 2].mean())
        speed = mean_speed(engine)
        ok = lost == 0 and 0.3 < packing < 0.72 and speed < 1
        return ok, f"{lost} lost, packing {packing:.2f}, mean speed {speed:.2f} m/s"

    return Benchmark(scene, check, warmup=120, steps=120)


def hulls(scale: float) -> Benchmark:
    """1,000 distinct hulls on a bumpy mesh."""
    rng = np.random.default_rng(2)
    count, side = scaled(1000, scale), scaled(18, math.sqrt(scale))

    def height(x: Array, y: Array) -> Array:
        return 0.5 * np.sin(0.7 * x) * np.cos(0.6 * y)

    scene = Scene([Body(grid_mesh(2 * side + 40, height), kind="static")])
    for point in lattice(count, side, 1.5) + up(1.3):
        shape = round_hull(rng, 16, 0.45, 0.7)
        scene.add(Body(shape, vec3(point), quat(rotations.uniform(rng)), mass=400))

    def check(engine: Engine) -> Verdict:
        x, y, z = engine.poses()[0].T
        lost = np.sum(z < height(x, y) - 0.05)
        speed = mean_speed(engine)
        landed = z.min() < 0.8
        return (
            landed and lost == 0 and speed < 1,
            f"{lost} under the terrain, mean speed {speed:.2f} m/s",
        )

    return Benchmark(scene, check, warmup=60, steps=180)


def net(scale: float) -> Benchmark:
    """3,600 beads, 7,021 ball joints."""
    side, pitch, bead = max(2, scaled(60, math.sqrt(scale))), 0.5, Sphere(0.15)
    scene = Scene()
    for row in range(side):
        for column in range(side):
            x, z = column * pitch, -row * pitch
            body = Body(bead, (x, 0, z), kind="dynamic" if row else "static", mass=1)
            body.velocity = (0, 2 * row / side * math.cos(math.pi * column / side), 0)
            i = scene.add(body)
            if row:
                scene.joints.append(BallJoint(i - side, i, (x, 0, z + pitch / 2)))
            if row and column:
                scene.joints.append(BallJoint(i - 1, i, (x - pitch / 2, 0, z)))
    gaps = joint_gaps(scene)

    def check(engine: Engine) -> Verdict:
        worst = gaps(engine).max()
        swung = np.abs(engine.poses()[0][:, 1]).max() > 0.01
        return swung and worst < pitch / 2, f"widest joint gap {worst * 1000:.1f} mm"

    return Benchmark(scene, check, warmup=30, steps=150)


def ragdolls(scale: float) -> Benchmark:
    """100 ragdolls of 11 capsules."""
    rng = np.random.default_rng(3)
    count = scaled(100, scale)
    side = math.ceil(math.sqrt(count))
    scene = Scene([ground(1.5 * side + 20)])
    for point in lattice(count, side, 3.0) + up(0.4):
        add_ragdoll(scene, point, rotations.about(rng.normal(size=3), 0.6))
    gaps = joint_gaps(scene)

    def check(engine: Engine) -> Verdict:
        z, worst = engine.poses()[0][:, 2], gaps(engine).max()
        lost = np.sum((z < 0) | (z > 1.5))
        return lost == 0 and worst < 0.05, f"{lost} lost, widest joint gap {worst * 1000:.1f} mm"

    return Benchmark(scene, check, warmup=60, steps=180)


def city(scale: float) -> Benchmark:
    """500 bodies among 50,000 static ones, 10 moved a step."""
    rng = np.random.default_rng(4)
    count, warmup, steps = max(10, scaled(50_000, scale)), 30, 150
    side = math.ceil(math.sqrt(count))
    lots = lattice(count, side, 4.0)
    scene = Scene([ground(2 * side + 30)])
    heights = rng.integers(1, 6, count).tolist()
    for (x, y, _), h in zip(lots.tolist(), heights, strict=True):
        scene.add(Body(Box((1, 1, h)), (x, y, h), kind="static"))
    for i, lot in enumerate(rng.choice(count, min(count, scaled(500, scale)), replace=False)):
        velocity = vec3([*rng.uniform(-4, 4, 2), 0])
        scene.add(Body(MIXED[i % 3], vec3(lots[lot] + np.array((2, 2, 1))), velocity=velocity))
    # Buildings are lifted clear of the streets so that none lands on a dynamic body.
    moved = np.array([rng.choice(count, 10, replace=False) + 1 for _ in range(warmup + steps)])
    targets = lots[rng.integers(count, size=moved.shape)] + up(30)
    targets[-1, -1, 2] = 60

    def work(engine: Engine, step: int) -> None:
        engine.teleport(moved[step], targets[step])
        engine.step()

    def check(engine: Engine) -> Verdict:
        lost = np.sum(engine.poses()[0][:, 2] < 0)
        origin = (targets[-1, -1:] + up(10)).astype(np.float32)
        try:
            distance = engine.cast_rays(origin, np.array([[0, 0, -1]], np.float32), 20.0)[0]
        except Unsupported:
            return lost == 0, f"{lost} lost, teleport not verified"
        found = abs(distance + heights[moved[-1, -1] - 1] - 10) < 0.05
        return lost == 0 and found, f"{lost} lost, teleported box {'found' if found else 'missing'}"

    return Benchmark(scene, check, warmup, steps, work)


def tiny(scale: float) -> Benchmark:
    """10 bodies."""
    count = scaled(10, scale)
    side = math.ceil(math.sqrt(count))
    scene = Scene([ground(side + 5)])
    for i, point in enumerate(lattice(count, side, 2.0) + up(0.6)):
        scene.add(Body(CUBE if i % 2 else Sphere(0.5), vec3(point)))

    def check(engine: Engine) -> Verdict:
        error = np.abs(engine.poses()[0][:, 2] - 0.5).max()
        return error < 0.05, f"height error {error * 1000:.1f} mm"

    return Benchmark(scene, check, warmup=100, steps=3000)


def exact_ray_distances(scene: Scene, origins: Array, directions: Array) -> Array:
    """Brute-force closest hits on a scene of spheres and boxes."""
    spheres = np.array([(*b.position, b.shape.radius) for b in scene.bodies if isinstance(b.shape, Sphere)])
    boxes = np.array(
        [(*b.position, *b.shape.half, *b.rotation) for b in scene.bodies if isinstance(b.shape, Box)]
    )
    half, into_box = boxes[:, 3:6], rotations.inverse(boxes[:, 6:])
    distances = []
    for origin, direction in zip(origins.astype(float), directions.astype(float), strict=True):
        offset = spheres[:, :3] - origin
        along = offset @ direction
        depth = spheres[:, 3] ** 2 - (offset**2).sum(axis=1) + along**2
        hit = (depth > 0) & (along > 0)
        closest = np.min(along[hit] - np.sqrt(depth[hit]), initial=np.inf)
        o = rotations.rotate(into_box, origin - boxes[:, :3])
        d = rotations.rotate(into_box, direction)
        slabs = np.stack([(-half - o) / d, (half - o) / d])
        enter, leave = slabs.min(axis=0).max(axis=1), slabs.max(axis=0).min(axis=1)
        distances.append(np.min(enter[(enter > 0) & (enter < leave)], initial=closest))
    return np.array(distances)


def rays(scale: float) -> Benchmark:
    """100,000 rays into 10,000 bodies."""
    rng = np.random.default_rng(5)
    count, total, reach, sample = max(2, scaled(10_000, scale)), 100_000, 50.0, 200
    centers = lattice(count, math.ceil(count ** (1 / 3)), 3.0)
    shapes = Sphere(0.7), Box((0.7, 0.5, 0.4))
    scene = Scene()
    for i, center in enumerate(centers):
        position = vec3(center + rng.uniform(-0.5, 0.5, 3))
        scene.add(Body(shapes[i % 2], position, quat(rotations.uniform(rng)), kind="static"))
    # Cell corners are never inside a shape.
    origins = (centers[rng.integers(count, size=total)] + 1.5).astype(np.float32)
    directions = rng.normal(size=(total, 3)).astype(np.float32)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)

    def check(engine: Engine) -> Verdict:
        got = engine.cast_rays(origins, directions, reach)
        exact = exact_ray_distances(scene, origins[:sample], directions[:sample])
        errors = np.abs(np.minimum(got[:sample], reach) - np.minimum(exact, reach))
        wrong = np.sum(~(errors < 0.02))
        return wrong <= sample // 50, f"{np.isfinite(got).sum()} hits, {wrong}/{sample} wrong"

    def work(engine: Engine, step: int) -> object:
        return engine.cast_rays(origins, directions, reach)

    return Benchmark(scene, check, warmup=1, steps=5, work=work)
