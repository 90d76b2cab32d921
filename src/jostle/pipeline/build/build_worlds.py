"""The build stage. It takes time for moving and changed bodies only."""

from jostle.collision.collider import DYNAMIC_TREE, NO_TREE, SLEEPING_TREE, STATIC_TREE, Collider, vertex_of
from jostle.collision.rebuild import rebuild_tree
from jostle.collision.world import CollisionWorld
from jostle.constants import BODY_GRAIN
from jostle.geometry.bvh.sorting import sort_keys
from jostle.geometry.cooking.records import COMPOUND, MESH
from jostle.native import RETRY, address_of, bit_length, kernel, parallel
from jostle.pipeline.build.bodies import apply_pushes, build_bodies
from jostle.pipeline.build.colliders import describe, moves, place_rows, put_back, sleeps, tree_for
from jostle.pipeline.export.manifold_cache import fingerprint_rows
from jostle.pipeline.physics import Physics
from jostle.state.schema.body import BodyState


@kernel
def _start_afresh(physics: Physics) -> int:
    state = physics.state
    if not state.changed.resize(len(state.bodies)):
        return RETRY
    for row in range(len(state.bodies)):
        state.changed[row] = row
    for index in range(NO_TREE):
        physics.collision.trees[index].size, physics.collision.trees[index].stale = 0, True
    physics.dynamics.rows.resize(0)
    physics.known_rows, physics.dynamics.unsorted = 0, True
    state.joints_changed, state.renumbered, physics.sleep.count = True, False, 0
    return 0


@kernel
def _change_tree(collision: CollisionWorld, collider: Collider, tree: int) -> None:
    if collider.tree != NO_TREE:
        collision.trees[collider.tree].size -= 1
        if collider.place >= 0:
            collision.trees[collider.tree].vacate(collider.place)
    collider.tree, collider.place = tree, -1
    if tree != NO_TREE:
        collision.trees[tree].size += 1


def _is_frozen(physics: Physics, body: BodyState) -> bool:
    """In a failed world of a batch, every body stands as still as a static one, and costs as little."""
    return physics.state.worlds[body.world].failed


@kernel
def _take_in_changes(physics: Physics) -> int:
    """Describe the changed bodies anew, and note which of them change trees, or start or stop moving."""
    state, collision = physics.state, physics.collision
    for row in range(len(state.bodies), physics.known_rows):  # a restore took these away
        _change_tree(collision, collision.colliders[row], NO_TREE)
        physics.sleep.count -= int(collision.colliders[row].asleep)
        physics.dynamics.unsorted |= collision.colliders[row].slot != 0
    fits = collision.colliders.resize(len(state.bodies)) & collision.traits.resize(len(state.bodies))
    if not fits & collision.identities.resize(len(state.bodies)):
        return RETRY
    for row in range(physics.known_rows, len(state.bodies)):
        collision.colliders[row].tree, collision.colliders[row].slot = NO_TREE, 0
        collision.colliders[row].asleep = False
    physics.known_rows = len(state.bodies)
    for i in range(len(state.changed)):
        body, collider = state.bodies[state.changed[i]], collision.colliders[state.changed[i]]
        describe(collider, body)
        collision.may_sense |= body.trigger | body.geometry.has_trigger
        collision.has_pieces |= MESH <= collider.kind <= COMPOUND
        physics.sleep.count += int(sleeps(body)) - int(collider.asleep)
        collider.asleep = sleeps(body)
        moving, tree = moves(body), tree_for(body)
        if _is_frozen(physics, body):
            moving, collider.dynamic, tree = False, False, NO_TREE if tree == NO_TREE else STATIC_TREE
        collision.traits[state.changed[i]], collision.identities[state.changed[i]].id = (
            collider.traits(),
            body.id,
        )
        collision.identities[state.changed[i]].vertex = vertex_of(collider)
        if moving != (collider.slot != 0):
            physics.dynamics.unsorted = True
        if tree != collider.tree:
            _change_tree(collision, collider, tree)
    return 0


