"""Saved worlds, pickles and copies, and what becomes of damaged ones."""

import contextlib
import copy
import gzip
import io
import json
import os
import pickle
import threading
import tracemalloc
import zipfile
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from specimen import MODEL, SOLIDS, specimen

import jostle
from jostle.state.snapshot import archive, validation
from jostle.state.snapshot.contents import Contents

TESTS = Path(__file__).parents[1]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "specimen.npz"
    specimen().save(path)
    return path


@pytest.fixture(scope="module")
def arrays(saved):
    with np.load(saved, allow_pickle=False) as file:
        return dict(file)


def load_changed(folder, arrays, changes):
    """With a digest that fits, as if another program had written the file."""
    changed = {name: array for name, array in (arrays | changes).items() if array is not None}
    np.savez(folder / "changed.npz", **archive.with_digest(changed))
    return jostle.load(folder / "changed.npz")


def with_item(array, index, value):
    array = array.copy()
    array.flat[index] = value
    return array


def as_text(value):
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def test_the_specimen_fills_every_table(arrays):
    assert [name for name, array in arrays.items() if not array.size and "visuals" not in name] == []
    assert arrays["bodies.asleep"].any()


@pytest.mark.parametrize("route", ["file", "pickle", "snapshot", "copy", "deepcopy"])
def test_a_twin_goes_on_to_the_same_bits(route, saved):
    world = specimen()
    if route == "snapshot":
        (twin := jostle.World(dt=1)).restore(pickle.loads(pickle.dumps(world.snapshot())))
    elif route == "file":
        twin = jostle.load(saved)
    else:
        twin = pickle.loads(pickle.dumps(world)) if route == "pickle" else getattr(copy, route)(world)
    assert twin.checksum() == world.checksum()
    for each in world, twin:
        each.remove(each.body("sleeper"))
        each.step(40)
    assert twin.checksum() == world.checksum()
    assert twin.body("ünïcode ☃").position[2] == pytest.approx(0.5, abs=0.02)
    assert np.array_equal(twin.events.began, world.events.began)


def test_an_empty_world_and_one_at_the_limits_come_back(tmp_path):
    extreme = jostle.World(dt=1e3, gravity=(0, 0, -1e9), contact_margin=1e6)
    extreme.add_body(jostle.Sphere(1e6), scale=1e-6, mass=np.inf, position=(1e12, 0, 0), name="\ud800\0")
    extreme.add_body(jostle.Box(1e-6, 1e-6, 1e-6), scale=1e-6, motion="static", mask=0)
    extreme.add_body(type("Crate", (jostle.Box,), {})(1, 1, 1), mask=0)
    extreme.step(3)
    for world in jostle.World(), extreme:
        world.save(tmp_path / "a.NPZ")
        assert jostle.load(tmp_path / "a.NPZ").checksum() == world.checksum()


def test_keywords_replace_saved_settings(saved):
    world = jostle.load(saved, dt=0.5, threads=1)
    assert (world.dt, world.threads, world.sleep) == (0.5, 1, True)


def test_loading_derives_no_hull_again(saved, monkeypatch):
    monkeypatch.setattr("jostle.shapes.hull.build_hull", None)
    assert jostle.load(saved).body("hull").shape.volume == SOLIDS["hull"].volume


def test_a_file_of_format_1_opens_whole():
    """Made by tests/specimen.py. Later formats get a file of their own, and this one stays."""
    path = TESTS / "world" / "format-1.npz"
    world = jostle.load(path)
    again = archive.encode(Contents.of(world._store))
    with np.load(path) as file:
        assert file["format"] == 1
        for name in set(file) - {"format", "release", "digest"}:
            assert np.array_equal(again[name], file[name]), name
    assert (world.time, len(world.bodies)) == (pytest.approx(0.75), 25)
    assert world.joint("hinge").motor == jostle.Motor(velocity=5, max_force=50)
    world.step(15)
    assert world.joint("follower").position == pytest.approx(-2.5, abs=0.1)


def test_a_file_of_format_2_opens_whole():
    """Made by tests/specimen.py, which by then had a robot with actuators."""
    path = TESTS / "world" / "format-2.npz"
    world = jostle.load(path)
    again = archive.encode(Contents.of(world._store))
    with np.load(path) as file:
        assert file["format"] == 2
        for name in set(file) - {"format", "release", "digest"}:
            assert np.array_equal(again[name], file[name]), name
    (crane,) = world.robots
    assert crane.control == pytest.approx([2, -0.15]) and crane.link("tip").acceleration.any()
    before = crane.joint("slew").position
    world.step(300)
    mean_speed = (crane.joint("slew").position - before) / 5  # The load swings, so the speed itself varies.
    assert mean_speed == pytest.approx(4 / 4.5, abs=0.02)  # kv / (kv + damping)
    crane.reset("raised")
    assert crane.joints.position == pytest.approx([0, -0.3, 0.1], abs=1e-5)


