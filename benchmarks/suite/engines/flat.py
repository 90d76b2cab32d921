"""The 2D engines, which see a scene of upright boxes from the side: their (x, y) is its (x, z).

They give only what the check of `flat_pyramid` reads, which is positions.
"""

from typing import Any

import numpy as np

from benchmarks.suite.engines.base import Engine, Unsupported
from benchmarks.suite.rotations import Array
from benchmarks.suite.scene import Body, Scene


class Flat(Engine):
    def __init__(self, scene: Scene) -> None:
        self.dt = scene.dt
        self.bodies = [self._add(body) for body in scene.bodies]
        self.moving = [self.bodies[i] for i in scene.moving]

    def _add(self, body: Body) -> Any:
        """Make the library's body."""

    def poses(self) -> tuple[Array]:
        return (np.array([(body.position[0], 0, body.position[1]) for body in self.moving]),)


class Box2D(Flat):
    SUBSTEPS = 4  # This is what its manual recommends.

    def __init__(self, scene: Scene, threads: int) -> None:
        import pyb2d3

        self.library = pyb2d3
        pool = pyb2d3.ThreadPool(threads) if threads > 1 else None
        self.world = pyb2d3.World(pool, gravity=scene.gravity[::2])
        super().__init__(scene)

    def _add(self, body: Body) -> Any:
        create = self.world.create_dynamic_body if body.kind == "dynamic" else self.world.create_static_body
        made = create(position=body.position[::2], enable_sleep=False)
        material = self.library.surface_material(friction=body.friction)
        box = self.library.box(*body.shape.half[::2])
        made.create_shape(self.library.shape_def(density=body.density, material=material), box)
        return made

    def step(self) -> None:
        self.world.step(self.dt, self.SUBSTEPS)


class Pymunk(Flat):
    SLOP = 0.005  # This is in m, as in Box2D. Its default of 0.1 is meant for pixels.

    def __init__(self, scene: Scene, threads: int) -> None:
        import pymunk

        if threads > 2:
            raise Unsupported("pymunk stops at 2 threads")
        self.library, self.space = pymunk, pymunk.Space(threaded=threads > 1)
        self.space.threads, self.space.collision_slop = threads, self.SLOP
        self.space.gravity = scene.gravity[::2]
        super().__init__(scene)

    def _add(self, body: Body) -> Any:
        kinds = self.library.Body
        made = kinds(body_type=kinds.DYNAMIC if body.kind == "dynamic" else kinds.STATIC)
        box = self.library.Poly.create_box(made, [2 * half for half in body.shape.half[::2]])
        made.position, box.density = body.position[::2], body.density
        box.friction = body.friction**0.5  # pymunk multiplies the frictions of the two shapes.
        self.space.add(made, box)
        return made

    def step(self) -> None:
        self.space.step(self.dt)
