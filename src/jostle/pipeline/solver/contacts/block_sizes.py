"""Blocks come in sizes, so that each takes only the memory and does only the work that it needs."""

from collections.abc import Callable

from jostle.geometry.joint_axes import RX
from jostle.native import LANES, Record, kernel, prefetch, select
from jostle.native.runtime.layout import Struct
from jostle.native.runtime.records import CACHE_LINE
from jostle.pipeline.data.manifolds import MAX_POINTS
from jostle.pipeline.solver.joints.records import AxisRow, Joint
from jostle.pipeline.solver.records import TWIST_LENGTH, Block, Contact, PointRow, Solver


def _numbers(kind: type[Record], before: str | None = None) -> int:
    """How many a record has, or how many before a field."""
    return (Struct(kind).offset(before) if before else kind.dtype().itemsize) // 4


BALL_LENGTH, JOINT_LENGTH = _numbers(Joint, "rows") + RX * _numbers(AxisRow), _numbers(Joint)
ROLLING_LENGTH = _numbers(Contact)


def contact_length(size: int) -> int:
    lone = _numbers(Contact, "points") - TWIST_LENGTH + _numbers(PointRow, "coupling")
    several = _numbers(Contact, "points") + _numbers(PointRow) * select(size > 2, MAX_POINTS, size)
    return select(size > 1, several, lone)


def fetch_next(contact: Contact, size: int, half: int) -> None:
    """The next block follows in memory, and is most likely as long."""
    lines = contact_length(size) * 4 * LANES // CACHE_LINE
    prefetch(contact.ends, lines // 2 + 1, skip=lines + half * (lines // 2))


@kernel
def by_size(
    formula: Callable[[Solver, Block, int], bool | None], solver: Solver, block: Block
) -> bool | None:
    """Rows that a lane lacks change nothing, so its result does not depend on its neighbors."""
    if block.size > 2:
        return formula(solver, block, MAX_POINTS)
    if block.size > 1:
        return formula(solver, block, 2)
    return formula(solver, block, 1)
