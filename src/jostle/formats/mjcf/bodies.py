"""Reads the tree of <body> elements with their joints, geoms and sites, and settles their masses."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.constants import INERTIA_ROUNDING
from jostle.formats.inertia import principal_axes
from jostle.formats.mjcf.document import MjcfDocument, direction, limits_of, word
from jostle.formats.mjcf.geoms import Assets, Geom, placement
from jostle.formats.robot import IDENTITY_FRAME, Frame
from jostle.formats.tags import Tag
from jostle.shapes.algebra import outer, rotate
from jostle.shapes.moments import NO_MOMENTS, Moments

_NO_OFFSET = np.zeros(3)


@dataclass(eq=False)
class MjcfJoint:
    """A <joint> with its defaults. Its anchor and axis are in its body's frame, and its angles in rad."""

    tag: Tag
    kind: str  # "hinge", "slide", "ball" or "free"
    anchor: Floats
    axis: Floats
    unit: float  # rad or m for each unit of the file
    place: int = -1  # in `RobotSpec.joints`

    @property
    def reference(self) -> float:
        """Its position while the bodies stand as the file has them."""
        return self.tag.number("ref", 0) * self.unit

    @property
    def limits(self) -> tuple[float, float]:
        low, high = limits_of(self.tag, "limited", "range")
        return low * self.unit, high * self.unit

    @property
    def is_scalar(self) -> bool:
        return self.kind in ("hinge", "slide")


Terms = list[tuple[MjcfJoint, float]]  # of a sum of joints' positions, each with its coefficient


class Site(NamedTuple):
    """A named frame on a <body>."""

    tag: Tag
    body: MjcfBody
    frame: Frame


@dataclass(eq=False)
class MjcfBody:
    """A <body>, or the world."""

    tag: Tag
    parent: MjcfBody | None
    frame: Frame  # in its parent's
    joints: list[MjcfJoint] = field(default_factory=list)
    geoms: list[Geom] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)
    inertial: tuple[Tag, Frame] | None = None
    moments: Moments = NO_MOMENTS  # in its own frame

    @property
    def is_mocap(self) -> bool:
        return word(self.tag, "mocap", ("false", "true")) == "true"


def read_bodies(document: MjcfDocument) -> list[MjcfBody]:
    """List the world and then the bodies, depth first, which is MuJoCo's order."""
    world = MjcfBody(Tag("worldbody", {"name": "world"}, document.root.file, 1, None), None, IDENTITY_FRAME)
    reader = _BodyReader(document, world)
    for tag in document.root.all("worldbody"):
        reader.fill(world, tag, IDENTITY_FRAME, "main")
    for body in reader.bodies:
        _check_joints(body)
    _weigh(document, reader.bodies[1:])
    return reader.bodies


class _BodyReader:
    def __init__(self, document: MjcfDocument, world: MjcfBody) -> None:
        self._document, self._assets, self.bodies = document, Assets(document), [world]

    def fill(self, body: MjcfBody, container: Tag, frame: Frame, inherited: str) -> None:
        """Add the contents of a <body> or of a <frame>, which stands at `frame` in `body`."""
        document = self._document
        for tag in container.children:
            if tag.kind in ("body", "frame"):
                inner = frame.then(document.frame(tag))
                childclass = tag.attributes.get("childclass", tag.attributes.get("class", inherited))
                if tag.kind == "frame":
                    self.fill(body, tag, inner, childclass)
                else:
                    self.bodies.append(child := MjcfBody(tag, body, inner))
                    self.fill(child, tag, IDENTITY_FRAME, childclass)
            elif tag.kind == "geom":
                body.geoms.append(Geom.read(document.with_defaults(tag, inherited), frame, self._assets))
            elif tag.kind == "site":
                site = document.with_defaults(tag, inherited)
                body.sites.append(Site(site, body, frame.then(placement(document, site))))
            elif tag.kind == "inertial":
                body.inertial = tag, frame.then(document.frame(tag))
            elif tag.kind == "freejoint":  # It takes no defaults.
                body.joints.append(MjcfJoint(tag, "free", _NO_OFFSET, _NO_OFFSET, 1.0))
            elif tag.kind == "joint":
                body.joints.append(self._joint(document.with_defaults(tag, inherited), frame))

    def _joint(self, tag: Tag, frame: Frame) -> MjcfJoint:
        kind = word(tag, "type", ("hinge", "slide", "ball", "free"))
        axis = tag.numbers("axis", (0, 0, 1)) if kind in ("hinge", "slide") else np.array([0.0, 0.0, 1.0])
        anchor = frame.position + rotate(frame.rotation, tag.numbers("pos", (0, 0, 0)))
        unit = 1.0 if kind == "slide" else self._document.radians
        return MjcfJoint(tag, kind, anchor, rotate(frame.rotation, direction(tag, "axis", axis)), unit)


