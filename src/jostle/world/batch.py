"""`Batch`: many copies of a world, stepped in one call."""

from __future__ import annotations

import reprlib
from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import Ints, frozen
from jostle.constants import MAX_WORLDS
from jostle.pipeline.events.reading import ContactForces, Events
from jostle.state.schema.component import Column
from jostle.state.snapshot import Snapshot
from jostle.state.snapshot.batch_template import BatchTemplate
from jostle.world.attributes import Strict
from jostle.world.batch_handles import BatchBodies, BatchJoints, Flags
from jostle.world.batch_queries import BatchQueries
from jostle.world.bodies import Bodies, Body
from jostle.world.character import BatchCharacters, Character, Characters
from jostle.world.editing import Removable
from jostle.world.joints import Joint, Joints
from jostle.world.links import BatchLink, Link
from jostle.world.robot import BatchRobot, Robot, chosen_worlds
from jostle.world.stepping import Stepping
from jostle.world.vehicles import BatchVehicles, Vehicle, Vehicles, all_chassis
from jostle.world.visuals import VisualSources, loaded_visuals, saved_visuals
from jostle.world.world import World


@dataclass(frozen=True, eq=False)
class BatchContacts(ContactForces):
    """The contacts of all worlds, one world after another."""

    world: Column
    """(n,) which world each row is in."""


@dataclass(frozen=True, eq=False)
class BatchEvents(Events):
    """The events of all worlds, in order of time. Each `_world` tells where they happened."""

    began_world: Column
    ended_world: Column
    entered_world: Column
    left_world: Column
    broke_world: Column


