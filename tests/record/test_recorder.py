"""`Recorder`, and recordings of poses as tables."""

import csv
import tracemalloc

import numpy as np
import pytest

import jostle

SUFFIXES = pytest.mark.parametrize("suffix", [".csv", ".npz"])


@pytest.fixture
def world():
    world = jostle.World()
    world.add_body(jostle.Plane(), name="floor")
    world.add_body(jostle.Sphere(0.5), position=(1e6 / 3, 0, 5), angular_velocity=(1, 2, 3), name="ball")
    world.add_body(
        jostle.Box(1, 1, 1), position=(0, 0, 9), velocity=(1, 0, 0), motion="kinematic", name="lift"
    )
    return world


def record(world, path, steps):
    """Gives the moving bodies' positions and rotations in each frame."""
    poses = []
    with jostle.Recorder(world, path) as recorder:
        for _ in range(steps):
            world.step()
            recorder.capture()
            poses.append((world.bodies[1:].position, world.bodies[1:].rotation))
    return [np.array(column) for column in zip(*poses, strict=True)]


def rows(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


def test_csv_holds_the_exact_poses_of_moving_bodies(world, tmp_path):
    position, rotation = record(world, tmp_path / "a.CSV", 3)
    header, *table = rows(tmp_path / "a.CSV")
    table = np.array(table)
    assert header == ["time", "id", "name", "x", "y", "z", "qx", "qy", "qz", "qw"]
    assert table[:, 0].astype(float) == pytest.approx(np.repeat([1, 2, 3], 2) / 60)
    assert table[:, 1:3].tolist() == [["1", "ball"], ["2", "lift"]] * 3
    assert np.array_equal(table[:, 3:6].astype(float), position.reshape(-1, 3))
    assert np.array_equal(table[:, 6:].astype(np.float32), rotation.reshape(-1, 4))


def test_npz_holds_the_exact_poses_of_moving_bodies(world, tmp_path):
    position, rotation = record(world, tmp_path / "a.npz", 3)
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["time"] == pytest.approx(np.array([1, 2, 3]) / 60)
        assert saved["id"].tolist() == [1, 2]
        assert saved["name"].tolist() == ["ball", "lift"]
        assert np.array_equal(saved["position"], position)
        assert np.array_equal(saved["rotation"], rotation)


def test_npz_has_nan_where_a_body_is_absent(world, tmp_path):
    with jostle.Recorder(world, tmp_path / "a.npz") as recorder:
        recorder.capture()
        world.remove(world.body("ball"))
        world.add_body(jostle.Sphere(1), position=(0, 0, 7), name="late")
        recorder.capture()
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["name"].tolist() == ["ball", "lift", "late"]
        np.testing.assert_array_equal(saved["position"][..., 2], [[5, 9, np.nan], [np.nan, 9, 7]])


@pytest.mark.parametrize("frames", [0, 2])
def test_nothing_to_record(tmp_path, frames):
    for name in "a.npz", "a.csv":
        with jostle.Recorder(jostle.World(), tmp_path / name) as recorder:
            for _ in range(frames):
                recorder.capture()
    assert len(rows(tmp_path / "a.csv")) == 1
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["position"].shape == (frames, 0, 3)


def test_names_stay_text(tmp_path):
    plain = ['a, "b"', "two\nlines", "return\rhere", "Würfel 箱", ""]
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1"]
    world = jostle.World()
    world.add_bodies(jostle.Sphere(1), name=plain + formulas)
    with jostle.Recorder(world, tmp_path / "a.csv") as recorder:
        recorder.capture()
    assert [row[2] for row in rows(tmp_path / "a.csv")[1:]] == plain + [f"'{name}" for name in formulas]


@SUFFIXES
def test_an_old_file_is_replaced_only_by_a_whole_one(world, tmp_path, suffix):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(b"old")
    path.chmod(0o640)
    with pytest.raises(KeyboardInterrupt), jostle.Recorder(world, path) as recorder:
        recorder.capture()
        raise KeyboardInterrupt
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")
    record(world, path, 1)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() != b"old"
    assert path.stat().st_mode & 0o777 == 0o640


@SUFFIXES
def test_memory_does_not_grow_with_the_frames(tmp_path, suffix):
    world = jostle.World()
    world.add_bodies(jostle.Sphere(1), position=np.random.default_rng(0).random((100, 3)))
    tracemalloc.start()
    with jostle.Recorder(world, tmp_path / f"a{suffix}") as recorder:
        for _ in range(400):
            recorder.capture()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < (tmp_path / f"a{suffix}").stat().st_size / 2


def test_mistakes(world, tmp_path):
    with pytest.raises(ValueError, match=r"\.csv or \.npz.*a\.txt"):
        jostle.Recorder(world, tmp_path / "a.txt")
    with pytest.raises(TypeError, match="must be a World"):
        jostle.Recorder("a.csv", world)
    with pytest.raises(FileNotFoundError, match=r"cannot write .*nowhere.a\.csv"):
        record(world, tmp_path / "nowhere" / "a.csv", 1)
    for name, value in {"width": 0, "fps": 0, "fov": 4, "eye": (1, 2), "samples": -1}.items():
        with pytest.raises(ValueError, match=name):
            jostle.Recorder(world, tmp_path / "a.gif", **{name: value})
    for suffix in "png", "gif", "glb", "html":
        with pytest.raises(ValueError, match="nothing to draw"):
            record(world, tmp_path / f"a.{suffix}", 0)
    with pytest.raises(RuntimeError, match="with"):
        jostle.Recorder(world, tmp_path / "a.csv").capture()
    assert list(tmp_path.iterdir()) == []
