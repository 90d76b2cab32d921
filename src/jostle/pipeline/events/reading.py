"""Makes the arrays of contacts and events that users read from a step's output."""

from dataclasses import dataclass

import numpy as np

from jostle.checks import Floats, Ints, frozen
from jostle.constants import SLOP
from jostle.pipeline.data.contact_arrays import Column, Contacts, contact_geometry
from jostle.pipeline.data.keys import ROW_BITS
from jostle.pipeline.data.manifolds import A_TRIGGERS, B_TRIGGERS, SOLID
from jostle.pipeline.events.records import ENDED_SHIFT, Breakage, StepOutput
from jostle.state.edit.joint_calls import ANCHOR_A, read_anchors
from jostle.state.storage.editor import packed_rows
from jostle.state.storage.store import Store


@dataclass(frozen=True, eq=False)
class ContactForces(Contacts):
    """The manifolds that touched or pushed in a step, as they were at its start."""

    force: Column
    """(n, 3) in N, on `b`: the mean over the step, friction included. `a` gets the opposite."""


@dataclass(frozen=True, eq=False)
class Events:
    """What one call of `step` brought, in order of time. Each `_step` counts from 0 within that call."""

    began: Column
    """(n, 2) ids of bodies that came into contact, the lower first."""
    began_step: Column
    began_impulse: Column
    """(n,) in N s: how hard they pushed each other apart in that step."""
    ended: Column
    """(n, 2) ids of bodies that parted, or of which one was removed."""
    ended_step: Column
    entered: Column
    """(n, 2) ids of a trigger and of a body that came to overlap it."""
    entered_step: Column
    left: Column
    left_step: Column
    broke: Column
    """(n,) ids of joints that broke, and are gone."""
    broke_step: Column
    broke_bodies: Column
    """(n, 2) ids of the bodies `a` and `b` that each held; −1 is the world."""
    broke_point: Column
    """(n, 3) in m: where its anchor on `a` was at the end of that step."""


class OutputReader:
    """Makes arrays of the output, once a step at most. The caller holds the store's lock."""

    def __init__(self, output: StepOutput) -> None:
        self._output = output
        self._contacts: tuple[int, ContactForces] | None = None
        self._totals: tuple[tuple[ContactForces, range | None], Column, Column] | None = None

    def contacts(self) -> ContactForces:
        if self._contacts is None or self._contacts[0] != self._output.serial:
            self._contacts = self._output.serial, _contacts(self._output)
        return self._contacts[1]

    def forces_on(self, ids: Ints, parts: range | None = None) -> Floats:
        """The sum of the contact forces on each of these bodies, or on some `parts` of each."""
        contacts = self.contacts()
        if self._totals is None or self._totals[0] != (contacts, parts):
            bodies, places = np.unique(np.concatenate([contacts.b, contacts.a]), return_inverse=True)
            forces = np.concatenate([contacts.force, -contacts.force]).T
            if parts is not None:
                touched = np.concatenate([contacts.part_b, contacts.part_a])
                forces = np.where((touched >= parts.start) & (touched < parts.stop), forces, 0.0)
            sums = np.column_stack([np.bincount(places, along, len(bodies) + 1) for along in forces])
            self._totals = (contacts, parts), np.append(bodies, np.iinfo(np.int64).max), sums
        _, known, totals = self._totals  # each ends with a spare row, for ids beyond the rest
        places = known.searchsorted(ids)
        return np.where((known[places] == ids)[:, None], totals[places], 0.0)

    def events(self) -> Events:
        current = slice(None if self._output.steps else 0)
        events = self._output.events.view[current]
        broke = self._output.breakages.view[current]
        began, ended = events["changes"], events["changes"] >> ENDED_SHIFT
        hit, parted = events[began & SOLID != 0], events[ended & SOLID != 0]
        columns = (
            *(_ids(hit), hit["step"], hit["impulse"], _ids(parted), parted["step"]),
            *(*_sensings(events, began), *_sensings(events, ended)),
            *(broke["joint"], broke["step"], _ids(broke), broke["point"]),
        )
        return Events(*map(frozen, columns))

    def forget(self) -> None:
        """Be as before the first step."""
        self._output.results.resize(0)
        self._output.steps, self._contacts = 0, None

    def note_broken(self, store: Store) -> None:
        """Add the joints that the step just taken has broken, while the store still has them."""
        joints, ids = store.joints.view, store.bodies.view["id"]
        rows = np.flatnonzero(joints["broken"] & joints["alive"])
        joints, anchors = joints[rows], bytes(len(rows) * ANCHOR_A.size)
        store.call(read_anchors, packed_rows(rows), anchors, ANCHOR_A.one)
        records = np.zeros(len(joints), Breakage.dtype())
        records["joint"], records["step"] = joints["id"], self._output.steps - 1
        records["a"] = ids[joints["a"]]
        records["b"] = np.where(joints["b"] < 0, -1, ids[joints["b"]])
        records["point"] = np.frombuffer(anchors).reshape(-1, 3)
        first = self._output.breakages.claim(len(records))
        self._output.breakages.view[first:] = records


def _ids(events: Column) -> Column:
    return np.column_stack([events["a"], events["b"]])


def _sensings(events: Column, roles: Column) -> tuple[Column, Column]:
    """Ids with the trigger first, and steps. Two triggers that meet give a row each."""
    index, swapped = np.nonzero(roles[:, None] & (A_TRIGGERS, B_TRIGGERS))
    ids = _ids(events[index])
    return np.where(swapped[:, None], ids[:, ::-1], ids), events["step"][index]


def _keys(row_a: Column, row_b: Column) -> Column:
    return row_a.astype(np.int64) << ROW_BITS | row_b  # type: ignore[no-any-return]


def _contacts(output: StepOutput) -> ContactForces:
    results, manifolds = output.results.view[:-1], output.manifolds.view
    indices = np.flatnonzero(results["gap"] <= SLOP)
    keys = _keys(manifolds["a"][indices], manifolds["b"][indices])
    order = keys.argsort(kind="stable")
    indices, touching, starts = indices[order], output.touching.view, output.extents.view[1:]
    touches = touching.take(_keys(touching["row_a"], touching["row_b"]).searchsorted(keys[order]))
    manifolds = manifolds.take(indices)

    slot_a, slot_b = (starts["row"].searchsorted(manifolds[end]).clip(max=len(starts) - 1) for end in "ab")
    from_a = starts["row"][slot_a] == manifolds["a"]  # at least one of the two moved
    arm = np.where(from_a[:, None], manifolds["arm_a"], manifolds["arm_b"])
    geometry = contact_geometry(manifolds, starts["center"][np.where(from_a, slot_a, slot_b)] + arm)
    force = results["impulse"][indices] / output.dt
    return ContactForces(*map(frozen, (touches["a"], touches["b"], *geometry, force)))
