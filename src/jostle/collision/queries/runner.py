"""Python's side of the queries: it hands checked arrays to the kernels, and returns their hits."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle import checks
from jostle.checks import Floats, Ints
from jostle.collision.queries.rays import cast_ray_all
from jostle.collision.queries.records import QueryBatch, QueryFilter, QueryHit
from jostle.collision.queries.shapes import BoxQuery, ShapeQuery, query_box, query_shape
from jostle.collision.queries.single import SingleQuery
from jostle.collision.world import CollisionWorld
from jostle.constants import RAY_GRAIN
from jostle.geometry.cooking.records import Geometry
from jostle.native import Kernel, address_of
from jostle.native.runtime.calls import cell_of, pointer_to
from jostle.state.schema.tables import State

HitArray = NDArray[Any]  # records of `QueryHit`
QueryKernel = Callable[[QueryBatch], None]

EVERY_LAYER = 2**32 - 1
FIRST_WORLD = np.zeros(1, np.int32)
NO_DIRECTION = np.ones(3)  # for queries that have none


def require_direction(name: str, directions: Floats) -> None:
    checks.require(name, directions, directions.any(axis=-1, keepdims=True), "other than zero", (3,))


class QueryRunner:
    """Runs queries. Use it under the store's lock, on a collision world that is up to date."""

    def __init__(self, collision: CollisionWorld, state: State) -> None:
        self.query_filter = QueryFilter(collision=collision, state=state, mask=EVERY_LAYER)
        self._mask, self._triggers = (cell_of(self.query_filter, name) for name in ("mask", "triggers"))
        self._ignored = self.query_filter.ignored
        self._filter_key: tuple[int, list[int], bool] = EVERY_LAYER, [], False
        # A single query reuses one record, since setting one up costs more than running it.
        self._single = self._make_batch(np.zeros(3), np.zeros(3), np.zeros(1), FIRST_WORLD, 1, 1)
        self._shape = ShapeQuery(query_filter=self.query_filter)
        self._box = BoxQuery(query_filter=self.query_filter)
        self._singles: dict[QueryKernel, tuple[SingleQuery, object]] = {}

    def set_filter(self, mask: int, ignored: list[int], triggers: bool) -> None:
        """Sets the filter of the next queries. `ignored` are rows, in ascending order."""
        if (mask, ignored, triggers) != self._filter_key:
            self._filter_key = -1, [], False
            self._mask[0], self._triggers[0] = mask, triggers
            self._ignored.assign(ignored)
            self._filter_key = mask, ignored, triggers

    def _make_batch(
        self, origins: Floats, directions: Floats, limits: Floats, worlds: Any, count: int, threads: int
    ) -> QueryBatch:
        batch = QueryBatch(query_filter=self.query_filter)
        batch.thread_pool.set_threads(threads if count >= 2 * RAY_GRAIN else 1)
        batch.origins.adopt(origins.reshape(-1, 3))
        batch.directions.adopt(directions.reshape(-1, 3))
        batch.limits.adopt(limits.reshape(-1))
        batch.worlds.adopt(worlds)
        batch.hits.adopt(np.empty(count, QueryHit.dtype()))
        return batch

    def single(self, answer: QueryKernel) -> object:
        """Returns a pointer to the `SingleQuery` with which `ask_one` runs a kind of query."""
        if answer not in self._singles:
            query = SingleQuery(batch=self._single)
            query.answer.address = Kernel.of(answer).address
            self._singles[answer] = query, pointer_to(query)
        return self._singles[answer][1]

    def many(
        self,
        run: QueryKernel,
        origins: Floats,
        directions: Floats,
        limits: Floats,
        count: int,
        threads: int,
        worlds: NDArray[np.int32] = FIRST_WORLD,
    ) -> HitArray:
        """Runs `count` queries, and returns their hits. Each array has one row, or `count` of them."""
        batch = self._make_batch(origins, directions, limits, worlds, count, threads)
        run(batch)
        if batch.has_zero_direction:
            require_direction("directions", directions)
        return batch.hits.view

    def along(self, origin: Floats, direction: Floats, limit: Floats, worlds: Any = FIRST_WORLD) -> HitArray:
        """Returns the first hit of one ray on every body, nearest first."""
        batch = self._make_batch(origin, direction, limit, worlds, 32, 1)
        cast_ray_all(batch)
        if batch.make_room():
            cast_ray_all(batch)
        hits = batch.hits.view
        return hits[np.lexsort((hits["body"], hits["distance"]))]

    def with_shape(
        self,
        kind: int,
        shape: Geometry,
        position: Floats,
        axes: Floats,
        direction: Floats,
        limit: Floats | float,
    ) -> tuple[Any, Ints]:
        """Runs a query with a shape.

        Returns a `QueryHit`, valid until the next query, and the rows that overlap.
        """
        query, fields = self._shape, self._shape._memory
        fields["kind"], fields["shape"], fields["position"] = kind, address_of(shape), position
        fields["axes"], fields["direction"], fields["limit"] = axes, direction, limit
        rows = _run_for_rows(query_shape, query)
        return fields["hit"], rows

    def in_box(self, low: Floats, high: Floats) -> Ints:
        """Returns the rows of the bodies whose tight bounds overlap a box."""
        self._box._memory["low"], self._box._memory["high"] = low, high
        return _run_for_rows(query_box, self._box)


def _run_for_rows(run: Callable[[Any], None], query: ShapeQuery | BoxQuery) -> Ints:
    """Runs a query that lists rows, again if they did not fit, and returns each row once."""
    run(query)
    if not query.rows.fits:
        query.make_room()
        run(query)
    rows = query.rows.view.astype(np.int64)
    return np.unique(rows) if len(rows) > 1 else rows