@kernel
def _list_moving(physics: Physics) -> int:
    """Give the moving bodies their slots, in the order of their rows."""
    state, dynamics, colliders = physics.state, physics.dynamics, physics.collision.colliders
    rows, keys, most = dynamics.rows, dynamics.keys, len(dynamics.rows) + len(state.changed)
    if not keys.resize(most) & dynamics.spare_keys.resize(most):
        return RETRY
    count = 0
    for i in range(most):
        row = rows[i] if i < len(rows) else state.changed[i - len(rows)]
        if row >= len(state.bodies):
            continue
        if moves(state.bodies[row]) and not _is_frozen(physics, state.bodies[row]):
            keys[count] = row
            count += 1
        else:
            colliders[row].slot, physics.collision.identities[row].vertex = 0, ~0
    if not rows.reserve(count) & dynamics.bodies.reserve(count + 1):
        return RETRY
    sort_keys(keys, dynamics.spare_keys, 0, count, 0, bit_length(len(state.bodies)))
    rows.resize(0)
    for i in range(count):
        if i == 0 or keys[i] != keys[i - 1]:
            rows.append(keys[i])
            colliders[keys[i]].slot = len(rows)
            physics.collision.identities[keys[i]].vertex = vertex_of(colliders[keys[i]])
    dynamics.bodies.resize(len(rows) + 1)
    dynamics.unsorted = False
    return 0


@kernel
def _place_moving(physics: Physics, start: int, stop: int) -> None:
    place_rows(physics, physics.dynamics.rows, start, stop)
    if physics.state.settings.warm_start:
        fingerprint_rows(physics, physics.dynamics.rows, start, stop)


@kernel
def _refresh_trees(physics: Physics) -> int:
    state, collision, settings = physics.state, physics.collision, physics.state.settings
    trees, moving = collision.trees, physics.dynamics.rows
    trees[STATIC_TREE].incremental = settings.incremental_static
    trees[DYNAMIC_TREE].incremental = settings.incremental_dynamic
    trees[SLEEPING_TREE].incremental = True
    trees[DYNAMIC_TREE].stale |= not settings.incremental_dynamic
    for i in range(len(state.changed)):
        collider = collision.colliders[state.changed[i]]
        if collider.tree != NO_TREE and not trees[collider.tree].holds(collider):
            trees[collider.tree].outdated = True
    trees[DYNAMIC_TREE].outdated = True
    for index in range(NO_TREE):
        tree = trees[index]
        if tree.outdated and tree.incremental and not tree.stale:
            if not physics.update_tree.ready():
                return RETRY
            if physics.update_tree.call(address_of(physics), index) == RETRY:
                return RETRY
        if tree.stale or tree.outdated:
            everyone = index != DYNAMIC_TREE
            if rebuild_tree(physics.team, collision, index, len(state.worlds), moving, everyone) == RETRY:
                return RETRY
    return 0


@kernel
def _build_once(physics: Physics) -> int:
    state, dynamics = physics.state, physics.dynamics
    afresh = state.renumbered or len(dynamics.bodies) == 0
    if (afresh and _start_afresh(physics) == RETRY) or _take_in_changes(physics) == RETRY:
        return RETRY
    if dynamics.unsorted and _list_moving(physics) == RETRY:
        return RETRY
    parallel(physics.team, build_bodies, physics, len(dynamics.rows), BODY_GRAIN)
    apply_pushes(physics)
    parallel(physics.team, _place_moving, physics, len(dynamics.rows), BODY_GRAIN)
    place_rows(physics, state.changed, 0, len(state.changed))
    fingerprint_rows(physics, state.changed, 0, len(state.changed))
    for i in range(len(state.pushes)):  # A force may carry a body far within the step.
        if physics.collision.colliders[state.pushes[i].row].slot:
            physics.collision.identities[state.pushes[i].row].fingerprint = 0
    if _refresh_trees(physics) == RETRY:
        return RETRY
    joints = physics.solver.joints
    if (
        state.joints_changed
        and len(state.joints) + len(joints.apart)
        and joints.list_apart.attempt(physics) == RETRY
    ):
        return RETRY
    state.changed.resize(0)
    physics.sleep.ties_known &= not state.joints_changed
    state.joints_changed = False
    return 0


@kernel
def build(physics: Physics) -> int:
    """Sleepers that something may reach in this step are built as awake. Only export makes that last."""
    state, sleep = physics.state, physics.sleep
    if not state.changed.reserve(len(state.changed) + len(sleep.roused)):
        return RETRY
    for i in range(len(sleep.roused)):  # the last build's, whose step may not have been taken
        if sleep.roused[i] < len(state.bodies):
            state.changed.append(sleep.roused[i])
    sleep.roused.resize(0)
    while True:
        status = _build_once(physics)
        if status == 0 and sleep.count and not sleep.unrousing:
            status = sleep.rouse.attempt(physics)
        if status != 0 or len(state.changed) == 0:
            break
    put_back(physics, sleep.roused)
    if status == 0:
        state.has_sleepers, state.new_sleepers = sleep.count + len(sleep.roused) > 0, False
    return status
