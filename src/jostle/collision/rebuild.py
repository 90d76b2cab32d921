"""Rebuilds one of the collision world's trees from its colliders."""

from jostle.collision.world import REBUILT, BodyTree, CollisionWorld
from jostle.constants import BODY_GRAIN
from jostle.geometry.tree_build import build_range, reserve
from jostle.native import LANES, RETRY, Array, Record, Ref, Team, kernel, local, parallel


class Rebuilding(Record):
    collision: Ref[CollisionWorld]
    bodies: Ref[BodyTree]


@kernel
def _build_worlds(job: Rebuilding, start: int, stop: int) -> None:
    tree, starts = job.bodies.tree, job.bodies.starts
    for world in range(start, stop):
        root = starts[world] + world
        end = build_range(tree, root, starts[world], starts[world + 1])
        for index in range(root, end):
            for i in range(LANES):
                link = tree.nodes[index].child(i).link
                if link < 0:
                    job.collision.colliders[~link].place = index * LANES + i
        tree.roots[world] = root
        if world == len(tree.roots) - 1:
            tree.nodes.resize(end)  # updates append theirs


@kernel
def rebuild_tree(
    team: Team, collision: CollisionWorld, index: int, worlds: int, rows: Array[int], everyone: bool
) -> int:
    """Its members are found among `rows`, or among `everyone`."""
    bodies = collision.trees[index]
    tree, starts, bodies.stale = bodies.tree, bodies.starts, True
    if not reserve(tree, bodies.size, worlds) & starts.resize(worlds + 1):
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
    parallel(team, _build_worlds, job, worlds, 1 + BODY_GRAIN * worlds // (count + 1))
    bodies.wear, bodies.stale, bodies.outdated, bodies.news = 0.0, False, False, REBUILT
    return 0
