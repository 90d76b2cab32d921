"""jostle, through its public interface."""

from typing import Any

import numpy as np

import jostle
from benchmarks.suite import scene as s
from benchmarks.suite.engines.base import Engine
from benchmarks.suite.rotations import Array

COMPONENTS = "position", "rotation", "velocity", "angular_velocity", "friction", "restitution"


def collider(shape: s.Shape) -> Any:
    match shape:
        case s.Sphere(radius):
            return jostle.Sphere(radius)
        case s.Box(half):
            return jostle.Box(*(2 * side for side in half))
        case s.Capsule(radius, half_height):
            return jostle.Capsule(radius, 2 * half_height)
        case s.Cylinder(radius, half_height):
            return jostle.Cylinder(radius, 2 * half_height)
        case s.Compound(parts):
            return jostle.Compound([jostle.Part(collider(p), position=at) for p, at in parts])
        case s.Hull(points):
            return jostle.Hull(points)
        case s.Mesh(vertices, triangles):
            return jostle.Mesh(vertices, triangles)


def joint_kind(joint: s.Joint, scene: s.Scene) -> Any:
    match joint:
        case s.BallJoint():
            return jostle.Ball(joint.anchor)
        case s.FixedJoint():
            return jostle.Fixed()
        case s.HingeJoint():
            return jostle.Hinge(joint.anchor, joint.axis, limits=joint.limits)
        case s.DistanceJoint():
            ends = scene.bodies[joint.b].position, scene.bodies[joint.a].position
            return jostle.Distance(*ends, limits=(joint.length, joint.length))


class Jostle(Engine):
    def __init__(
        self, scene: s.Scene, threads: int, lock: str = "", shuffled: bool = False, **settings: Any
    ) -> None:
        """`shuffled` adds the bodies in a random order. The other methods keep the scene's order."""
        # The incremental tree changes no result, and is what a user with moving statics turns on.
        settings |= {"incremental_static": True, "sleep": scene.sleep}
        self.world = jostle.World(gravity=scene.gravity, dt=scene.dt, threads=threads, **settings)
        bodies = scene.bodies
        if shuffled:
            order = np.random.default_rng(0).permutation(len(bodies))
            bodies = [bodies[i] for i in order]
        colliders = {shape: collider(shape) for shape in dict.fromkeys(body.shape for body in bodies)}
        self.bodies = self.world.add_bodies(
            [colliders[body.shape] for body in bodies],
            motion=[body.kind for body in bodies],
            mass=[body.total_mass if body.kind == "dynamic" else 1.0 for body in bodies],
            lock=lock,
            **{name: [getattr(body, name) for body in bodies] for name in COMPONENTS},
        )
        if shuffled:
            self.bodies = self.bodies[np.argsort(order)]
        for joint in scene.joints:
            ends = self.bodies[joint.b], self.bodies[joint.a]
            self.world.add_joint(joint_kind(joint, scene), *ends, collide=True)
        self.moving = self.bodies[np.array(scene.moving, int)]

    def step(self) -> None:
        self.world.step()

    def poses(self) -> tuple[Array, Array]:
        return self.moving.position, self.moving.rotation

    def velocities(self) -> tuple[Array, Array]:
        return self.moving.velocity, self.moving.angular_velocity

    def teleport(self, bodies: Array, positions: Array) -> None:
        self.bodies[bodies].position = positions

    def cast_rays(self, origins: Array, directions: Array, reach: float) -> Array:
        return np.asarray(self.world.cast_rays(origins, directions, reach).distance)
