"""Derives the fields of a joint that tell the solver which axes it must look at."""

from math import inf

import numpy as np

from jostle.checks import Ints
from jostle.geometry.joint_axes import AXES, DISTANCE, RX
from jostle.native import Long, kernel, select
from jostle.native.runtime.calls import array_at
from jostle.state.schema.component import Column
from jostle.state.schema.joint import LOCKABLE_AXIS_BITS, NO_MOTOR, JointState, chosen_axis


@kernel
def derive_joint(joint: JointState) -> None:
    """Set `locked`, `driven` and `effort_bit` from a joint's axes."""
    held, acts = 0, 0
    for index in range(DISTANCE, AXES):
        # A distance or a swing has no direction at zero, so the axes that make it up hold it there instead.
        if joint.axes[index].limit_stiffness == inf and joint.axes[index].high <= 0:
            held |= 1 << index
            first, counted = select(index == DISTANCE, (0, joint.distance_axes), (RX, joint.swing_axes))
            for part in range(3):
                if counted[part] > 0:
                    axis = joint.axes[first + part]
                    axis.low, axis.high, axis.limit_stiffness = 0.0, 0.0, inf
    for index in range(AXES):
        axis = joint.axes[index]
        held |= (index < DISTANCE and axis.limit_stiffness == inf and axis.low == axis.high) << index
        resists = axis.friction + axis.drag + axis.armature > 0
        acts |= (axis.low > -inf or axis.high < inf or axis.motor != NO_MOTOR or resists) << index
    joint.locked, joint.driven = held & LOCKABLE_AXIS_BITS, acts & ~held
    is_free = joint.main_axis >= 0 and (joint.main_axis != DISTANCE or joint.locked == 0)
    joint.effort_bit = (LOCKABLE_AXIS_BITS | is_free << max(joint.main_axis, 0)) & ~(
        joint.locked | joint.driven
    )


@kernel
def derive_rows(joints: int, length: int, rows: int, count: int) -> None:
    """Derive the bits of some rows of a table. Each of the two arrays is an address and a length."""
    for i in range(count):
        derive_joint(array_at(JointState, joints, length)[array_at(Long, rows, count)[i]])


def derive_bits(joints: Column, rows: Ints | None = None) -> None:
    """Set `locked` and `driven` of contiguous records, or of some, as if they had no efforts or couplings."""
    rows = np.arange(len(joints), dtype=np.int64) if rows is None else np.ascontiguousarray(rows, np.int64)
    assert joints.flags.c_contiguous and joints.dtype == JointState.dtype()
    if len(rows):
        derive_rows(joints.ctypes.data, len(joints), rows.ctypes.data, len(rows))


def mark_driven(joints: Column, efforts: Column, coupled: Column) -> None:
    """Count some axes as driven, so that the solver does not skip them.

    Those of `efforts` count while these last, and the main axes of the `coupled` rows count for good.
    """
    pushed, main = efforts["row"], 1 << np.maximum(joints["main_axis"][coupled], 0)
    axes = chosen_axis(joints["main_axis"][pushed], efforts["along"])
    np.bitwise_or.at(joints["driven"], pushed, joints["effort_bit"][pushed] & 1 << axes)
    joints["driven"][coupled] |= joints["effort_bit"][coupled] & main
    joints["effort_bit"][coupled] &= ~main
