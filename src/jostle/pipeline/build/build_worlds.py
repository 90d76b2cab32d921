"""The build stage. It takes time for moving and changed bodies only."""

from jostle.collision.collider import (
    DYNAMIC_TREE,
    NO_TREE,
    SLEEPING_TREE,
    STATIC_TREE,
    Collider,
    slot_of,
    vertex_of,
)
from jostle.collision.fingerprints import property_fingerprint
from jostle.collision.rebuild import rebuild_tree
from jostle.collision.world import CollisionWorld
from jostle.constants import BODY_GRAIN
from jostle.geometry.bvh.radix_sort import sort_keys
from jostle.geometry.cooking.records import COMPOUND, MESH
from jostle.math import IDENTITY
from jostle.native import RETRY, Array, address_of, bit_length, kernel, parallel, single
from jostle.pipeline.build.bodies import apply_pushes
from jostle.pipeline.build.colliders import describe, moves, place_rows, tree_for
from jostle.pipeline.build.moving import build_moving
from jostle.pipeline.build.records import Builder
from jostle.pipeline.data.joint_graph import vertices_of
from jostle.pipeline.sleep.sleepers import put_back, sleeps
from jostle.state.schema.body import BodyState
from jostle.state.schema.joint import JointState
from jostle.state.storage.editor import list_once

NEEDS_BUILD = 1


@kernel
def _start_afresh(builder: Builder) -> int:
    """Forget all that is cached, and take every body as changed."""
    state = builder.state
    if not state.changed.resize(len(state.bodies)):
        return RETRY
    for row in range(len(state.bodies)):
        state.changed[row] = row
    for index in range(NO_TREE):
        builder.collision.trees[index].size, builder.collision.trees[index].stale = 0, True
    builder.dynamics.rows.resize(0)
    builder.known_rows, builder.dynamics.unsorted = 0, True
    state.joints_changed, state.renumbered, builder.sleep.count = True, False, 0
    return 0


@kernel
def _change_tree(collision: CollisionWorld, collider: Collider, tree: int) -> None:
    """Take a collider out of its tree, and count it with another."""
    if collider.tree != NO_TREE:
        collision.trees[collider.tree].size -= 1
        if collider.place >= 0:
            collision.trees[collider.tree].vacate(collider.place)
    collider.tree, collider.place = tree, -1
    if tree != NO_TREE:
        collision.trees[tree].size += 1


def _is_frozen(builder: Builder, body: BodyState) -> bool:
    """In a failed world of a batch, every body stands as still as a static one, and costs as little."""
    return builder.state.worlds[body.world].failed


@kernel
def _take_in_changes(builder: Builder) -> int:
    """Describe the changed bodies anew, and note which of them change trees, or start or stop moving."""
    state, collision = builder.state, builder.collision
    collision.sleepers_changed |= not 0 < builder.known_rows <= len(state.bodies) or state.was_rewound
    for row in range(len(state.bodies), builder.known_rows):  # a restore took these away
        _change_tree(collision, collision.colliders[row], NO_TREE)
        builder.sleep.count -= int(collision.colliders[row].asleep)
        builder.dynamics.unsorted |= collision.colliders[row].slot != 0
    fits = collision.colliders.resize(len(state.bodies)) & collision.traits.resize(len(state.bodies))
    fits &= collision.identities.resize(len(state.bodies)) & collision.is_changed.resize(len(state.bodies))
    if not fits:
        return RETRY
    for row in range(len(state.bodies) if state.was_rewound else 0):  # The touches are those of another time.
        collision.is_changed[row] = True
    state.was_rewound = False
    for row in range(builder.known_rows, len(state.bodies)):
        collision.colliders[row].tree, collision.colliders[row].slot = NO_TREE, 0
        collision.colliders[row].asleep = False
    builder.known_rows = len(state.bodies)
    for i in range(len(state.changed)):
        body = state.bodies[state.changed[i]]
        collider = collision.colliders[state.changed[i]]
        describe(collider, body)
        collision.is_changed[state.changed[i]] = True
        collision.may_sense |= body.trigger | body.geometry.has_trigger
        collision.has_one_way |= collider.is_one_way
        collision.has_pieces |= MESH <= collider.kind <= COMPOUND
        collision.sleepers_changed |= collider.asleep | sleeps(body)
        builder.sleep.count += int(sleeps(body)) - int(collider.asleep)
        collider.asleep = sleeps(body)
        moving, tree = moves(body), tree_for(body)
        if _is_frozen(builder, body):
            moving = False
            collider.dynamic = False
            tree = NO_TREE if tree == NO_TREE else STATIC_TREE
        collision.traits[state.changed[i]] = collider.traits()
        collision.identities[state.changed[i]].id = body.id
        collision.identities[state.changed[i]].world = body.world
        collision.identities[state.changed[i]].properties = property_fingerprint(body)
        collision.identities[state.changed[i]].vertex = vertex_of(collider)
        if moving != (collider.slot != 0):
            builder.dynamics.unsorted = True
        if tree != collider.tree:
            _change_tree(collision, collider, tree)
    return 0


