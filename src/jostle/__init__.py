"""A 3D rigid-body physics engine.

This module only lists the public names. Each is imported on first use, so that `import jostle` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jostle import demos as demos
    from jostle import gym as gym
    from jostle import pipeline
    from jostle.drawing.tessellation import tessellate
    from jostle.errors import FormatError, RemovedError, SimulationError
    from jostle.record import Recorder
    from jostle.shapes import (
        Box,
        Capsule,
        Compound,
        Cone,
        Cylinder,
        HeightField,
        Hull,
        Mesh,
        Part,
        Plane,
        Shape,
        Sphere,
    )
    from jostle.sweeps import sweep
    from jostle.viewer import Viewer, view
    from jostle.world import (
        Ball,
        Batch,
        BatchBodies,
        BatchCharacters,
        BatchJoints,
        BatchLink,
        BatchRobot,
        BatchVehicles,
        Bodies,
        Body,
        Character,
        Characters,
        Distance,
        Fixed,
        Generic,
        Hinge,
        Hit,
        Hits,
        Images,
        Joint,
        JointKind,
        Joints,
        Limit,
        Link,
        Motor,
        Pose,
        Robot,
        Slider,
        Snapshot,
        Spring,
        Vehicle,
        Vehicles,
        Wheel,
        Wheels,
        World,
        load,
    )

__version__ = "0.1.0"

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
    "Box",
    "Capsule",
    "Character",
    "Characters",
    "Compound",
    "Cone",
    "Cylinder",
    "Distance",
    "Fixed",
    "FormatError",
    "Generic",
    "HeightField",
    "Hinge",
    "Hit",
    "Hits",
    "Hull",
    "Images",
    "Joint",
    "JointKind",
    "Joints",
    "Limit",
    "Link",
    "Mesh",
    "Motor",
    "Part",
    "Plane",
    "Pose",
    "Recorder",
    "RemovedError",
    "Robot",
    "Shape",
    "SimulationError",
    "Slider",
    "Snapshot",
    "Sphere",
    "Spring",
    "Vehicle",
    "Vehicles",
    "Viewer",
    "Wheel",
    "Wheels",
    "World",
    "load",
    "pipeline",
    "sweep",
    "tessellate",
    "view",
]

# The modules that hold the names above. Each is imported when first needed, so `import jostle` is instant.
_HOMES = ("errors", "sweeps", "shapes", "world", "drawing.tessellation", "record", "viewer")

if not TYPE_CHECKING:  # hidden, so that type checkers still report a misspelled name

    def __getattr__(name: str) -> object:
        if name in ("demos", "gym", "pipeline"):
            return import_module(f"jostle.{name}")
        if name in __all__:
            for home in _HOMES:
                module = import_module(f"jostle.{home}")
                if hasattr(module, name):
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'jostle' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
