"""Box3D, through the C API and batch calls that the robox3d wheel exposes with cffi."""

from typing import Any

import numpy as np
from robox3d import _ffi

from benchmarks.suite import scene as s
from benchmarks.suite.engines.base import Engine, Unsupported
from benchmarks.suite.rotations import Array

ffi: Any = _ffi.ffi
lib: Any = _ffi.lib
shim: Any = _ffi.shim

SUBSTEPS = 4
KINDS = {
    "static": lib.b3_staticBody,
    "dynamic": lib.b3_dynamicBody,
    "kinematic": lib.b3_kinematicBody,
}
ref = ffi.addressof


def floats(array: Array) -> Any:
    return ffi.from_buffer("float[]", array)


def corners(shape: s.Hull | s.Cylinder) -> Array:
    """Box3D has no round cylinder, so it gets a prism of 16 sides."""
    if isinstance(shape, s.Hull):
        return shape.points
    rim = shape.radius * np.exp(2j * np.pi * np.arange(16) / 16)
    ends = -shape.half_height, shape.half_height
    return np.array([(p.real, p.imag, z) for p in rim for z in ends], np.float32)


class Box3D(Engine):
    def __init__(self, scene: s.Scene, threads: int) -> None:
        world = lib.b3DefaultWorldDef()
        world.gravity = scene.gravity
        world.enableSleep = scene.sleep
        world.workerCount = threads
        self.world = lib.b3CreateWorld(ref(world))
        self.scene = scene
        self.meshes: list[Any] = []
        self.ids = [self._add_body(body) for body in scene.bodies]
        for joint, frames in zip(scene.joints, scene.joint_frames((0, 0, 1)), strict=True):
            self._add_joint(joint, *frames)
        self.moving = ffi.new("b3BodyId[]", [self.ids[i] for i in scene.moving])

    def _add_body(self, body: s.Body) -> Any:
        spec = lib.b3DefaultBodyDef()
        spec.type = KINDS[body.kind]
        spec.position = body.position
        spec.rotation = (body.rotation[:3], body.rotation[3])
        spec.linearVelocity = body.velocity
        spec.angularVelocity = body.angular_velocity
        spec.linearDamping = spec.angularDamping = 0
        spec.isBullet = body.ccd
        handle = lib.b3CreateBody(self.world, ref(spec))

        part = lib.b3DefaultShapeDef()
        part.baseMaterial.friction = body.friction
        part.baseMaterial.restitution = body.restitution
        if body.kind == "dynamic" and not isinstance(body.shape, s.Hull):
            part.density = body.total_mass / s.volume(body.shape)
        match body.shape:
            case s.Sphere(radius):
                sphere = ffi.new("b3Sphere*", (s.ZERO, radius))
                lib.b3CreateSphereShape(handle, ref(part), sphere)
            case s.Capsule(radius, h):
                capsule = ffi.new("b3Capsule*", ((0, 0, -h), (0, 0, h), radius))
                lib.b3CreateCapsuleShape(handle, ref(part), capsule)
            case s.Box(half):
                box = lib.b3MakeBoxHull(*half)
                lib.b3CreateHullShape(handle, ref(part), ref(box, "base"))
            case s.Compound(parts):
                for piece, at in parts:
                    if isinstance(piece, s.Sphere):
                        sphere = ffi.new("b3Sphere*", (at, piece.radius))
                        lib.b3CreateSphereShape(handle, ref(part), sphere)
                    else:
                        box, place = lib.b3MakeBoxHull(*piece.half), (at, (s.ZERO, 1))
                        lib.b3CreateTransformedHullShape(
                            handle, ref(part), ref(box, "base"), place, (1, 1, 1)
                        )
            case s.Hull() | s.Cylinder():
                points = corners(body.shape)
                hull = lib.b3CreateHull(ffi.from_buffer("b3Vec3[]", points), *[len(points)] * 2)
                if hull == ffi.NULL:
                    raise Unsupported(f"no hull of {len(points)} points")
                if body.kind == "dynamic":
                    part.density = body.total_mass / hull.volume
                lib.b3CreateHullShape(handle, ref(part), hull)
                lib.b3DestroyHull(hull)
            case s.Mesh(vertices, triangles):
                source = ffi.new("b3MeshDef*")
                source.vertices = ffi.from_buffer("b3Vec3[]", vertices)
                source.indices = ffi.from_buffer("int32_t[]", triangles)
                source.vertexCount, source.triangleCount = len(vertices), len(triangles)
                source.identifyEdges = True
                self.meshes.append(lib.b3CreateMesh(source, ffi.NULL, 0))
                lib.b3CreateMeshShape(handle, ref(part), self.meshes[-1], (1, 1, 1))
        return handle

    def _add_joint(self, joint: s.Joint, in_a: s.Frame, in_b: s.Frame) -> None:
        match joint:
            case s.BallJoint():
                spec, create = lib.b3DefaultSphericalJointDef(), lib.b3CreateSphericalJoint
            case s.FixedJoint():
                spec, create = lib.b3DefaultWeldJointDef(), lib.b3CreateWeldJoint
            case s.DistanceJoint():
                spec, create = lib.b3DefaultDistanceJointDef(), lib.b3CreateDistanceJoint
                spec.length = joint.length
            case s.HingeJoint():
                spec, create = lib.b3DefaultRevoluteJointDef(), lib.b3CreateRevoluteJoint
                if joint.limits:
                    spec.enableLimit = True
                    spec.lowerAngle, spec.upperAngle = joint.limits
        base = spec.base
        base.bodyIdA, base.bodyIdB = self.ids[joint.a], self.ids[joint.b]
        base.localFrameA, base.localFrameB = [(p, (q[:3], q[3])) for p, q in (in_a, in_b)]
        base.collideConnected = True
        create(self.world, ref(spec))

    def step(self) -> None:
        lib.b3World_Step(self.world, self.scene.dt, SUBSTEPS)

    def poses(self) -> tuple[Array, Array]:
        out = np.empty((len(self.moving), 7), np.float32)
        shim.rxBodyGetPoses(self.moving, len(out), floats(out))
        return out[:, :3], out[:, 3:]

    def velocities(self) -> tuple[Array, Array]:
        out = np.empty((len(self.moving), 6), np.float32)
        shim.rxBodyGetVelocities(self.moving, len(out), floats(out))
        return out[:, :3], out[:, 3:]

    def teleport(self, bodies: Array, positions: Array) -> None:
        for i, position in zip(bodies.tolist(), positions.tolist(), strict=True):
            q = self.scene.bodies[i].rotation
            lib.b3Body_SetTransform(self.ids[i], position, (q[:3], q[3]))

    def cast_rays(self, origins: Array, directions: Array, reach: float) -> Array:
        n = len(origins)
        spans = directions * np.float32(reach)
        fractions, hits = np.empty(n, np.float32), np.empty(n, np.uint8)
        flags = ffi.from_buffer("uint8_t[]", hits)
        shim.rxCastRaysClosest(self.world, floats(origins), floats(spans), n, floats(fractions), flags)
        return np.where(hits, fractions * reach, np.inf)

    def close(self) -> None:
        lib.b3DestroyWorld(self.world)
        for mesh in self.meshes:
            lib.b3DestroyMesh(mesh)
