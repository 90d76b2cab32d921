"""Copies what holds for a whole step from the joint table into the solver's constraints."""

from itertools import takewhile

from jostle.constants import BREAKING_EXCESS
from jostle.geometry.joint_axes import RX
from jostle.math import IDENTITY, ZERO
from jostle.native import (
    double,
    gather,
    integer,
    maximum,
    prefetch,
    select,
    single,
)
from jostle.pipeline.solver.joints.records import JointConstraint, JointPattern
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.joint import DRIVE_ROWS, Axis

# A joint with any of the other fields counts as exact, and so is in no block.
AXIS_FIELDS = tuple(takewhile(lambda name: name != "armature", Axis.dtype().names or ()))


def fetch_joints(solver: Solver, block: int) -> None:
    """Ask for the memory of a block's joints early."""
    prefetch(gather(solver.state.joints, solver.indices(solver.blocks[block]).item), lines=4)


def load_joint(solver: Solver, joint: JointConstraint, pattern: JointPattern) -> None:
    """Copy a joint's anchors, frames, limits and motors, and its bodies' masses and velocities."""
    state, indices = solver.state, joint.indices
    source, used = gather(state.joints, indices.item), indices.size > 0
    sides = (
        (joint.a, indices.slot_a, source.a, source.anchor_a),
        (joint.b, indices.slot_b, source.b, source.anchor_b),
    )
    origins, anchor_offsets, rotations, velocities = [], [], [], []
    for side, slot, row, anchor in sides:
        body = gather(solver.dynamics.bodies, slot)
        pose = gather(state.bodies, maximum(row, 0))
        side.inverse_mass = body.inverse_mass
        side.inverse_inertia_root = body.inverse_inertia_root
        side.turn_rate = body.turn_rate
        side.angular_velocity = body.angular_velocity
        rotations.append(select(row < 0, IDENTITY, pose.rotation))
        origins.append(select(row < 0, anchor, pose.position))
        anchor_offsets.append(select(row < 0, ZERO, pose.rotation.rotate(single(anchor))))
        side.arm = select(slot == 0, ZERO, anchor_offsets[-1] - pose.rotation.rotate(pose.center_of_mass))
        velocities.append(body.velocity)
    joint.offset = single(origins[0] - origins[1] + double(anchor_offsets[0]) - double(anchor_offsets[1]))
    joint.velocity, joint.force = velocities[0] - velocities[1], ZERO
    for axis in pattern.axes:
        joint.rows[axis].impulse = 0.0
    duration = single(state.settings.dt) * (1 + BREAKING_EXCESS)
    joint.max_impulse = single(source.break_force) * duration
    if not pattern.turns:
        return
    joint.drive_bias_rate, joint.drive_gain = solver.softness.joint_spring(
        indices.stiffness_share, is_lock=False
    )
    joint.max_angular_impulse = single(source.break_torque) * duration
    joint.frame_a = rotations[0] * source.frame_a
    joint.frame_b = rotations[1] * source.frame_b
    joint.torque, joint.angles = ZERO, source.angles
    joint.distance_axes, joint.swing_axes = source.distance_axes, source.swing_axes
    joint.locked, joint.driven = select(used, (source.locked, source.driven), (0, 0))
    efforts = gather(solver.impulses.joints, indices.item).efforts
    if RX in pattern.driven:
        joint.has_ball_motor, joint.ball_target = integer(source.has_ball_motor), source.ball_target
    for axis in pattern.axes:
        drive = joint.drives[axis]
        for name in AXIS_FIELDS if axis in pattern.driven else ["low"]:
            setattr(drive.axis, name, getattr(source.axes[axis], name))
        if axis in pattern.driven:
            drive.effort = efforts[axis]
            drive.exerted = 0.0
            for row in range(DRIVE_ROWS):
                drive.impulses[row] = 0.0
