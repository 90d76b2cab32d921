"""The scenes. Each `checks` yields (a fault, whether the run is free of it), and a fault voids the time."""

import math

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.suite.layout import DT, Joint, Scene, shape

CUBE, BALL, PILL = shape("Box", 1, 1, 1), shape("Sphere", 0.5), shape("Capsule", 0.3, 0.6)


def lattice(count, spacing, layers=1):
    """So many points about the Z axis, filling square layers from z = 0 up; and the square's width."""
    side = math.ceil(math.sqrt(count / layers))
    z, y, x = np.unravel_index(np.arange(count), (layers, side, side))
    return np.column_stack([x - (side - 1) / 2, y - (side - 1) / 2, z]) * spacing, side * spacing


def up(height):
    return np.array([0, 0, height])


def add_floor(scene, width):
    scene.static.add([shape("Box", width + 20, width + 20, 2)], up(-1))


def tumbled(scene, count):
    quaternions = scene.random.normal(size=(count, 4))
    return quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)


def mean_speed(engine):
    before = engine.positions()
    engine.step()
    return np.linalg.norm(engine.positions() - before, axis=1).mean() / DT


class Pyramid(Scene):
    """A triangular wall of 1,275 cubes. One more cube is dropped beside it, to show that time passed."""

    rounds = 270

    def fill(self, scale):
        self.raise_walls(1, max(2, round(50 * math.sqrt(scale))))

    def raise_walls(self, count, base):
        wall = np.array(
            [(i + (row - base) / 2, 0, row + 0.5) for row in range(base) for i in range(base - row)]
        )
        sites, width = lattice(count, base + 2)
        add_floor(self, width)
        self.moving.add([CUBE], sites[:, None] + wall)
        self.moving.add([CUBE], (width / 2 + 3, 0, 3))
        self.height = base

    def checks(self, engine):
        moved = np.abs(engine.positions() - self.moving.positions)
        yield "cubes slid", moved[:-1, :2].max() < 0.5
        yield "cubes sank", moved[:-1, 2].max() < 0.05 * self.height
        yield "the dropped cube did not land", abs(moved[-1, 2] - 2.5) < 0.2


class Pyramids(Pyramid):
    """91 walls of 55 cubes."""

    rounds = 120

    def fill(self, scale):
        self.raise_walls(math.ceil(91 * scale), 10)


class Pile(Scene):
    """5,000 spheres, cubes and capsules dropped into a bin."""

    warm_up, rounds = 120, 120
    MEAN_VOLUME = (math.pi / 6 + 0.7**3 + math.pi * 0.3**2 * (0.6 + 0.4)) / 3

    def fill(self, scale):
        count = max(200, round(5000 * scale))
        places, self.width = lattice(count, 1.3, layers=10)
        add_floor(self, self.width)
        reach, length = self.width / 2 + 0.5, self.width + 2
        self.static.add([shape("Box", 1, length, 20)], [(reach, 0, 10), (-reach, 0, 10)])
        self.static.add([shape("Box", length, 1, 20)], [(0, reach, 10), (0, -reach, 10)])
        places += up(0.7) + self.random.uniform(-0.03, 0.03, places.shape)
        self.moving.add([BALL, shape("Box", 0.7, 0.7, 0.7), PILL], places, tumbled(self, count))

    def checks(self, engine):
        now = engine.positions()
        yield "bodies escaped", np.abs(now[:, :2]).max() < self.width / 2 and now[:, 2].min() > 0
        packing = len(now) * self.MEAN_VOLUME / (self.width**2 * 2 * now[:, 2].mean())
        yield f"packed to {packing:.2f}", 0.3 < packing < 0.72
        yield "it did not settle", mean_speed(engine) < 1


