"""Whatever is done to a world, its past can be had back, and its caches never show."""

import os
import pickle
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from specimen import SOLIDS, specimen

import jostle

PICK = st.integers(0, 1000)
PLACE = st.tuples(st.integers(-9, 9), st.integers(-2, 9), st.integers(1, 6)).map(lambda p: np.array(p) / 2)
EDITS = [
    {"friction": 0.1},
    {"name": "renamed"},
    {"asleep": True},
    {"velocity": (0, 1, 2)},
    {"motion": "static"},
    {"motion": "kinematic"},
    {"motion": "dynamic"},
    {"shape": SOLIDS["compound"]},
    {"scale": 1.5},
]
SETTINGS = [
    *(
        {name: on}
        for name in ("sleep", "warm_start", "incremental_static", "incremental_dynamic")
        for on in (0, 1)
    ),
    {"gravity": (1, 0, -9)},
    {"dt": 0.01},
    {"contact_margin": 0.3},
]


def body(world, pick):
    """Any but the ground."""
    return world.bodies[2 + pick % (len(world.bodies) - 2)]


class History(RuleBasedStateMachine):
    """`world` is rewound by snapshots. `twin` gets the same edits, but goes back by files and pickles."""

    @initialize(steps=st.sampled_from([0, 45]))
    def start(self, steps):
        self.world, self.twin, self.moments = specimen(steps), specimen(steps), []
        self.add_many(70, "static")
        self.snapshot()

    def both(self, action):
        for world in self.world, self.twin:
            action(world)

    @rule(count=st.sampled_from([1, 2, 35]))
    def step(self, count):
        self.both(lambda world: world.step(count))
        for name, column in vars(self.world.events).items():
            assert np.array_equal(column, getattr(self.twin.events, name))

    @rule(shape=st.sampled_from(list(SOLIDS)), place=PLACE, motion=st.sampled_from(["dynamic", "static"]))
    def add(self, shape, place, motion):
        self.both(lambda world: world.add_body(SOLIDS[shape], position=place, motion=motion, name=shape))

    @rule(count=st.sampled_from([3, 40]), motion=st.sampled_from(["dynamic", "static"]))
    def add_many(self, count, motion):
        places = [(i - 20, -2 - len(self.world.bodies) % 11, 0.15) for i in range(count)]
        self.both(lambda world: world.add_bodies(SOLIDS["box"], position=places, motion=motion))

    @rule(pick=PICK, count=st.sampled_from([1, 1, 5, 80]))
    def remove(self, pick, count):
        first = 4 + pick % len(self.world.bodies) if count < 80 else 12
        self.both(lambda world: world.remove(world.bodies[first : first + count]))

    @rule(pick=PICK, edit=st.sampled_from(EDITS) | PLACE.map(lambda place: {"position": place}))
    def edit(self, pick, edit):
        self.both(lambda world: body(world, pick).set(**edit))

    @rule(pick=PICK, place=PLACE)
    def push_or_move(self, pick, place):
        if body(self.world, pick).motion == "kinematic":
            self.both(lambda world: body(world, pick).move_to(place, steps=40))
        else:
            self.both(lambda world: body(world, pick).apply_force(100 * place, steps=3))

    @rule(pick=PICK, break_force=st.sampled_from([1, np.inf]), exact=st.booleans())
    def join(self, pick, break_force, exact):
        kind = jostle.Hinge(body(self.world, pick).position, (1, 0, 0))
        keywords = {"break_force": break_force, "exact": exact, "name": "new"}
        self.both(lambda world: world.add_joint(kind, body(world, pick), body(world, pick + 1), **keywords))

    @rule(pick=PICK, action=st.sampled_from(["effort", "couple", "motor", "remove"]))
    def work_a_hinge(self, pick, action):
        for world in self.world, self.twin:
            if len(hinges := [joint for joint in world.joints if joint.kind == "hinge"]) > 1:
                hinge, other = hinges[pick % len(hinges)], hinges[(pick + 1) % len(hinges)]
                match action:
                    case "effort":
                        hinge.apply_effort(0.5, steps=2)
                    case "couple":
                        world.couple(hinge, other, offset=hinge.position - other.position)
                    case "motor":
                        hinge.motor = jostle.Motor(velocity=1, max_force=5)
                    case "remove":
                        world.remove(hinge)

    @rule(setting=st.sampled_from(SETTINGS))
    def configure(self, setting):
        self.both(lambda world: setattr(world, *next(iter(setting.items()))))

    @rule(place=PLACE)
    def query(self, place):
        rays = place + np.linspace((-3, -3, 5), (3, 3, 5), 30), (0, 0, -1)
        assert np.array_equal(self.world.cast_rays(*rays).distance, self.twin.cast_rays(*rays).distance)

    @rule()
    def snapshot(self):
        world = self.world
        self.moments.append(
            (world.snapshot(), pickle.dumps(self.twin), world.checksum(), world.bodies, world.joints)
        )

    @rule(pick=PICK, pickled=st.booleans())
    def restore(self, pick, pickled):
        snapshot, twin, checksum, bodies, joints = self.moments[pick % len(self.moments)]
        self.world.restore(pickle.loads(pickle.dumps(snapshot)) if pickled else snapshot)
        self.twin = pickle.loads(twin)
        assert self.world.checksum() == checksum
        assert (self.world.bodies, self.world.joints) == (bodies, joints)
        assert np.array_equal(bodies.position, self.twin.bodies.position)

    @rule()
    def save_and_load(self):
        with tempfile.TemporaryDirectory() as folder:
            self.world.save(Path(folder, "world.npz"))
            self.twin = jostle.load(Path(folder, "world.npz"))

    @invariant()
    def they_agree(self):
        assert self.world.checksum() == self.twin.checksum()
        mine, theirs = self.world._store, self.twin._store
        assert (mine.bodies.named(), mine.joints.named()) == (theirs.bodies.named(), theirs.joints.named())
        assert mine.joints.attached() == theirs.joints.attached()

    def teardown(self):
        for pick in range(len(getattr(self, "moments", ()))):
            self.restore(-1 - pick, False)
            self.step(2)
            self.they_agree()


@pytest.fixture(autouse=True)
def small_books(monkeypatch):
    """So that a hundred bodies fill several."""
    monkeypatch.setattr("jostle.state.storage.pages.PAGE_ROWS", 4)
    monkeypatch.setattr("jostle.state.storage.pages.DIRECTORY_PAGES", 3)


TestHistory = History.TestCase
TestHistory.settings = settings(
    max_examples=int(os.environ.get("JOSTLE_EXAMPLES", 12)),
    stateful_step_count=40,
    deadline=None,
    derandomize=True,
)
