"""Keeps the touches of sleepers in a table of their own, so that a step need not look at them."""

from jostle.collision.collider import SLEEPING_TREE
from jostle.native import Array, copy_record, kernel
from jostle.pipeline.events.records import EventFinder
from jostle.state.schema.contact_cache import is_before
from jostle.state.schema.tables import Touch


@kernel
def sleeps_on(finder: EventFinder, touch: Touch) -> bool:
    """Whether a touch lasts without a pair, because nothing looks for the pairs of a sleeping body."""
    if touch.row_a | touch.row_b < 0:
        return False
    a, b = finder.collision.colliders[touch.row_a], finder.collision.colliders[touch.row_b]
    return (max(a.tree, b.tree) == SLEEPING_TREE) & a.bounds.overlaps(b.bounds)  # not NO_TREE, the last


@kernel
def _changes_table(finder: EventFinder, touch: Touch, was_dormant: bool) -> bool:
    """A touch is *dormant* if it sleeps on, and neither of its bodies moves."""
    collision, a, b = finder.collision, touch.row_a, touch.row_b
    if a | b < 0:
        return was_dormant
    if not collision.is_changed[a] | collision.is_changed[b]:
        return False
    stands = collision.identities[a].slot | collision.identities[b].slot == 0
    return (stands and sleeps_on(finder, touch)) != was_dormant


@kernel
def _take_out(finder: EventFinder, table: Array[Touch], taken: Array[Touch], are_dormant: bool) -> None:
    """Move the touches that no longer belong in a table to a list."""
    count = 0
    for i in range(len(table)):
        if _changes_table(finder, table[i], are_dormant):
            copy_record(taken[count], table[i])
            count += 1
        elif count:
            copy_record(table[i - count], table[i])
    table.resize(len(table) - count)
    taken.resize(count)


@kernel
def _merge_in(table: Array[Touch], added: Array[Touch]) -> None:
    """Merge a sorted list into a table, in place and from the end."""
    left = len(table)
    table.resize(left + len(added))
    for i in range(len(added) - 1, -1, -1):
        while left > 0 and is_before(added[i], table[left - 1].a, table[left - 1].b):
            left -= 1
            copy_record(table[left + i + 1], table[left])
        copy_record(table[left + i], added[i])


@kernel
def may_switch(finder: EventFinder) -> bool:
    """Whether some touch may have become dormant, or ceased to be.

    An edit of any other body wakes the sleepers that touch it, so it too shows as a change of theirs.
    """
    collision = finder.collision
    return collision.sleepers_changed and collision.trees[SLEEPING_TREE].size + len(finder.state.dormant) > 0


@kernel
def sort_touches(finder: EventFinder) -> None:
    """Put each touch of a body that has changed into the right one of the state's two tables."""
    state, collision = finder.state, finder.collision
    if may_switch(finder):
        _take_out(finder, state.dormant, finder.woken, True)
        _take_out(finder, state.touching, finder.fallen_asleep, False)
        _merge_in(state.dormant, finder.fallen_asleep)
        _merge_in(state.touching, finder.woken)
        for row in range(len(collision.is_changed)):
            collision.is_changed[row] = False
    collision.sleepers_changed = False
