"""Jolt, by culverin, which can turn off neither sleep nor a slight damping, and always starts one worker."""

import culverin
import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.suite.layout import DT, FRICTION, GRAVITY

STAND_UP = Rotation.from_euler("x", np.pi / 2)  # its capsules lie along Y
NUDGE_EVERY = 25  # steps; a body would fall asleep after 30


class Jolt:
    def __init__(self, scene, threads):
        if scene.joints:
            raise NotImplementedError("culverin stops at 256 joints")
        contacts = 1024 + 8 * len(scene.moving)
        settings = {
            "gravity": (0, 0, -GRAVITY),
            "num_threads": max(threads - 1, 1),
            "max_bodies": len(scene.static) + len(scene.moving) + 16,
            "max_contact_constraints": contacts,
            "max_pairs": 2 * contacts,
            "temp_allocator_size": 32_000_000 + 2048 * contacts,
        }
        self.world, self.steps = culverin.PhysicsWorld(settings=settings), 0
        self.static = [self._add(culverin.MOTION_STATIC, *body) for body in scene.static]
        self.moving = [self._add(culverin.MOTION_DYNAMIC, *body) for body in scene.moving]
        self.world.step(0.0)  # bodies are queued until a step

    def _add(self, motion, shape, position, rotation):
        body = {"pos": position, "rot": rotation, "motion": motion, "friction": FRICTION, "mass": -1.0}
        match shape:
            case "Sphere", (radius,):
                body |= {"shape": culverin.SHAPE_SPHERE, "size": radius}
            case "Box", sides:
                body |= {"shape": culverin.SHAPE_BOX, "size": tuple(side / 2 for side in sides)}
            case "Capsule", (radius, length):
                body |= {"shape": culverin.SHAPE_CAPSULE, "size": (length / 2, radius)}
                body["rot"] = tuple((Rotation.from_quat(rotation) * STAND_UP).as_quat())
            case "Hull", (points,):
                return self.world.create_convex_hull(points=points.tobytes(), **body)
            case "Mesh", (vertices, faces):
                arrays = {"vertices": vertices.tobytes(), "indices": faces.tobytes()}
                return self.world.create_mesh_body(pos=position, rot=rotation, **arrays)
        return self.world.create_body(**body)

    def step(self):
        self.steps += 1
        for body in self.moving[self.steps % NUDGE_EVERY :: NUDGE_EVERY]:
            self.world.activate(body)
        self.world.step(DT)

    def positions(self):
        rows = [self.world.get_index(body) for body in self.moving]
        return np.asarray(self.world.positions).reshape(-1, 4)[rows, :3]

    def move_statics(self, indices, positions):
        for index, position in zip(indices.tolist(), positions.tolist(), strict=True):
            self.world.set_position(self.static[index], *position)

    def cast_rays(self, origins, directions, reach):
        # A hit takes 48 bytes and starts with the body, which is 0 for a miss, and the fraction.
        hits = np.frombuffer(self.world.raycast_batch(origins, directions, reach), "u8, f4, V36")
        return np.where(hits["f0"], reach * hits["f1"], np.inf)
