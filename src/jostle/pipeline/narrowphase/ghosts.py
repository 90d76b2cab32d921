"""Removes ghost contacts: those with the inner edges of a mesh, and the seams between parts or bodies.

One rule serves all three. Of a leaf's contacts the earliest and deepest is real: it is a *primary*. Its plane
*occludes* every piece that lies under it. Such a piece may add points along that plane's normal, but has no
normal of its own. Of the rest, the earliest and deepest is a primary again, and so on. The rule needs no
adjacency, welding or winding. Each round tests the remaining pieces of all groups at once, in lanes.
"""

from jostle.constants import MAX_COMPOUND_PARTS, MERGE_ANGLE, SLOP
from jostle.geometry.bvh.sorting import sort_keys
from jostle.math import dot
from jostle.native import address_of, kernel, select
from jostle.pipeline.data.manifolds import SOLID
from jostle.pipeline.narrowphase.occlusion import (
    SAME_NORMAL,
    WIDE_ANGLE,
    find_occluded,
    is_deep,
    take_listed_faces,
)
from jostle.pipeline.narrowphase.records import (
    CLOSED_FORM,
    CORE,
    FINAL_NORMAL,
    HAS_NEIGHBORS,
    MISSES,
    NEAR,
    NO_WITNESS,
    OCCLUDED,
    ONE_POINT,
    TURNED,
    Narrowphase,
    Scratch,
    put_mover_first,
)

INDEX_BITS = 32  # A member is the index of the mover's leaf, above that of a leaf pair.
LEAF_BITS = MAX_COMPOUND_PARTS.bit_length()
CLOSE_NORMAL = 1e-2  # rad; a contact whose normal turns less keeps its witness point


def _member(scratch: Scratch, place: int) -> int:
    return scratch.members[place] & (1 << INDEX_BITS) - 1


@kernel
def _give_manifold(scratch: Scratch, index: int) -> None:
    """A closed form has already written one, which stands unless the normal has been turned."""
    flags = scratch.leaf_pairs[index].flags
    if flags & TURNED or not flags & CLOSED_FORM:
        scratch.primaries.push(index)


@kernel
def _follow(scratch: Scratch, index: int) -> None:
    """Take on the primary's normal and time."""
    pair, contact = scratch.leaf_pairs[index], scratch.contacts[index]
    normal, time = scratch.contacts[contact.primary].normal, scratch.leaf_pairs[contact.primary].time
    change = (contact.normal - normal).length()
    if change > SAME_NORMAL or pair.triangle >= 0:
        pair.flags |= (
            TURNED | FINAL_NORMAL | (NO_WITNESS if change > CLOSE_NORMAL or pair.time != time else 0)
        )
        padding = max(contact.face_padding, scratch.contacts[contact.primary].face_padding)
        contact.normal, pair.time = normal, time
        contact.face_padding = padding if change <= MERGE_ANGLE else 0.0


def _shares_manifold(scratch: Scratch, index: int, other: int) -> bool:
    """Whether two leaf pairs are of one leaf and one mesh."""
    one, two = scratch.leaf_pairs[index], scratch.leaf_pairs[other]
    is_same = (one.pair == two.pair) & (one.mover_leaf == two.mover_leaf) & (one.triangle | two.triangle >= 0)
    return is_same & (address_of(one.placement_b) == address_of(two.placement_b))


@kernel
def _choose_primary(scratch: Scratch, first: int, stop: int) -> int:
    contacts, primary = scratch.contacts, _member(scratch, first)
    for i in range(first + 1, stop):
        primary = select(
            contacts[_member(scratch, i)].order < contacts[primary].order, _member(scratch, i), primary
        )
    for i in range(first, stop):
        contacts[_member(scratch, i)].primary = primary
    return primary


@kernel
def _list_across_leaves(scratch: Scratch, first: int, stop: int) -> None:
    """Those of a group's other leaves whose witness points lie on the proper sides of the primary's plane."""
    primary = _choose_primary(scratch, first, stop)
    plane, leaf = scratch.contacts[primary], scratch.leaf_pairs[primary].mover_leaf
    level, top = dot(plane.start, plane.normal) - SLOP, dot(plane.point, plane.normal) - plane.gap + SLOP
    for i in range(first, stop):
        contact = scratch.contacts[_member(scratch, i)]
        is_parted = dot(contact.point.plus(contact.normal, -contact.gap), plane.normal) <= top
        is_parted &= dot(contact.start, plane.normal) >= level
        is_other = scratch.members[i] >> INDEX_BITS != leaf
        if is_parted & is_other & ((contact.normal - plane.normal).length() > SAME_NORMAL):
            scratch.tests.push(_member(scratch, i))


