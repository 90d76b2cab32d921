"""Removes ghost contacts: those with the inner edges of a mesh, and the seams between parts or bodies.

One rule serves all three. Of a leaf's contacts the earliest and deepest is real: it is a *primary*. Its plane
*occludes* every piece that lies under it. Such a piece may add points along that plane's normal, but has no
normal of its own. Of the rest, the earliest and deepest is a primary again, and so on. The rule needs no
adjacency, welding or winding. Each round tests the remaining pieces of all groups at once, in lanes.

The *members* are the contacts that are not yet resolved. Each is a key that sorts by the mover's leaf.
"""

from jostle.constants import (
    MAX_COMPOUND_PARTS,
    MAX_MERGE_ANGLE,
    MERGE_ANGLE,
    MERGE_ANGLE_GROWTH,
    SAME_NORMAL_ANGLE,
    SLOP,
    WITNESS_KEEP_ANGLE,
)
from jostle.geometry.bit_masks import low_bits
from jostle.geometry.bvh.radix_sort import sort_keys
from jostle.math import dot
from jostle.native import address_of, kernel, negate, select
from jostle.pipeline.data.manifolds import SOLID
from jostle.pipeline.narrowphase.occlusion import find_occluded, is_deep, snap_listed_to_faces
from jostle.pipeline.narrowphase.records import (
    CLOSED_FORM,
    CORE_SPHERE,
    FINAL_NORMAL,
    HAS_CONTACT,
    HAS_NEIGHBORS,
    MISSES,
    NO_WITNESS,
    NORMAL_REPLACED,
    OCCLUDED,
    ONE_POINT,
    Narrowphase,
    Scratch,
    put_mover_first,
)

MEMBER_INDEX_BITS = 32  # A member's key holds the index of the mover's leaf above that of the leaf pair.
MEMBER_LEAF_BITS = MAX_COMPOUND_PARTS.bit_length()


def _member_key(mover_leaf: int, index: int) -> int:
    return mover_leaf << MEMBER_INDEX_BITS | index


def _mover_leaf(scratch: Scratch, position: int) -> int:
    """Returns the mover's leaf of the member at a position in `scratch.members`."""
    return scratch.members[position] >> MEMBER_INDEX_BITS


def _member(scratch: Scratch, position: int) -> int:
    """Returns the index of the leaf pair at a position in `scratch.members`."""
    return scratch.members[position] & low_bits(MEMBER_INDEX_BITS)


@kernel
def _request_manifold(scratch: Scratch, index: int) -> None:
    """Lists a leaf pair for clipping, unless a closed form has written a manifold that still holds."""
    flags = scratch.leaf_pairs[index].flags
    if flags & NORMAL_REPLACED or not flags & CLOSED_FORM:
        scratch.primaries.push(index)


@kernel
def _adopt_primary_normal(scratch: Scratch, index: int) -> None:
    """Gives an occluded contact the normal and the time of its primary."""
    pair, contact = scratch.leaf_pairs[index], scratch.contacts[index]
    normal, time = scratch.contacts[contact.primary].normal, scratch.leaf_pairs[contact.primary].time
    change = (contact.normal - normal).length()
    if change > SAME_NORMAL_ANGLE or pair.triangle >= 0:
        pair.flags |= (
            NORMAL_REPLACED
            | FINAL_NORMAL
            | (NO_WITNESS if change > WITNESS_KEEP_ANGLE or pair.time != time else 0)
        )
        padding = max(contact.face_padding, scratch.contacts[contact.primary].face_padding)
        contact.normal, pair.time = normal, time
        contact.face_padding = padding if change <= MERGE_ANGLE else 0.0


def _share_mesh(scratch: Scratch, index: int, other: int) -> bool:
    """Says whether two leaf pairs are triangles of one mesh against one leaf."""
    one, two = scratch.leaf_pairs[index], scratch.leaf_pairs[other]
    are_triangles = one.triangle | two.triangle >= 0  # Neither index is negative.
    is_same = (one.pair == two.pair) & (one.mover_leaf == two.mover_leaf) & are_triangles
    return is_same & (address_of(one.placement_b) == address_of(two.placement_b))


