import math
import os
import subprocess
import sys
import textwrap
from typing import Annotated

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from jostle.math import Point, Quat, Vec3, atan2, cross, sin_cos
from jostle.native import (
    LANES,
    RETRY,
    Array,
    Lanes,
    Record,
    Sixteen,
    ThreadPool,
    Word,
    block_from,
    gather,
    gather_block,
    in_lanes,
    kernel,
    lane,
    lane_bits,
    largest_lane,
    local_array,
    parallel,
    permute,
    push_lanes,
    scatter,
    select,
    single,
    transpose_blocks,
)


class Particle(Record):
    position: Point
    velocity: Vec3
    rotation: Quat
    bits: Word
    flag: bool

    def faster(self, factor):
        return self.velocity * factor


class Group(Record):
    index: int
    sizes: Annotated[Array[float], 2]


class Job(Record):
    thread_pool: ThreadPool
    particles: Array[Particle]
    groups: Array[Lanes[Group]]
    numbers: Array[float]
    found: Array[int]
    fastest: float


def make_job(count=24):
    job, rng = Job(), np.random.default_rng(0)
    job.particles.resize(count)
    rows = job.particles.view
    rows["position"], rows["velocity"] = 1e6 + rng.normal(size=(count, 3)), rng.normal(size=(count, 3))
    rows["rotation"] = Rotation.random(count, rng).as_quat()
    return job, rows


def turn(particle):
    offset = single(particle.position - Vec3(1e6, 1e6, 1e6))
    turned = cross(particle.rotation.rotate(particle.faster(2)), offset)
    particle.velocity = select(turned.x > 0, turned, -turned)
    scatter(particle)
    return turned.length()


@kernel
def turn_singly(job: Job) -> None:
    for i in range(len(job.particles)):
        turn(job.particles[i])


def turn_group(job, group):
    return turn(gather(job.particles, group.index))


@kernel
def turn_in_lanes(job: Job) -> int:
    count = 0
    for i in range(len(job.groups)):
        group = job.groups[i]
        group.sizes[1] = turn_group(job, group)
        job.fastest = max(job.fastest, largest_lane(group.sizes[1]))
        lane(group, 3).sizes[0] = 7
        count += lane_bits(group.index < LANES)
    return count


def test_lanes_give_the_bits_of_single_values():
    (job, rows), (other, other_rows) = make_job(3 * LANES), make_job(3 * LANES)
    expected = np.cross(
        Rotation.from_quat(rows["rotation"]).apply(2 * rows["velocity"]), rows["position"] - 1e6
    )
    job.groups.resize(3)
    job.groups.view["index"] = np.arange(3 * LANES).reshape(3, LANES)[:, ::-1]
    assert turn_in_lanes(job) == 2**LANES - 1
    turn_singly(other)
    assert rows.tobytes() == other_rows.tobytes()
    np.testing.assert_allclose(rows["velocity"], expected * np.sign(expected[:, :1]), atol=1e-5)
    assert job.fastest == pytest.approx(np.linalg.norm(expected, axis=1).max(), 1e-5)
    assert job.groups.view["sizes"][1, 0].tolist() == [0, 0, 0, 7] + [0] * (LANES - 4)


class Square(Record):
    rows: Array[Sixteen[Group]]
    columns: Annotated[Array[Lanes[Group]], 16]


def _transposed(square):
    transpose_blocks([square.rows[i] for i in range(LANES)], square.columns)


@kernel
def transpose_rows(square: Square) -> None:
    _transposed(square)


def test_transposing_trades_lanes_for_blocks():
    square, numbers = Square(), np.arange(16 * LANES).reshape(LANES, 16)
    square.rows.resize(LANES)
    square.rows.view["index"], square.rows.view["sizes"][:, 1] = numbers, -numbers
    transpose_rows(square)
    np.testing.assert_array_equal(square.columns["index"], numbers.T)
    np.testing.assert_array_equal(square.columns["sizes"][:, 1], -numbers.T)


def _move_some(particles, indices):
    particle = gather(particles, indices)
    particle.position = select(particle.flag, particle.position + particle.velocity, particle.position)
    particle.flag = particle.velocity.y > 0
    scatter(particle)


@kernel
def move_listed(job: Job) -> None:
    for first in range(0, len(job.found), LANES):
        _move_some(job.particles, gather_block(job.found, first, len(job.found)))


