"""Drags a body with the mouse, much as a mouse joint does in other engines."""

import numpy as np

from jostle.checks import Floats
from jostle.constants import DRAG_DAMPING, DRAG_GRIP, DRAG_RATE, MAX_DRAG_ACCELERATION, MIN_SIZE
from jostle.shapes.algebra import rotation_matrix
from jostle.viewer.puppet import Puppet, point_of
from jostle.world import Body, World


class Drag:
    """Pulls a point of a body toward the pointer.

    It uses forces and not a joint, so the world gains nothing that would be saved, and the body still
    collides.
    """

    def __init__(self, body: Body, grip: Floats, pointer: Floats) -> None:
        self.body, self.pointer = body, pointer
        self._grip = (grip - body.position) @ rotation_matrix(body.rotation.astype(float))
        self._puppet: Puppet | None = None
        self._carried_to, self._carried_at = pointer, (-1, -1, -1)

    @property
    def holds(self) -> bool:
        """Whether the body is still there to be dragged."""
        return self.body.alive and self.body.motion == "dynamic"

    @property
    def grip(self) -> Floats:
        """Where the point that is held is now, in m."""
        return point_of(self.body, self._grip)

    def carry(self, world: World) -> None:
        """Bring the grip to the pointer, for a world that is paused. A click alone changes nothing."""
        if np.array_equal(self.pointer, self._carried_to):
            return
        if self._puppet is None or world._driver.moment != self._carried_at:
            self._puppet = Puppet(world, self.body, self._grip)
        self._puppet.move_to(self.pointer)
        self._carried_to, self._carried_at = self.pointer, world._driver.moment

    def pull(self, dt: float) -> None:
        """Add the force for the next step."""
        body, grip, turn = self.body, self.grip, rotation_matrix(self.body.rotation.astype(float))
        self._carried_to = self.pointer
        state = body._selection.table.view[body._selection.rows()[0]]
        if not state["inverse_mass"]:
            return
        # An impulse P at the arm r changes the grip's velocity by K P, with K = 1/m + [r]ᵀ I⁻¹ [r].
        arm, speed = turn @ (self._grip - body.center_of_mass), body.velocity_at(grip)
        lever = state["inertia_root"] @ turn.T @ np.cross(arm, np.eye(3))
        turning = lever.T @ lever
        error = DRAG_RATE / dt * (self.pointer - grip) - speed
        force = np.linalg.solve(state["inverse_mass"] * np.eye(3) + turning, DRAG_GRIP * error) / dt
        force /= max(1.0, np.linalg.norm(force) * state["inverse_mass"] / MAX_DRAG_ACCELERATION)
        # It swings about the grip at ω² ≈ |F| |r| / I. Where a step is too long for that, damp it more.
        swing = np.linalg.norm(force) * turning.trace() / (np.linalg.norm(arm) + MIN_SIZE) * dt * dt
        kept = 1 / (1 + DRAG_DAMPING + swing)
        body.set(
            velocity=speed + kept * (body.velocity - speed), angular_velocity=kept * body.angular_velocity
        )
        body.apply_force(force, grip)
