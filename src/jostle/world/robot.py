"""`Robot`: the bodies and joints of a URDF file, by the file's names."""

from __future__ import annotations

from jostle.formats.urdf import RobotSpec
from jostle.state.schema.component import suggestion
from jostle.world.attributes import Strict
from jostle.world.bodies import Bodies
from jostle.world.joints import Joint, Joints
from jostle.world.links import Link


class Robot(Strict):
    """What `World.add_urdf` added. `world.remove(robot.bodies)` takes it out again."""

    __slots__ = ("_bodies", "_joints", "_named", "_spec")

    def __init__(self, spec: RobotSpec, bodies: Bodies, joints: Joints, named: dict[str, Joint]) -> None:
        self._spec, self._bodies, self._joints, self._named = spec, bodies, joints, named

    @property
    def name(self) -> str:
        """Its name in the file."""
        return self._spec.name

    @property
    def bodies(self) -> Bodies:
        """The base first, and each other body after the one that carries it."""
        return self._bodies

    @property
    def joints(self) -> Joints:
        """The joints that move, in the file's order and without the mimic joints."""
        return self._joints

    @property
    def links(self) -> list[Link]:
        """Every link of the file, each after its parent."""
        return [self.link(name) for name in self._spec.links]

    def joint(self, name: str) -> Joint:
        """Return the joint of this name, which may be a mimic."""
        if name in self._spec.jointless:
            kind = self._spec.jointless[name]
            raise ValueError(
                f"{name!r} is {kind}, so the world needs no joint for it; use link() on its child"
            )
        if name not in self._named:
            raise ValueError(f"the robot has no joint {name!r}{suggestion(str(name), self._named)}")
        return self._named[name]

    def link(self, name: str) -> Link:
        """Return the link of this name, also if it has no mass or was merged with its parent."""
        links = self._spec.links
        if name not in links:
            raise ValueError(f"the robot has no link {name!r}{suggestion(str(name), links)}")
        return Link(name, self._bodies[links[name].body], links[name])

    def __repr__(self) -> str:
        return f"<Robot {self.name!r} of {len(self._bodies)} bodies and {len(self._joints)} joints>"
