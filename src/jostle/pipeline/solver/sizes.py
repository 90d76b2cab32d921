"""Code for blocks of one, two and four points, compiled apart so that each does only its own work."""

from collections.abc import Callable

from jostle.native import kernel, lane
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.work import Contact


@kernel
def by_size(
    formula: Callable[[Physics, Contact, int], bool | None], physics: Physics, contact: Contact
) -> bool | None:
    """Rows that a lane lacks change nothing, so its result does not depend on its neighbors."""
    size = lane(contact.ends, 0).size  # the largest comes first
    if size > 2:
        return formula(physics, contact, 4)
    if size == 2:
        return formula(physics, contact, 2)
    return formula(physics, contact, 1)
