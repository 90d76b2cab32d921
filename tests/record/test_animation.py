"""Recordings as animated glTF."""

import json
import shutil
import struct
import subprocess

import numpy as np
import pytest
import trimesh

import jostle
from jostle import demos
from jostle.shapes.algebra import rotate

VALIDATE = """
require("gltf-validator").validateBytes(new Uint8Array(require("fs").readFileSync(process.argv[1])))
  .then(report => console.log(JSON.stringify(report.issues)))
"""


def read(path):
    """The JSON, and a function that gives a node's track."""
    content = path.read_bytes()
    (length,) = struct.unpack_from("<I", content, 12)
    document = json.loads(content[20 : 20 + length])

    def values(index):
        accessor = document["accessors"][index]
        start = 28 + length + document["bufferViews"][accessor["bufferView"]]["byteOffset"]
        width = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}[accessor["type"]]
        return np.frombuffer(content, "<f4", accessor["count"] * width, start).reshape(-1, width)

    def track(name, kind, part="output"):
        (animation,) = document["animations"]
        for channel in animation["channels"]:
            if (document["nodes"][channel["target"]["node"]]["name"], channel["target"]["path"]) == (
                name,
                kind,
            ):
                return values(animation["samplers"][channel["sampler"]][part])
        return None

    return document, track


def record(world, path, steps, between=lambda step: None):
    with jostle.Recorder(world, path) as recorder:
        for step in range(steps):
            world.step()
            between(step)
            recorder.capture()
    return path


def comings_and_goings(path):
    world = jostle.World()
    world.add_body(jostle.Plane(), name="floor")
    world.add_body(None, name="ghost", mass=1)
    world.add_body(jostle.Cone(1, 2), trigger=True)
    early = world.add_body(jostle.Sphere(1), position=(0, 0, 9), name='</script>"early" 箱')

    def between(step):
        if step == 2:
            world.remove(early)
            world.add_body(jostle.Box(1, 2, 3), position=(0, 0, 9), scale=2, name="late")

    return record(world, path, 4, between)


def test_tracks_hold_the_poses(tmp_path, monkeypatch):
    monkeypatch.setattr("jostle.record.glb_writer.TRACK_BYTES", 2000)  # several batches
    world, poses = demos.door(), []
    ball = world.body("ball")
    path = record(world, tmp_path / "a.glb", 40, lambda _: poses.append([*ball.position, *ball.rotation]))
    _, track = read(path)
    assert np.array_equal(
        np.hstack([track("ball", "translation"), track("ball", "rotation")]), np.float32(poses)
    )
    assert track("ball", "rotation", "input").ravel() == pytest.approx(np.arange(40) / 60)
    assert track("lintel", "translation") is None


def test_absent_bodies_have_no_size(tmp_path):
    _, track = read(comings_and_goings(tmp_path / "a.glb"))
    assert track('</script>"early" 箱', "scale")[:, 0].tolist() == [1, 1, 0, 0]
    assert track("late", "scale")[:, 0].tolist() == [0, 0, 2, 2]


@pytest.mark.parametrize("gravity", [(0, 0, -1), (0, -1, 0), (1, 0, 0), (0, 0.6, 0.8)])
def test_up_becomes_y(tmp_path, gravity):
    world = jostle.World(gravity=gravity)
    document, _ = read(record(world, tmp_path / "a.glb", 1))
    turned = rotate(np.array(document["nodes"][-1]["rotation"]), np.array(gravity, float))
    assert turned == pytest.approx([0, -1, 0], abs=1e-6)


def test_another_reader_finds_the_same_solid(tmp_path):
    world = jostle.World(gravity=(0, 0, 0))
    world.add_body(jostle.Box(1, 2, 3), position=(5, 6, 7), scale=2)
    mesh = trimesh.load(record(world, tmp_path / "a.glb", 1), force="mesh")
    assert mesh.volume == pytest.approx(48)
    assert mesh.bounds == pytest.approx(np.array([(4, 4, -8), (6, 10, -4)]))


@pytest.fixture
def validate():
    if not shutil.which("node") or subprocess.run(["node", "-e", "require('gltf-validator')"]).returncode:
        pytest.skip("the npm package gltf-validator is not on NODE_PATH")

    def check(path):
        report = json.loads(subprocess.check_output(["node", "-e", VALIDATE, path]))
        assert [message for message in report["messages"] if message["severity"] < 2] == []

    return check


@pytest.mark.slow
def test_the_khronos_validator_has_no_error_or_warning(tmp_path, validate):
    validate(comings_and_goings(tmp_path / "a.glb"))
    validate(record(jostle.World(), tmp_path / "empty.glb", 2))
    for demo in demos.shapes, demos.hills:
        validate(record(demo(), tmp_path / "a.glb", 20))


@pytest.mark.slow
def test_textured_scenes_are_valid_too(tmp_path, validate, data):
    path = record(jostle.load(data / "gltf/samples/Materials_Restitution.glb"), tmp_path / "a.glb", 5)
    assert read(path)[0]["images"]
    validate(path)
