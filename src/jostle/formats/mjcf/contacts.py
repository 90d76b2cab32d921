"""Translates MuJoCo's rules for which geoms collide, and with what friction, into jostle's.

In MuJoCo two geoms collide if either one's `contype` meets the other's `conaffinity`, whereas here each layer
must meet the other's mask. So geoms that collide alike share a layer, whose mask lists their partners.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple

from jostle.constants import MAX_MJCF_GEOMS, MAX_MJCF_MATERIALS, NEGLIGIBLE_MARGIN
from jostle.formats.mjcf.bodies import MjcfBody
from jostle.formats.mjcf.document import MjcfDocument, by_name, padded
from jostle.formats.mjcf.geoms import Geom
from jostle.formats.mjcf.skeleton import Segment, Skeleton
from jostle.formats.tags import Tag

DEFAULT_SOLREF, DEFAULT_SOLIMP = (0.02, 1.0), (0.9, 0.95, 0.001, 0.5, 2.0)


class _Layer(NamedTuple):
    """All that decides what a geom collides with."""

    contype: int
    conaffinity: int
    exceptions: frozenset[Geom] = frozenset()  # for which a <pair> or an <exclude> says the opposite


# The usual layers have the same bit in every model, so that models meet each other as they would in one file.
# The low bits, which users pick for their own bodies, count as MuJoCo's default geom.
_USUAL_LAYERS = [_Layer(1, 1)] * 16 + [_Layer(own, met) for own in range(4) for met in range(4)]


class _GeomSurface(NamedTuple):
    """A geom's part in a contact: as MuJoCo has it, and as it is passed on."""

    bit: int  # of its layer
    priority: float
    is_smooth: bool  # `condim` is 1
    friction: float
    kept_friction: float = 0.0
    combine: str = "max"