class Hulls(Scene):
    """1,000 different hulls dropped on a hilly mesh."""

    warm_up, rounds = 60, 180

    @staticmethod
    def ground(points):
        return 0.4 * np.sin(points[:, 0] / 2) * np.sin(points[:, 1] / 2.5)

    def fill(self, scale):
        count = math.ceil(1000 * scale)
        places, width = lattice(count, 1.6, layers=3)
        side = math.ceil(width) + 30
        vertices = lattice(side**2, 1.0)[0]
        vertices[:, 2] = self.ground(vertices)
        corners = np.arange(side**2).reshape(side, side)[:-1, :-1].reshape(-1, 1)
        faces = (corners + np.array([0, 1, side + 1, 0, side + 1, side])).reshape(-1, 3)
        self.static.add([shape("Mesh", vertices.astype(np.float32), faces.astype(np.int32))], up(0))
        points = self.random.normal(size=(count, 16, 3))
        points *= self.random.uniform(0.4, 0.7, (count, 1, 3)) / np.linalg.norm(points, axis=2, keepdims=True)
        points -= points.mean(axis=1, keepdims=True)
        self.moving.add([shape("Hull", cloud) for cloud in points.astype(np.float32)], places + up(1.4))

    def checks(self, engine):
        now = engine.positions()
        heights = now[:, 2] - self.ground(now)
        yield "hulls fell through", heights.min() > 0
        yield "hulls did not land", heights.mean() < 1.5
        yield "it did not settle", mean_speed(engine) < 1


class Net(Scene):
    """60 × 60 spheres, each joined to its neighbors, hung by one edge and let go at a slant."""

    def fill(self, scale):
        side = max(4, round(60 * math.sqrt(scale)))
        rows, columns = np.divmod(np.arange(side**2), side)
        across, down = np.array([0.5, 0, 0]), 0.5 * np.array([0, math.sin(0.5), -math.cos(0.5)])
        places = columns[:, None] * across + rows[:, None] * down
        self.static.add([CUBE], up(5))
        self.moving.add([shape("Sphere", 0.2)], places)
        for i, place in enumerate(places):
            self.joints.append(Joint(i - side if rows[i] else None, i, place - down / 2))
            if columns[i]:
                self.joints.append(Joint(i - 1, i, place - across / 2))

    def checks(self, engine):
        yield "it did not swing", np.abs(engine.positions() - self.moving.positions).max() > 0.1
        yield "joints came apart", self.widest_joint(engine) < 0.25


class Ragdolls(Scene):
    """100 figures of 11 capsules, 5 ball joints and 5 limited hinges, dropped at a tilt."""

    warm_up, rounds = 60, 180
    # The parent, the radius, where it starts (its joint) and ends as (x, z), and a hinge's limits.
    LIMBS = (
        (None, 0.11, (0, 0.9), (0, 1.18), None),
        (0, 0.13, (0, 1.18), (0, 1.56), (-0.5, 0.5)),
        (1, 0.09, (0, 1.56), (0, 1.82), None),
        (1, 0.05, (0.16, 1.45), (0.46, 1.45), None),
        (3, 0.04, (0.46, 1.45), (0.76, 1.45), (0, 2.2)),
        (1, 0.05, (-0.16, 1.45), (-0.46, 1.45), None),
        (5, 0.04, (-0.46, 1.45), (-0.76, 1.45), (-2.2, 0)),
        (0, 0.07, (0.1, 0.9), (0.1, 0.45), None),
        (7, 0.06, (0.1, 0.45), (0.1, 0), (0, 2.2)),
        (0, 0.07, (-0.1, 0.9), (-0.1, 0.45), None),
        (9, 0.06, (-0.1, 0.45), (-0.1, 0), (0, 2.2)),
    )

    def fill(self, scale):
        sites, width = lattice(math.ceil(100 * scale), 2.5)
        add_floor(self, width)
        for site in sites + up(0.6):
            pose = Rotation.from_euler("xz", self.random.uniform((0.3, 0), (1, 2 * math.pi)))
            first = len(self.moving)
            for parent, radius, (x0, z0), (x1, z1), limits in self.LIMBS:
                start, end = site + pose.apply([(x0, 0, z0), (x1, 0, z1)])
                if parent is not None:
                    axis = pose.apply((1, 0, 0) if x0 == x1 else (0, 0, 1))
                    self.joints.append(Joint(first + parent, len(self.moving), start, tuple(axis), limits))
                capsule = shape("Capsule", radius, math.hypot(x1 - x0, z1 - z0) - 2 * radius - 0.04)
                lie = Rotation.from_euler("y", math.atan2(x1 - x0, z1 - z0))
                self.moving.add([capsule], (start + end) / 2, (pose * lie).as_quat())

    def checks(self, engine):
        heights = engine.positions()[:, 2]
        yield "not all on the ground", heights.min() > 0 and heights.max() < 1
        yield "joints came apart", self.widest_joint(engine) < 0.05


