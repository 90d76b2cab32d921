"""What a timed scene is, and the pieces that scenes and cases are built from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.suite import rotations
from benchmarks.suite.engines.base import Engine
from benchmarks.suite.rotations import Array
from benchmarks.suite.scene import (
    BallJoint,
    Body,
    Box,
    Capsule,
    DistanceJoint,
    HingeJoint,
    Hull,
    Mesh,
    Scene,
    Shape,
    Sphere,
    Vec3,
    quat,
    vec3,
)

CUBE = Box((0.5, 0.5, 0.5))
MIXED: tuple[Shape, ...] = (Sphere(0.45), Box((0.35, 0.35, 0.35)), Capsule(0.25, 0.3))

Verdict = tuple[bool | np.bool_, str]


@dataclass
class Benchmark:
    scene: Scene
    check: Callable[[Engine], Verdict]
    warmup: int
    steps: int
    work: Callable[[Engine, int], object] | None = None
    """What is timed, given the step number. One `step()` if None."""


def up(height: float) -> Array:
    return np.array((0, 0, height))


def ground(half_width: float, **material: Any) -> Body:
    """A slab whose top is the plane z = 0."""
    return Body(Box((half_width, half_width, 1.0)), (0, 0, -1), kind="static", **material)


def grid_mesh(cells: int, height: Callable[[Array, Array], Array]) -> Mesh:
    """A square of 1 m cells centered on the origin."""
    ticks = np.arange(cells + 1) - cells / 2
    x, y = np.meshgrid(ticks, ticks, indexing="ij")
    vertices = np.stack([x, y, height(x, y)], axis=-1).reshape(-1, 3)
    index = np.arange(len(vertices)).reshape(x.shape)
    a, b, c, d = index[:-1, :-1], index[1:, :-1], index[1:, 1:], index[:-1, 1:]
    triangles = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    return Mesh(vertices.astype(np.float32), triangles.astype(np.uint32))


def lattice(count: int, side: int, spacing: float) -> Array:
    """Points in layers of side x side, centered on the Z axis and stacked up from z = 0."""
    i = np.arange(count)
    middle = (side - 1) / 2
    return spacing * np.stack([i % side - middle, i // side % side - middle, i // side**2], axis=1)


def scaled(count: int, scale: float) -> int:
    return max(1, round(count * scale))


def joint_gaps(scene: Scene) -> Callable[[Engine], Array]:
    """A function that measures how far each joint's two anchors have come apart."""
    joints = [joint for joint in scene.joints if not isinstance(joint, DistanceJoint)]
    ends = np.array([(joint.a, joint.b) for joint in joints])
    positions = np.array([body.position for body in scene.bodies], float)
    turns = np.array([body.rotation for body in scene.bodies], float)
    offsets = np.array([joint.anchor for joint in joints])[:, None] - positions[ends]
    local = rotations.rotate(rotations.inverse(turns[ends]), offsets)
    moving = scene.moving

    def measure(engine: Engine) -> Array:
        positions[moving], turns[moving] = engine.poses()
        anchors = positions[ends] + rotations.rotate(turns[ends], local)
        return np.linalg.norm(anchors[:, 0] - anchors[:, 1], axis=1)

    return measure


def add_ragdoll(scene: Scene, origin: Array, turn: Array) -> None:
    """Eleven capsules in a T pose, with five ball joints and five limited hinges."""

    def place(point: Vec3) -> Vec3:
        return vec3(origin + rotations.rotate(turn, point))

    def bone(start: Vec3, end: Vec3, radius: float) -> int:
        span = np.subtract(end, start)
        shape = Capsule(radius, float(np.linalg.norm(span)) / 2 - radius - 0.015)
        aim = rotations.multiply(turn, rotations.between((0, 0, 1), span))
        return scene.add(Body(shape, place(vec3(start + span / 2)), quat(aim)))

    def ball(a: int, b: int, at: Vec3) -> None:
        scene.joints.append(BallJoint(a, b, place(at)))

    def hinge(a: int, b: int, at: Vec3, axis: Vec3, low: float, high: float) -> None:
        direction = vec3(rotations.rotate(turn, axis))
        scene.joints.append(HingeJoint(a, b, place(at), direction, (low, high)))

    waist, neck = (0, 0, 1.2), (0, 0, 1.55)
    pelvis, chest = bone((0, 0, 0.9), waist, 0.11), bone(waist, neck, 0.12)
    hinge(pelvis, chest, waist, (1, 0, 0), -0.5, 0.5)
    ball(chest, bone(neck, (0, 0, 1.82), 0.1), neck)
    for side in -1, 1:
        shoulder, elbow = (0.16 * side, 0, 1.45), (0.46 * side, 0, 1.45)
        arm = bone(shoulder, elbow, 0.05)
        ball(chest, arm, shoulder)
        hinge(arm, bone(elbow, (0.78 * side, 0, 1.45), 0.05), elbow, (0, 0, side), -0.1, 2.0)
        hip, knee = (0.11 * side, 0, 0.9), (0.11 * side, 0, 0.46)
        thigh = bone(hip, knee, 0.07)
        ball(pelvis, thigh, hip)
        hinge(thigh, bone(knee, (0.11 * side, 0, 0), 0.06), knee, (1, 0, 0), -2.0, 0.1)


def mean_speed(engine: Engine) -> float:
    return float(np.linalg.norm(engine.velocities()[0], axis=1).mean())


def add_bin(scene: Scene, half: float) -> None:
    """Four walls, 30 m tall, around a square of this half width."""
    for sign in -1, 1:
        offset = sign * (half + 1)
        scene.add(Body(Box((1, half + 2, 15)), (offset, 0, 15), kind="static"))
        scene.add(Body(Box((half + 2, 1, 15)), (0, offset, 15), kind="static"))


def round_hull(rng: np.random.Generator, corners: int, low: float, high: float) -> Hull:
    rays = rng.normal(size=(corners // 2, 3))
    rays *= rng.uniform(low, high, 3) / np.linalg.norm(rays, axis=1, keepdims=True)
    # Mirroring through the origin puts the center of mass there.
    return Hull(np.concatenate([rays, -rays]).astype(np.float32))
