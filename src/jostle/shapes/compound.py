"""`Compound` and `Part`, which put several shapes on one body."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import Floats
from jostle.constants import (
    COMBINE_MODES,
    MAX_COEFFICIENT,
    MAX_COMPOUND_DEPTH,
    MAX_COMPOUND_PARTS,
    MAX_DENSITY,
    MIN_DENSITY,
)
from jostle.shapes.algebra import compose, rotate
from jostle.shapes.base import Immutable, Shape, coordinates

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation


def _coefficient(name: str, value: object) -> float:
    return float(checks.within(name, value, low=0, high=MAX_COEFFICIENT))


def _mode(name: str, value: object) -> str:
    return COMBINE_MODES[checks.choice(name, value, COMBINE_MODES)]


def _bits(name: str, value: object) -> int:
    return int(checks.bits(name, value))


# The components that a part may have of its own, each with its check.
OVERRIDES: dict[str, Callable[[str, object], object]] = {
    "density": lambda name, value: float(checks.within(name, value, low=MIN_DENSITY, high=MAX_DENSITY)),
    "friction": _coefficient,
    "static_friction": _coefficient,
    "restitution": _coefficient,
    "rolling_friction": _coefficient,
    "friction_combine": _mode,
    "restitution_combine": _mode,
    "layer": _bits,
    "mask": _bits,
    "group": lambda name, value: int(checks.integers(name, value, low=-(2**31), high=2**31 - 1)),
    "trigger": lambda name, value: bool(checks.flags(name, value)),
}


class Part(Immutable):
    """A shape in a `Compound`, at a `position` (m) and `rotation` (`xyzw`) in the compound's frame.

    The keywords are those of a body (`density` is in kg/m³); `None` leaves the body's value in force.
    A part that is a `trigger` has no mass.
    """

    _arguments = ("shape", "position", "rotation", *OVERRIDES)
    shape: Shape
    position: Floats
    rotation: Floats
    density: float | None
    friction: float | None
    static_friction: float | None = None  # A pickle from an earlier release lacks it.
    restitution: float | None
    rolling_friction: float | None
    friction_combine: str | None
    restitution_combine: str | None
    layer: int | None
    mask: int | None
    group: int | None
    trigger: bool | None

    def __init__(
        self,
        shape: Shape,
        position: ArrayLike = (0, 0, 0),
        rotation: ArrayLike | Rotation = (0, 0, 0, 1),
        *,
        density: float | None = None,
        friction: float | None = None,
        static_friction: float | None = None,
        restitution: float | None = None,
        rolling_friction: float | None = None,
        friction_combine: str | None = None,
        restitution_combine: str | None = None,
        layer: int | None = None,
        mask: int | None = None,
        group: int | None = None,
        trigger: bool | None = None,
    ) -> None:
        given = locals()
        if not isinstance(shape, Shape):
            raise TypeError(f"shape must be a shape such as Box(1, 1, 1), got {reprlib.repr(shape)}")
        self._set(
            shape=shape,
            position=coordinates("position", position, (3,)),
            rotation=checks.quaternion("rotation", rotation),
        )
        for name, check in OVERRIDES.items():
            self._set(**{name: None if given[name] is None else check(name, given[name])})

    def _inside(self, outer: Part) -> Part:
        """Re-express this part of the compound `outer.shape` as a part of the compound that `outer` is in."""
        overrides = {
            name: getattr(outer if getattr(self, name) is None else self, name) for name in OVERRIDES
        }
        position = outer.position + rotate(outer.rotation, self.position)
        return Part(self.shape, position, compose(outer.rotation, self.rotation), **overrides)


class Compound(Shape):
    """Several `parts` that move as one. A bare shape is a part at the origin, and compounds may nest.

    Where parts overlap, their volume and mass count twice.
    """

    _arguments = ("parts",)
    parts: tuple[Part, ...]
    _leaves: tuple[tuple[int, Part], ...]  # the parts that are no compounds, each with its row in `parts`
    _depth: int

    def __init__(self, parts: Iterable[Part | Shape]) -> None:
        if not isinstance(parts, Iterable):
            raise TypeError(f"parts must be a list of Part, got {reprlib.repr(parts)}")
        kept: list[Part] = []
        depth, count = 1, 0
        for row, item in enumerate(parts):
            if not isinstance(item, Part | Shape):
                raise TypeError(f"parts[{row}] must be a Part or a shape, got {reprlib.repr(item)}")
            part = item if isinstance(item, Part) else Part(item)
            kept.append(part)
            if isinstance(part.shape, Compound):
                depth, count = max(depth, part.shape._depth + 1), count + len(part.shape._leaves)
            else:
                count += 1
            if count > MAX_COMPOUND_PARTS:
                raise ValueError(f"parts must number at most {MAX_COMPOUND_PARTS}, nested ones included")
        if not kept:
            raise ValueError("parts must hold at least one Part")
        if depth > MAX_COMPOUND_DEPTH:
            raise ValueError(f"parts must nest compounds at most {MAX_COMPOUND_DEPTH} deep")
        leaves = tuple((row, leaf) for row, part in enumerate(kept) for leaf in _flattened(part))
        self._set(parts=tuple(kept), _leaves=leaves, _depth=depth)

    @property
    def volume(self) -> float:
        """The sum of the parts' volumes, in m³."""
        return math.fsum(part.shape.volume for _, part in self._leaves)

    @property
    def _weighed(self) -> Shape:
        return self._with_hulls or self

    @cached_property
    def _with_hulls(self) -> Compound | None:
        """This compound with hulls in place of its open meshes, or None if it has none."""
        parts = [part for _, part in self._leaves if not part.trigger]
        if all(part.shape._weighed is part.shape for part in parts):
            return None
        return Compound(
            leaf._inside(part) for part in parts for _, leaf in Compound([part.shape._weighed])._leaves
        )


def _flattened(part: Part) -> list[Part]:
    """List the parts that are not compounds themselves, with nested poses and overrides applied."""
    if isinstance(part.shape, Compound):
        return [leaf._inside(part) for _, leaf in part.shape._leaves]
    return [part]
