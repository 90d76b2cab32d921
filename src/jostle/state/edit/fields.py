"""The kernels that read any field of bodies or joints, assign fields of bodies, and add bodies."""

from jostle.math import ZERO, Point, Quat
from jostle.native import (
    RETRY,
    Byte,
    Double,
    Long,
    Record,
    address_of,
    bits_of,
    copy_record,
    kernel,
    memory_barrier,
)
from jostle.native.runtime.calls import Result, array_at
from jostle.native.runtime.layout import Struct
from jostle.state.edit.arguments import (
    accepts,
    following,
    is_given,
    numbers_of,
    rotation_of,
    row_address,
    vector_of,
)
from jostle.state.schema.body import STATIC, BodyState
from jostle.state.storage.editor import (
    OUT_OF_RANGE,
    Editor,
    Parameter,
    Selected,
    begin_edit,
    finish_edit,
    take_rows,
    wake,
)
from jostle.state.storage.moves import end_moves
from jostle.state.storage.step_buffer import HEAD_SIZE

POSITION_OFFSET, ROTATION_OFFSET = (Struct(BodyState).offset(name) for name in ("position", "rotation"))


class Addition(Record, padding=8):
    """Says which rows and ids new bodies get."""

    start: Long
    count: Long
    first_id: Long
    birth_salt: Long


@kernel
def copy_bytes(target: int, source: int, size: int) -> None:
    """Copy a field. One whose size is a multiple of four is also aligned so."""
    if size & 3:
        for i in range(size):
            array_at(Byte, target, size)[i] = array_at(Byte, source, size)[i]
    else:
        for i in range(size >> 2):
            array_at(int, target, size >> 2)[i] = array_at(int, source, size >> 2)[i]


@kernel
def read_body_field(editor: Editor, selected: Selected, result: Result, field: Parameter) -> None:
    """Copy one field of each body."""
    rows = selected.rows
    for i in range(len(rows)):
        source = address_of(editor.state.bodies[rows[i]]) + field.offset
        copy_bytes(address_of(result) + i * field.size, source, field.size)


@kernel
def read_joint_field(editor: Editor, selected: Selected, result: Result, field: Parameter) -> None:
    """Copy one field of each joint."""
    rows = selected.rows
    for i in range(len(rows)):
        source = address_of(editor.state.joints[rows[i]]) + field.offset
        copy_bytes(address_of(result) + i * field.size, source, field.size)


@kernel
def _accepts_all(editor: Editor, argument: Parameter, count: int) -> bool:
    while is_given(argument):
        if not accepts(editor, argument, count):
            return False
        argument = following(argument, count)
    return True


@kernel
def _write_field(body: BodyState, argument: Parameter, place: int) -> None:
    """Write the value that an argument has at a place to its field of a body."""
    target = address_of(body) + argument.offset
    if argument.width == 0:
        copy_bytes(target, row_address(argument, place), argument.size)
    elif argument.is_rotation:
        array_at(Quat, target, 1)[0] = rotation_of(argument, place)
    elif argument.is_double:
        array_at(Point, target, 1)[0] = vector_of(argument, place)
    else:
        for i in range(argument.width):
            array_at(float, target, argument.width)[i] = numbers_of(argument, place)[i]
    memory_barrier()  # LLVM must not assume that those bytes keep their type.


@kernel
def _write_fields(editor: Editor, first: Parameter) -> None:
    """Write a run of arguments to the bodies of the edit, with what follows from them.

    A new pose is also the previous pose, so that a teleport is not interpolated. A static body stays at rest.
    """
    state, count = editor.state, len(editor.rows)
    for place in range(count):
        body, argument = state.bodies[editor.rows[place]], first
        wake(body)
        while is_given(argument):
            _write_field(body, argument, place)
            if argument.offset == POSITION_OFFSET:
                body.previous_position = body.position
            elif argument.offset == ROTATION_OFFSET:
                body.previous_rotation = body.rotation
            argument = following(argument, count)
        if body.motion == STATIC:
            body.velocity, body.angular_velocity = ZERO, ZERO
        if body.asleep:
            state.has_sleepers, state.new_sleepers = True, True


@kernel
def assign_fields(editor: Editor, selected: Selected, argument: Parameter) -> int:
    """Assign a run of arguments to bodies, and wake them."""
    if not _accepts_all(editor, argument, selected.count):
        return OUT_OF_RANGE
    status = begin_edit(editor, 0) if take_rows(editor, selected.rows) else RETRY
    if status:
        return status
    _write_fields(editor, argument)
    heads_only = True
    while is_given(argument):
        heads_only &= argument.offset < HEAD_SIZE
        if argument.ends_move:
            end_moves(editor)
        argument = following(argument, selected.count)
    finish_edit(editor, heads_only)
    return 0


def _birth_fingerprint(body: BodyState) -> int:
    """Mix the mass and the position into a number, so that different bodies rarely share a `birth`."""
    mark: Double = body.mass + body.position.x + 3 * body.position.y + 7 * body.position.z
    return bits_of(mark)


@kernel
def append_bodies(editor: Editor, addition: Addition, blank: BodyState, argument: Parameter) -> int:
    """Fill rows at the end of the table from a blank body and a run of arguments."""
    bodies, start, count = editor.state.bodies, addition.start, addition.count
    if not _accepts_all(editor, argument, count):
        return OUT_OF_RANGE
    if not editor.rows.resize(count):
        return RETRY
    for i in range(count):
        editor.rows[i] = start + i
    status = begin_edit(editor, count)
    if status or not bodies.reserve(start + count):
        return status if status else RETRY
    bodies.resize(start + count)
    for i in range(count):
        copy_record(bodies[start + i], blank)
    _write_fields(editor, argument)
    for i in range(count):
        # Worlds that are built alike agree on `birth`, so one's handles outlast a restore from the other.
        body = bodies[start + i]
        body.id, body.birth = addition.first_id + i, addition.birth_salt ^ _birth_fingerprint(body)
    finish_edit(editor, False)
    return 0
