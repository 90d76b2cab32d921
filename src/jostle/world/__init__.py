"""What users hold: worlds, batches, and handles to the things in them.

Imports point from `batch` down to `world`, from there to the classes that make it up
(`stepping`, `editing`, `queries`), and from those to the handles (`bodies`, `joints`, `robot`, `character`).
A handle holds no data, only ids. The work itself is done in `jostle.state` and `jostle.pipeline`.
"""

from jostle.state.snapshot import Snapshot
from jostle.world.batch import Batch
from jostle.world.batch_handles import BatchBodies, BatchJoints
from jostle.world.bodies import Bodies, Body, Pose
from jostle.world.camera import Images
from jostle.world.character import BatchCharacters, Character, Characters
from jostle.world.hits import Hit, Hits
from jostle.world.joint_kinds import Ball, Distance, Fixed, Generic, Hinge, JointKind, Slider, Spring
from jostle.world.joints import Joint, Joints
from jostle.world.laws import Limit, Motor
from jostle.world.links import BatchLink, Link
from jostle.world.loading import load
from jostle.world.robot import BatchRobot, Robot
from jostle.world.vehicle_design import Wheel
from jostle.world.vehicles import BatchVehicles, Vehicle, Vehicles, Wheels
from jostle.world.world import World

__all__ = [
    "Ball",
    "Batch",
    "BatchBodies",
    "BatchCharacters",
    "BatchJoints",
    "BatchLink",
    "BatchRobot",
    "BatchVehicles",
    "Bodies",
    "Body",
    "Character",
    "Characters",
    "Distance",
    "Fixed",
    "Generic",
    "Hinge",
    "Hit",
    "Hits",
    "Images",
    "Joint",
    "JointKind",
    "Joints",
    "Limit",
    "Link",
    "Motor",
    "Pose",
    "Robot",
    "Slider",
    "Snapshot",
    "Spring",
    "Vehicle",
    "Vehicles",
    "Wheel",
    "Wheels",
    "World",
    "load",
]
