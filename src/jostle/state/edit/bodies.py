"""Adds bodies, and assigns and reads their components.

An assignment also updates what follows from it, such as the mass after a change of shape. The caller holds
the store's lock.
"""

import struct
from collections.abc import Mapping
from operator import length_hint
from typing import Any

import numpy as np

from jostle.checks import ANY_LENGTH, Ints, common_length, shaped
from jostle.constants import MAX_BODIES, MAX_CACHED_MASSES
from jostle.geometry.cooking.shapes import cook
from jostle.native import address_of
from jostle.native.runtime.layout import Struct
from jostle.shapes import Compound, HeightField, Mesh, Plane, Shape
from jostle.state.edit.arguments import LARGEST_FLOAT, NO_ARGUMENT, Quantity, stored_field, symmetric
from jostle.state.edit.draft import Draft, require
from jostle.state.edit.fields import append_bodies, assign_fields
from jostle.state.edit.masses import MASS_INPUTS, actual_density, complete_masses
from jostle.state.schema.body import BODY_COMPONENTS, DYNAMIC, MOTIONS, STATIC, BodyState
from jostle.state.schema.component import Column, encoded
from jostle.state.schema.rules import AUTOMATIC, ROTATION, each
from jostle.state.storage.editor import packed_rows
from jostle.state.storage.store import Store, finish

_ENDS_A_MOVE = frozenset({"position", "rotation", "motion", "velocity", "angular_velocity"})
_DECIDE_MASS_OR_MOTION = MASS_INPUTS | {"trigger"}
_IMMUTABLE = frozenset({str, int, float, bool, np.float64})
_UNDECIDED = -1
# Brick, orange, sand, teal and blue.
_HUES = np.array([(204, 78, 70), (240, 146, 78), (238, 204, 112), (62, 168, 150), (66, 112, 184)]) / 255

# Each field as it is stored: for reading it, and for writing columns that have been checked.
_STORED = {
    name: stored_field(BodyState, name, ends_move=name in _ENDS_A_MOVE) for name in Struct(BodyState).fields
}
STORED_COMPONENTS = {
    name: _STORED[name] for name, item in BODY_COMPONENTS.items() if name in _STORED and not item.rule.decode
}
for _name in "density", "static_friction", "color":  # `read` fills in their automatic values.
    del STORED_COMPONENTS[_name]

# The components whose numbers a kernel checks, since nothing but their range matters.
NUMERIC_COMPONENTS = {
    name: Quantity(
        name,
        item.shape,
        item.rule.limits or symmetric(LARGEST_FLOAT),
        offset=Struct(BodyState).offset(name),
        is_rotation=item.rule is ROTATION,
        is_nonzero=item.rule is ROTATION,
        is_double=_STORED[name].dtype == np.float64,
        ends_move=name in _ENDS_A_MOVE,
    )
    for name, item in BODY_COMPONENTS.items()
    if (item.rule.is_range or item.rule is ROTATION) and name not in MASS_INPUTS
}

# By a shape's digest and the components that decide its mass: the packed columns, and whether it is dynamic.
_recent_bodies: dict[object, tuple[bytes, bool]] = {}


def checked(components: Mapping[str, object], count: int | None) -> dict[str, Column]:
    """Check the components of `count` bodies, or of a lone one, and convert them to stored columns."""
    return encoded(BODY_COMPONENTS, components, count, "component")


def rows_given(components: Mapping[str, object]) -> tuple[int, dict[str, Column]]:
    """Check components that decide the number of bodies themselves: one, unless any of them has rows."""
    for name, value in components.items():  # A range or a broadcast array takes no memory until it is copied.
        if not isinstance(value, str) and (count := length_hint(value)) > MAX_BODIES:
            raise ValueError(f"a world holds at most {MAX_BODIES} bodies, but {name} has {count} rows")
    values = checked(components, ANY_LENGTH)
    lengths = {
        name: len(value) for name, value in values.items() if value.ndim > len(BODY_COMPONENTS[name].shape)
    }
    return common_length(lengths, "components", "body"), values


