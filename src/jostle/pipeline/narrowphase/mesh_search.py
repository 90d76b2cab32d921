"""Searches the BVHs of several meshes at once, each for the triangles in one mover's region.

A lone search would wait for memory at every level of its tree. These share one queue, breadth first, so the
nodes of each arrive while the others are at work. An *entry* packs a node or a triangle with its search.
"""

from typing import Annotated

from jostle.constants import MAX_TRIANGLES
from jostle.geometry.bvh.region import Region
from jostle.geometry.bvh.tree import ARITY, NODE_LINES, leaf_item
from jostle.geometry.cooking.records import Geometry
from jostle.native import (
    LANES,
    Array,
    Lanes,
    Record,
    Ref,
    kernel,
    lane,
    prefetch,
    push_lanes,
)

SEARCH_BITS = (LANES - 1).bit_length()
assert MAX_TRIANGLES << SEARCH_BITS < 2**31


def entry_of(item: int, search: int) -> int:
    return item << SEARCH_BITS | search


def item_and_search(entry: int) -> tuple[int, int]:
    """The inverse of `entry_of`."""
    return entry >> SEARCH_BITS, entry & LANES - 1


class MeshSearch(Record):
    """Fill in `count` meshes and regions, and call `run`."""

    regions: Lanes[Region]
    meshes: Annotated[Array[Ref[Geometry]], LANES]
    count: int
    ends: Annotated[Array[int], LANES]  # of each search's triangles in the result

    @kernel
    def run(self, found: Array[int], spare: Array[int]) -> bool:
        """Lists the entries of the triangles, search by search. Says whether there was room."""
        queue, done = found, 0
        queue.resize(0)
        spare.resize(0)
        for search in range(self.count):
            queue.push(entry_of(0, search))
        while done < len(queue):
            level, room = len(queue), (len(queue) - done) * ARITY + LANES
            if not queue.reserve(level + room) & spare.reserve(len(spare) + room):
                return False
            for i in range(done, min(done + LANES, level)):
                self._prefetch(queue[i])
            for i in range(done, level):
                self._prefetch(queue[min(i + LANES, level - 1)])
                node, search = item_and_search(queue[i])
                children = self.meshes[search].tree.nodes[node].children
                meets = lane(self.regions, search).overlaps(children.bounds)
                push_lanes(queue, meets & (children.link > 0), entry_of(children.link, search))
                push_lanes(spare, meets & (children.link < 0), entry_of(leaf_item(children.link), search))
            done = level
        self._sort(spare, found)
        return True

    def _prefetch(self, entry: int) -> None:
        node, search = item_and_search(entry)
        prefetch(self.meshes[search].tree.nodes[node], NODE_LINES)

    @kernel
    def _sort(self, entries: Array[int], found: Array[int]) -> None:
        """This is a counting sort by search. On the way it asks for the memory of the triangles."""
        for search in range(LANES):
            self.ends[search] = 0
        for i in range(len(entries)):
            triangle, search = item_and_search(entries[i])
            prefetch(self.meshes[search].triangles[triangle])
            self.ends[search] += 1
        total = 0
        for search in range(LANES):
            self.ends[search], total = total, total + self.ends[search]
        found.resize(total)
        for i in range(len(entries)):
            search = item_and_search(entries[i])[1]
            found[self.ends[search]] = entries[i]
            self.ends[search] += 1
