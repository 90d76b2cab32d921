"""The narrowphase stage, which turns pairs of bodies into manifolds.

A *leaf* is one convex piece of a body: its whole shape, a part of a compound, or a triangle. Of two bodies,
the *mover* is the only dynamic one, or else the smaller, and the other is the *target*. A *group* is the leaf
pairs whose contacts must be judged together, such as a box with all the triangles under it. A *block* is as
many leaf pairs as there are lanes.

Each thread takes its pairs through four steps, a batch of leaf pairs at a time:

1. It lists the leaf pairs to measure: see `reuse`, `pair_queues`, and for meshes and compounds `midphase`.
2. It measures each, and again later in the step if it may hit: see `closed_forms`, `convex_pairs` and
   `time_of_impact`.
3. It replaces the normals of ghost contacts within each group: see `ghosts`.
4. It finds the points that are still missing, and writes the manifolds: see `clip_contacts` and `manifolds`.

At the end, `one_way` disables the manifolds that a one-way body lets through.
"""

from typing import Any

from jostle.collision.fingerprints import bits_in, hash_words
from jostle.constants import GROUP_GRAIN, LEAF_PAIR_BATCH, MAX_ADVANCES, PAIR_GRAIN
from jostle.native import (
    LANES,
    RETRY,
    Array,
    LazyKernel,
    address_of,
    claim_lock,
    kernel,
    local,
    parallel,
    zero_record,
)
from jostle.native.runtime.records import CACHE_LINE
from jostle.pipeline.data.manifolds import HAS_LATER, Pair
from jostle.pipeline.narrowphase.clip_contacts import CLIP_ROWS
from jostle.pipeline.narrowphase.manifolds import collect_manifolds
from jostle.pipeline.narrowphase.one_way import filter_one_way, may_pass
from jostle.pipeline.narrowphase.pair_queues import list_pairs
from jostle.pipeline.narrowphase.records import (
    CONVEX_PAIRS,
    GROUPS,
    QUEUES,
    TRIANGLE_PAIRS,
    Narrowphase,
    Scratch,
)
from jostle.pipeline.narrowphase.reuse import reuse_manifolds


@kernel
def _joins_group(work: Narrowphase, pair: Pair) -> bool:
    """Says whether a pair is with firm ground. What a body is passing through must hide no other contact."""
    return pair.fixed != 0 and not (work.collision.has_one_way and may_pass(work, pair))


@kernel
def _link_pairs(work: Narrowphase) -> None:
    """Links a dynamic body's pairs with immovable ones into one group, so that it feels no seams."""
    pairs = work.pairs
    for index in range(len(pairs)):
        pair = pairs[index]
        pair.count, pair.drift = 0, 0.0
        if _joins_group(work, pair):
            row = pair.movable_row
            last, work.last_pairs[row] = work.last_pairs[row], index
            if 0 <= last < index and pairs[last].movable_row == row and _joins_group(work, pairs[last]):
                pair.earlier = last
                pairs[last].fixed |= HAS_LATER


def _assign_memory(scratch: Scratch, address: int, capacity: int) -> int:
    """Gives the scratch's arrays their memory from an address on, and returns the end of it."""
    arrays: list[Array[Any]] = [scratch.queues[kind].items for kind in range(QUEUES)]
    arrays += scratch.unmeasured, scratch.leaf_pairs, scratch.contacts
    arrays += scratch.triangles, scratch.cores, scratch.groups, scratch.mesh_hits, scratch.spare_hits
    arrays += scratch.primaries, scratch.merged, scratch.members, scratch.spare_members, scratch.tests
    for array in arrays:
        address = array.borrow(address, capacity)
    address = scratch.points.borrow(address, CLIP_ROWS + capacity)
    return scratch.merged_points.borrow(address, LANES * (CLIP_ROWS + capacity))


def _lines_for(capacity: int) -> int:
    """Returns how many cache lines a scratch of this capacity needs."""
    return _assign_memory(local(Scratch), 0, capacity) // CACHE_LINE


@kernel
def _call(lazy_kernel: LazyKernel, work: Narrowphase, scratch: Scratch) -> None:
    """Calls a kernel that is compiled on first use. If it is not yet, the stage fails and is run again."""
    if lazy_kernel.address and not scratch.has_failed:
        lazy_kernel.call(address_of(work), address_of(scratch))
    elif not lazy_kernel.address:
        scratch.has_failed = not lazy_kernel.ready()


