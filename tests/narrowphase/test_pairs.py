"""Every kind of shape against every other, through the real pipeline."""

import itertools

import numpy as np
import pytest
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation
from solids import Solid, gap_along, random_shape, widest_gap

import jostle
from jostle import Box, Capsule, Compound, Cone, Cylinder, Hull, Mesh, Part, Plane, Sphere, pipeline
from jostle.constants import SLOP
from jostle.shapes.surface import triangles

KINDS = ["sphere", "capsule", "box", "cylinder", "cone", "hull"]
PAIRS = [*itertools.combinations_with_replacement(KINDS, 2), *((kind, "triangle") for kind in KINDS)]
UPRIGHT, LYING = Rotation.identity(), Rotation.from_euler("x", 90, degrees=True)
CUBE = Hull(triangles(Box(1, 1, 1)).vertices)
ALIGNED = [Sphere(0.5), Capsule(0.5, 1), Box(1, 1, 1), Cylinder(0.5, 1), Cone(0.5, 1), CUBE]
CASES, LANE_CASES = 20, 80  # the closed forms have more special cases


def contacts_of(world):
    physics = pipeline.build(world)
    return pipeline.narrowphase(physics, pipeline.broadphase(physics))


def contacts_between(*solids, offset=0.0, **settings):
    world = jostle.World(gravity=(0, 0, 0), **settings)
    for solid in solids:
        motion = "static" if isinstance(solid.shape, Mesh | Plane) else "dynamic"
        world.add_body(solid.shape, position=solid.position + offset, rotation=solid.rotation, motion=motion)
    return contacts_of(world)


def at(shape, x=0.0, y=0.0, z=0.0, rotation=UPRIGHT):
    return Solid(shape, np.array([x, y, z], float), rotation)


def is_shallow_in_face(solid, normal, gap):
    """A triangle pushes such a corner out along its own normal, even if an edge is nearer."""
    return (
        isinstance(solid.shape, Mesh)
        and -0.02 < gap < 0
        and solid.extent(normal) + solid.extent(-normal) < 1e-5
    )


def deepest(contacts):
    return contacts.depths[0, : contacts.count[0]].max()


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_random_poses_agree_with_a_search_over_all_axes(kinds):
    rng = np.random.default_rng(PAIRS.index(kinds))
    for case in range(LANE_CASES if set(kinds) <= set(KINDS[:3]) else CASES):
        a, b = (
            Solid(random_shape(k, rng), rng.normal(size=3) * 0.3, Rotation.random(rng=rng)) for k in kinds
        )
        gap, axis = widest_gap(a, b, rng)
        if case % 3:  # else wherever they fell, which is often deep
            b.position += axis * (rng.uniform(-0.005, 0.01) - gap)
        a, b = (a, b) if case % 2 else (b, a)
        gap, _ = widest_gap(a, b, rng)
        contacts = contacts_between(a, b, contact_margin=10, offset=1e5 * (case % 4 == 0))
        assert len(contacts) == 1
        normal = contacts.normal[0].astype(float)
        found = gap_along(a, b, normal)
        assert np.linalg.norm(normal) == pytest.approx(1, abs=1e-5)
        if kinds == ("box", "box") and gap > 0:
            # Of two boxes that are apart, only faces and edges give axes, and only facing parts give points.
            assert 0 < found <= -deepest(contacts) + SLOP and found > 0.5 * gap, f"case {case}"
            continue
        if not any(is_shallow_in_face(solid, normal, found) for solid in (a, b)):
            assert found >= gap - SLOP - 0.01 * max(-gap - 0.01, 0), f"case {case}: a better axis exists"
        assert -deepest(contacts) == pytest.approx(found, abs=SLOP), f"case {case}"
        points = contacts.points[0] - 1e5 * (case % 4 == 0)
        for point, depth in zip(points[: contacts.count[0]], contacts.depths[0], strict=False):
            heights = np.array([a.height(point + normal * depth / 2), b.height(point - normal * depth / 2)])
            if gap > -0.01 and abs(depth) < 0.01:  # all points belong to both; the deepest, to their surfaces
                assert (abs(heights) if depth == deepest(contacts) else heights).max() < 5 * SLOP, (
                    f"case {case}"
                )


