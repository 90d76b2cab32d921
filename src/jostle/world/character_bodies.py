"""Makes, measures and resizes the capsules of characters. The caller holds the store's lock."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from jostle import checks
from jostle.checks import Floats, Ints
from jostle.constants import (
    CHARACTER_HEIGHT,
    CHARACTER_MASS,
    CHARACTER_RADIUS,
    MAX_MASS,
    MAX_SIZE,
    MAX_SPEED,
    MIN_MASS,
    MIN_SIZE,
    UNIT_TOLERANCE,
)
from jostle.math import Quat, Vec3
from jostle.shapes import Capsule
from jostle.state.edit import characters
from jostle.state.edit.bodies import geometry_of
from jostle.state.schema.body import AWAKE, BODY_COMPONENTS, KINEMATIC
from jostle.state.schema.character import CHARACTER_COMPONENTS
from jostle.state.schema.component import Column, require_known
from jostle.state.storage.store import Store, finish
from jostle.world.bodies import Body
from jostle.world.camera import upward
from jostle.world.character_control import CHARACTER_REFUSALS
from jostle.world.editing import Editing
from jostle.world.handles import Selection
from jostle.world.keywords import CharacterOptions

_shared_capsule = functools.lru_cache(Capsule)  # so that crouching cooks no new shape


def _capsules(radii: Floats, heights: Floats) -> Column:
    lengths = np.maximum(heights - 2 * radii, 0)
    return np.fromiter(map(_shared_capsule, radii.tolist(), lengths.tolist()), object, len(radii))


def _dimensions(store: Store, rows: Ints) -> tuple[Floats, Floats, Floats]:
    """Return the radius and the length of each body's capsule, and the body's scale."""
    shapes = store.bodies.column("shape")[rows].tolist()
    if not all(isinstance(shape, Capsule) for shape in shapes):
        raise ValueError(CHARACTER_REFUSALS[characters.NOT_A_CAPSULE])
    radii, lengths = np.array([(shape.radius, shape.length) for shape in shapes]).reshape(-1, 2).T
    return radii, lengths, store.bodies.view["scale"][rows].astype(np.float64)


def sizes(store: Store, rows: Ints) -> tuple[Floats, Floats]:
    """Return the radius and the height of each character, in m."""
    radii, lengths, scales = _dimensions(store, rows)
    return radii * scales, np.round((lengths + 2 * radii) * scales, 12)  # so that 1.8 reads as 1.8


def _depths(radii: Any, lengths: Any, scales: Any) -> Any:
    """This is `feet_depth`, of the float32 numbers that kernels see."""
    stored: list[Any] = [np.asarray(x, np.float32).astype(np.float64) for x in (lengths / 2, radii, scales)]
    return characters.feet_depth(*stored)


def feet_depths(store: Store, rows: Ints) -> Floats:
    """Return how far under the center of each body its feet are, in m."""
    return _depths(*_dimensions(store, rows))  # type: ignore[no-any-return]


def checked_height(value: object, radius: Floats, count: int | None) -> Floats:
    """Accept heights that are at least the capsules' diameters."""
    height = checks.within("height", value, (), count, low=MIN_SIZE, high=MAX_SIZE)
    height, radius = np.broadcast_arrays(height, radius)
    checks.require("height", height, np.asarray(height >= 2 * radius), "at least twice the radius")
    return height


def resize(store: Store, rows: Ints, heights: Floats, up: Floats) -> None:
    """Give characters new heights, and shift their bodies and their planned moves so that the feet stay."""
    rows, first = np.unique(rows, return_index=True)
    radii, lengths, scales = _dimensions(store, rows)
    shapes, view, moves = _capsules(radii, heights[first] / scales), store.bodies.view, store.state.moves.view
    growth = _depths(radii, np.array([shape.length for shape in shapes]), scales) - _depths(
        radii, lengths, scales
    )
    changed = growth != 0  # A game may assign the same height in every frame.
    rows, shapes, shift = rows[changed], shapes[changed], (up[first] * growth[:, None])[changed]
    if not len(rows):
        return store.require_idle()
    values = {name: view[name][rows] + shift for name in ("position", "previous_position")}
    values |= {"shape": shapes, "geometry": geometry_of(shapes, np.array([KINEMATIC]))}
    planned = moves[np.isin(moves["row"], rows)]
    planned["position"] += shift[rows.searchsorted(planned["row"])]
    store.edit(rows, AWAKE | values, planned)


