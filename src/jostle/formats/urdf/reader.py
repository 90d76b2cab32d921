"""Turns the links of a URDF file into bodies. Links with fixed joints between them become one body."""

import os
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jostle.checks import Floats
from jostle.constants import DENSITY, MIN_MASS
from jostle.formats.inertia import Mass
from jostle.formats.robot import IDENTITY_FRAME, Frame, LinkSpec, RobotSpec
from jostle.formats.scene import BodySpec
from jostle.formats.tags import Tag, quoted
from jostle.formats.urdf.contact import ignored_settings, material, setting
from jostle.formats.urdf.document import UrdfDocument, open_urdf
from jostle.formats.urdf.geometry import UrdfShapes
from jostle.formats.urdf.inertia import (
    FALLBACK_MASS,
    is_placeholder,
    share_mass_with_massless,
    solid_moments,
    spread_evenly,
    stated_moments,
    with_minimum_inertia,
)
from jostle.formats.urdf.joints import (
    JOINT_TYPES,
    depth_first_links,
    end_of,
    joint_spec,
    mimics,
    named,
    stated_limits,
    type_of,
)
from jostle.shapes import Compound, Mesh, Part, Shape
from jostle.shapes.moments import NO_MOMENTS, Moments


def read_urdf(path: str | os.PathLike[str]) -> RobotSpec:
    """Read the robot in a URDF file. One warning tells of all that had to be repaired or assumed."""
    document = open_urdf(Path(path))
    reader = _UrdfReader(document, Path(path))
    spec = RobotSpec(document.robot.attributes.get("name", ""), reader.body_specs(), [], reader.links, {})
    followers = mimics(reader.joints)
    for name, joint in reader.joints.items():
        if kind := JOINT_TYPES[type_of(joint)]:
            child, parent = (spec.links[end_of(joint, end)].body for end in ("child", "parent"))
            spec.joints.append(joint_spec(joint, kind, child, parent, followers.get(name), document.version))
        else:
            spec.jointless[name] = type_of(joint)
    if notes := reader.notes():
        warnings.warn(f"{path}: {'; '.join(notes)}", stacklevel=3)
    return spec


@dataclass
class _MergedLinks:
    """A link together with all those that are fixed to it, which make one body."""

    link: Tag
    frame: Frame  # in the root's
    parent: int
    colliders: dict[str, list[Part]] = field(default_factory=dict)  # by link, in the body's frame
    part_count: int = 0
    moments: Moments = NO_MOMENTS

    def parts(self) -> list[Part]:
        return [part for parts in self.colliders.values() for part in parts]

    def shape(self, materials: dict[str, dict[str, Any]]) -> Shape | None:
        """Make one shape of the colliders. Each link's parts override the components in its material."""
        parts = self.parts()
        if len(parts) == 1 and not parts[0].position.any() and not parts[0].rotation[:3].any():
            return parts[0].shape
        with self.link.blamed():
            parts = [
                Part(part.shape, part.position, part.rotation, **materials[name]) if materials[name] else part
                for name, own in self.colliders.items()
                for part in own
            ]
            return Compound(parts) if parts else None


class _UrdfReader:
    """Merges links across fixed joints, and settles the masses."""

    def __init__(self, document: UrdfDocument, path: Path) -> None:
        self._document = document
        self._tags, self.joints = named(document.robot, "link"), named(document.robot, "joint")
        self._geometries = UrdfShapes(document.robot, path)
        self._ignored: set[str] = set()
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
        parts = range(body.part_count, body.part_count + len(colliders))
        self.links[name] = LinkSpec(index, frame, self._geometries.visuals(link), parts)

        scaling = setting(link["contact"], "inertia_scaling") or 1.0
        moments, repaired = stated_moments(link["inertial"], colliders, scaling)
        # In a robot a large inertia may stand for a geared motor's, but a lone object has no such excuse.
        if (
            len(self._tags) == 1
            and is_placeholder(stated := Mass.of(moments), colliders)
            and is_placeholder(stated, colliders + self._geometries.visible_solids(link))
        ):
            moments, repaired = spread_evenly(stated.mass, stated.center, colliders, scaling), True
        body.moments = body.moments.plus(moments.placed(*frame))
        if repaired:
            self._repaired[name] = None
        if colliders:
            with link.blamed():
                placed = [Part(p.shape, *frame.then(Frame(p.position, p.rotation))) for p in colliders]
            body.colliders[name], body.part_count = placed, parts.stop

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
            if masses[index].mass and (repaired := with_minimum_inertia(masses[index], body.parts())):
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
            shape, shared = self._shape_and_material(body, None if is_ground else mass.center)
            specs.append(BodySpec(shape, components | shared))
        return specs

    def _shape_and_material(
        self, body: _MergedLinks, center: Floats | None
    ) -> tuple[Shape | None, dict[str, Any]]:
        """Give a body the material that all its links agree on, and their parts the rest."""
        materials = {}
        for name, colliders in body.colliders.items():
            contact = self._tags[name]["contact"]
            materials[name] = material(contact, colliders, center)
            self._ignored.update(ignored_settings(contact, is_static=center is None))
        first = next(iter(materials.values()), {})
        shared = {
            key: first[key] for key in first if all(own.get(key) == first[key] for own in materials.values())
        }
        shape = body.shape({name: dict(own.items() - shared.items()) for name, own in materials.items()})
        if isinstance(shape, Mesh):  # Its contacts name faces, not parts.
            (name,) = body.colliders
            self.links[name] = self.links[name]._replace(parts=range(len(shape.faces)))
        return shape, shared

    def notes(self) -> list[str]:
        """List what had to be assumed or repaired, for one warning."""
        notes = [f"the file gives no masses, so {self._guess}"] if self._guess else []
        if self._repaired:
            notes.append(f"mended the impossible inertia of {_listed(list(self._repaired), 'link')}")
        limits = {name: stated_limits(joint, self._document.version) for name, joint in self.joints.items()}
        if free := [name for name, (low, high) in limits.items() if low > high]:
            notes.append(f"ignored the limits of {_listed(free, 'joint')}, whose lower is above the upper")
        if self._ignored:
            notes.append(f"ignored {', '.join(f'<{kind}>' for kind in sorted(self._ignored))} in <contact>")
        collisions = (tag for link in self._tags.values() for tag in link.all("collision"))
        if any("group" in tag.attributes or "mask" in tag.attributes for tag in collisions):
            notes.append("ignored the group and mask of <collision>; set the body's layer and mask instead")
        if empty := [path.name for path in self._geometries.meshes.empty]:
            notes.append(f"took a point for {_listed(empty, 'file')}, in which no vertex is a number")
        if slips := self._document.slips:
            notes.append(
                f"read {slips[0]}" + (f", and mended {len(slips) - 1} more such slips" if slips[1:] else "")
            )
        return notes


def _listed(names: list[str], noun: str) -> str:
    more = f" and {len(names) - 3} more" if len(names) > 3 else ""
    return f"{noun}{'s' * (len(names) > 1)} {', '.join(map(quoted, names[:3]))}{more}"
