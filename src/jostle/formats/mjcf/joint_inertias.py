"""The inertia that each joint has to move in a model's first pose, by which MuJoCo scales some of its gains.

Twists and inertias are spatial, with the angular part first, and are all taken about the model's origin.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from jostle.checks import Floats
from jostle.constants import MAX_TENDON_TERMS, MIN_INERTIA
from jostle.formats.mjcf.bodies import MjcfJoint, Terms
from jostle.formats.mjcf.skeleton import Segment, Skeleton
from jostle.formats.robot import IDENTITY_FRAME, Frame
from jostle.shapes.algebra import cross, outer, rotate
from jostle.shapes.moments import Moments


class _Freedom(NamedTuple):
    """One degree of freedom, as the articulated-body algorithm leaves it."""

    twist: Floats  # S
    pivot: float  # D = Sᵀ I S + armature, where I is the articulated inertia of all that it carries
    passed_on: Floats  # I S / D


class JointInertias:
    """Factors the mass matrix M by the inward pass of the articulated-body algorithm."""

    def __init__(self, skeleton: Skeleton) -> None:
        frames: dict[Segment | None, Frame] = {None: IDENTITY_FRAME}
        for segment in skeleton.segments:
            frames[segment] = frames[segment.parent].then(segment.frame)
        self._rows = {segment: row for row, segment in enumerate(skeleton.segments)}
        self._segments = {segment.joint: segment for segment in skeleton.segments if segment.joint}
        self._freedoms: dict[Segment, list[_Freedom]] = {segment: [] for segment in skeleton.segments}
        self._work = 0
        inertias = {segment: np.zeros((6, 6)) for segment in frames}
        for joint, segment in reversed(self._segments.items()):
            inertia, armature = inertias[segment], joint.tag.amount("armature", 0)
            for body in segment.members:
                frame = frames[segment].then(skeleton.mounts[body].frame)
                inertia += _spatial(body.moments.placed(*frame))
            for twist in _twists(joint, frames[segment]):
                momentum = (inertia * twist).sum(axis=1)  # not by BLAS, whose bits depend on the CPU
                pivot = max((twist * momentum).sum() + armature, MIN_INERTIA)
                self._freedoms[segment].append(_Freedom(twist, pivot, momentum / pivot))
                inertia -= outer(momentum, momentum) / pivot
            inertias[segment.parent] += inertia

    def of_joint(self, joint: MjcfJoint) -> float:
        """Return a joint's inertia while the others are free. A ball takes the harmonic mean of three."""
        axes = range(len(self._freedoms[self._segments[joint]]))
        return float(len(axes) / np.sum([self._inverse({(joint, axis): 1.0}) for axis in axes]))

    def of_tendon(self, terms: Terms) -> float:
        """Return the inertia of a sum of joints' positions, or zero if that sum cannot change."""
        efforts: dict[tuple[MjcfJoint, int], float] = defaultdict(float)
        for joint, coefficient in terms:
            efforts[joint, 0] += coefficient
        return 1 / (self._inverse(efforts) or math.inf)

    def _inverse(self, efforts: dict[tuple[MjcfJoint, int], float]) -> float:
        """Return τᵀ M⁻¹ τ, which is Σ u² / D, where u is the part of the efforts τ that reaches a pivot."""
        wrenches: dict[Segment, Floats] = {}
        for joint, _ in efforts:
            segment: Segment | None = self._segments[joint]
            while segment and segment.joint and segment not in wrenches:
                wrenches[segment], segment, self._work = np.zeros(6), segment.parent, self._work + 1
            if self._work > MAX_TENDON_TERMS:
                joint.tag.fail("lies too deep in a tree that has so many limits and servos")
        total = 0.0
        for segment in sorted(wrenches, key=self._rows.__getitem__, reverse=True):
            for axis, (twist, pivot, passed_on) in enumerate(self._freedoms[segment]):
                left = efforts.get((segment.joint, axis), 0.0) - float((twist * wrenches[segment]).sum())  # type: ignore[arg-type]
                total += left * left / pivot
                wrenches[segment] += passed_on * left
            if segment.parent in wrenches:
                wrenches[segment.parent] += wrenches[segment]
        return float(total)


def _twists(joint: MjcfJoint, frame: Frame) -> Floats:
    """Return the motion of each of a joint's degrees of freedom at unit speed."""
    if joint.kind == "free":
        return np.eye(6)
    axes = rotate(frame.rotation, np.eye(3) if joint.kind == "ball" else joint.axis[None])
    if joint.kind == "slide":
        return np.hstack([0 * axes, axes])
    return np.hstack([axes, cross(frame.position + rotate(frame.rotation, joint.anchor), axes)])


def _spatial(moments: Moments) -> Floats:
    """Return the 6 × 6 inertia that has these moments."""
    mass, first, second = moments
    skew = cross(np.eye(3), first)
    return np.block([[second.trace() * np.eye(3) - second, skew], [skew.T, mass * np.eye(3)]])
