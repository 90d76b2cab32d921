"""Reads what acts along the joints: limits, springs, fixed tendons and actuators.

An actuator, a spring and a tendon are all one thing here, a `Tendon`: an affine force on a sum of positions.
"""

import math
from collections import Counter
from functools import cached_property
from typing import Any, NamedTuple

from jostle.constants import MAX_IMPEDANCE, MAX_TENDON_TERMS
from jostle.formats.mjcf.bodies import MjcfJoint, Terms
from jostle.formats.mjcf.contacts import DEFAULT_SOLIMP, DEFAULT_SOLREF, is_soft
from jostle.formats.mjcf.document import MjcfDocument, by_name, limits_of, name_of, padded
from jostle.formats.mjcf.joint_inertias import JointInertias
from jostle.formats.mjcf.skeleton import Skeleton
from jostle.formats.mjcf.vocabulary import ACTUATOR_KINDS
from jostle.formats.robot import UNLIMITED, Tendon
from jostle.formats.tags import Tag

_JOINT_RESISTANCES = "stiffness", "damping", "springdamper", "armature", "frictionloss"
_PARAMETER_COUNT = 10  # in `gainprm` and `biasprm`


def _soft_limit(document: MjcfDocument, tag: Tag) -> dict[str, float]:
    """Convert `solreflimit` and `solimplimit` to the fields of an `Axis`."""
    time, ratio = padded(tag, "solreflimit", DEFAULT_SOLREF).tolist()
    at_contact, deep, width = padded(tag, "solimplimit", DEFAULT_SOLIMP)[:3].tolist()
    impedance = min(max(deep, 1 - MAX_IMPEDANCE), MAX_IMPEDANCE)
    if time > 0 and ratio > 0:
        time = max(time, 2 * document.timestep * document.is_enabled("refsafe"))
        stiffness, damping = 1 / time / time / ratio / ratio, 2 / time
    elif time <= 0 and ratio <= 0:  # These give the two directly.
        stiffness, damping = abs(time), abs(ratio)
    else:
        tag.fail("must have a solreflimit whose numbers are both positive, or neither")
    return {
        "limit_stiffness": stiffness / impedance / impedance,
        "limit_damping": damping / impedance,
        "limit_impedance": impedance,
        # Ours starts either at zero or at its full value, whichever is nearer to MuJoCo's.
        "limit_width": max(width, 0) if at_contact < impedance / 2 else 0.0,
    }


def _passive(document: MjcfDocument, tag: Tag, name: str) -> float:
    """Read a stiffness or a damping, unless the flags switch it off."""
    linear, *higher = padded(tag, name, (0, 0, 0)).tolist()
    if any(higher):
        document.omissions.add(f"the nonlinear terms of {name}", tag)
    return float(linear * document.is_enabled("passive", "spring" if name == "stiffness" else "damper"))


class _ActuatorLaw(NamedTuple):
    """An actuator of any kind, in the terms of <general>."""

    gain: tuple[float, ...] = (1.0,) + (0.0,) * (_PARAMETER_COUNT - 1)
    bias: tuple[float, ...] = (0.0,) * _PARAMETER_COUNT
    gaintype: str = "fixed"
    biastype: str = "none"
    dyntype: str = "none"

    def updated(self, tag: Tag) -> "_ActuatorLaw":
        """Apply an element or a default. A shorthand such as <position> replaces the types."""
        if tag.kind == "general":
            types = {name: tag.attributes.get(name, getattr(self, name)) for name in self._fields[2:]}
            gain, bias = padded(tag, "gainprm", self.gain), padded(tag, "biasprm", self.bias)
            return _ActuatorLaw(tuple(gain.tolist()), tuple(bias.tolist()), **types)
        if tag.kind == "position":
            kp, (constant, _, speed, *rest) = tag.amount("kp", self.gain[0]), self.bias
            # As in MuJoCo, a positive coefficient of the speed stands for a damping ratio.
            speed = -tag.amount("kv") if "kv" in tag.attributes else tag.number("dampratio", speed)
            dynamics = self.dyntype
            if "timeconst" in tag.attributes:
                dynamics = "filterexact" if tag.number("timeconst") else "none"
            return _ActuatorLaw(
                (kp, *self.gain[1:]), (constant, -kp, speed, *rest), "fixed", "affine", dynamics
            )
        if tag.kind == "velocity":
            kv = tag.amount("kv", self.gain[0])
            return _ActuatorLaw(
                (kv, *self.gain[1:]), (0, 0, -kv, *_ActuatorLaw().bias[3:]), "fixed", "affine"
            )
        return _ActuatorLaw((1.0, *self.gain[1:]), self.bias)


