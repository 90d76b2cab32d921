"""Reads a link's <contact> element, which is PyBullet's way to give it a material."""

from typing import Any

import numpy as np

from jostle.checks import Floats
from jostle.constants import MAX_COEFFICIENT, MIN_SIZE
from jostle.formats.tags import Tag
from jostle.shapes import Compound, Part
from jostle.shapes.algebra import dot
from jostle.shapes.surface import triangles

_READ = "lateral_friction", "restitution", "rolling_friction", "inertia_scaling"
# These values ask for what every contact does anyway: it is rigid, and it does not creep.
_ALWAYS_SO = {"contact_cfm": 0.0, "contact_erp": 1.0, "friction_anchor": None}


def setting(contact: Tag, kind: str, default: float = 0.0) -> float:
    """Read the value of a child of <contact>."""
    return contact[kind].amount("value", default)


def material(contact: Tag, colliders: list[Part], center_of_mass: Floats | None) -> dict[str, Any]:
    """Return the components that a <contact> gives a link's colliders.

    The colliders and the center of mass are in their body's frame. A static body has no center.
    """
    components: dict[str, Any] = {}
    if _is_given(contact, "lateral_friction"):
        # PyBullet multiplies the coefficients of two bodies, and its default is 0.5, as ours is.
        components |= {"friction": setting(contact, "lateral_friction"), "friction_combine": "multiply"}
    if _is_given(contact, "restitution"):
        components["restitution"] = setting(contact, "restitution")
    if center_of_mass is not None and (arm := setting(contact, "rolling_friction")):
        # PyBullet's is a length, torque ÷ load. Ours is that length ÷ the height of the center of mass.
        components["rolling_friction"] = min(
            arm / _rolling_radius(colliders, center_of_mass), MAX_COEFFICIENT
        )
    return components


def ignored_settings(contact: Tag, is_static: bool) -> list[str]:
    """List the children of a <contact> that would change the motion in PyBullet, and do not here."""
    rolling = setting(contact, "rolling_friction")
    harmless = _ALWAYS_SO | {"spinning_friction": 0.0 if is_static else rolling}  # Ours resists both alike.
    ignored = ["rolling_friction"] if is_static and rolling else []
    for child in contact.children:
        value = harmless.get(child.kind)
        if child.kind not in (*_READ, *harmless) or (
            value is not None and child.number("value", value) != value
        ):
            ignored.append(child.kind)
    return ignored


def _is_given(contact: Tag, kind: str) -> bool:
    return "value" in contact[kind].attributes


def _rolling_radius(colliders: list[Part], center_of_mass: Floats) -> float:
    """Estimate how high a body's center of mass is while it rolls on some of its colliders.

    The middle one of their three extents is the diameter of a ball, a wheel and a roller alike.
    """
    vertices = triangles(Compound(colliders)).vertices
    low, high = vertices.min(axis=0), vertices.max(axis=0)
    offset = (low + high) / 2 - center_of_mass
    return max(float(np.median(high - low) / 2 + np.sqrt(dot(offset, offset))), MIN_SIZE)
