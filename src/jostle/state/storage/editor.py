"""`Editor`, the native side of a store, and the two kernels between which every edit of bodies is made.

An edit kernel first checks all that it was given, and may `refuse`. It then lists the bodies that it will
change in `editor.rows`, calls `begin_edit`, writes, and calls `finish_edit`. Nothing can fail after
`begin_edit`, and Python cannot interrupt a kernel, so an edit is made whole or not at all.
"""

import struct
from typing import Annotated

import numpy as np

from jostle.checks import Ints
from jostle.math import ZERO, Point, Quat, Vec3
from jostle.native import (
    RETRY,
    Array,
    Byte,
    Double,
    LazyKernel,
    Long,
    Record,
    Ref,
    address_of,
    copy_record,
    kernel,
    select,
)
from jostle.native.runtime.calls import array_at
from jostle.state.schema.body import BodyState
from jostle.state.schema.tables import State
from jostle.state.storage.step_buffer import Packer

MAX_NAME_BYTES = 28
# What an edit kernel returns, besides 0 and `RETRY`. `refusals.py` puts each into words.
(
    WHILE_BUSY,
    OUT_OF_RANGE,
    TORQUE_TOO_LARGE,
    IMPULSE_TOO_FAST,
    IMPULSE_SPINS_TOO_FAST,
    NOT_KINEMATIC,
    MOVE_TOO_FAST,
    NO_MAIN_AXIS,
    LACKS_MOTOR,
    LACKS_STIFFNESS,
    NEGATIVE_LENGTH,
    GEARED_TOO_FAR,
    IN_A_LOOP,
    POSED_TOO_FAR,
    POSED_TOO_FAST,
    NO_VEHICLE,
    SAME_BODY,
) = range(1, 18)


class Selected(Record, padding=8):
    """The rows that a call acts on, as `bytes`: their number, and then the rows."""

    count: int
    along: int  # of joints, as in an `Effort`

    @property
    def rows(self) -> Array[int]:
        return array_at(Long, address_of(self) + 8, self.count)


def packed_rows(rows: Ints, along: int = 0) -> bytes:
    """Pack rows as a `Selected`."""
    return struct.pack("ii", len(rows), along) + np.asarray(rows, np.int64).tobytes()


class Parameter(Record, padding=8):
    """What an argument must be and where it goes. In a call, it heads the argument's values."""

    name: Annotated[Array[Byte], MAX_NAME_BYTES]
    width: int  # how many float64 numbers a row has; 0 for bytes that are checked already
    low: Double
    high: Double
    size: int  # of a row, in bytes; 0 if the argument was left out
    offset: int  # of the field that it is assigned to or read from
    has_rows: bool  # Otherwise one row stands for all.
    is_whole: bool
    is_rotation: bool
    is_nonzero: bool  # Some number of each row must be other than zero.
    is_double: bool  # Its field is float64.
    ends_move: bool  # Assigning it calls `move_to` off.


class Refusal(Record):
    """What Python needs to word an error."""

    parameter: Parameter
    place: Long  # in the caller's list; −1 for a value that stands for all
    row: Long
    numbers: Annotated[Quat, np.float64]


class BodyDraft(Record):
    """The pose and velocities that a body is about to get."""

    position: Point
    rotation: Quat
    velocity: Vec3
    angular_velocity: Vec3


class ListPlaces(Record):
    """Where a body was last put in each of some lists. It is still in one if that place holds its row."""

    changed: int
    dirty: int
    stale: int
    move: int


class Editor(Record):
    """All that edit kernels share. Apart from `version`, it is scratch memory and caches."""

    state: Ref[State]
    packer: Ref[Packer]
    version: Long  # counts up with every change that is not a step
    joint_version: Long  # counts up whenever joints or couplings may have come, gone or changed rows
    is_busy: bool
    refusal: Refusal

    rows: Array[int]  # the bodies of the edit that is under way, which may repeat
    drafts: Array[BodyDraft]
    places: Array[ListPlaces]  # by row
    moves_indexed_at: Long  # the step for which every `ListPlaces.move` is right, or −1

    # Whoever steps the store wakes the sleepers near an edit, through two kernels on a record of its own.
    has_waker: bool
    is_waking: bool  # in the edit that is under way
    waker: Long
    before_edit: LazyKernel
    after_edit: LazyKernel

    def refuse(self, reason: int, place: int, row: int, vector: Vec3) -> int:
        """Note which entity of a call is at fault and with what value, and give the status to return."""
        self.refusal.place, self.refusal.row, self.refusal.numbers = place, row, Quat.of(vector, 0.0)
        return reason

    def refuse_for(self, reason: int, parameter: Parameter, row: int) -> int:
        """Note which entity lacks what a parameter names, and give the status to return."""
        copy_record(self.refusal.parameter, parameter)
        return self.refuse(reason, -1, row, ZERO)


