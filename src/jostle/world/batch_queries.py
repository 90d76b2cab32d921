"""Casts rays, finds nearest points and renders images in every world of a batch at once."""

from __future__ import annotations

from math import inf, pi
from typing import TYPE_CHECKING, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY_LENGTH, Floats
from jostle.collision.queries import rays, shapes
from jostle.collision.queries.runner import NO_DIRECTION, QueryKernel, require_direction
from jostle.constants import MAX_POSITION
from jostle.state.edit.arguments import LARGEST_FLOAT
from jostle.state.schema.component import Column
from jostle.state.snapshot.batch_template import BatchTemplate
from jostle.world.batch_handles import BatchBodies, broadcast_rows
from jostle.world.bodies import Bodies, Body
from jostle.world.camera import Images, body_colors, make_camera, render_images
from jostle.world.handles import Selection
from jostle.world.hits import Hit, Hits
from jostle.world.queries import Filtering, Filters


def _vectors(name: str, value: object, limit: float) -> Floats:
    """Check an array of vectors that may have any number of leading axes."""
    array = checks.numbers(name, value)
    return checks.within(name, array, (ANY_LENGTH,) * (array.ndim - 1) + (3,), low=-limit, high=limit)


class BatchQueries(Filtering):
    """The queries of a `Batch`. The first axis of their arguments and results is the world.

    `mask`, `ignore` and `triggers` hold for all worlds.
    """

    __slots__ = ()
    _template: BatchTemplate

    if TYPE_CHECKING:

        def __len__(self) -> int: ...
        def __getitem__(self, handle: Body | Bodies) -> BatchBodies: ...

    def _selected(self, bodies: Body | Bodies) -> Selection:
        return self[bodies]._selection

    def _run_queries(
        self, answer: QueryKernel, origins: Floats, directions: Floats, limit: object, filters: Filters
    ) -> Hits:
        """Broadcast the arguments to (worlds, …), run them as one flat list, and reshape the hits."""
        limits = checks.numbers("max_distance", limit)
        checks.require("max_distance", limits, limits >= 0, "zero or positive")
        leading = origins.shape[:-1], directions.shape[:-1], limits.shape
        try:
            shape = np.broadcast_shapes(*leading)
            shape = np.broadcast_shapes(shape, (len(self),) + (1,) * (len(shape) - 1))
        except ValueError:
            raise ValueError(
                f"the queries must broadcast together, with the {len(self)} worlds first, got {leading}"
            ) from None
        worlds = np.arange(len(self), dtype=np.int32).repeat(int(np.prod(shape[1:])))
        origins, directions, limits = (
            np.array(broadcast_rows("queries", array, shape, axes), order="C")
            for array, axes in ((origins, 1), (directions, 1), (limits, 0))
        )
        driver = self._driver
        with driver.store.lock:
            query_runner = self._query_runner(filters)
            hit_records = query_runner.many(
                answer, origins, directions, limits, len(worlds), driver.threads, worlds
            )
        hit_records = hit_records.reshape(shape)
        return Hits(
            self._template.own_ids("bodies", hit_records["body"]),
            *(hit_records[name] for name in Hit._fields[1:]),
        )

    def cast_rays(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: ArrayLike = inf,
        **filters: Unpack[Filters],
    ) -> Hits:
        """Find the first hit of each ray, in m. The arguments and results broadcast to (worlds, …)."""
        directions = _vectors("directions", directions, LARGEST_FLOAT)
        require_direction("directions", directions)
        starts = _vectors("origins", origins, MAX_POSITION)
        return self._run_queries(rays.cast_rays, starts, directions, max_distance, filters)

    def closest_points(
        self, points: ArrayLike, max_distance: ArrayLike = inf, **filters: Unpack[Filters]
    ) -> Hits:
        """Find the nearest surface to each point, in m. The arguments broadcast to (worlds, …)."""
        places = _vectors("points", points, MAX_POSITION)
        return self._run_queries(shapes.closest_points, places, NO_DIRECTION, max_distance, filters)

    def render(
        self,
        eye: ArrayLike,
        target: ArrayLike,
        *,
        up: ArrayLike | None = None,
        width: int = 640,
        height: int = 480,
        fov: ArrayLike = pi / 3,
        samples: int = 8,
        **filters: Unpack[Filters],
    ) -> Images:
        """Run `World.render` in each world.

        `eye`, `target` (m), `up` and `fov` (rad) may have a row for each world.
        """
        driver, count, store = self._driver, len(self), self._driver.store
        eyes = np.broadcast_to(checks.position("eye", eye, count), (count, 3))
        targets = np.broadcast_to(checks.position("target", target, count), (count, 3))
        tops = None if up is None else checks.finite("up", up, (3,), count)
        ups = [None] * count if tops is None else np.broadcast_to(tops, (count, 3))
        angles = np.broadcast_to(checks.finite("fov", fov, (), count), count)
        stacks: dict[str, Column] = {}
        with store.lock:
            scope, palette, gravity = (
                self._query_runner(filters).query_filter,
                body_colors(store),
                store.setting("gravity"),
            )
            for i in range(count):
                camera = make_camera(
                    eyes[i], targets[i], ups[i], gravity[i], (width, height), angles[i], samples
                )
                camera.world = i
                images = vars(render_images(camera, scope, palette, driver.threads))
                for name, image in (
                    images | {"body": self._template.own_ids("bodies", images["body"])}
                ).items():
                    if i == 0:
                        stacks[name] = np.empty((count, *image.shape), image.dtype)
                    stacks[name][i] = image
        return Images(**stacks)