@pytest.mark.parametrize("shapes", list(itertools.combinations_with_replacement(ALIGNED, 2)), ids=repr)
def test_aligned_and_coincident_poses(shapes):
    rng = np.random.default_rng(0)
    for place, rotation in itertools.product(
        [(0, 0, 0), (1, 0, 0), (0, 0, 1), (0.5, 0, 0.5)], [UPRIGHT, LYING]
    ):
        a, b = at(shapes[0]), at(shapes[1], *place, rotation)
        contacts, (gap, _) = contacts_between(a, b, contact_margin=1), widest_gap(a, b, rng)
        found = gap_along(a, b, contacts.normal[0].astype(float))
        assert found >= gap - SLOP - 0.02 * abs(gap), place
        assert -deepest(contacts) == pytest.approx(found, abs=SLOP), place


def sheet(size):
    return Mesh(*triangles(Plane(), plane_size=size))


@pytest.mark.parametrize("size", [0.01, 1, 100])
@pytest.mark.parametrize("floor", ["plane", "box", "hull", "mesh"])
def test_depths_are_precise_on_a_wide_tilted_floor_far_away(floor, size):
    rng = np.random.default_rng(1)
    tilt = Rotation.from_quat(Rotation.from_rotvec([0.2, -0.3, 0.1]).as_quat().astype(np.float32))
    slab = triangles(Box(1000, 1000, 2)).vertices - (0, 0, 1)
    ground = {"plane": Plane(), "box": Compound([Part(Box(1000, 1000, 2), (0, 0, -1))]), "hull": Hull(slab)}
    up = tilt.apply([0, 0, 1])
    for kind in KINDS:
        body = Solid(random_shape(kind, rng, size), tilt.apply([3.0, -2.0, 0]), Rotation.random(rng=rng))
        body.position += up * (body.extent(-up) - 1e-4)
        contacts = contacts_between(at(ground.get(floor, sheet(1000)), rotation=tilt), body, offset=6e5)
        assert contacts.normal[0] == pytest.approx(up, abs=1e-6)
        assert deepest(contacts) == pytest.approx(1e-4, abs=2e-6 + 2e-7 * size)


@pytest.mark.parametrize(
    ("upper", "count", "span"),
    [
        (at(CUBE, z=0.499), 4, 2**0.5),
        (at(Cylinder(0.3, 1), z=0.499), 4, 0.6),
        (at(Cylinder(0.3, 1), z=0.299, rotation=LYING), 2, 1),
        (at(Capsule(0.3, 1), z=0.299, rotation=LYING), 2, 1),
        (at(Cone(0.3, 1), z=0.499), 4, 0.6),
        (at(Cone(0.3, 1), z=0.499, rotation=LYING * LYING), 1, 0),
        (at(CUBE, z=0.5**0.5 - 0.001, rotation=Rotation.from_euler("x", 45, degrees=True)), 2, 1),
    ],
)
@pytest.mark.parametrize(
    "floor", [at(Plane()), at(Cylinder(5, 2), z=-1), at(sheet(10))], ids=["plane", "cap", "mesh"]
)
def test_a_manifold_spans_the_whole_contact(floor, upper, count, span):
    contacts = contacts_between(floor, upper)
    points = contacts.points[0, : contacts.count[0]]
    assert contacts.count.tolist() == [count]
    assert contacts.depths[0, :count] == pytest.approx(0.001, abs=1e-6)
    assert np.linalg.norm(points - points[:, None], axis=2).max() == pytest.approx(span, abs=1e-5)
    assert points.mean(axis=0) == pytest.approx([0, 0, -0.0005], abs=1e-5)


