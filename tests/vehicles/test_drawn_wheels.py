"""Wheels in frames, recordings and the viewer."""

import numpy as np
import pytest
from garage import CAR, MODELS
from PIL import Image
from scipy.spatial.transform import Rotation

import jostle
from jostle.drawing.frame import RenderFrame


@pytest.mark.parametrize("name", ["truck", "y-up"])
def test_a_frame_has_each_wheel_on_its_axle(name):
    model = MODELS[name]
    vehicle = model.add(world := model.ground(), speed=3)
    world.step(10)
    frame, count = RenderFrame.of(world), len(model.places)
    wheels = frame.appearances[:count]
    assert (np.diff(frame.ids.astype(object)) > 0).all()
    assert wheels["position"] == pytest.approx(vehicle.wheels.matrix[:, :3, 3])
    assert wheels["scale"] == pytest.approx(model.radius)
    axles = Rotation.from_quat(wheels["rotation"]).apply((0, 0, 1))
    assert axles == pytest.approx(np.tile(model.vector(left=1), (count, 1)), abs=1e-4)
    assert RenderFrame.names_in(world)[count - 1 :] == [f"body 1 wheel {count - 1}", "", ""]
    world.step()
    assert RenderFrame.of(world).has_same_bodies(frame)


@pytest.mark.parametrize("suffix", ["png", "gif"])
def test_a_picture_shows_a_wheel(suffix, tmp_path):
    CAR.add(world := CAR.ground()).chassis.color = "white"
    camera = {"eye": (1.3, -4, 0.15), "target": (1.3, 0, 0.15), "width": 32, "height": 32}
    with jostle.Recorder(world, path := tmp_path / f"car.{suffix}", **camera) as recorder:
        recorder.capture()
    with Image.open(path) as image:
        picture = np.asarray(image.convert("L"))
    assert picture[16, 16] < 80 < picture[16, 2]
    assert len(world.bodies) == 2


def test_an_animation_names_the_wheels(tmp_path):
    world = jostle.demos.car()
    with jostle.Recorder(world, path := tmp_path / "car.glb") as recorder:
        for _ in range(3):
            world.step()
            recorder.capture()
    assert all(f'"car wheel {i}"'.encode() in path.read_bytes() for i in range(4))


def test_the_viewer_drives_the_first_vehicle():
    first, second = CAR.add(world := CAR.ground()), CAR.add(world, at=(0, 5, 0))
    with jostle.Viewer(world, port=0) as viewer:
        viewer._driving._drive("steer", 0.3)
        viewer._driving._drive("throttle", 0.5)
        world.step()
        viewer._draw()
        assert sum(len(batch.rows) for batch in viewer._scene_view._batches.values()) == 10
    assert (first.throttle, second.throttle) == (0.5, 0)
    assert first.wheels.steer[0] < 0
