"""Python's side of a step: it starts the native loop, and gives it the memory and code that it asks for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from jostle.collision.queries.runner import QueryRunner
from jostle.constants import CONSTRAINT_GRAIN, MAX_CONSTRAINTS, SLEEP_TIME
from jostle.errors import SimulationError
from jostle.native import RETRY, Kernel, LazyKernel, address_of
from jostle.native.runtime.calls import cell_of, direct, pointer_to
from jostle.native.runtime.layout import Struct
from jostle.native.runtime.machine import FAILED
from jostle.pipeline.broadphase.find_pairs import broadphase
from jostle.pipeline.build.build_worlds import NEEDS_BUILD, build, update_colliders
from jostle.pipeline.build.jointed_pairs import list_jointed_pairs
from jostle.pipeline.build.tree_updates import update_tree
from jostle.pipeline.build.trees import find_trees
from jostle.pipeline.events.reading import OutputReader
from jostle.pipeline.export.records import NON_FINITE
from jostle.pipeline.export.write_state import export
from jostle.pipeline.hooks import HOOK_STAGES, Hooks
from jostle.pipeline.integrate.continuous import cast_core_spheres
from jostle.pipeline.integrate.integrate_poses import integrate
from jostle.pipeline.integrate.triggers import cross_triggers
from jostle.pipeline.loop import JOINTS_BROKE, PAUSED, STAGE_COUNT, run_stages
from jostle.pipeline.narrowphase.clip_contacts import clip_primaries
from jostle.pipeline.narrowphase.closed_forms import box_pairs, round_box_pairs, round_pairs
from jostle.pipeline.narrowphase.convex_pairs import collide_convex
from jostle.pipeline.narrowphase.find_contacts import narrowphase
from jostle.pipeline.narrowphase.float64_fallback import measure_exactly
from jostle.pipeline.narrowphase.ghosts import remove_ghosts
from jostle.pipeline.narrowphase.midphase import midphase
from jostle.pipeline.physics import STAGES, Physics
from jostle.pipeline.sleep.records import Swing
from jostle.pipeline.sleep.sleeping import sleep_islands
from jostle.pipeline.sleep.waking import wake_islands
from jostle.pipeline.solver.articulations.clustering import find_clusters
from jostle.pipeline.solver.articulations.passes import solve_clusters
from jostle.pipeline.solver.contacts.crowds import part_crowds
from jostle.pipeline.solver.contacts.restitution import bounce
from jostle.pipeline.solver.contacts.rolling import resist_rolling
from jostle.pipeline.solver.contacts.turning_supports import turn_supports
from jostle.pipeline.solver.joints.listing import list_joints
from jostle.pipeline.solver.joints.passes import ball_joints, generic_joints, hinge_joints, socket_joints
from jostle.pipeline.solver.records import OVERFULL
from jostle.pipeline.solver.solve_step import solve
from jostle.pipeline.solver.vehicles.listing import find_vehicles
from jostle.pipeline.solver.vehicles.passes import solve_vehicles, store_vehicles
from jostle.state.storage.store import Store

TREE_UPDATES = "kept", "updated", "rebuilt"


@dataclass(frozen=True)
class Stats:
    """What the last step did."""

    bodies: int
    """How many bodies the world held."""
    moving: int
    """How many of them were awake and not static."""
    pairs: int
    """Pairs whose boxes overlapped."""
    contacts: int
    """Manifolds that the solver was given, near misses included."""
    seconds: dict[str, float]
    """The time that each stage took."""
    static_tree: str
    """"kept", "updated" or "rebuilt"."""
    dynamic_tree: str
    leaf_pairs: int
    """Pairs of convex pieces that were measured or reused. A mesh or a compound has many pieces."""
    leaf_pairs_in_lanes: int
    """Those of them that were handled side by side, in lanes. The rest needed a slow search in float64."""
    reused: int
    """Manifolds that `warm_start` took over from the last step, and did not measure anew."""


def lazy_kernels(physics: Physics) -> list[tuple[LazyKernel, Kernel]]:
    """Every kernel that a step may call for, with the place where its address goes."""
    work, solver, joints = physics.narrowphase, physics.solver, physics.solver.joints
    patterns = ball_joints, hinge_joints, socket_joints, generic_joints
    stages: list[Callable[..., int]] = [build, broadphase, narrowphase, solve, integrate, export]
    table: list[tuple[LazyKernel, Callable[..., Any]]] = [
        *((physics.stages[i].code, stage) for i, stage in enumerate(stages)),
        *((work.closed_forms[i], task) for i, task in enumerate((round_pairs, round_box_pairs, box_pairs))),
        (work.midphase, midphase),
        (work.collide_convex, collide_convex),
        (work.measure_exactly, measure_exactly),
        (work.remove_ghosts, remove_ghosts),
        (work.clip_primaries, clip_primaries),
        (physics.integrator.cross_triggers, cross_triggers),
        (physics.integrator.cast_core_spheres, cast_core_spheres),
        (physics.builder.update_tree, update_tree),
        (physics.sleep.wake_islands, wake_islands),
        (physics.sleep.sleep_islands, sleep_islands),
        (solver.bounce, bounce),
        (solver.part_crowds, part_crowds),
        (solver.turn_supports, turn_supports),
        (solver.resist_rolling, resist_rolling),
        (joints.list_joints, list_joints),
        (physics.builder.list_jointed_pairs, list_jointed_pairs),
        *((joints.solve_blocks[i], task) for i, task in enumerate(patterns)),
        (physics.builder.find_trees, find_trees),
        (solver.clusters.find, find_clusters),
        (solver.clusters.solve, solve_clusters),
        (solver.vehicles.find, find_vehicles),
        (solver.vehicles.solve, solve_vehicles),
        (physics.exporter.store_vehicles.code, store_vehicles),
    ]
    return [(lazy, Kernel.of(function)) for lazy, function in table]


class _LazyCode:
    """Gives a `Physics` the addresses of its lazy kernels, which all drivers of a process share."""

    def __init__(self) -> None:
        physics = Physics()
        lazies, self._kernels = zip(*lazy_kernels(physics), strict=True)
        offsets = np.array([address_of(lazy) - address_of(physics) for lazy in lazies])
        self._address_words = (offsets + Struct(LazyKernel).offset("address")) // 8
        self._wanted_bytes = offsets + Struct(LazyKernel).offset("wanted")
        self._addresses = np.zeros(len(lazies), np.int64)  # 0 for a kernel that no step has wanted yet

    def supply(self, physics: Physics) -> bool:
        """Load the kernels that a step has asked for, and give it all that are loaded.

        Says whether it lacked one that it had asked for.
        """
        memory = np.ndarray(physics._memory.nbytes, np.uint8, physics._memory)
        words = memory.view(np.int64)
        missing = (memory[self._wanted_bytes] & (words[self._address_words] == 0)).nonzero()[0]
        for i in missing:
            self._addresses[i] = self._kernels[i].address
        if len(missing):
            words[self._address_words] = self._addresses
        return len(missing) > 0


_lazy_code = cache(_LazyCode)


class Driver:
    """Steps the worlds of one store. Its memory is all cache: a new driver gives the same bits."""

    def __init__(self, store: Store, hooks: Hooks | None = None) -> None:
        self.store, self.physics = store, Physics(state=store.state)
        self.physics.connect()
        self.physics.exporter.isolate_failures = store.is_batch
        self.physics.thread_pool.set_threads(1)
        self.hooks, self.output = hooks or Hooks(self), OutputReader(self.physics.output)
        self._steps_in_call = cell_of(self.physics.output, "steps")
        store.contact_forces = self.output.forces_on
        store.pages.set_thread_pool(self.physics.thread_pool)
        store.editor.before_edit.address = 0  # The `Waker` then connects edits to this driver's sleepers.
        store.after_restore += self.output.forget, partial(setattr, self.physics.sleep, "watching", False)
        self._lazy_code = _lazy_code()
        self._threads = self._threads_in_use = 1
        self._steps, self._builder = cell_of(store.state, "steps"), pointer_to(self.physics.builder)
        self._bodies, self._version, self._noticed = 0, cell_of(store.editor, "version"), -1
        self.open_step: object = None  # the step that a user is taking stage by stage
        self.built = -1, -1, -1  # a moment for which the collision world is known to hold
        self._query_runner: QueryRunner | None = None
        self._run = partial(direct(run_stages, keeps_gil=False), pointer_to(self.physics))
        self._range = [cell_of(self.physics, name) for name in ("stage", "stop_stage", "steps_left")]

    @property
    def moment(self) -> tuple[int, int, int]:
        """A value that changes with every edit, every restore and every step."""
        return self.store.version, self.store.rewinds, self._steps[0]

    @property
    def threads(self) -> int:
        return self._threads

    @threads.setter
    def threads(self, count: int) -> None:
        self._threads, self._noticed = count, -1

    @property
    def stats(self) -> Stats:
        report = self.physics.exporter.counts
        static, dynamic, _ = (TREE_UPDATES[update] for update in report._memory["trees"])
        seconds = dict(zip(STAGES, (self.physics._memory["nanoseconds"] / 1e9).tolist(), strict=True))
        counts = self._bodies, report.bodies, report.pairs, report.contacts
        leaf_counts = report.leaf_pairs, report.leaf_pairs_in_lanes, report.reused
        return Stats(*counts, seconds, static, dynamic, *leaf_counts)

    def current_query_runner(self) -> QueryRunner:
        """The query runner, with the collision world brought up to date. Call it under the lock."""
        if not self.store.busy and (moment := self.moment) != self.built:  # a hook's step has just built it
            if moment[1:] == self.built[1:]:
                self.update_colliders()
            else:
                self.build_between_steps()
            self.built = moment
        self._query_runner = self._query_runner or QueryRunner(self.physics.collision, self.store.state)
        return self._query_runner

    def update_colliders(self) -> None:
        """Bring the colliders of the bodies that were edited up to date."""
        while status := direct(update_colliders)(self._builder):
            if status == NEEDS_BUILD:
                return self.build_between_steps()
            self._attend(status)

    def build_between_steps(self) -> None:
        """Run the build stage alone. It wakes nothing, and leaves the last step's timings as they are."""
        times, sleep = self.physics._memory["nanoseconds"], self.physics.sleep
        of_last_step = times[0]
        try:
            sleep.keeps_sleepers = True
            self.run(0, 1)
        finally:
            sleep.keeps_sleepers, times[0] = False, of_last_step

    def step(self, count: int) -> None:
        """Take so many steps, whose events replace those of the last call."""
        store = self.store
        with store.lock:
            self._notice_edits()
            self.open_step, self._steps_in_call[0] = None, 0
            if self.hooks.entries:
                self.go_on(count)
            else:
                self._run_until_done(0, STAGE_COUNT, count)

    def settle(self, seconds: float) -> bool:
        """Step until nothing has moved for a while, for at most so long. Says whether it came to that."""
        sleep, state = self.physics.sleep, self.store.state
        with self.store.lock:
            self.step(0)
            sleep.swings.assign(np.zeros(0 if state.settings.sleep else len(state.bodies), Swing.dtype()))
            try:
                sleep.watching, sleep.resting_time = True, 0
                for _ in range(round(seconds / state.settings.dt)):
                    self.go_on(1)
                    if sleep.resting_time >= SLEEP_TIME or self.physics.exporter.counts.bodies == 0:
                        return True
                return False
            finally:
                sleep.watching = False

    def go_on(self, count: int) -> None:
        """Take steps whose events add to those of the last call."""
        if not self.hooks.entries:
            return self.run(0, STAGE_COUNT, count)
        for _ in range(count):
            first = 0
            for last in HOOK_STAGES.values():
                self.run(first, last + 1)
                self.hooks.run_after(last, self.store, self.physics)
                first = last + 1
            self.run(first, STAGE_COUNT)

    def run_stage(self, stage: int) -> None:
        """Run one stage of a step that a user takes, and then its hooks."""
        self.store.require_idle()
        if stage == STAGE_COUNT - 1:
            self._steps_in_call[0] = 0
        self.run(stage, stage + 1)
        self.hooks.run_after(stage, self.store, self.physics)

    def run(self, first: int, stop: int, steps: int = 1) -> None:
        """Run the stages from `first` up to `stop`."""
        store = self.store
        with store.lock:
            self._notice_edits()
            store.pause()
            self._run_until_done(first, stop, steps)

    def _run_until_done(self, first: int, stop: int, steps: int) -> None:
        """Start the native loop. Do whatever it stops for, and take it up again, until it is done."""
        stage, stop_stage, steps_left = self._range
        stage[0], stop_stage[0], steps_left[0] = first, stop, steps
        try:
            while status := self._run():
                if status == JOINTS_BROKE:
                    self._remove_broken_joints()
                elif status == PAUSED:
                    self.store.pause()
                else:
                    self._attend(status)
        except KeyboardInterrupt:
            if self.physics.exporter.has_broken_joints:
                self._remove_broken_joints()
            raise

    def _remove_broken_joints(self) -> None:
        """Report and remove the joints that broke.

        This happens between any two steps, so it does not matter how steps are divided into calls.
        """
        self.output.note_broken(self.store)
        self.store.remove_broken()
        self.physics.exporter.has_broken_joints = False

    def _notice_edits(self) -> None:
        """Adapt the number of threads to the size that the world has now."""
        store = self.store
        if store.busy:
            store.require_idle()
        if self._version[0] == self._noticed:
            return
        self._bodies = len(store.bodies.view) - store.bodies.dead
        # A small world never starts the workers.
        threads = self._threads if self._bodies > 2 * CONSTRAINT_GRAIN else 1
        if threads != self._threads_in_use:
            self.physics.thread_pool.set_threads(threads)
            self._threads_in_use = threads
        self._noticed = self._version[0]

    def _attend(self, status: int) -> None:
        """Give a stage the memory or the code that it has asked for, or raise the error that it has met."""
        physics = self.physics
        if status == RETRY:
            if not (physics.make_room() or self._lazy_code.supply(physics) or self.store.state.make_room()):
                raise RuntimeError(f"the {STAGES[physics.stage]} stage asked for nothing, yet cannot go on")
        elif status == NON_FINITE:
            body_id, name = (
                self.store.bodies.column(column)[physics.exporter.culprit] for column in ("id", "name")
            )
            body = f"body {body_id}" + (f" ({name!r})" if name else "")
            raise SimulationError(f"the motion of {body} would not be finite, so the step was not taken")
        elif status == OVERFULL:
            raise SimulationError(
                f"a step holds at most {MAX_CONSTRAINTS:,} contacts and joints, so this one was not taken"
            )
        elif status == FAILED:
            raise IndexError(f"an index is out of bounds in the {STAGES[physics.stage]} stage")
