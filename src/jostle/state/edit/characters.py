"""Adds characters, and reads and assigns what needs no look at their surroundings.

The caller holds the store's lock.
"""

from collections.abc import Mapping

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import CHARACTER_SKIN
from jostle.geometry.cooking.records import ROUND
from jostle.math import ZERO, Point, Vec3, dot
from jostle.native import double, kernel, select
from jostle.native.runtime.calls import Result
from jostle.state.schema.body import KINEMATIC, BodyState
from jostle.state.schema.character import UNASSIGNED, CharacterState, find_character, limited_velocity
from jostle.state.schema.component import Column
from jostle.state.storage.editor import Editor, Selected
from jostle.state.storage.store import Store

# Why a kernel refuses a character. They are apart from the statuses of `editor.py`.
NO_CHARACTER, NOT_A_CAPSULE, NO_LONGER_KINEMATIC = range(100, 103)


def feet_depth(half_length: float, radius: float, scale: float) -> float:
    """Return how far a character's feet lie under the center of its capsule, which keeps a gap to them."""
    return (half_length + radius * (1 + CHARACTER_SKIN)) * scale


def _has_own_velocity(character: CharacterState, body: BodyState) -> bool:
    """Whether the user has given the body a velocity. One that a move gives it ends with the step."""
    return (character.has_moved == 0) & (dot(body.velocity, body.velocity) > 0)


def is_assigned(character: CharacterState, body: BodyState) -> bool:
    """Whether the user has assigned the velocity with which the coming step begins."""
    return (character.assignment != UNASSIGNED) | _has_own_velocity(character, body)


def unkicked_velocity(character: CharacterState, body: BodyState) -> Vec3:
    """Return the velocity of the last step, or the one that was assigned. A teleport leaves none."""
    travel = body.position - body.previous_position
    last = select((character.assignment != UNASSIGNED) | (dot(travel, travel) > 0), character.velocity, ZERO)
    return select(_has_own_velocity(character, body), limited_velocity(double(body.velocity)), last)


def kick_of(character: CharacterState) -> Vec3:
    """Return what impulses and forces have added to the velocity since the last step."""
    return character.used_kick + character.kick


@kernel
def check_characters(editor: Editor, selected: Selected) -> int:
    """Give 0, or the reason why one of the bodies cannot act as a character."""
    rows, state = selected.rows, editor.state
    for i in range(len(rows)):
        body = state.bodies[rows[i]]
        if body.geometry.kind != ROUND or body.motion != KINEMATIC:
            return NO_LONGER_KINEMATIC if body.geometry.kind == ROUND else NOT_A_CAPSULE
        if find_character(state.characters, rows[i]) < 0:
            return NO_CHARACTER
    return 0


@kernel
def read_feet(editor: Editor, selected: Selected, result: Result) -> int:
    """Give the position of each character's feet."""
    rows, state = selected.rows, editor.state
    for i in range(len(rows)):
        body, index = state.bodies[rows[i]], find_character(state.characters, rows[i])
        if index < 0:
            return NO_CHARACTER
        depth = feet_depth(double(body.geometry.half.z), double(body.geometry.radius), double(body.scale))
        result.items(Point, len(rows))[i] = body.position - state.characters[index].up * depth
    return 0


@kernel
def read_character_velocities(editor: Editor, selected: Selected, result: Result) -> int:
    """Give each character's velocity."""
    rows, state = selected.rows, editor.state
    for i in range(len(rows)):
        body, index = state.bodies[rows[i]], find_character(state.characters, rows[i])
        if index < 0:
            return NO_CHARACTER
        character = state.characters[index]
        result.items(Point, len(rows))[i] = unkicked_velocity(character, body) + kick_of(character)
    return 0


def indices_of(store: Store, rows: Ints) -> Ints:
    """Return where in the table of characters those of some bodies are, or −1 for a body that has none."""
    listed = np.append(store.state.characters.view["row"], np.int64(-1))
    indices = listed[:-1].searchsorted(rows)
    return np.where(listed[indices] == rows, indices, -1)


def add(store: Store, rows: Ints, up: Floats, settings: Mapping[str, Column]) -> None:
    """Make characters of some bodies that are none yet. Their rows ascend, and follow each other."""
    table, added = store.state.characters, np.zeros(len(rows), CharacterState.dtype())
    for name, value in {"row": rows, "up": up, **settings}.items():
        added[name] = value
    start = int(table.view["row"].searchsorted(rows[0])) if len(rows) else len(table)
    later = table.view[start:].copy()

    def write() -> None:
        table.resize(start + len(added) + len(later))
        table.view[start : start + len(added)], table.view[start + len(added) :] = added, later

    store.edit_table(write)


def assign(store: Store, indices: Ints, values: Mapping[str, Column | float]) -> None:
    """Write checked values to fields of some characters."""

    def write() -> None:
        for name, value in values.items():
            store.state.characters.view[name][indices] = value

    store.edit_table(write)