def test_pickles_of_the_first_release_open_whole():
    """That release pickled `specimen()`, its snapshot and `SOLIDS["compound"]`, after a checksum."""
    world, snapshot, compound = pickle.loads(
        gzip.decompress((TESTS / "world" / "format-1.pickle.gz").read_bytes())
    )
    (restored := jostle.World()).restore(snapshot)
    assert restored.checksum() == world.checksum()
    assert (len(world.bodies), world.sleep_speed) == (25, 0.05)
    assert np.array_equal(world.bodies.static_friction, world.bodies.friction)
    assert (compound.parts[0].friction, compound.parts[0].static_friction) == (0.9, None)
    for each, shape in (world, compound), (restored, SOLIDS["compound"]):
        each.add_body(shape, position=(9, 9, 0.5))
        each.step(30)
    assert restored.checksum() == world.checksum()


def test_a_column_that_a_file_lacks_has_its_default(arrays, tmp_path):
    world = load_changed(tmp_path, arrays, {"bodies.gravity_scale": None, "settings.substeps": None})
    assert (world.bodies.gravity_scale == 1).all() and world.substeps == jostle.World().substeps


def test_copies_keep_hooks_and_files_warn_of_them(tmp_path):
    world, callers = jostle.World(threads=1), []
    world.on("pairs")(lambda caller, rows: callers.append(caller))
    twins = [copy.copy(world), copy.deepcopy(world)]
    with pytest.warns(UserWarning, match="no hooks"):
        world.save(tmp_path / "a.npz")
    for twin in twins:
        twin.step()
        assert twin.threads == 1
    assert callers == twins and world.time == 0


def let_through(body, world, pairs):
    assert body in world.bodies
    pairs.enabled[pairs.b == body.id] = False


class Trapdoor:
    """A hook that holds its world."""

    def __init__(self, world):
        self.world, self.ball = world, world.body(1)

    def __call__(self, world, pairs):
        assert world is self.world
        let_through(self.ball, world, pairs)


@pytest.mark.parametrize(
    ("make_hook", "dumps"),
    [
        (lambda world: partial(let_through, world.body(1)), pickle.dumps),
        (Trapdoor, pickle.dumps),
        (lambda world: lambda own, pairs: let_through(world.body(1), own, pairs), cloudpickle.dumps),
    ],
)
def test_a_pickled_world_carries_its_hooks(make_hook, dumps):
    world = jostle.World()
    world.add_body(jostle.Plane())
    world.add_body(SOLIDS["sphere"], position=(0, 0, 0.3))
    world.on("pairs")(make_hook(world))
    twin = pickle.loads(dumps(world))
    for each in world, twin:
        each.step(60)
    assert twin.checksum() == world.checksum() and twin.body(1).position[2] < -4


def test_a_hook_that_cannot_be_pickled_is_named():
    def local_hook(world, pairs):
        pass

    for hook, name in (
        (local_hook, "local_hook"),
        (partial(let_through, threading.Lock()), "hook.*let_through"),
    ):
        (world := jostle.World()).on("pairs")(hook)
        with pytest.raises((pickle.PicklingError, AttributeError), match=name):
            pickle.dumps(world)


@pytest.mark.parametrize("nested", [False, True])
def test_the_checksum_tells_apart_the_hulls_of_equal_meshes(nested):
    def checksum(scale, motion):
        mesh = jostle.Mesh(SOLIDS["mesh"].vertices, SOLIDS["mesh"].faces)
        mesh._set(_solid=jostle.Hull(scale * mesh.vertices))  # as if another CoACD had split it
        (world := jostle.World()).add_body(jostle.Compound([mesh]) if nested else mesh, motion=motion)
        return world.checksum()

    assert checksum(1, "dynamic") == checksum(1, "dynamic") != checksum(1.1, "dynamic")
    assert checksum(1, "static") == checksum(1.1, "static")


def test_the_checksum_tells_apart_robots_that_reset_differently(tmp_path):
    def checksum(control):
        (path := tmp_path / "crane.xml").write_text(MODEL.replace('ctrl="0.5', f'ctrl="{control}'))
        return jostle.load(path).checksum()

    assert checksum(0.5) == checksum(0.5) != checksum(0.6)


@pytest.mark.parametrize("twin_of", [copy.deepcopy, lambda things: pickle.loads(pickle.dumps(things))])
def test_handles_follow_their_world_into_a_copy(twin_of):
    world = specimen(0)
    ball, hinge, twin = twin_of((world.body("sphere"), world.joint("hinge"), world))
    assert (ball, hinge) == (twin.body("sphere"), twin.joint("hinge"))
    ball.tag = 5
    assert (twin.body("sphere").tag, world.body("sphere").tag) == (5, 0)


