"""The queries of a `World`: ray casts, shape casts, nearest points, overlaps and images.

The methods here check their arguments and convert the results. The kernels are in `collision/queries/`.
"""

from __future__ import annotations

import reprlib
import struct
from collections.abc import Iterable
from math import inf, pi
from typing import TYPE_CHECKING, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY_LENGTH, Floats, Ints
from jostle.collision.queries import rays, shapes
from jostle.collision.queries.records import QueryHit
from jostle.collision.queries.runner import (
    EVERY_LAYER,
    NO_DIRECTION,
    QueryKernel,
    QueryRunner,
    require_direction,
)
from jostle.collision.queries.single import ask_one
from jostle.constants import ENDLESS, MAX_POSITION
from jostle.geometry.cooking.shapes import cook
from jostle.math import Quat
from jostle.pipeline.driver import Driver
from jostle.shapes import Shape
from jostle.state.edit.arguments import LARGEST_FLOAT, Quantity, symmetric
from jostle.state.schema.component import require_known
from jostle.world.bodies import WORLD_POINT, Bodies, Body
from jostle.world.camera import Images, body_colors, make_camera, render_images
from jostle.world.handles import LONE_HANDLE, Selection
from jostle.world.hits import Hit, Hits

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation

IDENTITY_AXES = np.eye(3)

_RAY_ORIGIN = Quantity("origin", (3,), symmetric(MAX_POSITION))
_RAY_DIRECTION = Quantity("direction", (3,), is_nonzero=True)
_ANY_DIRECTION, _MAX_DISTANCE = _RAY_DIRECTION.packed(NO_DIRECTION), Quantity("max_distance", (), (0, inf))
_HIT_BYTES = QueryHit.dtype().itemsize
_unpack_hit = struct.Struct("d 3d q 3f i i").unpack_from  # the fields of `QueryHit`
_pack = LONE_HANDLE._pack


class Filters(TypedDict, total=False):
    """The keywords that choose which bodies a query sees."""

    mask: int
    """Only bodies and parts whose `layer` has one of these bits. The default is all bits."""
    ignore: Body | Iterable[Body | Bodies] | None
    """Bodies that it passes over."""
    triggers: bool
    """Whether it sees triggers. By default it does not."""


def _direction(name: str, value: object, rows: int | None = None) -> Floats:
    direction = checks.within(name, value, (3,), rows, low=-LARGEST_FLOAT, high=LARGEST_FLOAT)
    if direction.ndim == 1 and not np.count_nonzero(direction):  # the kernel checks longer lists
        require_direction(name, direction)
    return direction


def _limit(value: object, rows: int | None = None) -> Floats:
    if type(value) is float and value >= 0:
        return np.array(value)
    return checks.within("max_distance", value, (), rows, low=0, high=inf)


def _row_count(**arrays: tuple[Floats, int]) -> int:
    """Return the number of queries. Each argument comes with the number of axes that one of its rows has."""
    lengths = {name: len(array) for name, (array, axes) in arrays.items() if array.ndim > axes}
    return checks.common_length(lengths, "arguments", "query")


class Filtering:
    """Turns the keywords of `Filters` into a query filter, for both a world and a batch."""

    __slots__ = ()

    if TYPE_CHECKING:

        @property
        def _driver(self) -> Driver: ...

    def _query_runner(self, filters: Filters) -> QueryRunner:
        """Return a runner with up-to-date trees and with these filters. The caller holds the store's lock."""
        mask, ignored, triggers = EVERY_LAYER, [], False
        if filters:
            require_known(filters, Filters.__annotations__, "keyword")
            mask, triggers = filters.get("mask", mask), filters.get("triggers", triggers)
            if type(mask) is not int or not 0 <= mask <= EVERY_LAYER:
                mask = int(checks.bits("mask", mask))
            if type(triggers) is not bool:
                triggers = bool(checks.flags("triggers", triggers))
            if (bodies := filters.get("ignore")) is not None:
                ignored = sorted(self._rows_of(bodies))
        query_runner = self._driver.current_query_runner()
        query_runner.set_filter(mask, ignored, triggers)
        return query_runner

    def _rows_of(self, given: object) -> list[int]:
        """Return the rows of the bodies that a query is to ignore."""
        if isinstance(given, Body):
            return self._selected(given).rows().tolist()  # type: ignore[no-any-return]
        rows = []
        for item in given if isinstance(given, Iterable) and not isinstance(given, Bodies) else [given]:
            if not isinstance(item, Body | Bodies):
                raise TypeError(f"ignore must be a Body, Bodies or a list of them, got {reprlib.repr(given)}")
            rows += self._selected(item).rows().tolist()
        return rows

    def _selected(self, bodies: Body | Bodies) -> Selection:
        if bodies._selection.store is not self._driver.store:
            raise ValueError(f"{bodies!r} belongs to another world")
        return bodies._selection


