"""Quality cases that lean on friction, on small things, or on great loads."""

import math
from functools import partial

import numpy as np

from benchmarks.suite import rotations
from benchmarks.suite.cases.common import Case, Result, norm, percent_error, pivot, simulate
from benchmarks.suite.engines.base import Adapter
from benchmarks.suite.scene import Body, Box, Compound, Cylinder, HingeJoint, Hull, Scene, Sphere, quat, vec3
from benchmarks.suite.scenes.common import CUBE, grid_mesh, ground
from benchmarks.suite.scenes.everyday import poured


def drift(adapter: Adapter, scene: Scene, slack: float, settling: float = 5) -> Result:
    """The farthest that a body moves in 20 s, once settled. None may end `slack` from its start."""
    start = np.array([scene.bodies[i].position for i in scene.moving])
    path = simulate(adapter, scene, settling + 20).position
    shift, later = norm(path[-1] - start).max(), path[round(settling / scene.dt) :]
    detail = f"farthest from its start {1000 * shift:.1f} mm"
    return Result(1000 * norm(later - later[0]).max(), detail, valid=shift < slack)


def arch(adapter: Adapter) -> Result:
    scene, stones = Scene([ground(20)]), 15
    for i in range(stones):
        angles = math.pi * i / stones, math.pi * (i + 1) / stones
        ring = [(r * math.cos(a), r * math.sin(a)) for a in angles for r in (3.0, 3.8)]
        points = np.array([(x, y, z) for x, z in ring for y in (-0.5, 0.5)])
        center = points.mean(axis=0)
        scene.add(Body(Hull((points - center).astype(np.float32)), vec3(center), mass=1000))
    return drift(adapter, scene, 0.1)


def cards(adapter: Adapter) -> Result:
    """Four stories of cards 90 mm tall and 1 mm thick, leaning by 20 degrees."""
    half, thin, lean = 0.045, 0.0005, math.radians(20)
    run = half * math.sin(lean) + thin * math.cos(lean)
    rise = half * math.cos(lean) + thin * math.sin(lean)
    scene, pitch, floor = Scene([ground(5, friction=0.8)]), 0.075, 0.0
    for tents in 4, 3, 2, 1:
        xs = pitch * (np.arange(tents) - (tents - 1) / 2)
        for x in xs.tolist():
            for side in -1, 1:
                turn = quat(rotations.about((0, 1, 0), -side * lean))
                at = x + side * run, 0, floor + rise
                scene.add(Body(Box((thin, 0.03, half)), at, turn, friction=0.8))
        floor += 2 * rise
        for i, x in enumerate((xs[:-1] + pitch / 2).tolist()):
            at = x, 0, floor + thin * (1 + 2 * (i % 2))
            scene.add(Body(Box((half, 0.03, thin)), at, friction=0.8))
        floor += 4 * thin
    return drift(adapter, scene, 0.02)


def coins(adapter: Adapter) -> Result:
    rng, scene = np.random.default_rng(21), Scene([ground(5)])
    for i in range(20):
        at = vec3([*rng.uniform(-0.001, 0.001, 2), 0.002 * i + 0.001])
        scene.add(Body(Cylinder(0.012, 0.001), at, density=8000))
    return drift(adapter, scene, 0.004)


def jenga(adapter: Adapter) -> Result:
    """Eighteen levels of real size; every other one has lost its middle block."""
    scene = Scene([ground(5)])
    for level in range(18):
        turn = quat(rotations.about((0, 0, 1), level % 2 * math.pi / 2))
        for slot in (-1, 1) if level % 2 else (-1, 0, 1):
            at = rotations.rotate(turn, (0, 0.0255 * slot, 0.015 * (level + 0.5)))
            scene.add(Body(Box((0.0375, 0.0125, 0.0075)), vec3(at), turn, density=600))
    return drift(adapter, scene, 0.015)


def overhang(adapter: Adapter) -> Result:
    """Ten planks, each reaching out nine tenths as far as it could."""
    scene, x = Scene([ground(20)]), 0.0
    for level in range(10):
        scene.add(Body(Box((1, 0.4, 0.1)), (x, 0, 0.2 * level + 0.1)))
        x += 0.9 / max(9 - level, 1)
    return drift(adapter, scene, 0.1)


def heap(adapter: Adapter) -> Result:
    shapes = Box((0.4, 0.3, 0.2)), Box((0.5, 0.15, 0.15))
    path = simulate(adapter, poured(shapes, 400, 5, 1.15, 50, seed=22).scene, 20).position
    return Result(1000 * np.median(norm(path[-1] - path[-600])))


def turntable(adapter: Adapter) -> Result:
    """Stacks of two that need half of the friction that they have."""
    rate, radius = 1.2, 2.0
    scene = Scene([Body(Box((3, 3, 0.5)), (0, 0, -0.5), kind="kinematic", angular_velocity=(0, 0, rate))])
    for z in 0.05, 0.15:
        moving = {"velocity": (0, rate * radius, 0), "angular_velocity": (0, 0, rate)}
        scene.add(Body(Box((0.25, 0.25, 0.05)), (radius, 0, z), **moving))
    track = simulate(adapter, scene, 21)
    onto_table = rotations.inverse(track.rotation[:, :1])
    local = rotations.rotate(onto_table, track.position[:, 1:])
    return Result(1000 * norm(local[-1] - local[59]).max())


