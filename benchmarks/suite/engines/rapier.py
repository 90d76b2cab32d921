"""Rapier. Its package casts one ray a call, so `rays` mostly times Python."""

import numpy as np
import rapier3d
from rapier3d import Collider, JointAxesMask, RigidBody

from benchmarks.suite.layout import DENSITY, DT, FRICTION, GRAVITY

COLLIDERS = {
    "Sphere": Collider.ball,
    "Box": lambda x, y, z: Collider.cuboid(x / 2, y / 2, z / 2),
    "Capsule": lambda radius, length: Collider.capsule_z(length / 2, radius),
    "Hull": Collider.convex_hull,
    "Mesh": lambda *arrays: Collider.trimesh(*arrays, rapier3d.TriMeshFlags.FIX_INTERNAL_EDGES),
}


def pose(position, rotation):
    return rapier3d.Isometry3(position, rapier3d.Rotation3.from_tuple(rotation))


class Rapier:
    def __init__(self, scene, threads):
        self.world = world = rapier3d.PhysicsWorld(gravity=(0, 0, -GRAVITY))
        world.integration_parameters.dt = DT
        world.set_num_threads(threads)
        world.physics_pipeline.counters.disable()
        self.static = [self._add(RigidBody.fixed(), *body) for body in scene.static]
        self.moving = [self._add(RigidBody.dynamic().can_sleep(False), *body) for body in scene.moving]
        for joint in scene.joints:
            if joint.limits:
                link = rapier3d.GenericJointBuilder(JointAxesMask.LOCKED_REVOLUTE_AXES)
                link = link.limits(rapier3d.JointAxis.ANG_X, *joint.limits)
            else:
                link = rapier3d.GenericJointBuilder(JointAxesMask.LOCKED_SPHERICAL_AXES)
            in_parent, in_child = (pose(*frame) for frame in scene.frames(joint, along=(1, 0, 0)))
            link = link.local_frame1(in_parent).local_frame2(in_child).build()
            holder = self.static[0] if joint.parent is None else self.moving[joint.parent]
            world.impulse_joints.insert(holder, self.moving[joint.child], link)
        self.step = world.step

    def _add(self, body, shape, position, rotation):
        collider = COLLIDERS[shape.kind](*shape.sizes).friction(FRICTION).density(DENSITY)
        return self.world.add_body(body.position(pose(position, rotation)), [collider])

    def positions(self):
        return np.array([self.world.rigid_bodies[body].translation.to_tuple() for body in self.moving])

    def rotations(self):
        return np.array([self.world.rigid_bodies[body].rotation.to_tuple() for body in self.moving])

    def move_statics(self, indices, positions):
        for index, position in zip(indices.tolist(), positions.tolist(), strict=True):
            self.world.rigid_bodies[self.static[index]].translation = rapier3d.Vec3(*position)

    def cast_rays(self, origins, directions, reach):
        rays = map(rapier3d.Ray, map(tuple, origins.tolist()), map(tuple, directions.tolist()))
        cast = self.world.query_pipeline.cast_ray
        return np.array([hit[1] if (hit := cast(ray, reach, True)) else np.inf for ray in rays])
