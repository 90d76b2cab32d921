"""The queries, as a `World` and the `collision` of `pipeline.build` offer them."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable
from math import inf
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY, Floats
from jostle.collision.queries import rays
from jostle.collision.queries.asker import EVERY_LAYER, Answering, Asker, require_direction
from jostle.constants import MAX_POSITION
from jostle.pipeline.driver import Driver
from jostle.state.component import require_known
from jostle.world.bodies import Bodies, Body
from jostle.world.handles import Selection
from jostle.world.hits import Hit, Hits

LARGEST = float(np.finfo(float).max)


class Filters(TypedDict, total=False):
    """What a query sees."""

    mask: int
    """Only bodies and parts whose `layer` has one of these bits. The default is all bits."""
    ignore: Body | Iterable[Body | Bodies] | None
    """Bodies that it passes over."""
    triggers: bool
    """Whether it sees triggers. By default it does not."""


def place(name: str, value: object, rows: int | None = None) -> Floats:
    return checks.within(name, value, (3,), rows, low=-MAX_POSITION, high=MAX_POSITION)


def _way(name: str, value: object, rows: int | None = None) -> Floats:
    direction = checks.within(name, value, (3,), rows, low=-LARGEST, high=LARGEST)
    if direction.ndim == 1 and not np.count_nonzero(direction):  # the kernel checks longer lists
        require_direction(name, direction)
    return direction


def _limit(value: object, rows: int | None = None) -> Floats:
    if type(value) is float and value >= 0:
        return np.array(value)
    return checks.within("max_distance", value, (), rows, low=0, high=inf)


def _row_count(**arrays: tuple[Floats, int]) -> int:
    """Of arguments that each come with the number of axes in one row."""
    lengths = {name: len(array) for name, (array, axes) in arrays.items() if array.ndim > axes}
    if len(set(lengths.values())) > 1:
        listed = ", ".join(f"{name} has {length}" for name, length in lengths.items())
        raise ValueError(f"arguments must have one row for each query, or be a single value, but {listed}")
    return next(iter(lengths.values()), 1)


class Queries:
    """Queries see the world as it is now, and change nothing. Each takes `mask`, `ignore` and `triggers`."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def _driver(self) -> Driver: ...

    def _collision_view(self) -> CollisionView:
        return CollisionView(self._driver)

    def _asker(self, filters: Filters) -> Asker:
        """Call it under the lock."""
        mask, ignored, triggers = EVERY_LAYER, [], False
        if filters:
            require_known(filters, list(Filters.__annotations__), "keyword")
            if "mask" in filters:
                mask = int(checks.bits("mask", filters["mask"]))
            if "triggers" in filters:
                triggers = bool(checks.flags("triggers", filters["triggers"]))
            if (bodies := filters.get("ignore")) is not None:
                ignored = sorted(self._rows_of(bodies))
        asker = self._driver.current_asker()
        asker.focus(mask, ignored, triggers)
        return asker

    def _rows_of(self, bodies: Any) -> list[int]:
        rows = []
        for item in bodies if isinstance(bodies, Iterable) and not isinstance(bodies, Bodies) else [bodies]:
            if not isinstance(item, Body | Bodies):
                raise TypeError(
                    f"ignore must be a Body, Bodies or a list of them, got {reprlib.repr(bodies)}"
                )
            if item._selection.store is not self._driver.store:
                raise ValueError(f"{item!r} belongs to another world")
            rows += item._selection.rows().tolist()
        return rows

    def _hit(self, find: Any) -> Hit | None:
        distance, point, id, normal, part, row = find.item()
        if id < 0:
            return None
        store = self._driver.store
        body = Body._one(Selection(store, store.bodies, np.array([id]), np.array([row])))
        return Hit(body, distance, point.copy(), normal.copy(), part)

    def _one(
        self, answer: Answering, origin: Floats, way: Floats, limit: Floats, filters: Filters
    ) -> Hit | None:
        with self._driver.store.lock:
            return self._hit(self._asker(filters).one(answer, origin, way, limit))

    def _many(
        self, answer: Answering, origins: Floats, ways: Floats, limits: Floats, count: int, filters: Filters
    ) -> Hits:
        driver = self._driver
        with driver.store.lock:
            finds = self._asker(filters).many(answer, origins, ways, limits, count, driver.threads)
        return Hits(*(finds[name] for name in Hit._fields))

    def cast_ray(
        self, origin: ArrayLike, direction: ArrayLike, max_distance: float = inf, **filters: Unpack[Filters]
    ) -> Hit | None:
        """The first thing that a ray meets within `max_distance` m. From inside a solid it hits at 0.

        The direction may have any length but 0.
        """
        ray = place("origin", origin), _way("direction", direction), _limit(max_distance)
        return self._one(rays.cast_rays, *ray, filters)

    def cast_ray_all(
        self, origin: ArrayLike, direction: ArrayLike, max_distance: float = inf, **filters: Unpack[Filters]
    ) -> list[Hit]:
        """The first hit on each body that a ray meets within `max_distance` m, nearest first."""
        ray = place("origin", origin), _way("direction", direction), _limit(max_distance)
        with self._driver.store.lock:
            return [hit for hit in map(self._hit, self._asker(filters).along(*ray)) if hit]

    def cast_rays(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: ArrayLike = inf,
        **filters: Unpack[Filters],
    ) -> Hits:
        """`cast_ray` for many rays, on the world's threads. Each argument is one value, or has a row a ray."""
        starts, ways = place("origins", origins, ANY), _way("directions", directions, ANY)
        limits = _limit(max_distance, ANY)
        count = _row_count(origins=(starts, 1), directions=(ways, 1), max_distance=(limits, 0))
        return self._many(rays.cast_rays, starts, ways, limits, count, filters)


class CollisionView(Queries):
    """The collision world of a step that is taken stage by stage. It has the queries of `World`."""

    __slots__ = ("_stepper",)

    def __init__(self, driver: Driver) -> None:
        self._stepper = driver

    @property
    def _driver(self) -> Driver:
        return self._stepper
