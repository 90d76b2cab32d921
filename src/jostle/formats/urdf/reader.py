"""Turns the links of a URDF file into bodies. Links with fixed joints between them become one body."""

import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jostle.constants import DENSITY, MAX_URDF_BYTES, MIN_MASS
from jostle.formats.robot import IDENTITY_FRAME, Frame, LinkSpec, RobotSpec
from jostle.formats.scene import BodySpec
from jostle.formats.urdf.geometry import UrdfShapes
from jostle.formats.urdf.inertia import (
    FALLBACK_MASS,
    Mass,
    share_mass_with_massless,
    solid_moments,
    stated_moments,
    with_minimum_inertia,
)
from jostle.formats.urdf.joints import (
    JOINT_TYPES,
    depth_first_links,
    end_of,
    has_reversed_limits,
    joint_spec,
    mimics,
    named,
    type_of,
)
from jostle.formats.urdf.tags import Tag, quoted, read_xml
from jostle.shapes import Compound, Part, Shape
from jostle.shapes.moments import NO_MOMENTS, Moments


def read_urdf(path: str | os.PathLike[str]) -> RobotSpec:
    """Read the robot in a URDF file. One warning tells of all that had to be repaired or assumed."""
    robot = read_xml(Path(path), MAX_URDF_BYTES)
    _check_dialect(robot)
    reader = _UrdfReader(robot)
    spec = RobotSpec(robot.attributes.get("name", ""), reader.body_specs(), [], reader.links, {})
    followers = mimics(reader.joints)
    for name, joint in reader.joints.items():
        if kind := JOINT_TYPES[type_of(joint)]:
            child, parent = (spec.links[end_of(joint, end)].body for end in ("child", "parent"))
            spec.joints.append(joint_spec(joint, kind, child, parent, followers.get(name)))
        else:
            spec.jointless[name] = type_of(joint)
    if notes := reader.notes():
        warnings.warn(f"{path}: {'; '.join(notes)}", stacklevel=3)
    return spec


def _check_dialect(robot: Tag) -> None:
    """Refuse a file that is xacro or is not URDF at all, and say what to do."""
    advice = "is xacro, which has to be expanded first: run `xacro robot.xacro > robot.urdf`"
    for tag in robot.walk():
        if tag.kind.startswith("xacro:"):
            tag.fail(advice)
    if robot.kind != "robot":
        robot.fail("is not URDF, whose outermost element is <robot>; convert the file to URDF")
    for tag in (tag for kind in ("link", "joint") for owner in robot.all(kind) for tag in owner.walk()):
        if any("${" in text or "$(" in text for text in tag.attributes.values()):
            tag.fail(advice)
    if not robot["link"]:
        robot.fail("needs a <link> element")


@dataclass
class _MergedLinks:
    """A link together with all those that are fixed to it, which make one body."""

    link: Tag
    frame: Frame  # in the root's
    parent: int
    colliders: list[Part] = field(default_factory=list)
    moments: Moments = NO_MOMENTS

    def shape(self) -> Shape | None:
        parts = self.colliders
        if len(parts) == 1 and not parts[0].position.any() and not parts[0].rotation[:3].any():
            return parts[0].shape
        with self.link.blamed():
            return Compound(parts) if parts else None