@pytest.mark.parametrize("count", [1, LANES - 1, LANES, 2 * LANES + 3])
def test_scattering_doubles_and_bytes_leaves_the_other_fields_and_records(count):
    (job, rows), rng = make_job(50), np.random.default_rng(count)
    rows["flag"], rows["bits"] = rng.random(50) < 0.5, rng.integers(2**32, size=50)
    job.found = listed = rng.permutation(50)[:count]
    expected = rows.copy()
    expected["position"][listed] += (rows["velocity"] * rows["flag"][:, None])[listed]
    expected["flag"][listed] = rows["velocity"][listed, 1] > 0
    move_listed(job)
    for name in rows.dtype.names:
        np.testing.assert_array_equal(rows[name], expected[name], err_msg=name)


def _push_reversed(found, bits):
    push_lanes(found, in_lanes(bits), permute(block_from(100, 1000), range(LANES - 1, -1, -1)))


@kernel
def push_every_choice(job: Job) -> None:
    for bits in range(1 << LANES):
        _push_reversed(job.found, bits)


def test_compressing_keeps_the_chosen_lanes_in_their_order():
    job = Job()
    job.found.resize(LANES << LANES)
    job.found.resize(0)
    push_every_choice(job)
    _, lanes = np.nonzero(np.arange(1 << LANES)[:, None] >> np.arange(LANES) & 1)
    np.testing.assert_array_equal(job.found.view, 100 + LANES - 1 - lanes)


@kernel
def list_flagged(job: Job) -> int:
    job.found.resize(0)
    stack, depth = local_array(int, 4), 0
    for i in range(len(job.particles)):
        particle = job.particles[i]
        if particle.flag and not particle.bits >> 31:
            continue
        x, _, _ = particle.velocity
        stack[depth] = i
        if abs(x) >= 0:
            job.found.append(stack[depth])
    return len(job.found) if job.found.fits else RETRY


def test_a_kernel_asks_for_room():
    job, rows = make_job()
    rows["flag"][::2], rows["bits"][:4] = True, 2**31
    assert list_flagged(job) == RETRY
    assert job.make_room()
    assert list_flagged(job) == 14
    assert job.found.view.tolist() == [0, 1, 2, *range(3, 24, 2)]


@kernel
def angles(job: Job, start: int, stop: int) -> None:
    for i in range(start, stop):
        sine, cosine = sin_cos(job.numbers[i])
        job.numbers[i] = atan2(sine, cosine) + 10


@kernel
def all_angles(job: Job) -> None:
    parallel(job.thread_pool, angles, job, len(job.numbers), 16)


@pytest.mark.parametrize("threads", [1, 2, 3, 8])
def test_a_parallel_loop_visits_each_item_once(threads):
    job, given = Job(), np.linspace(-math.pi + 1e-3, math.pi - 1e-3, 1001)
    job.thread_pool.set_threads(threads)
    for _ in range(200):
        job.numbers = given
        all_angles(job)
        assert np.abs(job.numbers.view - 10 - given).max() < 2e-6


def test_formulas_work_on_numpy():
    turns = np.random.default_rng(1).normal(size=(50, 3)) * 3
    rotation = Quat.from_turn(Vec3(*turns.T))
    expected = Rotation.from_rotvec(turns)
    np.testing.assert_allclose(
        np.array([list(axis) for axis in rotation.axes()]).T, expected.as_matrix(), atol=1e-7
    )
    np.testing.assert_allclose(np.array(list(rotation.turn())).T, expected.as_rotvec(), atol=1e-7)


def test_the_cache_follows_edits_and_bounds_checks_raise(tmp_path):
    source = """
        from jostle.native import Array, Record, kernel
        class Job(Record):
            numbers: Array[int]
        @kernel
        def pick(job: Job, index: int) -> int:
            return job.numbers[index] + ADDED
        job = Job(numbers=[5])
        print(pick(job, 0))
        pick(job, 99)
    """
    environment = os.environ | {"JOSTLE_CACHE_DIR": str(tmp_path), "NUMBA_BOUNDSCHECK": "1"}
    for added, compiles in (("1", True), ("1", False), ("2", True)):
        (tmp_path / "script.py").write_text(textwrap.dedent(source).replace("ADDED", added))
        run = subprocess.run(
            [sys.executable, tmp_path / "script.py"], env=environment, capture_output=True, text=True
        )
        assert int(run.stdout) == 5 + int(added)
        assert ("compiling" in run.stderr) == compiles
        assert "IndexError" in run.stderr
