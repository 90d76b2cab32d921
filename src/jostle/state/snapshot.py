"""Taking the whole state of a store, and putting it back. The caller holds the lock."""

from __future__ import annotations

import copyreg
from typing import Any, Self

import numpy as np

from jostle.native.layout import Struct
from jostle.state import archive
from jostle.state.component import Column
from jostle.state.contents import SCALARS, TABLES, Contents
from jostle.state.entities import Rows, copied
from jostle.state.pages import BodyCopy
from jostle.state.store import Store
from jostle.state.tables import State

_IS_SCALAR = np.zeros(State.dtype().itemsize, bool)  # for each byte of the record
for _name in SCALARS:
    _IS_SCALAR[Struct(State).offset(_name) :][: State.dtype()[_name].itemsize] = True


class Snapshot:
    """A world at one moment, for `World.restore`. It never changes, and it pickles."""

    __slots__ = ("_bodies", "_dead", "_joint_names", "_next_ids", "_scalars", "_tables")
    _bodies: BodyCopy
    _tables: dict[str, Column]  # all the others, whole
    _joint_names: Column
    _scalars: Column
    _next_ids: tuple[int, int]  # of bodies and of joints, like the next
    _dead: tuple[int, int]

    def __init__(self) -> None:
        raise TypeError("a Snapshot comes from world.snapshot()")

    @classmethod
    def _made(cls, bodies: BodyCopy, contents: Contents, dead: tuple[int, int]) -> Self:
        self = object.__new__(cls)
        self._bodies, self._dead, self._next_ids = bodies, dead, contents.next_ids
        self._tables = {name: copied(contents.tables[name]) for name in TABLES if name != "bodies"}
        self._joint_names = contents.objects["joints"]["name"][: len(self._tables["joints"])].copy()
        self._scalars = copied(contents.scalars)
        return self

    def _contents(self) -> Contents:
        records, objects = self._bodies.whole()
        beside = {"bodies": objects, "joints": {"name": self._joint_names}}
        return Contents({"bodies": records} | self._tables, beside, self._scalars, self._next_ids)

    @property
    def time(self) -> float:
        """The world's simulated time at that moment, in s."""
        return float(self._scalars["time"][0])

    def __reduce__(self) -> tuple[Any, ...]:
        return unpacked, (archive.encode(self._contents()), "a pickled snapshot")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: Any) -> Self:
        return self

    def __repr__(self) -> str:
        count = self._bodies.length - self._dead[0]
        return f"<Snapshot of {count} {'body' if count == 1 else 'bodies'} at {self.time:.6g} s>"


def unpacked(arrays: dict[str, Column], source: object) -> Snapshot:
    """From the arrays of a file or a pickle, which are checked."""
    contents = archive.decode(arrays, source)
    return Snapshot._made(BodyCopy.of(contents.rows("bodies")), contents, (0, 0))


def take(store: Store) -> Snapshot:
    return Snapshot._made(store.pages.copy(), Contents.of(store), (store.bodies.dead, store.joints.dead))


def restore(store: Store, snapshot: Snapshot) -> None:
    store.require_idle()
    state, bodies, joints, tables = store.state, store.bodies, store.joints, snapshot._tables
    rows, content = store.pages.differences(snapshot._bodies)
    # Every box in the trees is padded by the margin, and hangs from the root of its world.
    scalars = state._memory[None]
    afresh = snapshot._scalars["settings"]["contact_margin"][0] != scalars["settings"]["contact_margin"][0]
    afresh |= len(tables["worlds"]) > 1 and snapshot._bodies.length != len(bodies)
    afresh |= store.is_batch and not np.array_equal(tables["worlds"]["failed"], store.setting("failed"))

    def write() -> None:
        reshaped = len(rows) or len(bodies) != snapshot._bodies.length
        if reshaped and (state.has_sleepers or np.count_nonzero(content.records["asleep"])):
            state.has_sleepers = state.new_sleepers = True
        store.pages.put(snapshot._bodies, rows, content)
        if len(joints) or len(tables["joints"]):
            joints.replace(Rows(tables["joints"], {"name": snapshot._joint_names}))
        for name, records in tables.items():
            array = state._read(name)
            if len(array) != len(records):
                array.resize(len(records))
            if len(records) and name != "joints":
                array.view.view(np.uint8)[:] = records.view(np.uint8)
        np.copyto(scalars.view(np.uint8), snapshot._scalars.view(np.uint8), where=_IS_SCALAR)
        for table, next_id, dead in zip((bodies, joints), snapshot._next_ids, snapshot._dead, strict=True):
            table.count_from(next_id)
            table.dead = dead

    store.rewind(rows, write, bool(afresh))


def store_of(snapshot: Snapshot) -> Store:
    restore(store := Store(), snapshot)
    return store


def _reduced(store: Store) -> tuple[Any, ...]:
    with store.lock:
        return store_of, (take(store),)


# So a world and its handles, when they are pickled or deep-copied together, share one new store.
copyreg.pickle(Store, _reduced)
