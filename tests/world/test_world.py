"""A world's settings, its subclasses, and `load`."""

import inspect

import numpy as np
import pytest
from gltf_files import Gltf
from numpy.testing import assert_allclose

import jostle

# For each setting: its default, and another value.
SETTINGS = {
    "gravity": ((0, 0, -9.81), (1, 2, 3)),
    "dt": (1 / 60, 0.01),
    "substeps": (8, 1),
    "iterations": (1, 4),
    "contact_margin": (0.02, 0),
    "bounce_threshold": (0.5, 0.1),
    "max_push_speed": (1, 3),
    "warm_start": (True, False),
    "sleep": (False, True),
    "incremental_static": (False, True),
    "incremental_dynamic": (False, True),
    "threads": (None, 3),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_setting_is_a_keyword_and_an_attribute(name):
    default, other = SETTINGS[name]
    plain, given, assigned = jostle.World(), jostle.World(**{name: other}), jostle.World()
    setattr(assigned, name, other)
    assert np.all(getattr(plain, name) == (np.float32(default) if name == "gravity" else default))
    assert np.all(getattr(given, name) == other) and np.all(getattr(assigned, name) == other)


def test_a_subclass_may_have_attributes_of_its_own():
    class Game(jostle.World):
        pass

    game = Game()
    game.score = 3
    assert game.score == 3


def crate_file(folder, **motion):
    file = Gltf()
    file.node(name="floor", collider=file.shape("box", size=[9, 1, 9]))
    file.node(name="crate", translation=[0, 2, 0], motion=motion, collider=file.shape("box", size=[1, 1, 1]))
    path = folder / "scene.GLTF"
    path.write_text(file.text())
    return path


def test_load_takes_names_axes_and_settings(tmp_path):
    path = crate_file(tmp_path, mass=5)
    world = jostle.load(path, dt=0.01)
    crate = world.body("crate")
    assert (world.body("floor").motion, crate.motion, crate.mass, world.dt) == ("static", "dynamic", 5, 0.01)
    assert crate.position.tolist() == [0, 2, 0]
    assert_allclose(world.gravity, (0, -9.81, 0))
    assert jostle.load(str(path), gravity=(1, 0, 0)).gravity.tolist() == [1, 0, 0]


def test_load_names_the_file_and_the_place_of_a_fault(tmp_path):
    path = crate_file(tmp_path, mass=1e-30)
    with pytest.raises(jostle.FormatError, match=r"scene\.GLTF: body 'crate': mass must be"):
        jostle.load(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(jostle.FormatError, match=r"scene\.GLTF"):
        jostle.load(path)
    with pytest.raises(
        jostle.FormatError, match=r"must end in \.npz, \.gltf, \.glb, \.urdf, \.xacro or \.xml"
    ):
        jostle.load(path.rename(tmp_path / "scene.txt"))
    with pytest.raises(FileNotFoundError):
        jostle.load(tmp_path / "absent.glb")


def test_signatures_spell_out_their_keywords_for_notebooks():
    world = jostle.World()
    assert {"shape", "position", "friction"} <= set(inspect.signature(world.add_body).parameters)
    assert "break_force" in inspect.signature(world.add_joint).parameters
    assert "warm_start" in inspect.signature(jostle.World).parameters
