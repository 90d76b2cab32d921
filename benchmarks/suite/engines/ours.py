"""jostle at its defaults, plus the incremental static tree, which changes no result."""

import numpy as np

import jostle
from benchmarks.suite.layout import DENSITY, DT, FRICTION, GRAVITY


class Jostle:
    LOCK = ""

    def __init__(self, scene, threads):
        self.world = jostle.World(gravity=(0, 0, -GRAVITY), dt=DT, threads=threads, incremental_static=True)
        self.static = self._add(scene.static, motion="static")
        self.moving = self._add(scene.moving, lock=self.LOCK) if scene.moving else None
        for parent, child, anchor, axis, limits in scene.joints:
            kind = jostle.Hinge(anchor, axis, limits) if limits else jostle.Ball(anchor)
            holder = self.static[0] if parent is None else self.moving[parent]
            self.world.add_joint(kind, self.moving[child], holder, collide=True)
        self.step = self.world.step

    def _add(self, bodies, **components):
        distinct = {id(shape): shape for shape in bodies.shapes}
        made = {key: getattr(jostle, kind)(*sizes) for key, (kind, sizes) in distinct.items()}
        components |= {"position": bodies.positions, "rotation": bodies.rotations}
        shapes = [made[id(shape)] for shape in bodies.shapes]
        return self.world.add_bodies(shapes, friction=FRICTION, density=DENSITY, **components)

    def positions(self):
        return np.array(self.moving.position)

    def rotations(self):
        return np.array(self.moving.rotation)

    def move_statics(self, indices, positions):
        self.static[indices].position = positions

    def cast_rays(self, origins, directions, reach):
        return self.world.cast_rays(origins, directions, reach).distance


class LockedJostle(Jostle):
    """Held in the XZ plane."""

    LOCK = "y rx rz"
