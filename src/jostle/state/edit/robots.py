"""Sets the controls of robots, and resets robots to keyframes. The caller holds the store's lock."""

import struct

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import MAX_FORCE
from jostle.state.edit import bodies as body_editing
from jostle.state.edit.arguments import Quantity, symmetric
from jostle.state.edit.joint_calls import set_controls
from jostle.state.schema.body import STATIC
from jostle.state.schema.component import Column
from jostle.state.storage.editor import packed_rows
from jostle.state.storage.robots import Keyframe, RobotRecord
from jostle.state.storage.store import Store

_CONTROL = Quantity("control", (), symmetric(MAX_FORCE))


def _ids_in_worlds(store: Store, ids: Ints, next_id: int) -> Ints:
    """Convert a robot's ids to those in every world of a store, with a row a world."""
    return np.add.outer(np.arange(store.world_count) * (next_id // store.world_count), ids)


class Actuators:
    """Keeps track of where a robot's controls are in the table of tendons.

    An actuator leaves the table when one of its joints is removed. Its control then reads as zero.
    """

    def __init__(self, store: Store, robot: RobotRecord) -> None:
        self._store, self._robot = store, robot
        self.shape = store.world_count, len(robot.actuators)
        self._layout = -1, -1  # of the tables, when the rest was last right

    def _locate(self) -> None:
        """Find the first term of each actuator, with its world and its place among the controls."""
        table = self._store.joints
        if self._layout == (table.removals, len(table.tendons)):
            return
        terms, stride = table.tendons.view, max(table.next_id // self._store.world_count, 1)
        worlds, ids = np.divmod(table.view["id"][terms["row"]], stride)
        own = np.isin(ids, self._robot.joints) & (terms["terms"] > 0)
        self._terms = np.flatnonzero(own & (terms["actuator"] >= 0) & (terms["actuator"] < self.shape[1]))
        self._places = worlds[self._terms], terms["actuator"][self._terms]
        self._joint_rows = terms["row"][self._terms].astype(np.int64)
        self._for_all_worlds = self._arguments(slice(None))
        self._layout = table.removals, len(table.tendons)

    def _arguments(self, chosen: Column | slice) -> tuple[bytes, ...]:
        """Pack what `set_controls` needs to know of some of the actuators."""
        places = self._places[0] * self.shape[1] + self._places[1]
        lists = (packed_rows(rows[chosen]) for rows in (self._joint_rows, self._terms, places))
        return *lists, struct.pack("q", self.shape[0] * self.shape[1])

    def read(self) -> Floats:
        """Return the controls, with a row a world."""
        self._locate()
        controls = np.zeros(self.shape)
        controls[self._places] = self._store.joints.tendons.view["control"][self._terms]
        return controls

    def write(self, controls: Floats, worlds: Ints | None = None) -> None:
        """Set the controls, in all worlds or in some, and wake what they drive."""
        self._locate()
        arguments = (
            self._for_all_worlds if worlds is None else self._arguments(np.isin(self._places[0], worlds))
        )
        values = np.empty(self.shape)
        values[:] = controls
        self._store.call(set_controls, *arguments, _CONTROL.each + values.tobytes())


def put_at(store: Store, robot: RobotRecord, keyframe: Keyframe, worlds: Ints) -> None:
    """Give the living bodies and joints of a robot the poses and velocities of a keyframe, in some worlds."""
    bodies, joints = store.bodies, store.joints
    rows = bodies.find(_ids_in_worlds(store, robot.bodies, bodies.next_id)[worlds])
    # Moving a static body has its tree rebuilt, so one that is in place is left alone.
    in_place = bodies.view["motion"][rows] == STATIC
    in_place &= (bodies.view["position"][rows] == keyframe.position).all(axis=-1)
    in_place &= (bodies.view["rotation"][rows] == keyframe.rotation.astype(np.float32)).all(axis=-1)
    moved = (rows >= 0) & ~in_place
    places, names = np.nonzero(moved)[1], ("position", "rotation", "velocity", "angular_velocity")
    body_editing.assign(store, rows[moved], {name: getattr(keyframe, name)[places] for name in names})

    rows = joints.find(_ids_in_worlds(store, robot.joints, joints.next_id)[worlds])
    values = {"angles": keyframe.angles[np.nonzero(rows >= 0)[1]], "is_warm": np.array([False])}
    store.edit_joints(rows[rows >= 0], joints.assignment(rows[rows >= 0], values))
