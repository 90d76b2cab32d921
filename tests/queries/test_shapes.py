import numpy as np
import pytest
from scenery import CONVEX, KINDS, any_shape, convex_pieces, heights, random_filters, random_scene, unit
from scipy.spatial.transform import Rotation
from solids import Solid, gap_along, random_shape, widest_gap
from specimen import SOLIDS

from jostle import Box, Capsule, Compound, Cone, Cylinder, HeightField, Part, Plane, Sphere, World

DOWN = (0, 0, -1)
AXES = unit(np.random.default_rng(0).normal(size=(400, 3)))


def gaps_below(limit, mine, pieces, rng):
    """Lower bounds on the gap to each piece, which are close wherever they are under a limit."""
    rough = np.array([[gap_along(solid, piece.solid, AXES).max() for solid in mine] for piece in pieces])
    for i, j in np.argwhere(rough < limit):
        rough[i, j] = max(widest_gap(mine[j], pieces[i].solid, rng)[0] for _ in range(2))
    return rough.min(axis=1)


def solids_of(shape, position, rotation):
    return [solid for solid, _, _ in convex_pieces(shape, position, rotation)]


def assert_is_witness(hit, mine, pieces, center=0):
    """The point is on the part that the hit names, and the normal's plane parts that from the shape."""
    normal, point = unit(hit.normal.astype(float)), hit.point - center
    named = [piece.solid for piece in pieces if (piece.body, piece.part) == (hit.body.id, hit.part)]
    assert min(abs(solid.height(point)) for solid in named) < 2e-3
    return min(abs(gap_along(b, a, normal) - hit.distance) for a in mine for b in named)


@pytest.mark.parametrize("kind", KINDS)
def test_closest_and_overlap_match_brute_force(kind):
    rng, center = np.random.default_rng(KINDS.index(kind)), 1e7 * (KINDS.index(kind) % 2)
    world, pieces = random_scene(rng, center=center)
    for _ in range(6):
        filters, seen = random_filters(rng, world, pieces)
        shape = any_shape(kind, rng)
        position = rng.uniform(-3, 3, 3)
        rotation = Rotation.random(random_state=rng)
        mine = solids_of(shape, position, rotation)
        hit = world.closest_to_shape(shape, position + center, rotation, **filters)
        gaps = gaps_below(max(hit.distance, 0) + 0.01, mine, seen, rng)
        assert gaps.min() - 2e-3 < hit.distance < gaps.min() + 0.01
        assert assert_is_witness(hit, mine, seen, center) < 1e-3
        found = set(world.overlap(shape, position + center, rotation, **filters).ids.tolist())
        surely, maybe = (
            {p.body for p, gap in zip(seen, gaps, strict=True) if gap < most} for most in (-0.01, 1e-5)
        )
        assert surely <= found <= maybe
        if hit.distance > 0:
            assert (
                world.closest_to_shape(shape, position + center, rotation, hit.distance * 0.99, **filters)
                is None
            )


@pytest.mark.parametrize("kind", KINDS)
def test_a_cast_shape_stops_at_its_first_touch(kind):
    rng, touches = np.random.default_rng(KINDS.index(kind)), 0
    world, pieces = random_scene(rng)
    for _ in range(12):
        filters, seen = random_filters(rng, world, pieces)
        shape, rotation = any_shape(kind, rng), Rotation.random(random_state=rng)
        start = unit(rng.normal(size=3)) * 9
        way = unit(rng.uniform(-2, 2, 3) - start)
        hit = world.cast_shape(shape, start, way * 3, rotation=rotation, **filters)
        travel, end = 0, hit.distance if hit else 20
        while travel < end - 1e-3:  # nothing is passed: each stride is the distance to the nearest body
            gap = world.closest_to_shape(shape, start + way * travel, rotation, **filters).distance
            assert gap > 0
            travel += max(gap, 1e-3)
        if hit:
            mine, touches = solids_of(shape, start + way * end, rotation), touches + 1
            assert assert_is_witness(hit._replace(distance=0), mine, seen) < 1e-4
            assert min(abs(solid.height(hit.point)) for solid in mine) < 2e-3
            assert world.cast_shape(shape, start, way, end - 1e-3, rotation, **filters) is None
    assert touches > 3


@pytest.mark.parametrize("seed", range(2))
def test_closest_points_match_brute_force(seed):
    rng = np.random.default_rng(seed)
    world, pieces = random_scene(rng)
    filters, seen = random_filters(rng, world, pieces)
    points = rng.uniform(-3, 3, (40, 3))
    hits = world.closest_points(points, **filters)
    for point, distance, nearest, normal in zip(points, hits.distance, hits.point, hits.normal, strict=True):
        mine = [Solid(Sphere(1e-6), point, Rotation.identity())]
        assert gaps_below(distance + 0.01, mine, seen, rng).min() == pytest.approx(distance, abs=5e-3)
        assert np.allclose(nearest + normal * distance, point, atol=1e-5)
        hit = world.closest(point, **filters)
        assert hit.distance == distance
        assert assert_is_witness(hit, mine, seen) < 1e-4
    assert (world.closest_points(points, 0.4, **filters).hit == (hits.distance <= 0.4)).all()