class City(Scene):
    """500 bodies among 50,000 static houses, ten of which are moved before each step."""

    MOVED = 10

    def fill(self, scale):
        lots, width = lattice(math.ceil(50_000 * scale), 4.0)
        add_floor(self, width)
        self.static.add([shape("Box", 2, 2, 4)], lots + up(2))
        streets = self.random.choice(lots, math.ceil(500 * scale), replace=False) + np.array([2, 2, 1])
        self.moving.add([CUBE, BALL], streets)
        houses = [
            self.random.choice(len(lots), self.MOVED, replace=False)
            for _ in range(self.warm_up + self.rounds)
        ]
        self.moves = [(some + 1, lots[some] + up(10 + turn / 10)) for turn, some in enumerate(houses)]

    def work(self, engine):
        self.last_move = self.moves.pop(0)
        engine.move_statics(*self.last_move)
        engine.step()

    def checks(self, engine):
        yield "bodies are not on the ground", np.abs(engine.positions()[:, 2] - 0.5).max() < 0.1
        above = (self.last_move[1] + up(5)).astype(np.float32)
        distances = engine.cast_rays(above, np.tile(np.float32(up(-1)), (len(above), 1)), 10)
        yield "rays miss the moved houses", np.abs(distances - 3).max() < 0.05


class Tiny(Scene):
    """Ten bodies on a floor, where the cost of a call is everything."""

    warm_up, rounds = 100, 3000

    def fill(self, scale):
        places, width = lattice(max(10, round(10 * scale)), 2.0)
        add_floor(self, width)
        self.moving.add([CUBE, BALL], places + up(0.6))

    def checks(self, engine):
        yield "bodies are not on the ground", np.abs(engine.positions()[:, 2] - 0.5).max() < 0.05


class Rays(Scene):
    """A batch of 100,000 rays, 50 m long, into a cloud of 10,000 static spheres and cubes."""

    warm_up, rounds = 1, 10
    REACH, CHECKED = 50, 200

    def fill(self, scale):
        count, rays = math.ceil(10_000 * scale), math.ceil(100_000 * min(scale, 1))
        half = 2 * count ** (1 / 3)
        self.static.add([BALL, CUBE], self.random.uniform(-half, half, (count, 3)))
        self.origins = self.random.uniform(-half, half, (rays, 3)).astype(np.float32)
        directions = self.random.normal(size=(rays, 3))
        self.directions = (directions / np.linalg.norm(directions, axis=1, keepdims=True)).astype(np.float32)
        self.distances = None

    def work(self, engine):
        if self.distances is None:
            engine.step()  # some engines build their tree only then
        self.distances = engine.cast_rays(self.origins, self.directions, self.REACH)

    def brute_force(self, origin, direction):
        """The distance to the nearest surface: 0 from inside, and inf for a miss."""
        balls, cubes = self.static.positions[::2] - origin, self.static.positions[1::2] - origin
        along = balls @ direction
        room = 0.25 - (balls**2).sum(axis=1) + along**2
        along, half_chord = along[room > 0], np.sqrt(room[room > 0])
        slabs = np.sort([(cubes - 0.5) / direction, (cubes + 0.5) / direction], axis=0)
        enter = np.concatenate([along - half_chord, slabs[0].max(axis=1)]).clip(0)
        leave = np.concatenate([along + half_chord, slabs[1].min(axis=1)])
        return enter[(enter <= leave) & (enter <= self.REACH)].min(initial=np.inf)

    def checks(self, engine):
        truth = np.array([self.brute_force(self.origins[i], self.directions[i]) for i in range(self.CHECKED)])
        right = np.isclose(self.distances[: self.CHECKED], truth, rtol=0, atol=0.02)
        yield "rays disagree with brute force", right[truth > 0].mean() >= 0.98  # engines differ from inside


SCENES = {
    scene.__name__.lower(): scene
    for scene in (Pyramid, Pyramids, Pile, Hulls, Net, Ragdolls, City, Tiny, Rays)
}
