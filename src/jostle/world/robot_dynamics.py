"""The kinematics and dynamics of a robot: its Jacobians, its mass matrix, and their inverse problems.

The methods here check their arguments and shape the results. The kernels are in `articulations/`.
"""

from __future__ import annotations

import math
import reprlib
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from jostle import checks
from jostle.articulations.inverse_kinematics import solve_targets
from jostle.articulations.robot_columns import RobotColumns
from jostle.articulations.robot_dynamics import find_efforts, find_jacobians, find_mass_matrices
from jostle.checks import Dimensions, Floats
from jostle.constants import IK_GRAIN, IK_TARGETS_PER_CALL, MAX_GAIN, MAX_POSITION, ROBOT_GRAIN
from jostle.errors import RemovedError
from jostle.native.runtime.calls import direct
from jostle.native.runtime.machine import FAILED
from jostle.state.edit.arguments import LARGEST_FLOAT, NO_ARGUMENT
from jostle.state.edit.joints import main_axes
from jostle.state.storage.robots import LinkPlace, RobotRecord
from jostle.state.storage.store import Store
from jostle.world.batch_handles import broadcast_rows
from jostle.world.bodies import QUATERNION, VECTOR, packed_frame
from jostle.world.handles import Handle
from jostle.world.links import BatchLink, Link

if TYPE_CHECKING:
    from scipy.spatial.transform import Rotation