@kernel
def _list_within_leaf(work: Narrowphase, scratch: Scratch, first: int, stop: int) -> None:
    """Those whose witness points lie under the primary's plane, or no farther over it than it is deep."""
    primary = _choose_primary(scratch, first, stop)
    plane, time = scratch.contacts[primary], scratch.leaf_pairs[primary].time
    level = dot(plane.start, plane.normal) + min(plane.gap, -SLOP)
    takes_all = is_deep(plane, work.collision.colliders[scratch.leaf_pairs[primary].a].inner_radius)
    for i in range(first, stop):
        index = _member(scratch, i)
        contact, pair = scratch.contacts[index], scratch.leaf_pairs[index]
        if index != primary and (takes_all or dot(contact.start, plane.normal) >= level):
            if (contact.normal - plane.normal).length() <= SAME_NORMAL and pair.time == time:
                pair.flags |= OCCLUDED
            else:
                scratch.tests.push(index)


@kernel
def _run_end(scratch: Scratch, first: int, shift: int) -> int:
    """Where the members of one group end, or with a shift of `INDEX_BITS` those of one leaf in it."""
    members, group, stop = scratch.members, scratch.contacts[_member(scratch, first)].group, first + 1
    while stop < len(members) and members[stop] >> shift == members[first] >> shift:
        if scratch.contacts[_member(scratch, stop)].group != group:
            break
        stop += 1
    return stop


@kernel
def _settle(scratch: Scratch, angle: float) -> None:
    """Take the primaries, and those that follow them, out of the members.

    A triangle also follows if its normal is within an angle of the primary's, or within its own tolerance.
    """
    members, kept, head = scratch.members, 0, 0
    for i in range(len(members)):
        index = _member(scratch, i)
        pair, contact = scratch.leaf_pairs[index], scratch.contacts[index]
        is_merged = _shares_manifold(scratch, index, contact.primary)
        change = (contact.normal - scratch.contacts[contact.primary].normal).length()
        if index == contact.primary:
            _give_manifold(scratch, index)
        elif pair.flags & OCCLUDED or (
            is_merged and change <= min(max(angle, contact.angle_tolerance), WIDE_ANGLE)
        ):
            _follow(scratch, index)
            # The triangles of another mesh than the primary's have a manifold together.
            if not is_merged and head and _shares_manifold(scratch, index, head - 1):
                contact.primary, is_merged = head - 1, True
            if is_merged and not pair.flags & ONE_POINT:
                scratch.merged.push(index)
            elif not is_merged:
                head = index + 1
                _give_manifold(scratch, index)
        else:
            members[kept], kept = members[i], kept + 1
    members.resize(kept)


@kernel
def _list_members(scratch: Scratch, group: int) -> None:
    """Sorted by the mover's leaves. A group's only contact has no need to be a member."""
    members, start, is_sorted = scratch.members, len(scratch.members), True
    for index in range(scratch.groups[group].first, scratch.groups[group].stop):
        pair = scratch.leaf_pairs[index]
        if pair.flags & NEAR and (pair.role != SOLID or pair.flags & CORE):
            _give_manifold(scratch, index)
        elif pair.flags & NEAR:
            scratch.contacts[index].group, key = group, pair.mover_leaf << INDEX_BITS | index
            is_sorted &= len(members) == start or members[len(members) - 1] < key
            members.push(key)
    if len(members) == start + 1:
        _give_manifold(scratch, _member(scratch, start))
        members.resize(start)
    if not is_sorted:
        sort_keys(members, scratch.spare_members, start, len(members), INDEX_BITS, LEAF_BITS)
    for i in range(start, len(members)):
        pair = scratch.leaf_pairs[_member(scratch, i)]
        put_mover_first(pair)
        if pair.flags & (CLOSED_FORM | HAS_NEIGHBORS | MISSES) == CLOSED_FORM | HAS_NEIGHBORS:
            scratch.tests.push(_member(scratch, i))


@kernel
def _occlude_across_leaves(work: Narrowphase, scratch: Scratch) -> None:
    """A compound's leaf that overhangs has only the other leaves' contacts to tell it where the floor is."""
    members, first = scratch.members, 0
    while first < len(members):
        stop = _run_end(scratch, first, 63)
        if (members[first] ^ members[stop - 1]) >> INDEX_BITS:
            _list_across_leaves(scratch, first, stop)
        first = stop
    find_occluded(work, scratch)
    for i in range(len(scratch.tests)):
        pair = scratch.leaf_pairs[scratch.tests[i]]
        if pair.flags & OCCLUDED:
            _follow(scratch, scratch.tests[i])
            pair.flags ^= OCCLUDED


@kernel
def remove_ghosts(work: Narrowphase, scratch: Scratch) -> None:
    for group in range(len(scratch.groups)):
        _list_members(scratch, group)
    take_listed_faces(work, scratch)
    _occlude_across_leaves(work, scratch)
    angle = MERGE_ANGLE
    while len(scratch.members):
        scratch.tests.resize(0)
        first = 0
        while first < len(scratch.members):
            stop = _run_end(scratch, first, INDEX_BITS)
            _list_within_leaf(work, scratch, first, stop)
            first = stop
        find_occluded(work, scratch)
        _settle(scratch, angle)
        angle = min(4 * angle, WIDE_ANGLE)
