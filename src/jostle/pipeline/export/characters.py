"""Ends a step for the characters: notes how fast each really went, and uses up what its move has used."""

from jostle.constants import MAX_CHARACTER_PRESS
from jostle.math import ZERO, Vec3
from jostle.native import double, kernel
from jostle.pipeline.export.records import Exporter
from jostle.state.schema.body import KINEMATIC
from jostle.state.schema.character import ASSIGNED, UNASSIGNED, find_character, limited_velocity
from jostle.state.schema.tables import State


@kernel
def _press_character(state: State, row: int, impulse: Vec3) -> None:
    """Give a contact's impulse to a body, if that is a pushable character that has moved."""
    index = find_character(state.characters, row) if state.bodies[row].motion == KINEMATIC else -1
    if index >= 0 and state.characters[index].pushable and state.characters[index].has_moved:
        character, body = state.characters[index], state.bodies[row]
        change = double(impulse).across(character.up) * body.inverse_mass
        most = MAX_CHARACTER_PRESS * state.worlds[body.world].gravity.length() * state.settings.dt
        character.add_kick(change.unit() * min(change.length(), most))


@kernel
def press_characters(exporter: Exporter) -> None:
    """Pass on to pushable characters the force of what leans on them, as a car that starts from rest does.

    The solver took their masses to be infinite, so a blow gives far too much. Moves deal with blows.
    """
    state, contacts, has_pushable = exporter.state, exporter.contacts, False
    for i in range(len(state.characters)):
        has_pushable |= state.characters[i].pushable
    for i in range(len(contacts.pairs) if has_pushable else 0):
        pair = contacts.pairs[i]
        for index in range(pair.first, pair.first + pair.count if pair.fixed else 0):
            result = exporter.impulses.contacts[index]
            if result.gap <= 0:
                row = pair.a + pair.b - pair.movable_row
                _press_character(state, row, result.impulse if row == pair.b else -result.impulse)


@kernel
def finish_characters(state: State) -> None:
    """Run once the bodies are written. A force on a character counts toward its next move."""
    characters, dt = state.characters, state.settings.dt
    for i in range(len(characters)):
        character = characters[i]
        body = state.bodies[character.row]
        if character.assignment != ASSIGNED:
            character.velocity = limited_velocity((body.position - body.previous_position) * (1 / dt))
            character.assignment = UNASSIGNED
        if character.has_moved:
            # An edit of its body may have called off the move that would have stopped it.
            character.gait, body.velocity = character.planned_gait, ZERO
        else:
            character.carried = ZERO
        character.has_moved, character.used_kick, character.jump = False, ZERO, 0.0
    for i in range(len(state.pushes) if len(characters) else 0):
        push = state.pushes[i]
        index = find_character(characters, push.row)
        if index >= 0:
            characters[index].add_kick(double(push.force) * (dt * state.bodies[push.row].inverse_mass))
