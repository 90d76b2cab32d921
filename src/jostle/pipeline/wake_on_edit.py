"""An edit wakes what it touches at once, so that the state alone says who sleeps."""

import weakref
from collections.abc import Callable
from typing import Any

import numpy as np

from jostle.checks import Ints
from jostle.native import RETRY
from jostle.pipeline.data.contact_arrays import Column
from jostle.pipeline.driver import Driver
from jostle.pipeline.sleep.records import EditBounds, Sleep
from jostle.pipeline.sleep.waking import locate_edits, wake_around_edit
from jostle.pipeline.stages import Driven
from jostle.state.schema.body import AWAKE
from jostle.state.storage.store import Store

_NO_BOUNDS = np.zeros(0, EditBounds.dtype())


class Waker:
    """Listens to a world's edits. While nothing sleeps, it only reads one flag."""

    def __init__(self, world: Driven, store: Store) -> None:
        self._world = weakref.ref(world)
        self._has_sleepers = store.state._memory["has_sleepers"]
        self._before, self._waking = _NO_BOUNDS, False
        store.before_edit.append(self._when_needed(self._note_bounds))
        store.after_edit.append(self._when_needed(self._wake_around))
        store.after_joint_edit.append(self._when_needed(_wake_jointed))

    def _when_needed(self, act: Callable[[Driver, Ints], None]) -> Callable[[Ints], None]:
        def callback(rows: Ints) -> None:
            if self._has_sleepers and not self._waking and (world := self._world()) is not None:
                act(world._driver, rows)

        return callback

    def _note_bounds(self, driver: Driver, rows: Ints) -> None:
        """Note where the bodies stand before an edit."""
        self._before = (
            _bounds_of(driver.physics.sleep, rows) if rows[0] < len(driver.store.bodies) else _NO_BOUNDS
        )

    def _wake_around(self, driver: Driver, rows: Ints) -> None:
        """Wake what lies where the edited bodies were, and where they are now.

        A body that the edit puts to sleep wakes only what is at a place that it has left.
        """
        store, sleep, before = driver.store, driver.physics.sleep, self._before
        bodies, after = store.bodies.view, _bounds_of(sleep, rows)
        spared = bodies["asleep"][rows] & bodies["alive"][rows]
        if len(before):
            before = before.compress((_bytes(before) != _bytes(after)).any(axis=1))
        edit_bounds = np.concatenate([before, after.compress(~spared)], dtype=after.dtype)
        if not len(edit_bounds):
            return
        if store.state.new_sleepers or store.state.renumbered or len(sleep.woken):
            _update_sleeping_tree(driver)
        sleep.edit_bounds.assign(edit_bounds)
        sleep.spared.assign(rows[spared])
        while (first := wake_around_edit(sleep)) == RETRY:
            sleep.make_room()
        if len(woken := sleep.woken_by_edit.view[first:]):
            try:
                self._waking = True
                store.edit(woken.astype(np.int64), AWAKE)
            finally:
                self._waking = False


def _wake_jointed(driver: Driver, joint_rows: Ints) -> None:
    """Wake the bodies of joints that were edited."""
    joints, bodies = driver.store.joints.view, driver.store.bodies.view
    rows = np.concatenate([joints["a"][joint_rows], joints["b"][joint_rows]])
    rows = rows[(rows >= 0) & bodies["asleep"][rows] & bodies["alive"][rows]]
    if len(rows):
        driver.store.edit(rows.astype(np.int64), AWAKE)


def _bounds_of(sleep: Sleep, rows: Ints) -> Column:
    edit_bounds = sleep.edit_bounds
    edit_bounds.resize(len(rows))
    edit_bounds.view["row"] = rows
    locate_edits(sleep)
    return edit_bounds.view.copy()


def _bytes(edit_bounds: Column) -> Any:
    return edit_bounds.view(np.uint8).reshape(len(edit_bounds), -1)


def _update_sleeping_tree(driver: Driver) -> None:
    """Build the collision world without waking anything."""
    try:
        driver.physics.sleep.keeps_sleepers = True
        driver.build_between_steps()
    finally:
        driver.physics.sleep.keeps_sleepers = False