class ContactRules:
    """Holds the `components` of each geom that collides, and the pairs of segments that must not."""

    def __init__(self, document: MjcfDocument, skeleton: Skeleton) -> None:
        self._document, self._skeleton = document, skeleton
        self._owners = {geom: body for body in skeleton.mounts for geom in body.geoms}
        self._usual = {geom: _usual_layer(geom.tag) for geom in self._owners}
        self._exceptions: dict[Geom, set[Geom]] = defaultdict(set)
        self._pairs = list(self._read_pairs())
        for _, a, b in self._pairs:
            if not _meet(self._usual[a], self._usual[b]):
                self._make_exception(a, b)
        self._colliders = [
            geom for geom, layer in self._usual.items() if any(layer) or geom in self._exceptions
        ]
        self.excluded = self._excluded_segments()
        bits, self._masks = self._assign_layers()
        surfaces = self._choose_frictions(bits)
        is_enabled = document.is_enabled("contact", "constraint")
        self.components: dict[Geom, dict[str, Any]] = {
            geom: {
                "layer": 1 << surface.bit,
                "mask": self._masks[surface.bit] if is_enabled else 0,
                "friction": surface.kept_friction,
                "friction_combine": surface.combine,
            }
            for geom, surface in surfaces.items()
        }
        if is_enabled:
            self._name_differences(surfaces)

    def _segment(self, geom: Geom) -> Segment:
        return self._skeleton.mounts[self._owners[geom]].segment

    def _make_exception(self, a: Geom, b: Geom) -> None:
        self._exceptions[a].add(b)
        self._exceptions[b].add(a)

    def _read_pairs(self) -> Iterator[tuple[Tag, Geom, Geom]]:
        document, named = self._document, by_name([(geom.tag, geom) for geom in self._owners])
        for tag in document.elements("contact"):
            if tag.kind == "pair":
                a, b = (document.referent(tag, name, named) for name in ("geom1", "geom2"))
                if a and b:
                    yield document.with_defaults(tag), a, b

    def _excluded_segments(self) -> dict[frozenset[Segment], None]:
        """List parents with their children, and what <exclude> names. A <pair> overrules both.

        Where that concerns only some of two segments' geoms, those become exceptions instead.
        """
        document, mounts = self._document, self._skeleton.mounts
        geoms: dict[Segment | MjcfBody, list[Geom]] = defaultdict(list)
        for geom in self._colliders:
            geoms[self._segment(geom)].append(geom)
            geoms[self._owners[geom]].append(geom)
        rules: list[tuple[Tag, Segment | MjcfBody, Segment | MjcfBody]] = []
        for body, (segment, _) in mounts.items():
            if body.joints and body.parent and document.is_enabled("filterparent"):
                parent = mounts[body.parent].segment
                rules += [(body.tag, segment, parent)] if parent.motion != "static" else []
        named = by_name([(body.tag, body) for body in mounts])
        for tag in document.elements("contact"):
            if tag.kind == "exclude":
                first, second = (document.referent(tag, name, named) for name in ("body1", "body2"))
                rules += [(tag, first, second)] if first and second else []

        paired = {frozenset(pair) for _, *pair in self._pairs}
        paired_segments = {frozenset(map(self._segment, pair)) for pair in paired}
        excluded: dict[frozenset[Segment], None] = {}
        budget = MAX_MJCF_GEOMS
        for tag, *sides in rules:
            these, those = (geoms[side] for side in sides)
            segments = frozenset(self._segment(side[0]) for side in (these, those) if side)
            if len(segments) < 2 or segments in excluded:
                continue
            is_whole = len(these) + len(those) == sum(len(geoms[segment]) for segment in segments)
            if is_whole and segments not in paired_segments:
                excluded[segments] = None
                continue
            if (budget := budget - len(these) * len(those)) < 0:
                tag.fail(f"takes the model beyond {MAX_MJCF_GEOMS} excluded pairs of geoms")
            for a, b in product(these, those):
                if _meet(self._usual[a], self._usual[b]) and frozenset((a, b)) not in paired:
                    self._make_exception(a, b)
        return excluded

    def _assign_layers(self) -> tuple[dict[Geom, int], list[int]]:
        """Return the bit of each geom's layer, and the mask that goes with each bit."""
        layers = {
            geom: self._usual[geom]._replace(exceptions=frozenset(self._exceptions.get(geom, ())))
            for geom in self._colliders
        }
        examples = {layer: geom for geom, layer in layers.items()}
        by_bit = list(_USUAL_LAYERS)
        # A bit is spare if no geom here has its layer. The first stays the default's.
        spare = [bit for bit in range(1, 32) if by_bit[bit] not in examples or by_bit[bit] == by_bit[0]]
        for layer, geom in examples.items():
            if layer not in by_bit and spare:
                by_bit[spare.pop()] = layer
            elif layer not in by_bit:
                self._document.omissions.add("more than 32 ways of filtering contacts", geom.tag)

        def collide(a: _Layer, b: _Layer) -> bool:
            return _meet(a, b) != (examples.get(b) in a.exceptions)

        masks = [sum(collide(a, b) << bit for bit, b in enumerate(by_bit)) for a in by_bit]
        bits = {layer: bit for bit, layer in reversed(list(enumerate(by_bit)))}
        return {geom: bits.get(layer, 0) for geom, layer in layers.items()}, masks

    def _may_touch(self, a: _GeomSurface, b: _GeomSurface) -> bool:
        return bool(self._masks[a.bit] >> b.bit & 1)

    def _choose_frictions(self, bits: dict[Geom, int]) -> dict[Geom, _GeomSurface]:
        """Give each geom the friction and the way of combining it that agree with MuJoCo's rule.

        That rule takes the greater friction, or that of the higher priority. Two smooth geoms have none.
        """
        surfaces = {geom: _surface_of(geom.tag, bit) for geom, bit in bits.items()}
        partners = self._extremes(list(surfaces.values()))
        chosen = {}
        for own in dict.fromkeys(surfaces.values()):
            met = [other for other in partners if self._may_touch(own, other)]
            # A smooth geom needs its friction only where that exceeds a rough partner's.
            rough = [
                other.friction for other in met if other.priority == own.priority and not other.is_smooth
            ]
            kept = own.friction if not own.is_smooth or own.friction > min(rough, default=own.friction) else 0
            lower = [other.friction for other in met if other.priority < own.priority and not other.is_smooth]
            combine = "min" if max(lower, default=0) > kept else "max"
            chosen[own] = own._replace(kept_friction=kept, combine=combine)
        return {geom: chosen[surface] for geom, surface in surfaces.items()}

    def _extremes(self, surfaces: list[_GeomSurface]) -> list[_GeomSurface]:
        """Of surfaces that differ only in how much friction they have, keep the least and the greatest."""
        groups = defaultdict(list)
        for surface in surfaces:
            groups[surface._replace(friction=0, kept_friction=surface.kept_friction > 0)].append(surface)
        if len(groups) > MAX_MJCF_MATERIALS:
            self._document.root.fail(f"may have {MAX_MJCF_MATERIALS} combinations of filter and priority")
        return list(dict.fromkeys(pick(group) for group in groups.values() for pick in (min, max)))

    def _name_differences(self, surfaces: dict[Geom, _GeomSurface]) -> None:
        """Add to the omissions whatever about the contacts is not as in MuJoCo."""
        omissions, examples = self._document.omissions, {surface: geom for geom, surface in surfaces.items()}
        segments = defaultdict(set)
        for geom, surface in surfaces.items():
            segments[surface].add(self._segment(geom))
        for a, b in combinations_with_replacement(self._extremes(list(examples)), 2):
            are_apart = len(segments[a]) > 1 or segments[a] != segments[b]
            if are_apart and self._may_touch(a, b) and _our_friction(a, b) != _mujoco_friction(a, b):
                omissions.add(
                    "the friction that condim or priority gives some pairs of geoms", examples[a].tag
                )
        for tag, one, other in self._pairs:
            stated = 0 if tag.number("condim", 3) == 1 else padded(tag, "friction", (1, 1, 0, 0, 0))[0]
            if stated != _our_friction(surfaces[one], surfaces[other]):
                omissions.add("the friction of a <pair>, which is that of its geoms", tag)
        for tag in [geom.tag for geom in surfaces] + [tag for tag, *_ in self._pairs]:
            if tag.number("condim", 3) > 3:
                omissions.add("the torsional and rolling friction of condim 4 and 6", tag)
            if abs(tag.number("margin", 0) - tag.number("gap", 0)) > NEGLIGIBLE_MARGIN:
                omissions.add("the margin of contacts", tag)
            if is_soft(tag):
                omissions.add("the solref and solimp of soft or bouncy contacts", tag)


