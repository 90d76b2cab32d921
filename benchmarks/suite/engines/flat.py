"""The 2D engines, which see a scene of upright boxes from the side: their (x, y) is its (x, z)."""

import numpy as np

from benchmarks.suite.layout import DENSITY, DT, FRICTION, GRAVITY


class Flat:
    def __init__(self, scene):
        self.static, self.moving = (
            [self._add(moves, (x, z), shape.sizes[::2]) for shape, (x, _, z), _ in bodies]
            for moves, bodies in ((False, scene.static), (True, scene.moving))
        )

    def positions(self):
        return np.array([(body.position[0], 0, body.position[1]) for body in self.moving])


class Box2D(Flat):
    SUBSTEPS = 4  # what its manual recommends

    def __init__(self, scene, threads):
        import pyb2d3

        self.library = pyb2d3
        self.world = pyb2d3.World(pyb2d3.ThreadPool(threads) if threads > 1 else None, gravity=(0, -GRAVITY))
        super().__init__(scene)

    def _add(self, moves, position, size):
        create = self.world.create_dynamic_body if moves else self.world.create_static_body
        body = create(position=position, enable_sleep=False)
        material = self.library.surface_material(friction=FRICTION)
        box = self.library.box(size[0] / 2, size[1] / 2)
        body.create_shape(self.library.shape_def(density=DENSITY, material=material), box)
        return body

    def step(self):
        self.world.step(DT, self.SUBSTEPS)


class Pymunk(Flat):
    SLOP = 0.005  # m, as in Box2D; its default of 0.1 is meant for pixels

    def __init__(self, scene, threads):
        import pymunk

        if threads > 2:
            raise NotImplementedError("pymunk stops at 2 threads")
        self.library, self.space = pymunk, pymunk.Space(threaded=threads > 1)
        self.space.threads, self.space.gravity, self.space.collision_slop = threads, (0, -GRAVITY), self.SLOP
        super().__init__(scene)

    def _add(self, moves, position, size):
        kinds = self.library.Body
        body = kinds(body_type=kinds.DYNAMIC if moves else kinds.STATIC)
        box = self.library.Poly.create_box(body, size)
        body.position, box.density, box.friction = position, DENSITY, FRICTION**0.5  # it multiplies the two
        self.space.add(body, box)
        return body

    def step(self):
        self.space.step(DT)
