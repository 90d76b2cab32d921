"""An install from a wheel: it never compiles, each of its tiers gives the same bits, and it can be frozen."""

import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from jostle.native.runtime.machine import LIBRARIES, TIERS, has_compiler

pytestmark = pytest.mark.skipif(not LIBRARIES, reason="an editable install has no libraries")
plain_only = pytest.mark.skipif(has_compiler(), reason="this needs an install without extras")
freezing = pytest.mark.skipif(not find_spec("PyInstaller"), reason="PyInstaller is not installed")
USABLE = [name for name, tier in TIERS.items() if name in LIBRARIES and tier.runs_here]
PRIMITIVES = """
import json
import jostle

world = jostle.World(threads=2)
world.add_body(jostle.Plane(), color="teal")
shapes = [jostle.Box(1, 1, 1), jostle.Sphere(0.5), jostle.Cylinder(0.5, 1)] * 100
bodies = world.add_bodies(shapes, position=[(2 * i, 0, 1) for i in range(300)])
world.add_joint(jostle.Hinge((0, 0, 2), (0, 1, 0)), bodies[0])
jostle.Character(world, (0, 5, 0)).move((1, 0, 0))
world.step(30)
print(world.checksum(), world.cast_ray((2, 0, 5), (0, 0, -1)).distance, json.load.__name__)
"""
MESHES = """
import jostle

def main():
    world = jostle.World()
    corners = [(x, y, z) for z in (0, 1) for x, y in [(0, 0), (3, 0), (3, 1), (1, 1), (1, 3), (0, 3)]]
    caps = [face for i in range(1, 5) for face in [(0, i + 1, i), (6, i + 6, i + 7)]]
    sides = [face for i in range(6) for j in [(i + 1) % 6] for face in [(i, j, j + 6), (i, j + 6, i + 6)]]
    world.add_body(jostle.Mesh(corners, caps + sides), motion="dynamic")
    print(world.checksum(), len(world.bodies[0].shape._solid.parts))

main()
"""


@pytest.fixture
def run(tmp_path):
    """Runs a program with an empty cache, and with none of the switches but those given."""

    def run(*command, cache="cache", **variables):
        kept = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA", "JOSTLE"))}
        environment = kept | {"JOSTLE_CACHE_DIR": str(tmp_path / cache)} | variables
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)

    return run


def output_of(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.slow
@pytest.mark.parametrize("tier", USABLE)
def test_each_tier_is_golden_and_never_compiles(run, tmp_path, tier):
    assert f"{tier} (in use)" in output_of(run(sys.executable, "-m", "jostle", "info", JOSTLE_TIER=tier))
    golden = Path(__file__).with_name("golden.py")
    result = run(sys.executable, "-X", "importtime", golden, JOSTLE_TIER=tier)
    assert "are golden" in result.stdout, result.stderr[-500:]
    assert "numpy" in result.stderr and "llvmlite" not in result.stderr and "numba" not in result.stderr
    assert not (tmp_path / "cache/kernels").exists()


def test_the_best_tier_is_chosen(run):
    assert f"{USABLE[0]} (in use)" in output_of(run(sys.executable, "-m", "jostle", "info"))
    assert USABLE[0] in output_of(run(sys.executable, "-m", "jostle", "compile"))


def test_a_tier_that_the_cpu_lacks_is_refused(run):
    lacking = next(name for name, tier in TIERS.items() if not tier.runs_here)
    result = run(sys.executable, "-m", "jostle", "run", "tower", JOSTLE_TIER=lacking)
    assert result.returncode == 1 and "JOSTLE_TIER must be" in result.stderr


@plain_only
def test_the_variables_of_numba_do_nothing_without_it(run):
    variables = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CPU_NAME": "generic"}
    assert "(in use)" in output_of(run(sys.executable, "-m", "jostle", "info", **variables))


@plain_only
def test_what_no_library_can_do_is_explained(run):
    tier = USABLE[-1]
    lanes = str(24 - TIERS[tier].lanes)
    result = run(sys.executable, "-m", "jostle", "run", "tower", JOSTLE_TIER=tier, JOSTLE_LANES=lanes)
    assert result.returncode == 1 and "was built for" in result.stderr and "`compiler`" in result.stderr


def freeze(run, folder, source):
    """Freeze a game, check that it prints what the script does."""
    (folder / "game.py").write_text(source)
    output_of(run(sys.executable, "-m", "PyInstaller", "game.py"))
    frozen = run(folder / "dist/game/game", cache="frozen cache")
    assert output_of(frozen) == output_of(run(sys.executable, "game.py"))


@plain_only
@freezing
def test_a_game_of_primitives_freezes_small(run, tmp_path):
    """Some builds of Python for Linux carry up to 40 MB of debugging symbols, which are not counted."""
    freeze(run, tmp_path, PRIMITIVES)
    if python := [
        *tmp_path.glob("dist/**/libpython*.so*"),
        *tmp_path.glob("dist/**/lib-dynload/*-linux-*.so"),
    ]:
        output_of(run("strip", "--strip-debug", *python))
    assert sum(file.lstat().st_size for file in (tmp_path / "dist").rglob("*")) < 100e6
    assert {file.stem for file in tmp_path.glob("dist/**/jostle/native/libraries/*")} == set(LIBRARIES)


@freezing
@pytest.mark.skipif(not find_spec("coacd"), reason="CoACD has no wheel for this platform")
def test_a_frozen_game_splits_meshes(run, tmp_path):
    freeze(run, tmp_path, MESHES)
    assert list(tmp_path.glob("frozen cache/meshes/*"))