@kernel
def _shares_manifold(scratch: Scratch, index: int, other: int) -> bool:
    """Says whether two leaf pairs may share a manifold: by equal friction, or as it has one point."""
    if not _share_mesh(scratch, index, other):
        return False
    one, two = scratch.leaf_pairs[index], scratch.leaf_pairs[other]
    is_alike = scratch.triangles[one.triangle].friction == scratch.triangles[two.triangle].friction
    return is_alike or one.flags & ONE_POINT != 0


@kernel
def _choose_primary(scratch: Scratch, first: int, stop: int) -> int:
    """Makes the earliest and deepest of a range of members the primary of them all, and returns it."""
    contacts, primary = scratch.contacts, _member(scratch, first)
    least = contacts[primary].order
    for i in range(first + 1, stop):
        index = _member(scratch, i)
        primary, least = select(
            contacts[index].order < least, (index, contacts[index].order), (primary, least)
        )
    for i in range(first, stop):
        contacts[_member(scratch, i)].primary = primary
    return primary


@kernel
def _list_across_leaves(scratch: Scratch, first: int, stop: int) -> None:
    """Lists for testing the contacts of the mover's other leaves that the group's primary may occlude.

    In such a contact the target's witness point lies under the primary's plane, and the mover's is no lower
    than it is in the primary.
    """
    primary = _choose_primary(scratch, first, stop)
    plane, leaf = scratch.contacts[primary], scratch.leaf_pairs[primary].mover_leaf
    level, top = dot(plane.start, plane.normal) - SLOP, dot(plane.point, plane.normal) - plane.gap + SLOP
    for i in range(first, stop):
        contact = scratch.contacts[_member(scratch, i)]
        is_parted = dot(contact.point.plus(contact.normal, -contact.gap), plane.normal) <= top
        is_parted &= dot(contact.start, plane.normal) >= level
        is_other = _mover_leaf(scratch, i) != leaf
        if is_parted & is_other & ((contact.normal - plane.normal).length() > SAME_NORMAL_ANGLE):
            scratch.tests.push(_member(scratch, i))


@kernel
def _list_within_leaf(work: Narrowphase, scratch: Scratch, first: int, stop: int) -> None:
    """Lists for testing the contacts of one leaf that its primary may occlude.

    Their witness points lie under the primary's plane, or no farther over it than the primary is deep.
    """
    primary = _choose_primary(scratch, first, stop)
    plane, time = scratch.contacts[primary], scratch.leaf_pairs[primary].time
    level = dot(plane.start, plane.normal) + min(plane.gap, -SLOP)
    takes_all = is_deep(plane, work.collision.colliders[scratch.leaf_pairs[primary].a].inner_radius)
    count = len(scratch.tests)
    for i in range(first, stop):
        index = _member(scratch, i)
        contact, pair = scratch.contacts[index], scratch.leaf_pairs[index]
        is_under = (index != primary) & (takes_all | (dot(contact.start, plane.normal) >= level))
        is_same = ((contact.normal - plane.normal).length() <= SAME_NORMAL_ANGLE) & (pair.time == time)
        pair.flags |= OCCLUDED * (is_under & is_same)
        scratch.tests[count], count = index, count + (is_under & negate(is_same))
    scratch.tests.resize(count)


@kernel
def _run_end(scratch: Scratch, first: int, by_leaf: bool) -> int:
    """Returns where the members of one group end, or with `by_leaf` those of one leaf in it."""
    members = scratch.members
    group = scratch.contacts[_member(scratch, first)].group
    stop = first + 1
    while stop < len(members):
        if by_leaf and _mover_leaf(scratch, stop) != _mover_leaf(scratch, first):
            break
        if scratch.contacts[_member(scratch, stop)].group != group:
            break
        stop += 1
    return stop


