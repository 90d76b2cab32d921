"""Declares the table of characters, which holds what a character has beyond its kinematic body."""

import math
from typing import Annotated

from jostle import constants as limits
from jostle.math import ZERO, Point, Vec3
from jostle.native import Array, Byte, Double, Long, Record, clamp, kernel
from jostle.state.schema.component import component, declared
from jostle.state.schema.rules import FLAG, between

WALKING, SKIDDING, AIRBORNE = range(3)  # the values of `CharacterState.gait`
# What has become of an assigned velocity: there is none, it waits for a move, or a move has used it.
UNASSIGNED, ASSIGNED, ASSIGNMENT_USED = range(3)


class CharacterHit(Record, padding=8):
    """Something that a move ran into."""

    body: Long  # its id less the character's, which is the same in every world of a batch
    point: Point
    normal: Vec3
    distance: float
    part: int


class CharacterState(Record):
    """One character. The table ascends with `row`.

    A move only plans the next step, and may be made again. So it leaves its inputs as they are, and the step
    that carries it out uses them up.
    """

    row: int  # of its body
    hit_count: int
    up: Point
    step_height: Double = component(
        0.35, between(0, limits.MAX_SIZE), "The highest step that it walks up, or down without falling, in m."
    )
    max_slope: Double = component(
        math.pi / 4, between(0, limits.MAX_CHARACTER_SLOPE), "The steepest ground that it stands on, in rad."
    )
    strength: Double = component(
        500.0,
        between(0, limits.MAX_FORCE / limits.MAX_SIZE),
        "The most force with which it pushes a loose body, in N.",
    )
    air_control: Double = component(
        10.0, between(0, limits.MAX_SPEED), "How fast it gains the speed it wants while in the air, in m/s²."
    )
    pushable: bool = component(False, FLAG, "Whether loose bodies meet it with its mass, and knock it back.")
    assignment: Byte  # UNASSIGNED, ASSIGNED or ASSIGNMENT_USED
    gait: Byte  # in the last step
    planned_gait: Byte
    has_moved: bool  # A move has planned the next step.
    flies: bool  # in the last move
    velocity: Point  # in the last step, or as assigned
    kick: Point  # m/s that impulses and forces have added, and that no move has used yet
    used_kick: Point
    carried: Point  # m by which its ground takes it along in a step
    desired_velocity: Point  # of the last move
    jump: Double  # m/s; of the planned move
    hits: Annotated[Array[CharacterHit], limits.MAX_CHARACTER_HITS]

    def add_kick(self, change: Vec3) -> None:
        """Change its velocity by so many m/s."""
        self.kick = limited_velocity(self.kick + change)


CHARACTER_COMPONENTS = declared(CharacterState)


def limited_velocity(velocity: Vec3) -> Vec3:
    """Clamp a velocity to what a user may assign."""
    return clamp(velocity, ZERO.padded(-limits.MAX_SPEED), ZERO.padded(limits.MAX_SPEED))


@kernel
def find_character(characters: Array[CharacterState], row: int) -> int:
    """Find the index of a body's character, or −1. It searches unless their bodies follow each other."""
    guess = row - characters[0].row if len(characters) else -1
    if 0 <= guess < len(characters) and characters[guess].row == row:
        return guess
    low, high = 0, len(characters)
    while low < high:
        middle = (low + high) // 2
        if characters[middle].row < row:
            low = middle + 1
        else:
            high = middle
    return low if low < len(characters) and characters[low].row == row else -1
