"""What the pipeline may rely on, whatever is done to a world between steps."""

import gc
import sys
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import jostle
from jostle.geometry.cooking.shapes import cook
from jostle.native import address_of

BOX = jostle.Box(1, 2, 3)


def take_dirty_rows(store):
    """Read and clear the dirty flags, as a step does."""
    dirty = store.state.changed.view.tolist(), store.state.renumbered
    store.state.changed.resize(0)
    store.state.renumbered = False
    return dirty


def test_every_change_marks_its_rows_dirty():
    world = jostle.World()
    store = world._store
    bodies = world.add_bodies(BOX, motion=["dynamic"] * 9 + ["kinematic"])
    assert take_dirty_rows(store) == (list(range(10)), False)
    for rows, change in [
        ([2, 3], lambda: bodies[2:4].set(friction=1)),
        ([4], lambda: bodies[4].apply_force((1, 0, 0))),
        ([5], lambda: bodies[5].apply_impulse((1, 0, 0))),
        ([9], lambda: bodies[9].move_to((1, 0, 0))),
        ([10], lambda: world.add_body(BOX)),
        ([1], lambda: world.remove(bodies[[1, 1]])),
    ]:
        version = store.version
        change()
        assert store.version == version + 1
        assert take_dirty_rows(store) == (rows, False)
    version = store.version
    world.gravity, world.dt = (0, 0, 0), 0.1
    assert store.version == version + 2


def test_the_dirty_lists_hold_a_row_once():
    world = jostle.World()
    bodies = world.add_bodies([BOX] * 5)
    take_dirty_rows(world._store)
    for _ in range(23):
        bodies[0].friction = bodies[[3, 0]].restitution = 1
    packer = world._store.pages.packer
    assert take_dirty_rows(world._store) == ([0, 3], False)
    assert len(packer.dirty) == len(packer.stale_rows) == 5


def test_an_edit_wakes_and_forgets_the_previous_pose():
    world = jostle.World()
    bodies = world.add_bodies([BOX] * 2, position=[(0, 0, 0), (9, 0, 0)], asleep=True)
    table = world._store.state.bodies.view
    table["rest_time"] = 3
    bodies[0].set(position=(1, 2, 3), rotation=(1, 0, 0, 0))
    assert bodies.asleep.tolist() == [False, True]
    assert table["rest_time"].tolist() == [0, 3]
    assert table["previous_position"].tolist() == bodies.position.tolist()
    assert table["previous_rotation"].tolist() == bodies.rotation.tolist()


def test_a_row_keeps_its_shape_alive_and_no_longer():
    world = jostle.World()
    bodies = world.add_bodies([jostle.Sphere(radius) for radius in (1, 2, 3)])
    shapes = [weakref.ref(shape) for shape in bodies.shape]
    world.remove(bodies[0])
    bodies[1].shape = None
    gc.collect()
    assert [shape() is None for shape in shapes] == [True, True, False]
    expected = [address_of(cook(shape())) for shape in shapes]
    assert world._store.state.bodies.view["geometry"].tolist() == expected


def test_a_mesh_is_solid_only_while_dynamic():
    mesh = jostle.Mesh(np.vstack([np.zeros(3), np.eye(3)]), [(0, 2, 1), (0, 1, 3), (0, 3, 2), (1, 2, 3)])
    world = jostle.World()
    bodies = world.add_bodies(mesh, motion=["static", "dynamic"])
    expected = [address_of(cook(mesh)), address_of(cook(mesh, dynamic=True))]
    assert world._store.state.bodies.view["geometry"].tolist() == expected
    bodies.motion = "dynamic", "kinematic"
    assert world._store.state.bodies.view["geometry"].tolist() == expected[::-1]


@pytest.mark.parametrize("seed", range(3))
def test_random_churn_agrees_with_a_dictionary(seed):
    random, world, model = np.random.default_rng(seed), jostle.World(), {}
    state, compactions = world._store.state, 0
    for _ in range(150):
        if not model or random.random() < 0.45:
            shapes = [jostle.Sphere(1 + radius) for radius in random.random(random.integers(1, 5))]
            for body in world.add_bodies(shapes, motion=random.choice(["dynamic", "kinematic"], len(shapes))):
                body.set(tag=body.id, name=f"b{body.id}")
                load = (body.id, 0, 0)
                body.apply_force(load) if body.motion == "dynamic" else body.move_to(load)
                model[body.id] = body, body.shape
        else:
            gone = random.choice(list(model), random.integers(1, 4))
            size = len(state.bodies)
            world.remove(world.select(gone))
            assert not any(model.pop(id)[0].alive for id in set(gone))
            if len(state.bodies) < size:
                compactions += 1
                assert take_dirty_rows(world._store) == ([], True)
        table = state.bodies.view
        assert world.bodies.ids.tolist() == world.bodies.tag.tolist() == list(model)
        assert (np.diff(table["id"]) > 0).all() and len(table) <= 2 * len(model)
        for id, (body, shape) in model.items():
            assert body.shape is shape and world.body(f"b{id}") == body
        pushed, moved = table["id"][state.pushes.view["row"]], table["id"][state.moves.view["row"]]
        assert pushed.tolist() == state.pushes.view["force"][:, 0].tolist()
        assert moved.tolist() == state.moves.view["position"][:, 0].tolist()
        assert sorted([*pushed, *moved]) == list(model)
    assert compactions


def test_adding_and_removing_leaks_nothing():
    world = jostle.World()
    world.body(world.add_body(BOX, name="stays").name)

    def memory_after(rounds):
        for _ in range(rounds):
            body = world.add_body(BOX)
            body.name = f"number {body.id}"
            body.apply_force((1, 0, 0))
            world.remove(body)
        gc.collect()
        sys._clear_type_cache()  # the interpreter keeps up to 4,096 attribute names alive there
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        before = memory_after(100)
        assert memory_after(1000) - before < 8 * 1000
    finally:
        tracemalloc.stop()


def test_an_interrupted_edit_is_completed():
    class Interrupted(dict):
        struck = False

        def __getitem__(self, name):
            if not self.struck:
                self.struck = True
                raise KeyboardInterrupt
            return super().__getitem__(name)

    world = jostle.World()
    body, ball = world.add_body(BOX), jostle.Sphere(1)
    take_dirty_rows(world._store)
    world._store.bodies.objects = Interrupted(world._store.bodies.objects)
    with pytest.raises(KeyboardInterrupt):
        body.shape = ball
    assert body.shape is ball and take_dirty_rows(world._store) == ([0], False)
    assert world._store.state.bodies.view["geometry"][0] == address_of(cook(ball))


def test_threads_take_turns():
    world = jostle.World()

    def work(tag):
        for _ in range(100):
            bodies = world.add_bodies([BOX] * 4)
            world.remove(bodies[1:])
            bodies[0].tag = tag

    threads = [threading.Thread(target=work, args=(tag,)) for tag in (1, 2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert np.bincount(world.bodies.tag).tolist() == [0, 100, 100, 100]
    assert world.bodies.ids.tolist() == list(range(0, 1200, 4))
