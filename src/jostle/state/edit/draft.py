"""`Draft`, which collects the columns of an edit before any of them is written."""

from typing import Any

import numpy as np

from jostle import checks
from jostle.checks import Ints
from jostle.state.schema.component import Column
from jostle.state.storage.entities import Entities


class Draft(dict[str, Column]):
    """The columns to write to some `rows`, or to new ones. Any other column reads as it stands.

    Each column has a row for each entity, or a single row that suits all. So what follows from the columns is
    worked out only once for bodies that are alike.
    """

    __slots__ = ("rows", "table")

    def __init__(self, table: Entities, rows: Ints | None, values: dict[str, Column]) -> None:
        for name, value in values.items():
            self[name] = table.components[name].with_rows(value)
        self.table, self.rows = table, rows

    def stored(self, name: str) -> Column:
        """Return a column as it was before this edit, which for new rows is its default."""
        return self.table.defaults[name] if self.rows is None else self.table.column(name)[self.rows]

    __missing__ = stored


def last_occurrences(rows: Ints) -> Ints:
    """Find where each distinct row is listed last, since the last value given for a row counts."""
    return len(rows) - 1 - np.unique(rows[::-1], return_index=True)[1]


def require(name: str, values: Column, holds: Any, rule: str) -> None:
    """Do as `checks.require` does, where either the values or the mask may be one row that stands for all."""
    if holds.all():
        return
    if len(holds) == 1:
        checks.require(name, values[0, ...], holds[0, ...], rule, values.shape[1:])
    checks.require(name, values.repeat(len(holds) // len(values), axis=0), holds, rule, values.shape[1:])