class Queries(Filtering):
    """Queries see the world as it is now, and change nothing. Each takes `mask`, `ignore` and `triggers`."""

    __slots__ = ()

    def _collision_view(self) -> CollisionView:
        return CollisionView(self._driver)

    def _hit(self, hit_record: bytes) -> Hit | None:
        """Convert the bytes of a `QueryHit` to a `Hit`, or to None for a miss."""
        distance, x, y, z, id, *normal, part, row = _unpack_hit(hit_record)
        if id < 0:
            return None
        store = self._driver.store
        body = Body._one(Selection.of_row(store, store.bodies, row))
        return Hit(body, distance, np.array((x, y, z)), np.array(normal, np.float32), part)

    def _one(
        self, answer: QueryKernel, origin: bytes, direction: bytes, limit: object, filters: Filters
    ) -> Hit | None:
        store, hit_record, reach = self._driver.store, bytes(_HIT_BYTES), _pack(_MAX_DISTANCE, limit)
        with store.lock:
            store.call(
                ask_one, self._query_runner(filters).single(answer), hit_record, origin, direction, reach
            )
            return self._hit(hit_record)

    def _many(
        self,
        answer: QueryKernel,
        origins: Floats,
        directions: Floats,
        limits: Floats,
        count: int,
        filters: Filters,
    ) -> Hits:
        driver = self._driver
        with driver.store.lock:
            hit_records = self._query_runner(filters).many(
                answer, origins, directions, limits, count, driver.threads
            )
        return Hits(*(hit_records[name] for name in Hit._fields))

    def _with_shape(
        self,
        kind: int,
        shape: Shape,
        position: object,
        rotation: object,
        direction: Floats,
        limit: object,
        filters: Filters,
    ) -> tuple[Hit | None, Ints]:
        """Run a query that takes a shape. Returns its hit, and the rows of the bodies that it overlaps."""
        if not isinstance(shape, Shape):
            raise TypeError(f"shape must be a shape such as Box(1, 1, 1), got {reprlib.repr(shape)}")
        origin, reach, axes = checks.position("position", position), _limit(limit), IDENTITY_AXES
        if rotation is not None:
            turn = Quat(*checks.quaternion("rotation", rotation).tolist()).unit()
            axes = np.array([list(axis) for axis in turn.axes()])
        with self._driver.store.lock:
            hit_record, rows = self._query_runner(filters).with_shape(
                kind, cook(shape), origin, axes, direction, reach
            )
            return self._hit(hit_record.tobytes()), rows

    def _bodies_at(self, rows: Ints) -> Bodies:
        store = self._driver.store
        return Bodies._many(Selection.of_rows(store, store.bodies, rows))

    def cast_ray(
        self, origin: ArrayLike, direction: ArrayLike, max_distance: float = inf, **filters: Unpack[Filters]
    ) -> Hit | None:
        """Find the first thing that a ray meets within `max_distance` m.

        From inside a solid it hits at 0. The direction may have any length but 0.
        """
        start, heading = _pack(_RAY_ORIGIN, origin), _pack(_RAY_DIRECTION, direction)
        return self._one(rays.cast_rays, start, heading, max_distance, filters)

    def cast_ray_all(
        self, origin: ArrayLike, direction: ArrayLike, max_distance: float = inf, **filters: Unpack[Filters]
    ) -> list[Hit]:
        """Find the first hit on each body that a ray meets within `max_distance` m, nearest first."""
        ray = checks.position("origin", origin), _direction("direction", direction), _limit(max_distance)
        with self._driver.store.lock:
            hits = (self._hit(record.tobytes()) for record in self._query_runner(filters).along(*ray))
            return [hit for hit in hits if hit]

    def cast_rays(
        self,
        origins: ArrayLike,
        directions: ArrayLike,
        max_distance: ArrayLike = inf,
        **filters: Unpack[Filters],
    ) -> Hits:
        """Cast many rays, on the world's threads. An argument is one value, or has a row for each ray."""
        starts, directions = (
            checks.position("origins", origins, ANY_LENGTH),
            _direction("directions", directions, ANY_LENGTH),
        )
        limits = _limit(max_distance, ANY_LENGTH)
        count = _row_count(origins=(starts, 1), directions=(directions, 1), max_distance=(limits, 0))
        return self._many(rays.cast_rays, starts, directions, limits, count, filters)

    def cast_shape(
        self,
        shape: Shape,
        position: ArrayLike,
        direction: ArrayLike,
        max_distance: float = inf,
        rotation: ArrayLike | Rotation | None = None,
        **filters: Unpack[Filters],
    ) -> Hit | None:
        """Find the first thing that a shape meets as it moves, without turning, up to `max_distance` m.

        A shape that starts in an overlap hits at 0.
        """
        direction = _direction("direction", direction)
        return self._with_shape(shapes.CAST, shape, position, rotation, direction, max_distance, filters)[0]

    def closest(self, point: ArrayLike, max_distance: float = inf, **filters: Unpack[Filters]) -> Hit | None:
        """Find the nearest surface within `max_distance` m.

        Inside a convex solid the distance is negative.
        """
        return self._one(
            shapes.closest_points, _pack(WORLD_POINT, point), _ANY_DIRECTION, max_distance, filters
        )

    def closest_points(
        self, points: ArrayLike, max_distance: ArrayLike = inf, **filters: Unpack[Filters]
    ) -> Hits:
        """Run `closest` for many points, on the world's threads."""
        places, limits = checks.position("points", points, ANY_LENGTH), _limit(max_distance, ANY_LENGTH)
        count = _row_count(points=(places, 1), max_distance=(limits, 0))
        return self._many(shapes.closest_points, places, NO_DIRECTION, limits, count, filters)

    def closest_to_shape(
        self,
        shape: Shape,
        position: ArrayLike,
        rotation: ArrayLike | Rotation | None = None,
        max_distance: float = inf,
        **filters: Unpack[Filters],
    ) -> Hit | None:
        """Find the body nearest to a shape, within `max_distance` m.

        A negative distance is the depth of an overlap.
        """
        posed = shape, position, rotation
        return self._with_shape(shapes.CLOSEST, *posed, NO_DIRECTION, max_distance, filters)[0]

    def overlap(
        self,
        shape: Shape,
        position: ArrayLike,
        rotation: ArrayLike | Rotation | None = None,
        **filters: Unpack[Filters],
    ) -> Bodies:
        """Find the bodies that a shape at `position` (m) touches or overlaps, by id."""
        with self._driver.store.lock:
            _, rows = self._with_shape(shapes.OVERLAP, shape, position, rotation, NO_DIRECTION, 0.0, filters)
            return self._bodies_at(rows)

    def overlap_bounds(self, low: ArrayLike, high: ArrayLike, **filters: Unpack[Filters]) -> Bodies:
        """Find the bodies whose smallest axis-aligned boxes meet the one from `low` to `high` (m).

        They come in order of id.
        """
        ends = {"low": low, "high": high}
        least, most = (checks.within(name, end, (3,), low=-inf, high=inf) for name, end in ends.items())
        checks.require("high", most, most >= least, f"at least low, which is {least.tolist()}", (3,))
        with self._driver.store.lock:
            box = least.clip(-ENDLESS, ENDLESS), most.clip(-ENDLESS, ENDLESS)
            return self._bodies_at(self._query_runner(filters).in_box(*box))

    def render(
        self,
        eye: ArrayLike,
        target: ArrayLike,
        *,
        up: ArrayLike | None = None,
        width: int = 640,
        height: int = 480,
        fov: float = pi / 3,
        samples: int = 8,
        **filters: Unpack[Filters],
    ) -> Images:
        """Render color, depth and id images, from `eye` toward `target` (m).

        `fov` is vertical, in radians. `up` is against gravity unless given. More `samples` a pixel give
        smoother edges and shadows; 0 gives none of either, at one ray a pixel.
        """
        driver, ends = self._driver, (checks.position("eye", eye), checks.position("target", target))
        with driver.store.lock:
            camera = make_camera(*ends, up, driver.store.setting("gravity")[0], (width, height), fov, samples)
            return render_images(
                camera, self._query_runner(filters).query_filter, body_colors(driver.store), driver.threads
            )


class CollisionView(Queries):
    """The collision world of a step that is taken stage by stage. It has the queries of `World`."""

    __slots__ = ("_stepper",)

    def __init__(self, driver: Driver) -> None:
        self._stepper = driver

    @property
    def _driver(self) -> Driver:
        return self._stepper

    def __repr__(self) -> str:
        return "<The collision world of a step, for queries>"
