"""Limits a joint's impulse over the step to its strength, so that one that breaks absorbs no more."""

from jostle.constants import FAR
from jostle.math import Vec3, dot
from jostle.native import (
    clamp,
    if_any,
    in_lanes,
    kernel,
    maximum,
    minimum,
    reciprocal,
    select,
    sqrt,
)
from jostle.pipeline.solver.joints.moving_rows import pair_for
from jostle.pipeline.solver.joints.records import JointPattern
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.records import ConstraintBlock
from jostle.state.schema.joint import DRIVE_ROWS


def _share_within(added: Vec3, total: Vec3, most: float) -> float:
    """The largest share s of an impulse, from 0 to 1, for which |total + s × added| is at most so much."""
    along, squared = dot(total, added), dot(added, added)
    root = sqrt(maximum(along * along + squared * (most * most - dot(total, total)), 0.0))
    return select((total + added).length() > most, clamp((root - along) * reciprocal(squared), 0.0, 1.0), 1.0)


@kernel
def _limit(solver: Solver, block: ConstraintBlock, pattern: JointPattern, lanes: int) -> None:
    """Call `_scale_impulses` from a kernel, which keeps its code out of the loops of the joints."""
    _scale_impulses(solver, block, pattern, lanes)


def _scale_impulses(solver: Solver, block: ConstraintBlock, pattern: JointPattern, lanes: int) -> None:
    """Scale this substep's impulses down, so that the step's totals stay within the joint's strength."""
    pair = pair_for(solver, block, pattern)
    joint, (force, torque) = pair.joint, pair.substep_impulses()
    share = _share_within(force, joint.force, joint.max_impulse)
    if pattern.turns:
        share = minimum(share, _share_within(torque, joint.torque, joint.max_angular_impulse))
    share = select(in_lanes(lanes), share, 1.0)
    for axis in pattern.driven:
        for row in range(DRIVE_ROWS):
            joint.drives[axis].impulses[row] *= share
    pair.add_impulses([(axis, joint.rows[axis].impulse * (share - 1)) for axis in pattern.axes])
    pair.store()


def limit_to_strength(solver: Solver, block: ConstraintBlock, pattern: JointPattern, lanes: int) -> None:
    """Limit the impulses of the `lanes` that were just solved to what their joints can bear.

    A joint that ends the step at its limit has broken. Other lanes are left alone, or their rounding would
    depend on their neighbors.
    """
    joint = solver.joint(block)
    strength = minimum(joint.max_impulse, joint.max_angular_impulse) if pattern.turns else joint.max_impulse
    if_any(strength < FAR, lambda: _limit(solver, block, pattern, lanes))
