"""Ends a step for the characters: notes how fast each really went, and uses up what its move has used."""

from jostle.math import ZERO
from jostle.native import double, kernel
from jostle.state.schema.character import ASSIGNED, UNASSIGNED, find_character, limited_velocity
from jostle.state.schema.tables import State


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
