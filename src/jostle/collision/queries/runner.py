"""Python's side of the queries: it hands checked arrays to the kernels, and gives back what they found."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle import checks
from jostle.checks import Floats, Ints
from jostle.collision.queries.rays import cast_through
from jostle.collision.queries.records import QueryBatch, QueryFilter, QueryHit
from jostle.collision.queries.shapes import BoxQuery, ShapeQuery, query_box, query_shape
from jostle.collision.world import CollisionWorld
from jostle.constants import RAY_GRAIN
from jostle.geometry.cooking.records import Geometry
from jostle.native import address_of
from jostle.state.schema.tables import State

Finds = NDArray[Any]  # records of `QueryHit`
Answering = Callable[[QueryBatch], None]

EVERY_LAYER = 2**32 - 1
FIRST_WORLD = np.zeros(1, np.int32)
NO_DIRECTION = np.ones(3)  # for questions that have none


def require_direction(name: str, directions: Floats) -> None:
    checks.require(name, directions, directions.any(axis=-1, keepdims=True), "other than zero", (3,))


class QueryRunner:
    """Use it under the store's lock, on a collision world that is up to date."""

    def __init__(self, collision: CollisionWorld, state: State) -> None:
        self.scope = QueryFilter(collision=collision, state=state, mask=EVERY_LAYER)
        self._focus: tuple[int, list[int], bool] = EVERY_LAYER, [], False
        # A lone question reuses one record, since setting one up costs more than the answer.
        self._lone = self._questions(np.zeros(3), np.zeros(3), np.zeros(1), FIRST_WORLD, 1, 1)
        self._shape, self._box = ShapeQuery(scope=self.scope), BoxQuery(scope=self.scope)
        lone = self._lone
        self._slots = lone.origins.view, lone.directions.view, lone.limits.view, lone.finds.view

    def focus(self, mask: int, ignored: list[int], triggers: bool) -> None:
        """Say what the next queries see. `ignored` are rows, ascending."""
        if (mask, ignored, triggers) != self._focus:
            self._focus = -1, [], False
            self.scope.mask, self.scope.triggers = mask, triggers
            self.scope.ignored.assign(ignored)
            self._focus = mask, ignored, triggers

    def _questions(
        self, origins: Floats, directions: Floats, limits: Floats, worlds: Any, count: int, threads: int
    ) -> QueryBatch:
        questions = QueryBatch(scope=self.scope)
        questions.thread_pool.set_threads(threads if count >= 2 * RAY_GRAIN else 1)
        questions.origins.adopt(origins.reshape(-1, 3))
        questions.directions.adopt(directions.reshape(-1, 3))
        questions.limits.adopt(limits.reshape(-1))
        questions.worlds.adopt(worlds)
        questions.finds.adopt(np.empty(count, QueryHit.dtype()))
        return questions

    def one(self, answer: Answering, origin: Floats, direction: Floats, limit: Floats | float) -> Any:
        """A record of `QueryHit`, good until the next question. The direction must not be 0."""
        origins, directions, limits, finds = self._slots
        origins[0], directions[0], limits[0] = origin, direction, limit
        answer(self._lone)
        return finds[0]

    def many(
        self,
        answer: Answering,
        origins: Floats,
        directions: Floats,
        limits: Floats,
        count: int,
        threads: int,
        worlds: NDArray[np.int32] = FIRST_WORLD,
    ) -> Finds:
        """Each array has one row, or `count` of them."""
        questions = self._questions(origins, directions, limits, worlds, count, threads)
        answer(questions)
        if questions.refused:
            require_direction("directions", directions)
        return questions.finds.view

    def along(self, origin: Floats, direction: Floats, limit: Floats, worlds: Any = FIRST_WORLD) -> Finds:
        """Every body's first hit by one ray, nearest first."""
        questions = self._questions(origin, direction, limit, worlds, 32, 1)
        cast_through(questions)
        if questions.make_room():
            cast_through(questions)
        finds = questions.finds.view
        return finds[np.lexsort((finds["body"], finds["distance"]))]

    def with_shape(
        self,
        kind: int,
        shape: Geometry,
        position: Floats,
        axes: Floats,
        direction: Floats,
        limit: Floats | float,
    ) -> tuple[Any, Ints]:
        """A record of `QueryHit`, good until the next question, and the rows that overlap."""
        question, fields = self._shape, self._shape._memory
        fields["kind"], fields["shape"], fields["position"] = kind, address_of(shape), position
        fields["axes"], fields["direction"], fields["limit"] = axes, direction, limit
        rows = _listed(query_shape, question)
        return fields["find"], rows

    def in_box(self, low: Floats, high: Floats) -> Ints:
        self._box._memory["low"], self._box._memory["high"] = low, high
        return _listed(query_box, self._box)


def _listed(ask: Callable[[Any], None], question: ShapeQuery | BoxQuery) -> Ints:
    ask(question)
    if not question.rows.fits:
        question.make_room()
        ask(question)
    rows = question.rows.view.astype(np.int64)
    return np.unique(rows) if len(rows) > 1 else rows
