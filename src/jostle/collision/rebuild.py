"""Rebuilds one of the collision world's BVHs from its colliders.

Threads take whole worlds, or for one large world the subtrees below the top of its tree.
"""

from jostle.collision.world import REBUILT, BodyTree, CollisionWorld
from jostle.constants import BODY_GRAIN, LIST_GRAIN, SUBTREES_PER_THREAD
from jostle.geometry.bit_masks import without_lowest_bit
from jostle.geometry.bvh.building import begin_root, build_subtree, refit, reserve, subdivide
from jostle.geometry.bvh.tree import child_place, leaf_item
from jostle.native import (
    RETRY,
    Array,
    Record,
    Ref,
    ThreadPool,
    kernel,
    lane_bits,
    local,
    parallel,
    trailing_zeros,
)


class RebuildJob(Record):
    """What the threads of one rebuild share."""

    collision: Ref[CollisionWorld]
    bodies: Ref[BodyTree]
    first_subtree: int  # The nodes from here up to `free` are the roots of the threads' subtrees.
    free: int  # the first node that the top of the tree does not use


@kernel
def _note_places(job: RebuildJob, first: int, stop: int) -> None:
    """Tells each collider that is a child of a range of nodes where its leaf is."""
    for index in range(first, stop):
        node = job.bodies.tree.nodes[index]
        leaves = lane_bits(node.children.link < 0)
        while leaves:
            i, leaves = trailing_zeros(leaves), without_lowest_bit(leaves)
            job.collision.colliders[leaf_item(node.child(i).link)].place = child_place(index, i)


@kernel
def _build_worlds(job: RebuildJob, start: int, stop: int) -> None:
    """Builds the whole tree of each world in a range."""
    tree, starts = job.bodies.tree, job.bodies.starts
    for world in range(start, stop):
        tree.roots[world] = root = starts[world] + world
        begin_root(tree, root, starts[world], starts[world + 1])
        end = build_subtree(tree, root, root + 1)
        _note_places(job, root, end)
        if world == len(tree.roots) - 1:
            tree.nodes.resize(end)  # Incremental updates append their nodes from here on.


@kernel
def _build_subtrees(job: RebuildJob, start: int, stop: int) -> None:
    """Builds each subtree that starts in a range of leaves. Each may use as many nodes as it has leaves."""
    tree = job.bodies.tree
    for index in range(job.first_subtree, job.free):
        first_leaf = tree.nodes[index].start
        if start <= first_leaf < stop:
            end = build_subtree(tree, index, job.free + first_leaf)
            _note_places(job, index, index + 1)
            _note_places(job, job.free + first_leaf, end)


@kernel
def _build_in_parallel(thread_pool: ThreadPool, job: RebuildJob) -> None:
    """Builds the tree of one large world: its top on this thread, and the subtrees below on all."""
    tree, count = job.bodies.tree, job.bodies.size
    tree.roots[0] = 0
    begin_root(tree, 0, 0, count)
    job.first_subtree, job.free = subdivide(tree, 0, 1, SUBTREES_PER_THREAD * thread_pool.threads)
    tree.nodes.resize(job.free + count)
    parallel(thread_pool, _build_subtrees, job, count, LIST_GRAIN)
    _note_places(job, 0, job.first_subtree)
    refit(tree, 1, job.free)


@kernel
def rebuild_tree(
    thread_pool: ThreadPool,
    collision: CollisionWorld,
    index: int,
    worlds: int,
    rows: Array[int],
    everyone: bool,
) -> int:
    """Rebuilds the tree at an index, or returns `RETRY` if an array must grow first.

    Its members are looked for among `rows`, or with `everyone` among all colliders.
    """
    bodies = collision.trees[index]
    tree, starts, bodies.stale = bodies.tree, bodies.starts, True
    in_parallel = (
        worlds == 1 and thread_pool.threads + thread_pool.timed > 1 and bodies.size >= 2 * LIST_GRAIN
    )
    fits = reserve(tree, bodies.size, worlds) & starts.resize(worlds + 1)
    if not fits & tree.nodes.reserve(2 * bodies.size if in_parallel else 0):
        return RETRY
    count, world, starts[0] = 0, 0, 0
    for i in range(len(collision.colliders) if everyone else len(rows)):
        if count == bodies.size:
            break
        row = i if everyone else rows[i]
        collider = collision.colliders[row]
        if collider.tree == index:
            while world < collider.world:
                world += 1
                starts[world] = count
            tree.leaves[count].bounds, tree.leaves[count].item = collider.bounds, row
            count += 1
    for later in range(world + 1, worlds + 1):
        starts[later] = count
    job = local(RebuildJob)
    job.collision, job.bodies = collision, bodies
    if in_parallel:
        _build_in_parallel(thread_pool, job)
    else:
        parallel(thread_pool, _build_worlds, job, worlds, 1 + BODY_GRAIN * worlds // (count + 1))
    bodies.wear, bodies.stale, bodies.outdated, bodies.last_update = 0.0, False, False, REBUILT
    return 0
