"""The elements and attributes of MJCF that the reader follows, or that cannot change the motion.

Everything else in a file goes into the warning, so a feature that MuJoCo gains later is named there too.
"""

from jostle.formats.tags import Tag, quoted

ACTUATOR_KINDS = ("general", "motor", "position", "velocity")
GENERATORS = ("attach", "composite", "flexcomp", "replicate")  # They make bodies, to which others may refer.

_PLACEMENT = "pos quat axisangle euler xyaxes zaxis"
_LIMIT = "limited range margin solreflimit solimplimit solreffriction solimpfriction"
_TOUCHING = "condim friction solref solimp margin gap"
_TENDON_WORDS = f"{_LIMIT} stiffness damping springlength width"
_EQUALITY = "active solref solimp"
_ACTUATOR = (
    "joint jointinparent tendon gear ctrllimited ctrlrange forcelimited forcerange lengthrange "
    "actlimited actrange actearly dyntype dynprm gaintype gainprm biastype biasprm"
)
# By element, or by parent and element where one word has two meanings. Any may have the `_COMMON` ones.
_ATTRIBUTES = {
    "mujoco": "model",
    "compiler": (
        "angle eulerseq autolimits coordinate inertiafromgeom inertiagrouprange settotalmass boundmass "
        "boundinertia balanceinertia meshdir assetdir texturedir strippath discardvisual fusestatic "
        "usethread saveinertial"
    ),
    "option": (  # jostle has its own solver, which ignores how MuJoCo's is set up.
        "timestep gravity magnetic wind integrator solver cone jacobian impratio iterations tolerance "
        "ls_iterations ls_tolerance noslip_iterations noslip_tolerance ccd_iterations ccd_tolerance "
        "mpr_iterations mpr_tolerance sdf_iterations sdf_initpoints apirate"
    ),
    "flag": (
        "constraint equality frictionloss limit contact passive spring damper gravity clampctrl filterparent "
        "actuation refsafe warmstart sensor midphase eulerdamp autoreset nativeccd island energy fwdinv "
        "invdiscrete multiccd sleep"
    ),
    **dict.fromkeys(["default", "asset", "worldbody", "contact", "equality", "actuator", "keyframe"], ""),
    "mesh": "file content_type vertex face normal texcoord scale refpos refquat inertia smoothnormal",
    "hfield": "file content_type nrow ncol elevation size",
    "body": f"{_PLACEMENT} childclass mocap gravcomp sleep",
    "frame": f"{_PLACEMENT} childclass",
    "inertial": f"{_PLACEMENT} mass diaginertia fullinertia",
    "freejoint": "",
    "joint": (
        f"type pos axis {_LIMIT} ref springref stiffness damping armature frictionloss actuatorfrclimited "
        "actuatorfrcrange springdamper"
    ),
    "geom": (
        f"{_PLACEMENT} {_TOUCHING} type size fromto mesh hfield fitscale mass density contype conaffinity "
        "priority solmix fluidshape fluidcoef"
    ),
    "site": f"{_PLACEMENT} type size fromto",
    "pair": f"{_TOUCHING} geom1 geom2",
    "exclude": "body1 body2",
    "tendon": "",
    "default tendon": _TENDON_WORDS,
    "fixed": _TENDON_WORDS,
    "fixed joint": "joint coef",
    "spatial": _TENDON_WORDS,
    "spatial site": "site",
    "spatial geom": "geom sidesite",
    "pulley": "divisor",
    "default equality": _EQUALITY,
    "connect": f"{_EQUALITY} body1 body2 site1 site2 anchor",
    "weld": f"{_EQUALITY} body1 body2 site1 site2 anchor relpose torquescale",
    "equality joint": f"{_EQUALITY} joint1 joint2 polycoef",
    "equality tendon": f"{_EQUALITY} tendon1 tendon2 polycoef",
    **dict.fromkeys(["general", "motor"], _ACTUATOR),
    "position": f"{_ACTUATOR} kp kv dampratio timeconst inheritrange",
    "velocity": f"{_ACTUATOR} kv",
    "key": "time qpos qvel act ctrl mpos mquat",
}
_COMMON = "name class group user material rgba"
_KNOWN = {kind: frozenset(f"{names} {_COMMON}".split()) for kind, names in _ATTRIBUTES.items()}
_WITHOUT_EFFECT = frozenset(
    "visual statistic size custom sensor camera light texture material skin lengthrange extension".split()  # noqa: SIM905
)
_SWITCHED_OFF = frozenset({"false", "disable", "none"})


class Omissions:
    """Collects what a file asks for and jostle does not do, each thing with its first place."""

    def __init__(self) -> None:
        self._places: dict[str, tuple[Tag, int]] = {}

    def add(self, what: str, tag: Tag) -> None:
        first, count = self._places.get(what, (tag, 0))
        self._places[what] = first, count + 1

    def add_unknown(self, parent: Tag) -> None:
        """Add the elements and attributes in `parent` that are not in the vocabulary."""
        for tag in parent.children:
            known = _KNOWN.get(f"{parent.kind} {tag.kind}", _KNOWN.get(tag.kind))
            if known is None:
                if tag.kind not in _WITHOUT_EFFECT:
                    self.add(f"<{tag.kind}>", tag)
                continue
            for name, text in tag.attributes.items():
                if name not in known and text not in _SWITCHED_OFF and text.strip("0. "):
                    self.add(f"the {name} of <{tag.kind}>", tag)
            self.add_unknown(tag)

    def listed(self) -> list[str]:
        return [f"{what} ({_place(*place)})" for what, place in self._places.items()]


def _place(tag: Tag, count: int) -> str:
    name = f"{quoted(tag.attributes['name'])}, " if "name" in tag.attributes else ""
    return f"{name}{tag.file.name} line {tag.line}" + f", and {count - 1} more" * (count > 1)
