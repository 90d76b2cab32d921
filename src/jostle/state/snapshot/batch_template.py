"""Lays out the worlds of a batch in one store. Each is a copy of a template, and they follow each other.

World w holds the template's rows plus w × its length, and its ids plus w × its next id. So ids still ascend
with rows, and a division tells the world of either. The caller holds the store's lock.
"""

import numpy as np

from jostle.checks import Ints
from jostle.constants import MAX_BODIES, MAX_JOINTS
from jostle.state import snapshot as snapshots
from jostle.state.schema.component import Column
from jostle.state.schema.tables import ID_FIELDS, ROW_FIELDS, TABLES
from jostle.state.snapshot import Snapshot
from jostle.state.snapshot.contents import ENTITIES, Contents
from jostle.state.storage.entities import Rows, as_bytes
from jostle.state.storage.store import Store

_LISTS = [name for name in TABLES if name not in (*ENTITIES, "worlds")]  # whose length varies by world
_STRUCTURE = "alive", "collide", "exact", "name"  # what the caches and indices know of a joint
_EXACTING = "armature", "limit_impedance"  # fields of an axis that make its joint exact


class BatchTemplate:
    """One world's state without dead rows, from which the worlds of a batch are filled and reset."""

    def __init__(self, snapshot: Snapshot) -> None:
        snapshots.restore(store := Store(), snapshot)
        store.compact()
        self.snapshot, self.store = snapshots.take(store), store
        self.contents = Contents.of(store)
        self.lengths = {name: len(self.contents.tables[name]) for name in ENTITIES}
        self.strides = dict(zip(ENTITIES, self.contents.next_ids, strict=True))

        # For each table: its fields that differ by world, with how much they grow from one to the next.
        self._steps: dict[str, dict[str, int]] = {
            name: {"world": 1} if "world" in (dtype.names or ()) else {} for name, dtype in TABLES.items()
        }
        for fields, steps in (ID_FIELDS, self.strides), (ROW_FIELDS, self.lengths):
            for path, target in fields.items():
                table, field = path.split(".")
                self._steps[table][field] = steps[target]

    def rows(self, table: str, worlds: Ints) -> Ints:
        """Return all the rows of the bodies, or of the joints, in some worlds."""
        length = self.lengths[table]
        return (worlds[:, None] * length + np.arange(length)).ravel()

    def own_ids(self, table: str, ids: Ints) -> Ints:
        """Convert ids of a batch to those in the world that was copied. A −1 stays."""
        return np.where(ids < 0, -1, ids % max(self.strides[table], 1))

    def _shift(self, table: str, records: Column, worlds: Ints | int) -> Column:
        """Move records on by so many worlds, by changing their ids and rows in place. A row of −1 stays."""
        for field, step in self._steps[table].items():
            column = records[field]
            column += np.where(column < 0, 0, worlds * step)
        return records

    def _worlds_of(self, table: str, records: Column) -> Ints:
        """Tell which world each record belongs to, from any field that grows with the world."""
        field, step = next(iter(self._steps[table].items()))
        worlds: Ints = records[field] // step
        return worlds

    def _copies(self, table: str, worlds: Ints) -> Rows:
        """Copy the template's rows of a table for each of these worlds."""
        records = self.contents.tables[table]
        original = self.contents.rows(table) if table in ENTITIES else Rows(records, {})
        copies = original.take(np.tile(np.arange(len(records)), len(worlds)))
        self._shift(table, copies.records, worlds.repeat(len(records)))
        return copies

    def store_of(self, count: int) -> Store:
        """Make a store with `count` copies of the template."""
        limits = ("bodies", MAX_BODIES), ("joints", MAX_JOINTS)
        for table, limit in limits:
            if count * self.lengths[table] > limit:
                raise ValueError(
                    f"a batch holds at most {limit} {table}, got {count} × {self.lengths[table]}"
                )
        store, next_ids = Store(), (count * self.strides["bodies"], count * self.strides["joints"])
        tables = {name: self._copies(name, np.arange(count)) for name in TABLES}
        snapshots.restore(store, self._snapshot(tables, self.contents.scalars, next_ids))
        store.is_batch, store.bodies.stride = True, self.strides["bodies"]
        return store

    def extract(self, store: Store, world: int) -> Snapshot:
        """Take a snapshot of one world of a batch, as a world of its own."""
        contents, tables = Contents.of(store), {}
        for name, records in contents.tables.items():
            if name in ENTITIES:
                tables[name] = contents.rows(name).take(self.rows(name, np.array([world])))
            else:
                owners = self._worlds_of(name, records) if name in _LISTS else np.arange(len(records))
                tables[name] = Rows(records, {}).take(np.flatnonzero(owners == world))
            self._shift(name, tables[name].records, -world)
        tables["worlds"].records["failed"] = False  # alone, it raises an error instead
        return self._snapshot(tables, contents.scalars, self.contents.next_ids)

    def fitted(self, store: Store, snapshot: Snapshot) -> Snapshot:
        """Check that a snapshot is of this batch, and give it the batch's rows.

        A pickled snapshot has lost the rows of its broken joints, so these are put back as dead rows.
        """
        joints, table = snapshot._table("joints"), store.joints
        sizes = snapshot._next_ids, snapshot._copy.length, snapshot._dead[0]
        ids = table.view["id"]
        if sizes != ((store.bodies.next_id, table.next_id), len(store.bodies), 0) or not (
            np.array_equal(joints["id"], ids) or np.isin(joints["id"], ids).all()
        ):
            raise ValueError("the snapshot is of worlds with other bodies or joints than this batch's")
        if len(joints) == len(table):
            return snapshot
        contents, rows = snapshot._contents(), ids.searchsorted(joints["id"])
        tables = {
            name: Rows(records.copy(), {}) for name, records in contents.tables.items() if name in _LISTS
        }
        for name, field in (path.split(".") for path, target in ROW_FIELDS.items() if target == "joints"):
            tables[name].records[field] = rows[tables[name].records[field]]
        tables["bodies"], tables["worlds"] = contents.rows("bodies"), Rows(contents.tables["worlds"], {})
        whole = tables["joints"] = table.packed(np.arange(len(table)))
        whole.records["alive"], whole.objects["name"][:] = False, ""
        whole.records[rows], whole.objects["name"][rows] = joints, snapshot._joint_names
        return self._snapshot(tables, contents.scalars, contents.next_ids)

    def _snapshot(self, tables: dict[str, Rows], scalars: Column, next_ids: tuple[int, int]) -> Snapshot:
        records = {name: rows.records for name, rows in tables.items()}
        objects = {name: tables[name].objects for name in ENTITIES}
        return snapshots.snapshot_of(Contents(records, objects, scalars, next_ids, self.contents.robots))

    def reset(self, store: Store, chosen: Column) -> None:
        """Put the template back in the worlds under a mask. Bodies that are as they were are left alone."""
        store.require_idle()
        state, bodies, joints, worlds = store.state, store.bodies, store.joints, np.flatnonzero(chosen)
        rows, fresh = self.rows("bodies", worlds), self._copies("bodies", worlds)
        differs = _differs(bodies.packed(rows), fresh)
        differs |= state.worlds.view["failed"][worlds].repeat(self.lengths["bodies"])
        rows, fresh = rows[differs], fresh.take(np.flatnonzero(differs))

        joint_rows, fresh_joints = self.rows("joints", worlds), self._copies("joints", worlds)
        new_names, new_records, all_joints = fresh_joints.objects["name"], fresh_joints.records, None
        dead = joints.dead - np.count_nonzero(~joints.view["alive"][joint_rows])
        if any(
            (joints.column(name)[joint_rows] != (new_names if name == "name" else new_records[name])).any()
            for name in _STRUCTURE
        ):
            all_joints = joints.packed(np.arange(len(joints)))
            all_joints.records[joint_rows], all_joints.objects["name"][joint_rows] = new_records, new_names
        reshapes_trees = any(
            (joints.view["axes"][name][joint_rows] != new_records["axes"][name]).any() for name in _EXACTING
        )
        lists = {name: self._list_after_reset(name, getattr(state, name).view, chosen) for name in _LISTS}

        def write() -> None:
            state.has_sleepers |= bool(fresh.records["asleep"].any())
            state.new_sleepers |= state.has_sleepers
            as_bytes(bodies.view)[rows] = as_bytes(fresh.records)
            bodies.write(rows, fresh.objects)
            if all_joints is None:
                as_bytes(joints.view)[joint_rows] = as_bytes(new_records)
            else:
                joints.replace(all_joints)
            joints.dead = int(dead)
            state.joints_changed |= reshapes_trees
            state.worlds.view[worlds] = self.contents.tables["worlds"]
            for name, records in lists.items():
                if records is not None:
                    getattr(state, name).resize(len(records))
                    as_bytes(getattr(state, name).view)[:] = as_bytes(records)

        store.pages.mark_dirty(rows, heads_only=False)
        store.rewind(rows, write, invalidate=False, whole=False)

    def _list_after_reset(self, table: str, records: Column, chosen: Column) -> Column | None:
        """Merge the other worlds' records with the template's, by world. Returns None if nothing changes."""
        has_own = len(self.contents.tables[table]) > 0
        if not (len(records) or has_own):
            return None
        kept = Rows(records, {}).take(np.flatnonzero(~chosen[self._worlds_of(table, records)])).records
        if not has_own:
            return kept
        fresh = self._copies(table, np.flatnonzero(chosen)).records
        both = np.concatenate([as_bytes(kept), as_bytes(fresh)]).view(records.dtype)[:, 0]
        return Rows(both, {}).take(self._worlds_of(table, both).argsort(kind="stable")).records


def _differs(old: Rows, new: Rows) -> Column:
    """Tell for each row whether any of its bytes or objects differs."""
    words = as_bytes(old.records).view(np.int32) != as_bytes(new.records).view(np.int32)
    differs: Column = words.any(axis=1)
    for name, column in old.objects.items():
        differs |= column != new.objects[name]
    return differs
