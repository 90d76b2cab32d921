"""Turns MuJoCo's bodies into jostle's, each of which has at most one joint, and poses them.

A <body> without a joint is merged with its parent. One with several joints becomes a chain, in which all but
the last body have no shape and next to no mass.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.constants import CHAIN_MASS_SHARE, MIN_INERTIA, MIN_MASS
from jostle.formats.inertia import Mass
from jostle.formats.mjcf.bodies import MjcfBody, MjcfJoint
from jostle.formats.mjcf.document import direction, padded, turn_about
from jostle.formats.robot import IDENTITY_FRAME, Frame
from jostle.formats.tags import Tag
from jostle.shapes.algebra import cross, rotate
from jostle.shapes.moments import NO_MOMENTS
from jostle.state.storage.robots import Keyframe

_AT_REST = np.zeros(3)


@dataclass(eq=False)
class Segment:
    """What becomes one body of the world."""

    source: MjcfBody  # whose frame it has
    motion: str
    parent: Segment | None  # that its joint holds it to
    frame: Frame  # in its parent's, or else in the model's, while its joint is at its reference
    joint: MjcfJoint | None
    members: list[MjcfBody] = field(default_factory=list)  # none within a chain
    mass: Mass = field(default_factory=lambda: Mass.of(NO_MOMENTS))
    place: int = -1  # in `RobotSpec.bodies`


class Mount(NamedTuple):
    """Where a <body> went."""

    segment: Segment
    frame: Frame


class Skeleton:
    """The segments of a model, each after its parent."""

    def __init__(self, bodies: list[MjcfBody]) -> None:
        self.segments: list[Segment] = []
        self.mounts: dict[MjcfBody, Mount] = {}
        for body in bodies:
            self._add(body)
        for segment in self.segments:
            moments = NO_MOMENTS
            for body in segment.members:
                moments = moments.plus(body.moments.placed(*self.mounts[body].frame))
            segment.mass = Mass.of(moments)
            if segment.members and segment.motion == "dynamic" and not moments.mass:
                segment.source.tag.fail("has a joint but no mass; give it an <inertial> or a <geom>")
        for segment in self.segments:
            if not segment.members and segment.joint:
                mass, _, inertia = self.mounts[segment.source].segment.mass
                moment = max(CHAIN_MASS_SHARE * inertia.trace() / 3, MIN_INERTIA)
                mass = max(CHAIN_MASS_SHARE * mass, MIN_MASS)
                segment.mass = Mass(mass, segment.joint.anchor, moment * np.eye(3))
        self.joints = [joint for body in bodies for joint in body.joints if joint.kind != "free"]
        for place, joint in enumerate(self.joints):
            joint.place = place

    def _add(self, body: MjcfBody) -> None:
        carrier, outer = self.mounts[body.parent] if body.parent else (None, IDENTITY_FRAME)
        frame = outer.then(body.frame)
        if body.joints:
            for joint in body.joints:
                carrier = Segment(body, "dynamic", None if joint.kind == "free" else carrier, frame, joint)
                self.segments.append(carrier)
                frame = IDENTITY_FRAME
        elif carrier is None or carrier.motion == "static":  # Static bodies cost nothing, so they stay apart.
            frame = (carrier.frame if carrier else IDENTITY_FRAME).then(frame)
            carrier = Segment(body, "kinematic" if body.is_mocap else "static", None, frame, None)
            self.segments.append(carrier)
            frame = IDENTITY_FRAME
        assert carrier is not None
        carrier.members.append(body)
        self.mounts[body] = Mount(carrier, frame)

    def initial_coordinates(self, at_zero: bool = False) -> Floats:
        """Return MuJoCo's `qpos0`, or with `at_zero` the same with every hinge and slide at zero."""
        values: list[float] = []
        for segment in self.segments:
            if (joint := segment.joint) and joint.is_scalar:
                values.append(0.0 if at_zero else joint.reference)
            elif joint:
                is_free, (position, rotation) = joint.kind == "free", segment.frame
                values += [*position, *np.roll(rotation, 1)] if is_free else [1, 0, 0, 0]
        return np.array(values, np.float64)

    def posed(self, key: Tag, coordinates: Floats) -> Keyframe:
        """Do forward kinematics for a <key>, with `coordinates` for those that it does not give.

        The result has a row for each segment, in their order here, and no controls.
        """
        kinds = [segment.joint.kind for segment in self.segments if segment.joint]
        mocaps = [segment.frame for segment in self.segments if segment.motion == "kinematic"]
        streams = {
            "qpos": coordinates,
            "qvel": np.zeros(len(coordinates) - kinds.count("ball") - kinds.count("free")),
            "mpos": np.ravel([frame.position for frame in mocaps]),
            "mquat": np.ravel([np.roll(frame.rotation, 1) for frame in mocaps]),
        }
        streams = {name: padded(key, name, defaults) for name, defaults in streams.items()}

        def take(name: str, count: int) -> Floats:
            taken, streams[name] = streams[name][:count], streams[name][count:]
            return np.roll(direction(key, name, taken), -1) if count == 4 else taken

        # Each segment's frame, the velocity of its origin, and its angular velocity.
        states: dict[Segment | None, tuple[Frame, Floats, Floats]] = {}
        states[None], angles = (IDENTITY_FRAME, _AT_REST, _AT_REST), np.zeros((len(self.joints), 3))
        for segment in self.segments:
            (outer, velocity, spin), joint = states[segment.parent], segment.joint
            frame = outer.then(segment.frame)
            if joint is None:
                frame = Frame(take("mpos", 3), take("mquat", 4)) if segment.motion == "kinematic" else frame
            elif joint.kind == "free":  # Its angular velocity is in its own axes, as a ball's is.
                frame, velocity = Frame(take("qpos", 3), take("qpos", 4)), take("qvel", 3)
                spin = rotate(frame.rotation, take("qvel", 3))
            elif joint.kind == "slide":
                axis = rotate(frame.rotation, joint.axis)
                frame = frame._replace(position=frame.position + axis * (take("qpos", 1) - joint.reference))
                velocity = velocity + cross(spin, frame.position - outer.position) + axis * take("qvel", 1)
            else:
                if joint.kind == "ball":
                    turn, rate = take("qpos", 4), take("qvel", 3)
                else:
                    angles[joint.place, 2] = angle = take("qpos", 1)[0]
                    turn, rate = turn_about(joint.axis, angle - joint.reference), joint.axis * take("qvel", 1)
                frame = frame.then(Frame(joint.anchor - rotate(turn, joint.anchor), turn))
                rate, arm = rotate(frame.rotation, rate), rotate(frame.rotation, joint.anchor)
                velocity = velocity + cross(spin, frame.position - outer.position) - cross(rate, arm)
                spin = spin + rate
            states[segment] = frame, velocity, spin
        rows = []
        for segment in self.segments:
            frame, velocity, spin = states[segment]
            rows.append((*frame, velocity + cross(spin, rotate(frame.rotation, segment.mass.center)), spin))
        positions, rotations, velocities, spins = map(np.array, zip(*rows, strict=True))
        return Keyframe(positions, rotations, velocities, spins, angles, np.zeros(0))
