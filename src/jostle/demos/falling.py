"""Scenes in which things are dropped."""

import numpy as np

from jostle.demos.common import lattice, series, tumbled, world_with_floor
from jostle.shapes import Box, Capsule, Compound, Cone, Cylinder, HeightField, Hull, Mesh, Part, Shape, Sphere
from jostle.world import World


def pile(layers: int = 12) -> World:
    """Boxes, balls and capsules pour into a pen."""
    world = world_with_floor()
    world.add_bodies(
        [Box(0.4, 8.4, 2.5)] * 2 + [Box(7.6, 0.4, 2.5)] * 2,
        position=[(-4, 0, 1.25), (4, 0, 1.25), (0, -4, 1.25), (0, 4, 1.25)],
        motion="static",
        name=["west wall", "east wall", "south wall", "north wall"],
        color="silver",
    )
    places, kinds = lattice((5, 5, layers), 1.1, 1), (Box(0.6, 0.6, 0.6), Sphere(0.35), Capsule(0.22, 0.6))
    count = len(places)
    world.add_bodies(
        [kinds[i % 3] for i in range(count)],
        position=places,
        rotation=tumbled(count),
        **series("piece", count),
    )
    return world


def shapes() -> World:
    """Every kind of solid tumbles into a bowl of triangles."""
    world = world_with_floor()
    corners = np.array([(1, 1), (-1, 1), (-1, -1), (1, -1)])
    vertices = [(*corner * reach, height) for reach, height in ((2, 0.1), (5, 3.5)) for corner in corners]
    sides = [
        face for i in range(4) for face in ((i, i + 4, (i + 1) % 4), ((i + 1) % 4, i + 4, (i + 1) % 4 + 4))
    ]
    world.add_body(
        Mesh(vertices, [(0, 1, 2), (0, 2, 3), *sides]), motion="static", name="bowl", color="silver"
    )

    weights = [Part(Sphere(0.25), position=(0, 0, z)) for z in (-0.45, 0.45)]
    kinds: dict[str, tuple[Shape, str]] = {
        "sphere": (Sphere(0.45), "tomato"),
        "box": (Box(0.9, 0.7, 0.5), "orange"),
        "capsule": (Capsule(0.28, 0.7), "gold"),
        "cylinder": (Cylinder(0.42, 0.6), "mediumseagreen"),
        "cone": (Cone(0.45, 0.9), "teal"),
        "hull": (Hull(np.vstack([np.eye(3), -np.eye(3)]) * 0.6), "royalblue"),
        "compound": (Compound([Capsule(0.08, 0.9), *weights]), "orchid"),
    }
    places = lattice((3, 3, len(kinds)), 1.4, 2).reshape(len(kinds), 9, 3)
    for layer, (name, (shape, color)) in zip(places, kinds.items(), strict=True):
        names = series(name, 9)["name"]
        world.add_bodies(shape, position=layer, rotation=tumbled(9), name=names, color=color)
    return world


def bounce() -> World:
    """Eleven balls drop 4 m, with a restitution from 0 to 1."""
    world = world_with_floor()
    places = lattice((11, 1, 1), 1.0, 4.4)
    world.add_bodies(Sphere(0.4), position=places, restitution=np.arange(11) / 10, **series("ball", 11))
    return world


def hills() -> World:
    """Balls roll down a height field, and gather in its hollows."""
    world = World()
    x, y = np.indices((49, 49)) * 0.5 - 12
    ridge_x, ridge_y = (np.abs(along % 8 - 4) / 4 for along in (x, y))
    bumps = ridge_x * ridge_x * (3 - 2 * ridge_x) + ridge_y * ridge_y * (3 - 2 * ridge_y)  # smoothstep
    heights = (x * x + y * y) / 50 + 0.9 * bumps
    world.add_body(HeightField(heights, 0.5), position=(-12, -12, 0), name="land", color="darkseagreen")
    places = lattice((12, 12, 1), 1.3, 6)
    world.add_bodies(Sphere(0.35), position=places, angular_damping=1, **series("ball", len(places)))
    return world
