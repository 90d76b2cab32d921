"""The workers and the cache as a process meets them: idling, exit, fork, Ctrl-C, other threads and runs."""

import os
import signal
import subprocess
import sys
import textwrap
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from jostle.native import Record, ThreadPool, kernel, parallel
from jostle.native.runtime.machine import cores
from jostle.native.runtime.threads import MAX_POOL

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
PATIENCE = 300  # s before a process counts as hung; it may have to compile first

# Each script starts with this. The heap is large enough for every stage to use the workers.
HEAP = """
import os, sys, threading, time
import numpy as np
import jostle

def heap(threads, seed=0):
    world = jostle.World(threads=threads)
    world.add_body(jostle.Plane())
    places = np.indices((16, 16, 4)).reshape(3, -1).T * 1.05 + (0, 0, 0.55)
    places += np.random.default_rng(seed).uniform(-0.02, 0.02, places.shape)
    world.add_bodies(jostle.Box(1, 1, 1), position=places)
    return world

def after(steps, threads=1, seed=0):
    world = heap(threads, seed)
    world.step(steps)
    return world.checksum()

def workers():
    return sum(thread.name == "jostle" for thread in threading.enumerate())
"""
HERE = {}
exec(HEAP, HERE)
heap, after = HERE["heap"], HERE["after"]


@pytest.fixture
def start():
    """Starts Python on the given arguments, and kills what is left at the end of the test."""
    started = []

    def start(*arguments, **variables):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen([sys.executable, *arguments], env=os.environ | variables, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()


def script(source):
    many_cores = "import jostle.native.runtime.threads as pools; pools.cores = lambda: 1024\n"
    return "-c", HEAP + many_cores + textwrap.dedent(source)


def finish(process):
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0 and "Traceback" not in errors, errors
    return output.split(), errors


def test_a_world_starts_no_more_threads_than_there_are_cores(start):
    source = "world = heap(500); world.step(); print(world.threads, workers() + 1)"
    assert finish(start("-c", HEAP + source))[0] == ["500", str(min(cores(), MAX_POOL))]


def test_idle_workers_use_no_cpu(start):
    source = """
        world = heap(4)
        world.step(5)
        time.sleep(0.5)
        before = time.process_time()
        time.sleep(0.5)
        print(workers(), time.process_time() - before)
    """
    (workers, seconds), _ = finish(start(*script(source), OPENBLAS_NUM_THREADS="1"))
    assert workers == "3" and float(seconds) < 0.01


@pytest.mark.parametrize(
    "ending",
    [
        "pass",
        "time.sleep(0.1)",
        "threading.Thread(target=world.step, args=[10**6], daemon=True).start(); time.sleep(0.1)",
    ],
    ids=["workers spinning", "workers asleep", "a daemon thread in a step"],
)
def test_the_process_exits_cleanly(start, ending):
    output, _ = finish(start(*script(f"world = heap(4); world.step(20); print(workers()); {ending}")))
    assert output == ["3"]


@posix_only
@pytest.mark.parametrize("busy", [False, True], ids=["between steps", "while another world steps"])
def test_a_forked_child_steps_to_the_same_bits(start, busy):
    source = f"""
        world, other, done = heap(3), heap(3, seed=1), threading.Event()
        world.step(20)
        def churn():
            while {busy} and not done.is_set():
                other.step(5)
        other.step(20)
        thread = threading.Thread(target=churn)
        thread.start()
        for _ in range(5):
            if (child := os.fork()) == 0:
                world.step(10)
                print(world.checksum(), workers(), flush=True)
                sys.exit()
            assert os.waitpid(child, 0)[1] == 0
        done.set()
        thread.join()
        world.step(10)
        print(world.checksum(), workers())
    """
    expected = [str(after(30)), "2"] * 6
    assert finish(start(*script(source)))[0] == expected


@posix_only
@pytest.mark.parametrize(
    "work",
    [
        "world.step(10**9)",
        "world.on('contacts')(lambda world, rows: time.sleep(0.01)); world.step(10**9)",
        "[world.step() for _ in range(10**9)]",
    ],
    ids=["one call", "hooks", "many calls"],
)
def test_a_child_gets_a_whole_step_of_a_world_that_another_thread_steps(start, work):
    source = f"""
        world = heap(1)
        world.step()
        def work():
            {work}
        threading.Thread(target=work, daemon=True).start()
        time.sleep(0.05)
        if (child := os.fork()) == 0:
            world.add_body(None, motion="static")
            world.step(2)
            steps, twin = round(world.time / world.dt), heap(1)
            twin.add_body(None, motion="static")
            twin.step(steps)
            os._exit(not np.array_equal(world.bodies.position, twin.bodies.position))
        print(os.waitpid(child, 0)[1])
    """
    assert finish(start(*script(source)))[0] == ["0"]


@posix_only
@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_leaves_the_world_at_a_whole_step(start, threads):
    source = f"""
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits "ignore"
        after(30)  # loads the kernels
        world = heap({threads})
        world.step()
        try:
            print("stepping", flush=True)
            world.step(10**6)  # far longer than the test waits
        except KeyboardInterrupt:
            print(round(world.time / world.dt), world.checksum())
            world.step(3)
            print(world.checksum())
    """
    process = start(*script(source))
    assert process.stdout.readline() == "stepping\n"
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    steps, interrupted, resumed = map(int, finish(process)[0])
    assert steps < 10**5
    twin = heap(1)
    twin.step(steps)
    assert twin.checksum() == interrupted
    twin.step(3)
    assert twin.checksum() == resumed


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
def test_two_worlds_on_two_threads_give_the_bits_of_each_alone(threads):
    alone = [after(40, 1, seed) for seed in range(2)]
    assert alone[0] != alone[1]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda seed: after(40, threads, seed), range(2))) == alone


