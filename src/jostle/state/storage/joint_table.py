"""The table of joints, with efforts, couplings and tendons, and the fields that follow from others."""

from collections.abc import Callable, Mapping
from typing import TypeAlias

import numpy as np

from jostle.checks import Ints
from jostle.geometry.joint_axes import DISTANCE, RX
from jostle.state.schema.component import Column
from jostle.state.schema.joint import JOINT_COMPONENTS, Coupling
from jostle.state.schema.tables import State
from jostle.state.storage.entities import Entities, Rows, as_bytes, update_index
from jostle.state.storage.joint_bits import derive_bits, mark_driven

Write: TypeAlias = Callable[[], None]
AxisFields: TypeAlias = Mapping[str, Column | float]  # some fields of `Axis`: one value, or one a joint

_JOINT_DEFAULTS = {name: item.with_rows(item.encode(item.default)) for name, item in JOINT_COMPONENTS.items()}
_REMOVED_JOINT = {"alive": np.array([False]), "name": _JOINT_DEFAULTS["name"]}
_FIELDS_BEHIND_BITS = frozenset({"low", "high", "limit_stiffness", "motor", "friction", "drag", "armature"})


class JointTable(Entities):
    """The joints of a store.

    Its methods change nothing themselves. Each prepares a write, which may be repeated, for `Store` to carry
    out.
    """

    def __init__(self, state: State, bodies: Entities) -> None:
        super().__init__("joint", state.joints, JOINT_COMPONENTS, _JOINT_DEFAULTS)
        self._state, self._bodies = state, bodies
        self.efforts, self.couplings, self.tendons = state.efforts, state.couplings, state.tendons
        self._ids_by_body: dict[int, set[int]] | None = None  # made at the first search

    def attached(self) -> dict[int, set[int]]:
        """Return the ids of the joints at each body's id. The index is built on first use."""
        if self._ids_by_body is None:
            index: dict[int, set[int]] = {}
            self._attach(index, self.living(), enter=True)
            self._ids_by_body = index
        return self._ids_by_body

    def _attach(self, index: dict[int, set[int]] | None, rows: Ints | slice, enter: bool) -> None:
        """Enter some joints in the index of their bodies, or take them out."""
        if index is None:
            return
        for end in "a", "b":
            ends = self.view[end][rows]
            bodies, ids = self._bodies.view["id"][ends[ends >= 0]], self.view["id"][rows][ends >= 0]
            for body, id in zip(bodies.tolist(), ids.tolist(), strict=True):
                update_index(index, body, id, enter)

    def take_appended(self, start: int, next_id: int, objects: Mapping[str, Column]) -> None:
        super().take_appended(start, next_id, objects)
        self._attach(self._ids_by_body, slice(start, None), enter=True)

    def assignment(self, rows: Ints, values: Mapping[str, Column]) -> Write:
        """Prepare to assign components."""

        def write() -> None:
            self.write(rows, values)
            if "collide" in values or "exact" in values:
                self._state.joints_changed = True

        return write

    def axis_change(self, rows: Ints, axes: Ints, fields: AxisFields) -> Write:
        """Prepare to set fields of one axis of each row."""

        def write() -> None:
            stored = self.view["axes"]
            for field, value in fields.items():
                stored[field][rows, axes] = value
            if "high" in fields:  # only a length of zero locks these, so they follow the new limit
                lengths = rows[axes == DISTANCE]
                stored["low"][lengths, :RX], stored["high"][lengths, :RX] = -np.inf, np.inf
            if "armature" in fields or "limit_impedance" in fields:  # Either makes a joint exact.
                self._state.joints_changed = True
            if not _FIELDS_BEHIND_BITS.isdisjoint(fields):
                self._derive(rows)

        return write

    def coupling(self, followers: Ints, couplings: Column | None) -> tuple[Ints, Write]:
        """Prepare to replace the couplings of some followers. Also returns the rows that this concerns."""
        old, new = self.couplings.view, np.zeros(0, Coupling.dtype()) if couplings is None else couplings
        ended = np.isin(old["follower"], followers)
        kept = np.concatenate([old[~ended], new], dtype=old.dtype)
        rows = np.concatenate([followers, old["leader"][ended], new["leader"]])

        def write() -> None:
            self.couplings.assign(kept)
            self._derive(rows)
            self._state.joints_changed = True

        return rows, write

    def tendon_addition(self, terms: Column) -> Write:
        """Prepare to append whole tendons."""
        start = len(self.tendons)

        def write() -> None:
            self.tendons.resize(start + len(terms))
            self.tendons.view[start:] = terms
            self._state.joints_changed = True

        return write

    def removal(self, rows: Ints, body_rows: Ints) -> tuple[Ints, Write]:
        """Prepare to remove these joints and those at these bodies.

        A tendon goes with any of its joints. Also returns the rows that this concerns.
        """
        if len(self) > self.dead and len(body_rows):
            attached, bodies = self.attached(), self._bodies.view["id"][body_rows].tolist()
            ids = [id for body in bodies for id in attached.get(body, ())]
            rows = np.concatenate([rows, self.find(np.array(ids, np.int64))]) if ids else rows
        if not len(rows):
            return rows, lambda: None
        rows = np.unique(rows)
        dead, efforts, couplings = self.dead + len(rows), self.efforts.view, self.couplings.view
        efforts = efforts[~np.isin(efforts["row"], rows)]
        ended = np.isin(couplings["follower"], rows) | np.isin(couplings["leader"], rows)
        partners = np.concatenate([couplings["follower"][ended], couplings["leader"][ended]])
        couplings, terms = couplings[~ended], self.tendons.view
        tendon = np.cumsum(terms["terms"] > 0)  # to which each term belongs
        cut = np.isin(tendon, tendon[np.isin(terms["row"], rows)])
        partners, terms = np.concatenate([partners, terms["row"][cut]]), terms[~cut]

        def write() -> None:
            self._attach(self._ids_by_body, rows, enter=False)
            self.write(rows, _REMOVED_JOINT)
            self.efforts.assign(efforts)
            self.couplings.assign(couplings)
            self.tendons.assign(terms)
            if len(partners):
                self._derive(partners)
            self.dead, self._state.joints_changed = dead, True
            self.removals += 1

        return np.union1d(rows, partners), write

    def compaction(self) -> Write:
        """Prepare to drop the dead rows, and to renumber the efforts, couplings and tendons to match."""
        living = self.living()
        packed = self.packed(living)
        references = [self.efforts.view["row"], self.tendons.view["row"]]
        references += [self.couplings.view["follower"], self.couplings.view["leader"]]
        renamed = [(column, living.searchsorted(column)) for column in references]

        def write() -> None:
            self.repack(*packed)
            for column, rows in renamed:
                column[:] = rows
            self._state.joints_changed = True

        return write

    def body_renumbering(self, living_bodies: Ints) -> Write:
        """Prepare to renumber the joints' bodies, for a body table that is compacted to these rows."""
        ends = {
            end: np.where(self.view[end] < 0, -1, living_bodies.searchsorted(self.view[end])) for end in "ab"
        }

        def write() -> None:
            if len(self):
                self.write(slice(None), ends)
                self._state.joints_changed = True

        return write

    def replace(self, content: Rows) -> None:
        """Hold these rows, dead ones too, in place of the present ones.

        Unlike the others, this writes at once.
        """
        records, names = content.records, content.objects["name"]
        same = (
            self.view[name].tobytes() == records[name].tobytes()
            for name in ("id", "birth", "alive", "a", "b")
        )
        if all(same) and self.objects["name"][: len(self)].tolist() == names.tolist():
            as_bytes(self.view)[:] = as_bytes(records)
        else:
            self._ids_by_body = self._ids_by_name = None
            self.overwrite(len(records), {0: content.page(0, len(records))})
        self._state.joints_changed = True

    def _derive(self, rows: Ints) -> None:
        """Work out `locked` and `driven` again for some rows."""
        derive_bits(self.view, rows)
        efforts, couplings = self.efforts.view, self.couplings.view
        if len(efforts) or len(couplings):
            mark_driven(self.view, efforts, np.concatenate([couplings["follower"], couplings["leader"]]))
