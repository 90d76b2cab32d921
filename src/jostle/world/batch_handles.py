"""`BatchBodies` and `BatchJoints`: handles whose values have a leading world axis.

Inside, each is a flat list of rows like any other handle. What it reads gets its shape, and what it is given
is broadcast to that and flattened.
"""

from __future__ import annotations

import reprlib
from typing import TYPE_CHECKING, Any, Protocol, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle import checks
from jostle.checks import Dimensions, Ints
from jostle.state.schema.body import BODY_COMPONENTS
from jostle.state.schema.component import Column
from jostle.state.snapshot.batch_template import BatchTemplate
from jostle.state.storage.store import Store
from jostle.world.attributes import reading
from jostle.world.bodies import Reals, _BodyHandle
from jostle.world.handles import Handle, Selection
from jostle.world.joints import Joints, _JointHandle
from jostle.world.keywords import BodyChanges
from jostle.world.laws import Description

if TYPE_CHECKING:
    pass

Flags = NDArray[np.bool_]
Objects = NDArray[np.object_]

# How many axes one row of a value has, where it has any.
_ROW_NDIM = {name: len(component.shape) for name, component in BODY_COMPONENTS.items()} | {"limits": 1}


class BatchStorage(Protocol):
    """All that a handle needs of its `Batch`: the store, and the template that says how worlds lie in it."""

    _store: Store
    _template: BatchTemplate


class _FixedRows(Selection):
    """A selection that never has to look up its rows again.

    In a batch, rows never move, and a joint that breaks keeps its row until a reset repairs it.
    """

    __slots__ = ()

    def rows(self) -> Ints:
        return self._rows


def broadcast_rows(name: str, array: Column, shape: Dimensions, axes: int) -> Column:
    """Broadcast all but the last `axes` to `shape`, and make them one axis. A single value stays as it is."""
    if array.ndim <= axes:
        return array
    row = array.shape[array.ndim - axes :]
    try:
        return np.broadcast_to(array, shape + row).reshape(int(np.prod(shape)), *row)
    except ValueError:
        raise ValueError(
            f"{name} must broadcast to {shape + row}, with the worlds first, got shape {array.shape}"
        ) from None


class _BatchHandle(Handle):
    """What `BatchBodies` and `BatchJoints` share: converting values to and from the shape of their rows."""

    __slots__ = ("_batch",)
    _batch: BatchStorage
    _table: str

    @classmethod
    def _at(cls, batch: BatchStorage, rows: Ints, along: int = 0) -> Self:
        """Make a handle to an array of rows, whose shape it takes."""
        store, flat = batch._store, rows.ravel()
        table = getattr(store, cls._table)
        handle = cls._many(_FixedRows(store, table, table.view["id"][flat], flat))
        handle._selection.along = along
        object.__setattr__(handle, "_batch", batch)
        object.__setattr__(handle, "_shape", rows.shape)
        return handle

    def __reduce__(self) -> tuple[Any, ...]:
        return self._at, (self._batch, self._grid(), self._selection.along)

    def _grid(self) -> Ints:
        """Return the rows in the handle's shape."""
        return self._selection.rows().reshape(self._shape)

    def _reading(self, column: Column) -> Any:
        return reading(column.reshape(self._shape + column.shape[1:])[()])

    def _flat(self, name: str, value: Any, axes: int | None = None) -> Any:
        """Flatten a user's value to a row for each entity, unless it is one for all.

        Its checks come later.
        """
        if isinstance(value, Description):
            return type(value)(**{key: self._flat(key, item, 0) for key, item in value._plain().items()})
        value = checks.unwrap_rotation(value)
        try:
            array = np.asarray(value)
        except ValueError:
            return value
        if name == "color" and array.size and isinstance(array.flat[0], str):
            return broadcast_rows(name, array, self._shape, 0).tolist()
        if name == "inertia" and array.shape[-1:] == (3,) and array.shape[-2:] != (3, 3):
            array = np.where(np.eye(3, dtype=bool), checks.numbers(name, array)[..., None], 0.0)
        axes = _ROW_NDIM.get(name, 0) if axes is None else axes
        return broadcast_rows(name, array, self._shape, axes) if array.ndim > axes else value

    def _own_ids(self, table: str, ids: Ints) -> Ints:
        """Return ids as they are in the world that was copied, in the handle's shape."""
        return self._reading(self._batch._template.own_ids(table, ids))  # type: ignore[no-any-return]

    @property
    def ids(self) -> Ints:
        """Their numbers, which are the same in every world."""
        return self._own_ids(self._table, self._selection.ids)

    def __len__(self) -> int:
        return len(self._grid())

    def __getitem__(self, index: Any) -> Self:
        """Select some of them, as from the array of their `ids`. The worlds come first."""
        return self._at(self._batch, np.asarray(self._grid()[index]), self._selection.along)

    def __repr__(self) -> str:
        first = reprlib.repr(np.ravel(self.ids)[:7].tolist())
        return f"<{type(self).__name__} of shape {self._shape}: ids {first}>"


class BatchBodies(_BatchHandle, _BodyHandle[Reals, NDArray[np.integer[Any]], Flags, Column, Objects]):
    """A body or several in the worlds of a batch, with the properties and methods of `Bodies`.

    Readings have a leading world axis, and values broadcast to that as in NumPy.
    """

    __slots__ = ()
    _table = "bodies"

    def set(self, where: ArrayLike | slice | None = None, **components: Unpack[BodyChanges]) -> None:
        """Assign several components at once: all of them or, after an error, none.

        `where` picks worlds, as an index does. With a mask, values may have a row for every world instead.
        """
        chosen = self if where is None else self[where]
        is_mask = np.asarray(where).dtype.kind == "b"
        values: dict[str, Any] = {}
        for name, value in components.items():
            array = np.asarray(checks.unwrap_rotation(value)) if is_mask else None
            if array is not None and self._has_every_world(name, array):
                row = array.shape[len(self._shape) :]
                value = broadcast_rows(name, array, self._shape, len(row)).reshape(self._shape + row)[where]  # type: ignore[index]
            values[name] = value
        _BodyHandle.set(chosen, None, **values)

    def _has_every_world(self, name: str, array: Column) -> bool:
        """Whether a value has a row for every world, and not just for those under a mask."""
        axes = _ROW_NDIM.get(name, 0)
        if (name == "inertia" and array.shape[-2:] != (3, 3)) or (
            name == "color" and array.dtype.kind == "U"
        ):
            axes -= 1
        return array.ndim == len(self._shape) + axes and array.shape[:1] == self._shape[:1]


class BatchJoints(_BatchHandle, _JointHandle[Reals, Flags, Column, Objects]):
    """A joint or several in the worlds of a batch, with the properties and methods of `Joints`.

    Readings have a leading world axis, and values broadcast to that as in NumPy. Where a joint has broken,
    `alive` is false and it does nothing, but it can still be read.
    """

    __slots__ = ()
    _table = "joints"

    def _along(self, along: int) -> Self:
        return self._at(self._batch, self._grid(), along)

    @property
    def a(self) -> Ints:
        """The ids of the first bodies."""
        return self._own_ids("bodies", Joints._many(self._selection)._ends("a"))

    @property
    def b(self) -> Ints:
        """The ids of the second bodies; −1 for the world."""
        return self._own_ids("bodies", Joints._many(self._selection)._ends("b"))