def tongs(adapter: Adapter) -> Result:
    """Two weighted levers pinch a block of 1 kg with about 60 N each; friction alone holds it."""
    scene = Scene([pivot(position=(0, 5, 0)), Body(Box((0.05, 0.05, 0.05)), (0, 0, -0.5), mass=1)])
    for side in -1, 1:
        pad, weight = (Box((0.02, 0.08, 0.08)), (0.07 * side, 0, -0.5)), (Sphere(0.1), (0.5 * side, 0, 0))
        lever = scene.add(Body(Compound((pad, weight)), mass=8))
        scene.joints.append(HingeJoint(0, lever, (0.07 * side, 0, 0), (0, 1, 0)))
    path = simulate(adapter, scene, 21).position[:, 0]
    return Result(1000 * norm(path[-1] - path[59]), valid=path[-1, 2] > -0.55)


def tall_column(adapter: Adapter) -> Result:
    rng, scene = np.random.default_rng(6), Scene([ground(200)])
    for level in range(100):
        scene.add(Body(CUBE, vec3([*rng.uniform(-0.01, 0.01, 2), level + 0.5])))
    top = simulate(adapter, scene, 10).position[:, -1]
    return Result(1000 * norm(top[:, :2]).max(), valid=top[-1, 2] > 95)


def loaded_stack(ratio: float, adapter: Adapter) -> Result:
    """A heavy cube on five light slabs."""
    scene = Scene([ground(50)])
    scene.bodies += [Body(Box((0.5, 0.5, 0.1)), (0.01 * i, 0, 0.2 * i + 0.1), mass=1) for i in range(5)]
    scene.add(Body(CUBE, (0, 0.02, 1.5), mass=ratio))
    path = simulate(adapter, scene, 8).position[-120:, -1]
    return Result(1000 * norm(path - (0, 0.02, 1.5)).max())


def bridge(adapter: Adapter) -> Result:
    """Twenty hinged planks of 2 kg hang in a V under a ball of 400 kg."""
    planks, sag = 20, math.radians(15)
    down = np.array((math.cos(sag), 0, -math.sin(sag)))
    knots = 0.5 * down * [(i, 0, min(i, planks - i)) for i in range(planks + 1)]
    scene = Scene([pivot(position=(0, 5, 0))])
    for i in range(planks):
        turn = quat(rotations.about((0, 1, 0), sag if i < planks // 2 else -sag))
        scene.add(Body(Box((0.22, 0.6, 0.03)), vec3(knots[i : i + 2].mean(axis=0)), turn, mass=2))
    for i, knot in enumerate(knots):
        scene.joints.append(HingeJoint(i, (i + 1) % (planks + 1), vec3(knot), (0, 1, 0)))
    start = knots[planks // 2] + (0, 0, 0.53 / math.cos(sag))
    scene.add(Body(Sphere(0.5), vec3(start), mass=400))
    path = simulate(adapter, scene, 8).position[-120:, -1]
    return Result(1000 * norm(path - start).max())


def wheel(adapter: Adapter) -> Result:
    """A cylinder rolls at 20 m/s over a flat mesh."""
    radius, speed = 0.3, 20.0
    lying = quat(rotations.about((1, 0, 0), math.pi / 2))
    scene = Scene([Body(grid_mesh(100, lambda x, y: 0 * x), kind="static")])
    spin = 0, speed / radius, 0
    scene.add(Body(Cylinder(radius, 0.12), (-45, 0.3, radius), lying, "dynamic", (speed, 0, 0), spin))
    track = simulate(adapter, scene, 4)
    hop = track.position[:, 0, 2].max() - radius
    loss = percent_error(track.velocity[-1, 0, 0], speed)
    return Result(loss, f"hop {1000 * hop:.1f} mm", valid=hop < 0.005)


STILL = "drift in 20 s, mm"
TABLETOP: dict[str, Case] = {
    "still-arch": Case(arch, STILL, 1),
    "still-cards": Case(cards, STILL, 1),
    "still-coins": Case(coins, STILL, 0.2),
    "still-jenga": Case(jenga, STILL, 0.5),
    "still-overhang": Case(overhang, STILL, 1),
    "still-heap": Case(heap, "median drift in 10 s, mm", 1),
    "still-turntable": Case(turntable, STILL, 25),
    "still-tongs": Case(tongs, STILL, 1),
    "load-column": Case(tall_column, "sway of 100 cubes, mm", 500),
    **{f"load-{r}": Case(partial(loaded_stack, r), "displacement, mm", 50) for r in (100, 1000)},
    "load-bridge": Case(bridge, "displacement, mm", 100),
    "wheel": Case(wheel, "change of speed, %", 1),
}
