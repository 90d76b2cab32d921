"""The midphase for meshes: lists the triangles that one convex leaf may reach within the step.

Such pairs wait until they fill a block. `mesh_search` then searches their meshes together, and the triangles
of them all are fetched and culled together. So the lanes are full even if each leaf has few triangles.
"""

from jostle.constants import MAX_TRIANGLES
from jostle.geometry.bit_masks import low_bits, without_lowest_bit
from jostle.geometry.bvh.radix_sort import sort_keys
from jostle.geometry.convex.gjk import weights_in_plane
from jostle.geometry.convex.shape_lanes import ConvexLanes
from jostle.geometry.cooking.records import Geometry
from jostle.math import ZERO, Mat3, Vec3, cross
from jostle.native import (
    LANES,
    Array,
    CacheLine,
    bits_of,
    block_from,
    copy_record,
    double,
    gather,
    gather_block,
    kernel,
    lane_value,
    local,
    local_array,
    maximum,
    overlay_record,
    prefetch,
    select,
    single,
    trailing_zeros,
    used_lanes,
)
from jostle.pipeline.narrowphase.mesh_search import SEARCH_BITS, MeshSearch, item_and_search
from jostle.pipeline.narrowphase.pair_queues import LeafRef, end_group, fill_leaf_pair
from jostle.pipeline.narrowphase.records import (
    ENDS_GROUP,
    ONE_POINT,
    TRIANGLE_PAIRS,
    LeafPair,
    Narrowphase,
    Scratch,
)
from jostle.pipeline.narrowphase.swept_leaves import SweptLeaf, cull_triangles, place_movers

ENTRY_BITS = (MAX_TRIANGLES - 1).bit_length() + SEARCH_BITS


@kernel
def _sort_by_friction(mesh: Geometry, found: Array[int], first: int, stop: int, scratch: Scratch) -> None:
    """Puts triangles of equal friction next to each other, since only those can share a manifold.

    A key is the leading bits of the friction, which tell any two float32 apart, and then the entry.
    """
    keys = scratch.members
    for i in range(first, stop):
        friction = mesh.frictions[item_and_search(found[i])[0]]
        keys[i] = bits_of(double(friction)) & ~low_bits(ENTRY_BITS) | found[i]
    sort_keys(keys, scratch.spare_members, first, stop, ENTRY_BITS, 63 - ENTRY_BITS)
    for i in range(first, stop):
        found[i] = keys[i] & low_bits(ENTRY_BITS)


def _cropped(corners: Mat3, window: float) -> Mat3:
    """Returns a smaller, similar triangle that is the same within a window around the origin.

    Its corners are then precise in float32. Each edge moves inward until it is that near. If the triangle is
    farther off, its corners all meet.
    """
    a, b, c = corners
    area = cross(b - a, c - a)
    weights = weights_in_plane(a, b, c)
    lengths = Vec3((c - b).length(), (a - c).length(), (b - a).length())
    least = maximum(weights.plus(lengths, -window / area.length()), ZERO)
    base, rest = corners.apply(least), maximum(1 - least.x - least.y - least.z, 0.0)
    return Mat3(base.plus(a, rest), base.plus(b, rest), base.plus(c, rest))


def _prefetch_corners(movers: Array[SweptLeaf], entry: int) -> None:
    index, k = item_and_search(entry)
    mesh = movers[k].mesh
    for vertex in mesh.triangles[index].a, mesh.triangles[index].b, mesh.triangles[index].c:
        prefetch(overlay_record(CacheLine, mesh.vertices, vertex))


@kernel
def _fetch_triangles(scratch: Scratch, movers: Array[SweptLeaf], found: Array[int]) -> None:
    """Adds the triangles found to the scratch, from their movers' origins. Very large ones are cropped."""
    first = len(scratch.triangles)
    scratch.triangles.resize(first + len(found))
    for i in range(min(2 * LANES, len(found))):
        _prefetch_corners(movers, found[i])
    for i in range(len(found)):
        _prefetch_corners(movers, found[min(i + 2 * LANES, len(found) - 1)])
        index, k = item_and_search(found[i])
        mover, fetched = movers[k], scratch.triangles[first + i]
        triangle, vertices, scale = mover.mesh.triangles[index], mover.mesh.vertices, double(mover.mesh_scale)
        exact = Mat3(
            (-mover.origin).plus(vertices[triangle.a], scale),
            (-mover.origin).plus(vertices[triangle.b], scale),
            (-mover.origin).plus(vertices[triangle.c], scale),
        )
        fetched.corners = corners = single(exact)
        if maximum(maximum(abs(corners.x), abs(corners.y)), abs(corners.z)).largest() > 2 * mover.window:
            fetched.corners = single(_cropped(exact, mover.window))
        fetched.part = select(mover.part >= 0, mover.part, triangle.face)
        fetched.friction = mover.mesh.friction_of(index)


