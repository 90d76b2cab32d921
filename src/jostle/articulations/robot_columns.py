"""Works out a robot's `RobotModel` from its record, and from its joints and couplings as they are now."""

import numpy as np

from jostle.articulations.inverse_kinematics import ik_bytes
from jostle.articulations.robot_model import ModelBody, RobotModel, lines_for
from jostle.checks import Ints
from jostle.constants import MAX_SHARES
from jostle.geometry.joint_axes import DISTANCE, RX
from jostle.native.runtime.calls import cell_of, pointer_to
from jostle.native.runtime.machine import cores
from jostle.state.edit.arguments import Quantity
from jostle.state.schema.body import DYNAMIC
from jostle.state.schema.component import Column
from jostle.state.storage.entities import Entities
from jostle.state.storage.robots import RobotRecord
from jostle.state.storage.store import Store

Gear = tuple[int, float, float]  # a leader's row, with the ratio and offset by which a joint follows it


class RobotColumns:
    """Owns the model of one robot in one store. Use it under the store's lock, while `is_current`."""

    def __init__(self, store: Store, record: RobotRecord) -> None:
        rows, joint_rows = (
            _rows_of(store, store.bodies, record.bodies),
            _rows_of(store, store.joints, record.joints),
        )
        self.links = (np.cumsum(rows >= 0) * (rows >= 0)).tolist()  # for each of the record's bodies, or 0
        self.listed = [row for row in _rows_of(store, store.joints, record.listed).tolist() if row >= 0]
        bodies = _trees(store, rows[rows >= 0], joint_rows[joint_rows >= 0], record.name)
        places = {row: place for place, row in enumerate(bodies["joint"].tolist()) if row >= 0}
        if not places.keys() >= set(self.listed):
            raise ValueError(f"the robot {record.name!r} lists a joint that is not in its tree")
        self._bases, self._joints = bodies["row"][bodies["joint"] < 0], np.array(list(places), np.int64)
        self._multiaxial = self._joints[store.joints.view["main_axis"][self._joints] < 0]
        self._signature = self._signature_in(store)
        self.count = _assign_columns(store, bodies, places, self.listed)
        self.quantity, self.positions = Quantity("", (self.count,)), Quantity("", (len(self.listed),))
        self.has_positions = not np.isin(self.listed, self._multiaxial).any()

        self._model = model = RobotModel(state=store.state, columns=self.count)
        model.bodies, model.listed = bodies, [places[row] for row in self.listed]  # type: ignore[assignment]
        model.body_stride, model.joint_stride = (
            len(t) // store.world_count for t in (store.bodies, store.joints)
        )
        model.share_lines = lines_for(len(bodies), ik_bytes(len(bodies), len(self.listed)))
        self._cells = [cell_of(model, name) for name in ("first", "count", "shares")]
        self._pointer, self._threads, self._shares = pointer_to(model), 0, 0

    def _signature_in(self, store: Store) -> tuple[object, ...]:
        """Return what the columns depend on: the joints, which bases are free, and which axes are locked."""
        locks = store.joints.view["locked"][self._multiaxial].tobytes() if len(self._multiaxial) else b""
        return store.joint_version, store.bodies.view["motion"][self._bases].tobytes(), locks

    def is_current(self, store: Store) -> bool:
        return self._signature[0] == store.joint_version and self._signature == self._signature_in(store)

    def model_for(self, store: Store, first: int, count: int, grain: int) -> object:
        """Prepare for a call on a range of worlds or targets, of which a thread gets at least `grain`."""
        shares = min(count // grain, MAX_SHARES) or 1
        threads = 1 if shares == 1 else store.threads or cores()
        if threads != self._threads:
            self._model.thread_pool.set_threads(threads)
            self._threads = threads
        if (shares := shares if threads > 1 else 1) > self._shares:
            self._model.memory.resize(shares * self._model.share_lines)
            self._shares = shares
        self._cells[0][0], self._cells[1][0], self._cells[2][0] = first, count, shares
        return self._pointer


def _rows_of(store: Store, table: Entities, ids: Ints) -> Ints:
    """Return the rows of ids in the first world, or −1. A joint that breaks in a batch keeps its row."""
    if not (store.is_batch and len(table)):
        return table.find(ids)
    rows = np.minimum(table.view["id"].searchsorted(ids), len(table) - 1)
    return np.where(table.view["id"][rows] == ids, rows, -1)


def _trees(store: Store, rows: Ints, joint_rows: Ints, name: str) -> Column:
    """Make a `ModelBody` for each body, with its joint and its parent."""
    bodies, joints = np.zeros(len(rows), ModelBody.dtype()), store.joints.view
    bodies["row"], bodies["joint"], bodies["columns"], bodies["ratio"], bodies["unknown"] = (
        rows,
        -1,
        -1,
        1,
        -1,
    )
    links = {row: link for link, row in enumerate([-1, *rows.tolist()])}
    for joint, a, b in zip(
        joint_rows.tolist(), *(joints[end][joint_rows].tolist() for end in "ab"), strict=True
    ):
        child, parent = links.get(a, 0), links.get(b, len(links))
        if parent >= child or bodies["joint"][child - 1] >= 0:
            raise ValueError(f"the joints of the robot {name!r} do not form trees")
        bodies["joint"][child - 1], bodies["parent"][child - 1] = joint, parent
    bodies["floats"] = (bodies["joint"] < 0) & (store.bodies.view["motion"][rows] == DYNAMIC)
    return bodies


def _gear_to_leader(gears: dict[int, Gear], row: int, stops: set[int]) -> Gear:
    """Follow a joint's couplings until one of the `stops`, or to their end."""
    ratio, offset = 1.0, 0.0
    while row in gears and row not in stops:
        row, own_ratio, own_offset = gears[row]
        ratio, offset = ratio * own_ratio, offset + ratio * own_offset
    return row, ratio, offset


def _gears_among(couplings: Column, rows: list[int]) -> dict[int, Gear]:
    """Return the couplings between some joints, by follower. One that closes a circle adds nothing."""
    inside = np.isin(couplings["follower"], rows) & np.isin(couplings["leader"], rows)
    gears: dict[int, Gear] = {}
    for follower, leader, ratio, offset in couplings[inside].tolist():
        if _gear_to_leader(gears, leader, set())[0] != follower:
            gears[follower] = leader, ratio, offset
    return gears


def _assign_columns(store: Store, bodies: Column, places: dict[int, int], listed: list[int]) -> int:
    """Number the columns: free bases, then the listed joints, then other joints that follow none of those."""
    joints, gears = store.joints.view, _gears_among(store.joints.couplings.view, list(places))
    count = DISTANCE * np.count_nonzero(bodies["floats"])
    bodies["columns"][bodies["floats"]] = np.arange(count).reshape(-1, DISTANCE)
    unknowns = {row: place for place, row in enumerate(listed)}
    stops = set(listed)
    leaders = {row: _gear_to_leader(gears, row, stops) for row in places}
    for row in [*listed, *(row for row in places if row not in unknowns and leaders[row][0] == row)]:
        main, locked, body = joints["main_axis"][row], joints["locked"][row], bodies[places[row]]
        axes = (
            [main] if 0 <= main < DISTANCE else [axis for axis in range(DISTANCE) if not locked >> axis & 1]
        )
        body["columns"][axes], body["is_ball"] = count + np.arange(len(axes)), axes == [*range(RX, DISTANCE)]
        count += len(axes)
    for row, place in places.items():
        main, body, (leader, ratio, _) = joints["main_axis"][row], bodies[place], leaders[row]
        if not 0 <= main < DISTANCE:
            continue
        body["columns"][main], body["ratio"] = bodies["columns"][places[leader]].max(), ratio
        last = _gear_to_leader(gears, row, set())
        leader, body["gear_ratio"], body["gear_offset"] = last if last[0] in unknowns else leaders[row]
        body["unknown"] = unknowns.get(leader, -1)
    return int(count)
