"""Translates physics materials and collision filters into the components of a body."""

from typing import Any, NamedTuple

from jostle.formats.gltf.items import Item

_COMBINE_MODE_NAMES = {"average": "mean", "minimum": "min", "maximum": "max", "multiply": "multiply"}
DEFAULT_LAYER_BIT, FULL_MASK = 1, 2**32 - 1  # for a collider that has no filter
_UNLISTED = frozenset(["\ud800"])  # stands for the systems that no list names; no file can spell it


def unstated_friction_mode(materials: Item) -> str:
    """Choose how a file's materials combine their frictions if they do not say.

    The specification has no default. The loader of its authors takes the greater, and their samples rely on
    that. But it would prevail over a stated "multiply", so a file with one gets the mode that always yields.
    """
    return "geometric" if any(entry["frictionCombine"].value == "multiply" for entry in materials) else "max"


def material_components(material: Item, friction_mode: str) -> dict[str, Any]:
    """Read friction and restitution. An absent material has the extension's defaults."""

    def mode(item: Item, default: str) -> str:
        return _COMBINE_MODE_NAMES[item.word(_COMBINE_MODE_NAMES)] if item else default

    friction = (material["dynamicFriction"] or material["staticFriction"]).number(0.6, low=0)
    static_friction = material["staticFriction"].number(friction, low=0)
    return {
        "friction": friction,
        "static_friction": None if static_friction == friction else static_friction,
        "restitution": material["restitution"].number(0.0, low=0),
        "friction_combine": mode(material["frictionCombine"], friction_mode if material else "geometric"),
        "restitution_combine": mode(material["restitutionCombine"], "geometric"),
    }


class _SystemFilter(NamedTuple):
    """A glTF collision filter: the systems that a collider is in, and those that it may or may not hit."""

    systems: frozenset[str]
    allowed: frozenset[str] | None
    denied: frozenset[str]

    def admits(self, systems: frozenset[str]) -> bool:
        """Whether a collider in `systems` passes both lists. One that is in no system passes any."""
        is_allowed = self.allowed is None or not systems or not systems.isdisjoint(self.allowed)
        return is_allowed and systems.isdisjoint(self.denied)


def _read_filter(item: Item) -> _SystemFilter:
    systems, allowed, denied = (
        frozenset(name.text() for name in item[key])
        for key in ("collisionSystems", "collideWithSystems", "notCollideWithSystems")
    )
    return _SystemFilter(systems, allowed if item["collideWithSystems"] else None, denied)


def filter_components(table: Item) -> list[dict[str, int]]:
    """Return the `layer` and `mask` of each collision filter.

    Bit 0, the default layer, is for colliders in no system. Each system has a bit too. But a mask cannot say
    "any of these and none of those", so a combination of systems with a denied one gets a bit of its own.
    """
    filters = [_read_filter(item) for item in table]
    distinct = dict.fromkeys(filters)
    denied = frozenset().union(*(entry.denied for entry in distinct))
    named = denied.union(*(entry.allowed or () for entry in distinct))
    bits: dict[frozenset[str], int] = {frozenset(): DEFAULT_LAYER_BIT}
    layers = {}
    for entry in distinct:
        systems = entry.systems & named
        if systems & denied:
            groups = [systems]
        else:
            groups = [frozenset([name]) for name in sorted(systems)]
            groups = groups or [_UNLISTED if entry.systems else frozenset()]
        layers[entry] = sum(bits.setdefault(group, 1 << len(bits)) for group in groups)
        if len(bits) > 32:
            table.fail("tells more collision systems apart than the 32 bits of a layer can")
    masks = {}
    for entry in distinct:
        refused = sum(bit for group, bit in bits.items() if not entry.admits(group))
        masks[entry] = FULL_MASK - refused
    return [{"layer": layers[entry], "mask": masks[entry]} for entry in filters]
