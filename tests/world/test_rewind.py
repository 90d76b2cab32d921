"""Snapshots and checksums."""

import numpy as np
import pytest

import jostle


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
