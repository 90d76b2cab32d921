"""Small scenes whose right answer is known, each reduced to one number and a verdict."""

import itertools
import math
from functools import partial

import numpy as np

from benchmarks.suite import rotations
from benchmarks.suite.cases.common import Case, Result, norm, percent_error, pivot, simulate
from benchmarks.suite.engines.base import Adapter
from benchmarks.suite.scene import (
    DT,
    ZERO,
    BallJoint,
    Body,
    Box,
    Capsule,
    DistanceJoint,
    FixedJoint,
    G,
    HingeJoint,
    Scene,
    Shape,
    Sphere,
    quat,
    vec3,
)
from benchmarks.suite.scenes.classic import pile
from benchmarks.suite.scenes.common import CUBE, MIXED, grid_mesh, ground

TILE = Box((0.5, 0.5, 0.1))
SLOPE = math.radians(20)


def rest(adapter: Adapter) -> Result:
    lying = quat(rotations.about((1, 0, 0), math.pi / 2))
    scene = Scene([ground(10), Body(MIXED[0], (-2, 0, 0.5)), Body(MIXED[1], (0, 0, 0.4))])
    scene.add(Body(Capsule(0.2, 0.5), (2, 0, 0.25), lying))
    track = simulate(adapter, scene, 2)
    errors = track.position[-1, :, 2] - (0.45, 0.35, 0.2)
    level = abs(rotations.rotate(track.rotation[-1, 2], (0, 0, 1))[2]) < 0.01
    return Result(1000 * np.abs(errors).max(), valid=level)


def kinematic(adapter: Adapter) -> Result:
    lift = Body(Box((1, 1, 0.5)), kind="kinematic", velocity=(0, 0, 1))
    track = simulate(adapter, Scene([lift, Body(CUBE, (0, 0, 1), velocity=(0, 0, 1))]), 2)
    return Result(1000 * np.abs(track.position[-1, :, 2] - (2, 3)).max())


def fixed_joint(adapter: Adapter) -> Result:
    scene = Scene([pivot(), Body(TILE, (1, 0, 0))], [FixedJoint(0, 1, ZERO)])
    return Result(1000 * norm(simulate(adapter, scene, 2).position[-1, 0] - (1, 0, 0)))


def distance_joint(adapter: Adapter) -> Result:
    # Released above the pivot, so the rod must push before it pulls.
    scene = Scene([pivot(), Body(Sphere(0.1), (0.6, 0, 0.8))], [DistanceJoint(0, 1, 1.0)])
    path = simulate(adapter, scene, 2).position[:, 0]
    return Result(1000 * np.abs(norm(path) - 1).max(), valid=path[:, 2].min() < -0.9)


def hinge_limit(adapter: Adapter) -> Result:
    hinge = HingeJoint(0, 1, ZERO, (0, 1, 0), (-0.2, 0.5))
    # Gravity also pulls along the axis, which the hinge must resist.
    scene = Scene([pivot(), Body(TILE, (1, 0, 0))], [hinge], gravity=(0, 3, -G))
    x, y, z = simulate(adapter, scene, 3).position[-1, 0]
    return Result(math.degrees(math.hypot(math.atan2(-z, x) - 0.5, y)))


def column(adapter: Adapter) -> Result:
    tallest, detail = 0, ""
    for count in 10, 20, 30, 50, 100:
        rng = np.random.default_rng(6)
        scene = Scene([ground(200)])
        for level in range(count):
            scene.add(Body(CUBE, vec3([*rng.uniform(-0.01, 0.01, 2), level + 0.5])))
        top = simulate(adapter, scene, 10).position[:, -1]
        sway, sag = norm(top[:, :2]).max(), count - 0.5 - top[-1, 2]
        if not (sway < 0.5 and abs(sag) < 0.05 * count):
            detail += f"at {count}: sway {sway:.2f} m, sag {sag:.2f} m"
            break
        tallest, detail = count, f"at {count}: sway {sway:.3f} m, sag {sag:.3f} m; "
    return Result(tallest, detail.rstrip("; "))