class Batch(Stepping, BatchQueries, Strict):
    """`count` independent copies of a world as it is now. Each steps to the same bits as the world alone.

    `gravity` has a row a world. The other settings, and `time`, are shared.
    """

    __slots__ = ("_template", "_visuals")

    def __init__(self, world: World, count: int) -> None:
        if not isinstance(world, World):
            raise TypeError(f"world must be a World, got {reprlib.repr(world)}")
        count = int(checks.integers("count", count, low=1, high=MAX_WORLDS))
        if world._hooks.entries:
            raise ValueError("a batch runs no hooks, so its worlds would differ from this one; see world.off")
        self._fill(world.snapshot(), count, world.threads)
        self._visuals.update(world._visuals)

    def _fill(self, snapshot: Snapshot, count: int, threads: int | None) -> None:
        """Lay out `count` copies of a snapshot in a new store."""
        self._template = BatchTemplate(snapshot)
        self._hold(self._template.store_of(count))
        self.threads = threads
        self._visuals: VisualSources = {}

    def __getstate__(self) -> tuple[Any, ...]:
        visuals = saved_visuals(self._template.store, self._visuals)
        return self._template.snapshot, len(self), self.threads, self.snapshot(), visuals

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self._fill(*state[:3])
        self.restore(state[3])
        self._visuals = loaded_visuals(self._template.store, state[4] if len(state) > 4 else {})

    def __len__(self) -> int:
        return self._store.world_count

    @overload
    def __getitem__(self, handle: Body | Bodies) -> BatchBodies: ...
    @overload
    def __getitem__(self, handle: Joint | Joints) -> BatchJoints: ...
    @overload
    def __getitem__(self, handle: Character | Characters) -> BatchCharacters: ...
    @overload
    def __getitem__(self, handle: Link) -> BatchLink: ...
    @overload
    def __getitem__(self, handle: Robot) -> BatchRobot: ...
    @overload
    def __getitem__(self, handle: Vehicle | Vehicles) -> BatchVehicles: ...
    def __getitem__(
        self, handle: Removable | Character | Characters | Link | Robot | Vehicle | Vehicles
    ) -> BatchBodies | BatchJoints | BatchCharacters | BatchLink | BatchRobot | BatchVehicles:
        """Get a handle in every world to what a handle refers to in the world that was copied."""
        if isinstance(handle, Vehicle | Vehicles):
            if not np.isin(handle._selection.ids, all_chassis(self._template.store).ids).all():
                raise ValueError(f"{handle!r} was not in the world that this batch copied")
            return BatchVehicles._on(self[handle.chassis])
        if isinstance(handle, Character | Characters):
            return BatchCharacters._at(self, self[handle.body]._grid())
        if isinstance(handle, Link):
            return BatchLink(handle.name, self[handle.body], handle._place)
        if isinstance(handle, Robot):
            return BatchRobot(self, handle._record_in(self._template.store))
        if not isinstance(handle, Body | Bodies | Joint | Joints):
            hint = "; batch.world(i) copies a world out" if isinstance(handle, int | np.integer) else ""
            kinds = "Body, Bodies, Joint, Joints, Character, Characters, Link, Robot, Vehicle or Vehicles"
            raise TypeError(f"a batch takes a {kinds}, got {reprlib.repr(handle)}{hint}")
        kind = BatchBodies if isinstance(handle, Body | Bodies) else BatchJoints
        selection, table = handle._selection, getattr(self._template.store, kind._table)
        rows = table.find(selection.ids)
        if (rows < 0).any() or (table.view["birth"][rows] != selection.births).any():
            raise ValueError(f"{handle!r} was not in the world that this batch copied")
        rows = rows[0] if handle._count is None else rows
        return kind._at(self, np.add.outer(np.arange(len(self)) * len(table), rows), selection.along)

    @property
    def bodies(self) -> BatchBodies:
        """All the bodies, by world and then by id."""
        return BatchBodies._at(self, self._all_rows("bodies"))

    @property
    def joints(self) -> BatchJoints:
        """All the joints, by world and then by id."""
        return BatchJoints._at(self, self._all_rows("joints"))

    @property
    def characters(self) -> BatchCharacters:
        """All the characters, by world and then by id."""
        return BatchCharacters._at(
            self, self._store.state.characters.view["row"].astype(np.int64).reshape(len(self), -1)
        )

    @property
    def robots(self) -> list[BatchRobot]:
        """Each robot of the world that was copied, in every world."""
        return [BatchRobot(self, record) for record in self._template.store.robots]

    @property
    def vehicles(self) -> BatchVehicles:
        """All the vehicles, by world and then by the id of the chassis."""
        rows = self._store.state.vehicles.view["row"].astype(np.int64)
        return BatchVehicles._on(BatchBodies._at(self, rows.reshape(len(self), -1)))

    def _all_rows(self, table: str) -> Ints:
        return self._template.rows(table, np.arange(len(self))).reshape(len(self), -1)

    @property
    def failed(self) -> Flags:
        """Which worlds are frozen, because a step would have made them non-finite. A reset thaws them."""
        return frozen(self._store.setting("failed"))

    def reset(self, where: ArrayLike | slice | None = None) -> None:
        """Make worlds as they were when the batch was made: all, or those that a mask or an index picks."""
        chosen = chosen_worlds(where, len(self))
        with self._store.lock:
            self._template.reset(self._store, chosen)

    def world(self, index: int) -> World:
        """Copy out one world, which goes on by itself. Its bodies and joints have their old ids."""
        index = int(checks.integers("index", index, low=-len(self), high=len(self) - 1)) % len(self)
        world = World(threads=self.threads)
        with self._store.lock:
            world.restore(self._template.extract(self._store, index))
        world._visuals.update(self._visuals)
        return world

    def restore(self, snapshot: Snapshot) -> None:
        """Become exactly what this batch, or one of as many copies of the same world, was at a snapshot."""
        with self._store.lock:
            if isinstance(snapshot, Snapshot) and snapshot._worlds == len(self):
                snapshot = self._template.fitted(self._store, snapshot)
            super().restore(snapshot)

    @property
    def contacts(self) -> BatchContacts:
        """A row for each manifold that touched or pushed in the last step, in worlds that have not failed."""
        with self._store.lock:
            columns, failed = dict(vars(self._driver.output.contacts())), self.failed
        stride = max(self._template.strides["bodies"], 1)
        columns["world"], columns["a"] = np.divmod(columns["a"], stride)
        columns["b"] = columns["b"] % stride
        kept = ~failed[columns["world"]] if failed.any() else slice(None)
        return BatchContacts(**{name: frozen(column[kept]) for name, column in columns.items()})

    @property
    def events(self) -> BatchEvents:
        """What began or ceased to touch or overlap, and what broke, in the last call of `step`."""
        with self._store.lock:
            columns = dict(vars(self._driver.output.events()))
        for name in "began", "ended", "entered", "left", "broke":
            stride = max(self._template.strides["joints" if name == "broke" else "bodies"], 1)
            worlds, ids = np.divmod(columns[name], stride)
            columns[name] = frozen(ids)
            columns[f"{name}_world"] = frozen(worlds if name == "broke" else worlds[:, 0])
        columns["broke_bodies"] = frozen(self._template.own_ids("bodies", columns["broke_bodies"]))
        return BatchEvents(**columns)

    def __repr__(self) -> str:
        return f"<Batch of {len(self)} × {self._template.lengths['bodies']} bodies at {self.time:.6g} s>"
