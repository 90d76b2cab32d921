"""`Robot` and `BatchRobot`: the bodies, joints and actuators of a robot's file, by the file's names."""

from __future__ import annotations

import reprlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.checks import ANY_LENGTH, Floats, Ints
from jostle.errors import RemovedError
from jostle.state.edit.robots import Actuators, put_at
from jostle.state.schema.component import suggestion
from jostle.state.storage.entities import Entities
from jostle.state.storage.robots import LinkPlace, RobotRecord
from jostle.state.storage.store import Store, finish
from jostle.world.attributes import Strict
from jostle.world.batch_handles import BatchBodies, BatchJoints, BatchStorage, Flags, broadcast_rows
from jostle.world.bodies import Bodies
from jostle.world.handles import Selection
from jostle.world.joints import Joint, Joints
from jostle.world.links import BatchLink, Link
from jostle.world.robot_dynamics import RobotDynamics

BodiesT = TypeVar("BodiesT", Bodies, BatchBodies)
JointsT = TypeVar("JointsT", Joints, BatchJoints)
JointT = TypeVar("JointT", Joint, BatchJoints)
LinkT = TypeVar("LinkT", Link, BatchLink)
Named = TypeVar("Named")


class _RobotHandle(RobotDynamics, Strict, ABC, Generic[BodiesT, JointsT, JointT, LinkT]):
    """What `Robot` and `BatchRobot` share."""

    __slots__ = ("_actuators", "_bodies", "_joints", "_record", "_store")

    def __init__(self, store: Store, record: RobotRecord, bodies: BodiesT, joints: JointsT) -> None:
        self._store, self._record, self._actuators = store, record, Actuators(store, record)
        self._bodies: BodiesT = bodies
        self._joints: JointsT = joints

    @property
    def name(self) -> str:
        """Its name in the file."""
        return self._record.name

    @property
    def bodies(self) -> BodiesT:
        """The base first, and each other body after the one that carries it."""
        return self._bodies

    @property
    def joints(self) -> JointsT:
        """The joints that move, in the file's order: of a URDF all but mimics, of MJCF hinges and slides."""
        return self._joints

    @property
    def links(self) -> list[LinkT]:
        """Every link of the file, each after its parent."""
        return [self.link(name) for name in self._record.links]

    @abstractmethod
    def joint(self, name: str) -> JointT:
        """Return the joint of this name, also if it is not among `joints`."""

    @abstractmethod
    def link(self, name: str) -> LinkT:
        """Return the link of this name, also if it has no mass or was merged with its parent."""

    @property
    def actuators(self) -> list[str]:
        """The names of the actuators, in the order of `control`. A robot from a URDF has none."""
        return list(self._record.actuators)

    @property
    def keyframes(self) -> list[str]:
        """The names that `reset` takes."""
        return list(self._record.keyframes)

    @property
    def control(self) -> Floats:
        """A number for each actuator, with MuJoCo's meaning and ranges. It holds until assigned again."""
        with self._store.lock:
            self._require_present()
            controls = self._actuators.read()
        return checks.frozen(controls if self._store.is_batch else controls[0])

    @control.setter
    def control(self, value: ArrayLike) -> None:
        worlds, count = self._actuators.shape
        controls = checks.numbers("control", value)
        if self._store.is_batch and controls.ndim > 1:
            controls = broadcast_rows("control", controls, (worlds, count), 0).reshape(worlds, count)
        else:
            checks.shaped("control", controls, (), count)
        with self._store.lock:
            self._require_present()
            self._actuators.write(controls)

    def _reset(self, keyframe: str | None, worlds: Ints) -> None:
        record = self._record
        chosen = record.start if keyframe is None else _look_up("keyframe", keyframe, record.keyframes)

        def write() -> None:
            put_at(self._store, record, chosen, worlds)
            self._actuators.write(chosen.control, worlds)

        with self._store.lock:
            self._require_present()
            finish(write)

    def _require_present(self) -> None:
        """Raise if the robot has left its world. It cannot leave a batch."""

    def _link_place(self, name: str) -> LinkPlace:
        return _look_up("link", name, self._record.links)

    def _joint_id(self, name: str) -> int:
        if isinstance(name, str) and name in self._record.jointless:
            kind = self._record.jointless[name]
            raise ValueError(
                f"{name!r} is {kind}, so the world needs no joint for it; use link() on its child"
            )
        return _look_up("joint", name, self._record.joint_names)

    def __eq__(self, other: object) -> bool:
        return self._bodies == other._bodies if isinstance(other, _RobotHandle) else NotImplemented

    def __hash__(self) -> int:
        return hash(self._bodies)