def _settings(options: Mapping[str, Any], count: int | None) -> dict[str, Column]:
    """Check the settings among some keywords, and fill in the defaults. The body keeps the mass."""
    return {
        name: item.encode(options.get(name, item.default), count)
        for name, item in CHARACTER_COMPONENTS.items()
    }


def _mass(options: Mapping[str, Any], count: int | None) -> Floats:
    mass = checks.within("mass", options.get("mass", CHARACTER_MASS), (), count, low=0, high=MAX_MASS)
    return np.maximum(mass, MIN_MASS)


def _directions(value: object, count: int | None) -> Floats:
    given = checks.finite("up", value, (3,), count)
    return np.array([checks.unit_vector("up", row) for row in given.reshape(-1, 3)]).reshape(given.shape)


def add(world: Editing, feet: Floats, count: int | None, options: Mapping[str, Any]) -> Selection:
    """Check the keywords of `count` characters, or of a lone one, and add them. Returns their bodies."""
    store, rows = world._store, 1 if count is None else count
    if unused := (options.keys() & BODY_COMPONENTS.keys()) - CharacterOptions.__annotations__.keys():
        raise TypeError(
            f"a character takes no {min(unused)}, since it is an upright capsule that only moves as told"
        )
    require_known(options, CharacterOptions.__annotations__, "keyword")
    radius = checks.within(
        "radius", options.get("radius", CHARACTER_RADIUS), (), count, low=MIN_SIZE, high=MAX_SIZE
    )
    height = checked_height(options.get("height", CHARACTER_HEIGHT), radius, count)
    gravity, given_up = store.setting("gravity")[0].astype(np.float64), options.get("up")
    up = np.broadcast_to(upward(gravity) if given_up is None else _directions(given_up, count), (rows, 3))
    settings, radii = _settings(options, count), np.broadcast_to(radius, rows)
    components = {name: value for name, value in options.items() if name in BODY_COMPONENTS}
    shapes = _capsules(radii, np.broadcast_to(height, rows))
    scale = BODY_COMPONENTS["scale"].encode(components.get("scale", 1), count)
    depth = _depths(radii, np.array([shape.length for shape in shapes]), scale)
    x, y, z = (up * np.copysign(1, up[:, 2:])).T  # A capsule is the same upside down.
    pose = {"position": feet + up * depth[:, None], "rotation": np.stack([-y, x, 0 * z, 1 + z], axis=1)}
    components |= {"motion": "kinematic", "mass": _mass(options, count)}
    start = len(store.bodies)
    new_rows = np.arange(start, start + rows)

    def write() -> None:
        if len(store.bodies) == start and count is None:
            world.add_body(shapes[0], **components, **{name: value[0] for name, value in pose.items()})
        elif len(store.bodies) == start:
            world.add_bodies(shapes, **components, **pose)
        if np.any(characters.indices_of(store, new_rows) < 0):
            characters.add(store, new_rows, up, settings)

    finish(write)
    return Selection.of_rows(store, store.bodies, new_rows)


def adopt(body: Body, up: Floats | None, options: Mapping[str, Any]) -> None:
    """Make a character of a kinematic capsule, unless it is one. Its `up` is along its axis by default."""
    store, rows = body._selection.store, body._selection.rows()
    if characters.indices_of(store, rows)[0] >= 0:
        return
    if not isinstance(body.shape, Capsule) or body.motion != "kinematic":
        raise ValueError(f"{body!r} is no character, nor a kinematic Capsule that could become one")
    if up is None:
        axis = checks.unit_vector(
            "up", list(Quat(*body.rotation.tolist()).unit().rotate(Vec3(0.0, 0.0, 1.0)))
        )
        top = upward(store.setting("gravity")[0].astype(np.float64))
        up = (
            top
            if np.allclose(np.cross(axis, top), 0, atol=UNIT_TOLERANCE)
            else axis * np.copysign(1, (axis * top).sum())
        )
    state = store.bodies.view[rows[0]]
    velocity = ((state["position"] - state["previous_position"]) / store.state.settings.dt).clip(
        -MAX_SPEED, MAX_SPEED
    )
    has_moved = np.isin(rows, store.state.moves.view["row"])
    body.mass = _mass(options, None)
    characters.add(store, rows, up, _settings(options, None) | {"velocity": velocity, "has_moved": has_moved})