def mass_ratio(ratio: float, adapter: Adapter) -> Result:
    light, heavy = Body(CUBE, (0, 0, 0.5), mass=1), Body(CUBE, (0.01, 0.01, 1.5), mass=ratio)
    heights = simulate(adapter, Scene([ground(200), light, heavy]), 5).position[-60:, 1, 2]
    return Result(1000 * np.abs(1.5 - heights).max())


def bounce(restitution: float, adapter: Adapter) -> Result:
    # Several heights, because the error depends on where in a step the impact falls.
    drops, radius = np.linspace(2, 4, 8), 0.25
    scene = Scene([ground(20, restitution=restitution)])
    for i, drop in enumerate(drops.tolist()):
        scene.add(Body(Sphere(radius), (i, 0, drop + radius), restitution=restitution))
    track = simulate(adapter, scene, 2.2)
    rising = track.velocity[..., 2] > 0
    apexes = []
    for heights, up in zip(track.position[..., 2].T - radius, rising.T, strict=True):
        start = up.argmax()
        stop = start + np.append(up[start:], False).argmin()
        apexes.append(heights[start : stop + 1].max() if up.any() else 0.0)
    errors = percent_error(np.array(apexes), restitution**2 * drops)
    return Result(np.abs(errors).mean(), f"from {errors.min():+.1f}% to {errors.max():+.1f}%")


def slide(degrees: float, adapter: Adapter) -> Result:
    speed, friction, heading = 5.0, 0.5, math.radians(degrees)
    velocity = (speed * math.cos(heading), speed * math.sin(heading), 0)
    tile = Body(TILE, (0, 0, 0.1), velocity=velocity, friction=friction)
    end = simulate(adapter, Scene([ground(20, friction=friction), tile]), 3).position[-1, 0]
    return Result(percent_error(norm(end[:2]), speed**2 / (2 * friction * G)))


def on_slope(shape: Shape, height: float) -> Scene:
    tilt = quat(rotations.about((0, 1, 0), SLOPE))
    normal = rotations.rotate(tilt, (0, 0, 1))
    slab = Body(Box((30, 30, 1)), vec3(-normal), tilt, kind="static", friction=0.5)
    return Scene([slab, Body(shape, vec3(height * normal), tilt, friction=0.5)])


def creep(adapter: Adapter) -> Result:
    path = simulate(adapter, on_slope(TILE, 0.1), 10.5).position[:, 0]
    return Result(1000 * norm(path[-1] - path[29]))


def roll(adapter: Adapter) -> Result:
    speed = norm(simulate(adapter, on_slope(Sphere(0.5), 0.5), 2).velocity[:, 0])
    return Result(percent_error((speed[-1] - speed[29]) / 1.5, 5 / 7 * G * math.sin(SLOPE)))


def tunnel(speed: float, ccd: bool, adapter: Adapter) -> Result:
    scene = Scene([Body(Box((0.01, 20, 20)), kind="static")], gravity=ZERO)
    for shot in range(10):
        start = (-speed * DT * (2 + (shot + 0.5) / 10), shot - 4.5, 0)
        scene.add(Body(Sphere(0.05), start, velocity=(speed, 0, 0), ccd=ccd))
    track = simulate(adapter, scene, 0.5)
    x, actual = track.position[..., 0], track.velocity[0, 0, 0]
    detail = f"speed capped at {actual:.0f} m/s" if actual < 0.99 * speed else ""
    return Result(np.sum(x[-1] > 0), detail, valid=bool((x.max(axis=0) > -speed * DT).all()))


