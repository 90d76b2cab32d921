"""Estimates the forces of a joint's motors and friction before the solver has found them."""

from jostle.constants import FAR, JOINT_LEVERAGE, REST_SIZE, SLEEP_SPEED
from jostle.geometry.joint_axes import AXES, DISTANCE, RX
from jostle.math import dot
from jostle.native import kernel, reciprocal, select, single
from jostle.pipeline.data.bodies import StepBody
from jostle.pipeline.solver.joints.drives import MOTOR_ROW
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.joint import (
    ACCELERATION_SPRING,
    DRIVE_ROWS,
    FORCE_SPRING,
    NO_MOTOR,
    POSITION_MOTOR,
    SPEED_MOTOR,
    JointState,
)

ANGULAR_AXES = sum(1 << axis for axis in range(RX, DISTANCE))  # as bits


@kernel
def holds_by_friction(joint: JointState) -> bool:
    """Whether a joint has dry friction or a brake, whose load leaves no trace in a pose."""
    for index in range(AXES if joint.driven else 0):
        axis = joint.axes[index]
        is_brake = (axis.motor == SPEED_MOTOR) & (axis.target_velocity == 0) & (axis.max_force > 0)
        if (joint.driven >> index & 1 != 0) & (is_brake | (axis.friction > 0)):
            return True
    return False


@kernel
def bears_moments(joint: JointState, inertia: float, compliance: float) -> bool:
    """Whether a joint resists turning about every axis, or has friction or a hard motor on one.

    A spring that is softer than the solver's own, at this inertia, gives as far whatever the substeps are.
    """
    for index in range(RX, DISTANCE):
        if not joint.driven >> index & 1:
            continue
        axis = joint.axes[index]
        stiffness = axis.stiffness * select(axis.motor == ACCELERATION_SPRING, inertia, 1.0)
        is_stiff = (axis.motor != NO_MOTOR) & (stiffness * compliance >= inertia)
        is_hard = (axis.motor == SPEED_MOTOR) | (axis.motor == POSITION_MOTOR) | is_stiff
        if is_hard | (axis.friction > 0):
            return True
    return joint.locked & ANGULAR_AXES == ANGULAR_AXES


def is_turning(a: StepBody, b: StepBody) -> bool:
    """Whether two bodies turn against each other faster than bodies at rest do."""
    return (a.angular_velocity - b.angular_velocity).length() > SLEEP_SPEED / REST_SIZE


@kernel
def _linear_coordinate(solver: Solver, joint: JointState, index: int) -> float:
    """The coordinate along a linear axis."""
    a, b = solver.state.bodies[joint.a], solver.state.bodies[max(joint.b, 0)]
    anchor_b = select(joint.b < 0, joint.anchor_b, b.position + b.rotation.rotate(joint.anchor_b))
    axes = select(joint.b < 0, joint.frame_b, b.rotation * joint.frame_b).axes()
    direction = select(index == 0, axes.x, select(index == 1, axes.y, axes.z))
    return dot(single(a.position + a.rotation.rotate(joint.anchor_a) - anchor_b), direction)


@kernel
def motor_force(
    solver: Solver, joint: JointState, a: StepBody, b: StepBody, body_radius: float, stiffness: float
) -> float:
    """The greatest force in N with which any of a joint's motors would press if it were held back.

    A torque counts as a force at `body_radius`. A position motor acts as a spring of the given `stiffness`,
    in N/m.
    """
    most = 0.0
    for index in range(DISTANCE):
        axis = joint.axes[index]
        if not joint.driven >> index & 1 or axis.motor == NO_MOTOR:
            continue
        if index < RX:
            value, arm = _linear_coordinate(solver, joint, index), 1.0
        else:
            value = select(
                index == RX, joint.angles.x, select(index == RX + 1, joint.angles.y, joint.angles.z)
            )
            arm = body_radius
        error = abs(value if joint.has_ball_motor else value - axis.target)  # Its angles are then its error.
        if axis.motor == SPEED_MOTOR:
            # Unless it has carried its force over, nothing tells that it has any to spare.
            unknown = select(axis.target_velocity != 0, FAR, 0.0)
            force = select(joint.is_warm, abs(joint.drive_forces[index * DRIVE_ROWS + MOTOR_ROW]), unknown)
            force = select(axis.max_force < FAR, force, 0.0)
        elif axis.motor == POSITION_MOTOR:
            force = JOINT_LEVERAGE * stiffness * arm * arm * error
        else:
            mass = reciprocal((a.inverse_mass + b.inverse_mass).largest()) * arm * arm
            force = axis.stiffness * select(axis.motor == FORCE_SPRING, 1.0, mass) * error
        most = max(most, min(force, axis.max_force) * reciprocal(arm))
    return most
