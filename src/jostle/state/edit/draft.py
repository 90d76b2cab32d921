"""An edit in the making."""

from typing import Any

import numpy as np

from jostle import checks
from jostle.checks import Ints
from jostle.state.schema.component import Column
from jostle.state.storage.entities import Entities


class Draft(dict[str, Column]):
    """The columns to write to some `rows`, or to new ones. Any other column reads as it stands.

    Each has a row an entity, or a single row that suits all: so like bodies are worked out only once.
    """

    __slots__ = ("rows", "table")

    def __init__(self, table: Entities, rows: Ints | None, values: dict[str, Column]) -> None:
        for name, value in values.items():
            self[name] = table.components[name].with_rows(value)
        self.table, self.rows = table, rows

    def stored(self, name: str) -> Column:
        """A column as it was before this edit."""
        return self.table.defaults[name] if self.rows is None else self.table.column(name)[self.rows]

    __missing__ = stored


def last_occurrences(rows: Ints) -> Ints:
    """The place at which each distinct row is listed last, since the last value given for a row counts."""
    return len(rows) - 1 - np.unique(rows[::-1], return_index=True)[1]


def require(name: str, values: Column, holds: Any, rule: str) -> None:
    """`checks.require` for a draft's columns, of which either may have a single row."""
    if holds.all():
        return
    if len(holds) == 1:
        checks.require(name, values[0, ...], holds[0, ...], rule, values.shape[1:])
    checks.require(name, values.repeat(len(holds) // len(values), axis=0), holds, rule, values.shape[1:])
