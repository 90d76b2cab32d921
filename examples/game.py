"""A small game on Panda3D. It needs `pip install panda3d`.

Walk or drive with the arrow keys. Space jumps or brakes, E gets into the car and out, and holding R rewinds.
All that the game knows is in the world, so a snapshot of the world is a snapshot of the game.
"""

import sys
from collections import deque

import numpy as np
from direct.gui.OnscreenText import OnscreenText
from direct.showbase.ShowBase import ShowBase
from panda3d import core as panda

import jostle
from jostle import Ball, Box, Capsule, Hinge, Motor, Sphere

KEYS = "arrow_up", "arrow_down", "arrow_left", "arrow_right", "space", "r"
Y = (0, 1, 0)


def add_ragdoll(world, x, y):
    """A figure that stands by its motors, until something hits it harder than they can hold."""

    def bone(shape, side, height, color="orange"):
        return world.add_body(shape, position=(x, y + side, height), color=color)

    muscle = Motor(target=0, max_force=40)
    trunk = bone(Capsule(0.17, 0.35), 0, 1.2, "firebrick")
    world.add_joint(Ball((x, y, 1.55), cone=0.6, motor=muscle), bone(Sphere(0.12), 0, 1.68), trunk)
    for side in -1, 1:
        arm = bone(Capsule(0.05, 0.5), 0.25 * side, 1.15)
        thigh = bone(Capsule(0.07, 0.3), 0.11 * side, 0.68, "navy")
        shin = bone(Box(0.2, 0.13, 0.45), 0.11 * side, 0.225, "navy")
        world.add_joint(Ball((x, y + 0.25 * side, 1.45), cone=2.5), arm, trunk, friction=0.3)
        world.add_joint(Ball((x, y + 0.11 * side, 0.9), cone=1.3, motor=muscle), thigh, trunk)
        world.add_joint(Hinge((x, y + 0.11 * side, 0.46), Y, (0, 2.3), muscle), shin, thigh)


def add_level(world):
    """A valley with a flight of stairs, a wall of crates, and ragdolls behind it."""
    x, y = np.indices((61, 41)) * 2.0 - [[[30]], [[40]]]
    hills = np.clip(np.hypot((x - 30) / 1.6, y) - 22, 0, None) * (0.3 + 0.1 * np.sin(x / 4) * np.cos(y / 5))
    world.add_body(jostle.HeightField(hills, 2), position=(-30, -40, 0), friction=1, color="darkseagreen")
    for i in range(4):
        stair = Box(5 - i, 3, 0.2)
        world.add_body(stair, position=(4, 0, 0.1 + 0.2 * i), motion="static", color="silver")
    places = [(30, 0.82 * (i - 4.5 + row / 2), 0.4 + 0.8 * row) for row in range(4) for i in range(10 - row)]
    world.add_bodies(
        Box(0.8, 0.8, 0.8),
        position=places,
        mass=8,
        color=np.resize(["burlywood", "peru", "tan"], len(places)),
    )
    for i in range(5):
        add_ragdoll(world, 36 + i % 2, i - 2)


class Game:
    def __init__(self):
        self.world = world = jostle.World(sleep=True)
        add_level(world)
        self.hero = jostle.Character(world, position=(-2, 0, 0), color="royalblue")
        shape = jostle.Compound(
            [jostle.Part(Box(4, 1.6, 0.5)), jostle.Part(Box(2, 1.4, 0.5), (-0.3, 0, 0.5))]
        )
        chassis = world.add_body(shape, position=(12, 0, 0.6), mass=1200, color="crimson")
        corners = [(x, y, -0.25) for x in (1.3, -1.3) for y in (0.85, -0.85)]
        self.car = world.add_vehicle(chassis, jostle.Wheel(corners, 0.35, steers=[1, 1, 0, 0], drives=1))
        self.history = deque(maxlen=3600)
        self.keys = set()

    @property
    def is_driving(self):
        return self.hero.body.layer == 0  # On no layer, nothing collides with the hero.

    @property
    def player(self):
        return self.car.chassis if self.is_driving else self.hero.body

    def use_door(self):
        chassis = self.car.chassis
        if self.is_driving:
            self.hero.position = (chassis.matrix @ (0, 1.5, 0, 1))[:3]
            self.hero.body.layer = 1
            self.car.drive(brake=1)
        elif np.linalg.norm(self.hero.position - chassis.position) < 3.5:
            self.hero.body.layer = 0

    def control(self):
        """Keep the moment before a step, and act on the keys."""
        self.history.append(self.world.snapshot())
        up, down, left, right, space, _ = (key in self.keys for key in KEYS)
        if self.is_driving:
            self.car.drive(throttle=up - down, steer=0.4 * (left - right), brake=float(space))
        else:
            self.hero.move((4 * (up - down), 4 * (left - right), 0), jump=5 * space)

    def update(self, seconds):
        """Play or rewind for a frame, and return where to draw between the last two steps."""
        if "r" not in self.keys:
            return self.world.advance(seconds, before_step=self.control)
        until = self.world.time - seconds
        while self.history and self.world.time > until:
            self.world.restore(self.history.pop())
        return 1


