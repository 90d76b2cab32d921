"""Keeps a joint's force the same when its stiffness changes, if `warm_start` is set.

A spring that is stiffened r times while it is stretched gains r times its energy, and would toss a rope
bridge into the air. So the part 1 − 1 / r of its stretch becomes *slack*, which makes the joint that much
longer for a while. The slack is then taken up slowly.
"""

from jostle.constants import FAR, JOINT_LEVERAGE, SLACK_TIME, SLOP
from jostle.geometry.joint_axes import DISTANCE, RX
from jostle.math import Vec3
from jostle.native import clamp, if_any, maximum, minimum, reciprocal, select
from jostle.pipeline.solver.joints.records import JointConstraint
from jostle.pipeline.solver.joints.rows import JointPair
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.joint import JointState

LINEAR_AXES = (*range(RX), DISTANCE)


def stiffness_of(solver: Solver, joint: JointConstraint) -> float:
    """A joint's stiffness for each unit of mass, in 1/s²."""
    frequency = solver.softness.frequency
    return frequency * frequency * joint.indices.stiffness_share


def _stretch(pair: JointPair, axis: int) -> float:
    """How far a locked axis is from its place, or another one beyond a hard limit."""
    value = pair.joint.rows[axis].value
    if axis not in pair.pattern.driven:
        return value
    limits = pair.joint.drives[axis].axis
    is_limited = (pair.joint.driven >> axis & 1 != 0) & (limits.limit_stiffness > FAR)
    beyond = select(is_limited, value - clamp(value, limits.low, limits.high), 0.0)
    return select(pair.is_locked(axis), value, beyond)


def _lengthen(pair: JointPair) -> None:
    """Move the joint's targets by its slack, for this step."""
    joint = pair.joint
    for i, axis in enumerate(LINEAR_AXES):
        if axis in pair.pattern.locked:
            joint.rows[axis].value -= select(pair.is_locked(axis), joint.slack[i], 0.0)
        if axis in pair.pattern.driven:
            joint.drives[axis].axis.low += joint.slack[i]
            joint.drives[axis].axis.high += joint.slack[i]
    if pair.pattern.pinned:
        joint.offset -= Vec3(*(joint.slack[i] for i in range(RX)))


def give_slack(solver: Solver, pair: JointPair, source: JointState, is_warm: bool) -> None:
    """Work out a joint's slack for this step, once it has been measured, and lengthen it by that."""
    stiffness = stiffness_of(solver, pair.joint)
    slacks = [source.slack[i] for i in range(len(LINEAR_AXES))]
    is_needed = is_warm & ((source.stiffness != stiffness) | (sum(map(abs, slacks)) > 0))
    inverse_mass = (pair.joint.a.inverse_mass + pair.joint.b.inverse_mass).largest()
    for i in range(len(LINEAR_AXES)):
        pair.joint.slack[i] = 0.0

    def give() -> None:
        softening = source.stiffness * reciprocal(stiffness)
        # What no load explains, as after a teleport or a blow, is taken up at once.
        most = JOINT_LEVERAGE * source.force.length() * inverse_mass * solver.compliance
        kept = SLACK_TIME / (SLACK_TIME + solver.dynamics.dt)
        for i, axis in enumerate(LINEAR_AXES):
            if axis in pair.pattern.axes:
                stretch = clamp(_stretch(pair, axis), -most, most)
                slack = (stretch - (stretch - slacks[i]) * softening) * kept
                slack = clamp(slack, minimum(stretch, 0.0), maximum(stretch, 0.0))
                pair.joint.slack[i] = select(is_needed & (abs(slack) > SLOP / 100), slack, 0.0)
        _lengthen(pair)

    if_any(is_needed, give)
