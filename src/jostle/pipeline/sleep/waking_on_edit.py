"""The kernels that run before and after an edit, to wake the sleepers where its bodies were and now are."""

from jostle.constants import POSITION_ROUNDING
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.cooking.records import NOTHING
from jostle.native import RETRY, kernel, select, single
from jostle.pipeline.sleep.records import Sleep
from jostle.pipeline.sleep.waking import flood, list_links, mark, mark_linked, mark_within
from jostle.state.schema.tables import State
from jostle.state.schema.vehicle import wheel_bounds
from jostle.state.storage.editor import Editor, mark_edited, wake


@kernel
def _bounds_of(state: State, row: int) -> Bounds:
    """The box around a body and its wheels. This reads only the state, as the colliders may lag behind it."""
    body = state.bodies[row]
    own, origin = body.geometry.bounds, single(body.position)
    bounds = Bounds(own.low * body.scale, own.high * body.scale).placed(origin, body.rotation.axes())
    if len(state.vehicles):
        wheels = wheel_bounds(state.vehicles, state.wheels, row, body.rotation.axes())
        bounds = bounds.joined(Bounds(origin + wheels.low, origin + wheels.high))
    padding = state.settings.contact_margin / 2 + 2 * abs(origin).largest() * POSITION_ROUNDING
    return select(body.geometry.kind == NOTHING, NOWHERE, bounds.padded(padding))


def _are_equal(first: Bounds, second: Bounds) -> bool:
    equal = True
    for one, other in zip((*first.low, *first.high), (*second.low, *second.high), strict=True):
        equal = (one == other) & equal
    return equal


@kernel
def _update_links(sleep: Sleep, editor: Editor) -> bool:
    """List the links anew only once for each change of the joints, however many edits follow."""
    if sleep.links_known and sleep.links_version == editor.joint_version:
        return True
    if not list_links(sleep):
        return False
    sleep.links_version = editor.joint_version
    return True


@kernel
def locate_edit(sleep: Sleep, editor: Editor) -> int:
    """Before an edit: make sure of all that waking needs, and note where the bodies stand."""
    state, rows = sleep.state, editor.rows
    if state.new_sleepers or state.renumbered or len(sleep.woken):  # The tree of sleepers lags behind.
        return RETRY
    fits = sleep.edit_bounds.resize(len(rows)) & sleep.woken_by_edit.reserve(len(state.bodies) + len(rows))
    if not _update_links(sleep, editor) & fits:
        return RETRY
    for i in range(len(rows)):
        sleep.edit_bounds[i].bounds = _bounds_of(state, rows[i]) if rows[i] < len(state.bodies) else NOWHERE
    return 0


@kernel
def wake_around_edit(sleep: Sleep, editor: Editor) -> int:
    """After an edit: wake the islands that its bodies touched or touch, or are linked to.

    A body that the edit puts to sleep is spared, and wakes only what is at a place that it has left.
    """
    state, rows, marked = sleep.state, editor.rows, sleep.woken_by_edit
    _update_links(sleep, editor)  # An edit of bodies can only remove joints, so there is room.
    marked.resize(0)
    for i in range(len(rows)):
        sleep.edit_bounds[i].is_spared = state.bodies[rows[i]].asleep & state.bodies[rows[i]].alive
    for i in range(len(rows)):
        mark(sleep, marked, rows[i])
    spared = len(marked)
    for i in range(len(rows)):
        before, bounds, world = sleep.edit_bounds[i], _bounds_of(state, rows[i]), state.bodies[rows[i]].world
        has_moved = not _are_equal(before.bounds, bounds)
        if has_moved:
            mark_within(sleep, marked, before.bounds, world, -1)
        if not before.is_spared:
            mark_within(sleep, marked, bounds, world, -1)
        if has_moved or not before.is_spared:
            mark_linked(sleep, marked, rows[i])
    flood(sleep, marked, spared)
    for i in range(len(marked)):
        if i < spared:
            state.bodies[marked[i]].asleep = True
        else:
            wake(state.bodies[marked[i]])
            mark_edited(editor, marked[i], True)
    return 0
