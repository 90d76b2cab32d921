"""The base class of shapes.

A shape never changes, so bodies share it, and its arguments identify its content.
"""

from __future__ import annotations

import hashlib
from functools import cached_property
from typing import Any, ClassVar, NoReturn, Self

import numpy as np

from jostle import checks
from jostle.checks import Dimensions, Floats
from jostle.constants import MAX_SIZE, MIN_SIZE
from jostle.shapes.moments import NO_MOMENTS, Moments


def size(name: str, value: object, low: float = MIN_SIZE) -> float:
    """Check a length in meters, which float32 kernels must be able to square and cube."""
    return float(checks.within(name, value, low=low, high=MAX_SIZE))


def coordinates(name: str, value: object, shape: Dimensions) -> Floats:
    """Check points in meters, in a shape's own frame."""
    array = checks.within(name, value, shape, low=-MAX_SIZE, high=MAX_SIZE)
    array += 0.0  # turns −0 into 0, so that equal points have equal bits
    return array


class Immutable:
    """An object whose attributes are set once. It compares and hashes by identity."""

    _arguments: ClassVar[tuple[str, ...]] = ()
    _options: ClassVar[tuple[str, ...]] = ()  # the arguments that count in the digest only if they are given
    _kind: ClassVar[str]  # the name of its class, or for a user's subclass that of ours

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        cls._kind = next(kind.__name__ for kind in cls.__mro__ if kind.__module__.startswith("jostle."))

    def _set(self, **attributes: object) -> None:
        """Set attributes during construction. Arrays that users can read are made read-only."""
        for name, value in attributes.items():
            vars(self)[name] = (
                checks.frozen(value) if isinstance(value, np.ndarray) and name in self._arguments else value
            )

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"a {type(self).__name__} cannot change; make a new one with another {name}")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_native"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)
        vars(self).pop("_digest", None)  # Another release may have hashed other arguments.

    def __repr__(self) -> str:
        given = ((name, getattr(self, name)) for name in self._arguments)
        listed = ", ".join(f"{name}={_brief(value)}" for name, value in given if value is not None)
        return f"{type(self).__name__}({listed})"

    @cached_property
    def _digest(self) -> int:
        """A hash of the content that fits an int64 and is equal in any process."""
        hasher = hashlib.sha256(self._kind.encode())
        for name in self._arguments:
            value = getattr(self, name)
            if value is None and name in self._options:
                continue
            if isinstance(value, np.ndarray):
                hasher.update(value.tobytes())
                value = value.shape
            elif isinstance(value, tuple):
                value = [item._digest for item in value]
            elif isinstance(value, Immutable):
                value = value._digest
            hasher.update(f"{value!r},".encode())
        return int.from_bytes(hasher.digest()[:8], "little", signed=True)


def _brief(value: object) -> str:
    if isinstance(value, np.ndarray):
        return str(tuple(value.tolist())) if value.ndim == 1 else f"<{len(value)} × {value.shape[1]}>"
    if isinstance(value, tuple):
        return f"<{len(value)}>"
    return repr(value)


class Shape(Immutable):
    """The base of all shapes. They are immutable, and shared freely between bodies and worlds."""

    _native: Any = None  # the collision world's record of this shape, set through object.__setattr__

    def __init__(self) -> None:
        raise TypeError("Shape is only a base class; make a Sphere, a Box or another kind of shape")

    @property
    def volume(self) -> float:
        """The volume in m³. It is 0 for a plane and a height field, which have no mass."""
        return self._moments.mass

    @property
    def _weighed(self) -> Shape:
        """The shape that gives a dynamic body its mass: this one, but with hulls for any open mesh."""
        return self

    @cached_property
    def _moments(self) -> Moments:
        """The moments of the solid at a density of 1."""
        return self._integrate()

    def _integrate(self) -> Moments:
        """Compute the moments at a density of 1. Each kind of solid overrides this."""
        return NO_MOMENTS
