"""The rules by which each kind of component is checked, stored and read back."""

import re
import reprlib
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from jostle import checks
from jostle.checks import Dimensions
from jostle.constants import (
    MAX_COEFFICIENT,
    MAX_FORCE,
    MAX_GAIN,
    MAX_INERTIA,
    MAX_MASS,
    MIN_INERTIA,
    MIN_MASS,
    SYMMETRY_TOLERANCE,
)
from jostle.shapes import Shape
from jostle.state.schema.component import Column, Rule

AXIS_NAMES = ("x", "y", "z", "rx", "ry", "rz")
AUTOMATIC = -1.0  # for a static friction that was not given, and in every channel of such a color


def between(low: float, high: float) -> Rule:
    """Make the rule for numbers from `low` to `high`."""
    return Rule(partial(checks.within, low=low, high=high), limits=(low, high), is_range=True)


def bounded(limit: float) -> Rule:
    """Make the rule for numbers from −`limit` to `limit`."""
    return between(-limit, limit)


def whole(low: int, high: int) -> Rule:
    """Make the rule for integers from `low` to `high`."""
    return Rule(partial(checks.integers, low=low, high=high), limits=(low, high))


def one_of(words: Sequence[str]) -> Rule:
    """Make the rule for a choice of words, which is stored as the word's index."""
    return Rule(
        lambda name, value, _, count: checks.choice(name, value, words, count),
        np.array(words).take,
        (0, len(words) - 1),
    )


def each(items: Column, function: Callable[[Any], Any], dtype: Any) -> Column:
    """Apply a function to every item of an object column, calling it only once for equal items."""
    listed = items.tolist()
    results = {item: function(item) for item in dict.fromkeys(listed)}
    return np.fromiter(map(results.__getitem__, listed), dtype, len(listed))


def _objects(name: str, value: Any, _: Dimensions, count: int | None, *, kind: Any, expected: str) -> Column:
    """Check one Python object of a `kind`, or a list of them, and return an object array."""
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    if isinstance(value, kind):
        return np.fromiter([value], object, 1).reshape(())
    if count is None or isinstance(value, str | bytes) or not isinstance(value, Iterable):
        raise TypeError(f"{name} must be {expected}, got {reprlib.repr(value)}")
    items = np.fromiter(value.tolist() if isinstance(value, np.ndarray) else value, object)
    if not all(issubclass(found, kind) for found in set(map(type, items))):
        row = next(row for row, item in enumerate(items) if not isinstance(item, kind))
        raise TypeError(f"{name}[{row}] must be {expected}, got {reprlib.repr(items[row])}")
    return checks.shaped(name, items, (), count)


def _lock_bits(text: str) -> int:
    """Convert a text such as "y rx rz" to the bits of `lock`, or to −1 if it has an unknown word."""
    words = set(re.findall(r"[^\s,]+", text))
    return sum(1 << AXIS_NAMES.index(word) for word in words) if words <= set(AXIS_NAMES) else -1


def _lock(name: str, value: object, shape: Dimensions, count: int | None) -> Column:
    expected = f"some of {' '.join(AXIS_NAMES)!r}, with spaces between"
    texts = _objects(name, value, shape, count, kind=str, expected=expected)
    bits = each(texts.ravel(), _lock_bits, np.int8).reshape(texts.shape)
    checks.require(name, texts, np.asarray(bits >= 0), expected)
    return bits


def _rgb(name: str, text: str) -> list[float]:
    """Read a CSS color. Pillow could too, but it would add 16 MB to a frozen game."""
    from tinycss2.color4 import Color, parse_color

    if isinstance(color := parse_color(text), Color) and color.space in ("srgb", "hsl", "hwb"):
        channels = np.floor(255 * np.array(color.to("srgb").coordinates) + 0.5) / 255
        if ((channels >= 0) & (channels <= 1)).all():
            return list(channels)
    raise ValueError(f"{name} must be a CSS color such as 'teal', got {reprlib.repr(text)}")