def _cull_block(
    scratch: Scratch, movers: Array[SweptLeaf], found: Array[int], first: int
) -> tuple[int, Vec3]:
    """Returns a mask of a block's triangles that their movers may reach, and guesses at their normals."""
    mover = gather(movers, item_and_search(gather_block(found, first, found.count))[1])
    shape, start = local(ConvexLanes), scratch.triangles.count - found.count
    mover.place(shape)
    triangles = gather(scratch.triangles, start + block_from(first, found.count))
    near, axis = cull_triangles(shape, triangles.corners, mover)
    return near & used_lanes(first, found.count), mover.mesh_axes.apply(axis)


@kernel
def _add_triangle(scratch: Scratch, template: LeafPair, triangle: int, normal: Vec3) -> None:
    """Adds a copy of a waiting pair, with one triangle in place of its mesh."""
    index = len(scratch.leaf_pairs)
    copy_record(scratch.leaf_pairs[index], template)
    scratch.leaf_pairs[index].triangle, scratch.contacts[index].normal = triangle, normal
    scratch.queues[TRIANGLE_PAIRS].items.push(index)
    scratch.leaf_pairs.resize(index + 1)


@kernel
def _pass_pairs(scratch: Scratch, first: int, stop: int) -> None:
    """Ends the groups that a range of the waiting pairs complete."""
    for k in range(first, stop):
        if scratch.leaf_pairs[scratch.mesh_pairs.first + k].flags & ENDS_GROUP:
            end_group(scratch)


@kernel
def _add_near_triangles(scratch: Scratch, movers: Array[SweptLeaf], found: Array[int], count: int) -> None:
    """Adds a leaf pair for each triangle found that its mover may reach, of `count` waiting pairs."""
    start, passed = len(scratch.triangles), 0
    _fetch_triangles(scratch, movers, found)
    for first in range(0, len(found), LANES):
        near, normals = _cull_block(scratch, movers, found, first)
        while near:
            i, near = trailing_zeros(near), without_lowest_bit(near)
            k = item_and_search(found[first + i])[1]
            _pass_pairs(scratch, passed, k)
            template, passed = scratch.leaf_pairs[scratch.mesh_pairs.first + k], k
            _add_triangle(scratch, template, start + first + i, lane_value(normals, i))
    _pass_pairs(scratch, passed, count)


@kernel
def list_waiting_meshes(work: Narrowphase, scratch: Scratch) -> None:
    """Lists the triangles of all the pairs that wait."""
    waiting, search, movers = scratch.mesh_pairs, local(MeshSearch), local_array(SweptLeaf, LANES)
    place_movers(work, scratch, movers, search.regions)
    search.count, waiting.count = waiting.count, 0
    for k in range(search.count):
        search.meshes[k] = movers[k].mesh
        scratch.leaf_pairs[waiting.first + k].flags |= ONE_POINT * (movers[k].bounding_radius == 0)
    found, used = scratch.mesh_hits, max(len(scratch.leaf_pairs), len(scratch.triangles))
    if not (search.run(found, scratch.spare_hits) and scratch.leaf_pairs.reserve(used + len(found))):
        work.is_too_small = scratch.has_failed = True
        return
    for k in range(search.count):
        if len(movers[k].mesh.frictions):
            _sort_by_friction(movers[k].mesh, found, search.ends[k - 1] if k else 0, search.ends[k], scratch)
    _add_near_triangles(scratch, movers, found, search.count)


@kernel
def add_mesh_pair(
    work: Narrowphase, scratch: Scratch, pair: int, mover: LeafRef, mesh: LeafRef, role: int, flags: int
) -> None:
    """Has a leaf and a mesh wait for their triangles."""
    waiting = scratch.mesh_pairs
    if waiting.count == LANES:
        list_waiting_meshes(work, scratch)
    fill_leaf_pair(scratch.leaf_pairs[waiting.first + waiting.count], pair, mover, mesh, role, flags)
    waiting.count += 1
