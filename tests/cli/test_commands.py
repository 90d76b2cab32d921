"""The subcommands of `jostle`."""

import csv
import os
import signal
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest
from click.testing import CliRunner

import jostle
from jostle.cli import commands
from jostle.demos import DEMOS
from jostle.pipeline.entry_points import entry_kernels

JOSTLE = [sys.executable, "-m", "jostle"]


def invoke(*arguments):
    return CliRunner().invoke(commands, list(map(str, arguments)), catch_exceptions=False)


def launch(*arguments, **options):
    return subprocess.run([*JOSTLE, *arguments], capture_output=True, text=True, **options)


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["--version"]])
def test_help_does_not_import_numpy(arguments):
    result = launch(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode == 0
    assert "click" in result.stderr
    assert "numpy" not in result.stderr


def test_run_gives_the_same_bits_as_python(tmp_path):
    result = invoke(
        "run", "bounce", "--seconds", 1.5, "--dt", "1/100", "--substeps", 4, "--out", tmp_path / "a.npz"
    )
    assert result.exit_code == 0
    assert "12 bodies, 11 of them moving" in result.stdout
    assert "1.5 s in 150 steps" in result.stdout
    world = DEMOS["bounce"]()
    world.dt, world.substeps = 0.01, 4
    world.step(150)
    with np.load(tmp_path / "a.npz") as saved:
        assert np.array_equal(saved["position"][-1], world.bodies[1:].position)


def test_demos_lists_each_with_a_description():
    lines = [line.split(maxsplit=1) for line in invoke("demos").stdout.splitlines()]
    assert [name for name, _ in lines] == list(DEMOS)


def without_library(cache):
    """An environment in which any install compiles for itself, as an editable one does."""
    return os.environ | {"JOSTLE_CACHE_DIR": str(cache), "NUMBA_CPU_NAME": "generic"}


def test_info_names_the_cache_and_what_is_missing(tmp_path):
    text = launch("info", env=without_library(tmp_path)).stdout
    for part in jostle.__version__, str(tmp_path), f"0 of {len(entry_kernels())} kernels", *entry_kernels():
        assert part in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run", "SCENE"),
        ("walk", "walk"),
        ("run piramid", "neither a file nor a demo (pyramid"),
        ("run notes.txt", ".glb"),
        ("run junk.glb", "junk.glb"),
        ("run folder.glb", "folder.glb"),
        *(
            (f"run bounce --seconds {value}", "--seconds")
            for value in ("0", "-1", "nan", "inf", "1e30", "soon")
        ),
        ("run bounce --dt 0", "dt"),
        *((f"run bounce --dt {value}", "dt") for value in ("nan", "1/0", "1/", "short")),
        ("run bounce --substeps 99999999999999999999999", "substeps"),
        ("run bounce --threads 0", "threads"),
        ("run bounce --out a.xls", ".csv or .npz"),
        ("run bounce --out=", ".csv or .npz"),
        ("run bounce --out nowhere/a.csv", "cannot write nowhere"),
        ("run bounce --out folder.csv", "cannot write folder.csv"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "notes.txt", "junk.glb":
        (tmp_path / name).write_text("junk")
    for name in "folder.glb", "folder.csv":
        (tmp_path / name).mkdir()
    result = invoke(*arguments.split())
    assert result.exit_code in (1, 2)
    assert result.stderr.splitlines()[-1].startswith("Error: ")
    assert cause in result.stderr.splitlines()[-1]
    assert len(list(tmp_path.iterdir())) == 4


def test_a_warning_is_one_plain_line(monkeypatch):
    def build():
        warnings.warn("mind\nthe \x1b[2Jgap", stacklevel=1)
        return jostle.World()

    monkeypatch.setitem(DEMOS, "gap", build)
    result = invoke("run", "gap", "--seconds", 0.1)
    assert result.exit_code == 0
    assert result.stderr.splitlines()[0] == r"Warning: mind\nthe \x1b[2Jgap"


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_the_old_file(tmp_path, stop):
    (out := tmp_path / "a.csv").write_text("old")
    with subprocess.Popen(
        [*JOSTLE, "run", "bounce", "--seconds", "1e5", "--out", out],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        while process.poll() is None and not any(part.stat().st_size for part in tmp_path.glob("*.part")):
            time.sleep(0.05)
        process.send_signal(stop)
        said = process.communicate()[1]
    assert process.returncode == 130
    assert [line for line in said.splitlines() if not line.startswith("jostle: ")] == ["Stopped."]
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old")


def test_a_closed_pipe_is_quiet():
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*JOSTLE, "demos"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert result.stderr == b""


@pytest.mark.slow
def test_compile_builds_what_is_missing(tmp_path):
    """The list is cut down to two small kernels."""
    program = (
        "from jostle.cli import main; from jostle.pipeline import entry_points as points\n"
        "few = {n: k for n, k in points.entry_kernels().items() if n.endswith(('_origins', 'read_feet'))}\n"
        "points.entry_kernels = lambda: few; main()"
    )

    def compile_them():
        command = sys.executable, "-c", program, "compile"
        result = subprocess.run(command, env=without_library(tmp_path), capture_output=True, text=True)
        assert result.stdout == f"all 2 kernels are compiled, in {tmp_path}\n", result.stderr
        return result.stderr

    assert "compiling 2 kernels\n" in compile_them()
    assert compile_them() == ""
    min((tmp_path / "kernels").iterdir()).unlink()
    assert "compiling 1 kernel\n" in compile_them()


def test_compile_says_so_if_there_is_no_cache_folder(tmp_path):
    (tmp_path / "file").touch()
    result = launch("compile", env=without_library(tmp_path / "file"))
    assert result.returncode == 1
    assert str(tmp_path / "file") in result.stderr


def test_a_real_scene_with_every_shape(data, tmp_path):
    scene = data / "gltf/samples/ShapeTypes.glb"
    result = invoke("run", scene, "--seconds", 5, "--out", tmp_path / "poses.csv")
    assert result.exit_code == 0
    with open(tmp_path / "poses.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    count = len({row["id"] for row in rows})
    assert len(rows) == 300 * count > 0
    position = np.array([[row[axis] for axis in "xyz"] for row in rows], float).reshape(300, count, 3)
    # A ball may roll off the terrain's edge, but nothing falls through it.
    terrain = jostle.load(scene).body("StaticMesh")
    vertices = terrain.shape.vertices * terrain.scale @ terrain.matrix[:3, :3].T + terrain.position
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    over = ((low < position) & (position < high))[..., [0, 2]].all(axis=-1)
    assert position[over][:, 1].min() > low[1]
    assert (position[-1, :, 1] < position[0, :, 1] - 1).all()