def add(store: Store, count: int, values: dict[str, Column]) -> int:
    """Add bodies from checked columns. Returns the first of their rows."""
    _require_room(store, count)
    draft = _new_bodies(store, values) if count else {}
    return _append(store, count, *_packed(draft))


def add_one(store: Store, shape: object, components: Mapping[str, object], arguments: bytes) -> int:
    """Add a body, some of whose components are packed already. Returns its row.

    Bodies that are added one by one tend to be alike, so what follows from their shapes is cached.
    """
    inputs = {name: value for name, value in components.items() if name in _DECIDE_MASS_OR_MOTION}
    others = {name: value for name, value in components.items() if name not in inputs}
    is_shape = shape is None or isinstance(shape, Shape)
    if not (is_shape and _IMMUTABLE.issuperset(map(type, inputs.values()))):
        own, objects = _packed(_new_bodies(store, checked({"shape": shape, **components}, None)))
        return _append(store, 1, own + arguments, objects)
    assert shape is None or isinstance(shape, Shape)
    key = shape and shape._digest, *inputs.items(), *map(type, inputs.values())
    if (known := _recent_bodies.get(key)) is None:
        draft = _new_bodies(store, checked({"shape": shape, **inputs}, None))
        del draft["shape"], draft["geometry"]
        if len(_recent_bodies) > MAX_CACHED_MASSES:
            _recent_bodies.clear()
        known = _recent_bodies[key] = _packed(draft)[0], draft["motion"].item() == DYNAMIC
    own, objects = _packed(checked(others, None)) if others else (b"", {})
    geometry = _STORED["geometry"].one + struct.pack("q", address_of(cook(shape, known[1])))
    return _append(store, 1, known[0] + geometry + own + arguments, objects | {"shape": shape})


def _new_bodies(store: Store, values: dict[str, Column]) -> Draft:
    """Return the columns of new bodies, with all that follows from them."""
    draft = Draft(store.bodies, None, values)
    if "motion" not in draft:
        motion = each(draft["shape"], _default_motion, np.int8)
        draft["motion"] = np.where(draft["trigger"], STATIC, motion) if "trigger" in draft else motion
        if np.count_nonzero(draft["motion"] == _UNDECIDED):
            raise ValueError(f"motion must be given for a Mesh: one of {', '.join(map(repr, MOTIONS))}")
    _derive(draft)
    return draft


def _require_room(store: Store, count: int) -> None:
    if len(store.bodies) + count > MAX_BODIES:
        raise ValueError(f"a world holds at most {MAX_BODIES} bodies")


def _append(store: Store, count: int, arguments: bytes, objects: Mapping[str, Any]) -> int:
    table = store.bodies
    start, first_id = len(table), table.next_id
    _require_room(store, count)
    addition, arguments = struct.pack("4q", start, count, first_id, table.birth_salt), arguments + NO_ARGUMENT

    def write() -> None:
        store.call(append_bodies, addition, table.blank, arguments)
        table.take_appended(start, first_id + count, objects)

    finish(write)
    return start


def assign(store: Store, rows: Ints, values: dict[str, Column], arguments: bytes = b"") -> None:
    """Assign checked columns, with any components that are packed already, and wake the bodies."""
    if not (values or arguments):
        return store.require_idle()
    draft = Draft(store.bodies, rows, values if len(rows) else {})
    _derive(draft)
    if "name" in draft:  # Writing a field beyond the head has the next snapshot copy the page with the name.
        draft["alive"] = np.array([True])
    own, objects = _packed(draft)

    def write() -> None:
        store.call(assign_fields, packed_rows(rows), own + arguments + NO_ARGUMENT)
        store.bodies.write(rows, objects)

    finish(write)


