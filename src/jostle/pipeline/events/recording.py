"""Keeps a step's manifolds and impulses as its output."""

from jostle.native import kernel
from jostle.pipeline.events.dormant_touches import may_switch
from jostle.pipeline.events.find_events import find_events
from jostle.pipeline.events.records import EventFinder


@kernel
def has_room(finder: EventFinder) -> bool:
    """Whether all that `record` may write will fit."""
    output, touching, dormant = finder.output, finder.state.touching, finder.state.dormant
    most, fits = len(finder.contacts.pairs) + len(touching), True
    if may_switch(finder):
        most += len(dormant)
        fits = finder.woken.reserve(len(dormant)) & finder.fallen_asleep.reserve(len(touching))
        fits &= dormant.reserve(len(dormant) + len(touching))
    fits &= output.touching.reserve(most) & touching.reserve(most)
    return fits & output.events.reserve((len(output.events) if output.steps else 0) + most)


@kernel
def record(finder: EventFinder) -> None:
    """Take over the step's manifolds and impulses, and find its events."""
    output, contacts = finder.output, finder.contacts
    output.results.swap(finder.impulses.contacts)
    output.extents.swap(finder.dynamics.extents)

    find_events(finder)
    output.manifolds.swap(contacts.manifolds)
    output.dt = finder.dynamics.dt
    output.serial = output.serial + 1
    output.steps = output.steps + 1
