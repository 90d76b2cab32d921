"""Keeps a step's manifolds and impulses as its output."""

from jostle.native import kernel
from jostle.pipeline.events.find_events import find_events
from jostle.pipeline.events.records import EventFinder


@kernel
def has_room(finder: EventFinder) -> bool:
    """Whether all that `record` may write will fit."""
    output, contacts, touching = finder.output, finder.contacts, finder.state.touching
    most = len(contacts.pairs) + len(touching)
    fits = output.touching.reserve(most) & touching.reserve(most)
    fits &= finder.awake.reserve(most) & finder.dormant.reserve(len(touching))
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
