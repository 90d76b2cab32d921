"""Code for blocks of one, two and four points, compiled apart so that each does only its own work."""

from collections.abc import Callable

from jostle.native import any_lane, kernel
from jostle.pipeline.physics import Physics
from jostle.pipeline.solver.work import Contact


@kernel
def by_size(
    formula: Callable[[Physics, Contact, int], bool | None], physics: Physics, contact: Contact
) -> bool | None:
    """Rows that a lane lacks change nothing, so its result does not depend on its neighbors."""
    if any_lane(contact.ends.size > 2):
        return formula(physics, contact, 4)
    if any_lane(contact.ends.size > 1):
        return formula(physics, contact, 2)
    return formula(physics, contact, 1)