@kernel
def _collide_batch(work: Narrowphase, scratch: Scratch) -> None:
    """Takes the listed leaf pairs through steps 2 to 4."""
    for kind in range(GROUPS):
        scratch.leaf_pair_count += len(scratch.queues[kind].items)
    for kind in range(CONVEX_PAIRS):
        for _ in range(MAX_ADVANCES):
            if len(scratch.queues[kind].items) == 0 or scratch.has_failed:
                break
            _call(work.closed_forms[kind], work, scratch)
    if len(scratch.queues[CONVEX_PAIRS].items) + len(scratch.queues[TRIANGLE_PAIRS].items):
        _call(work.collide_convex, work, scratch)
    if len(scratch.groups):
        _call(work.remove_ghosts, work, scratch)
    if len(scratch.primaries):
        _call(work.clip_primaries, work, scratch)
    if not scratch.has_failed:
        collect_manifolds(work, scratch)


@kernel
def _collide_range(work: Narrowphase, start: int, stop: int) -> None:
    """Claims a share of the scratch memory, and takes a range of pairs through it in batches."""
    scratch, slot = local(Scratch), claim_lock(work.slots, start * len(work.slots) // max(len(work.pairs), 1))
    address = address_of(work.memory[slot * _lines_for(work.capacity)])
    scratch.next_manifold = scratch.claim_end = 0
    scratch.leaf_pair_count = scratch.exact_count = scratch.reused_count = 0
    scratch.has_failed = False
    groups, waiting = scratch.queues[GROUPS].items, 0
    while (start < stop or waiting) and not scratch.has_failed:
        _assign_memory(scratch, address, work.capacity)
        groups.resize(waiting)
        if not waiting:
            reuse_manifolds(work, scratch, start, min(start + LEAF_PAIR_BATCH, stop))
            list_pairs(work, scratch)
            start += LEAF_PAIR_BATCH
        if len(groups):
            _call(work.midphase, work, scratch)
        if scratch.leaf_pairs.fits & scratch.cores.fits:
            _collide_batch(work, scratch)
        else:
            work.is_too_small = scratch.has_failed = True
        waiting = len(groups)
    work.slots[slot].leaf_pairs += scratch.leaf_pair_count
    work.slots[slot].exact_count += scratch.exact_count
    work.slots[slot].reused_count += scratch.reused_count
    if scratch.has_failed:
        work.has_failed = True
    work.slots[slot].set(0)


@kernel
def _make_room(work: Narrowphase) -> bool:
    """Sizes the stage's arrays, and says whether they all have the room."""
    count = len(work.contacts.pairs)
    work.capacity = max(work.capacity, min(count, 2 * LEAF_PAIR_BATCH) + 2 * LANES)
    fits = (
        work.manifolds.resize(0)
        & work.manifolds.reserve(count + 1)
        & work.slots.resize(work.thread_pool.threads)
    )
    fits &= work.memory.resize(len(work.slots) * _lines_for(work.capacity))
    fits &= work.last_pairs.resize(len(work.collision.colliders))
    return fits & work.contacts.is_pressed.resize(len(work.dynamics.bodies))


@kernel
def _add_up_counts(work: Narrowphase) -> None:
    """Adds up the threads' counts for `world.stats`. A reused manifold counts as a leaf pair in lanes."""
    contacts = work.contacts
    contacts.leaf_pairs = contacts.leaf_pairs_in_lanes = contacts.reused = 0
    for i in range(len(work.slots)):
        slot = work.slots[i]
        contacts.leaf_pairs += slot.leaf_pairs + slot.reused_count
        contacts.leaf_pairs_in_lanes += slot.leaf_pairs + slot.reused_count - slot.exact_count
        contacts.reused += slot.reused_count


@kernel
def narrowphase(work: Narrowphase) -> int:
    """Finds the manifolds of all pairs. Returns `RETRY` if Python must grow an array or compile a kernel."""
    work.dt = work.dynamics.dt
    settings = work.state.settings
    work.contacts.settings_fingerprint = hash_words(0, bits_in((settings.dt, settings.contact_margin)))
    while _make_room(work):
        for slot in range(len(work.slots)):
            zero_record(work.slots[slot])
        for slot in range(len(work.contacts.is_pressed)):
            work.contacts.is_pressed[slot] = False
        work.is_too_small = work.has_failed = False
        _link_pairs(work)
        grain = GROUP_GRAIN if work.collision.has_pieces else PAIR_GRAIN
        parallel(work.thread_pool, _collide_range, work, len(work.pairs), grain)
        if not work.is_too_small:
            _add_up_counts(work)
            if work.collision.has_one_way and not work.has_failed:
                filter_one_way(work)
            return RETRY if work.has_failed else 0
        work.capacity *= 2
    return RETRY