def _packed(columns: Mapping[str, Column]) -> tuple[bytes, dict[str, Column]]:
    """Split checked columns into a run of arguments for a kernel, and the columns of Python objects."""
    run = b"".join([_STORED[name].packed(column) for name, column in columns.items() if name in _STORED])
    return run, {name: column for name, column in columns.items() if name not in _STORED}


def read(store: Store, rows: Ints, name: str) -> Column:
    """Return a component as users see it, with a row for each body and with automatic values filled in."""
    if name == "density":
        return actual_density(Draft(store.bodies, rows, {}))
    stored = store.bodies.column(name)[rows]
    if name == "static_friction":
        return np.where(stored < 0, store.bodies.column("friction")[rows], stored)
    if name == "color" and np.count_nonzero(stored == AUTOMATIC):
        return np.where(stored == AUTOMATIC, _automatic_color(Draft(store.bodies, rows, {})), stored)
    decode = BODY_COMPONENTS[name].rule.decode
    return decode(stored) if decode else stored


def _derive(draft: Draft) -> None:
    """Add to a draft the geometry and the mass properties that follow from a new shape, density or motion."""
    if MASS_INPUTS.isdisjoint(draft):
        return
    if "shape" in draft or "motion" in draft:
        draft["geometry"] = geometry_of(draft["shape"], draft["motion"])
    complete_masses(draft)


def _is_always_static(shape: Shape | None) -> bool:
    """Whether a shape is or holds a plane or a height field, which no dynamic body may have."""
    if isinstance(shape, Compound):
        return any(_is_always_static(part.shape) for _, part in shape._leaves)
    return isinstance(shape, Plane | HeightField)


def _default_motion(shape: Shape | None) -> int:
    """Choose the motion of a body that was given none. A mesh could be either, so the user must say."""
    if _is_always_static(shape) or (
        isinstance(shape, Compound) and all(part.trigger for _, part in shape._leaves)
    ):
        return STATIC
    return _UNDECIDED if isinstance(shape, Mesh) else DYNAMIC


def geometry_of(shapes: Column, motion: Column) -> Column:
    """Cook each body's shape, and return its address. A mesh is cooked as hulls where its body is dynamic."""
    dynamic = motion == DYNAMIC
    if not np.count_nonzero(dynamic):
        return each(shapes, lambda shape: address_of(cook(shape)), np.int64)
    wrong = dynamic & each(shapes, _is_always_static, bool)
    if np.count_nonzero(wrong):
        require(
            "motion",
            np.array(MOTIONS)[motion],
            ~wrong,
            "'static' or 'kinematic' for a Plane or a HeightField",
        )
    if np.count_nonzero(dynamic) == len(dynamic):
        return each(shapes, lambda shape: address_of(cook(shape, dynamic=True)), np.int64)
    shapes, addresses = np.broadcast_to(shapes, len(motion)), np.empty(len(motion), np.int64)
    for rows, like in (dynamic, DYNAMIC), (~dynamic, STATIC):
        addresses[rows] = geometry_of(shapes[rows], np.array([like]))
    return addresses


def _automatic_color(bodies: Draft) -> Column:
    """Color static bodies gray. The others' hues step by the golden ratio, so that near ids differ most."""
    own_id = bodies["id"] - bodies["world"] * np.int64(bodies.table.stride)
    hue = own_id * 0.6180339887498949 % 1 * (len(_HUES) - 1)
    colors = np.stack([np.interp(hue, range(len(_HUES)), channel) for channel in _HUES.T], axis=-1)
    return np.where((bodies["motion"] == STATIC)[:, None], 0.65, colors).astype(np.float32)


def masked(values: dict[str, Column], where: Column) -> dict[str, Column]:
    """Return the columns for the bodies under a mask.

    A value may have a row for each of those, or for all.
    """
    chosen = {}
    for name, value in values.items():
        shape = BODY_COMPONENTS[name].shape
        for_all = value.shape == (len(where), *shape)
        chosen[name] = value[where] if for_all else shaped(name, value, shape, int(where.sum()))
    return chosen
