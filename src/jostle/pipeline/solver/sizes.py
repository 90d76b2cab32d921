"""Code for blocks of one, two and four points, compiled apart so that each does only its own work."""

from collections.abc import Callable

from jostle.native import kernel, select
from jostle.pipeline.contact import MAX_POINTS
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.work import Block


def points_for(size: int) -> int:
    """How many points the code for a block works on."""
    return select(size > 2, MAX_POINTS, size)


@kernel
def by_size(
    formula: Callable[[Physics, Block, int], bool | None], physics: Physics, block: Block
) -> bool | None:
    """Rows that a lane lacks change nothing, so its result does not depend on its neighbors."""
    if block.size > 2:
        return formula(physics, block, MAX_POINTS)
    if block.size > 1:
        return formula(physics, block, 2)
    return formula(physics, block, 1)
