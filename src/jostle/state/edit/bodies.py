"""Adds bodies, and assigns and reads their components.

An assignment also updates what follows from it, such as the mass after a change of shape. The caller holds
the store's lock.
"""

from collections.abc import Mapping

import numpy as np

from jostle.checks import ANY_LENGTH, Ints, common_length, shaped
from jostle.geometry.cooking.shapes import cook
from jostle.native import address_of
from jostle.shapes import Compound, HeightField, Mesh, Plane, Shape
from jostle.state.edit.draft import Draft, require
from jostle.state.edit.masses import MASS_INPUTS, actual_density, complete_masses
from jostle.state.schema.body import AWAKE, BODY_COMPONENTS, DYNAMIC, MOTIONS, STATIC
from jostle.state.schema.component import Column, encoded
from jostle.state.schema.rules import AUTOMATIC, each
from jostle.state.schema.tables import Move
from jostle.state.storage.store import Store

_NO_MOVES = np.zeros(0, Move.dtype())
_VELOCITIES = ("velocity", "angular_velocity")
_ENDS_A_MOVE = frozenset({"position", "rotation", "motion", *_VELOCITIES})
_UNDECIDED = -1
# Brick, orange, sand, teal and blue.
_HUES = np.array([(204, 78, 70), (240, 146, 78), (238, 204, 112), (62, 168, 150), (66, 112, 184)]) / 255


def checked(components: Mapping[str, object], count: int | None) -> dict[str, Column]:
    """Check the components of `count` bodies, or of a lone one, and convert them to stored columns."""
    return encoded(BODY_COMPONENTS, components, count, "component")


def rows_given(components: Mapping[str, object]) -> tuple[int, dict[str, Column]]:
    """Check components that decide the number of bodies themselves: one, unless any of them has rows."""
    values = checked(components, ANY_LENGTH)
    lengths = {
        name: len(value) for name, value in values.items() if value.ndim > len(BODY_COMPONENTS[name].shape)
    }
    return common_length(lengths, "components", "body"), values


def add(store: Store, count: int, values: dict[str, Column]) -> tuple[Ints, Ints]:
    """Add bodies, and return their ids and their rows."""
    draft = Draft(store.bodies, None, values if count else {})
    if "motion" not in draft:
        motion = each(draft["shape"], _default_motion, np.int8)
        draft["motion"] = np.where(draft["trigger"], STATIC, motion) if "trigger" in draft else motion
        if np.count_nonzero(draft["motion"] == _UNDECIDED):
            raise ValueError(f"motion must be given for a Mesh: one of {', '.join(map(repr, MOTIONS))}")
    _derive(draft)
    _flag_sleepers(store, values)
    return store.add(count, draft if count else {})


def assign(store: Store, rows: Ints, values: dict[str, Column]) -> None:
    """Assign components, and wake the bodies."""
    if not len(rows) or not values:
        return store.require_idle()
    draft = Draft(store.bodies, rows, values)
    _derive(draft)
    _flag_sleepers(store, values)
    ends_moves = store.has_moves and not _ENDS_A_MOVE.isdisjoint(values)
    store.edit(rows, AWAKE | draft, move=_NO_MOVES if ends_moves else None)


def _flag_sleepers(store: Store, values: dict[str, Column]) -> None:
    """Tell the next step that some bodies were put to sleep by an assignment."""
    if "asleep" in values and values["asleep"].any():
        store.state.has_sleepers = store.state.new_sleepers = True


def read(store: Store, rows: Ints, name: str) -> Column:
    """Return a component as users see it, with a row for each body and with automatic values filled in."""
    if name == "density":
        return actual_density(Draft(store.bodies, rows, {}))
    stored = store.bodies.column(name)[rows]
    if name == "static_friction":
        return np.where(stored < 0, store.bodies.column("friction")[rows], stored)
    if name == "color":
        return np.where(stored == AUTOMATIC, _automatic_color(Draft(store.bodies, rows, {})), stored)
    return BODY_COMPONENTS[name].rule.decode(stored)


def _derive(draft: Draft) -> None:
    """Add to a draft the columns that follow from those it assigns.

    A new pose is also the previous pose, so that a teleport is not interpolated. A static body has no
    velocity. A new shape, density or motion changes the geometry and the mass properties.
    """
    if "position" in draft:
        draft["previous_position"] = draft["position"]
    if "rotation" in draft:
        draft["previous_rotation"] = draft["rotation"]
    for name in _VELOCITIES:
        if name in draft or ("motion" in draft and draft.rows is not None):
            draft[name] = np.where((draft["motion"] == STATIC)[:, None], 0.0, draft[name])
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
