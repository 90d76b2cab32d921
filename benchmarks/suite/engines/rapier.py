"""Rapier, through its own Python bindings."""

from typing import Any

import numpy as np
import rapier3d as rp

from benchmarks.suite import scene as s
from benchmarks.suite.engines.base import Engine, Unsupported
from benchmarks.suite.rotations import Array

Y_TO_Z = (0.5**0.5, 0.0, 0.0, 0.5**0.5)
KINDS = {
    "static": rp.RigidBody.fixed,
    "dynamic": rp.RigidBody.dynamic,
    "kinematic": rp.RigidBody.kinematic_velocity_based,
}


def isometry(position: s.Vec3, q: s.Quat) -> Any:
    return rp.Isometry3(position, rp.Rotation3.from_tuple(q))


def collider(body: s.Body) -> Any:
    match body.shape:
        case s.Sphere(radius):
            part = rp.Collider.ball(radius)
        case s.Box(half):
            part = rp.Collider.cuboid(*half)
        case s.Capsule(radius, half_height):
            part = rp.Collider.capsule_z(half_height, radius)
        case s.Cylinder(radius, half_height):
            part = rp.Collider.cylinder(half_height, radius).position(isometry(s.ZERO, Y_TO_Z))
        case s.Compound(parts):
            part = rp.Collider.compound(
                [(isometry(at, s.IDENTITY), collider(s.Body(p)).build().shape) for p, at in parts]
            )
        case s.Hull(points):
            part = rp.Collider.convex_hull(points)
        case s.Mesh(vertices, triangles):
            part = rp.Collider.trimesh(vertices, triangles, rp.TriMeshFlags.FIX_INTERNAL_EDGES)
    part = part.friction(body.friction).restitution(body.restitution)
    return part.mass(body.total_mass) if body.kind == "dynamic" else part


class Rapier(Engine):
    def __init__(self, scene: s.Scene, threads: int) -> None:
        self.world = rp.PhysicsWorld(gravity=scene.gravity)
        self.world.set_num_threads(threads)
        self.world.integration_parameters.dt = scene.dt
        self.world.physics_pipeline.counters.disable()
        self.scene = scene
        self.handles = [self._add_body(body) for body in scene.bodies]
        for joint, frames in zip(scene.joints, scene.joint_frames((1, 0, 0)), strict=True):
            self._add_joint(joint, *frames)
        bodies = self.world.rigid_bodies
        self.moving = [bodies[self.handles[i]] for i in scene.moving]

    def _add_body(self, body: s.Body) -> Any:
        builder = KINDS[body.kind]().position(isometry(body.position, body.rotation))
        if body.kind != "static":
            builder = builder.linvel(body.velocity).angvel(body.angular_velocity)
            builder = builder.can_sleep(self.scene.sleep).ccd_enabled(body.ccd)
        return self.world.add_body(builder, [collider(body)])

    def _add_joint(self, joint: s.Joint, in_a: s.Frame, in_b: s.Frame) -> None:
        axes, new = rp.JointAxesMask, rp.GenericJointBuilder
        match joint:
            case s.BallJoint():
                builder = new(axes.LOCKED_SPHERICAL_AXES)
            case s.FixedJoint():
                builder = new(axes.LOCKED_FIXED_AXES)
            case s.DistanceJoint():
                raise Unsupported("has ropes and springs but no rigid rod")
            case s.HingeJoint():
                builder = new(axes.LOCKED_REVOLUTE_AXES)
                if joint.limits:
                    builder = builder.limits(rp.JointAxis.ANG_X, *joint.limits)
        builder = builder.local_frame1(isometry(*in_a)).local_frame2(isometry(*in_b))
        a, b = self.handles[joint.a], self.handles[joint.b]
        self.world.impulse_joints.insert(a, b, builder.build())

    def step(self) -> None:
        self.world.step()

    def poses(self) -> tuple[Array, Array]:
        positions = [body.translation.to_tuple() for body in self.moving]
        turns = [body.rotation.to_tuple() for body in self.moving]
        return np.array(positions), np.array(turns)

    def velocities(self) -> tuple[Array, Array]:
        linear = [body.linvel.to_tuple() for body in self.moving]
        angular = [body.angvel.to_tuple() for body in self.moving]
        return np.array(linear), np.array(angular)

    def teleport(self, bodies: Array, positions: Array) -> None:
        known = self.world.rigid_bodies
        for i, position in zip(bodies.tolist(), positions.tolist(), strict=True):
            known[self.handles[i]].translation = rp.Vec3(*position)

    def cast_rays(self, origins: Array, directions: Array, reach: float) -> Array:
        cast, ray = self.world.query_pipeline.cast_ray, rp.Ray
        pairs = zip(map(tuple, origins.tolist()), map(tuple, directions.tolist()), strict=True)
        hits = (cast(ray(o, d), reach, True) for o, d in pairs)
        return np.array([hit[1] if hit else np.inf for hit in hits])
