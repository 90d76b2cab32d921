"""Holes in terrain, and a friction for each cell or face."""

import pickle

import numpy as np
import pytest

import jostle
from jostle import Box, Compound, HeightField, Mesh, Part, Sphere, World
from jostle.shapes.surface import triangles

DOWN = (0, 0, -1)


def as_mesh(friction, cell_size):
    """A level grid as a mesh whose faces are shuffled, and whose first face has no area."""
    vertices, faces = triangles(HeightField(np.zeros(np.add(friction.shape, 1)), cell_size))
    order = np.random.default_rng(0).permutation(len(faces))
    return Mesh(vertices, [(0, 0, 1), *faces[order]], friction=[9, *friction.repeat(2)[order]])


GROUNDS = {
    "terrain": lambda friction, size: HeightField(
        np.zeros(np.add(friction.shape, 1)), size, friction=friction
    ),
    "mesh": as_mesh,
    "part": lambda friction, size: Compound([Part(as_mesh(friction, size), friction=7, static_friction=9)]),
}


def slide(friction, ground="terrain", cell_size=1.0, start=(1, 2), speed=6, **settings):
    world = World(**settings)
    world.add_body(GROUNDS[ground](friction, cell_size), motion="static", friction_combine="multiply")
    box = world.add_body(Box(0.6, 0.6, 0.1), position=(*start, 0.05), velocity=(speed, 0, 0), friction=1)
    return world, box


@pytest.mark.parametrize("warm_start", [True, False])
@pytest.mark.parametrize("ground", GROUNDS)
def test_a_box_slides_over_ice_and_stops_on_sand(ground, warm_start):
    friction = np.where(np.indices((14, 4))[0] < 6, 0.05, 0.4)
    world, box = slide(friction, ground, start=(1, 2.5), warm_start=warm_start)
    trail = []
    while box.velocity[0] > 1:
        x, speed = box.position[0], box.velocity[0]
        world.step()
        trail.append((x, (speed - box.velocity[0]) / (9.81 * world.dt)))
    x, felt = np.transpose(trail[5:])
    assert np.allclose(felt[x < 5.6], 0.05, atol=0.002) and np.allclose(felt[x > 6.4], 0.4, atol=0.002)
    on_both = felt[abs(x - 6) < 0.25]
    assert len(on_both) > 3 and (np.diff([0.05, *on_both, 0.4]) > 0).all()


@pytest.mark.parametrize("ground", ["terrain", "mesh"])
def test_a_box_on_small_cells_feels_their_mean(ground):
    friction = np.choose(np.indices((60, 12)).sum(axis=0) % 3, [0.1, 0.3, 0.5])
    world, box = slide(friction, ground, 0.1, start=(0.5, 0.6), speed=4)
    world.step(10)
    assert np.allclose(np.sort(world.contacts.normal[:, 2]) ** 2, 1) and len(world.contacts) <= 3
    world.step(170)
    assert box.position[0] - 0.5 == pytest.approx(4**2 / (2 * 0.3 * 9.81), rel=0.2)
    assert box.position[2] == pytest.approx(0.05, abs=1e-3)


def terrain():
    holes = np.zeros((5, 4), bool)
    holes[2, 1] = True
    return HeightField(np.zeros((6, 5)), 1, holes=holes, friction=np.arange(20).reshape(5, 4) / 20)


def test_bodies_rays_and_pictures_pass_through_a_hole():
    world = World()
    land = world.add_body(terrain())
    centers = np.array([(i + 0.5, j + 0.4, 1) for i in range(5) for j in range(4)])
    hits = world.cast_rays(centers, DOWN)
    assert np.array_equal(hits.hit, ~land.shape.holes.ravel())
    assert np.array_equal(hits.part[hits.hit] // 2, np.flatnonzero(hits.hit))
    assert world.closest((2.5, 1.5, 0)).distance == pytest.approx(0.5)
    assert world.cast_shape(Sphere(0.4), (2.5, 1.5, 1), DOWN) is None
    assert len(triangles(land.shape).faces) == 38
    picture = world.render((2.5, 1.5, 5), (2.5, 1.5, 0), up=(0, 1, 0), width=33, height=33, samples=0)
    assert picture.body[16, 16] == -1 and picture.body[16, 24] == land.id
    balls = world.add_bodies(Sphere(0.3), position=centers)
    world.step(60)
    assert np.array_equal(balls.position[:, 2] < 0, land.shape.holes.ravel())


def test_they_are_saved_and_count_in_the_checksum(tmp_path):
    field, flat = terrain(), np.zeros((6, 5))
    mesh = as_mesh(np.array(field.friction), 1)
    shapes = [field, HeightField(flat, 1, holes=field.holes), HeightField(flat, 1), mesh]
    shapes += [HeightField(flat, 1, friction=field.holes * 1), Mesh(mesh.vertices, mesh.faces)]
    checksums = set()
    for shape in shapes:
        world = World()
        world.add_body(shape, motion="static")
        world.add_body(Box(0.5, 0.5, 0.5), position=(1, 1.5, 0.25), velocity=(3, 0, 0))
        checksums.add(world.checksum())
        world.save(tmp_path / "level.npz")
        twins = [world, jostle.load(tmp_path / "level.npz"), pickle.loads(pickle.dumps(world))]
        for twin in twins:
            twin.step(60)
        assert len({twin.checksum() for twin in twins}) == 1
    assert len(checksums) == len(shapes)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"holes": np.zeros((3, 3), bool)}, r"each cell, in shape \(2, 2\)"),
        ({"holes": np.ones((2, 2), bool)}, "at least one cell"),
        ({"holes": [[0, 2], [0, 0]]}, "True or False"),
        ({"friction": [0.5, 0.5]}, "each cell"),
        ({"friction": [[0, -1], [0, 0]]}, "between 0"),
        ({"friction": np.nan}, "finite"),
    ],
)
def test_bad_input(keywords, message):
    with pytest.raises(ValueError, match=message):
        HeightField(np.zeros((3, 3)), 1, **keywords)


def test_a_mesh_with_frictions_cannot_be_dynamic():
    world, mesh = World(), Mesh(*triangles(Box(1, 1, 1)), friction=np.arange(12) / 12)
    for shape in mesh, Compound([mesh]):
        with pytest.raises(ValueError, match="friction for each face"):
            world.add_body(shape, motion="dynamic")
    assert len(world.bodies) == 0
