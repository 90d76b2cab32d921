"""Finds which bodies must move when the user assigns the positions or velocities of some joints.

Those joints are the set joints. A breadth-first search of the joint graph, from the ground outward, splits
the mechanism into the rigid parts between them. A set joint in a closed loop is an error.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from jostle.checks import Ints
from jostle.geometry.joint_axes import DISTANCE
from jostle.state.schema.body import DYNAMIC
from jostle.state.storage.store import Store

GROUND_BODY = -1  # the world, with every body that is not dynamic


class Linkage(NamedTuple):
    """The tree of rigid parts into which the set joints cut a mechanism. Part i lies beyond set joint i."""

    parents: Ints  # for each set joint, the one that it lies beyond, or −1
    signs: Ints  # 1 where the part beyond holds a, and −1 where it holds b
    bodies: Ints  # the rows of those that move
    parts: Ints  # for each of these, the last set joint on the way to it


def linkage(store: Store, rows: Ints) -> Linkage:
    """Split a mechanism at the joints in `rows`, none of which may repeat.

    The ground stays where it is. In a floating mechanism, whatever is on side b of the joints stays.
    """
    places = {row: place for place, row in enumerate(rows.tolist())}
    graph = _joint_graph(store, rows)
    parents, signs = np.full(len(rows), -1), np.zeros(len(rows), np.int64)
    part_of: dict[int, int] = {}
    for start in sorted(graph):  # the ground first
        if start in part_of:
            continue
        root = start if start == GROUND_BODY else _root(graph, places, start)
        part_of[root] = -1
        for body, joint, sign, other in _breadth_first(graph, root):
            place = places.get(joint, -1)
            if other not in part_of:
                part_of[other] = part_of[body] if place < 0 else place
                if place >= 0:
                    parents[place], signs[place] = part_of[body], sign
            elif place >= 0 or part_of[other] != part_of[body]:
                culprit = place if place >= 0 else _joint_between(parents, part_of[body], part_of[other])
                raise ValueError(
                    f"joint {store.joints.view['id'][rows[culprit]]} cannot be set: it is in a loop, "
                    "or both its sides are held still. Drive it with a motor, or move the bodies"
                )
    moving = np.array([item for item in part_of.items() if item[1] >= 0], np.int64).reshape(-1, 2)
    return Linkage(parents, signs, moving[:, 0], moving[:, 1])


JointGraph = dict[
    int, list[tuple[int, int, int]]
]  # at each body: a joint, 1 if its far end is a or −1, that end


def _joint_graph(store: Store, rows: Ints) -> JointGraph:
    """Collect the set joints, and the rigid ones that are reached from them.

    Springs and ropes are left out, because they do not carry a body along.
    """
    table, bodies, attached = store.joints, store.bodies.view, store.joints.attached()
    view, graph = table.view, defaultdict(list)
    body_ids, motions, lengths = bodies["id"], bodies["motion"], view["axes"][:, DISTANCE]
    seen = set(view["id"][rows].tolist())
    while len(rows):
        ends = [view[end][rows] for end in "ab"]
        a, b = (np.where((end >= 0) & (motions[end] == DYNAMIC), end, GROUND_BODY).tolist() for end in ends)
        reached = {*a, *b} - {GROUND_BODY}
        ids = {id for body in reached if body not in graph for id in attached[body_ids[body]]} - seen
        for row, end_a, end_b in zip(rows.tolist(), a, b, strict=True):
            graph[end_b].append((row, 1, end_a))
            graph[end_a].append((row, -1, end_b))
        seen |= ids
        if not ids:
            break
        rows = table.find(np.array(sorted(ids)))
        rows = rows[(view["locked"][rows] != 0) | (lengths["low"][rows] == lengths["high"][rows])]
    return graph


def _breadth_first(graph: JointGraph, root: int) -> list[tuple[int, int, int, int]]:
    """List each joint that is reached from a body, nearest first, as (near end, joint, sign, far end)."""
    queue, reached, crossed, found = [root], {root}, set(), []
    for body in queue:
        for joint, sign, other in graph[body]:
            if joint not in crossed:
                crossed.add(joint)
                found.append((body, joint, sign, other))
                if other not in reached:
                    reached.add(other)
                    queue.append(other)
    return found


def _root(graph: JointGraph, places: dict[int, int], start: int) -> int:
    """Choose the body of a floating mechanism that stays still: that on side a of the fewest set joints."""
    sides = {start: 0}
    for body, joint, sign, other in _breadth_first(graph, start):
        sides.setdefault(other, sides[body] + sign * (joint in places))
    return min(sides, key=sides.__getitem__)


def _joint_between(parents: Ints, first: int, second: int) -> int:
    """Find a set joint on the way between two different parts, to name in an error."""
    above = second
    while above >= 0 and above != first:
        above = parents[above]
    return second if above == first else first
