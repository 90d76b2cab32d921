"""Makes the description of a robot from an MJCF file.

The reading goes in this order: `document` (includes and defaults), `bodies` and `geoms`, `skeleton` (which
bodies move together), and then `contacts`, `forces` and `equalities`. This file puts their results together.
"""

import math
import os
from collections.abc import Container
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.constants import MAX_KEYFRAME_ROWS, MIN_MASS, SUBSTEPS
from jostle.formats.inertia import principal_axes
from jostle.formats.mjcf.bodies import read_bodies
from jostle.formats.mjcf.contacts import ContactRules
from jostle.formats.mjcf.document import MjcfDocument, by_name, name_of, padded
from jostle.formats.mjcf.equalities import Equalities
from jostle.formats.mjcf.forces import Forces
from jostle.formats.mjcf.geoms import Geom
from jostle.formats.mjcf.skeleton import Segment, Skeleton
from jostle.formats.robot import IDENTITY_FRAME, Frame, LinkSpec, MovingJoint, RobotSpec
from jostle.formats.scene import BodySpec, JointSpec
from jostle.formats.tags import Tag
from jostle.shapes import Compound, Part, Shape
from jostle.state.storage.robots import Keyframe

_OUR_KINDS = {"hinge": "hinge", "slide": "slider", "ball": "ball"}
_PRIMITIVES = "sphere", "capsule", "cylinder", "box", "ellipsoid"
_UNTOUCHABLE = {"mask": 0}


class MjcfModel(NamedTuple):
    """A model, with the settings that its file gives for the world."""

    robot: RobotSpec
    gravity: Floats
    sets_gravity: bool  # whether that is the file's own choice, and not MuJoCo's default
    timestep: float
    substeps: int
    omissions: list[str]  # what would change the motion, but is not simulated


def read_mjcf(path: str | os.PathLike[str]) -> MjcfModel:
    """Read the model in an MJCF file."""
    document = MjcfDocument(Path(path))
    with np.errstate(all="ignore"):  # What overflows is refused when it is added to a world.
        robot = _MjcfReader(document).robot()
    has_gravity, option = document.is_enabled("gravity"), document.option
    gravity = option.numbers("gravity", (0, 0, -9.81)) * has_gravity + 0.0
    sets_gravity = "gravity" in option.attributes or not has_gravity
    # An author who pays for Runge and Kutta's four evaluations has a step that is too long for one.
    substeps = SUBSTEPS * (2 if option.attributes.get("integrator") == "RK4" else 1)
    return MjcfModel(robot, gravity, sets_gravity, document.timestep, substeps, document.omissions.listed())