@kernel
def _list_moving(builder: Builder) -> int:
    """Give the moving bodies their slots, in the order of their rows."""
    state = builder.state
    dynamics = builder.dynamics
    colliders = builder.collision.colliders
    rows, keys, most = dynamics.rows, dynamics.keys, len(dynamics.rows) + len(state.changed)
    if not keys.resize(most) & dynamics.spare_keys.resize(most):
        return RETRY
    count = 0
    for i in range(most):
        row = rows[i] if i < len(rows) else state.changed[i - len(rows)]
        if row >= len(state.bodies):
            continue
        if moves(state.bodies[row]) and not _is_frozen(builder, state.bodies[row]):
            keys[count] = row
            count += 1
        else:
            colliders[row].slot, builder.collision.identities[row].vertex = 0, ~0
    if not rows.reserve(count) & dynamics.bodies.reserve(count + 1):
        return RETRY
    sort_keys(keys, dynamics.spare_keys, 0, count, 0, bit_length(len(state.bodies)))
    rows.resize(0)
    for i in range(count):
        if i == 0 or keys[i] != keys[i - 1]:
            rows.append(keys[i])
            colliders[keys[i]].slot = len(rows)
            builder.collision.identities[keys[i]].vertex = vertex_of(colliders[keys[i]])
    dynamics.bodies.resize(len(rows) + 1)
    dynamics.unsorted, dynamics.joints_unlisted = False, True
    return 0


def _has_moving_body(builder: Builder, joint: JointState) -> bool:
    a, b = vertices_of(builder.collision, joint)
    return slot_of(a) | slot_of(b) != 0


@kernel
def _list_moving_joints(builder: Builder) -> int:
    """Leave out the joints of static and sleeping bodies, so that no later stage looks at them."""
    joints, rows = builder.state.joints, builder.dynamics.joint_rows
    if not rows.reserve(len(joints)):
        return RETRY
    rows.resize(0)
    for row in range(len(joints)):
        if not joints[row].alive or _has_moving_body(builder, joints[row]):
            rows.push(row)
    builder.dynamics.joints_unlisted = False
    return 0


@kernel
def _has_misplaced_leaves(builder: Builder, index: int) -> bool:
    """Whether a tree has lost a leaf, or lacks the right one for a changed body."""
    tree, changed = builder.collision.trees[index], builder.state.changed
    for i in range(len(changed)):
        collider = builder.collision.colliders[changed[i]]
        if tree.outdated or (collider.tree == index and not tree.holds(collider)):
            tree.outdated = True
            break
    return tree.outdated


@kernel
def _refresh_trees(builder: Builder) -> int:
    """Keep, update or rebuild each tree of bounding boxes."""
    state, collision, settings = builder.state, builder.collision, builder.state.settings
    trees, moving = collision.trees, builder.dynamics.rows
    trees[STATIC_TREE].incremental = settings.incremental_static
    trees[DYNAMIC_TREE].incremental = settings.incremental_dynamic
    trees[SLEEPING_TREE].incremental = True
    trees[DYNAMIC_TREE].stale |= not settings.incremental_dynamic
    trees[DYNAMIC_TREE].outdated = True
    for index in range(NO_TREE):
        tree = trees[index]
        tree.stale |= tree.is_worn(0)  # by the updates between steps
        if _has_misplaced_leaves(builder, index) and tree.incremental and not tree.stale:
            if not builder.update_tree.ready():
                return RETRY
            if builder.update_tree.call(address_of(builder), index, True) == RETRY:
                return RETRY
        if tree.stale or tree.outdated:
            everyone = index != DYNAMIC_TREE
            if (
                rebuild_tree(builder.thread_pool, collision, index, len(state.worlds), moving, everyone)
                == RETRY
            ):
                return RETRY
    return 0


