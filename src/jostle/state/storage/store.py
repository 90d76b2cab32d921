"""`Store`, which owns a world's state. Every change between steps goes through it."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from jostle.checks import Ints
from jostle.geometry.cooking.shapes import cook
from jostle.native import RETRY, Array, Record, address_of
from jostle.native.runtime.calls import cell_of, direct, pointer_to
from jostle.state.schema.body import AWAKE, BODY_COMPONENTS
from jostle.state.schema.component import Column, require_known
from jostle.state.schema.tables import SETTINGS, WORLD_SETTINGS, State, WorldState
from jostle.state.storage.editor import (
    WHILE_BUSY,
    Editor,
    begin_writing,
    finish_writing,
    packed_rows,
    wake_jointed,
)
from jostle.state.storage.entities import NO_ROWS, Entities
from jostle.state.storage.forking import Locked
from jostle.state.storage.joint_table import JointTable
from jostle.state.storage.pages import PageTracker
from jostle.state.storage.refusals import raise_refusal
from jostle.state.storage.removal import finish_removal
from jostle.state.storage.robots import RobotRecord, remaining_robots

Workspace = TypeVar("Workspace", bound=Record)

# A row's `geometry` is the address of a record that its `shape` keeps alive, so the two change together.
_NO_SHAPE = {"shape": np.full(1, None), "geometry": np.array([address_of(cook(None))])}
_BODY_DEFAULTS = {name: item.with_rows(item.encode(item.default)) for name, item in BODY_COMPONENTS.items()}
_BODY_DEFAULTS |= _NO_SHAPE
_BODY_DEFAULTS |= {
    "alive": np.array([True]),
    "previous_rotation": _BODY_DEFAULTS["rotation"],
    "given": np.zeros(1, np.int8),
}
_DEFAULT_SETTINGS = {name: item.encode(item.default) for name, item in SETTINGS.items()}
_NO_OBJECTS, _NO_GEOMETRY = {"shape": None, "name": ""}, pointer_to(cook(None))


class Store(Locked):
    """Owns the tables, carries out each change whole or not at all, and tells the caches about it.

    Hold `lock` from finding rows until done with them. The methods take values that are already checked.

    Frequent edits are kernels, which `call` runs. The rarer ones are written by Python, between the same two
    kernels of `editor.py`, so that all mark their rows and wake sleepers in one way.
    """

    def __init__(self) -> None:
        super().__init__()
        self.state = State()
        self.state.carried.pair_with(self.state.next_carried)
        self.world_count = 1
        self.state.worlds.resize(1)
        self.bodies = Entities("body", self.state.bodies, BODY_COMPONENTS, _BODY_DEFAULTS)
        self.pages = PageTracker(self.state, self.bodies)
        self.joints = JointTable(self.state, self.bodies)
        self.robots: tuple[RobotRecord, ...] = ()  # what each robot's file said, beyond its bodies and joints
        self.is_batch = False  # then rows never move, and a world that turns non-finite only freezes
        self.threads: int | None = None  # that calls may use; None is one a core
        self.robot_columns: WeakKeyDictionary[RobotRecord, Any] = WeakKeyDictionary()  # a cache
        self.rewinds = 0  # counts the restores
        self.editor = Editor(state=self.state, packer=self.pages.packer, joint_version=1, moves_indexed_at=-1)
        self.editor_pointer, self._version = pointer_to(self.editor), cell_of(self.editor, "version")
        self._joint_version = cell_of(self.editor, "joint_version")
        self._moves_indexed_at = cell_of(self.editor, "moves_indexed_at")
        self._joints_changed = cell_of(self.state, "joints_changed")
        self._has_sleepers = cell_of(self.state, "has_sleepers")
        self._workspaces: dict[type[Record], tuple[Any, object]] = {}
        self.prepare_waking: Callable[[], None] = lambda: None  # Whatever steps the store replaces it.
        # By body id, in the last step, on all parts or on a range. Whatever steps the store replaces it.
        self.contact_forces: Callable[..., Column] = lambda ids, parts=None: np.zeros((len(ids), 3))
        self.owner: Callable[[], Any] = lambda: None  # gives the world or the batch, while that lives
        self.after_restore: list[Callable[[], None]] = []
        self._changed, self._pushes, self._moves = self.state.changed, self.state.pushes, self.state.moves
        for name, value in _DEFAULT_SETTINGS.items():
            self.setting(name)[...] = value

    @property
    def version(self) -> int:
        """A number that counts up with every change that is not a step."""
        return self._version[0]

    @property
    def joint_version(self) -> int:
        """A number that counts up whenever joints or couplings may have come, gone or changed rows."""
        return self._joint_version[0]

    @contextlib.contextmanager
    def forbidding_edits(self, during: str) -> Iterator[None]:
        """Have every edit raise an error that says what is going on."""
        try:
            self.busy, self.editor.is_busy = during, True
            yield
        finally:
            self.busy, self.editor.is_busy = "", False

    def abandon_call(self) -> None:
        super().abandon_call()
        self.editor.is_busy = False
        for callback in self.after_restore:
            callback()

    def workspace(self, kind: type[Workspace]) -> tuple[Workspace, object]:
        """Return this store's record of a kind, in which kernels keep their scratch, and a pointer to it."""
        if kind not in self._workspaces:
            record = kind()
            self._workspaces[kind] = record, pointer_to(record)
        return self._workspaces[kind]

    def call(self, function: Callable[..., Any], *arguments: object) -> None:
        """Call a kernel directly, on the editor and further arguments, until it is done or has refused."""
        while status := direct(function)(self.editor_pointer, *arguments):
            self.attend(status)

    def attend(self, status: int) -> None:
        """Give a kernel what it has asked for, or raise the error for which it has refused."""
        if status == WHILE_BUSY:
            self.require_idle()
        if status != RETRY:
            raise_refusal(self.editor, status)
        records = (
            self.editor,
            self.state,
            self.pages.packer,
            *(record for record, _ in self._workspaces.values()),
        )
        try:
            has_grown = sum(record.make_room() for record in records)
        finally:
            self.bodies.update_view()
            self.joints.update_view()
        if not has_grown:
            self.prepare_waking()

    def setting(self, name: str) -> Column:
        """Return a view of a setting, which has one row, or one for each world."""
        if name in WorldState.dtype().names:  # type: ignore[operator]
            return self.state.worlds.view[name]
        return self.state.settings._memory[name][None]

    def configure(self, settings: Mapping[str, object]) -> None:
        """Check and assign settings. A change of gravity, or turning sleep off, wakes the sleeping bodies."""
        require_known(settings, SETTINGS, "setting")
        worlds = self.world_count if self.is_batch else None
        values = {
            name: SETTINGS[name].encode(value, worlds if name in WORLD_SETTINGS else None)
            for name, value in settings.items()
        }

        def write() -> None:
            for name, value in values.items():
                self.setting(name)[...] = value
            self.bodies.write(woken, AWAKE)
            if "contact_margin" in changed and len(self.bodies):  # it is part of the boxes that are kept
                self._invalidate_caches()

        with self.lock:
            old = {name: self.setting(name) for name in values}
            changed = {name for name, was in old.items() if (was != values[name].astype(was.dtype)).any()}
            wakes = "gravity" in changed or ("sleep" in changed and not values["sleep"])
            wakes &= self.state.has_sleepers
            woken = np.flatnonzero(self.bodies.view["asleep"]) if wakes else NO_ROWS
            if changed == {"gravity"} and len(woken):
                differs = (old["gravity"] != values["gravity"].astype(np.float32)).any(axis=1)
                woken = woken[differs[self.bodies.view["world"][woken]]]
            self._commit(woken, write)

    def edit(self, rows: Ints, values: Mapping[str, Column], move: Column) -> None:
        """Write columns of bodies, and replace these bodies' moves by the records of `move`."""
        moves = np.concatenate([_without(self._moves, rows), move], dtype=move.dtype)

        def write() -> None:
            self.bodies.write(rows, values)
            self._moves.assign(moves)

        self._commit(rows, write)

    def add_robot(self, robot: RobotRecord) -> None:
        """Remember a robot whose bodies are the newest, and measure their accelerations from now on."""
        robots, measured = (*self.robots, robot), self.state.accelerations
        start, rows = len(measured), np.sort(self.bodies.find(robot.bodies))

        def write() -> None:
            measured.resize(start + len(rows))
            measured.view[start:] = 0
            measured.view["row"][start:] = rows
            self.robots = robots

        self._commit(NO_ROWS, write)

    def edit_table(self, write: Callable[[], None]) -> None:
        """Carry out a change that concerns no body and no joint."""
        self._commit(NO_ROWS, write)

    def add_vehicle(self, vehicle: Column, wheels: Column) -> None:
        """Insert the record of one vehicle and those of its wheels, and wake its chassis."""
        rows, tails = vehicle["row"].astype(np.int64), []
        for table, records in (self.state.vehicles, vehicle), (self.state.wheels, wheels):
            place = table.view["row"].searchsorted(records["row"][0])
            tails.append((table, place, np.concatenate([records, table.view[place:]], dtype=records.dtype)))

        def write() -> None:
            for table, place, tail in tails:
                table.resize(place + len(tail))
                table.view[place:] = tail
            self.bodies.write(rows, AWAKE)

        self._commit(rows, write)

    def edit_joints(self, rows: Ints, write: Callable[[], None]) -> None:
        """Carry out a change that the joint table has prepared."""
        self._commit(NO_ROWS, write, rows)

    def remove_broken(self) -> Ints:
        """Remove the joints that a step has broken. Returns their ids."""
        view = self.joints.view
        rows = np.flatnonzero(view["broken"] & view["alive"])
        ids: Ints = view["id"][rows]
        if len(rows):
            self.remove(NO_ROWS, rows)
        return ids

    def remove(self, rows: Ints, joint_rows: Ints = NO_ROWS) -> None:
        """Remove living bodies and joints, with all that acts on them. Bodies take their joints along."""
        table, rows = self.bodies, np.unique(rows) if len(rows) > 1 else rows
        dead = table.dead + len(rows)
        joint_rows, remove_joints = self.joints.removal(joint_rows, rows)
        robots, measured = self.robots, self.state.accelerations
        of_robots = bool(robots) and _lists_any(measured.view["row"], rows)
        of_characters = len(self.state.characters) > 0 and _lists_any(self.state.characters.view["row"], rows)
        of_vehicles = len(self.state.vehicles) > 0 and _lists_any(self.state.vehicles.view["row"], rows)

        def write() -> None:
            remove_joints()
            self._notice_joints(joint_rows)
            self.call(finish_removal, _NO_GEOMETRY)
            table.write(rows, _NO_OBJECTS)  # only now, as the shapes kept the geometry alive
            table.dead = dead
            table.removals += 1
            if of_characters:
                self.state.characters.assign(_without(self.state.characters, rows))
            for parts in (self.state.vehicles, self.state.wheels) if of_vehicles else ():
                parts.assign(_without(parts, rows))
            if of_robots:
                measured.assign(_without(measured, rows))
                self.robots = remaining_robots(robots, table, rows)
            self.wake_jointed(joint_rows)

        if len(rows):
            self.call(begin_writing, packed_rows(rows))
            finish(write)
        else:
            self._commit(NO_ROWS, remove_joints, joint_rows)
        if self.is_batch:
            return
        if self.joints.dead and (2 * self.joints.dead > len(self.joints) or 2 * dead > len(table)):
            self._compact_joints()
        if 2 * dead > len(table):
            self._compact()

    def compact(self) -> None:
        """Drop all dead rows."""
        self._compact_joints()
        self._compact()

    def rewind(self, rows: Ints, write: Callable[[], None], invalidate: bool, whole: bool = True) -> None:
        """Carry out a restore, which changes these rows of the body table.

        Nothing is woken. `after_restore` is called if the `whole` state is restored.
        With `invalidate`, the next step rebuilds all its caches.
        """

        def write_and_flag() -> None:
            self._version[0] += 1
            self.rewinds += 1
            self.state.was_rewound = True
            self._forget_indices()
            write()
            for callback in self.after_restore if whole else ():
                callback()
            if invalidate:
                self._invalidate_caches()
            elif len(self._changed):
                changed = np.union1d(self._changed.view, rows)
                self._changed.assign(changed[changed < len(self.bodies)])
            elif len(rows):
                self._changed.assign(rows)

        finish(write_and_flag)

    def require_idle(self) -> None:
        """Raise if the world may not be changed now, as during a hook."""
        if self.busy:
            raise RuntimeError(f"the world cannot be changed during {self.busy}")

    def _commit(self, rows: Ints, write: Callable[[], None], joint_rows: Ints = NO_ROWS) -> None:
        """Run a write, mark its bodies dirty, and wake what is around them and at its joints."""
        self.require_idle()
        if len(rows):
            self.call(begin_writing, packed_rows(rows))

        def write_and_flag() -> None:
            write()
            self._notice_joints(joint_rows)
            if len(rows):
                self.call(finish_writing)
            else:
                self._version[0] += 1
            self.wake_jointed(joint_rows)

        finish(write_and_flag)

    def _notice_joints(self, rows: Ints) -> None:
        """After a write to some joints, tell the kernels if any may have come or gone."""
        if len(rows) and self._joints_changed[0]:
            self._joint_version[0] += 1

    def wake_jointed(self, rows: Ints | range) -> None:
        """Wake the bodies of some joints that have been written."""
        if self._has_sleepers[0] and len(rows):
            self.call(wake_jointed, packed_rows(np.asarray(rows)))

    def _forget_indices(self) -> None:
        """Tell the kernels that any row of the joints or of the moves may have changed."""
        self._joint_version[0] += 1
        self._moves_indexed_at[0] = -1

    def _invalidate_caches(self) -> None:
        """Have the next step rebuild everything, instead of updating the dirty rows."""
        self.state.renumbered = True
        self._forget_indices()
        self._changed.resize(0)

    def _compact_joints(self) -> None:
        self._forget_indices()
        finish(self.joints.compaction())

    def _compact(self) -> None:
        """Drop the dead rows of the body table, and renumber everything that refers to its rows."""
        living = self.bodies.living()
        packed = self.bodies.packed(living)
        state = self.state
        lists = self._pushes, self._moves, state.accelerations, state.characters, state.vehicles, state.wheels
        renamed = [(array.view["row"], living.searchsorted(array.view["row"])) for array in lists]
        follow = self.joints.body_renumbering(living)
        new_rows = np.full(len(self.bodies) + 1, -1)  # the last is for rows that are −1 already
        new_rows[living] = np.arange(len(living))
        ends = [
            touches.view[end] for touches in (state.touching, state.dormant) for end in ("row_a", "row_b")
        ]
        renamed += [(column, new_rows[column]) for column in ends]

        def write() -> None:
            self._invalidate_caches()
            self.bodies.repack(*packed)
            follow()
            for column, rows in renamed:
                column[:] = rows

        finish(write)


def finish(write: Callable[[], None]) -> None:
    """Run a write that may be repeated. If Ctrl-C cuts it short, complete it before passing that on."""
    try:
        write()
    except KeyboardInterrupt:
        write()
        raise


def _lists_any(ascending: Column, rows: Ints) -> bool:
    """Say whether a sorted column holds any of some rows."""
    rows = rows.astype(ascending.dtype)  # or else the whole column would be converted
    return bool(np.count_nonzero(ascending.searchsorted(rows) < ascending.searchsorted(rows, "right")))


def _without(pending: Array[Any], rows: Ints) -> Column:
    """Return the records of a table, such as the pushes, for all bodies but these."""
    records = pending.view
    return records[~np.isin(records["row"], rows)] if len(records) else records