@pytest.mark.parametrize("kind", CONVEX)
def test_the_distance_inside_is_the_depth(kind):
    rng, world = np.random.default_rng(2), World()
    solid = Solid(random_shape(kind, rng), np.zeros(3), Rotation.random(random_state=rng))
    world.add_body(solid.shape, rotation=solid.rotation)
    points = np.vstack([rng.uniform(-0.3, 0.3, (2000, 3)), solid.rotation.apply(np.outer([0, 0.05], DOWN))])
    points = points[heights(solid)(points) < 0]
    hits = world.closest_points(points)
    np.testing.assert_allclose(hits.distance, heights(solid)(points), atol=1e-5)
    np.testing.assert_allclose(heights(solid)(hits.point), 0, atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_overlap_bounds_takes_tight_boxes(seed):
    rng = np.random.default_rng(seed)
    world, pieces = random_scene(rng, 36)
    for _ in range(30):
        filters, seen = random_filters(rng, world, pieces)
        ends = np.full((36, 2, 3), -np.inf)
        for piece in seen:
            reach = piece.solid.extent(np.array([-np.eye(3), np.eye(3)]))
            ends[piece.body] = np.maximum(ends[piece.body], reach)
        low, high = np.sort(rng.uniform(-3, 3, (2, 3)), axis=0)
        expected = np.flatnonzero(((-ends[:, 0] <= high) & (ends[:, 1] >= low)).all(axis=1))
        assert world.overlap_bounds(low, high, **filters).ids.tolist() == expected.tolist()
    assert world.overlap_bounds([-np.inf] * 3, [np.inf] * 3, triggers=True) == world.bodies


@pytest.mark.parametrize(
    "ground", [Plane(), Compound([Part(Plane())]), HeightField(np.zeros((9, 9)), 1e3), Box(1e4, 1e4, 2)]
)
@pytest.mark.parametrize("shape", [Sphere(1), Box(2, 2, 2), Capsule(0.5, 1), Cylinder(1, 2), Cone(1, 2)])
def test_shapes_over_wide_ground(ground, shape):
    world = World()
    floor = world.add_body(ground, position=(-4e3, -4e3, 1 - isinstance(ground, Box)), motion="static")
    hit = world.cast_shape(shape, (-9, -9, 5), (-4, 0, -3))
    assert hit.distance == pytest.approx(5, abs=1e-6)
    assert np.allclose(hit.normal, (0, 0, 1))
    assert hit.point[2] == pytest.approx(1, abs=1e-6)
    assert world.cast_shape(shape, (-9, -9, 2.001), (1, 0, 0)) is None
    assert world.cast_shape(shape, (-9, -9, 1.9), (0, 0, 1)).distance == 0
    assert world.closest_to_shape(shape, (-9, -9, 1.9)).distance == pytest.approx(-0.1)
    assert world.closest((-9, -9, 4)).distance == pytest.approx(3)
    assert list(world.overlap(shape, (-9, -9, 1.999))) == [floor]
    assert len(world.overlap_bounds((-9, -9, 1.001), (0, 0, 2))) == 0
    assert len(world.overlap_bounds((-9, -9, 0.999), (0, 0, 2))) == 1


def test_a_plane_as_the_query():
    world = World()
    balls = world.add_bodies(Sphere(0.4), position=[(z * 100, 0, z) for z in range(50)])
    world.add_body(Plane(), position=(0, 0, -5))
    assert world.overlap(Plane(), (0, 0, 39.7)) == balls[:41]
    assert world.cast_shape(Plane(), (0, 0, -3), (0, 0, 1)).distance == pytest.approx(2.6)


def test_bad_input():
    world = World()
    with pytest.raises(TypeError, match="shape must be a shape"):
        world.overlap(None, (0, 0, 0))
    with pytest.raises(ValueError, match="direction must be other than zero"):
        world.cast_shape(Sphere(1), (0, 0, 0), (0, 0, 0))
    with pytest.raises(ValueError, match=r"points\[1\] must be finite"):
        world.closest_points([(0, 0, 0), (np.nan, 0, 0)])
    with pytest.raises(ValueError, match="high must be at least low"):
        world.overlap_bounds((0, 0, 0), (1, -1, 1))
    with pytest.raises(ValueError, match="low must be"):
        world.overlap_bounds((0, 0, np.nan), (1, 1, 1))


def test_a_cast_that_passes_a_body_does_not_hit_it_far_beyond():
    """A fast body's box is large, so the cast measures it. Rounding then makes the gap seem to close."""
    world, mesh = World(), SOLIDS["mesh"]
    ball = world.add_body(Sphere(0.3), velocity=(0, 0, 100))
    for turn in np.random.default_rng(0).integers(-2, 3, (300, 3)):
        ball.rotation = (*turn[::-1], 2)
        for x in np.arange(-4, 4) * 0.15:
            assert world.cast_shape(mesh, (x, 0, 1.2), (1, 0, 0), rotation=(*turn, 2)) is None