class _MjcfReader:
    def __init__(self, document: MjcfDocument) -> None:
        self._document, self._skeleton = document, Skeleton(read_bodies(document))
        skeleton, self._no_key = self._skeleton, document.root["key"]
        self._start = skeleton.posed(self._no_key, skeleton.initial_coordinates())
        self._contacts, self._forces = ContactRules(document, skeleton), Forces(document, skeleton)
        self._equalities = Equalities(document, skeleton, self._forces, self._start)
        # Each plane of the scenery becomes a body, which the viewer then knows as a floor.
        self._planes = {
            geom: segment.frame.then(geom.frame)
            for segment in skeleton.segments
            for geom in segment.source.geoms
            if geom.kind == "plane" and segment.motion == "static"
        }
        self._order = self._ordered()
        self._segments = [skeleton.segments[row] for row in self._order]
        for place, segment in enumerate(self._segments):
            segment.place = place

    def _ordered(self) -> list[int]:
        """Order the segments so that the base is first, with all that it carries.

        The base is the root of the first tree that has a hinge or a slide. An idle world is left out.
        """
        segments = self._skeleton.segments
        roots: dict[Segment, Segment] = {}
        for segment in segments:
            roots[segment] = roots[segment.parent] if segment.parent else segment
        jointed = [segment for segment in segments if segment.joint]
        base = roots[next((one for one in jointed if one.parent), (jointed or segments)[0])]
        world, closures = segments[0], self._equalities.closures
        is_used = any(segment.parent is world for segment in segments) or bool(world.source.sites)
        is_used |= any(geom not in self._planes for geom in world.source.geoms) or len(segments) == 1
        is_used |= any(world in (closure.a.segment, closure.b.segment) for closure in closures)
        return sorted(range(not is_used, len(segments)), key=lambda row: roots[segments[row]] is not base)

    def robot(self) -> RobotSpec:
        document, skeleton = self._document, self._skeleton
        zero = skeleton.posed(self._no_key, skeleton.initial_coordinates(at_zero=True))
        names, bodies = self._link_names(), []
        links: dict[str, LinkSpec] = {}
        for row, segment in zip(self._order, self._segments, strict=True):
            shape, components = self._dress(segment, names, links)
            components |= {"position": zero.position[row], "rotation": zero.rotation[row]}
            bodies.append(BodySpec(shape, components | self._mass(segment)))
        joints = self._joints()
        free = [joint.tag for body in skeleton.mounts for joint in body.joints if joint.kind == "free"]
        return RobotSpec(
            document.root.attributes.get("model", ""),
            bodies + [self._plane(geom, frame) for geom, frame in self._planes.items()],
            joints,
            {name: links[name] for name in names.values() if name in links},
            {name_of(tag): "free" for tag in free if name_of(tag)},
            start=self._keyframe(self._start, self._no_key),
            keyframes=self._keyframes(),
            loops=self._loops(),
            gears=list(self._equalities.gears.values()),
            tendons=self._forces.tendons,
            actuators=self._forces.actuators,
        )

    def _link_names(self) -> dict[Tag, str]:
        """Name the links: each body, and after it each of its sites that has a name."""
        bodies = self._skeleton.mounts
        taken = set(by_name([(body.tag, body) for body in bodies]))
        sites = {name_of(site.tag) for body in bodies for site in body.sites}
        shared, names = taken & sites, {}
        taken |= sites
        for number, body in enumerate(bodies):
            names[body.tag] = name_of(body.tag) or _unused(f"body{number}", taken)
            for name, site in by_name([(site.tag, site) for site in body.sites]).items():
                names[site.tag] = _unused(f"site:{name}", taken) if name in shared else name
        return names

    def _solids(self, segment: Segment) -> dict[Geom, dict[str, Any]]:
        """Return the geoms that make up a segment's shape, each with its filter and its material.

        Pictures and rays see only shapes. So if no geom collides, the visible primitives stand in.
        """
        geoms = [geom for body in segment.members for geom in body.geoms if geom not in self._planes]
        colliding = self._contacts.components
        if solids := {geom: colliding[geom] for geom in geoms if geom in colliding}:
            return solids
        return {geom: _UNTOUCHABLE for geom in geoms if geom.kind in _PRIMITIVES and geom.visual()}

    def _dress(self, segment: Segment, names: dict[Tag, str], links: dict[str, LinkSpec]) -> BodySpec:
        """Give a segment its name, its shape and its material, and add its links to `links`."""
        solids, colors = self._solids(segment), []
        frames: dict[Geom, Frame] = {}
        for body in segment.members:
            frame, first = self._skeleton.mounts[body].frame, len(frames)
            frames |= {geom: frame.then(geom.frame) for geom in body.geoms if geom in solids}
            visuals = [
                visual for geom in body.geoms if geom not in self._planes and (visual := geom.visual())
            ]
            colors += [visual.color[:3] for visual in visuals if visual.color is not None]
            parts = range(first, len(frames))
            links[names[body.tag]] = LinkSpec(segment.place, frame, visuals, parts, body.moments)
            for site in body.sites:
                if site.tag in names:
                    links[names[site.tag]] = LinkSpec(segment.place, frame.then(site.frame), [])
        name = names[segment.source.tag] if segment.members else ""
        components = {"name": name, "motion": segment.motion, "color": colors[0] if colors else None}
        if not solids:
            return BodySpec(None, components)
        return BodySpec(_joined(segment, solids, frames), components | next(iter(solids.values())))

    def _mass(self, segment: Segment) -> dict[str, Any]:
        mass, center, inertia = segment.mass
        components: dict[str, Any] = {"mass": max(mass, MIN_MASS), "center_of_mass": center}
        if segment.motion == "dynamic" or principal_axes(inertia)[0].min() > 0:
            components["inertia"] = inertia
        lifts = {body: body.tag.number("gravcomp", 0) for body in segment.members if body.moments.mass}
        if any(lifts.values()):
            components["gravity_scale"] = 1 - sum(body.moments.mass * lifts[body] for body in lifts) / mass
        if len(set(lifts.values())) > 1:
            self._document.omissions.add(
                "unequal gravcomp on bodies with no joint between", segment.source.tag
            )
        return components

    def _plane(self, geom: Geom, frame: Frame) -> BodySpec:
        components = {"name": name_of(geom.tag), "motion": "static", "mass": MIN_MASS, **frame._asdict()}
        return BodySpec(geom.shape, components | self._contacts.components.get(geom, _UNTOUCHABLE))

    def _joints(self) -> list[MovingJoint]:
        """Describe the joints, in MuJoCo's order."""
        joints = []
        for segment in self._skeleton.segments:
            if (joint := segment.joint) and (parent := segment.parent):
                name = name_of(joint.tag) or _unused(f"joint{joint.place}", self._forces.named_joints)
                joints.append(
                    MovingJoint(
                        *(name, _OUR_KINDS[joint.kind], segment.place, parent.place, joint.axis),
                        effort=math.inf,
                        mimic=None,
                        is_listed=joint.is_scalar,
                        anchor=joint.anchor,
                        collide=frozenset((segment, parent)) not in self._contacts.excluded,
                        **self._forces.joint_laws(joint),
                    )
                )
        return joints

    def _loops(self) -> list[JointSpec]:
        """Describe the joints that close loops, and one that holds nothing for each other excluded pair."""
        loops, excluded = [], self._contacts.excluded
        for name, a, b, limits in self._equalities.closures:
            components = {"name": name, "collide": frozenset((a.segment, b.segment)) not in excluded}
            frames = _joint_frames(a.frame, b.frame)
            loops.append(JointSpec(a.segment.place, b.segment.place, frames, limits, {}, components))
        for one, other in excluded:
            if (
                one.parent is not other
                and other.parent is not one
                and "dynamic" in (one.motion, other.motion)
            ):
                frames, components = _joint_frames(IDENTITY_FRAME, IDENTITY_FRAME), {"name": ""}
                places = sorted((one.place, other.place))
                loops.append(JointSpec(places[1], places[0], frames, {}, {}, components))
        return loops

    def _keyframes(self) -> dict[str, Keyframe]:
        keys = [tag for tag in self._document.elements("keyframe") if tag.kind == "key"]
        if keys and self._document.is_partial:
            self._document.omissions.add(
                "the keyframes, whose coordinates are those of the whole model", keys[0]
            )
            return {}
        if (
            len(keys) * (len(self._segments) + len(self._planes) + len(self._forces.actuators))
            > MAX_KEYFRAME_ROWS
        ):
            keys[0].fail(f"is one of too many: keys × (bodies + actuators) may be {MAX_KEYFRAME_ROWS}")
        taken, initial = by_name([(tag, tag) for tag in keys]), self._skeleton.initial_coordinates()
        names = [name_of(tag) or _unused(f"key{number}", taken) for number, tag in enumerate(keys)]
        return {
            name: self._keyframe(self._skeleton.posed(tag, initial), tag)
            for name, tag in zip(names, keys, strict=True)
        }

    def _keyframe(self, posed: Keyframe, key: Tag) -> Keyframe:
        """Give a state of the skeleton the rows of the robot's bodies, and the controls of a <key>."""
        still = [(*frame, np.zeros(3), np.zeros(3)) for frame in self._planes.values()]
        position, rotation, velocity, spin = (
            np.vstack([column[self._order], *(row[i] for row in still)]) for i, column in enumerate(posed[:4])
        )
        control = padded(key, "ctrl", np.zeros(len(self._forces.actuators)))
        return Keyframe(position, rotation, velocity, spin, posed.angles, control)


def _joined(segment: Segment, solids: dict[Geom, dict[str, Any]], frames: dict[Geom, Frame]) -> Shape:
    """Join some geoms. The body has the first one's material, so a part says only how it differs."""
    first, parts = next(iter(solids)), []
    if len(solids) == 1 and not frames[first].position.any() and not frames[first].rotation[:3].any():
        return first.shape
    for geom, components in solids.items():
        shape, own = (
            geom.shape,
            {name: value for name, value in components.items() if value != solids[first][name]},
        )
        with geom.tag.blamed():
            parts.append(Part(shape, *frames[geom], **own))
    with segment.source.tag.blamed():
        return Compound(parts)


def _joint_frames(a: Frame, b: Frame) -> dict[str, Floats]:
    return {"anchor": a.position, "rotation": a.rotation, "anchor_b": b.position, "rotation_b": b.rotation}


def _unused(name: str, taken: Container[str]) -> str:
    """Make sure that a name of our own making is not also one of the file's."""
    while name in taken:
        name += "_"
    return name