@pytest.mark.parametrize(("yaw", "count"), [(0, 2), (30, 1), (90, 1)])
def test_crossed_edges_give_one_point_and_parallel_edges_two(yaw, count):
    on_edge = Rotation.from_euler("x", 45, degrees=True)
    upper = at(CUBE, z=2**0.5 - 1e-5, rotation=Rotation.from_euler("z", yaw, degrees=True) * on_edge)
    assert contacts_between(at(CUBE, rotation=on_edge), upper).count.tolist() == [count]


def test_a_small_box_at_the_rim_of_a_wide_cap_has_four_points():
    for angle in np.linspace(0, 0.4, 5):
        small = at(Box(0.1, 0.1, 0.1), 9.9 * np.cos(angle), 9.9 * np.sin(angle), 0.549)
        assert contacts_between(at(Cylinder(10, 1)), small).count.tolist() == [4]


def test_scale_is_the_same_as_a_larger_shape():
    def depths(size, scale):
        world, rng = jostle.World(contact_margin=1), np.random.default_rng(2)
        rock = Hull(rng.normal(size=(20, 3)) * 0.3 * size)
        parts = [Part(rock, (size, 0, 0)), Part(Cone(size / 2, size), (-size, 0, 0), LYING)]
        world.add_body(jostle.HeightField(rng.normal(size=(6, 6)) * 0.1 * size, size), scale=scale)
        world.add_body(Compound(parts), position=(5, 5, 1), scale=scale)
        return contacts_of(world).depths

    assert len(depths(2, 1)) >= 2
    assert depths(1, 2) == pytest.approx(depths(2, 1), abs=1e-5)


def test_no_part_is_dropped_however_many_touch():
    world = jostle.World()
    world.add_body(
        Compound([Part(Sphere(0.04), (x / 10, y / 10, 0)) for x in range(30) for y in range(30)]),
        motion="static",
    )
    world.add_body(Box(4, 4, 1), position=(1.5, 1.5, 0.539))
    contacts = contacts_of(world)
    assert sorted(contacts.part_a) == list(range(900))
    assert contacts.depths[:, 0] == pytest.approx(0.001, abs=1e-6)


def test_parts_have_their_own_filters_and_triggers():
    world = jostle.World()
    world.add_body(Compound([Part(Plane(), layer=2), Part(sheet(20), (0, 0, -5))]), motion="static")
    choices = [{}, {"mask": 1}, {"trigger": True}, {"mask": 2}]
    world.add_body(Compound([Part(Sphere(0.5), (x, 0, 0.5), **own) for x, own in enumerate(choices)]))
    contacts = contacts_of(world)
    assert sorted(zip(contacts.part_a, contacts.part_b, strict=True)) == [(0, 0), (0, 3)]


def test_many_small_hulls_at_mixed_scales_have_the_depth_that_qhull_finds():
    rng, count = np.random.default_rng(3), 150
    world, expected = jostle.World(gravity=(0, 0, 0)), []
    for i in range(count):
        clouds = [
            rng.integers(-2, 3, (12, 3)) / 4 if i % 2 else rng.normal(size=(12, 3)) / 3 for _ in range(2)
        ]
        scales, turns = rng.uniform(0.5, 2, 2), Rotation.random(2, rng=rng) if i % 3 else Rotation.identity(2)
        places = np.array([np.zeros(3), rng.normal(size=3) * 0.4])
        a, b = (turns[k].apply(clouds[k]) * scales[k] + places[k] for k in range(2))
        expected.append(-ConvexHull((a[:, None] - b).reshape(-1, 3)).equations[:, 3].max())
        world.add_bodies(list(map(Hull, clouds)), position=places + 20 * i, rotation=turns, scale=scales)
    contacts, found = contacts_of(world), np.full(count, -np.inf)
    found[contacts.a // 2] = contacts.depths.max(axis=1)
    overlapping = np.array(expected) > 0
    assert overlapping.sum() > count / 2 and (found[~overlapping] <= 0).all()
    assert found[overlapping] == pytest.approx(np.array(expected)[overlapping], abs=SLOP)
