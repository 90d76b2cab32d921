"""Reads the constraints that the tree of joints does not make: equalities, and ropes between two sites."""

from typing import Any, NamedTuple

import numpy as np

from jostle.formats.mjcf.bodies import MjcfBody, MjcfJoint, Terms
from jostle.formats.mjcf.contacts import is_soft
from jostle.formats.mjcf.document import MjcfDocument, by_name, direction, name_of, padded, word
from jostle.formats.mjcf.forces import Forces, tendon_limits
from jostle.formats.mjcf.skeleton import Segment, Skeleton
from jostle.formats.robot import IDENTITY_FRAME, UNLIMITED, Frame, GearSpec
from jostle.formats.tags import Tag
from jostle.state.schema.rules import AXIS_NAMES
from jostle.state.storage.robots import Keyframe

_LOCKED = {"low": 0, "high": 0}


class Attachment(NamedTuple):
    """One end of a constraint, with its frame in the model's at the start."""

    segment: Segment
    frame: Frame


class Closure(NamedTuple):
    """A joint between two segments, with the keywords of the `Limit` on each of its axes."""

    name: str
    a: Attachment
    b: Attachment
    limits: dict[str, dict[str, Any]]


class Equalities:
    """Collects the `gears` and the `closures` of a model. Equalities of tendons go to `forces`."""

    def __init__(self, document: MjcfDocument, skeleton: Skeleton, forces: Forces, start: Keyframe) -> None:
        self._document, self._skeleton, self._forces = document, skeleton, forces
        self._frames = dict(zip(skeleton.segments, map(Frame, start.position, start.rotation), strict=True))
        self._bodies = by_name([(body.tag, body) for body in skeleton.mounts])
        self._sites = by_name([(site.tag, site) for body in skeleton.mounts for site in body.sites])
        self.gears: dict[int, GearSpec] = {}  # by follower
        self.closures: list[Closure] = []
        for tag in document.elements("equality") if document.is_enabled("equality", "constraint") else ():
            tag = document.with_defaults(tag, kind="equality")
            if word(tag, "active", ("true", "false")) == "false":
                continue
            if tag.kind in ("joint", "tendon"):
                self._add_relation(tag)
            elif tag.kind in ("connect", "weld"):
                self._add_closure(tag)
            if is_soft(tag):
                document.omissions.add("the softness of equalities", tag)
        for tag in document.elements("tendon"):
            if tag.kind == "spatial":
                self._add_rope(document.with_defaults(tag))

    def _add_relation(self, tag: Tag) -> None:
        """Add y − y₀ = a₀ + a₁ (x − x₀), where x and y are the positions of joints or lengths of tendons."""
        offset, ratio, *higher = padded(tag, "polycoef", (0, 1, 0, 0, 0)).tolist()
        sides = [self._terms(tag, name) for name in (f"{tag.kind}1", f"{tag.kind}2")[: 1 + _has_second(tag)]]
        if not all(sides):
            return self._document.omissions.add("equalities of spatial tendons", tag)
        if any(higher) and len(sides) > 1:
            self._document.omissions.add("the nonlinear terms in the polycoef of equalities", tag)
        terms = sides[0] + [(joint, -ratio * arm) for side in sides[1:] for joint, arm in side]
        length = offset + sum(arm * joint.reference for joint, arm in terms)
        follower, leader = terms[0][0].place, terms[-1][0].place
        if tag.kind == "joint" and follower != leader and follower not in self.gears:
            self.gears[follower] = GearSpec(follower, leader, ratio, length)
        else:
            self._forces.add(tag, terms, limits=(length, length))

    def _terms(self, tag: Tag, attribute: str) -> Terms:
        if tag.kind == "tendon":
            return self._document.referent(tag, attribute, self._forces.named_tendons) or []
        joint: MjcfJoint | None = self._forces.scalar_joint(tag, attribute)
        return [(joint, 1.0)] if joint else []

    def _on(self, body: MjcfBody, local: Frame = IDENTITY_FRAME) -> Attachment:
        segment, frame = self._skeleton.mounts[body]
        return Attachment(segment, self._frames[segment].then(frame).then(local))

    def _at_site(self, tag: Tag, attribute: str) -> Attachment | None:
        site = self._document.referent(tag, attribute, self._sites)
        return self._on(site.body, site.frame) if site else None

    def _add_closure(self, tag: Tag) -> None:
        """Add a <connect>, which holds two points together, or a <weld>, which holds two frames."""
        is_rigid = tag.kind == "weld" and tag.number("torquescale", 1) != 0
        limits = dict.fromkeys(AXIS_NAMES if is_rigid else AXIS_NAMES[:3], _LOCKED)
        if "site1" in tag.attributes:
            return self._close(tag, self._at_site(tag, "site1"), self._at_site(tag, "site2"), limits)
        first = self._document.referent(tag, "body1", self._bodies)
        second = (
            self._document.referent(tag, "body2", self._bodies) if _has_second(tag) else self._bodies["world"]
        )
        if first is None or second is None:
            return None
        anchor = tag.numbers("anchor", (0, 0, 0) if tag.kind == "weld" else None)
        # A connect has its anchor on the first body, and a weld on the second.
        at_anchor = self._on(
            second if tag.kind == "weld" else first, IDENTITY_FRAME._replace(position=anchor)
        )
        a, b = (self._on(body)._replace(frame=at_anchor.frame) for body in (first, second))
        pose = padded(tag, "relpose", (0, 1, 0, 0, 0, 0, 0))
        if pose[3:].any():  # It says where that frame is to be on the first body.
            a = self._on(first, Frame(pose[:3], np.roll(direction(tag, "relpose", pose[3:]), -1)))
        self._close(tag, a, b, limits)

    def _add_rope(self, tag: Tag) -> None:
        """Add the limits of a spatial tendon, if it runs straight from one site to another."""
        low, high = tendon_limits(self._document, tag)
        if (low, high) == UNLIMITED:
            return
        if [child.kind for child in tag.children] != ["site", "site"]:
            return self._document.omissions.add("the limits of spatial tendons that bend", tag)
        a, b = (self._at_site(child, "site") for child in tag.children)
        self._close(tag, a, b, {"x y z": {"low": low, "high": high}})

    def _close(self, tag: Tag, a: Attachment | None, b: Attachment | None, limits: dict[str, Any]) -> None:
        if a and b and a.segment is not b.segment:
            self.closures.append(Closure(name_of(tag), a, b, limits))


def _has_second(tag: Tag) -> bool:
    return any(name in tag.attributes for name in ("joint2", "tendon2", "body2"))