class Robot(_RobotHandle[Bodies, Joints, Joint, Link]):
    """What `World.add_urdf` or `World.add_mjcf` added. `world.remove(robot.bodies)` takes it out again."""

    __slots__ = ("_all_joints", "_living", "_seen_among")

    def __init__(self, record: RobotRecord, bodies: Bodies, joints: Joints, all_joints: Joints) -> None:
        super().__init__(bodies._selection.store, record, bodies, joints)
        self._all_joints = all_joints
        self._living = -1, bodies  # the table's count of removals, and the bodies that were alive then
        self._seen_among: tuple[RobotRecord, ...] | None = None  # the store's robots, when last it was there

    @classmethod
    def _of(cls, store: Store, record: RobotRecord) -> Robot:
        """Make a handle to one of a store's robots, which may have lost some bodies and joints."""
        bodies = Bodies._many(_selection(store, store.bodies, record.bodies))
        joints = (
            Joints._many(_selection(store, store.joints, ids)) for ids in (record.listed, record.joints)
        )
        return cls(record, bodies, *joints)

    @property
    def bodies(self) -> Bodies:
        """The base first, and each other body after its carrier. Those that were removed are left out."""
        with self._store.lock:
            if self._living[0] != (removals := self._store.bodies.removals):
                alive = self._bodies.alive
                self._living = removals, self._bodies[alive] if alive.any() else self._bodies
            return self._living[1]

    def joint(self, name: str) -> Joint:
        """Return the joint of this name, also if it is not among `joints`."""
        return self._all_joints[int(self._record.joints.searchsorted(self._joint_id(name)))]

    def link(self, name: str) -> Link:
        """Return the link of this name, also if it has no mass or was merged with its parent."""
        place = self._link_place(name)
        return Link(name, self._bodies[place.body], place)

    def reset(self, keyframe: str | None = None) -> None:
        """Go back to rest in the pose as loaded, with all controls at zero, or to a keyframe of the file."""
        self._reset(keyframe, np.zeros(1, np.int64))

    def _require_present(self) -> None:
        if self._seen_among is not self._store.robots:
            if not self._bodies.alive.any():
                raise RemovedError(f"the robot {self.name!r} has been removed from its world")
            self._seen_among = self._store.robots

    def _record_in(self, store: Store) -> RobotRecord:
        """Return this robot's record in a store that was copied from its world."""
        mine = self._bodies._selection
        if np.any(Selection(store, store.bodies, mine.ids, mine.ids, mine.births).search() >= 0):
            for record in store.robots:
                if np.array_equal(record.bodies, mine.ids):
                    return record
        raise ValueError(f"{self!r} was not in the world that this batch copied")

    def __reduce__(self) -> tuple[Any, ...]:
        return Robot, (self._record, self._bodies, self._joints, self._all_joints)

    def __repr__(self) -> str:
        return f"<Robot {self.name!r} of {len(self._bodies)} bodies and {len(self._joints)} joints>"


class BatchRobot(_RobotHandle[BatchBodies, BatchJoints, BatchJoints, BatchLink]):
    """A `Robot` in every world of a batch. All that it reads and takes has a leading world axis.

    Bodies and joints that were removed before the batch was made are left out of `bodies` and `joints`.
    """

    __slots__ = ("_batch",)

    def __init__(self, batch: BatchStorage, record: RobotRecord) -> None:
        self._batch = batch
        bodies = BatchBodies._at(batch, self._rows("bodies", record.bodies))
        joints = BatchJoints._at(batch, self._rows("joints", record.listed))
        super().__init__(batch._store, record, bodies, joints)

    def _rows(self, table: str, ids: Ints) -> Ints:
        """Find the rows of some of the copied world's bodies or joints, in every world."""
        template = self._batch._template
        rows = getattr(template.store, table).find(ids)
        worlds = np.arange(self._batch._store.world_count)
        found: Ints = np.add.outer(worlds * template.lengths[table], rows[rows >= 0])
        return found

    def _rows_of_one(self, table: str, id: int, name: str) -> Ints:
        if not (rows := self._rows(table, np.array([id]))).size:
            raise RemovedError(f"{name!r} had been removed from the world that this batch copied")
        return rows[:, 0]

    def joint(self, name: str) -> BatchJoints:
        """Return the joint of this name, also if it is not among `joints`."""
        return BatchJoints._at(self._batch, self._rows_of_one("joints", self._joint_id(name), name))

    def link(self, name: str) -> BatchLink:
        """Return the link of this name, also if it has no mass or was merged with its parent."""
        place = self._link_place(name)
        rows = self._rows_of_one("bodies", self._record.bodies[place.body], name)
        return BatchLink(name, BatchBodies._at(self._batch, rows), place)

    def reset(self, keyframe: str | None = None, where: ArrayLike | slice | None = None) -> None:
        """Do as `Robot.reset` does, in all worlds or in those that a mask or an index picks."""
        self._reset(keyframe, np.flatnonzero(chosen_worlds(where, self._store.world_count)))

    def __reduce__(self) -> tuple[Any, ...]:
        return BatchRobot, (self._batch, self._record)

    def __repr__(self) -> str:
        return f"<BatchRobot {self.name!r} in {self._store.world_count} worlds>"


def chosen_worlds(where: ArrayLike | slice | None, count: int) -> Flags:
    """Convert a user's choice among the worlds of a batch to a mask. None is all of them."""
    chosen = np.zeros(count, bool)
    if where is None or isinstance(where, slice):
        chosen[where] = True
    elif np.asarray(where).dtype.kind == "b":
        chosen = checks.flags("where", where, (count,))
    else:
        chosen[checks.integers("where", where, (), ANY_LENGTH, low=-count, high=count - 1)] = True
    return chosen


def _look_up(noun: str, name: str, known: Mapping[str, Named]) -> Named:
    if not isinstance(name, str):
        raise TypeError(f"a {noun} goes by its name, got {reprlib.repr(name)}")
    if name not in known:
        raise ValueError(f"the robot has no {noun} {name!r}{suggestion(name, known)}")
    return known[name]


def _selection(store: Store, table: Entities, ids: Ints) -> Selection:
    """Select entities of which some may be gone. That raises only when they are used."""
    rows = table.find(ids)
    births = table.view["birth"][rows] if len(table) else np.zeros_like(ids)
    selection = Selection(store, table, ids, rows, births)
    if np.any(rows < 0):
        selection._numbering = selection._removals = -1
    return selection