@kernel
def _resolve_members(scratch: Scratch, angle: float) -> None:
    """Takes the primaries, and the contacts that adopt their normals, out of the members.

    An occluded contact adopts it. So does a triangle whose normal is within `angle` of the primary's, or
    within its own tolerance.
    """
    members, kept = scratch.members, 0
    head = 0  # one more than the index of the last occluded piece that got a manifold, or 0
    for i in range(len(members)):
        index = _member(scratch, i)
        pair, contact = scratch.leaf_pairs[index], scratch.contacts[index]
        change = (contact.normal - scratch.contacts[contact.primary].normal).length()
        if index == contact.primary:
            _request_manifold(scratch, index)
        elif pair.flags & OCCLUDED or (
            _share_mesh(scratch, index, contact.primary)
            and change <= min(max(angle, contact.angle_tolerance), MAX_MERGE_ANGLE)
        ):
            _adopt_primary_normal(scratch, index)
            is_merged = _shares_manifold(scratch, index, contact.primary)
            # The triangles of another mesh or friction than the primary's have a manifold together.
            if not is_merged and head and _shares_manifold(scratch, index, head - 1):
                contact.primary, is_merged = head - 1, True
            if is_merged and not pair.flags & ONE_POINT:
                scratch.merged.push(index)
            elif not is_merged:
                head = index + 1
                _request_manifold(scratch, index)
        else:
            members[kept], kept = members[i], kept + 1
    members.resize(kept)


@kernel
def _list_members(scratch: Scratch, group: int) -> None:
    """Lists a group's contacts as members, sorted by the mover's leaf. A lone contact needs no test."""
    members, start, is_sorted = scratch.members, len(scratch.members), True
    for index in range(scratch.groups[group].first, scratch.groups[group].stop):
        pair = scratch.leaf_pairs[index]
        if pair.flags & HAS_CONTACT and (pair.role != SOLID or pair.flags & CORE_SPHERE):
            _request_manifold(scratch, index)
        elif pair.flags & HAS_CONTACT:
            scratch.contacts[index].group, key = group, _member_key(pair.mover_leaf, index)
            is_sorted &= len(members) == start or members[len(members) - 1] < key
            members.push(key)
    if len(members) == start + 1:
        _request_manifold(scratch, _member(scratch, start))
        members.resize(start)
    if not is_sorted:
        sort_keys(members, scratch.spare_members, start, len(members), MEMBER_INDEX_BITS, MEMBER_LEAF_BITS)
    for i in range(start, len(members)):
        pair = scratch.leaf_pairs[_member(scratch, i)]
        put_mover_first(pair)
        if pair.flags & (CLOSED_FORM | HAS_NEIGHBORS | MISSES) == CLOSED_FORM | HAS_NEIGHBORS:
            scratch.tests.push(_member(scratch, i))


@kernel
def _occlude_across_leaves(work: Narrowphase, scratch: Scratch) -> None:
    """Lets a group's primary occlude the contacts of the mover's other leaves.

    A compound's leaf that overhangs has only the other leaves' contacts to tell it where the floor is.
    """
    members, first = scratch.members, 0
    while first < len(members):
        stop = _run_end(scratch, first, False)
        if _mover_leaf(scratch, first) != _mover_leaf(scratch, stop - 1):
            _list_across_leaves(scratch, first, stop)
        first = stop
    find_occluded(work, scratch)
    for i in range(len(scratch.tests)):
        pair = scratch.leaf_pairs[scratch.tests[i]]
        if pair.flags & OCCLUDED:
            _adopt_primary_normal(scratch, scratch.tests[i])
            pair.flags ^= OCCLUDED


@kernel
def remove_ghosts(work: Narrowphase, scratch: Scratch) -> None:
    """Resolves the contacts of all groups, in rounds that each choose one more primary for each leaf."""
    for group in range(len(scratch.groups)):
        _list_members(scratch, group)
    snap_listed_to_faces(work, scratch)
    _occlude_across_leaves(work, scratch)
    angle = MERGE_ANGLE
    while len(scratch.members):
        scratch.tests.resize(0)
        first = 0
        while first < len(scratch.members):
            stop = _run_end(scratch, first, True)
            _list_within_leaf(work, scratch, first, stop)
            first = stop
        find_occluded(work, scratch)
        _resolve_members(scratch, angle)
        angle = min(MERGE_ANGLE_GROWTH * angle, MAX_MERGE_ANGLE)
