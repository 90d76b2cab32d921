"""Finds the sleepers that something reaches, and all that sleep against those or are joined to them.

A body is marked by clearing `asleep` in the state. That is only borrowed: whoever starts a flood ends it with
`put_back`, before anyone can look.
"""

from jostle.collision.collider import DYNAMIC_TREE, SLEEPING_TREE
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.radix_sort import sort_keys
from jostle.geometry.bvh.tree import OverlapTraversal
from jostle.geometry.cooking.records import COMPOUND
from jostle.native import RETRY, Array, bit_length, kernel, local, select
from jostle.pipeline.data.joint_graph import tie_count, tied_joints
from jostle.pipeline.data.keys import ROW_BITS, first_of, pair_key, second_of
from jostle.pipeline.sleep.records import Sleep
from jostle.pipeline.sleep.sleepers import sleeps
from jostle.state.schema.joint import JointState


@kernel
def _add_link(sleep: Sleep, a: int, b: int) -> None:
    if a | b >= 0:
        sleep.links.append(pair_key(a, b))
        sleep.links.append(pair_key(b, a))


@kernel
def list_links(sleep: Sleep) -> bool:
    """List which bodies joints, couplings and tendons link, unless that is known. Says if there was room."""
    joints, ties = sleep.state.joints, tie_count(sleep.state)
    if sleep.links_known and not sleep.state.joints_changed:
        return True
    most = 2 * len(joints) + 8 * ties
    if not sleep.links.reserve(most) & sleep.spare_links.resize(most):
        return False
    sleep.links.resize(0)
    for row in range(len(joints)):
        if joints[row].alive:
            _add_link(sleep, joints[row].a, joints[row].b)
    for i in range(ties):
        one, other = tied_joints(sleep.state, i)
        follower, leader = joints[one], joints[other]
        for ends in range(4):
            _add_link(sleep, end_of(follower, ends & 1), end_of(leader, ends >> 1))
    sort_keys(
        sleep.links, sleep.spare_links, 0, len(sleep.links), ROW_BITS, bit_length(len(sleep.state.bodies))
    )
    sleep.links_known = True
    return True


def end_of(joint: JointState, side: int) -> int:
    """The row of a joint's body a (side 0) or b."""
    return select(side != 0, joint.b, joint.a)


@kernel
def mark(sleep: Sleep, marked: Array[int], row: int) -> None:
    """Mark a sleeper as awake, and list it."""
    if sleeps(sleep.state.bodies[row]):
        sleep.state.bodies[row].asleep = False
        marked.append(row)


@kernel
def mark_linked(sleep: Sleep, marked: Array[int], row: int) -> None:
    """Mark the sleepers that are linked to a body."""
    links = sleep.links
    low, high = 0, len(links)
    while low < high:
        middle = low + high >> 1
        low, high = select(first_of(links[middle]) < row, (middle + 1, high), (low, middle))
    while low < len(links) and first_of(links[low]) == row:
        mark(sleep, marked, second_of(links[low]))
        low += 1


@kernel
def mark_within(sleep: Sleep, marked: Array[int], bounds: Bounds, world: int, row: int) -> None:
    """Mark the sleepers in a box: those that the collider of `row` admits, or with −1 all of them."""
    sleeping = sleep.collision.trees[SLEEPING_TREE]
    colliders = sleep.collision.colliders
    traversal = local(OverlapTraversal)
    if sleeping.size == 0:
        return
    traversal.begin(sleeping.tree.roots[world])
    while traversal.next(sleeping.tree, bounds):
        own, other = colliders[max(row, 0)], colliders[traversal.item]
        if row < 0 or own.kind == COMPOUND or other.kind == COMPOUND or own.filter.admits(other.filter):
            mark(sleep, marked, traversal.item)


@kernel
def _mark_neighbors(sleep: Sleep, marked: Array[int], row: int) -> None:
    """Mark the sleepers that a body's box touches, or that are linked to it."""
    collider = sleep.collision.colliders[row]
    if collider.tree == DYNAMIC_TREE or collider.tree == SLEEPING_TREE:
        mark_within(sleep, marked, collider.bounds, collider.world, row)
    mark_linked(sleep, marked, row)


@kernel
def flood(sleep: Sleep, marked: Array[int], first: int) -> None:
    """Flood fill from the marked bodies, starting at `first`."""
    while first < len(marked):
        _mark_neighbors(sleep, marked, marked[first])
        first += 1


@kernel
def wake_islands(sleep: Sleep) -> int:
    """After a build, mark the islands that moving bodies can reach in this step, and note them as changed.

    Once built again, the woken bodies have larger boxes, so the next call looks around those.
    """
    state, woken, moving = sleep.state, sleep.woken, sleep.dynamics.rows
    most, first = len(woken) + sleep.count, len(woken)
    if not list_links(sleep) & woken.reserve(most) & state.changed.reserve(most):
        return RETRY
    for i in range(first if first else len(moving)):
        row = woken[i] if first else moving[i]
        collider = sleep.collision.colliders[row]
        if collider.dynamic or (abs(collider.velocity) + abs(collider.angular_velocity)).largest() > 0:
            _mark_neighbors(sleep, woken, row)
    for i in range(len(state.pushes)):
        mark(sleep, woken, state.pushes[i].row)
    for i in range(len(state.moves)):
        mark(sleep, woken, state.moves[i].row)
    for i in range(2 * len(state.efforts)):
        row = end_of(state.joints[state.efforts[i >> 1].row], i & 1)
        if row >= 0:
            mark(sleep, woken, row)
    flood(sleep, woken, first)
    for i in range(first, len(woken)):
        state.changed.append(woken[i])
    return 0
