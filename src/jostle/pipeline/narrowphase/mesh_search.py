"""Searches the BVHs of several meshes at once, each for the triangles in one mover's region.

A lone search would wait for memory at every level of its tree. These take turns, a level at a time, so the
nodes of each arrive while the others are at work. A *turn* is one level of one search.
"""

from typing import Annotated

from jostle.constants import MAX_TREE_DEPTH
from jostle.geometry.bvh.region import Region
from jostle.geometry.bvh.tree import ARITY, NODE_LINES, leaf_item
from jostle.geometry.cooking.records import Geometry
from jostle.native import (
    LANES,
    Array,
    CacheLine,
    Lanes,
    Record,
    Ref,
    kernel,
    lane,
    lane_numbers,
    load_lanes,
    overlay_record,
    prefetch,
    push_lanes,
)

MAX_TURNS = (MAX_TREE_DEPTH + 2) * LANES


class MeshSearch(Record):
    """Fill in `count` meshes and regions, call `run`, and then take the triangles from `results_of`."""

    regions: Lanes[Region]
    meshes: Annotated[Array[Ref[Geometry]], LANES]
    count: int
    turns: int
    node_starts: Annotated[Array[int], MAX_TURNS]  # by turn: the first node that it tests
    hit_starts: Annotated[Array[int], MAX_TURNS]  # likewise the first triangle that it finds

    @kernel
    def run(self, nodes: Array[int], hits: Array[int]) -> bool:
        """Says whether there was room."""
        count, turn, k = self.count, 0, 0
        nodes.resize(0)
        hits.resize(0)
        for i in range(count):
            self.node_starts[i] = i
            nodes.push(0)
        self.node_starts[count], self.hit_starts[0] = count, 0
        while self.node_starts[turn] < len(nodes):
            mesh, first, stop = self.meshes[k], self.node_starts[turn], self.node_starts[turn + 1]
            room = (stop - first) * ARITY + LANES
            if not nodes.reserve(len(nodes) + room) & hits.reserve(len(hits) + room):
                return False
            for i in range(first, stop):
                children = mesh.tree.nodes[nodes[i]].children
                meets = lane(self.regions, k).overlaps(children.bounds)
                push_lanes(nodes, meets & (children.link > 0), children.link)
                push_lanes(hits, meets & (children.link < 0), leaf_item(children.link))
            for i in range(self.node_starts[turn + count], len(nodes)):
                prefetch(mesh.tree.nodes[nodes[i]], NODE_LINES)
            for i in range(self.hit_starts[turn], len(hits)):
                prefetch(mesh.triangles[hits[i]])
            turn, k = turn + 1, k + 1 if k + 1 < count else 0
            self.node_starts[turn + count], self.hit_starts[turn] = len(nodes), len(hits)
        self.turns = turn
        return True

    @kernel
    def results_of(self, k: int, hits: Array[int], found: Array[int]) -> None:
        """Lists the triangles of one search."""
        found.resize(0)
        for turn in range(k, self.turns, self.count):
            for i in range(self.hit_starts[turn], self.hit_starts[turn + 1], LANES):
                push_lanes(found, lane_numbers() < self.hit_starts[turn + 1] - i, load_lanes(hits, i))

    @kernel
    def prefetch_vertices(self, k: int, hits: Array[int]) -> None:
        """Asks for the vertices of one search's triangles, if there is such a search."""
        for turn in range(k, self.turns if k < self.count else 0, self.count):
            for i in range(self.hit_starts[turn], self.hit_starts[turn + 1]):
                _prefetch_corners(self.meshes[k], hits[i])


def _prefetch_corners(mesh: Geometry, index: int) -> None:
    triangle = mesh.triangles[index]
    for vertex in triangle.a, triangle.b, triangle.c:
        prefetch(overlay_record(CacheLine, mesh.vertices, vertex))
