"""Makes attributes that are typed for editors, read-only when read, and strict about spelling."""

from typing import TYPE_CHECKING, Any, Protocol, TypeVar

import numpy as np

from jostle import checks
from jostle.state.schema.component import Column, suggestion

T_co = TypeVar("T_co", covariant=True)


class Property(Protocol[T_co]):
    """To type checkers, an attribute that reads as `T_co` and takes any array-like."""

    def __get__(self, owner: Any, kind: Any = None, /) -> T_co: ...
    def __set__(self, owner: Any, value: Any, /) -> None: ...


def reading(value: Any) -> Any:
    """Convert a stored value to what users get: a read-only copy of an array, or a plain Python scalar."""
    if isinstance(value, np.ndarray):
        return checks.frozen(value)
    if isinstance(value, np.float32):
        return float(str(value))  # the shortest decimal that is this float32, so 0.3 reads as 0.3
    return value.item() if isinstance(value, np.generic) else value


def brief(vector: Column) -> str:
    """Format a vector to four digits, for a `repr`."""
    return f"({', '.join(f'{number:.4g}' for number in vector)})"


class Strict:
    """A base for classes with `__slots__`, on which a misspelled attribute gets a suggestion."""

    __slots__ = ()

    def _unknown(self, name: str) -> AttributeError:
        hint = suggestion(name, (known for known in dir(type(self)) if not known.startswith("_")))
        return AttributeError(f"{type(self).__name__} has no attribute {name!r}{hint}", name=None)

    if not TYPE_CHECKING:  # hidden, so that type checkers still report a misspelled name

        def __getattr__(self, name: str) -> Any:
            raise self._unknown(name)

        def __setattr__(self, name: str, value: object) -> None:
            try:
                object.__setattr__(self, name, value)
            except AttributeError:
                if hasattr(type(self), name):
                    raise
                raise self._unknown(name) from None