class Window(ShowBase):
    def __init__(self, game, **options):
        super().__init__(**options)
        self.game = game
        self.set_background_color(0.6, 0.75, 0.9)
        self.camLens.set_fov(65)
        self.camera.set_pos(-10, -3, 5)
        OnscreenText(__doc__.splitlines()[2], pos=(0, 0.93), scale=0.05)
        self.bodies = [self.model(body.shape, body.color) for body in game.world.bodies]
        self.wheels = [self.model(jostle.Cylinder(0.35, 0.25), (0.1, 0.1, 0.1), pitch=90) for _ in range(4)]
        for key in KEYS:
            self.accept(key, game.keys.add, [key])
            self.accept(f"{key}-up", game.keys.discard, [key])
        self.accept("e", game.use_door)
        self.accept("escape", sys.exit)
        self.disable_mouse()
        self.task_mgr.add(self.frame)

    def model(self, shape, color, pitch=0):
        """A node that draws a shape, with each face shaded by how it faces the sun."""
        vertices, faces = jostle.tessellate(shape, detail=2)
        a, b, c = vertices[faces.T]
        normals = np.cross(b - a, c - a)
        light = 0.7 + 0.3 * normals @ (-0.4, -0.3, 0.87) / np.linalg.norm(normals, axis=1)
        data = panda.GeomVertexData("", panda.GeomVertexFormat.get_v3c4(), panda.Geom.UH_static)
        point_writer, color_writer = (panda.GeomVertexWriter(data, name) for name in ("vertex", "color"))
        for point, shade in zip(vertices[faces.ravel()], light.repeat(3), strict=True):
            point_writer.add_data3(*point)
            color_writer.add_data4(*np.multiply(color, shade), 1)
        triangles, geom, node = (
            panda.GeomTriangles(panda.Geom.UH_static),
            panda.Geom(data),
            panda.GeomNode(""),
        )
        triangles.add_next_vertices(faces.size)
        geom.add_primitive(triangles)
        node.add_geom(geom, panda.RenderState.make(panda.ColorAttrib.make_vertex()))
        holder = self.render.attach_new_node("")
        holder.attach_new_node(node).set_p(pitch)
        return holder

    def frame(self, task):
        game, seconds = self.game, self.clock.dt
        alpha = game.update(seconds)
        wheels = game.car.chassis.interpolated(alpha).matrix @ game.car.wheels.local_matrix
        matrices = *game.world.bodies.interpolated(alpha).matrix, *wheels
        for node, matrix in zip(self.bodies + self.wheels, matrices, strict=True):
            node.set_mat(panda.Mat4(*matrix.T.flat))
        hero = self.bodies[game.hero.body.id]
        hero.hide() if game.is_driving else hero.show()

        pose = game.player.interpolated(alpha)
        wanted = panda.Point3(*(pose.matrix @ (-8, -2, 0, 1))[:2], pose.position[2] + 3.5)
        self.camera.set_pos(wanted + (self.camera.get_pos() - wanted) * np.exp(-5 * seconds))
        self.camera.look_at(*(pose.position + np.array([0, 0, 1])))
        return task.cont


if __name__ == "__main__":
    Window(Game()).run()
