"""The kernels that drive vehicles, and read and assign their fields and those of their wheels.

Each takes the rows of some chassis. A call on wheels acts on all of theirs, one vehicle after another.
"""

from jostle.constants import MAX_WHEEL_STEER
from jostle.math import ZERO, Quat, Vec3, atan2, cross, sin_cos
from jostle.native import RETRY, Long, Record, address_of, clamp, double, kernel, memory_barrier, single
from jostle.native.runtime.calls import Result, array_at
from jostle.state.edit.arguments import accepts, number_of
from jostle.state.edit.fields import copy_bytes
from jostle.state.edit.kinematics import PoseMatrix
from jostle.state.schema.vehicle import VehicleState, WheelState, first_at, vehicle_at
from jostle.state.storage.editor import (
    NO_VEHICLE,
    OUT_OF_RANGE,
    Editor,
    Parameter,
    Selected,
    begin_edit,
    finish_waking,
)


class Members(Record, padding=8):
    """Says whether a call is on vehicles or on their wheels, and how many of those its handle has."""

    count: Long
    are_wheels: Long


@kernel
def _check(editor: Editor, selected: Selected, members: Members) -> int:
    """Refuse a call unless each body is a chassis, and they have as many wheels as the handle expects."""
    rows, vehicles, total = selected.rows, editor.state.vehicles, 0
    for i in range(len(rows)):
        index = vehicle_at(vehicles, rows[i])
        if index < 0:
            return editor.refuse(NO_VEHICLE, -1, rows[i], ZERO)
        total += vehicles[index].wheel_count if members.are_wheels else 1
    return 0 if total == members.count else editor.refuse(NO_VEHICLE, -1, rows[0], ZERO)


@kernel
def _range_at(editor: Editor, row: int, are_wheels: int) -> tuple[int, int]:
    """The indices of the vehicle of a chassis, or of its wheels."""
    state, index = editor.state, first_at(editor.state.vehicles, row)
    if not are_wheels:
        return index, index + 1
    first = first_at(state.wheels, row)
    return first, first + state.vehicles[index].wheel_count


@kernel
def _address(editor: Editor, members: Members, index: int, field: Parameter) -> int:
    if members.are_wheels:
        return address_of(editor.state.wheels[index]) + field.offset
    return address_of(editor.state.vehicles[index]) + field.offset


@kernel
def read_vehicle_field(
    editor: Editor, selected: Selected, result: Result, members: Members, field: Parameter
) -> int:
    """Copy one field of each vehicle or wheel."""
    status, rows, target = _check(editor, selected, members), selected.rows, address_of(result)
    for i in range(0 if status else len(rows)):
        first, stop = _range_at(editor, rows[i], members.are_wheels)
        for index in range(first, stop):
            copy_bytes(target, _address(editor, members, index, field), field.size)
            target += field.size
    return status


@kernel
def assign_vehicle_field(editor: Editor, selected: Selected, members: Members, argument: Parameter) -> int:
    """Assign one number of each vehicle or wheel. Only a chassis for which that is a change is woken."""
    status, rows = _check(editor, selected, members), selected.rows
    if status or not accepts(editor, argument, members.count):
        return status if status else OUT_OF_RANGE
    editor.rows.resize(0)
    for is_writing in range(2):
        place = 0
        for i in range(len(rows)):
            first, stop = _range_at(editor, rows[i], members.are_wheels)
            differs = False
            for index in range(first, stop):
                stored = array_at(float, _address(editor, members, index, argument), 1)
                value, place = single(number_of(argument, place)) + 0, place + 1
                differs |= stored[0] != value
                if is_writing:
                    stored[0] = value
            if differs and not is_writing:
                editor.rows.append(rows[i])
        if not is_writing:
            status = begin_edit(editor, 0) if editor.rows.fits else RETRY
            if status:
                return status
    memory_barrier()  # LLVM must not assume that those bytes keep their type.
    finish_waking(editor)
    return 0


@kernel
def _controls_for(wheel: WheelState, steer: float, brake: float) -> tuple[float, float]:
    """A wheel's angle and its brake's torque. By Ackermann's geometry, all the axles point at one center."""
    sine, cosine = sin_cos(steer)
    angle = atan2(wheel.steers * sine, max(cosine, 0.0) - wheel.ackermann * sine)
    angle = clamp(angle, -MAX_WHEEL_STEER, MAX_WHEEL_STEER) + 0
    return angle if wheel.steers != 0 else wheel.steer, brake * wheel.brake_torque + 0


@kernel
def drive_vehicles(
    editor: Editor,
    selected: Selected,
    members: Members,
    throttle: Parameter,
    steer: Parameter,
    brake: Parameter,
) -> int:
    """Set the controls. A chassis is woken if they change, or if it has any throttle."""
    state, status, rows, count = editor.state, _check(editor, selected, members), selected.rows, members.count
    if status:
        return status
    if not (
        accepts(editor, throttle, count) and accepts(editor, steer, count) and accepts(editor, brake, count)
    ):
        return OUT_OF_RANGE
    editor.rows.resize(0)
    for is_writing in range(2):
        for i in range(count):
            vehicle = state.vehicles[first_at(state.vehicles, rows[i])]
            power = single(number_of(throttle, i)) + 0
            first, differs = first_at(state.wheels, rows[i]), vehicle.throttle != 0 or power != 0
            for index in range(first, first + vehicle.wheel_count):
                wheel = state.wheels[index]
                angle, torque = _controls_for(wheel, single(number_of(steer, i)), single(number_of(brake, i)))
                differs |= angle != wheel.steer or torque != wheel.brake
                if is_writing:
                    wheel.steer, wheel.brake, vehicle.throttle = angle, torque, power
            if differs and not is_writing:
                editor.rows.append(rows[i])
        if not is_writing:
            status = begin_edit(editor, 0) if editor.rows.fits else RETRY
            if status:
                return status
    finish_waking(editor)
    return 0


def _local_pose(vehicle: VehicleState, wheel: WheelState) -> tuple[Vec3, Quat]:
    """A wheel's center and rotation in chassis axes. It is steered about `up`, after it has rolled."""
    rolled = Quat.from_turn(cross(vehicle.up, vehicle.forward) * wheel.motion.angle)
    rotation = Quat.from_turn(vehicle.up * wheel.steer) * rolled
    return wheel.position.plus(vehicle.up, wheel.motion.compression), rotation


@kernel
def read_wheel_matrices(
    editor: Editor, selected: Selected, result: Result, members: Members, frame: Selected
) -> int:
    """Give each wheel's 4 × 4 pose: in the world if `frame.count` is 1, and otherwise on its chassis."""
    state, status, rows, place = editor.state, _check(editor, selected, members), selected.rows, 0
    matrices = result.items(PoseMatrix, members.count)
    for i in range(0 if status else len(rows)):
        body, vehicle = state.bodies[rows[i]], state.vehicles[first_at(state.vehicles, rows[i])]
        first = first_at(state.wheels, rows[i])
        for index in range(first, first + vehicle.wheel_count):
            local_center, rotation = _local_pose(vehicle, state.wheels[index])
            center = double(local_center)
            if frame.count:
                center, rotation = body.position + body.rotation.rotate(center), body.rotation * rotation
            matrices[place].hold(center, double(rotation).unit())
            place += 1
    return status
