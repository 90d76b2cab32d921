"""Recordings as images, and the camera that frames them."""

import tracemalloc

import numpy as np
import pytest
from PIL import Image, ImageSequence

import jostle
from jostle.drawing.frame import RenderFrame
from jostle.drawing.framing import after_landing, framed

SMALL = {"width": 96, "height": 64, "samples": 1}


def red(image):
    r, g, b = np.asarray(image.convert("RGB"), int).transpose(2, 0, 1)
    return r > 2 * np.maximum(g, b)


def frames(path):
    with Image.open(path) as gif:
        return [(red(frame), frame.info["duration"]) for frame in ImageSequence.Iterator(gif)]


@pytest.mark.parametrize("gravity", [(0, 0, -9.81), (0, -9.81, 0), (9.81, 0, 0), (3, 4, 5), (0, 0, 0)])
@pytest.mark.parametrize("size", [0.01, 100])
def test_a_png_frames_the_scene_and_stands_it_upright(tmp_path, gravity, size):
    world = jostle.World(gravity=gravity)
    up = -np.array(gravity) / np.linalg.norm(gravity) if any(gravity) else np.array([0, 0, 1])
    places = 1e5 + np.arange(4)[:, None] * up * size
    world.add_bodies(jostle.Sphere(size / 2), position=places, color=["red", "red", "red", "blue"])
    with jostle.Recorder(world, tmp_path / "a.png", **SMALL) as recorder:
        recorder.capture()
        world.bodies.color = "green"  # too late to be in the picture
    with Image.open(tmp_path / "a.png") as image:
        assert image.size == (96, 64)
        rows, columns = np.nonzero(red(image))
    assert 15 < rows.min() < 26
    assert 52 < rows.max() < 63
    assert columns.mean() == pytest.approx(47.5, abs=2)


def test_framing_leaves_out_planes_vast_floors_and_strays():
    def eye(*extras):
        world = jostle.World()
        world.add_bodies(jostle.Box(1, 1, 1), position=np.indices((4, 4, 4)).reshape(3, -1).T + 0.5)
        for shape, components in extras:
            world.add_body(shape, **components)
        return framed([RenderFrame.of(world)], 1.5).eye

    floor = jostle.Box(1000, 1000, 1), {"motion": "static", "position": (0, 0, -0.5)}
    stray = jostle.Sphere(0.5), {"position": (500, 0, 1)}
    wall = jostle.Box(1, 10, 4), {"motion": "static", "position": (-3, 0, 2)}
    assert eye((jostle.Plane(), {}), floor, stray) == pytest.approx(eye())
    assert np.linalg.norm(eye(wall) - 2) > 1.2 * np.linalg.norm(eye() - 2)


@pytest.mark.parametrize(
    ("ground", "place", "height"),
    [
        (jostle.Plane(), (9, 0, -1), -0.9),
        (jostle.Box(2, 2, 1), (0, 0, 0), 0.6),
        (jostle.Box(2, 2, 1), (9, 0, 0), 5),
    ],
)
def test_a_live_view_expects_a_body_to_land_on_what_is_under_it(ground, place, height):
    world = jostle.World()
    world.add_body(jostle.Box(0.2, 0.2, 0.2), position=(0, 0, 5))
    world.add_body(ground, position=place, motion="static")
    world.add_body(jostle.Box(1, 1, 1), position=(0, 0, 3), trigger=True)
    assert after_landing(RenderFrame.of(world)).appearances["position"][0] == pytest.approx((0, 0, height))
    world.gravity = 0, 0, 0
    assert after_landing(RenderFrame.of(world)).appearances["position"][0] == pytest.approx((0, 0, 5))


def test_a_gif_keeps_a_falling_ball_in_view_and_plays_in_real_time(tmp_path):
    world = jostle.World()
    world.add_body(jostle.Plane())
    world.add_body(jostle.Sphere(0.5), position=(0, 0, 5), color="red")
    with jostle.Recorder(world, tmp_path / "a.gif", fps=30, **SMALL) as recorder:
        for _ in range(59):
            world.step()
            recorder.capture()
    masks, delays = zip(*frames(tmp_path / "a.gif"), strict=True)
    assert (len(masks), sum(delays)) == (30, 1000)
    rows = [np.nonzero(mask)[0] for mask in masks]
    assert all(some.min() > 0 and some.max() < 63 and np.ptp(some) < 14 for some in rows)  # and no trail
    assert rows[0].mean() < 12
    assert rows[-1].mean() > 48


def test_a_gif_follows_bodies_that_come_and_go_and_a_rewind(tmp_path):
    world = jostle.World()
    empty = world.snapshot()
    camera = {"eye": (0, -5, 0), "target": (0, 0, 0), "fps": 50}
    world.dt = 0.1
    with jostle.Recorder(world, tmp_path / "a.gif", **camera, **SMALL) as recorder:
        recorder.capture()
        ball = world.add_body(jostle.Sphere(0.5), color="red")
        recorder.capture()
        ball.color = "blue"
        recorder.capture()
        ball.set(color="red", scale=2)
        world.add_body(None)
        recorder.capture()
        world.restore(empty)
        world.dt = 0.1
        recorder.capture()
    none, small, blue, large, gone = (mask.sum() for mask, _ in frames(tmp_path / "a.gif"))
    assert none == blue == gone == 0
    assert large / small == pytest.approx(4, rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".gif", ".glb"])
def test_memory_does_not_grow_with_the_run(tmp_path, suffix, monkeypatch):
    monkeypatch.setattr("jostle.record.glb_writer.TRACK_BYTES", 2**17)

    def peak(count):
        world = jostle.World()
        balls = world.add_bodies(jostle.Sphere(1), position=np.indices((6, 6, 6)).reshape(3, -1).T * 3)
        tracemalloc.start()
        with jostle.Recorder(world, tmp_path / f"a{suffix}", width=100, height=75, samples=0) as recorder:
            for _ in range(count):
                balls.position += (0.01, 0, 0)
                recorder.capture()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)  # imports and compiles
    assert peak(240) - peak(60) < 180 * 216 * 12 / 2  # half of what the further positions alone would take
