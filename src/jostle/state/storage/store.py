"""`Store`, which owns a world's state. Every change between steps goes through it."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from jostle.checks import Ints
from jostle.constants import MAX_BODIES, MAX_JOINTS
from jostle.geometry.cooking.shapes import cook
from jostle.native import Array, address_of
from jostle.state.schema.body import AWAKE, BODY_COMPONENTS
from jostle.state.schema.component import Column, require_known
from jostle.state.schema.tables import SETTINGS, WORLD_SETTINGS, State, WorldState
from jostle.state.storage.entities import NO_ROWS, Entities
from jostle.state.storage.joint_table import JointTable
from jostle.state.storage.pages import PageTracker
from jostle.state.storage.robots import RobotRecord, remaining_robots
from jostle.state.storage.step_buffer import HEAD_FIELDS

# A row's `geometry` is the address of a record that its `shape` keeps alive, so the two change together.
_NO_SHAPE = {"shape": np.full(1, None), "geometry": np.array([address_of(cook(None))])}
_BODY_DEFAULTS = {name: item.with_rows(item.encode(item.default)) for name, item in BODY_COMPONENTS.items()}
_BODY_DEFAULTS |= _NO_SHAPE
_BODY_DEFAULTS |= {
    "alive": np.array([True]),
    "previous_rotation": _BODY_DEFAULTS["rotation"],
    "given": np.zeros(1, np.int8),
}
_REMOVED_BODY = _NO_SHAPE | {"alive": np.array([False]), "name": _BODY_DEFAULTS["name"]}


class Store:
    """Owns the tables, carries out each change whole or not at all, and tells the caches about it.

    Hold `lock` from finding rows until done with them. The methods take values that are already checked.

    The callbacks get the rows of each edit, addition or removal, which may repeat. Before an addition its
    rows lie past the end of the table. After a removal they are dead, and the table may then be compacted.
    Joints have callbacks of their own, which get rows of the joint table in the same way.
    """

    def __init__(self) -> None:
        self.state = State()
        self.world_count = 1
        self.state.worlds.resize(1)
        self.bodies = Entities("body", self.state.bodies, BODY_COMPONENTS, _BODY_DEFAULTS, _birth_fingerprint)
        self.pages = PageTracker(self.state, self.bodies)
        self.joints = JointTable(self.state, self.bodies)
        self.robots: tuple[RobotRecord, ...] = ()  # what each robot's file said, beyond its bodies and joints
        self.lock = threading.RLock()
        self.is_batch = False  # then rows never move, and a world that turns non-finite only freezes
        self.busy = ""  # what is going on that forbids edits, such as "a hook"
        self.version = 0  # counts up with every change that is not a step
        self.before_edit: list[Callable[[Ints], None]] = []
        self.after_edit: list[Callable[[Ints], None]] = []
        self.before_joint_edit: list[Callable[[Ints], None]] = []
        self.after_joint_edit: list[Callable[[Ints], None]] = []
        # By body id, in the last step, on all parts or on a range. Whatever steps the store replaces it.
        self.contact_forces: Callable[..., Column] = lambda ids, parts=None: np.zeros((len(ids), 3))
        self.after_restore: list[Callable[[], None]] = []
        self._changed, self._pushes, self._moves = self.state.changed, self.state.pushes, self.state.moves
        self.configure({name: item.default for name, item in SETTINGS.items()})

    @property
    def has_moves(self) -> bool:
        return len(self._moves) > 0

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

    def edit(
        self, rows: Ints, values: Mapping[str, Column], push: Column | None = None, move: Column | None = None
    ) -> None:
        """Write columns of bodies.

        Also queue the records of `push`, and replace these bodies' moves by `move`.
        """
        pushes = len(self._pushes) if push is not None else 0
        moves = (
            None if move is None else np.concatenate([_without(self._moves, rows), move], dtype=move.dtype)
        )

        def write() -> None:
            self.bodies.write(rows, values)
            if push is not None:
                self._pushes.resize(pushes + len(push))
                self._pushes.view[pushes:] = push
            if moves is not None:
                self._moves.assign(moves)

        self._commit(rows, write, heads_only=HEAD_FIELDS.issuperset(values))

    def add(self, count: int, values: Mapping[str, Column]) -> tuple[Ints, Ints]:
        """Append bodies. Returns their ids and their rows."""
        table = self.bodies
        start, next_id = len(table), table.next_id + count
        if start + count > MAX_BODIES:
            raise ValueError(f"a world holds at most {MAX_BODIES} bodies")
        ids, rows = np.arange(table.next_id, next_id), np.arange(start, start + count)

        def write() -> None:
            table.append(start, ids, values)
            table.next_id = next_id

        self._commit(rows, write)
        return ids, rows

    def add_joints(self, records: Column, names: Column) -> tuple[Ints, Ints]:
        """Append joints. Returns their ids and their rows."""
        table, count = self.joints, len(records)
        if len(table) + count > MAX_JOINTS:
            raise ValueError(f"a world holds at most {MAX_JOINTS} joints")
        ids, rows = np.arange(table.next_id, table.next_id + count), np.arange(len(table), len(table) + count)
        self._commit(NO_ROWS, table.addition(ids, records, names), rows)
        return ids, rows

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

    def edit_joints(
        self,
        rows: Ints,
        write: Callable[[], None],
        body_rows: Ints = NO_ROWS,
        body_values: Mapping[str, Column] | None = None,
    ) -> None:
        """Carry out a change that the joint table has prepared, and with it write columns of bodies."""

        def write_both() -> None:
            write()
            if body_values:
                self.bodies.write(body_rows, body_values)

        self._commit(body_rows, write_both, rows, HEAD_FIELDS.issuperset(body_values or ()))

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
        of_robots = bool(robots) and np.isin(rows, measured.view["row"]).any()

        def write() -> None:
            remove_joints()
            if not len(rows):
                return
            table.write(rows, _REMOVED_BODY)
            table.dead = dead
            table.removals += 1
            for pending in self._pushes, self._moves:
                if len(pending):
                    pending.assign(_without(pending, rows))
            if of_robots:
                measured.assign(_without(measured, rows))
                self.robots = remaining_robots(robots, table, rows)

        self._commit(rows, write, joint_rows)
        if self.is_batch:
            return
        if self.joints.dead and (2 * self.joints.dead > len(self.joints) or 2 * dead > len(table)):
            _finish(self.joints.compaction())
        if 2 * dead > len(table):
            self._compact()

    def compact(self) -> None:
        """Drop all dead rows."""
        _finish(self.joints.compaction())
        self._compact()

    def rewind(self, rows: Ints, write: Callable[[], None], invalidate: bool, whole: bool = True) -> None:
        """Carry out a restore, which changes these rows of the body table.

        The edit callbacks are not called, so nothing is woken. `after_restore` is called if the `whole` state
        is restored. With `invalidate`, the next step rebuilds all its caches.
        """

        def write_and_flag() -> None:
            self.version += 1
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

        _finish(write_and_flag)

    def require_idle(self) -> None:
        """Raise if the world may not be changed now, as during a hook."""
        if self.busy:
            raise RuntimeError(f"the world cannot be changed during {self.busy}")

    def _commit(
        self, rows: Ints, write: Callable[[], None], joint_rows: Ints = NO_ROWS, heads_only: bool = False
    ) -> None:
        """Run a write between its callbacks, and mark its rows dirty for the next step and snapshot."""
        self.require_idle()
        if len(joint_rows):
            for callback in self.before_joint_edit:
                callback(joint_rows)
        if len(rows):
            for callback in self.before_edit:
                callback(rows)
            self.pages.mark_dirty(rows, heads_only)

        def write_and_flag() -> None:
            self.version += 1
            write()
            if not len(rows):
                return
            start = len(self._changed)
            if start + len(rows) > len(self.bodies):
                self._invalidate_caches()
            else:
                self._changed.resize(start + len(rows))
                self._changed.view[start:] = rows

        _finish(write_and_flag)
        if len(rows):
            for callback in self.after_edit:
                callback(rows)
        if len(joint_rows):
            for callback in self.after_joint_edit:
                callback(joint_rows)

    def _invalidate_caches(self) -> None:
        """Have the next step rebuild everything, instead of updating the dirty rows."""
        self.state.renumbered = True
        self._changed.resize(0)

    def _compact(self) -> None:
        """Drop the dead rows of the body table, and renumber everything that refers to its rows."""
        living = self.bodies.living()
        packed = self.bodies.packed(living)
        lists = self._pushes, self._moves, self.state.accelerations
        renamed = [(array, living.searchsorted(array.view["row"])) for array in lists]
        follow, touching = self.joints.body_renumbering(living), self.state.touching.view
        new_rows = np.full(len(self.bodies) + 1, -1)  # the last is for rows that are −1 already
        new_rows[living] = np.arange(len(living))
        ends = new_rows[touching["row_a"]], new_rows[touching["row_b"]]

        def write() -> None:
            self._invalidate_caches()
            self.bodies.repack(*packed)
            follow()
            touching["row_a"], touching["row_b"] = ends
            for array, rows in renamed:
                array.view["row"] = rows

        _finish(write)


def _birth_fingerprint(bodies: Column) -> Column:
    """Mix the mass and the position into a number, so that different bodies rarely share a `birth`."""
    place = bodies["position"]
    mark: Column = bodies["mass"] + place[:, 0] + 3 * place[:, 1] + 7 * place[:, 2]
    return mark


def _finish(write: Callable[[], None]) -> None:
    """Run a write that may be repeated. If Ctrl-C cuts it short, complete it before passing that on."""
    try:
        write()
    except KeyboardInterrupt:
        write()
        raise


def _without(pending: Array[Any], rows: Ints) -> Column:
    """Return the pushes, the moves or the accelerations of all bodies but these."""
    records = pending.view
    return records[~np.isin(records["row"], rows)] if len(records) else records
