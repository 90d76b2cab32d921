"""Blocks come in sizes, so that each takes only the memory and does only the work that it needs."""

from collections.abc import Callable

from jostle.geometry.joint_axes import RX
from jostle.native import LANES, Record, kernel, prefetch, select
from jostle.native.runtime.layout import Struct
from jostle.native.runtime.records import CACHE_LINE
from jostle.pipeline.data.manifolds import MAX_POINTS
from jostle.pipeline.solver.contacts.records import TWIST_LENGTH, ContactConstraint, PointRow
from jostle.pipeline.solver.joints.records import AxisRow, JointConstraint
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


def fetch_next(contact: ContactConstraint, size: int, half: int) -> None:
    """Ask for half of the next block early. It follows in memory, and is most likely as long as this one."""
    lines = contact_length(size) * 4 * LANES // CACHE_LINE
    prefetch(contact.indices, lines // 2 + 1, skip=lines + half * (lines // 2))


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
