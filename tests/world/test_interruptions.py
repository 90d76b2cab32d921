"""Ctrl-C at any line leaves an edit whole or not begun, and the caches and snapshots none the wiser."""

import copy
import os
import signal
from functools import partial

import pytest
from sabotage import count_lines
from specimen import SOLIDS, add_crane, specimen

import jostle
from jostle.native import Kernel, kernel

LINES_TRIED = int(os.environ.get("JOSTLE_LINES", 12))  # of each edit, spread evenly
WHEELS = jostle.Wheel([(0.4, 0, -0.4), (-0.4, 0, -0.4)], 0.2)
EDITS = {
    "remove a support": lambda world: partial(world.remove, world.body("sleeper")),
    "remove a joint": lambda world: partial(world.remove, world.joint("hinge")),
    "remove a link": lambda world: partial(world.remove, world.robots[0].bodies[1]),
    "remove a robot": lambda world: partial(world.remove, world.robots[0].bodies),
    "remove a chassis": lambda world: partial(world.remove, world.vehicles[0].chassis),
    "remove most": lambda world: partial(world.remove, world.bodies[3:-4]),
    "add a body": lambda world: partial(world.add_body, SOLIDS["box"], position=(-4, 0, 2.1), name="new"),
    "add many": lambda world: partial(world.add_bodies, SOLIDS["hull"], tag=range(60), trigger=True),
    "add a joint": lambda world: partial(world.add_joint, jostle.Fixed(), world.body("sleeper"), name="new"),
    "add joints": lambda world: partial(
        world.add_joints, jostle.Ball([(0, 0, 0)] * 60), world.body("sleeper")
    ),
    "add a robot": lambda world: partial(add_crane, world),
    "reshape": lambda world: partial(world.body("sleeper").set, shape=SOLIDS["cone"], name="new", tag=3),
    "couple": lambda world: partial(world.couple, world.joint("slider"), world.joint("hinge")),
    "drive": lambda world: partial(setattr, world.joint("slider"), "motor", jostle.Motor(velocity=1)),
    "reset": lambda world: partial(world.robots[0].reset, "raised"),
    "add a character": lambda world: partial(jostle.Character, world, (-4, 0, 2), pushable=True),
    "move a character": lambda world: partial(jostle.Character(world, (-4.82, 0, 0)).move, (9, 0, 0)),
    "crouch": lambda world: partial(setattr, jostle.Character(world, (-4, 0, 2)), "height", 1),
    "teleport": lambda world: partial(setattr, jostle.Character(world, (-4, 0, 2)), "position", (9, 9, 0)),
    "add a vehicle": lambda world: partial(world.add_vehicle, world.body("sleeper"), WHEELS),
    "turn gravity": lambda world: partial(setattr, world, "gravity", (1, 0, -9)),
    "widen the margin": lambda world: partial(setattr, world, "contact_margin", 0.5),
    "rewind": lambda world: partial(world.restore, specimen(0).snapshot()),
    "break a joint": lambda world: (setattr(world.joint("fixed"), "break_force", 0), world.step)[1],
}


@pytest.fixture(scope="module")
def start():
    return specimen().snapshot()


def future(world):
    """Step on, and also go back to a snapshot of the present."""
    present, names = world.snapshot(), copy.deepcopy(world._store.bodies.named())
    world.step(2)
    checksum = world.checksum()
    world.restore(present)
    return checksum, world.checksum(), names, world.bodies.ids.tolist()


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_whole_or_not_begun(name, start):
    world = jostle.World()

    def ready():
        world.restore(start)
        world.step()
        world.snapshot()
        return EDITS[name](world)

    ready()
    outcomes = [future(world)]
    ready()()
    outcomes.append(future(world))
    lines = count_lines(ready())
    for line in range(lines - 1, 0, -max(lines // LINES_TRIED, 1)):
        count_lines(ready(), line)
        assert future(world) in outcomes


@kernel
def answer() -> int:
    return 42


def test_ctrl_c_waits_while_code_is_loaded(monkeypatch):
    """Inside llvmlite it could free memory twice."""
    from jostle.native.compiler import loading

    def engine():
        signal.raise_signal(signal.SIGINT)
        calls.append(1)
        return real()

    real, calls = loading._engine, []
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    monkeypatch.setattr(loading, "_engine", engine)
    try:
        with pytest.raises(KeyboardInterrupt):
            Kernel.of(answer)._load()
        assert len(calls) == 3 and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, earlier)
