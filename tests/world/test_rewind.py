"""Snapshots and checksums."""

import gc
import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from specimen import specimen

import jostle
from jostle.state.snapshot.contents import Contents


def yard(statics=100, **settings):
    world = jostle.World(**settings)
    world.add_body(jostle.Plane())
    world.add_bodies(
        jostle.Box(1, 1, 1), position=[(3 + 2 * i, 0, 0.5) for i in range(statics)], motion="static"
    )
    crates = world.add_bodies(jostle.Box(1, 1, 1), position=[(0.2 * z, 0, 1.1 * z + 0.6) for z in range(5)])
    return world, crates


def test_a_rewind_undoes_additions_removals_and_compaction():
    world, crates = yard()
    world.add_joint(jostle.Ball((0, 0, 1.1)), crates[0], crates[1], name="neck")
    world.step(5)
    snapshot, then = world.snapshot(), world.checksum()
    world.step(30)
    later = world.checksum()
    assert later != then
    world.remove([world.bodies[1:90], crates[0]])
    world.add_body(jostle.Sphere(1), position=(0, 0, 9), name="ball")
    world.dt, world.contact_margin = 0.01, 0.1
    world.step(3)
    assert world.body("ball").alive
    world.restore(snapshot)
    assert (world.checksum(), world.time) == (then, snapshot.time)
    assert world.joint("neck").a == crates[0]
    with pytest.raises(ValueError, match="no body is named 'ball'"):
        world.body("ball")
    world.step(30)
    assert world.checksum() == later


def test_handles_belong_to_their_own_past():
    world, crates = yard()
    before = world.snapshot()

    def add():
        ball = world.add_body(jostle.Sphere(1))
        return ball, world.add_joint(jostle.Fixed(), ball)

    first = add()
    after = world.snapshot()
    world.restore(before)
    second = add()
    for snapshot, gone, there in (world.snapshot(), first, second), (after, second, first):
        world.restore(snapshot)
        for old, new in zip(gone, there, strict=True):
            assert old.id == new.id and old != new and new.alive and not old.alive
            assert new.name == ""
            with pytest.raises(jostle.RemovedError):
                old.name = "ghost"
        assert there[0] in world.bodies and gone[0] not in world.bodies
    assert crates.alive.all()


def test_handles_outlast_the_snapshot_of_a_world_built_alike_but_not_of_another():
    (server, theirs), (client, mine), stranger = yard(), yard(), jostle.World()
    ball = stranger.add_body(jostle.Sphere(1))
    server.step(20)
    for world in client, stranger:
        world.restore(server.snapshot())
        assert world.checksum() == server.checksum()
    assert np.array_equal(mine.position, theirs.position)
    assert not ball.alive


def test_a_restore_keeps_the_static_tree():
    world, crates = yard()
    world.step()
    snapshot = world.snapshot()
    for _ in range(3):
        world.add_bodies(jostle.Sphere(0.2), position=[(0, 3, z) for z in range(1, 40)])
        world.remove(crates[2])
        world.body(7).friction = 0.1
        world.step()
        for _ in range(30):
            world.restore(snapshot)
        world.step()
        assert (world.stats.static_tree, world.stats.moving) == ("kept", 5)


def test_an_effort_that_has_ended_leaves_no_trace():
    sums = []
    for pushed in False, True:
        world = jostle.World(gravity=(0, 0, 0))
        hinge = world.add_joint(jostle.Hinge((0, 0, 0), (0, 0, 1)), world.add_body(jostle.Box(1, 1, 1)))
        if pushed:
            hinge.apply_effort(0, steps=2)
        world.step(2)
        sums.append(world.checksum())
    assert sums[0] == sums[1]


def test_rewind_also_in_a_new_process():
    world, untouched = specimen(100), specimen(100)
    snapshot = world.snapshot()

    def outcome(world):
        world.remove(world.body("sleeper"))
        world.step(300)
        return world.checksum(), {name: column.tolist() for name, column in vars(world.events).items()}

    expected = outcome(untouched)
    assert expected[1]["began"] and expected[1]["ended"]
    assert outcome(world) == expected
    world.restore(snapshot)
    assert len(world.events.began) == len(world.contacts.a) == 0
    assert outcome(world) == expected
    code = (
        "import jostle, pickle, sys; world = jostle.World(); world.restore(pickle.load(sys.stdin.buffer)); "
        "world.remove(world.body('sleeper')); world.step(300); "
        "print(world.checksum(), world.events.began.tolist())"
    )
    variables = os.environ | {"PYTHONHASHSEED": "random"}
    printed = subprocess.check_output(
        [sys.executable, "-c", code], input=pickle.dumps(snapshot), env=variables
    )
    assert printed.decode().strip() == f"{expected[0]} {expected[1]['began']}"