class Forces:
    """Collects the `tendons` of a model, and the names of its `actuators`."""

    def __init__(self, document: MjcfDocument, skeleton: Skeleton) -> None:
        self._document, self._skeleton, self._term_count = document, skeleton, 0
        joints = [joint for body in skeleton.mounts for joint in body.joints]
        self.named_joints = by_name([(joint.tag, joint) for joint in joints])
        self.tendons: list[Tendon] = []
        for joint in joints:
            self._add_joint(joint)
        tags = [document.with_defaults(tag) for tag in document.elements("tendon")]
        self._tendon_tags = by_name([(tag, tag) for tag in tags])
        self.named_tendons = by_name(
            [(tag, self._read_tendon(tag)) for tag in tags]
        )  # a spatial one is empty
        actuators = document.elements("actuator")
        by_name([(tag, tag) for tag in actuators])
        self.actuators = [name_of(tag) for tag in actuators]
        for number, tag in enumerate(actuators):
            if not self._add_actuator(number, tag):
                # It does nothing, but its control needs a place to be kept.
                idle = [(joint, 0.0) for joint in self._scalar_joints[:1]]
                self.add(tag, idle, actuator=number)
        self._cap_joints()

    def add(self, tag: Tag, terms: Terms, **fields: Any) -> None:
        """Add a tendon, in which a joint that is listed twice has the sum of its coefficients."""
        self._term_count += len(terms)
        if self._term_count > MAX_TENDON_TERMS:
            tag.fail(f"takes the model's tendons and actuators beyond {MAX_TENDON_TERMS} joints in all")
        summed: dict[int, float] = {}
        for joint, coefficient in terms:
            summed[joint.place] = summed.get(joint.place, 0.0) + coefficient
        if summed:
            self.tendons.append(Tendon(list(summed.items()), **fields))

    def joint_laws(self, joint: MjcfJoint) -> dict[str, Any]:
        """Return the fields of a `MovingJoint` for a joint's limits, damping, friction and armature."""
        document, tag, fields, limits = self._document, joint.tag, {}, None
        if armature := tag.amount("armature", 0):
            fields["armature"] = armature
        if joint.limits != UNLIMITED and document.is_enabled("limit", "constraint"):
            margin, (low, high) = tag.number("margin", 0), joint.limits  # A limit acts from its margin on.
            limits = 0.0 if joint.kind == "ball" else low + margin, high - margin
            fields |= _soft_limit(document, tag) | {"limit_inertia": self._inertias.of_joint(joint)}
        stiffness, drag = self._spring_and_damper(joint)
        spring = stiffness if joint.kind == "ball" else 0.0  # That of a hinge or a slide is a tendon.
        friction = tag.amount("frictionloss", 0) * document.is_enabled("frictionloss", "constraint")
        return {"limits": limits, "drag": drag, "friction": friction, "spring": spring, "axis_fields": fields}

    def _spring_and_damper(self, joint: MjcfJoint) -> tuple[float, float]:
        """Return a joint's stiffness and damping. `springdamper` gives them as a time and a damping ratio."""
        document, (time, ratio) = self._document, padded(joint.tag, "springdamper", (0, 0)).tolist()
        if time <= 0 or ratio <= 0:
            return _passive(document, joint.tag, "stiffness"), _passive(document, joint.tag, "damping")
        inertia = self._inertias.of_joint(joint) * document.is_enabled("passive")
        stiffness, damping = inertia / time / time / ratio / ratio, 2 * inertia / time
        return stiffness * document.is_enabled("spring"), damping * document.is_enabled("damper")

    def _add_joint(self, joint: MjcfJoint) -> None:
        tag = joint.tag
        if joint.is_scalar and (stiffness := self._spring_and_damper(joint)[0]):
            self.add(tag, [(joint, 1.0)], bias=(stiffness * _spring_position(joint), -stiffness, 0.0))
        for name in _JOINT_RESISTANCES if joint.kind == "free" else ():
            if padded(tag, name, (0, 0, 0)).any():
                self._document.omissions.add(f"the {name} of free joints", tag)

    def _read_tendon(self, tag: Tag) -> Terms:
        """Add the spring, the damper and the limits of a fixed tendon, and return its terms."""
        document, terms = self._document, []
        stiffness, damping = (_passive(document, tag, name) for name in ("stiffness", "damping"))
        if tag.kind != "fixed":
            if stiffness or damping:
                document.omissions.add("the springs and dampers of spatial tendons", tag)
            return []
        for child in tag.all("joint"):
            if joint := self.scalar_joint(child, "joint"):
                terms.append((joint, child.number("coef")))
        rest = tag.numbers("springlength", (-1,), (1, 2))
        if stiffness and rest.min() < rest.max():
            document.omissions.add("the dead band in the springlength of tendons", tag)
        length = float(rest.mean())
        if (rest == -1).all():
            length = sum(coefficient * _spring_position(joint) for joint, coefficient in terms)
        low, high = tendon_limits(document, tag)
        if stiffness or damping or (low, high) != UNLIMITED:
            self.add(tag, terms, bias=(stiffness * length, -stiffness, -damping), limits=(low, high))
        return terms

    def scalar_joint(self, tag: Tag, attribute: str) -> MjcfJoint | None:
        """Return the hinge or the slide that an attribute names."""
        joint = self._document.referent(tag, attribute, self.named_joints)
        if joint and not joint.is_scalar:
            tag.fail(f"must have a hinge or a slide as {attribute}")
        return joint

    def _add_actuator(self, number: int, element: Tag) -> bool:
        """Add an actuator, and say whether that could be done. Else the omissions tell why not."""
        document, omissions = self._document, self._document.omissions
        if element.kind not in ACTUATOR_KINDS or not document.is_enabled("actuation"):
            return False
        tag, law = document.with_defaults(element, kind="general"), _ActuatorLaw()
        for layer in document.layers(element, "general"):
            law = law.updated(layer)
        terms, span = self._transmission(tag)
        is_filter = law.dyntype in ("filter", "filterexact")
        if is_filter:
            omissions.add("the filter dynamics (dyntype, timeconst) of actuators, which respond at once", tag)
        understood = {"gaintype": law.gaintype == "fixed", "biastype": law.biastype in ("none", "affine")}
        understood["dyntype"] = is_filter or law.dyntype == "none"
        if law.gaintype == "affine" and not any(law.gain[1:3]):
            understood["gaintype"] = True
        for name in (name for name, holds in understood.items() if not holds):
            omissions.add(f"actuators with the {name} {getattr(law, name)}", tag)
        if not terms or not all(understood.values()):
            return False
        gear = float(padded(tag, "gear", (1, 0, 0, 0, 0, 0))[0])
        terms = [(joint, gear * coefficient) for joint, coefficient in terms]
        bias = list(law.bias[:3]) if law.biastype == "affine" else [0.0] * 3
        if bias[2] > 0 and law.gain[0] == -bias[1]:
            bias[2] *= -2 * math.sqrt(max(law.gain[0], 0) * self._inertias.of_tendon(terms))
        if element.kind == "position" and (share := tag.amount("inheritrange", 0)):
            if span == UNLIMITED:
                tag.fail("has inheritrange, but its joint or tendon has no range")
            middle, half = (span[0] + span[1]) / 2, (span[1] - span[0]) / 2 * share
            tag.attributes["ctrlrange"] = f"{middle - half!r} {middle + half!r}"
        controls = (
            limits_of(tag, "ctrllimited", "ctrlrange") if document.is_enabled("clampctrl") else UNLIMITED
        )
        ranges = {"control_range": controls, "force_range": limits_of(tag, "forcelimited", "forcerange")}
        self.add(tag, terms, actuator=number, gain=law.gain[0], bias=bias, **ranges)
        return True

    def _transmission(self, tag: Tag) -> tuple[Terms, tuple[float, float]]:
        """Return what an actuator drives, which is nothing if jostle cannot, and the range of that."""
        document = self._document
        if name := next((name for name in ("joint", "jointinparent") if name in tag.attributes), None):
            joint = document.referent(tag, name, self.named_joints)
            if joint and joint.is_scalar:
                return [(joint, 1.0)], joint.limits
            document.omissions.add("actuators on ball and free joints", tag)
        elif "tendon" in tag.attributes:
            if terms := document.referent(tag, "tendon", self.named_tendons):
                return terms, limits_of(self._tendon_tags[tag.text("tendon")], "limited", "range")
            document.omissions.add("actuators on spatial tendons", tag)
        elif not {"site", "body", "cranksite"} & tag.attributes.keys():  # which the vocabulary has named
            tag.fail("needs a joint or a tendon to act on")
        return [], UNLIMITED

    @cached_property
    def _inertias(self) -> JointInertias:
        return JointInertias(self._skeleton)

    @cached_property
    def _scalar_joints(self) -> list[MjcfJoint]:
        return [joint for joint in self._skeleton.joints if joint.is_scalar]

    def _cap_joints(self) -> None:
        """Fold each joint's `actuatorfrcrange` into the range of its actuator, if it has only one."""
        driving = [(i, tendon) for i, tendon in enumerate(self.tendons) if tendon.actuator >= 0]
        counts = Counter(place for _, tendon in driving for place, arm in tendon.terms if arm)
        for i, tendon in driving:
            for place, arm in tendon.terms:
                tag = self._skeleton.joints[place].tag
                cap = limits_of(tag, "actuatorfrclimited", "actuatorfrcrange")
                if cap == UNLIMITED or not arm:
                    continue
                if counts[place] > 1 or len(tendon.terms) > 1:
                    self._document.omissions.add("the actuatorfrcrange of joints that share actuators", tag)
                else:
                    least, most = sorted(end / arm for end in cap)
                    low, high = (min(max(end, least), most) for end in tendon.force_range)
                    self.tendons[i] = tendon._replace(force_range=(low, high))


def tendon_limits(document: MjcfDocument, tag: Tag) -> tuple[float, float]:
    """Read the range that a tendon's length is kept in, less its margin."""
    low, high = limits_of(tag, "limited", "range")
    if (low, high) == UNLIMITED or not document.is_enabled("limit", "constraint"):
        return UNLIMITED
    if is_soft(tag, "limit"):
        document.omissions.add("the softness of tendons' limits", tag)
    margin = min(tag.number("margin", 0), (high - low) / 2)
    return low + margin, max(low + margin, high - margin)


def _spring_position(joint: MjcfJoint) -> float:
    return joint.tag.number("springref", 0) * joint.unit
