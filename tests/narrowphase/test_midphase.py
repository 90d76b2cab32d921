"""The midphase drops no leaves that touch. Brute force makes a body of each leaf."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle import Box, Capsule, Compound, Cone, Cylinder, Hull, Mesh, Part, Sphere, World

ZERO, FAR_AWAY = (0, 0, 0), (3000, -2000, 500)


def random_leaves(rng, count):
    """Shapes, with their places and rotations in a compound."""
    hull = Hull(rng.uniform(0, 0.5, (9, 3)))
    shapes = Sphere(0.3), Box(0.7, 0.3, 0.1), Capsule(0.1, 0.7), Cylinder(0.3, 0.2), Cone(0.3, 0.5), hull
    return [
        (shapes[rng.integers(6)], rng.uniform(-0.7, 0.7, 3), Rotation.random(rng=rng)) for _ in range(count)
    ]


def sensed(world, owners):
    """The owners of each trigger and of each body that overlaps it."""
    world.step()
    return {(owners[trigger], owners[body]) for trigger, body in world.events.entered}


@pytest.mark.parametrize("origin", [ZERO, FAR_AWAY], ids=["near", "far"])
@pytest.mark.parametrize("seed", range(3))
def test_compounds_meet_wherever_their_parts_do_as_bodies(seed, origin):
    rng, whole, apart, owners = np.random.default_rng(seed), World(gravity=ZERO), World(gravity=ZERO), []
    for body in range(400):
        leaves, turn = random_leaves(rng, rng.integers(1, 12)), Rotation.random(rng=rng)
        place = origin + rng.uniform(0, 11, 3)
        common = {"scale": rng.uniform(0.7, 1.5), "trigger": body % 2 == 0, "group": -1 - body % 2}
        shape = Compound([Part(shape, position=at, rotation=own) for shape, at, own in leaves])
        whole.add_body(shape, position=place, rotation=turn, **common)
        for shape, at, own in leaves:
            apart.add_body(
                shape, position=place + turn.apply(at * common["scale"]), rotation=turn * own, **common
            )
            owners.append(body)
    expected = sensed(apart, owners)
    assert len(expected) > 30 and sensed(whole, range(400)) == expected


@pytest.mark.parametrize("origin", [ZERO, FAR_AWAY], ids=["near", "far"])
@pytest.mark.parametrize("seed", range(3))
def test_bodies_meet_a_mesh_wherever_they_meet_its_triangles_as_hulls(seed, origin):
    rng, whole, apart = np.random.default_rng(seed), World(gravity=ZERO), World(gravity=ZERO)
    turn, corners = (
        Rotation.random(rng=rng),
        rng.uniform(0, 5, (200, 1, 3)) + rng.uniform(-0.2, 0.2, (200, 3, 3)),
    )
    shapes, _, turns = zip(*random_leaves(rng, 2000), strict=True)
    places = origin + turn.apply(rng.uniform(0, 6.5, (2000, 3)))
    for world in whole, apart:
        world.add_bodies(shapes, position=places, rotation=Rotation.concatenate(turns), group=-1)
    ground = {"position": origin, "rotation": turn, "scale": 1.3, "motion": "static", "trigger": True}
    whole.add_body(Mesh(corners.reshape(-1, 3), np.arange(600).reshape(-1, 3)), **ground)
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    tips = corners.mean(axis=1) + 1e-4 * normals / np.linalg.norm(normals, axis=1, keepdims=True)
    apart.add_bodies([Hull([*three, tip]) for three, tip in zip(corners, tips, strict=True)], **ground)
    owners = [*range(2000), *["mesh"] * 200]
    expected = sensed(apart, owners)
    assert len(expected) > 30 and sensed(whole, owners) == expected
