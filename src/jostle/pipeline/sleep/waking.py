"""Finds the sleepers that something reaches, and all that sleep against those or are joined to them.

A body is marked by clearing `asleep` in the state. That is only borrowed: whoever starts a flood ends it with
`put_back`, before anyone can look.
"""

from jostle.collision.collider import DYNAMIC_TREE, SLEEPING_TREE
from jostle.geometry.bvh.bounds import NOWHERE, Bounds
from jostle.geometry.bvh.sorting import sort_keys
from jostle.geometry.bvh.tree import Walk
from jostle.geometry.cooking.records import COMPOUND, NOTHING
from jostle.native import RETRY, Array, bit_length, kernel, local, select, single
from jostle.pipeline.build.colliders import ROUNDING, put_back, sleeps
from jostle.pipeline.physics import Physics
from jostle.state.schema.joint import JointState


@kernel
def _tie(physics: Physics, a: int, b: int) -> None:
    if a | b >= 0:
        physics.sleep.ties.append(a << 32 | b)
        physics.sleep.ties.append(b << 32 | a)


@kernel
def _list_ties(physics: Physics) -> bool:
    """Says whether there was room."""
    sleep, joints, couplings = physics.sleep, physics.state.joints, physics.state.couplings
    if sleep.ties_known and not physics.state.joints_changed:
        return True
    most = 2 * len(joints) + 8 * len(couplings)
    if not sleep.ties.reserve(most) & sleep.spare_ties.resize(most):
        return False
    sleep.ties.resize(0)
    for row in range(len(joints)):
        if joints[row].alive:
            _tie(physics, joints[row].a, joints[row].b)
    for i in range(len(couplings)):
        follower, leader = joints[couplings[i].follower], joints[couplings[i].leader]
        for ends in range(4):
            _tie(physics, end_of(follower, ends & 1), end_of(leader, ends >> 1))
    sort_keys(sleep.ties, sleep.spare_ties, 0, len(sleep.ties), 32, bit_length(len(physics.state.bodies)))
    sleep.ties_known = True
    return True


def end_of(joint: JointState, side: int) -> int:
    return select(side != 0, joint.b, joint.a)


@kernel
def _mark(physics: Physics, marked: Array[int], row: int) -> None:
    if sleeps(physics.state.bodies[row]):
        physics.state.bodies[row].asleep = False
        marked.append(row)


@kernel
def _mark_tied(physics: Physics, marked: Array[int], row: int) -> None:
    ties = physics.sleep.ties
    low, high = 0, len(ties)
    while low < high:
        middle = low + high >> 1
        low, high = select(ties[middle] >> 32 < row, (middle + 1, high), (low, middle))
    while low < len(ties) and ties[low] >> 32 == row:
        _mark(physics, marked, ties[low] & (1 << 32) - 1)
        low += 1


@kernel
def _mark_within(physics: Physics, marked: Array[int], bounds: Bounds, world: int, row: int) -> None:
    """The sleepers in a box: those that the collider of `row` admits, or with −1 all of them."""
    sleeping = physics.collision.trees[SLEEPING_TREE]
    colliders = physics.collision.colliders
    walk = local(Walk)
    if sleeping.size == 0:
        return
    walk.begin(sleeping.tree.roots[world])
    while walk.next(sleeping.tree, bounds):
        own, other = colliders[max(row, 0)], colliders[walk.item]
        if row < 0 or own.kind == COMPOUND or other.kind == COMPOUND or own.filter.admits(other.filter):
            _mark(physics, marked, walk.item)


@kernel
def _mark_neighbors(physics: Physics, marked: Array[int], row: int) -> None:
    collider = physics.collision.colliders[row]
    if collider.tree == DYNAMIC_TREE or collider.tree == SLEEPING_TREE:
        _mark_within(physics, marked, collider.bounds, collider.world, row)
    _mark_tied(physics, marked, row)


@kernel
def _flood(physics: Physics, marked: Array[int], first: int) -> None:
    while first < len(marked):
        _mark_neighbors(physics, marked, marked[first])
        first += 1


@kernel
def rouse(physics: Physics) -> int:
    """After a build: mark the islands that moving bodies can reach in this step, and note them as changed.

    Once built again, the roused have larger boxes, so the next call looks around those.
    """
    state, roused, moving = physics.state, physics.sleep.roused, physics.dynamics.rows
    most, first = len(roused) + physics.sleep.count, len(roused)
    if not _list_ties(physics) & roused.reserve(most) & state.changed.reserve(most):
        return RETRY
    for i in range(first if first else len(moving)):
        row = roused[i] if first else moving[i]
        collider = physics.collision.colliders[row]
        if collider.dynamic or (abs(collider.velocity) + abs(collider.spin)).largest() > 0:
            _mark_neighbors(physics, roused, row)
    for i in range(len(state.pushes)):
        _mark(physics, roused, state.pushes[i].row)
    for i in range(len(state.moves)):
        _mark(physics, roused, state.moves[i].row)
    for i in range(2 * len(state.efforts)):
        row = end_of(state.joints[state.efforts[i >> 1].row], i & 1)
        if row >= 0:
            _mark(physics, roused, row)
    _flood(physics, roused, first)
    for i in range(first, len(roused)):
        state.changed.append(roused[i])
    return 0


@kernel
def locate(physics: Physics) -> int:
    """Fill in the spots from their rows. This reads only the state, as the colliders may lag behind it."""
    for i in range(len(physics.sleep.spots)):
        spot = physics.sleep.spots[i]
        body = physics.state.bodies[spot.row]
        own, origin = body.geometry.bounds, single(body.position)
        bounds = Bounds(own.low * body.scale, own.high * body.scale).placed(origin, body.rotation.axes())
        padding = physics.state.settings.contact_margin / 2 + 2 * abs(origin).largest() * ROUNDING
        spot.bounds = select(body.geometry.kind == NOTHING, NOWHERE, bounds.padded(padding))
        spot.world = body.world
    return 0


@kernel
def disturb(physics: Physics) -> int:
    """List the islands at the spots, or joined to their bodies. Gives how many spared rows head the list."""
    sleep, marked = physics.sleep, physics.sleep.disturbed
    if not _list_ties(physics) & marked.reserve(len(physics.state.bodies)):
        return RETRY
    marked.resize(0)
    for i in range(len(sleep.spared)):
        _mark(physics, marked, sleep.spared[i])
    spared = len(marked)
    for i in range(len(sleep.spots)):
        spot = sleep.spots[i]
        _mark_within(physics, marked, spot.bounds, spot.world, -1)
        _mark_tied(physics, marked, spot.row)
    _flood(physics, marked, spared)
    put_back(physics, marked)
    return spared
