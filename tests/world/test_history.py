"""Whatever is done to a world, its past can be had back, and its caches never show.

Twin worlds take the same random calls, of which some have bad arguments. `JOSTLE_SEEDS=0:2000` runs more
seeds, and `JOSTLE_SEEDS=17:18` with `pytest -s` shows the calls of one.
"""

import collections
import contextlib
import copy
import dataclasses
import os
import pickle
from functools import partial

import numpy as np
import pytest
import random_calls as calls
from random_calls import EDITS, READS, STEPS, Draw, NothingToPickError
from sabotage import count_lines, poison_scratch
from specimen import specimen

import jostle

SEEDS = range(*map(int, os.environ.get("JOSTLE_SEEDS", "0:64").split(":")))
CALLS_PER_SEED = 30
INTERRUPTED_SHARE = 0.1
BAD_VALUES = np.nan, np.inf, -1, -1e30, "junk", None, (1, 2), [], (0, 0, np.nan), (0, 0, 0), [[[1]]], {}
REFUSALS = ValueError, TypeError, FileNotFoundError, jostle.RemovedError, jostle.SimulationError
Refusal = collections.namedtuple("Refusal", "kind message")


def plain(value):
    """Convert a result to a form in which `==` compares every bit, also between worlds."""
    match value:
        case np.ndarray() if value.dtype != object:
            return value.shape, value.tobytes()
        case float():
            return value.hex()
        case list() | tuple() | np.ndarray():
            return [plain(item) for item in value]
        case jostle.Shape():
            return value._digest
        case jostle.Wheels():
            return plain(calls.read_all(value))
        case _ if dataclasses.is_dataclass(value):
            return {name: plain(item) for name, item in vars(value).items()}
    return repr(value)


def spoiled(call, draw):
    """Replace one argument of a call with a bad one, or just the last number in it."""
    arguments = dict(enumerate(call.args)) | call.keywords
    if arguments:
        key, bad = draw.choice(list(arguments)), draw.choice(BAD_VALUES)
        if isinstance(arguments[key], list | np.ndarray) and len(arguments[key]) and draw.chance(0.6):
            with contextlib.suppress(TypeError, ValueError, IndexError):
                numbers = np.array(arguments[key], float)
                numbers.flat[-1], bad = np.nan, numbers
        arguments[key] = bad
    return partial(call.func, *(arguments.pop(place) for place in range(len(call.args))), **arguments)


def prepared(make, world, seed):
    """Return the call that a seed stands for, and whether it has a bad argument."""
    draw = Draw(seed)
    is_bad, call = draw.chance(0.12), make(world, draw)
    return spoiled(call, draw) if is_bad else call, is_bad


def outcome(call, is_bad=False):
    try:
        return plain(call())
    except REFUSALS as error:
        if isinstance(error, TypeError) and not is_bad:
            raise
        return Refusal(type(error), str(error))


def signed_distances(bodies, points):
    """From each point to each of some boxes and spheres, by brute force."""
    distances = np.empty((len(points), len(bodies)))
    for i, (shape, scale, pose) in enumerate(zip(bodies.shape, bodies.scale, bodies.matrix, strict=True)):
        local = (points - pose[:3, 3]) @ pose[:3, :3]
        if isinstance(shape, jostle.Sphere):
            distances[:, i] = np.linalg.norm(local, axis=1) - scale * shape.radius
        else:
            beyond = abs(local) - np.multiply((shape.x, shape.y, shape.z), scale / 2)
            distances[:, i] = np.linalg.norm(beyond.clip(min=0), axis=1) + beyond.max(axis=1).clip(max=0)
    return distances


def assert_queries_match_brute_force(world, draw):
    simple = np.array([isinstance(shape, jostle.Box | jostle.Sphere) for shape in world.bodies.shape], bool)
    simple &= abs(world.bodies.position).max(axis=1) < 50
    bodies, filters = world.bodies[simple], {"ignore": world.bodies[~simple], "triggers": True}
    start, radius, error = 2 * draw.place(), 0.2, 1e-3
    way = draw.one(bodies).position + draw.vector(0.3) + error - start
    path = start + np.linspace(0, 1, 40)[:, None] * way
    distances, length = signed_distances(bodies, path), np.linalg.norm(way)
    assert world.closest_points(path, **filters).distance == pytest.approx(distances.min(axis=1), abs=error)
    found = np.isin(bodies.ids, world.overlap(jostle.Sphere(radius), path[-1], **filters).ids)
    assert (distances[-1, found] < radius + error).all() and (distances[-1, ~found] > radius - error).all()
    ray = world.cast_ray(start, way, length, **filters)
    for hit, size in (
        (ray, 0),
        (world.cast_shape(jostle.Sphere(radius), start, way, length, **filters), radius),
    ):
        reach = hit.distance / length if hit else np.inf
        assert (distances[np.linspace(0, 1, 40) < reach] > size - error).all()
        assert not hit or signed_distances(bodies, (start + reach * way)[None]).min() < size + error