@kernel
def _refresh_joints(builder: Builder) -> int:
    """List the jointed pairs if the joints have changed, and find the articulations of this step."""
    state, forest, colliders = builder.state, builder.forest, builder.collision.colliders
    for i in range(len(forest.branches)):
        if forest.branches[i].row < len(colliders):
            colliders[forest.branches[i].row].reach = 0.0
    forest.branches.resize(0)
    forest.roots.resize(0)
    has_joints = len(state.joints) + len(builder.contacts.jointed_pairs) + len(forest.exact_joints) > 0
    if state.joints_changed and has_joints and builder.list_jointed_pairs.attempt(builder) == RETRY:
        return RETRY
    builder.dynamics.joints_unlisted |= state.joints_changed
    if builder.dynamics.joints_unlisted and _list_moving_joints(builder) == RETRY:
        return RETRY
    return builder.find_trees.attempt(builder) if len(forest.exact_joints) else 0


@kernel
def _build_once(builder: Builder) -> int:
    """Bring the collision world and the dynamics world up to date with the state."""
    state, dynamics = builder.state, builder.dynamics
    dynamics.dt = single(state.settings.dt)
    builder.collision.no_placement.rotation = IDENTITY
    afresh = state.renumbered or len(dynamics.bodies) == 0
    if (afresh and _start_afresh(builder) == RETRY) or _take_in_changes(builder) == RETRY:
        return RETRY
    if dynamics.unsorted and _list_moving(builder) == RETRY:
        return RETRY
    if not dynamics.extents.resize(len(dynamics.bodies)) & builder.pushed.reserve(len(state.pushes)):
        return RETRY
    parallel(builder.thread_pool, build_moving, builder, len(dynamics.rows), BODY_GRAIN)
    apply_pushes(builder)
    place_rows(builder, state.changed)
    place_rows(builder, builder.pushed)
    for i in range(len(builder.pushed)):  # A force may carry a body far within the step.
        builder.collision.identities[builder.pushed[i]].fingerprint = 0
    if _refresh_joints(builder) == RETRY or _refresh_trees(builder) == RETRY:
        return RETRY
    state.changed.resize(0)
    builder.collision.has_old_sweeps = False
    builder.sleep.links_known &= not state.joints_changed
    state.joints_changed = False
    return 0


@kernel
def _count_as_changed(builder: Builder, rows: Array[int]) -> bool:
    """Move a list of rows to the changed ones. Says whether there was room."""
    state = builder.state
    if not state.changed.reserve(len(state.changed) + len(rows)):
        return False
    for i in range(len(rows)):
        if rows[i] < len(state.bodies):
            state.changed.push(rows[i])
    rows.resize(0)
    return True


@kernel
def update_colliders(builder: Builder) -> int:
    """Between steps: bring the colliders of the changed bodies up to date, and spend no time on the others.

    That is enough for queries and for waking. The next build does the rest. Gives `NEEDS_BUILD` if too much
    has changed.
    """
    state, collision, changed = builder.state, builder.collision, builder.state.changed
    if state.renumbered or len(builder.dynamics.bodies) == 0:
        return NEEDS_BUILD
    if not _count_as_changed(builder, builder.sleep.woken) or _take_in_changes(builder) == RETRY:
        return RETRY
    places, postponed = builder.postponed_places, builder.postponed
    if not places.resize(len(state.bodies)) & postponed.reserve(len(postponed) + len(changed)):
        return RETRY
    for i in range(len(changed)):
        places[changed[i]] = list_once(postponed, places[changed[i]], changed[i])
        collision.has_old_sweeps |= collision.colliders[changed[i]].dynamic
        if not moves(state.bodies[changed[i]]):  # Its box must not depend on how it last moved.
            collision.colliders[changed[i]].slot = 0
    place_rows(builder, changed)
    for index in range(NO_TREE):
        update, is_due = builder.update_tree, _has_misplaced_leaves(builder, index)
        if is_due and not collision.trees[index].stale:
            status = update.call(address_of(builder), index, False) if update.ready() else RETRY
            if status:
                return status
        if collision.trees[index].stale:
            return NEEDS_BUILD
    changed.resize(0)
    state.new_sleepers = False
    return 0


@kernel
def build(builder: Builder) -> int:
    """Run the stage, and give its status.

    Sleepers that something may reach in this step are built as awake. The state has them asleep until export.
    """
    state, sleep = builder.state, builder.sleep
    # The last build woke some sleepers, and its step may not have been taken.
    if not (_count_as_changed(builder, sleep.woken) and _count_as_changed(builder, builder.postponed)):
        return RETRY
    while True:
        status = _build_once(builder)
        if status == 0 and sleep.count and not sleep.keeps_sleepers:
            status = sleep.wake_islands.attempt(sleep)
        if status != 0 or len(state.changed) == 0:
            break
    put_back(state, sleep.woken)
    if status == 0:
        state.has_sleepers, state.new_sleepers = sleep.count + len(sleep.woken) > 0, False
    return status
