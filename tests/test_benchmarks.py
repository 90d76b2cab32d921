"""The benchmarks still run, at their smoke size and on jostle alone. No time is judged."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def runs(**milliseconds):
    """A negative time stands for one that failed its sanity check."""
    return [
        {
            "scene": "pile",
            "engine": name,
            "status": "ok",
            "median_ms": abs(ms),
            "sane": ms > 0,
            "detail": "lost",
        }
        for name, ms in milliseconds.items()
    ]


def test_every_part_runs(tmp_path):
    from benchmarks.__main__ import PARTS

    options = "--quick --engines stateless --scenes pile --cases roll --threads 1 --json"
    command = [sys.executable, "-m", "benchmarks", *options.split(), tmp_path / "out"]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr
    parts = {result["part"]: result for result in json.loads((tmp_path / "out").read_text())["results"]}
    assert set(parts) == set(PARTS) - {"scripts"}
    assert 0 < parts["stages"]["serial"] < 1
    assert "| passed |  | 1 of 1 |" in run.stdout


def test_each_scene_passes_its_check_and_would_fail_an_idle_engine():
    from benchmarks.__main__ import QUICK_SCALE
    from benchmarks.suite.engines.ours import Jostle
    from benchmarks.suite.scenes import SCENES
    from benchmarks.suite.timing import time_step, verdict

    class Idle(Jostle):
        def step(self):
            pass

        def teleport(self, bodies, positions):
            pass

        def cast_rays(self, origins, directions, reach):
            return np.full(len(origins), np.inf)

    wrong = []
    for name, make in SCENES.items():
        for adapter, sane in (Jostle, True), (Idle, False):
            bench = make(QUICK_SCALE)
            engine = adapter(bench.scene, 1)
            for step in range(bench.warmup + bench.steps):
                time_step(bench, engine, step)
            if (found := verdict(bench, engine))["sane"] != sane:
                wrong.append((name, adapter.__name__, found))
    assert not wrong


def test_a_case_fails_an_engine_with_the_wrong_friction():
    from benchmarks.suite.cases import CASES
    from benchmarks.suite.engines.ours import Jostle

    def slippery(scene, threads):
        engine = Jostle(scene, threads)
        engine.bodies.friction = 0.4
        return engine

    assert CASES["slide-axis"].run(Jostle)["passed"]
    assert CASES["slide-axis"].run(slippery)["value"] == pytest.approx(25, abs=1)
    assert not CASES["slide-axis"].run(slippery)["passed"]


def test_shuffling_changes_only_the_order_in_the_world():
    from benchmarks.suite.engines.ours import Jostle
    from benchmarks.suite.scenes import SCENES

    scene = SCENES["ragdolls"](0.02).scene
    plain, shuffled = Jostle(scene, 1), Jostle(scene, 1, shuffled=True)
    assert not np.array_equal(plain.world.bodies.position, shuffled.world.bodies.position)
    assert np.array_equal(plain.poses()[0], shuffled.poses()[0])


def test_the_floor_does_not_connect_islands():
    from benchmarks.suite.capacity import largest_island
    from benchmarks.suite.engines.ours import Jostle
    from benchmarks.suite.scene import Body, Scene
    from benchmarks.suite.scenes.common import CUBE, ground

    stacks = [Body(CUBE, (2 * height, 0, z + 0.5)) for height in (1, 2, 3) for z in range(height)]
    engine = Jostle(Scene([ground(10), *stacks]), 1)
    engine.step()
    assert largest_island(engine) == 3


def test_the_table_has_the_lead_over_the_fastest_sane_peer(capsys):
    from benchmarks.suite.races import Table

    table = Table(["scene"], ["jostle", "stateless", "box3d", "rapier"])
    table.add(["first"], runs(jostle=3, stateless=2, box3d=-1, rapier=6))
    table.add(["second"], runs(jostle=1, stateless=-1, box3d=8, rapier=9))
    table.finish()
    assert capsys.readouterr().out.splitlines()[2:5] == [
        "| first | 3.00 | 2.00 | ~~1.00~~ | 6.00 | 2.00 | 3.00 |",
        "| second | 1.00 | ~~1.00~~ | 8.00 | 9.00 | 8.00 |  |",
        "| geometric mean |  |  |  |  | 4.00 | 3.00 (of 1) |",
    ]
