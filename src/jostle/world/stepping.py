"""What a world and a batch share: settings, threads and the passing of time."""

import math
import reprlib
import weakref
from collections.abc import Callable
from typing import Any

from jostle import checks
from jostle.constants import MAX_CATCH_UP, MAX_STEPS, MAX_THREADS, STEP_ROUNDING
from jostle.native.runtime.machine import cores
from jostle.pipeline.driver import Driver, Stats
from jostle.pipeline.hooks import Hooks
from jostle.pipeline.wake_on_edit import Waker
from jostle.state.schema.component import Component
from jostle.state.schema.tables import SETTINGS, WORLD_SETTINGS
from jostle.state.storage.store import Store
from jostle.world.attributes import Property, reading
from jostle.world.bodies import Reals
from jostle.world.character_control import moved_characters, repeat_moves
from jostle.world.rewinding import Rewinding


class Stepping(Rewinding):
    """Owns a store, and steps it through a driver."""

    __slots__ = ("__weakref__", "_hooks", "_started", "_store", "_threads")

    # These lines only give types. The properties are made below, from `jostle.state.schema.tables`.
    gravity: Property[Reals]
    dt: Property[float]
    substeps: Property[int]
    iterations: Property[int]
    contact_margin: Property[float]
    bounce_threshold: Property[float]
    max_push_speed: Property[float]
    warm_start: Property[bool]
    sleep: Property[bool]
    sleep_speed: Property[float]
    incremental_static: Property[bool]
    incremental_dynamic: Property[bool]

    def _hold(self, store: Store) -> None:
        """Take on a store. The driver is made only when it is first needed."""
        self._store, self._hooks = store, Hooks(self)
        self._started: Driver | None = None
        store.owner = weakref.ref(self)
        Waker(self, store)

    @property
    def _driver(self) -> Driver:
        if self._started is None:
            with self._store.lock:
                self._started = self._started or Driver(self._store, self._hooks)
                self.threads = self._threads
        return self._started

    @property
    def threads(self) -> int | None:
        """How many threads a step may use; `None` is one a core. It never changes a result."""
        return self._threads

    @threads.setter
    def threads(self, count: int | None) -> None:
        if count is not None:
            count = int(checks.integers("threads", count, low=1, high=MAX_THREADS))
        with self._store.lock:
            self._store.require_idle()
            self._threads = self._store.threads = count
            if self._started is not None:
                self._started.threads = count or cores()

    @property
    def time(self) -> float:
        """The simulated time, in s."""
        return self._store.state.time

    @property
    def stats(self) -> Stats:
        """What the last step did: its counts, the seconds in each stage, and what became of the trees."""
        return self._driver.stats

    def step(self, count: int = 1) -> None:
        """Advance by `count` × `dt` seconds. One call gives the same bits as `count` calls of one step."""
        if type(count) is not int or not 0 <= count <= MAX_STEPS:
            count = int(checks.integers("count", count, low=0, high=MAX_STEPS))
        (self._started or self._driver).step(count)

    def advance(
        self,
        seconds: float,
        *,
        before_step: Callable[[], object] | None = None,
        max_seconds: float = MAX_CATCH_UP,
    ) -> float:
        """Take the whole steps that are due after so many `seconds`, and keep the rest for the next call.

        Returns that rest as a share of a step, which is the `alpha` for `interpolated`. Of a stall, only
        `max_seconds` or one step count. `before_step` is called before each step. A character that was moved
        goes on with that move in every step.
        """
        seconds = float(checks.non_negative("seconds", seconds))
        most = float(checks.within("max_seconds", max_seconds, low=0, high=math.inf))
        if not (before_step is None or callable(before_step)):
            raise TypeError(f"before_step must be a function or None, got {reprlib.repr(before_step)}")
        store, driver = self._store, self._driver
        with store.lock:
            dt = store.state.settings.dt
            due = store.state.remainder + min(seconds, max(most, dt))
            count = math.floor(min(due / dt + STEP_ROUNDING, MAX_STEPS + 1))
            if count > MAX_STEPS:
                raise ValueError(f"seconds must make at most {MAX_STEPS} steps, got {seconds:g}")
            driver.step(0)
            store.state.remainder = rest = max(due - count * dt, 0.0)
            for left in reversed(range(count)):
                if before_step:
                    before_step()
                moved = moved_characters(store)
                driver.go_on(1)
                if left and len(moved):
                    repeat_moves(driver, moved)
            return rest / dt

    def settle(self, max_seconds: float = 30) -> bool:
        """Step until everything has rested for half a second. Says whether that came within `max_seconds`."""
        return self._driver.settle(float(checks.non_negative("max_seconds", max_seconds)))


def _property(setting: Component) -> property:
    """Make the property that reads and assigns one setting."""

    def read(self: Stepping) -> Any:
        rows = self._store.setting(setting.name)
        return reading(rows if self._store.is_batch and setting.name in WORLD_SETTINGS else rows[0])

    return property(read, lambda self, value: self._store.configure({setting.name: value}), doc=setting.doc)


for _setting in SETTINGS.values():
    setattr(Stepping, _setting.name, _property(_setting))
