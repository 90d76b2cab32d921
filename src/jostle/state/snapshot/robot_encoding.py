"""Saves the records of robots as JSON, and checks them as it reads them back."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import fields
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from jostle import checks
from jostle.checks import ANY_LENGTH
from jostle.constants import MAX_FORCE, MAX_POSITION, MAX_SPEED, MAX_TRIANGLES
from jostle.state.storage.robots import Keyframe, LinkPlace, RobotRecord

_texts: WeakKeyDictionary[RobotRecord, bytes] = WeakKeyDictionary()  # Every checksum needs them.


def encode_robots(robots: Iterable[RobotRecord]) -> bytes:
    """Write a list with an object for each robot."""
    return b"[%s]" % b",".join(map(_encoded, robots))


def _encoded(robot: RobotRecord) -> bytes:
    if robot not in _texts:
        saved = [item.name for item in fields(RobotRecord) if item.name != "visuals"]
        entry = {name: _plain(getattr(robot, name)) for name in saved}
        _texts[robot] = json.dumps(entry, separators=(",", ":")).encode()
    return _texts[robot]


def _plain(value: Any) -> Any:
    if isinstance(value, LinkPlace | Keyframe | Mapping):
        items = value if isinstance(value, Mapping) else value._asdict()
        return {name: _plain(item) for name, item in items.items()}
    if isinstance(value, range):
        return [value.start, value.stop]
    return value.tolist() if isinstance(value, np.ndarray) else value


def decode_robots(text: bytes, next_ids: tuple[int, int]) -> tuple[RobotRecord, ...]:
    """Read the list back. Whatever is wrong raises `ValueError`."""
    try:
        return tuple(_robot(entry, *next_ids) for entry in json.loads(text))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise ValueError(f"robots: {reason}") from None


def _robot(entry: dict[str, Any], next_body: int, next_joint: int) -> RobotRecord:
    def ids(name: str, values: object, end: int) -> checks.Ints:
        return checks.integers(name, values, (ANY_LENGTH,), low=0, high=end - 1)

    bodies, joints = ids("bodies", entry["bodies"], next_body), ids("joints", entry["joints"], next_joint)
    named = ids("joint_names", list(entry["joint_names"].values()), next_joint).tolist()
    if np.any(np.diff(joints) <= 0) or not np.isin(named, joints).all():
        raise ValueError("joints must ascend, and hold all those that have names")
    actuators = tuple(map(_text, entry["actuators"]))
    sizes = len(bodies), len(joints), len(actuators)
    return RobotRecord(
        _text(entry["name"]),
        bodies,
        joints,
        ids("listed", entry["listed"], next_joint),
        dict(zip(entry["joint_names"], named, strict=True)),
        {name: _text(kind) for name, kind in entry["jointless"].items()},
        {name: _link(link, len(bodies)) for name, link in entry["links"].items()},
        actuators,
        _keyframe(entry["start"], *sizes),
        {name: _keyframe(keyframe, *sizes) for name, keyframe in entry["keyframes"].items()},
    )


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("a name must be a string")
    return value


def _link(entry: dict[str, Any], bodies: int) -> LinkPlace:
    return LinkPlace(
        int(checks.integers("a link's body", entry["body"], low=0, high=bodies - 1)),
        checks.position("a link's position", entry["position"]),
        checks.quaternion("a link's rotation", entry["rotation"]),
        range(*checks.integers("a link's parts", entry["parts"], (2,), low=0, high=MAX_TRIANGLES).tolist()),
    )


def _keyframe(entry: dict[str, Any], bodies: int, joints: int, actuators: int) -> Keyframe:
    def column(name: str, shape: checks.Dimensions, limit: float) -> checks.Floats:
        values = entry[name] if entry[name] or shape[0] else np.zeros(shape)
        return checks.within(f"a keyframe's {name}", values, shape, low=-limit, high=limit)

    return Keyframe(
        column("position", (bodies, 3), MAX_POSITION),
        checks.quaternion("a keyframe's rotation", column("rotation", (bodies, 4), MAX_POSITION), bodies),
        column("velocity", (bodies, 3), MAX_SPEED),
        column("angular_velocity", (bodies, 3), MAX_SPEED),
        column("angles", (joints, 3), MAX_POSITION),
        column("control", (actuators,), MAX_FORCE),
    )
