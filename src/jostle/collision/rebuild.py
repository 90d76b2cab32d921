"""Rebuilds one of the collision world's trees from its colliders."""

from jostle.collision.world import REBUILT, BodyTree, CollisionWorld
from jostle.constants import BODY_GRAIN, LIST_GRAIN
from jostle.geometry.bvh.building import branch_out, complete, plant, refit, reserve
from jostle.geometry.bvh.tree import ARITY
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

BRANCHES_PER_THREAD = 8


class Rebuilding(Record):
    collision: Ref[CollisionWorld]
    bodies: Ref[BodyTree]
    first_branch: int  # of the nodes that threads build on
    free: int


@kernel
def _note_places(job: Rebuilding, first: int, stop: int) -> None:
    for index in range(first, stop):
        node = job.bodies.tree.nodes[index]
        leaves = lane_bits(node.children.link < 0)
        while leaves:
            i, leaves = trailing_zeros(leaves), leaves & leaves - 1
            job.collision.colliders[~node.child(i).link].place = index * ARITY + i


@kernel
def _build_worlds(job: Rebuilding, start: int, stop: int) -> None:
    tree, starts = job.bodies.tree, job.bodies.starts
    for world in range(start, stop):
        tree.roots[world] = root = starts[world] + world
        plant(tree, root, starts[world], starts[world + 1])
        end = complete(tree, root, root + 1)
        _note_places(job, root, end)
        if world == len(tree.roots) - 1:
            tree.nodes.resize(end)  # updates append theirs


@kernel
def _build_branches(job: Rebuilding, start: int, stop: int) -> None:
    """Each branch that starts in a range of leaves, in a range of nodes that is as long as it has leaves."""
    tree = job.bodies.tree
    for index in range(job.first_branch, job.free):
        first_leaf = tree.nodes[index].start
        if start <= first_leaf < stop:
            end = complete(tree, index, job.free + first_leaf)
            _note_places(job, index, index + 1)
            _note_places(job, job.free + first_leaf, end)


@kernel
def _build_together(thread_pool: ThreadPool, job: Rebuilding) -> None:
    """For one large world."""
    tree, count = job.bodies.tree, job.bodies.size
    tree.roots[0] = 0
    plant(tree, 0, 0, count)
    job.first_branch, job.free = branch_out(tree, 0, 1, BRANCHES_PER_THREAD * thread_pool.threads)
    tree.nodes.resize(job.free + count)
    parallel(thread_pool, _build_branches, job, count, LIST_GRAIN)
    _note_places(job, 0, job.first_branch)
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
    """Its members are found among `rows`, or among `everyone`."""
    bodies = collision.trees[index]
    tree, starts, bodies.stale = bodies.tree, bodies.starts, True
    together = worlds == 1 and thread_pool.threads + thread_pool.timed > 1 and bodies.size >= 2 * LIST_GRAIN
    fits = reserve(tree, bodies.size, worlds) & starts.resize(worlds + 1)
    if not fits & tree.nodes.reserve(2 * bodies.size if together else 0):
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
    job = local(Rebuilding)
    job.collision, job.bodies = collision, bodies
    if together:
        _build_together(thread_pool, job)
    else:
        parallel(thread_pool, _build_worlds, job, worlds, 1 + BODY_GRAIN * worlds // (count + 1))
    bodies.wear, bodies.stale, bodies.outdated, bodies.last_update = 0.0, False, False, REBUILT
    return 0
