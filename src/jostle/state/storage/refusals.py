"""Puts a kernel's refusal of an edit into words. Only then do `checks` look at a direct call's values."""

from typing import NoReturn

import numpy as np

from jostle import checks
from jostle.constants import MAX_FORCE, MAX_POSITION, MAX_SPEED
from jostle.errors import RemovedError
from jostle.native.runtime.machine import FAILED
from jostle.state.schema.body import MOTIONS
from jostle.state.schema.component import Column
from jostle.state.schema.joint import JOINT_KINDS
from jostle.state.storage import editor as reasons
from jostle.state.storage.editor import Editor

_TOO_FAST = {
    reasons.IMPULSE_TOO_FAST: "the velocity after the impulse",
    reasons.IMPULSE_SPINS_TOO_FAST: "the angular_velocity after the impulse",
    reasons.MOVE_TOO_FAST: "the velocity for move_to",
}


def no_main_axis(joint: Column, wanted: str) -> ValueError:
    """Make the error for a joint that lacks what was `wanted` of it, as it has no single free axis."""
    name = f"joint {joint['id']} ({JOINT_KINDS[joint['kind']]})"
    return ValueError(f"{name} has no {wanted}: that takes a joint with exactly one free axis")


def raise_refusal(editor: Editor, reason: int) -> NoReturn:
    """Raise the error for a status that an edit kernel has returned."""
    refusal, state = editor.refusal._memory, editor.state
    parameter, row, numbers = refusal["parameter"], refusal["row"], refusal["numbers"]
    name = parameter["name"].tobytes().rstrip(b"\0").decode()
    place = f"[{refusal['place']}]" if refusal["place"] >= 0 else ""
    vector = numbers[:3].tolist()
    match reason:
        case reasons.OUT_OF_RANGE:
            _check(name + place, parameter, numbers[: parameter["width"]])
        case reasons.TORQUE_TOO_LARGE:
            checks.within(f"the force's torque{place}", vector, (3,), low=-MAX_FORCE, high=MAX_FORCE)
        case _ if reason in _TOO_FAST:
            raise ValueError(
                f"{_TOO_FAST[reason]}{place} must be at most {MAX_SPEED:g} on each axis, got {vector}"
            )
        case reasons.NOT_KINEMATIC:
            motion = MOTIONS[state.bodies.view["motion"][row]]
            raise ValueError(f"motion{place} must be 'kinematic' for move_to, got {motion!r}")
        case reasons.NO_MAIN_AXIS:
            raise no_main_axis(state.joints.view[row], name)
        case reasons.LACKS_MOTOR:
            joint = state.joints.view["id"][row]
            raise ValueError(f"joint {joint} has no motor, and so no {name}; assign its motor first")
        case reasons.LACKS_STIFFNESS:
            raise ValueError("a motor with a target needs a stiffness before it can have damping")
        case reasons.NEGATIVE_LENGTH:
            raise ValueError(f"position{place} must be a length from zero up, got {vector[0]}")
        case reasons.GEARED_TOO_FAR:
            raise ValueError(
                f"the value for a coupled joint must be at most {MAX_POSITION:g}, got {vector[0]}"
            )
        case reasons.IN_A_LOOP:
            raise ValueError(
                f"joint {state.joints.view['id'][row]} cannot be set: it is in a loop, "
                "or both its sides are held still. Drive it with a motor, or move the bodies"
            )
        case reasons.POSED_TOO_FAR:
            raise ValueError(f"this would take the position of a body beyond {MAX_POSITION:g}")
        case reasons.POSED_TOO_FAST:
            raise ValueError(
                f"this would take the velocity or angular_velocity of a body beyond {MAX_SPEED:g}"
            )
        case reasons.NO_VEHICLE:
            raise RemovedError(
                f"the vehicle on body {state.bodies.view['id'][row]} is no longer in its world"
            )
        case reasons.SAME_BODY:
            body, where = state.bodies.view["id"][row], place and f" (row {refusal['place']})"
            raise ValueError(f"a joint needs two different bodies, but both ends are body {body}{where}")
        case _ if reason == FAILED:
            raise IndexError("an index is out of bounds in the kernel of a call")
    raise RuntimeError(f"a call was refused with the status {reason}, but no check objects")


def _check(name: str, parameter: Column, numbers: Column) -> None:
    """Run the check that a parameter describes on one row of its argument."""
    value, low, high = np.squeeze(numbers), float(parameter["low"]), float(parameter["high"])
    if parameter["is_rotation"]:
        checks.quaternion(name, value)
    elif parameter["is_whole"]:
        number = value.item()
        checks.integers(name, int(number) if number.is_integer() else number, low=int(low), high=int(high))
    else:
        checks.within(name, value, value.shape, low=low, high=high)
        checks.require(name, value, np.asarray(value.any()), "other than zero", value.shape)