def wake(body: BodyState) -> None:
    """Wake a body, and have it start its rest anew."""
    body.asleep, body.sways, body.rest_time, body.swing_time = False, False, 0.0, 0.0


@kernel
def list_once(rows: Array[int], place: int, row: int) -> int:
    """Add a row to a list with room, unless it is still at the `place` where it was put. Gives its place."""
    if place < len(rows) and rows[place] == row:
        return place
    rows.push(row)
    return len(rows) - 1


@kernel
def mark_edited(editor: Editor, row: int, heads_only: bool) -> None:
    """Tell the next step and the next snapshot that a body has changed."""
    places, packer = editor.places[row], editor.packer
    places.changed = list_once(editor.state.changed, places.changed, row)
    places.dirty = list_once(packer.dirty, places.dirty, row)
    if not heads_only:
        places.stale = list_once(packer.stale_rows, places.stale, row)


@kernel
def begin_edit(editor: Editor, added: int) -> int:
    """Make sure that the edit of `editor.rows` can be finished. It may append so many `added` bodies."""
    state, packer = editor.state, editor.packer
    if editor.is_busy:
        return WHILE_BUSY
    editor.is_waking = state.has_sleepers & editor.has_waker & (len(editor.rows) > 0)
    most = select(editor.is_waking, len(state.bodies), 0) + len(editor.rows)
    fits = editor.places.resize(len(state.bodies) + added) & state.changed.reserve(len(state.changed) + most)
    fits &= packer.dirty.reserve(len(packer.dirty) + most)
    if not fits & packer.stale_rows.reserve(len(packer.stale_rows) + len(editor.rows)):
        return RETRY
    if not editor.is_waking:
        return 0
    return editor.before_edit.call(editor.waker, address_of(editor)) if editor.before_edit.ready() else RETRY


@kernel
def finish_edit(editor: Editor, heads_only: bool) -> None:
    """Mark the edited bodies, and wake the sleepers around them. A second call marks nothing."""
    editor.version += 1
    for i in range(len(editor.rows)):
        mark_edited(editor, editor.rows[i], heads_only)
    if editor.is_waking:
        editor.after_edit.call(editor.waker, address_of(editor))
    editor.rows.resize(0)
    editor.is_waking = False


@kernel
def take_rows(editor: Editor, rows: Array[int]) -> bool:
    """Make these the bodies of the edit. Says whether there was room."""
    if not editor.rows.resize(len(rows)):
        return False
    for i in range(len(rows)):
        editor.rows[i] = rows[i]
    return True


@kernel
def begin_joint_edit(editor: Editor, rows: Array[int]) -> int:
    """Begin an edit of some joints, which is also one of their sleeping bodies."""
    state = editor.state
    editor.rows.resize(0)
    for i in range(2 * len(rows) if state.has_sleepers else 0):
        joint = state.joints[rows[i >> 1]]
        row = select(i & 1 != 0, joint.b, joint.a)
        if row >= 0 and state.bodies[row].asleep and state.bodies[row].alive:
            editor.rows.append(row)
    return begin_edit(editor, 0) if editor.rows.fits else RETRY


@kernel
def finish_waking(editor: Editor) -> None:
    """Finish an edit that wakes its bodies, and changes at most their poses and velocities."""
    for i in range(len(editor.rows)):
        wake(editor.state.bodies[editor.rows[i]])
    finish_edit(editor, True)


@kernel
def begin_writing(editor: Editor, selected: Selected) -> int:
    """Begin an edit that Python itself writes."""
    return begin_edit(editor, 0) if take_rows(editor, selected.rows) else RETRY


@kernel
def finish_writing(editor: Editor) -> None:
    """Finish an edit that Python itself has written."""
    editor.moves_indexed_at = -1
    finish_edit(editor, False)


@kernel
def wake_jointed(editor: Editor, selected: Selected) -> int:
    """Wake the bodies of joints that Python has edited."""
    status = begin_joint_edit(editor, selected.rows)
    if status == 0:
        finish_waking(editor)
    return status
