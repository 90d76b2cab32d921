"""`World`: bodies, settings and the passing of time."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY
from jostle.constants import MAX_STEPS, MAX_THREADS
from jostle.native.machine import cores
from jostle.pipeline.driver import Driver, Stats
from jostle.shapes import Shape
from jostle.state import editing
from jostle.state.component import Component, require_known
from jostle.state.store import NO_ROWS, Store
from jostle.state.tables import SETTINGS
from jostle.world.attributes import Property, Strict, reading
from jostle.world.bodies import Bodies, Body, Reals
from jostle.world.handles import Selection
from jostle.world.keywords import BodyKeywords, SettingKeywords, Shapes


class World(Strict):
    """A place where bodies move and collide. Each setting is a keyword here, and an assignable attribute."""

    __slots__ = ("__weakref__", "_all", "_started", "_store", "_threads")

    # Only the types are stated here. The properties are made from the declarations in `jostle.state.tables`.
    gravity: Property[Reals]
    dt: Property[float]
    substeps: Property[int]
    iterations: Property[int]
    contact_margin: Property[float]
    bounce_threshold: Property[float]
    max_push_speed: Property[float]
    warm_start: Property[bool]
    sleep: Property[bool]
    incremental_static: Property[bool]
    incremental_dynamic: Property[bool]

    def __init__(self, **settings: Unpack[SettingKeywords]) -> None:
        require_known(settings, [*SETTINGS, "threads"], "setting")
        self._store = Store()
        self._started: Driver | None = None
        self._all: tuple[tuple[int, int], Bodies] | None = None
        self.threads = settings.pop("threads", None)
        self._store.configure(settings)

    @property
    def _driver(self) -> Driver:
        if self._started is None:
            with self._store.lock:
                self._started = self._started or Driver(self._store)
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
            self._threads = count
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
        self._driver.step(count)

    def add_body(self, shape: Shape | None, **components: Unpack[BodyKeywords]) -> Body:
        """Add a body. The keywords are its components, the properties of `Body`."""
        return Body._one(self._add(1, editing.checked({"shape": shape, **components}, None)))

    def add_bodies(self, shape: Shapes, **components: Unpack[BodyKeywords]) -> Bodies:
        """Add many bodies. The shape and each component are one value for all, or have a row a body."""
        return Bodies._many(self._add(*editing.rows_given({"shape": shape, **components})))

    def _add(self, count: int, values: dict[str, Any]) -> Selection:
        store = self._store
        with store.lock:
            return Selection(store, store.bodies, *editing.add(store, count, values))

    def remove(self, bodies: Body | Bodies | Iterable[Body | Bodies]) -> None:
        """Take bodies out of the world, with the forces on them. A body may be listed more than once."""
        lone = isinstance(bodies, Bodies | str) or not isinstance(bodies, Iterable)
        selections = [self._own(item) for item in ([bodies] if lone else bodies)]  # type: ignore[union-attr]
        with self._store.lock:
            self._store.remove(np.concatenate([NO_ROWS, *(selection.rows() for selection in selections)]))

    def _own(self, handle: object) -> Selection:
        if not isinstance(handle, Body | Bodies):
            raise TypeError(f"expected a Body or Bodies, got {reprlib.repr(handle)}")
        if handle._selection.store is not self._store:
            raise ValueError(f"{handle!r} belongs to another world")
        return handle._selection

    @property
    def bodies(self) -> Bodies:
        """All the bodies that are in the world now, by id."""
        store, table = self._store, self._store.bodies
        with store.lock:
            members = table.next_id, table.removals
            if self._all is None or self._all[0] != members:
                self._all = members, Bodies._many(Selection.of_all(store, table))
            return self._all[1]

    def body(self, id_or_name: int | str) -> Body:
        """The body with this id, or the only one with this name."""
        store = self._store
        with store.lock:
            if isinstance(id_or_name, str):
                return Body._one(Selection.of_name(store, store.bodies, id_or_name))
            return Body._one(Selection.of_ids(store, store.bodies, checks.integers("id", id_or_name)[None]))

    def select(self, ids: ArrayLike, missing: Literal["raise", "skip"] = "raise") -> Bodies:
        """The bodies with these ids, in this order. With `missing="skip"`, only those that are there."""
        skip = bool(checks.choice("missing", missing, ("raise", "skip")))
        wanted, store = checks.integers("ids", ids, (), ANY).reshape(-1), self._store
        with store.lock:
            return Bodies._many(Selection.of_ids(store, store.bodies, wanted, skip))

    def __repr__(self) -> str:
        count = len(self._store.bodies) - self._store.bodies.dead
        return f"<World of {count} {'body' if count == 1 else 'bodies'} at {self.time:.6g} s>"


def _property(setting: Component) -> property:
    return property(
        lambda self: reading(self._store.setting(setting.name)[0]),
        lambda self, value: self._store.configure({setting.name: value}),
        doc=setting.doc,
    )


for _setting in SETTINGS.values():
    setattr(World, _setting.name, _property(_setting))