def test_one_world_used_from_several_threads_takes_whole_turns():
    world, twin, moments = heap(2), heap(1), set()
    for _ in range(61):
        moments.add(twin.bodies.position.tobytes())
        expected = twin.checksum()
        twin.step()

    def step():
        for _ in range(30):
            world.step()

    def look():
        for _ in range(100):
            assert world.bodies.position.tobytes() in moments
            assert world.cast_ray((0, 0, 10), (0, 0, -1)).distance < 7

    with ThreadPoolExecutor(3) as pool:
        for job in [pool.submit(work) for work in (step, step, look)]:
            job.result()
    assert world.checksum() == expected


class Nest(Record):
    thread_pool: ThreadPool
    visits: int


@kernel
def visit(nest: Nest, start: int, stop: int) -> None:
    nest.visits += stop - start


@kernel
def loop(nest: Nest, count: int) -> None:
    parallel(nest.thread_pool, visit, nest, count, 100)


@pytest.mark.parametrize(
    ("timed", "count", "grows"), [(True, 200, True), (True, 199, False), (False, 200, False)]
)
def test_only_loops_that_two_threads_could_share_are_timed(timed, count, grows):
    nest = Nest()
    nest.thread_pool.set_threads(1)
    nest.thread_pool.timed = timed
    for _ in range(100):
        loop(nest, count)
    assert nest.visits == 100 * count and nest.thread_pool.timed == timed
    assert (nest.thread_pool.divisible_nanoseconds > 0) == grows


@pytest.fixture
def tiny(tmp_path):
    """A script that prints 42 with one small kernel."""
    path = tmp_path / "tiny.py"
    path.write_text(
        "from jostle.native import kernel\n"
        "@kernel\n"
        "def twice(number: int) -> int:\n"
        "    return 2 * number\n"
        "print(twice(21))\n"
    )
    return path


def compiled(process):
    """Whether the tiny script had to compile. It must give its answer either way."""
    output, errors = finish(process)
    assert output == ["42"]
    return "compiling" in errors


@pytest.mark.slow
def test_first_runs_may_race_and_a_damaged_file_is_replaced(start, tiny, tmp_path):
    cache = {"JOSTLE_CACHE_DIR": str(tmp_path / "cache")}
    racers = [start(tiny, **cache) for _ in range(3)]
    assert sum(compiled(racer) for racer in racers) >= 1
    (file,) = (tmp_path / "cache" / "kernels").iterdir()
    assert not compiled(start(tiny, **cache))
    whole = file.read_bytes()
    for damaged in whole[: len(whole) // 2], whole[:-200] + bytes(byte ^ 1 for byte in whole[-200:]):
        file.write_bytes(damaged)
        assert compiled(start(tiny, **cache))
    assert not compiled(start(tiny, **cache))


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_only_costs_time(start, tiny, tmp_path):
    read_only = tmp_path / "cache"
    read_only.mkdir(mode=0o555)
    for folder in read_only, tiny / "below a file":  # the second stops even root
        assert compiled(start(tiny, JOSTLE_CACHE_DIR=str(folder)))
