"""`advance`: a fixed step under any frame rate."""

import numpy as np
import pytest

import jostle
from jostle import Batch, Character, Plane, Sphere, World


def scene():
    world = World()
    world.add_body(Plane())
    return world, world.add_body(Sphere(0.5), position=(0, 9, 1), velocity=(3, 0, 0), friction=0)


@pytest.mark.parametrize("rate", [7, 30, 60, 144, 1000])
def test_any_frame_rate_gives_the_same_steps_and_a_smooth_picture(rate):
    (world, ball), (twin, other) = scene(), scene()
    hero = Character(world)
    for frame in range(1, 2 * rate + 1):
        hero.move((2, 0, 0))
        alpha = world.advance(1 / rate)
        assert 0 <= alpha < 1 and world.time + alpha * world.dt == pytest.approx(frame / rate)
        if world.time:
            assert ball.interpolated(alpha).position[0] == pytest.approx(
                3 * (frame / rate - world.dt), abs=1e-5
            )
    twin.step(120)
    assert np.array_equal(ball.position, other.position) and hero.position[0] == pytest.approx(4)


def test_a_stall_is_cut_short_and_events_cover_just_the_call():
    world, _ = scene()
    world.advance(3600)
    assert world.time == pytest.approx(0.25)
    times = []
    world.advance(1, max_seconds=np.inf, before_step=lambda: times.append(world.time))
    assert np.allclose(times, np.arange(15, 75) / 60) and len(world.events.began) == 1
    world.advance(0.001)
    assert len(world.events.began) == 0
    world.dt = 2
    world.advance(2)
    assert world.time == pytest.approx(3.25)


def test_the_remainder_is_state(tmp_path):
    world, _ = scene()
    empty, alpha = world.checksum(), world.advance(0.01)
    snapshot = world.snapshot()
    world.save(tmp_path / "frame.npz")
    assert alpha == pytest.approx(0.6) and world.checksum() != empty
    world.advance(0.1234)
    world.restore(snapshot)
    for twin in world, jostle.load(tmp_path / "frame.npz"), Batch(world, 2):
        assert twin.advance(0) == alpha


@pytest.mark.parametrize("seconds", [-1, np.nan, np.inf, "1", None, [1, 2]])
def test_bad_input(seconds):
    with pytest.raises((ValueError, TypeError), match="seconds"):
        World().advance(seconds)
