"""The means to declare a component once, on its field of a record.

Its checks and properties follow from that.
"""

import difflib
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from numpy.typing import NDArray

from jostle.checks import Dimensions
from jostle.native import Record

Column: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Rule:
    """How users' values become stored ones, and back. `check` is called like those of `jostle.checks`."""

    check: Callable[[str, Any, Dimensions, int | None], Column]
    decode: Callable[[Column], Column] | None = None
    limits: tuple[float, float] | None = None  # of the stored numbers, for checking a file
    is_range: bool = False  # Any numbers within the limits are stored as they are.


@dataclass(frozen=True)
class Component:
    """A column that users read and assign, with its default, its rule and its documentation."""

    default: Any  # as a user would give it
    rule: Rule
    doc: str
    name: str = ""
    shape: Dimensions = ()  # of one row

    def encode(self, value: object, count: int | None = None) -> Column:
        """Check a user's value, and return what to store: `count` rows, or one value for all."""
        return self.rule.check(self.name, value, self.shape, count)

    def with_rows(self, stored: Column) -> Column:
        """Give a single value a leading axis of length one. A column with rows is left as it is."""
        return stored[None] if stored.ndim == len(self.shape) else stored


def component(default: Any, rule: Rule, doc: str) -> Any:
    """Mark a field of a record as one that users read and assign."""
    return Component(default, rule, doc)


def declared(record: type[Record], **objects: Component) -> dict[str, Component]:
    """Take the components off a record, which leaves plain fields. `objects` are those kept outside it."""
    found = {name: replace(item, name=name) for name, item in objects.items()}
    for name, item in list(vars(record).items()):
        if isinstance(item, Component):
            delattr(record, name)
            found[name] = replace(item, name=name, shape=record.dtype()[name].shape)
    return found


def suggestion(name: str, known: Iterable[str]) -> str:
    """Return the end of a message about an unknown name, which offers a known one if any is near."""
    return "".join(f"; did you mean {near!r}?" for near in difflib.get_close_matches(name, list(known), 1))


def require_known(names: Iterable[str], known: Collection[str], noun: str) -> None:
    """Raise `TypeError` for the first of the keywords that is not known."""
    for name in names:
        if name not in known:
            hint = suggestion(name, known) or f"; there are {', '.join(known)}"
            raise TypeError(f"there is no {noun} {name!r}{hint}")


def encoded(
    components: Mapping[str, Component], values: Mapping[str, object], count: int | None, noun: str
) -> dict[str, Column]:
    """Check keyword arguments against their declarations."""
    require_known(values, components, noun)
    return {name: components[name].encode(value, count) for name, value in values.items()}
