"""Takes snapshots of a store, and restores them. The caller holds the store's lock.

`Snapshot`, `unpacked` and `store_of` live in this file because pickles name them by this path.
"""

from __future__ import annotations

import copyreg
from typing import Any, Self

import numpy as np

from jostle.state.schema.component import Column
from jostle.state.schema.tables import SCALARS, TABLES, State
from jostle.state.snapshot import archive
from jostle.state.snapshot.contents import Contents
from jostle.state.storage.entities import Rows
from jostle.state.storage.pages import StateCopy, rows_in
from jostle.state.storage.robots import RobotRecord
from jostle.state.storage.store import Store

_NO_NAMES = np.zeros(0, object)


class Snapshot:
    """A world at one moment, for `World.restore`. It never changes, and it pickles."""

    __slots__ = ("_copy", "_dead", "_joint_names", "_next_ids", "_robots", "_worlds")
    _copy: StateCopy
    _joint_names: Column
    _worlds: int
    _next_ids: tuple[int, int]  # of bodies and of joints
    _dead: tuple[int, int]  # how many rows of each are dead
    _robots: tuple[RobotRecord, ...]

    def __init__(self) -> None:
        raise TypeError("a Snapshot comes from world.snapshot()")

    @classmethod
    def _made(
        cls,
        copy: StateCopy,
        joint_names: Column,
        worlds: int,
        next_ids: tuple[int, int],
        dead: tuple[int, int],
        robots: tuple[RobotRecord, ...],
    ) -> Self:
        self = object.__new__(cls)
        self._copy, self._joint_names, self._worlds = copy, joint_names, worlds
        self._next_ids, self._dead, self._robots = next_ids, dead, robots
        return self

    def _table(self, name: str) -> Column:
        """Return any table but that of the bodies, which is held in pages."""
        return self._copy.buffer.parts()[name]

    def _contents(self) -> Contents:
        """Assemble the whole state as plain arrays."""
        records, objects = self._copy.bodies()
        parts = self._copy.buffer.parts() | {"bodies": records}
        beside = {"bodies": objects, "joints": {"name": self._joint_names}}
        tables = {name: parts[name] for name in TABLES}
        return Contents(tables, beside, self._copy.buffer.scalars, self._next_ids, self._robots)

    @property
    def time(self) -> float:
        """The world's simulated time at that moment, in s."""
        return float(self._copy.buffer.scalars["time"][0])

    def __reduce__(self) -> tuple[Any, ...]:
        return unpacked, (archive.encode(self._contents()), "a pickled snapshot")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __repr__(self) -> str:
        count = self._copy.length - self._dead[0]
        return f"<Snapshot of {count} {'body' if count == 1 else 'bodies'} at {self.time:.6g} s>"


def unpacked(arrays: dict[str, Column], source: object) -> Snapshot:
    """Make a snapshot from the arrays of a file or a pickle, after checking them."""
    return snapshot_of(archive.decode(arrays, source))


def snapshot_of(contents: Contents) -> Snapshot:
    """Make a snapshot from tables that no store owns. All their bodies must be alive."""
    state, joints = State(), contents.rows("joints")
    for name, records in contents.tables.items():
        getattr(state, name).adopt(records)
    for name in SCALARS:
        state._memory[name] = contents.scalars[name][0]
    state.has_sleepers = bool(contents.tables["bodies"]["asleep"].any())
    copy = StateCopy.of(state, contents.objects["bodies"])
    dead = 0, int(np.count_nonzero(~joints.records["alive"]))
    names = joints.objects["name"].copy()
    return Snapshot._made(copy, names, len(state.worlds), contents.next_ids, dead, contents.robots)


def take(store: Store) -> Snapshot:
    """Take a snapshot, which shares its unchanged pages with the one before."""
    bodies, joints = store.bodies, store.joints
    names = joints.objects["name"][: len(joints)].copy() if len(joints) else _NO_NAMES
    next_ids, dead = (bodies.next_id, joints.next_id), (bodies.dead, joints.dead)
    return Snapshot._made(store.pages.copy(), names, store.world_count, next_ids, dead, store.robots)


def restore(store: Store, snapshot: Snapshot) -> None:
    """Make a store equal to a snapshot, writing only the pages that differ."""
    store.require_idle()
    bodies, joints, copy = store.bodies, store.joints, snapshot._copy
    pages, resized = store.pages.differences(copy), copy.length != len(bodies)
    # Every box in the trees hangs from the root of its world.
    invalidate = snapshot._worlds > 1 and resized
    invalidate |= store.is_batch and not np.array_equal(
        snapshot._table("worlds")["failed"], store.setting("failed")
    )

    def write() -> None:
        if len(joints) or len(snapshot._joint_names):
            joints.replace(Rows(snapshot._table("joints"), {"name": snapshot._joint_names}))
        store.pages.put(copy, pages, resized or bool(pages))
        store.world_count, store.robots = snapshot._worlds, snapshot._robots
        bodies.count_from(snapshot._next_ids[0])
        joints.count_from(snapshot._next_ids[1])
        bodies.dead, joints.dead = snapshot._dead

    store.rewind(rows_in(pages), write, invalidate)


def store_of(snapshot: Snapshot) -> Store:
    """Make a new store from a snapshot."""
    restore(store := Store(), snapshot)
    return store


def _reduced(store: Store) -> tuple[Any, ...]:
    with store.lock:
        return store_of, (take(store),)


# So a world and its handles, when they are pickled or deep-copied together, share one new store.
copyreg.pickle(Store, _reduced)
