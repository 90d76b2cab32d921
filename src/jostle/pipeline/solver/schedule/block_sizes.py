"""Blocks come in sizes, so that each takes only the memory and does only the work that it needs."""

from collections.abc import Callable

from jostle.geometry.joint_axes import RX
from jostle.native import Record, kernel, prefetching, select
from jostle.native.runtime.layout import Struct
from jostle.pipeline.data.manifolds import MAX_POINTS
from jostle.pipeline.solver.contacts.records import TWIST_LENGTH, ContactConstraint, PointRow
from jostle.pipeline.solver.joints.records import BALL, AxisRow, JointConstraint, JointPattern
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.records import ConstraintBlock


def _numbers(record_type: type[Record], before: str | None = None) -> int:
    """How many numbers a record has, or how many lie before a field."""
    return (Struct(record_type).offset(before) if before else record_type.dtype().itemsize) // 4


BALL_LENGTH = _numbers(JointConstraint, "rows") + RX * _numbers(AxisRow)
JOINT_LENGTH = _numbers(JointConstraint)
ROLLING_LENGTH = _numbers(ContactConstraint)


def contact_length(size: int) -> int:
    """How many numbers a contact of so many points needs."""
    lone = _numbers(ContactConstraint, "points") - TWIST_LENGTH + _numbers(PointRow, "coupling")
    several = _numbers(ContactConstraint, "points") + _numbers(PointRow) * select(size > 2, MAX_POINTS, size)
    return select(size > 1, several, lone)


def contact_in(solver: Solver, block: ConstraintBlock, size: int) -> ContactConstraint:
    """A block's contacts, which prefetch the next block. That follows, and is most likely of this size."""
    return prefetching(solver.contact(block), contact_length(size))


def joint_in(solver: Solver, block: ConstraintBlock, pattern: JointPattern) -> JointConstraint:
    """Likewise a block's joints."""
    return prefetching(solver.joint(block), BALL_LENGTH if pattern is BALL else JOINT_LENGTH)


@kernel
def by_size(
    formula: Callable[[Solver, ConstraintBlock, int], bool | None], solver: Solver, block: ConstraintBlock
) -> bool | None:
    """Call a formula as it was compiled for the block's size.

    Rows that a lane lacks change nothing, so its result does not depend on its neighbors.
    """
    if block.size > 2:
        return formula(solver, block, MAX_POINTS)
    if block.size > 1:
        return formula(solver, block, 2)
    return formula(solver, block, 1)