def ghost(floor: str, adapter: Adapter) -> Result:
    scene = Scene()
    if floor == "mesh":
        scene.add(Body(grid_mesh(40, lambda x, y: 0 * x), kind="static", friction=0))
    else:
        for x in range(-20, 20):
            scene.add(Body(Box((0.5, 5, 0.5)), (x, 0, -0.5), kind="static", friction=0))
    scene.add(Body(CUBE, (-15.2, 0.3, 0.5), velocity=(8, 0.5, 0), friction=0))
    track = simulate(adapter, scene, 3)
    hop = max(0, track.position[:, 0, 2].max() - 0.5)
    kept = track.velocity[-1, 0, 0] / 8
    return Result(1000 * hop, f"kept {kept:.0%} of its speed", valid=kept > 0.95)


def pendulum(quantity: str, adapter: Adapter) -> Result:
    amplitude, radius = math.radians(30), 0.05
    bob = Body(Sphere(radius), (math.sin(amplitude), 0, -math.cos(amplitude)))
    track = simulate(adapter, Scene([pivot(), bob], [BallJoint(0, 1, ZERO)]), 20)
    x, z = track.position[:, 0, 0], track.position[:, 0, 2]
    if quantity == "energy":
        kinetic = norm(track.velocity[:, 0]) ** 2 / 2 + (radius * norm(track.spin[:, 0])) ** 2 / 5
        energy = (G * (1 + z) + kinetic)[-122:].mean()
        return Result(percent_error(energy, G * (1 - math.cos(amplitude))))
    i = np.flatnonzero((x[:-1] > 0) & (x[1:] <= 0))
    crossings = DT * (i + x[i] / (x[i] - x[i + 1]))
    small_swing = 2 * math.pi * math.sqrt((1 + 0.4 * radius**2) / G)
    exact = small_swing * (1 + amplitude**2 / 16 + 11 * amplitude**4 / 3072)
    return Result(percent_error((crossings[2] - crossings[0]) / 2, exact))


def chain(swinging: bool, adapter: Adapter) -> Result:
    links, pitch, half = 30, 0.5, 0.25
    along = np.array((1.0, 0, 0) if swinging else (0, 0, -1.0))
    aim = quat(rotations.between((0, 0, 1), along))
    scene = Scene([pivot(position=vec3(-along))])
    for i in range(links):
        center, mass = vec3(along * pitch * (i + 0.5)), 100 if i == links - 1 else 1
        scene.add(Body(Capsule(0.05, 0.17), center, aim, mass=mass))
        scene.joints.append(BallJoint(i, i + 1, vec3(along * pitch * i)))
    # Without a nudge the result would depend on how long rounding keeps the chain straight.
    scene.bodies[-1].velocity = (0, 0.1, 0)
    track = simulate(adapter, scene, 5)
    reach = rotations.rotate(track.rotation, (0, 0, half))
    heads, tails = track.position - reach, track.position + reach
    gaps = norm(heads[:, 0]) + norm(heads[:, 1:] - tails[:, :-1]).sum(axis=1)
    stretch = 100 * gaps / (links * pitch)
    return Result(stretch.max(), f"{stretch[-60:].mean():.2f}% over the last second")


def spin(quantity: str, adapter: Adapter) -> Result:
    half, start = np.array((0.5, 0.3, 0.1)), np.array((0.05, 5, 0.05))
    inertia = (half**2).sum() - half**2
    top = Body(Box(vec3(half)), angular_velocity=vec3(start))
    track = simulate(adapter, Scene([top], gravity=ZERO), 20)
    turn = track.rotation[:, 0]
    local = rotations.rotate(rotations.inverse(turn), track.spin[:, 0])
    if quantity == "flips":
        return Result(np.count_nonzero(np.diff(local[:, 1] > 0)))
    if quantity == "energy":
        return Result(percent_error(inertia @ local[-1] ** 2, inertia @ start**2))
    momentum = rotations.rotate(turn, inertia * local)
    return Result(100 * norm(momentum - inertia * start).max() / norm(inertia * start))


def overlap(adapter: Adapter) -> Result:
    rng = np.random.default_rng(7)
    scene = Scene(gravity=ZERO)
    for corner in itertools.product((-0.25, 0.25), repeat=3):
        scene.add(Body(CUBE, vec3(corner + rng.uniform(-0.02, 0.02, 3))))
    track = simulate(adapter, scene, 3)
    closest = min(norm(a - b) for a, b in itertools.combinations(track.position[-1], 2))
    detail = f"closest centers end {closest:.2f} m apart"
    return Result(norm(track.velocity).max(), detail, valid=closest > 0.95)