def _color(name: str, value: Any, shape: Dimensions, count: int | None) -> Column:
    """Accept red, green and blue, CSS colors, or None for the automatic color."""
    if value is None:
        return np.full(shape, AUTOMATIC)
    if isinstance(value, np.ndarray) and value.dtype.kind in "UTO":  # It may hold text.
        value = value.tolist()
    if isinstance(value, str):
        value = _rgb(name, value)
    elif isinstance(value, list | tuple):
        value = [
            _rgb(f"{name}[{i}]", item) if isinstance(item, str) else item for i, item in enumerate(value)
        ]
    return checks.within(name, value, shape, count, low=0, high=1)


def _static_friction(name: str, value: object, shape: Dimensions, count: int | None) -> Column:
    if value is None:
        return np.full(shape, AUTOMATIC)
    return checks.within(name, value, shape, count, low=0, high=MAX_COEFFICIENT)


def _require_amount(
    name: str, array: Column, amounts: Column, limits: tuple[float, float], shape: Any
) -> None:
    """Require masses or moments of inertia to be within their limits, or infinite."""
    holds = (amounts >= limits[0]) & ((amounts <= limits[1]) | (amounts == np.inf))
    rule = "positive" + " on its diagonal" * (len(shape) == 2)
    checks.require(name, array, holds, f"{rule}: between {limits[0]:g} and {limits[1]:g}, or inf", shape)


def _mass(name: str, value: object, shape: Dimensions, count: int | None) -> Column:
    mass = checks.shaped(name, checks.numbers(name, value), shape, count)
    _require_amount(name, mass, mass, (MIN_MASS, MAX_MASS), shape)
    return mass


def _inertia(name: str, value: object, shape: Dimensions, count: int | None) -> Column:
    """Accept three principal moments or a symmetric 3 × 3 tensor, and return the tensor."""
    given, axes = checks.numbers(name, value), np.arange(3)
    if given.ndim < 3 and given.shape != shape:
        moments = checks.shaped(name, given, (3,), count)
        _require_amount(name, moments, moments, (MIN_INERTIA, MAX_INERTIA), (3,))
        tensor = np.zeros((*moments.shape, 3))
    else:
        moments = checks.shaped(name, given, shape, count)[..., axes, axes]
        _require_amount(name, given, moments, (MIN_INERTIA, MAX_INERTIA), shape)
        tensor = np.where(np.eye(3, dtype=bool), 0.0, given)
        checks.require(name, given, np.abs(tensor) <= MAX_INERTIA, "finite off its diagonal", shape)
        mirrored, size = tensor.swapaxes(-1, -2), np.sqrt(moments[..., :, None] * moments[..., None, :])
        checks.require(
            name, given, np.abs(tensor - mirrored) <= SYMMETRY_TOLERANCE * size, "symmetric", shape
        )
        tensor = (tensor + mirrored) / 2
    tensor[..., axes, axes] = moments
    return tensor


def _cap(name: str, value: object, shape: Dimensions, count: int | None) -> Column:
    """Check a limit on a force or a torque. One that is too large to matter is stored as infinity."""
    cap = checks.within(name, value, shape, count, low=0, high=np.inf)
    return np.where(cap > MAX_FORCE, np.inf, cap)


_LOCK_TEXTS = np.array(
    [" ".join(w for i, w in enumerate(AXIS_NAMES) if bits >> i & 1) for bits in range(2 ** len(AXIS_NAMES))]
)

FLAG = Rule(checks.flags)
BITS = Rule(lambda name, value, _, count: checks.bits(name, value, count), limits=(0, 2**32 - 1))
ROTATION = Rule(lambda name, value, _, count: checks.quaternion(name, value, count))
SHAPE = Rule(partial(_objects, kind=Shape | None, expected="a shape such as Box(1, 1, 1), or None"))
TEXT = Rule(partial(_objects, kind=str, expected="a string"))
LOCK = Rule(_lock, _LOCK_TEXTS.take, (0, len(_LOCK_TEXTS) - 1))
COLOR = Rule(_color)
STATIC_FRICTION = Rule(_static_friction, limits=(AUTOMATIC, MAX_COEFFICIENT))
CAP = Rule(_cap, limits=(0, np.inf))  # on a force or a torque; inf for none
GAIN_RULE = between(0, MAX_GAIN)
MASS = Rule(_mass)
INERTIA = Rule(_inertia)
