"""Scenes that are held together by joints."""

import math

import numpy as np

from jostle.checks import Floats
from jostle.demos.common import series, world_with_floor
from jostle.shapes import Box, Capsule, Compound, Part, Sphere
from jostle.world import Ball, Body, Distance, Hinge, Motor, World

_UNIT_X, _UNIT_Y, _UNIT_Z = np.eye(3)
_ALONG_Y = (1, 0, 0, 1)  # turns a round shape's axis from Z


def door() -> World:
    """A ball pushes a door open, and its closer shuts it again."""
    world = world_with_floor()
    world.add_bodies(
        [Box(1.5, 0.15, 2.1), Box(1.5, 0.15, 2.1), Box(4.1, 0.15, 0.4)],
        position=[(-0.8, 0, 1.05), (1.8, 0, 1.05), (0.5, 0, 2.3)],
        motion="static",
        name=["left wall", "right wall", "lintel"],
    )
    leaf = world.add_body(Box(0.95, 0.05, 2), position=(0.5, 0, 1.04), mass=20, name="door", color="peru")
    closer = Motor(target=0, stiffness=25)
    world.add_joint(Hinge((0.025, 0, 1), _UNIT_Z, (0, math.pi / 2), closer), leaf, name="hinge")
    world.add_body(
        Sphere(0.25),
        position=(0.65, -3, 0.25),
        velocity=7 * _UNIT_Y,
        mass=40,
        linear_damping=0.7,
        name="ball",
        color="teal",
    )
    return world


def bridge(planks: int = 20) -> World:
    """Crates land on a bridge of planks, which hangs by ropes between two cliffs."""
    world = world_with_floor()
    half = 0.25 * planks
    cliffs = [(side * (half + 1.05), 0, 2) for side in (-1, 1)]
    west, east = world.add_bodies(
        Box(2, 3, 4), position=cliffs, motion="static", name=["west cliff", "east cliff"]
    )
    gaps = np.array([(0.5 * i - half, 0, 4) for i in range(planks + 1)])
    deck = world.add_bodies(
        Box(0.4, 1.6, 0.08),
        position=gaps[:-1] + 0.25 * _UNIT_X,
        mass=15,
        friction=0.8,
        **series("plank", planks),
    )
    deck.set(linear_damping=0.5, angular_damping=0.5)
    for side in -0.7 * _UNIT_Y, 0.7 * _UNIT_Y:
        ropes = Distance(gaps + side - 0.05 * _UNIT_X, gaps + side + 0.05 * _UNIT_X, (0, 0.11))
        world.add_joints(ropes, [west, *deck], [*deck, east], collide=True)
    places = [(1.2 * (i - 1), 0, 4.4 + 0.3 * i) for i in range(3)]
    world.add_bodies(Box(0.7, 0.7, 0.7), position=places, mass=30, **series("crate", 3))
    return world


def ragdolls(count: int = 4) -> World:
    """Ragdolls tumble down a flight of stairs."""
    world, steps = world_with_floor(), 14
    world.add_bodies(
        [Box(0.3, 1.2 * count + 1, 0.25 * (steps - i)) for i in range(steps)],
        position=[(0.3 * i, 0, 0.125 * (steps - i)) for i in range(steps)],
        motion="static",
        friction=0.3,
        name=[f"stair {i}" for i in range(steps)],
    )
    for i, color in enumerate(series("ragdoll", count)["color"]):
        feet = np.array([0, 1.2 * (i - (count - 1) / 2), 0.25 * steps + 0.05 + 0.2 * i])
        _ragdoll(world, f"ragdoll {i}", feet, color, shove=(1 + 0.3 * i) * _UNIT_X)
    return world


def _ragdoll(world: World, who: str, feet: Floats, color: Floats, shove: Floats) -> None:
    """A figure of 1.8 m that faces along X, with its chest moving at `shove` (m/s)."""

    def part(name: str, y: float, bottom: float, top: float, radius: float) -> Body:
        length = top - bottom - 2 * radius
        return world.add_body(
            Capsule(radius, length) if length > 0.001 else Sphere(radius),
            position=feet + y * _UNIT_Y + (bottom + top) / 2 * _UNIT_Z,
            velocity=shove * bottom,
            name=f"{who} {name}",
            color=color,
            friction=0.3,
        )

    def socket(a: Body, b: Body, y: float, z: float, cone: float) -> None:
        world.add_joint(
            Ball(feet + y * _UNIT_Y + z * _UNIT_Z, cone=cone, twist=(-0.5, 0.5)), a, b, friction=0.5
        )

    pelvis, chest = part("pelvis", 0, 0.88, 1.16, 0.14), part("chest", 0, 1.14, 1.54, 0.15)
    socket(chest, pelvis, 0, 1.15, cone=0.5)
    socket(part("head", 0, 1.56, 1.8, 0.12), chest, 0, 1.55, cone=0.6)
    for side, sign in ("left", 1), ("right", -1):
        limbs = (
            ("thigh", "shin", pelvis, sign * 0.1, (0, 0.47, 0.92), 0.07, 1.2, (0, 2.3)),
            ("arm", "forearm", chest, sign * 0.23, (0.85, 1.17, 1.48), 0.05, 2.0, (-2.4, 0)),
        )
        for upper_name, lower_name, trunk, y, (tip, middle, root), radius, cone, bend in limbs:
            upper = part(f"{side} {upper_name}", y, middle, root, radius)
            lower = part(f"{side} {lower_name}", y, tip, middle, radius)
            socket(upper, trunk, y, root, cone)
            world.add_joint(
                Hinge(feet + y * _UNIT_Y + middle * _UNIT_Z, _UNIT_Y, bend), lower, upper, friction=0.5
            )


def flatland() -> World:
    """A 2D scene, made with `lock`: balls and boxes pour over a paddle wheel."""
    world, flat = world_with_floor(), "y rx rz"
    walls = [(-4, 0, 1.5), (4, 0, 1.5)]
    world.add_bodies(Box(0.3, 1, 3), position=walls, motion="static", name=["left wall", "right wall"])
    cross = Compound([Part(Box(3, 1, 0.15)), Part(Box(0.15, 1, 3))])
    wheel = world.add_body(cross, position=(0, 0, 3), lock=flat, name="wheel", color="dimgray")
    world.add_joint(Hinge(wheel.position, _UNIT_Y, motor=Motor(velocity=1)), wheel, name="axle")
    places = [(0.6 * (i % 6) - 1.5 + 0.1 * (i // 6 % 2), 0, 5 + 0.6 * (i // 6)) for i in range(48)]
    shapes = [Sphere(0.22), Box(0.4, 0.4, 0.4), Capsule(0.14, 0.25), Box(0.5, 0.4, 0.25)] * 12
    world.add_bodies(shapes, position=places, lock=flat, **series("piece", 48))
    return world
