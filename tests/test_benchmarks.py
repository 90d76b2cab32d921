"""The benchmarks still run, at their smoke size and on jostle alone. No time is judged."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)


def test_every_part_runs(tmp_path):
    options = (
        "--quick",
        "--engines",
        "jostle",
        "--scenes",
        "pile",
        "--threads",
        "1",
        "--json",
        tmp_path / "out",
    )
    run = subprocess.run(
        [sys.executable, "-m", "benchmarks", *options], cwd=ROOT, capture_output=True, text=True, timeout=600
    )
    assert run.returncode == 0, run.stdout + run.stderr
    parts = {result["part"]: result for result in json.loads((tmp_path / "out").read_text())["results"]}
    assert set(parts) == {"speed", "2d", "stages", "scale", "capacity", "startup"}
    assert 0 < parts["stages"]["serial"] < 1
    assert "| pile | 1 |" in run.stdout


def test_each_scene_passes_its_checks_and_would_fail_an_idle_engine():
    from benchmarks.__main__ import QUICK_SCALE
    from benchmarks.suite.engines.ours import Jostle
    from benchmarks.suite.scenes import SCENES
    from benchmarks.suite.turns import verdict

    class Idle(Jostle):
        def __init__(self, scene, threads):
            super().__init__(scene, threads)
            self.step = lambda: None

        def cast_rays(self, origins, directions, reach):
            return super().cast_rays(origins, directions, 0.0)

    for name, kind in SCENES.items():
        for adapter, sane in (Jostle, True), (Idle, False):
            scene = kind(QUICK_SCALE)
            engine = adapter(scene, 1)
            for _ in range(scene.warm_up + scene.rounds if sane else 1):
                scene.work(engine)
            assert (found := verdict(scene, engine))["sane"] == sane, (name, found)


def test_the_lead_is_over_the_fastest_sane_peer():
    from benchmarks.suite.report import lead

    runs = ("jostle", 2, True), ("box3d", 1, False), ("rapier", 6, True), ("physx", 8, True)
    results = [{"engine": name, "status": "ok", "median_ms": ms, "sane": sane} for name, ms, sane in runs]
    assert lead([*results, {"engine": "jolt", "status": "n/a"}]) == (3, "Rapier")
    assert lead(results[:2]) is None
