"""`jostle.sweep`, and `jostle run` with several scenes: in local processes, and on a cluster on loopback."""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner

import jostle
from jostle.cli import commands

pytestmark = pytest.mark.slow


@pytest.fixture
def throw():
    def throw(speed):  # local, so that it travels by value
        world = jostle.World(threads=1)
        world.add_body(jostle.Plane())
        world.add_body(jostle.Sphere(0.5), position=(0, 0, 1), velocity=(speed, 0, 0))
        world.step(60)
        return world.checksum()

    return throw


def run(*arguments):
    return CliRunner().invoke(commands, ["run", *map(str, arguments)], catch_exceptions=False)


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def cluster(tmp_path):
    """The address of a scheduler, and its two workers by process id."""
    distributed = pytest.importorskip("distributed")
    card, processes = tmp_path / "scheduler.json", []

    def start(*arguments):
        where = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *where, "--scheduler-file", card]
        variables = os.environ | {"DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        processes.append(subprocess.Popen(command, env=variables, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny")
        wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        with distributed.Client(json.loads(card.read_text())["address"]) as client:
            client.wait_for_workers(2, timeout=90)
            yield client, {process.pid: process for process in processes[1:]}
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_an_error_or_a_crash_loses_no_other_result(throw):
    def job(speed):
        return os._exit(1) if speed == "crash" else throw(speed)

    with pytest.warns(RuntimeWarning, match="2 of 5 runs failed; the first is number 0"):
        results = jostle.sweep(job, ["crash", 1, np.nan, 2, 3])
    assert isinstance(results[0], BrokenExecutor) and isinstance(results[2], ValueError)
    assert [results[1], *results[3:]] == [throw(speed) for speed in (1, 2, 3)]


def test_results_come_in_order_from_any_executor():
    with ThreadPoolExecutor(4) as pool:
        assert jostle.sweep(lambda i: time.sleep(0.02 * i) or i, iter([3, 2, 1, 0]), pool) == [3, 2, 1, 0]
        assert pool.submit(int).result() == 0  # it is left running
    assert jostle.sweep(abs, []) == []
    with pytest.raises(TypeError, match="executor must be"):
        jostle.sweep(abs, [1], 4)


def test_a_missing_extra_names_its_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = run("bounce", "--scheduler", "unused")
    assert result.exit_code == 1 and "pip install '.[cluster]'" in result.stderr


def test_a_cluster_outlasts_a_worker(cluster, throw, tmp_path):
    (client, workers), speeds, mark = cluster, [*range(12), 0, 0], tmp_path / "victim"

    def job(speed):
        if speed == 6 and not mark.exists():  # hold the first attempt until its worker is ended
            mark.write_text(f"{os.getpid()}\n")
            time.sleep(90)
        return throw(speed)

    with ThreadPoolExecutor(1) as beside:
        results = beside.submit(jostle.sweep, job, speeds, client)
        wait_for(lambda: mark.exists() and mark.read_text().endswith("\n"))
        assert not results.done()
        workers[int(mark.read_text())].kill()
        assert results.result(90) == list(map(throw, speeds))
    assert len(client.nthreads()) == 1

    far = run(
        "bounce", "--seconds", 0.5, "--out", tmp_path / "far.csv", "--scheduler", client.scheduler.address
    )
    near = run("bounce", "--seconds", 0.5, "--out", tmp_path / "near.csv")
    assert far.exit_code == near.exit_code == 0
    assert (tmp_path / "far.csv").read_text() == (tmp_path / "near.csv").read_text()


def test_run_takes_several_scenes_and_goes_on_past_a_bad_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    world = jostle.World()
    ball = world.add_body(jostle.Sphere(1))
    world.save("ball.npz")
    (tmp_path / "bad.npz").write_text("no")
    result = run("bad.npz", "ball.npz", "bounce", "--seconds", 0.5, "--out", "{}-poses.npz")
    assert result.exit_code == 1 and "bad.npz failed" in result.stderr and "1 of 3 scenes" in result.stderr
    assert result.stdout.index("wrote ball-poses.npz") < result.stdout.index("wrote bounce-poses.npz")
    world.step(30)
    assert np.array_equal(np.load("ball-poses.npz")["position"][-1, 0], ball.position)
    assert "a file of its own" in run("ball.npz", "bounce", "--out", "same.csv").stderr
    assert "would replace a scene" in run("ball.npz", "--out", "{}.npz").stderr
