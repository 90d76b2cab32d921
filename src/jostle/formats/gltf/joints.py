"""Translates a glTF joint's limits and drives into the arguments of `Generic`."""

from collections import Counter
from math import inf
from typing import Any

from jostle.constants import MAX_FILE_NUMBER
from jostle.formats.gltf.items import Item

_NAMES = {"linear": ("x", "y", "z"), "angular": ("rx", "ry", "rz")}

AxisKeywords = dict[str, dict[str, Any]]  # by key of `Generic`: the keywords of a `Limit`, or of a `Motor`


def limits_and_motors(description: Item) -> list[tuple[AxisKeywords, AxisKeywords]]:
    """Return the limits and the motors of each `Generic` that this joint needs.

    One of ours has room for one limit and one motor on each coordinate, so any further ones take another
    joint.
    """
    joints: list[tuple[AxisKeywords, AxisKeywords]] = [({}, {})]
    taken: Counter[tuple[int, str]] = Counter()
    limits = [entry for item in description["limits"] for entry in _limits(item)]
    motors = [entry for item in description["drives"] for entry in _motors(item)]
    for side, entries in enumerate((limits, motors)):
        for key, keywords in entries:
            coordinate = side, key if " " not in key else "swing" if "r" in key else "distance"
            if taken[coordinate] == len(joints):
                joints.append(({}, {}))
            joints[taken[coordinate]][side][key] = keywords
            taken[coordinate] += 1
    return joints


def _axis(item: Item, kind: str) -> str:
    if item.count() > 2:
        item.expect("0, 1 or 2")
    return _NAMES[kind][item.count()]


def _gain(item: Item) -> float:
    """Read a stiffness or a damping. A huge one means "rigid", which the largest that we take is too."""
    return min(item.bound(0.0, low=0), MAX_FILE_NUMBER)


def _limits(limit: Item) -> list[tuple[str, dict[str, Any]]]:
    """Convert a limit. A hard limit of zero on several axes becomes a lock on each of them."""
    kinds = [kind for kind in _NAMES if len(limit[f"{kind}Axes"])]
    if len(kinds) != 1:
        limit.fail("must list either linearAxes or angularAxes")
    axes = sorted({_axis(axis, kinds[0]) for axis in limit[f"{kinds[0]}Axes"]})
    low, high = limit["min"].bound(-inf), limit["max"].bound(inf)
    if low > high:
        limit.fail(f"has a min of {low:g}, above its max of {high:g}")
    if limit["stiffness"].bound(inf, low=0) < inf:
        spring = {"stiffness": _gain(limit["stiffness"]), "damping": _gain(limit["damping"])}
        return [(" ".join(axes), {"low": low, "high": high, **spring})]
    if len(axes) > 1 and high == 0:
        return [(axis, {"low": 0.0, "high": 0.0}) for axis in axes]
    return [(" ".join(axes), {"low": low, "high": high})]


def _motors(drive: Item) -> list[tuple[str, dict[str, Any]]]:
    """Convert a drive to the keywords of a `Motor` on its axis."""
    axis = _axis(drive["axis"], drive["type"].word(_NAMES))
    keywords = {
        "acceleration": drive["mode"].word(("force", "acceleration")) == "acceleration",
        "target": drive["positionTarget"].number(0),
        "velocity": drive["velocityTarget"].number(0),
        "stiffness": _gain(drive["stiffness"]),
        "damping": _gain(drive["damping"]),
        "max_force": drive["maxForce"].bound(inf, low=0),
    }
    return [(axis, keywords)]
