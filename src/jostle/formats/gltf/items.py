"""Values of a JSON file that know their place in it, so that every error can name it."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn, TypeVar

from jostle import checks
from jostle.checks import Floats
from jostle.constants import MAX_FILE_NUMBER
from jostle.errors import FormatError

Value = TypeVar("Value")


class Item:
    """One JSON value, with checked ways to read it.

    It is false where the key is absent or null, and then reads as the default, if there is one.
    """

    __slots__ = ("file", "place", "value")

    def __init__(self, value: Any, file: str, place: str = "") -> None:
        self.value, self.file, self.place = value, file, place

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> Item:
        members = self._typed(dict, "an object", {})
        return Item(members.get(key), self.file, f"{self.place}.{key}" if self.place else key)

    def __iter__(self) -> Iterator[Item]:
        return map(self._element, range(len(self)))

    def __len__(self) -> int:
        return len(self._typed(list, "a list", []))

    def _element(self, index: int) -> Item:
        return Item(self.value[index], self.file, f"{self.place}[{index}]")

    def _typed(self, kind: type[Value], expected: str, default: Value | None) -> Value:
        value = self.value if self else default
        if type(value) is not kind:
            self.expect(expected)
        return value

    def fail(self, problem: str) -> NoReturn:
        """Raise a `FormatError` whose sentence has this value as its subject."""
        raise FormatError(f"{self.file}: {self.place or 'the file'} {problem}")

    def expect(self, expected: str) -> NoReturn:
        """Fail, saying what should have stood here."""
        self.fail(f"must be {expected}, " + (f"got {reprlib.repr(self.value)}" if self else "but is missing"))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Report the refusal of a shape or an argument as a fault at this place."""
        try:
            yield
        except FormatError:
            raise
        except (ValueError, TypeError) as error:
            self.fail(f"cannot be used: {error}")

    def names(self) -> list[str]:
        """Read the keys of an object."""
        return list(self._typed(dict, "an object", {}))

    def flag(self) -> bool:
        """Read a boolean, which is false by default."""
        return self._typed(bool, "true or false", False)

    def text(self, default: str | None = None) -> str:
        """Read a string, without the lone surrogates that JSON allows and no text file can hold."""
        return self._typed(str, "a string", default).encode(errors="replace").decode()

    def word(self, options: Collection[str]) -> str:
        """Read one of the strings in `options`."""
        if self.text() not in options:
            self.expect("one of " + ", ".join(options))
        return self.text()

    def count(self, default: int | None = None) -> int:
        """Read a whole number from zero up."""
        value: Any = self.value if self else default
        if type(value) not in (int, float) or not 0 <= value < 2**53 or value % 1:
            self.expect("a whole number from 0 up")
        return int(value)

    def number(self, default: float | None = None, low: float = -MAX_FILE_NUMBER) -> float:
        """Read a finite number from `low` up."""
        value: Any = self.value if self else default
        if type(value) not in (int, float) or not low <= value <= MAX_FILE_NUMBER:
            self.expect(f"a number between {low:g} and {MAX_FILE_NUMBER:g}")
        return float(value)

    def bound(self, default: float, low: float = -MAX_FILE_NUMBER) -> float:
        """Read a limit. JSON has no infinity, so exporters write a huge number such as 3.4e38."""
        if type(self.value) in (int, float):
            if self.value >= MAX_FILE_NUMBER:
                return math.inf
            if self.value <= low == -MAX_FILE_NUMBER:
                return -math.inf
        return self.number(low=low) if self else default

    def vector(self, default: tuple[float, ...], low: float = -MAX_FILE_NUMBER) -> Floats:
        """Read as many numbers as the default has."""
        if self and len(self) != len(default):
            self.expect(f"a list of {len(default)} numbers")
        return checks.numbers(self.place, [item.number(low=low) for item in self] if self else default)

    def quaternion(self) -> Floats:
        """Read a rotation, and normalize it to the last bits. The default is no rotation."""
        quaternion = self.vector((0, 0, 0, 1))
        with self.blamed():
            return checks.quaternion("it", 4 * quaternion)  # far from unit length, so always normalized

    def index_in(self, table: Item) -> int:
        """Read an index that is valid in the list `table`."""
        if self.count() >= len(table):
            self.fail(f"is {self.count()}, but {table.place} has {len(table)} entries")
        return self.count()

    def entry_in(self, table: Item) -> Item:
        """Return the entry of `table` that this index refers to."""
        return table._element(self.index_in(table))