def is_soft(tag: Tag, suffix: str = "") -> bool:
    """Whether a constraint is softer or less damped than MuJoCo's default, which is meant to be rigid."""
    time, damping = padded(tag, f"solref{suffix}", DEFAULT_SOLREF).tolist()
    is_stiff = 0 < time <= DEFAULT_SOLREF[0] and damping >= DEFAULT_SOLREF[1]
    return not is_stiff or padded(tag, f"solimp{suffix}", DEFAULT_SOLIMP)[1] < DEFAULT_SOLIMP[1]


def _usual_layer(geom: Tag) -> _Layer:
    return _Layer(int(geom.number("contype", 1)), int(geom.number("conaffinity", 1)))


def _meet(a: _Layer, b: _Layer) -> bool:
    return bool(a.contype & b.conaffinity or b.contype & a.conaffinity)


def _surface_of(geom: Tag, bit: int) -> _GeomSurface:
    if (dimensions := geom.number("condim", 3)) not in (1, 3, 4, 6):
        geom.fail(f"must have 1, 3, 4 or 6 as condim, got {dimensions:g}")
    friction = max(float(padded(geom, "friction", (1, 0, 0))[0]), 0.0)
    return _GeomSurface(bit, geom.number("priority", 0), dimensions == 1, friction)


def _mujoco_friction(a: _GeomSurface, b: _GeomSurface) -> float:
    deciding = [surface for surface in (a, b) if surface.priority == max(a.priority, b.priority)]
    return (
        0 if all(surface.is_smooth for surface in deciding) else max(surface.friction for surface in deciding)
    )


def _our_friction(a: _GeomSurface, b: _GeomSurface) -> float:
    return (min if "min" in (a.combine, b.combine) else max)(a.kept_friction, b.kept_friction)
