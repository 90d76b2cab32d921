"""What users hold: worlds, and handles to the things in them."""

from jostle.world.bodies import Bodies, Body, Pose
from jostle.world.loading import load
from jostle.world.world import World

__all__ = ["Bodies", "Body", "Pose", "World", "load"]