class Twins:
    """`world` is left in peace, but for rewinds. `twin` has other threads and trees, and is mistreated."""

    def __init__(self, seed, start):
        self.draw = Draw(seed)
        self.world, self.twin = jostle.World(threads=1), jostle.World()
        self.log, self.moments = [], []
        for world in self.world, self.twin:
            if seed % 8 == 0:
                world.restore(start)
            world.sleep, world.warm_start = seed % 3 > 0, seed % 5 > 1
        self.adopt(self.twin)
        opening = (
            [calls.add_ground] + [calls.add_crowd] * (seed % 41 == 1) + [calls.add_robot] * (seed % 8 == 2)
        )
        opening += [calls.add_bodies, calls.add_bodies, calls.add_chain, calls.add_joint]
        opening += [calls.add_vehicle, calls.work_a_vehicle] * (seed % 7 == 1)
        opening += [calls.add_characters, calls.move_characters] * (seed % 7 == 2)
        for make in opening:
            self.both(make)
        # Each seed has its own few edits, so that it makes them often enough for them to meet.
        self.edits = self.draw.sample(EDITS, 6) + [calls.work_a_robot] * bool(self.world.robots)
        self.edits += [calls.move_characters] * 2 * bool(self.world.characters)

    def run(self):
        draw, copies = self.draw, [self.save, self.pickle, self.copy, self.batch]
        actions = {
            lambda: self.both(draw.choice(self.edits)): 48,
            lambda: self.both(calls.step): 16,
            lambda: self.both(draw.choice(STEPS)): 6,
            lambda: self.both(draw.choice(READS)): 10,
            lambda: self.twin_alone(draw.choice(READS)): 7,
            lambda: assert_queries_match_brute_force(draw.of(self.world, self.twin), draw): 2,
            lambda: self.upset(draw.choice(copies)): 3,
            lambda: self.upset(draw.of(self.replay, self.rewind, self.interrupt_steps)): 5,
            self.remember: 3,
        }
        self.remember()
        for action in draw.choices(list(actions), actions.values(), k=CALLS_PER_SEED):
            with contextlib.suppress(NothingToPickError):
                action()
            if len(SEEDS) == 1:
                self.assert_agreement()
        self.both(calls.step)
        self.assert_agreement()

    def assert_agreement(self, message="the twins differ"):
        assert self.world.checksum() == self.twin.checksum(), message

    def adopt(self, twin):
        self.twin, twin.threads = twin, 2
        twin.incremental_static = twin.incremental_dynamic = True

    def twin_alone(self, make):
        call, is_bad = prepared(make, self.twin, self.draw.getrandbits(32))
        print("alone:", make.__name__, call)
        outcome(call, is_bad)

    def both(self, make):
        """Make a call in both worlds. The twin's scratch memory is NaN, and Ctrl-C may cut its call short."""
        draw, seed, time = self.draw, self.draw.getrandbits(32), self.world.time
        try:
            call, is_bad = prepared(make, self.world, seed)
        except (NothingToPickError, ValueError):
            return
        print(make.__name__, call)
        results, lines = [], 0
        if make not in STEPS and draw.chance(INTERRUPTED_SHARE):
            lines = count_lines(lambda: results.append(outcome(call, is_bad)))
        result = results[0] if results else outcome(call, is_bad)
        self.log.append((make, seed, result))
        if isinstance(result, Refusal) and self.world.time == time:
            self.assert_agreement(f"{result} changed the world")

        if make in STEPS or draw.chance(0.1):
            poison_scratch(self.twin)
        call, _ = prepared(make, self.twin, seed)
        if lines:
            before = self.twin.checksum()
            count_lines(partial(outcome, call, is_bad), lines - int(lines ** draw.uniform(0.3, 1)))
            if self.twin.checksum() != before:
                return self.assert_agreement("Ctrl-C left a call half done")
        theirs = outcome(call, is_bad)
        assert theirs == result

    def upset(self, action):
        self.assert_agreement()
        print(action.__name__)
        action()
        self.assert_agreement()

    def step_world_alone(self, count):
        def step(world, draw):
            return partial(lambda: world.step(count))

        self.log.append((step, 0, result := outcome(step(self.world, None))))
        return not isinstance(result, Refusal)

    def interrupt_steps(self):
        end = self.twin.time + 3 * self.twin.dt
        self.step_world_alone(3)
        with contextlib.suppress(jostle.SimulationError):
            count_lines(partial(self.twin.step, 3), int(3000 ** self.draw.random()))
        outcome(partial(self.twin.step, round((end - self.twin.time) / self.twin.dt)))

    def remember(self):
        print("remember")
        count_lines(self.twin.snapshot, self.draw.randrange(200))
        snapshots = self.world.snapshot(), self.twin.snapshot()
        self.moments.append(
            (self.log[:], snapshots, self.world.checksum(), self.world.bodies, self.world.joints)
        )

    def rewind(self):
        log, (mine, theirs), checksum, bodies, joints = self.draw.choice(self.moments)
        self.log, restore, before = (
            log[:],
            partial(self.twin.restore, self.draw.of(mine, theirs)),
            self.twin.checksum(),
        )
        self.world.restore(mine)
        count_lines(restore, int(1000 ** self.draw.random()))
        if self.twin.checksum() == before:
            restore()
        self.adopt(self.twin)
        assert (self.world.checksum(), self.world.bodies, self.world.joints) == (checksum, bodies, joints)

    def replay(self):
        log, (snapshot, _), *_ = self.draw.one(
            [past for past in self.moments if past[0] == self.log[: len(past[0])]]
        )
        self.world.restore(snapshot)
        for make, seed, result in self.log[len(log) :]:
            theirs = outcome(*prepared(make, self.world, seed))
            assert theirs == result, make.__name__

    def save(self):
        self.twin.save(path := calls.scratch_file("world.npz"))
        self.adopt(jostle.load(path))

    def pickle(self):
        if self.draw.chance(0.5):
            self.adopt(pickle.loads(pickle.dumps(self.world)))
        else:
            self.twin.restore(pickle.loads(pickle.dumps(self.twin.snapshot())))

    def copy(self):
        self.adopt(self.draw.of(copy.copy, copy.deepcopy)(self.twin))

    def batch(self):
        """Step the twin in the middle of a batch, whose other worlds are disturbed and reset."""
        batch, count = jostle.Batch(self.twin, 3), self.draw.of(1, 4)
        batch.bodies.set(where=np.outer([1, 0, 1], np.ones(len(self.twin.bodies))) > 0, velocity=(1, 2, 3))
        start = batch.snapshot()
        batch.step()
        batch.restore(start)
        batch.reset([2])
        for _ in range(2):
            is_finite = self.step_world_alone(count)
            poison_scratch(batch)
            batch.step(count)
            assert batch.failed[1] != is_finite
            if not is_finite:
                return self.adopt(copy.copy(self.world))
            batch.reset([0])
        assert batch.world(2).checksum() == self.world.checksum()
        self.adopt(batch.world(1))


@pytest.fixture(scope="module")
def start():
    """Pages are small here, so that a few dozen bodies fill several sections of a snapshot's directory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("jostle.state.storage.pages.PAGE_ROWS", 4)
        patch.setattr("jostle.state.storage.pages.DIRECTORY_PAGES", 3)
        yield specimen().snapshot()


@pytest.mark.parametrize("seed", SEEDS)
def test_twins_always_agree(seed, start):
    Twins(seed, start).run()


def test_every_kind_of_call_is_often_accepted(start):
    """Otherwise the twins might agree only on errors."""
    world = jostle.World()
    for make in EDITS + STEPS + READS:
        accepted = 0
        for seed in range(8):
            world.restore(start)
            jostle.Character(world, (0, -3, 0))
            with contextlib.suppress(NothingToPickError):
                accepted += not isinstance(outcome(*prepared(make, world, seed)), Refusal)
        assert accepted >= 2, make.__name__
