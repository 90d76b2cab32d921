"""Translates a node's `motion` into the components of a body."""

import math
from typing import Any

import numpy as np

from jostle.checks import Floats
from jostle.constants import ALMOST_INFINITE_INERTIA
from jostle.formats.gltf.frames import NodeFrame
from jostle.formats.gltf.items import Item
from jostle.shapes.algebra import outer, rotate, rotate_tensor, transform


def motion_components(motion: Item, frame: NodeFrame, has_volume: bool) -> dict[str, Any]:
    """Read the velocities and the mass properties.

    The file gives them in the node's axes. The node's scale moves only the center of mass.
    """
    mirror = np.where(frame.stretch.diagonal() < 0, -1.0, 1.0)
    spin = motion["angularVelocity"].vector((0, 0, 0)) * mirror * mirror.prod()  # an axial vector
    components: dict[str, Any] = {
        "motion": "kinematic" if motion["isKinematic"].flag() else "dynamic",
        "velocity": rotate(frame.rotation, motion["linearVelocity"].vector((0, 0, 0)) * mirror),
        "angular_velocity": rotate(frame.rotation, spin),
        "gravity_scale": motion["gravityFactor"].number(1.0),
    }
    if motion["centerOfMass"]:
        components["center_of_mass"] = transform(frame.stretch, motion["centerOfMass"].vector((0, 0, 0)))
    if components["motion"] == "kinematic":
        return components
    mass = motion["mass"].number(1.0, low=0) or math.inf
    if motion["mass"] or not has_volume:
        components["mass"] = mass
    if motion["inertiaDiagonal"]:
        components["inertia"] = _inertia(motion, mirror)
    elif mass == math.inf or not has_volume:
        components["inertia"] = np.full(3, mass / 6)  # that of a cube of 1 m
    return components


def _inertia(motion: Item, mirror: Floats) -> Floats:
    """Build the inertia tensor from its principal moments and axes. In glTF, a moment of zero is infinite."""
    moments = motion["inertiaDiagonal"].vector((0, 0, 0), low=0)
    orientation = motion["inertiaOrientation"].quaternion()
    if not orientation[:3].any() or moments.min() == moments.max():
        return np.where(moments > 0, moments, np.inf)
    moments = np.where(moments > 0, moments, ALMOST_INFINITE_INERTIA * moments.max())
    return rotate_tensor(orientation, np.diag(moments)) * outer(mirror, mirror)