@pytest.mark.parametrize("motion", ["static", "dynamic"])
def test_a_query_is_fresh_after_a_restore(motion):
    world = jostle.World()

    def hits():
        return (world.cast_rays([(0, 0, 5), (9, 0, 5)], (0, 0, -1)).body >= 0).tolist()

    moments = [(world.snapshot(), [False, False])]
    ball = world.add_body(jostle.Sphere(1), motion=motion)
    moments.append((world.snapshot(), [True, False]))
    ball.position = (9, 0, 0)
    moments.append((world.snapshot(), [False, True]))
    assert hits() == [False, True]
    for index in 1, 2, 0, 2, 1, 0:
        world.restore(moments[index][0])
        assert hits() == moments[index][1]


def test_snapshots_share_what_stands_still_or_sleeps():
    world, crates = yard(20_000, sleep=True)
    world.add_bodies(jostle.Box(1, 1, 1), position=[(2 * i, 5, 0.5) for i in range(3000)], asleep=True)
    kept = []
    for i in range(11):
        if i == 1:  # the first round copies everything, and may have to compile
            tracemalloc.start()
        world.body(1000 * i + 500).position = (i, -9, 0)
        crates.apply_force((1, 0, 0))
        world.step()
        kept.append(world.snapshot())
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 10 * 50_000  # a whole copy is 8 MB


@pytest.mark.parametrize("threads", [1, 3])
def test_large_snapshots_stay_apart_as_their_memory_is_used_again(threads):
    world, _ = yard(threads=threads)
    places = [(i % 60, 5 + i // 60, 0.3 + i % 7 / 10) for i in range(3001)]
    world.add_bodies(jostle.Sphere(0.3), position=places, velocity=(1, 0, 0))
    kept = []
    for turn in range(12):
        world.step(2)
        moment = world.snapshot(), world.checksum()
        if turn % 3 == 0:
            kept.append(moment)
    heads = moment[0]._copy.buffer.parts()["heads"]
    del moment
    before = heads.tobytes()
    for snapshot, checksum in reversed(kept):
        world.restore(snapshot)
        assert world.checksum() == checksum
        world.snapshot()
    assert heads.tobytes() == before


def test_churn_holds_no_more_as_it_goes_on():
    """The full 100,000 rounds, and their times, are in benchmarks/rewind.py."""
    world, _ = yard(5)
    snapshot, held = world.snapshot(), []
    gc.freeze()  # so that collecting does not go through all that pytest holds
    tracemalloc.start()
    for turn in range(4000):
        ball = world.add_body(jostle.Sphere(1 + turn / 1e4), position=(0, 9, 1), name=f"ball {turn}")
        world.step()
        assert world.cast_ray((0, 9, 9), (0, 0, -1)).body == ball
        world.remove(ball)
        if turn % 10 == 9:  # what is held rises and falls over some 250 rounds, so find the troughs
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    gc.unfreeze()
    assert min(held[-50:]) - min(held[100:150]) < 50 * 2500  # 50 bytes a round would be 5 MB in 100,000
    world.restore(snapshot)
    assert len(world.bodies) == 11


def test_every_stored_number_counts_toward_the_checksum():
    world = specimen()
    world.remove(world.add_bodies(None, tag=range(100)))  # compacts the tables
    before, same = world.checksum(), set()
    for name, column in Contents.of(world._store).fields().items():
        if not name.endswith(".alive"):
            first, old = (0,) * column.ndim, column.copy()
            column[first] = not column[first]
            same |= {name} if world.checksum() == before else set()
            column[...] = old
    assert same == {
        "bodies.birth",
        "joints.birth",
        "settings.incremental_static",
        "settings.incremental_dynamic",
    }
    world.body("box").shape = jostle.Box(0.5, 0.4, 0.3)
    reshaped = world.checksum()
    world.body("box").name = "xob"
    assert world.checksum() != reshaped


def test_bad_restores_change_nothing():
    world, _ = yard(1)
    snapshot = world.snapshot()
    with pytest.raises(TypeError, match="snapshot"):
        world.restore(world)
    world.on("pairs")(lambda world, rows: world.restore(snapshot))
    before = world.checksum()
    with pytest.raises(RuntimeError, match="during a hook"):
        world.step()
    assert world.checksum() == before


@pytest.mark.parametrize("kept", [1, 2, 3])
def test_joints_that_are_removed_after_a_restore_leave_the_others_whole(kept):
    """The joint table shrinks, and must not grow back under its view when a step next asks for room."""
    world = jostle.World()
    props = world.add_bodies(None, mass=[1.0] * 1000)
    wheels = world.add_bodies(jostle.Sphere(0.2), position=[(i, 5, 1) for i in range(8)])
    hinges = world.add_joints(jostle.Hinge(wheels.position, (0, 0, 1)), wheels)
    world.restore(world.snapshot())
    world.remove(hinges[kept:])
    world.step()
    world.remove(props)
    hinges[0].motor = jostle.Motor(velocity=3)
    world.step(30)
    assert wheels[0].position == pytest.approx([0, 5, 1], abs=0.01)
    assert hinges[0].velocity == pytest.approx(3, abs=0.01)