def cradle(gap: float, adapter: Adapter) -> Result:
    speed = 3.0
    ball = partial(Body, Sphere(0.5), friction=0, restitution=1)
    scene = Scene([ball((-1.52, 0, 0), velocity=(speed, 0, 0))], gravity=ZERO)
    scene.bodies += [ball((i * (1 + gap), 0, 0)) for i in range(4)]
    shares = simulate(adapter, scene, 2).velocity[-1, :, 0] / speed
    detail = "speeds " + " ".join(f"{share:.2f}" for share in shares)
    return Result(100 * np.abs(shares - (0, 0, 0, 0, 1)).max(), detail)


def determinism(threads: int, adapter: Adapter) -> Result:
    scene = pile(0.1).scene
    other = simulate(adapter, scene, 2.5, threads)
    first = simulate(adapter, scene, 2.5)
    moved = (first.position[-1] != other.position[-1]).any(axis=1)
    turned = (first.rotation[-1] != other.rotation[-1]).any(axis=1)
    return Result(np.sum(moved | turned))


MECHANICS: dict[str, Case] = {
    "basic-rest": Case(rest, "rest height error, mm", 25),
    "basic-kinematic": Case(kinematic, "lift height error, mm", 25),
    "basic-fixed": Case(fixed_joint, "cantilever droop, mm", 25),
    "basic-distance": Case(distance_joint, "rod length error, mm", 25),
    "basic-hinge": Case(hinge_limit, "error at the limit, deg", 1),
    "column": Case(column, "tallest standing, cubes", 20, at_least=True),
    **{
        f"mass-{ratio}": Case(partial(mass_ratio, ratio), "sink depth, mm", 50)
        for ratio in (10, 100, 1000, 10000)
    },
    **{f"bounce-{e}": Case(partial(bounce, e), "mean apex error, %", 5) for e in (0.5, 0.8, 1.0)},
    "slide-axis": Case(partial(slide, 0), "distance error, %", 5),
    "slide-diagonal": Case(partial(slide, 45), "distance error, %", 5),
    "creep": Case(creep, "drift in 10 s, mm", 1),
    "roll": Case(roll, "acceleration error, %", 2),
    **{
        f"tunnel-{speed}": Case(partial(tunnel, speed, True), "shots through, of 10", 0)
        for speed in (50, 200, 1000)
    },
    "tunnel-unflagged": Case(partial(tunnel, 50, False), "shots through, of 10", 0),
    "ghost-mesh": Case(partial(ghost, "mesh"), "hop, mm", 5),
    "ghost-boxes": Case(partial(ghost, "boxes"), "hop, mm", 5),
    "pendulum-period": Case(partial(pendulum, "period"), "period error, %", 1),
    "pendulum-energy": Case(partial(pendulum, "energy"), "change in 20 s, %", 10),
    "chain-hanging": Case(partial(chain, False), "peak stretch, %", 5),
    "chain-swinging": Case(partial(chain, True), "peak stretch, %", 5),
    "spin-momentum": Case(partial(spin, "momentum"), "peak drift, %", 5),
    "spin-energy": Case(partial(spin, "energy"), "change in 20 s, %", 5),
    "spin-flips": Case(partial(spin, "flips"), "flips in 20 s", 1, at_least=True),
    "overlap": Case(overlap, "exit speed, m/s", 5),
    "cradle-touching": Case(partial(cradle, 0.0), "worst speed error, %", 5),
    "cradle-spaced": Case(partial(cradle, 0.1), "worst speed error, %", 5),
    "determinism-rerun": Case(partial(determinism, 1), "bodies that differ", 0),
    "determinism-threads": Case(partial(determinism, 2), "bodies that differ", 0),
}