def _check_joints(body: MjcfBody) -> None:
    """Refuse the joints that MuJoCo refuses."""
    is_top = body.parent is not None and body.parent.parent is None
    if body.is_mocap and (body.joints or not is_top):
        body.tag.fail("is a mocap body, so it must be a child of the world, and have no joint")
    for joint in body.joints:
        if body.parent is None:
            joint.tag.fail("cannot be in the world body, which does not move")
        if joint.kind == "free" and (len(body.joints) > 1 or not is_top):
            joint.tag.fail("is free, so it must be the only joint of a child of the world")


def _weigh(document: MjcfDocument, bodies: list[MjcfBody]) -> None:
    """Give each body its moments, as the <compiler> says."""
    compiler = document.compiler
    from_geoms = word(compiler, "inertiafromgeom", ("auto", "true", "false"))
    first, last = compiler.numbers("inertiagrouprange", (0, 5), (2,)).tolist()
    for body in bodies:
        if from_geoms == "true" or (from_geoms == "auto" and body.inertial is None):
            for geom in body.geoms:
                if first <= geom.tag.number("group", 0) <= last:
                    body.moments = body.moments.plus(geom.moments())
        if body.moments.mass:
            center = body.moments.first / body.moments.mass
            spread = body.moments.placed(-center).second
            inertia = spread.trace() * np.eye(3) - spread
            body.moments = _bounded(compiler, body.tag, body.moments.mass, inertia).placed(center)
        elif body.inertial is not None:
            tag, frame = body.inertial
            body.moments = _bounded(compiler, tag, tag.amount("mass"), _stated_inertia(tag)).placed(*frame)
        else:
            body.moments = _bounded(compiler, body.tag, 0.0, np.zeros((3, 3)))
    wanted, total = compiler.number("settotalmass", -1), sum(body.moments.mass for body in bodies)
    for body in bodies if wanted > 0 and total else ():
        body.moments = NO_MOMENTS.plus(body.moments, wanted / total)


def _stated_inertia(tag: Tag) -> Floats:
    if "fullinertia" not in tag.attributes:
        return np.diag(tag.numbers("diaginertia", (0, 0, 0)))
    xx, yy, zz, xy, xz, yz = tag.numbers("fullinertia", counts=(6,)).tolist()
    return np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])


def _bounded(compiler: Tag, tag: Tag, mass: float, inertia: Floats) -> Moments:
    """Apply the compiler's bounds to a mass and an inertia, and return their moments about their center."""
    moments, axes = principal_axes(inertia)
    if moments.min() < -INERTIA_ROUNDING * moments.max():
        tag.fail("has a negative moment of inertia")
    moments = np.maximum(moments, compiler.amount("boundinertia", 0))
    if 2 * moments.max() > moments.sum() * (1 + INERTIA_ROUNDING):
        if word(compiler, "balanceinertia", ("false", "true")) == "false":
            tag.fail("has an inertia that no solid has; correct it, or set the compiler's balanceinertia")
        moments = np.full(3, moments.mean())
    spread = ((moments.sum() / 2 - moments)[:, None, None] * outer(axes.T, axes.T)).sum(axis=0)
    return Moments(max(mass, compiler.amount("boundmass", 0)), _NO_OFFSET, spread)
