"""Many characters, and characters as state: rewound, saved, copied and in a batch."""

import copy
import gc
import pickle
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from walking import block, on_a_floor, run

import jostle
from jostle import Batch, Box, Character, Characters, Plane, Sphere, World


def ring(count, radius, z=0):
    angles = np.arange(count) * 2 * np.pi / count
    return np.stack([radius * np.cos(angles), radius * np.sin(angles), np.full(count, z)], axis=1)


@pytest.mark.parametrize("ground_speed", [0, 20])
@pytest.mark.parametrize("speed", [1, 12])
def test_a_crowd_that_converges_never_overlaps(speed, ground_speed):
    world = World()
    floor = world.add_body(
        Box(40, 40, 1), position=(0, 0, -0.5), motion="kinematic", velocity=(ground_speed, 0, 0)
    )
    crowd = Characters(world, np.vstack([ring(12, 1.5), ring(24, 3)]))
    for _ in range(150):
        inward = floor.position - crowd.position
        crowd.move(speed * inward / np.linalg.norm(inward, axis=1, keepdims=True))
        world.step()
        assert pdist(crowd.position[:, :2]).min() > 0.6
    assert np.linalg.norm(inward, axis=1).max() < 2.6 and crowd.on_ground.all()


@pytest.mark.parametrize("order", [range(5), range(4, -1, -1), (2, 0, 4, 1, 3)])
def test_a_conveyor_queues_them_up_at_a_wall(order):
    world = World()
    world.add_body(Plane(), surface_velocity=(2, 0, 0))
    block(world, (3, -9, 0), (4, 9, 3))
    trail = run(world, Characters(world, [(-0.8 * i, 0, 0) for i in order]), (0, 0, 0), 200)
    assert min(pdist(places).min() for places in trail) > 0.6 - 2 / 60
    assert np.allclose(trail[-10:, :, 0], 2.69 - 0.61 * np.array(order), atol=2e-3)


def test_characters_that_start_in_one_place_part():
    world, _ = on_a_floor()
    Characters(world, np.zeros((20, 3)))
    end = run(world, world.characters, (0, 0, 0), 30)[-1]
    assert pdist(end[:, :2]).min() > 0.6 and abs(end[:, 2]).max() < 1e-3


def test_a_thin_one_does_not_push_a_stout_one_and_a_queue_keeps_its_pace():
    world, stout = on_a_floor(radius=0.8)
    thin = Character(world, (-2, 0, 0), radius=0.1)
    queue = Characters(world, [(-0.62 * i, 5, 0) for i in range(5)])
    start = queue.position
    for _ in range(90):
        thin.move((2, 0, 0))
        stout.move()
        queue.move((4, 0, 0))
        world.step()
    assert np.allclose(stout.position, 0, atol=1e-6) and np.allclose(queue.position - start, (6, 0, 0))


def busy_world():
    world = World(sleep=True)
    world.add_body(Plane())
    doomed = world.add_bodies(Sphere(0.1), position=ring(40, 50))
    block(world, (-1, -1, 0), (1, 1, 0.3))
    block(world, (-9, -9, 1.5), (0, 9, 1.6), one_way=(0, 0, 1))
    world.add_bodies(Box(0.5, 0.5, 0.5), position=ring(5, 1.8, 0.25), mass=10)
    heights, pushable = np.linspace(1, 2, 8), np.arange(8) % 2
    crowd = Characters(world, ring(8, 3), height=heights, pushable=pushable, name=list("abcdefgh"))
    world.add_bodies(Sphere(0.3), position=ring(8, 7, 0.5), velocity=ring(8, -9), mass=30)
    world.remove(doomed)
    return world, crowd