def test_a_failed_save_leaves_the_older_file(tmp_path, monkeypatch):
    def fail(file, **arrays):
        file.write(b"half")
        raise OSError("the disk is full")

    (path := tmp_path / "a.npz").write_bytes(b"older")
    monkeypatch.setattr(np, "savez", fail)
    with pytest.raises(OSError, match="full"):
        jostle.World().save(path)
    assert [(item, item.read_bytes()) for item in tmp_path.iterdir()] == [(path, b"older")]
    with pytest.raises(ValueError, match=r"must end in \.npz"):
        jostle.World().save(tmp_path / "a.glb")


def test_every_integer_in_the_state_has_a_range():
    """An integer may be an index. Give a new one its range in `jostle.state.snapshot.validation`."""
    contents = Contents.of(jostle.World()._store)
    integers = {name for name, column in contents.fields().items() if column.dtype.kind in "iu"}
    assert {
        name for name in integers - validation.DERIVED if not validation.range_of(name, contents)
    } == set()


@pytest.mark.parametrize(
    ("name", "index", "value", "message"),
    [
        ("format", 0, 3, "format 3.*upgrade"),
        ("bodies.position", 4, np.nan, r"bodies.position\[1, 1\] must be finite"),
        ("bodies.rotation", 3, 0, "unit quaternion"),
        ("bodies.motion", 0, 0, "'static' or 'kinematic' for a Plane"),
        ("bodies.motion", 5, 3, "bodies.motion"),
        ("bodies.shape", 0, 99, "bodies.shape"),
        ("bodies.world", 24, 1, "bodies.world"),
        ("bodies.id", 3, 1, "bodies.id"),
        ("bodies.mass", 6, 0, "mass"),
        ("bodies.inertia", 6 * 9, -1, "inertia"),
        ("bodies.name.length", 0, 4, "add up"),
        ("next_ids", 1, 12, "joints.id"),
        ("joints.a", 0, -1, "joints.a"),
        ("joints.b", 0, 99, "joints.b"),
        ("joints.main_axis", 0, 8, "main_axis"),
        ("joints.axes.low", 0, 1, "at most the high"),
        ("efforts.row", 0, 0, "has a main axis"),
        ("couplings.leader", 0, 3, "another joint"),
        ("tendons.row", 0, 0, "has a main axis"),
        ("tendons.terms", 0, 2, "length of the run"),
        ("tendons.terms", 0, 0, "length of the run"),
        ("tendons.low", 1, 2, "at most high"),
        ("accelerations.row", 0, 0, "bodies of the robots"),
        ("robots", 0, 0, "robots: "),
        ("moves.row", 0, 0, "kinematic"),
        ("pushes.row", 0, 99, "pushes.row"),
        ("touching.a", 0, 50, "ascending"),
        ("settings.substeps", 0, 0, "substeps"),
    ],
)
def test_a_wrong_number_is_named(arrays, tmp_path, name, index, value, message):
    with pytest.raises(jostle.FormatError, match=f"changed.npz: .*{message}"):
        load_changed(tmp_path, arrays, {name: with_item(arrays[name], index, value)})


def test_a_touch_cannot_be_both_awake_and_dormant(arrays, tmp_path):
    copies = {name.replace("touching", "dormant"): arrays[name] for name in arrays if "touching." in name}
    with pytest.raises(jostle.FormatError, match="both touching and dormant"):
        load_changed(tmp_path, arrays, copies)


def test_an_edit_is_noticed_even_if_its_value_is_sound(arrays, tmp_path):
    np.savez(tmp_path / "a.npz", **arrays | {"bodies.friction": with_item(arrays["bodies.friction"], 0, 0.4)})
    with pytest.raises(jostle.FormatError, match="edited"):
        jostle.load(tmp_path / "a.npz")


def test_a_file_that_was_packed_again_loads(arrays, saved, tmp_path):
    np.savez_compressed(tmp_path / "a.npz", **dict(reversed(arrays.items())))
    assert jostle.load(tmp_path / "a.npz").checksum() == jostle.load(saved).checksum()


def test_a_pickle_is_checked_like_a_file():
    function, (arrays, source) = specimen().snapshot().__reduce__()
    arrays = archive.with_digest(arrays | {"joints.a": with_item(arrays["joints.a"], 0, 10**6)})
    with pytest.raises(jostle.FormatError, match=r"pickled snapshot: joints\.a"):
        function(arrays, source)


