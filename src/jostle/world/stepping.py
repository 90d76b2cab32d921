"""What a world and a batch share: settings, threads and the passing of time."""

from typing import Any

from jostle import checks
from jostle.constants import MAX_STEPS, MAX_THREADS
from jostle.native.runtime.machine import cores
from jostle.pipeline.driver import Driver, Stats
from jostle.pipeline.hooks import Hooks
from jostle.pipeline.wake_on_edit import Waker
from jostle.state.schema.component import Component
from jostle.state.schema.tables import SETTINGS, WORLD_SETTINGS
from jostle.state.storage.store import Store
from jostle.world.attributes import Property, reading
from jostle.world.bodies import Reals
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