def play(world, crowd, start, stop, one_by_one=False):
    """The same input for a world or a batch. It ends with a move planned, and a kick that waits."""
    for step in range(start, stop):
        world.step()
        if step % 20 == 7:
            crowd.height = np.asarray(crowd.height) - 0.05
        if step % 30 == 11:
            crowd.velocity = ring(8, 2, 1)
        velocity, jump = np.roll(ring(8, -3), step // 40, axis=0), 6.0 * ((np.arange(8) + step) % 50 == 0)
        fly = np.arange(8) == 3
        if one_by_one:
            for i, hero in enumerate(crowd):
                hero.move(velocity[i], jump=jump[i], fly=fly[i])
        else:
            crowd.move(velocity, jump=jump, fly=fly)
        if step % 25 == 24:
            crowd.body.apply_impulse((50, 0, 0))


def test_it_all_rewinds_is_saved_and_is_copied(tmp_path):
    world, crowd = busy_world()
    play(world, crowd, 0, 50)
    crowd.strength = 300
    start, hits = world.snapshot(), crowd.hits
    assert hits.hit.any() and hits.body.shape == (8, 6)
    world.save(tmp_path / "level.npz")
    loaded, copied = jostle.load(tmp_path / "level.npz"), copy.copy(world)
    twins = [(loaded, loaded.characters), (copied, copied.characters)]
    twins += [copy.deepcopy((world, crowd)), pickle.loads(pickle.dumps((world, crowd)))]
    assert Character.of(loaded.body("c")) == loaded.characters[2]
    play(world, crowd, 50, 120)
    end, crowd.strength = world.checksum(), 0
    world.remove(crowd[0].body)
    Character(world)
    world.restore(start)
    for i, (twin, theirs) in enumerate([*twins, (world, crowd)]):
        assert np.array_equal(theirs.hits.point, hits.point, equal_nan=True)
        play(twin, theirs, 50, 120, one_by_one=i % 2)
        assert twin.checksum() == end


def test_a_batch_gives_the_same_bits_and_resets():
    world, crowd = busy_world()
    play(world, crowd, 0, 25)
    batch, start = Batch(world, 3), crowd.position
    play(world, crowd, 25, 120)
    play(batch, batch[crowd], 25, 120)
    for name in "position", "velocity", "height", "on_ground", "pushable":
        assert np.array_equal(getattr(batch.characters, name)[2], getattr(crowd, name))
    assert np.array_equal(batch[crowd].hits.body[2], crowd.hits.body)
    assert np.array_equal(batch[crowd].ground.body[1], crowd.ground.body)
    assert np.array_equal(batch.world(1).characters.position, crowd.position)
    batch.reset([1])
    assert np.array_equal(batch[crowd].position[1:], [start, crowd.position])
    hero = batch[crowd[0]]
    hero.position = [(20, 0, 0), (20, 0, 1), (20, 0, 0)]
    assert hero.move(np.eye(3), jump=[0, 4, 4]).tolist() == [False, False, True]
    assert hero.fits(9).shape == (3,)


def test_rows_indices_and_removal():
    world, first = on_a_floor((9, 9, 0))
    crowd = Characters(world, ring(3, 2), radius=[0.2, 0.3, 0.4], mass=[50, 60, 70], up=[(0, 0, 2)] * 3)
    assert crowd[1] == Character.of(crowd.body[1]) and crowd[1].mass == 60 and first not in crowd
    crowd[1:].step_height = 0.1
    assert crowd.step_height.tolist() == [0.35, 0.1, 0.1] and crowd.ground.body.tolist() == [0, 0, 0]
    before = world.checksum()
    for call in (
        lambda: crowd.move([(1, 0, 0), (1, 0, 0), (np.nan, 0, 0)]),
        lambda: crowd.move(np.zeros((2, 3))),
        lambda: crowd.move(jump=[1, 1, -1]),
        lambda: setattr(crowd, "height", [1, 1, 0.7]),
        lambda: Characters(world, ring(3, 9), strength=[1, 2]),
        lambda: Characters(world, ring(3, 9), friction=[1, 2]),
        lambda: Character.of(world.body(0)),
    ):
        with pytest.raises(ValueError):
            call()
    assert world.checksum() == before
    world.remove([first.body, crowd.body[:2]])
    assert list(world.characters) == [crowd[2]] and crowd[2].radius == 0.4
    assert run(world, crowd[2], (1, 0, 0), 60)[-1, 0] == pytest.approx(0, abs=1e-6)
    with pytest.raises(jostle.RemovedError):
        crowd.move()
    assert Characters(world, np.zeros((0, 3))).move().shape == (0,)


def test_a_handle_outlives_its_world():
    hero = pickle.loads(pickle.dumps(on_a_floor()[1]))
    gc.collect()
    assert hero.on_ground and hero.move(jump=1)


def test_the_characters_of_release_0_1_go_on():
    """Both files hold a hero with a `step_height` of 0.5, in a jump at 5 m/s that it began six steps ago."""
    world, hero = pickle.loads((Path(__file__).parent / "character-0.1.pickle").read_bytes())
    loaded = jostle.load(Path(__file__).parent / "character-0.1.npz")
    assert hero.step_height == 0.5 and len(loaded.characters) == 0
    for level, player in (world, hero), (loaded, Character.of(loaded.body("hero"))):
        trail = run(level, player, (0, 0, 0), 70)
        assert trail[:, 1].max() == pytest.approx(5**2 / (2 * 9.81), abs=1e-3) and player.on_ground