class _UrdfReader:
    """Merges links across fixed joints, and settles the masses."""

    def __init__(self, robot: Tag) -> None:
        self._tags, self.joints = named(robot, "link"), named(robot, "joint")
        self._geometries = UrdfShapes(robot)
        self._bodies: list[_MergedLinks] = []
        self._repaired: dict[str, None] = {}
        self._guess = ""
        self.links: dict[str, LinkSpec] = {}
        for name, joint in depth_first_links(self._tags, self.joints).items():
            self._add_link(name, joint)

    def _add_link(self, name: str, joint: Tag | None) -> None:
        """Start a new body for a link or, after a fixed joint, add the link to its parent's body."""
        link, index, frame = self._tags[name], len(self._bodies), IDENTITY_FRAME
        if joint is None:
            self._bodies.append(_MergedLinks(link, IDENTITY_FRAME, 0))
        else:
            parent = self.links[end_of(joint, "parent")]
            place = parent.frame.then(joint.origin())
            if type_of(joint) == "fixed":
                index, frame = parent.body, place
            else:
                self._bodies.append(
                    _MergedLinks(link, self._bodies[parent.body].frame.then(place), parent.body)
                )
        body, colliders = self._bodies[index], self._geometries.colliders(link)
        parts = range(len(body.colliders), len(body.colliders) + len(colliders))
        self.links[name] = LinkSpec(index, frame, self._geometries.visuals(link), parts)

        moments, repaired = stated_moments(link["inertial"], colliders)
        body.moments = body.moments.plus(moments.placed(*frame))
        if repaired:
            self._repaired[name] = None
        with link.blamed():
            body.colliders += [Part(p.shape, *frame.then(Frame(p.position, p.rotation))) for p in colliders]

    def _weigh_shapes(self) -> None:
        """Take the masses from the shapes, for a file that gives none.

        A root that states a mass of zero is scenery, and stays so.
        """
        scenery = any(link.body == 0 and self._tags[name]["inertial"] for name, link in self.links.items())
        for name, link in self.links.items():
            if link.body or not scenery:
                tag, body = self._tags[name], self._bodies[link.body]
                if solids := self._geometries.colliders(tag) or self._geometries.visible_solids(tag):
                    body.moments = body.moments.plus(solid_moments(solids, DENSITY).placed(*link.frame))
                    self._guess = f"the links weigh what their shapes would at {DENSITY:g} kg/m³"

    def _masses(self) -> list[Mass]:
        """Return the mass of each body, guessed or repaired where need be so that all can be simulated."""
        if not any(body.moments.mass for body in self._bodies):
            self._weigh_shapes()
        masses = [Mass.of(body.moments) for body in self._bodies]
        if len(masses) > 1 and not any(mass.mass for mass in masses):
            self._guess = f"each moving link weighs {FALLBACK_MASS.mass:g} kg"
            return [masses[0], *[FALLBACK_MASS] * (len(masses) - 1)]
        for index, body in enumerate(self._bodies):
            if masses[index].mass and (repaired := with_minimum_inertia(masses[index], body.colliders)):
                masses[index] = repaired
                self._repaired[body.link.text("name")] = None
        return share_mass_with_massless(masses, [body.parent for body in self._bodies])

    def body_specs(self) -> list[BodySpec]:
        """Describe the bodies. The root is static if it is named "world" or has no mass."""
        colors = {
            link.body: visual.color[:3]
            for link in reversed(self.links.values())
            for visual in reversed(link.visuals)
            if visual.color is not None
        }
        specs = []
        for index, (body, mass) in enumerate(zip(self._bodies, self._masses(), strict=True)):
            name = body.link.text("name")
            is_ground = index == 0 and (name == "world" or not mass.mass)
            components: dict[str, Any] = {
                "name": name,
                "motion": "static" if is_ground else "dynamic",
                "position": body.frame.position,
                "rotation": body.frame.rotation,
                "mass": mass.mass or MIN_MASS,
                "center_of_mass": mass.center,
                "inertia": mass.inertia if mass.mass else FALLBACK_MASS.inertia * MIN_MASS,
                "color": colors.get(index),
            }
            specs.append(BodySpec(body.shape(), components))
        return specs

    def notes(self) -> list[str]:
        """List what had to be assumed or repaired, for one warning."""
        notes = [f"the file gives no masses, so {self._guess}"] if self._guess else []
        if self._repaired:
            notes.append(f"mended the impossible inertia of {_listed(list(self._repaired), 'link')}")
        if free := [name for name, joint in self.joints.items() if has_reversed_limits(joint)]:
            notes.append(f"ignored the limits of {_listed(free, 'joint')}, whose lower is above the upper")
        return notes


def _listed(names: list[str], noun: str) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return f"{noun}{'s' * (len(names) > 1)} {', '.join(map(quoted, names[:3]))}{more}"
