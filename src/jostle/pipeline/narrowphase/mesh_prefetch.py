"""Fetches the parts of large meshes that a block of movers is about to search. It changes no result.

One search waits for memory at each level of a tree, and then for the triangles and their vertices. Rough
searches for all the movers go down together here, so that they wait only once.
"""

from jostle.geometry.bvh.tandem_traversal import STACK_SIZE, PairStack
from jostle.geometry.bvh.tree import ARITY, NODE_LINES, Child, leaf_item
from jostle.geometry.cooking.records import Geometry
from jostle.native import (
    Array,
    CacheLine,
    in_lanes,
    kernel,
    lane,
    lane_numbers,
    local,
    overlay_record,
    prefetch,
    splat,
)


@kernel
def prefetch_meshes(meshes: Array[Geometry], regions: Child, lanes: int) -> None:
    """Search the mesh of each lane in a mask for that lane's region, breadth first."""
    nodes, triangles, done = local(PairStack), local(PairStack), 0
    nodes.size = triangles.size = 0
    nodes.push_lanes(in_lanes(lanes), lane_numbers(), splat(0))
    while done < nodes.size:
        level = nodes.size
        for i in range(done, min(level, done + (STACK_SIZE - max(level, triangles.size)) // ARITY)):
            k = nodes.firsts[i]
            children = meshes[k].tree.nodes[nodes.seconds[i]].children
            hits = children.bounds.overlaps(lane(regions, k).bounds)
            nodes.push_lanes(hits & (children.link > 0), splat(k, ARITY), children.link)
            triangles.push_lanes(hits & (children.link < 0), splat(k, ARITY), leaf_item(children.link))
        for i in range(level, nodes.size):
            prefetch(meshes[nodes.firsts[i]].tree.nodes[nodes.seconds[i]], NODE_LINES)
        done = level
    for i in range(triangles.size):
        prefetch(meshes[triangles.firsts[i]].triangles[triangles.seconds[i]])
    for i in range(triangles.size):
        _prefetch_corners(meshes[triangles.firsts[i]], triangles.seconds[i])


def _prefetch_corners(mesh: Geometry, index: int) -> None:
    triangle = mesh.triangles[index]
    for vertex in triangle.a, triangle.b, triangle.c:
        prefetch(overlay_record(CacheLine, mesh.vertices, vertex))
