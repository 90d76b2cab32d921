"""Jolt, through culverin."""

from itertools import cycle
from typing import Any

import culverin as cv
import numpy as np

from benchmarks.suite import rotations
from benchmarks.suite import scene as s
from benchmarks.suite.engines.base import Engine, Unsupported
from benchmarks.suite.rotations import Array

KINDS = {
    "static": cv.MOTION_STATIC,
    "dynamic": cv.MOTION_DYNAMIC,
    "kinematic": cv.MOTION_KINEMATIC,
}
ALONG_Y = s.Capsule, s.Cylinder
# Jolt's round shapes lie along Y. `q @ Y_TO_Z` is the quaternion product with the correction.
Y_TO_Z = rotations.multiply(np.eye(4), rotations.between((0, 1, 0), (0, 0, 1)))
# Sleeping cannot be turned off, so each body is woken this often; Jolt waits 30 steps.
WAKE_PERIOD = 25
DAMPING = 0.05
MAX_JOINTS = 256
RAY_HIT = np.dtype(
    {"names": ["handle", "fraction"], "formats": ["u8", "f4"], "offsets": [0, 8], "itemsize": 48}
)


def native_rotation(body: s.Body) -> s.Quat:
    if isinstance(body.shape, ALONG_Y):
        return s.quat(body.rotation @ Y_TO_Z)
    return body.rotation


class Jolt(Engine):
    def __init__(self, scene: s.Scene, threads: int) -> None:
        if len(scene.joints) > MAX_JOINTS:
            raise Unsupported(f"culverin allows at most {MAX_JOINTS} joints")
        moving = scene.moving
        pairs = max(1024, 16 * len(moving))
        self.world = cv.PhysicsWorld(
            settings={
                "gravity": scene.gravity,
                "max_bodies": len(scene.bodies) + 16,
                "max_pairs": pairs,
                "max_contact_constraints": pairs // 2,
                "temp_allocator_size": 2**25 + 1024 * pairs,
                # Workers besides the caller. Zero would mean one per spare core.
                "num_threads": max(1, threads - 1),
            }
        )
        self.scene = scene
        self.handles = [self._add_body(body) for body in scene.bodies]
        for joint in scene.joints:
            self._add_joint(joint)
        # A step of zero length creates the queued bodies without moving them.
        self.world.step(0.0)
        for i in moving:
            body = scene.bodies[i]
            if any(body.velocity):
                self.world.set_linear_velocity(self.handles[i], *body.velocity)
            if any(body.angular_velocity):
                self.world.set_angular_velocity(self.handles[i], *body.angular_velocity)
        self.rows = np.array([self.world.get_index(self.handles[i]) for i in moving], int)
        self.capsules = np.flatnonzero([isinstance(scene.bodies[i].shape, ALONG_Y) for i in moving])
        awake = [] if scene.sleep else [self.handles[i] for i in moving]
        self.to_wake = cycle([awake[i::WAKE_PERIOD] for i in range(WAKE_PERIOD)])

    def _add_body(self, body: s.Body) -> int:
        pose: dict[str, Any] = {"pos": body.position, "rot": native_rotation(body)}
        if isinstance(body.shape, s.Mesh):
            vertices, triangles = body.shape.vertices.tobytes(), body.shape.triangles.tobytes()
            return self.world.create_mesh_body(vertices=vertices, indices=triangles, **pose)
        common: dict[str, Any] = pose | {
            "motion": KINDS[body.kind],
            "mass": body.total_mass if body.kind == "dynamic" else -1.0,
            "friction": body.friction,
            "restitution": body.restitution,
            "ccd": body.ccd,
        }
        match body.shape:
            case s.Sphere(radius):
                return self.world.create_body(shape=cv.SHAPE_SPHERE, size=radius, **common)
            case s.Box(half):
                return self.world.create_body(shape=cv.SHAPE_BOX, size=half, **common)
            case s.Capsule(radius, h):
                return self.world.create_body(shape=cv.SHAPE_CAPSULE, size=(h, radius), **common)
            case s.Cylinder(radius, h):
                return self.world.create_body(shape=cv.SHAPE_CYLINDER, size=(h, radius), **common)
            case s.Compound(parts):
                listed = [
                    (at, s.IDENTITY, cv.SHAPE_BOX, p.half)
                    if isinstance(p, s.Box)
                    else (at, s.IDENTITY, cv.SHAPE_SPHERE, p.radius)
                    for p, at in parts
                ]
                return self.world.create_compound_body(parts=listed, **common)
            case s.Hull(points):
                return self.world.create_convex_hull(points=points.tobytes(), **common)

    def _add_joint(self, joint: s.Joint) -> None:
        create, a, b = self.world.create_constraint, self.handles[joint.a], self.handles[joint.b]
        match joint:
            case s.BallJoint():
                create(cv.CONSTRAINT_POINT, a, b, (joint.anchor,))
            case s.FixedJoint():
                create(cv.CONSTRAINT_FIXED, a, b)
            case s.DistanceJoint():
                # The pivot and axis are placeholders; the rod joins the body centers.
                create(cv.CONSTRAINT_DISTANCE, a, b, (s.ZERO, (0, 0, 1), joint.length, joint.length))
            case s.HingeJoint():
                limits = joint.limits or (-np.pi, np.pi)
                create(cv.CONSTRAINT_HINGE, a, b, (joint.anchor, joint.axis, *limits))

    def step(self) -> None:
        for handle in next(self.to_wake):
            self.world.activate(handle)
        self.world.step(self.scene.dt)

    def _read(self, buffer: memoryview) -> Array:
        return np.asarray(buffer).reshape(-1, 4).take(self.rows, axis=0)

    def poses(self) -> tuple[Array, Array]:
        turns = self._read(self.world.rotations)
        if len(self.capsules):
            turns[self.capsules] = turns[self.capsules] @ Y_TO_Z.T
        return self._read(self.world.positions)[:, :3], turns

    def velocities(self) -> tuple[Array, Array]:
        linear, angular = self.world.velocities, self.world.angular_velocities
        return self._read(linear)[:, :3], self._read(angular)[:, :3]

    def teleport(self, bodies: Array, positions: Array) -> None:
        for i, position in zip(bodies.tolist(), positions.tolist(), strict=True):
            self.world.set_position(self.handles[i], *position)

    def cast_rays(self, origins: Array, directions: Array, reach: float) -> Array:
        hits = np.frombuffer(self.world.raycast_batch(origins, directions, reach), RAY_HIT)
        return np.where(hits["handle"] != 0, hits["fraction"] * reach, np.inf)

    def cancel_damping(self) -> None:
        # Jolt adds gravity and then multiplies both velocities by `kept`.
        kept, fall = 1 - DAMPING * self.scene.dt, np.multiply(self.scene.gravity, self.scene.dt)
        linear, angular = (part.astype(float) for part in self.velocities())
        linear, angular = (linear + fall) / kept - fall, angular / kept
        for i, v, w in zip(self.scene.moving, linear.tolist(), angular.tolist(), strict=True):
            if self.scene.bodies[i].kind == "dynamic":
                self.world.set_linear_velocity(self.handles[i], *v)
                self.world.set_angular_velocity(self.handles[i], *w)