def test_other_npz_files_are_refused(tmp_path):
    np.savez(tmp_path / "numbers.npz", time=np.zeros(3))
    np.savez(tmp_path / "objects.npz", format=np.array([print]))
    for name in "numbers.npz", "objects.npz":
        with pytest.raises(jostle.FormatError, match="saved world"):
            jostle.load(tmp_path / name)


def test_bombs_and_lying_headers_take_no_memory(arrays, tmp_path):
    def header(shape):
        np.lib.format.write_array_header_1_0(
            stream := io.BytesIO(), {"descr": "<f8", "fortran_order": False, "shape": shape}
        )
        return stream.getvalue()

    members = {"bomb": header((2**24,)) + bytes(2**27), "liar": header((2**40, 3)) + bytes(24)}
    for name, content in members.items():
        with zipfile.ZipFile(tmp_path / f"{name}.npz", "w", zipfile.ZIP_DEFLATED) as file:
            file.writestr("bodies.position.npy", content)
    nested = [{"kind": "Sphere", "radius": 1}]
    nested += [{"kind": "Compound", "parts": [{"shape": min(i, 15)}] * 2} for i in range(100)]
    tracemalloc.start()
    for name, message in ("bomb", "too large"), ("liar", "does not fit"):
        with pytest.raises(jostle.FormatError, match=message):
            jostle.load(tmp_path / f"{name}.npz")
    for changes, message in (
        ({"bodies.id": np.zeros((10**7, 0), np.int64)}, "columns of bodies"),
        ({"shapes.list": as_text(nested)}, "unfold"),
        ({"shapes.list": np.full(10**5, ord("["), np.uint8)}, "shapes.list"),
    ):
        with pytest.raises(jostle.FormatError, match=message):
            load_changed(tmp_path, arrays, changes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**23


def survives(load):
    """A refusal is fine, and so is a world that can be used."""
    with contextlib.suppress(jostle.FormatError, jostle.SimulationError):
        world = load()
        world.step(2)
        world.cast_ray((0, 0, 9), (0, 0, -1))
        for robot in world.robots:
            with contextlib.suppress(jostle.RemovedError):
                robot.reset(*robot.keyframes[:1])
                robot.control += 1
                assert all(np.isfinite([link.acceleration, link.contact_force]).all() for link in robot.links)
        assert len(world.contacts.a) == len(world.contacts.force)
        world.remove(world.bodies[::2])
        world.step()
        assert np.isfinite(world.bodies.position).all()


FUZZ = settings(max_examples=int(os.environ.get("JOSTLE_EXAMPLES", 50)), deadline=None, derandomize=True)
NUMBERS = st.sampled_from(
    [0, 1, -1, 2, 3, 7, 24, 25, 255, 2**31 - 1, -(2**31), 2**62, 0.5, 1e-40, 1e9, 3e38, np.inf, np.nan]
)


@FUZZ
@given(data=st.data())
def test_damaged_bytes_are_refused_or_harmless(saved, data):
    content, path = bytearray(saved.read_bytes()), saved.with_name("damaged.npz")
    start = data.draw(st.integers(0, len(content) - 1))
    content[start : start + data.draw(st.sampled_from([0, 1, 4, len(content)]))] = data.draw(
        st.binary(max_size=4)
    )
    path.write_bytes(content)
    with contextlib.suppress(jostle.FormatError):
        assert jostle.load(path).checksum() == jostle.load(saved).checksum()


@FUZZ
@given(data=st.data())
def test_changed_arrays_are_refused_or_harmless(saved, arrays, data):
    name = data.draw(st.sampled_from(sorted(arrays)) | st.sampled_from(["shapes.reals", "shapes.integers"]))
    array, index = arrays[name], data.draw(st.integers(0, arrays[name].size - 1))
    with np.errstate(all="ignore"):
        changed = with_item(array, index, np.array(data.draw(NUMBERS)).astype(array.dtype))
    others = [None, array.ravel()[1:], array[None], array.astype(bool), array.T]
    changed = data.draw(st.sampled_from([changed] * 15 + others))
    survives(lambda: load_changed(saved.parent, arrays, {name: changed}))


@FUZZ
@pytest.mark.parametrize("name", ["shapes.list", "robots"])
@given(data=st.data())
def test_changed_shapes_and_robots_are_refused_or_harmless(saved, arrays, name, data):
    holder = entries = json.loads(arrays[name].tobytes())
    while True:
        key = data.draw(st.sampled_from(list(holder) if isinstance(holder, dict) else range(len(holder))))
        if not (isinstance(holder[key], dict | list) and holder[key]) or not data.draw(st.integers(0, 5)):
            break
        holder = holder[key]
    holder[key] = data.draw(
        NUMBERS | st.sampled_from([None, True, "Hull", "Mesh", [], {}, {"reals": [9**30]}])
    )
    survives(lambda: load_changed(saved.parent, arrays, {name: as_text(entries)}))
