"""Box3D, by the C interface inside robox3d, so that no Python wrapper is on the clock."""

import numpy as np
from robox3d._ffi import ffi, lib, shim

from benchmarks.suite.layout import DENSITY, DT, FRICTION, GRAVITY

SUBSTEPS = 4  # what its manual recommends


def split(quaternion):
    return quaternion[:3], quaternion[3]


class Box3D:
    def __init__(self, scene, threads):
        settings = lib.b3DefaultWorldDef()
        settings.gravity, settings.enableSleep, settings.workerCount = (0, 0, -GRAVITY), False, threads
        self.world = lib.b3CreateWorld(ffi.addressof(settings))
        self.static = [self._add(lib.b3_staticBody, *body) for body in scene.static]
        moving = [self._add(lib.b3_dynamicBody, *body) for body in scene.moving]
        self.moving = ffi.new("b3BodyId[]", moving)
        for joint in scene.joints:
            kind = "Revolute" if joint.limits else "Spherical"
            link = getattr(lib, f"b3Default{kind}JointDef")()
            if joint.limits:
                link.enableLimit, (link.lowerAngle, link.upperAngle) = True, joint.limits
            link.base.bodyIdA = self.static[0] if joint.parent is None else moving[joint.parent]
            link.base.bodyIdB, link.base.collideConnected = moving[joint.child], True
            frames = [(place, split(turn)) for place, turn in scene.frames(joint, along=(0, 0, 1))]
            link.base.localFrameA, link.base.localFrameB = frames
            getattr(lib, f"b3Create{kind}Joint")(self.world, ffi.addressof(link))

    def _add(self, motion, shape, position, rotation):
        settings, material = lib.b3DefaultBodyDef(), lib.b3DefaultShapeDef()
        settings.type, settings.position, settings.rotation = motion, position, split(rotation)
        settings.linearDamping = settings.angularDamping = 0
        material.density, material.baseMaterial.friction = DENSITY, FRICTION
        body = lib.b3CreateBody(self.world, ffi.addressof(settings))
        onto = body, ffi.addressof(material)
        match shape:
            case "Sphere", (radius,):
                lib.b3CreateSphereShape(*onto, ffi.new("b3Sphere*", {"radius": radius}))
            case "Capsule", (radius, length):
                ends = (0, 0, -length / 2), (0, 0, length / 2)
                lib.b3CreateCapsuleShape(*onto, ffi.new("b3Capsule*", (*ends, radius)))
            case "Box", sides:
                box = lib.b3MakeBoxHull(*(side / 2 for side in sides))
                lib.b3CreateHullShape(*onto, ffi.addressof(box, "base"))
            case "Hull", (points,):
                hull = lib.b3CreateHull(ffi.from_buffer("b3Vec3[]", points), len(points), len(points))
                lib.b3CreateHullShape(*onto, hull)
            case "Mesh", (vertices, faces):
                mesh = {"vertexCount": len(vertices), "triangleCount": len(faces), "identifyEdges": True}
                mesh["vertices"] = ffi.from_buffer("b3Vec3[]", vertices)
                mesh["indices"] = ffi.from_buffer("int32_t[]", faces)
                lib.b3CreateMeshShape(
                    *onto, lib.b3CreateMesh(ffi.new("b3MeshDef*", mesh), ffi.NULL, 0), (1, 1, 1)
                )
        return body

    def step(self):
        lib.b3World_Step(self.world, DT, SUBSTEPS)

    def _poses(self):
        poses = np.empty((len(self.moving), 7), np.float32)
        shim.rxBodyGetPoses(self.moving, len(poses), ffi.from_buffer("float[]", poses))
        return poses

    def positions(self):
        return self._poses()[:, :3]

    def rotations(self):
        return self._poses()[:, 3:]

    def move_statics(self, indices, positions):
        for index, position in zip(indices.tolist(), positions.tolist(), strict=True):
            lib.b3Body_SetTransform(self.static[index], position, ((0, 0, 0), 1))

    def cast_rays(self, origins, directions, reach):
        fractions, found = np.empty(len(origins), np.float32), np.empty(len(origins), np.uint8)
        starts, spans, out = (ffi.from_buffer("float[]", a) for a in (origins, directions * reach, fractions))
        shim.rxCastRaysClosest(
            self.world, starts, spans, len(found), out, ffi.from_buffer("uint8_t[]", found)
        )
        return np.where(found, reach * fractions, np.inf)