class RobotDynamics:
    """Adds kinematics and dynamics to `Robot` and `BatchRobot`, whose results have a leading world axis.

    A *column* is one of the robot's speeds. Each free base has six: the velocity of its origin and its
    angular velocity, in world axes. Those of `joints` follow. A mimic joint counts toward its leader's.
    """

    __slots__ = ()
    _store: Store
    _record: RobotRecord
    _bodies: Any
    _joints: Any

    if TYPE_CHECKING:

        @property
        def bodies(self) -> Any: ...
        def _link_place(self, name: str) -> LinkPlace: ...

    def jacobian(self, link: Link | BatchLink | str) -> Floats:
        """Return the matrix that takes the columns' speeds to the velocity of a link's origin, and its spin.

        It has six rows, in world axes.
        """
        with self._store.lock:
            columns = self._columns()
            return self._in_each_world(
                columns, find_jacobians, (6, columns.count), self._packed_link(columns, link)
            )

    def mass_matrix(self) -> Floats:
        """Return the matrix M, with armature, for which the kinetic energy is vᵀ M v / 2."""
        with self._store.lock:
            columns = self._columns()
            return self._in_each_world(columns, find_mass_matrices, (columns.count, columns.count))

    def inverse_dynamics(self, acceleration: ArrayLike = 0) -> Floats:
        """Return the efforts, in N and N m, that give the columns an acceleration in the present state.

        Gravity counts. Contacts, motors, springs, limits, drag and friction do not.
        """
        given = checks.numbers("acceleration", acceleration)
        _require_within("acceleration", given, MAX_GAIN)
        with self._store.lock:
            columns = self._columns()
            rows = np.empty((*self._worlds, columns.count))
            try:
                rows[...] = given
            except ValueError:
                wanted = f"a number for each column, in shape {rows.shape}"
                raise ValueError(f"acceleration must have {wanted}, got shape {given.shape}") from None
            return self._in_each_world(columns, find_efforts, (columns.count,), columns.quantity.packed(rows))

    def inverse_kinematics(
        self,
        link: Link | BatchLink | str,
        position: ArrayLike,
        rotation: ArrayLike | Rotation | None = None,
        *,
        start: ArrayLike | None = None,
    ) -> tuple[Floats, Any]:
        """Find positions of `joints` that put a link's origin at `position` (m), with a `rotation` if given.

        Returns them, and whether they reach that. They are within the limits, and near `start` or the present
        ones. Out of reach, they are the nearest miss. Nothing is moved. The arguments may have rows.
        """
        count = self._joints._shape[-1]
        given = {"position": _rows("position", position, 3, MAX_POSITION)}
        if rotation is not None:
            given["rotation"] = turns = _rows("rotation", checks.unwrap_rotation(rotation), 4, LARGEST_FLOAT)
            if np.count_nonzero(turns) < turns.size:
                rule = "a quaternion (x, y, z, w) other than zero"
                checks.require("rotation", turns, turns.any(axis=-1, keepdims=True), rule, (4,))
        if start is not None:
            given["start"] = _rows("start", start, count, MAX_POSITION)
        shape = self._targets_shape(given)
        total = math.prod(shape)
        positions, reached = bytes(total * count * 8), bytes(total + 8)
        store = self._store
        with store.lock:
            columns = self._columns()
            if not columns.has_positions:
                main_axes(store, np.array(columns.listed), 0, "position")
            quantities = {"position": VECTOR, "rotation": QUATERNION, "start": columns.positions}
            arguments = [self._packed_link(columns, link), struct.pack("q", total // store.world_count)]
            for name, quantity in quantities.items():
                is_there = name in given and given[name].size
                arguments.append(
                    quantity.packed(broadcast_rows(name, given[name], shape, 1)) if is_there else NO_ARGUMENT
                )
            for first in range(0, total, IK_TARGETS_PER_CALL):  # Python notices Ctrl-C between the calls.
                model = columns.model_for(store, first, min(total - first, IK_TARGETS_PER_CALL), IK_GRAIN)
                _run(solve_targets, model, positions, reached, *arguments)
        flags = np.ndarray(shape, bool, reached).copy() if shape else bool(reached[0])
        return np.ndarray((*shape, count), np.float64, positions).copy(), flags

    @property
    def _worlds(self) -> Dimensions:
        """The shape of the world axis, which only a batch has."""
        return (self._store.world_count,) if self._store.is_batch else ()

    def _targets_shape(self, given: dict[str, Floats]) -> Dimensions:
        """Return the leading axes that some arguments have together, with the worlds first in a batch."""
        shapes = {array.shape[:-1] for array in given.values()}
        try:
            shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
            return (*np.broadcast_shapes(shape[:1], self._worlds), *shape[1:]) if self._worlds else shape
        except ValueError:
            listed = ", ".join(f"{name} has shape {array.shape}" for name, array in given.items())
            first = f", with the {self._worlds[0]} worlds first" if self._worlds else ""
            raise ValueError(f"the rows of the arguments must agree{first}, but {listed}") from None

    def _columns(self) -> RobotColumns:
        """Return the robot's columns as they are now. Raises if it has lost all bodies or one of `joints`."""
        store = self._store
        self.bodies._selection.rows()
        self._joints._selection.rows()
        columns = store.robot_columns.get(self._record)
        if columns is None or not columns.is_current(store):
            columns = store.robot_columns[self._record] = RobotColumns(store, self._record)
        return columns

    def _packed_link(self, columns: RobotColumns, link: object) -> bytes:
        """Check that a link is one of this robot's, and pack it as a `RobotLink`."""
        if not isinstance(link, Link | BatchLink | str):
            raise TypeError(f"link must be a Link or its name, got {reprlib.repr(link)}")
        place = self._link_place(link) if isinstance(link, str) else link._place
        if not (isinstance(link, str) or self._carries(link._body, place)):
            raise ValueError(f"{link!r} is not a link of the robot {self._record.name!r}")
        if not columns.links[place.body]:
            raise RemovedError(f"the link {link!r} had been removed from the world that this batch copied")
        frame = packed_frame(place.position, place.rotation) if isinstance(link, str) else link._frame
        return struct.pack("q", columns.links[place.body]) + frame

    def _carries(self, body: Handle, place: LinkPlace) -> bool:
        """Whether a link's body is the robot's at a place. A batch also takes those of its world."""
        theirs, ids = body._selection, self._record.bodies
        if place.body >= len(ids) or theirs.ids[0] != ids[place.body]:
            return False
        mine = self._bodies._selection
        is_here = theirs.store is mine.store or self._store.is_batch
        return is_here and theirs.births[0] == mine.births[mine.ids[: len(ids)].searchsorted(theirs.ids[0])]

    def _in_each_world(
        self, columns: RobotColumns, function: Callable[..., Any], shape: Dimensions, *arguments: bytes
    ) -> Floats:
        """Run a kernel that gives an array of a shape for each world."""
        store = self._store
        result = bytes(8 * store.world_count * math.prod(shape))
        _run(function, columns.model_for(store, 0, store.world_count, ROBOT_GRAIN), result, *arguments)
        return np.ndarray(self._worlds + shape, np.float64, result).copy()


def _run(function: Callable[..., Any], *arguments: object) -> None:
    if direct(function)(*arguments) == FAILED:
        raise IndexError(f"an index is out of bounds in the kernel {function.__name__}")


def _rows(name: str, value: object, width: int, limit: float) -> Floats:
    """Check an array with any leading axes, whose rows have `width` numbers."""
    array = checks.numbers(name, value)
    if array.shape[-1:] != (width,):
        raise ValueError(f"{name} must be of shape ({width},) or have such rows, got shape {array.shape}")
    _require_within(name, array, limit)
    return array


def _require_within(name: str, array: Floats, limit: float) -> None:
    if np.count_nonzero(np.abs(array) <= limit) < array.size:
        row = array.shape[-1:]
        checks.require(name, array, np.isfinite(array), "finite", row)
        checks.require(name, array, np.abs(array) <= limit, f"between {-limit:g} and {limit:g}", row)
