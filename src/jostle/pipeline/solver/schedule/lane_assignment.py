"""Gives each colored edge a lane in a block, by a counting sort on its partition, color and bucket."""

from jostle.native import (
    LANES,
    RETRY,
    bit_count,
    gather,
    kernel,
    lane,
    lane_bits,
    lane_numbers,
    load_lanes,
    maximum,
    negate,
    select,
    trailing_zeros,
    where_needed,
    zero_record,
)
from jostle.pipeline.solver.body_pair import BodyIndices
from jostle.pipeline.solver.contacts.records import TWIST_LENGTH
from jostle.pipeline.solver.islands.demands import joint_share
from jostle.pipeline.solver.islands.records import IN_CROWD
from jostle.pipeline.solver.islands.spans import span_share
from jostle.pipeline.solver.joints.records import BALL, PATTERN_COUNT
from jostle.pipeline.solver.records import Solver
from jostle.pipeline.solver.schedule.block_sizes import (
    BALL_LENGTH,
    JOINT_LENGTH,
    ROLLING_LENGTH,
    contact_length,
)
from jostle.pipeline.solver.schedule.coloring import BUCKETS, CONTACT_BUCKETS, color_of, kind_of, points_in


@kernel
def _count_buckets(solver: Solver) -> None:
    """Put each edge's partition into its bucket, and count the edges of each bucket."""
    edges, buckets, count = solver.edges, solver.buckets, solver.color_count
    for i in range(len(buckets)):
        buckets[i] = 0
    for i in range(len(edges)):
        edge = edges[i]
        partition = solver.vertices[maximum(edge.a, edge.b)].partition
        color = partition * count + solver.color_numbers[color_of(edge.bucket)]
        edge.bucket = color * BUCKETS + kind_of(edge.bucket)
        buckets[edge.bucket] += 1


@kernel
def _place_buckets(solver: Solver) -> int:
    """Turn the buckets' counts into their first lanes. Gives the number of blocks."""
    buckets, next_lane = solver.buckets, 0
    for index in range(len(solver.colors)):
        starts = solver.colors[index].starts
        starts[0] = next_lane // LANES
        for kind in range(CONTACT_BUCKETS + PATTERN_COUNT):
            bucket = index * BUCKETS + kind
            buckets[bucket], next_lane = next_lane, next_lane + buckets[bucket]
            if kind >= CONTACT_BUCKETS - 1:
                next_lane = next_lane + LANES - 1 & -LANES
                starts[kind - CONTACT_BUCKETS + 2] = next_lane // LANES
    return next_lane // LANES


@kernel
def _assign_edges(solver: Solver, dummy: int) -> int:
    """Put each edge in its lane, and hand out the dummies. Gives the number of solver bodies."""
    edges, buckets, assignments = solver.edges, solver.buckets, solver.assignments
    for i in range(len(edges)):
        edge = edges[i]
        next_lane = buckets[edge.bucket]
        assignments[next_lane], buckets[edge.bucket] = i, next_lane + 1
        edge.dummy, dummy = dummy, dummy + (edge.a | edge.b < 0)
    for index in range(len(solver.colors)):
        for kind in range(CONTACT_BUCKETS - 1, CONTACT_BUCKETS + PATTERN_COUNT):
            first = buckets[index * BUCKETS + kind]
            if first & LANES - 1:  # The spare lanes hold no edge, and share a dummy.
                for next_lane in range(first, first + LANES - 1 & -LANES):
                    assignments[next_lane] = ~dummy
                dummy += 1
    return dummy


@kernel
def _largest_size(solver: Solver, block: int) -> int:
    """The most points that a block's manifolds have. Sizes first fall and then rise, so its ends tell."""
    used = bit_count(lane_bits(load_lanes(solver.assignments, block * LANES) >= 0))
    first, last = solver.assignments[block * LANES], solver.assignments[block * LANES + used - 1]
    return max(points_in(solver.edges[first].bucket), points_in(solver.edges[last].bucket))


@kernel
def _allot_blocks(solver: Solver, first: int, stop: int) -> int:
    """Give each block of some partitions only as much memory as it needs. Gives the sum."""
    total = TWIST_LENGTH
    for index in range(first * solver.color_count, stop * solver.color_count):
        starts = solver.colors[index].starts
        for i in range(starts[0], starts[1]):
            block, size = solver.blocks[i], _largest_size(solver, i)
            block.start = total + TWIST_LENGTH * (size > 1 or solver.has_rolling)
            block.size = size
            total += ROLLING_LENGTH if solver.has_rolling else contact_length(size)
        for i in range(starts[1], starts[PATTERN_COUNT + 1]):
            solver.blocks[i].start, solver.blocks[i].size = total, 0
            total += BALL_LENGTH if i < starts[BALL.index + 2] else JOINT_LENGTH
    return total


@kernel
def _allot_memory(solver: Solver) -> bool:
    """Make room for the blocks, and say whether there is enough.

    A thread solves one separate partition after another in the same memory, which so stays in its cache.
    """
    first, count = solver.shared_partitions, len(solver.partitions) - 1
    solver.partition_length = 0
    for partition in range(first, count):
        solver.partition_length = max(
            solver.partition_length, _allot_blocks(solver, partition, partition + 1)
        )
    threads = min(solver.thread_pool.threads, count - first)
    fits = solver.memory.resize(max(_allot_blocks(solver, 0, first), threads * solver.partition_length))
    fits &= solver.memory_locks.resize(threads)
    for i in range(threads if fits else 0):
        solver.memory_locks[i].value = 0
    return fits


@kernel
def assign_lanes(solver: Solver) -> int:
    """Make the blocks, and the room for them and for the solver bodies."""
    dynamics, colors = solver.dynamics, solver.colors
    color_count = (len(solver.partitions) - 1) * solver.color_count
    if not colors.resize(color_count) & solver.buckets.resize(color_count * BUCKETS):
        return RETRY
    _count_buckets(solver)
    block_count = _place_buckets(solver)
    if not solver.blocks.resize(block_count) & solver.assignments.resize(block_count * LANES):
        return RETRY
    body_count = _assign_edges(solver, len(dynamics.bodies))
    fits = dynamics.solver_bodies.resize(body_count) & dynamics.previous_velocities.resize(body_count)
    return 0 if fits & _allot_memory(solver) else RETRY


def _read_assignments(solver: Solver, block: int, indices: BodyIndices) -> int:
    """Fill in a block's body indices and stiffness shares. Gives a bit for each lane with a dummy."""
    assigned = load_lanes(solver.assignments, block * LANES)
    is_spare = assigned < 0
    edge = gather(solver.edges, select(is_spare, solver.assignments[block * LANES], assigned))
    a, b, dummy = select(is_spare, (-1, -1, ~assigned), (edge.a, edge.b, edge.dummy))
    indices.assign(a, b, dummy)
    indices.item, indices.source = edge.item, edge.source
    indices.record, indices.size = select(
        is_spare, (solver.impulses.solid_manifolds, 0), (edge.record, points_in(edge.bucket))
    )

    def hub_share() -> float:
        """The joints on a body that has many share their stiffness."""
        return joint_share(maximum(*(gather(solver.loads, maximum(vertex, 0)).joints for vertex in (a, b))))

    is_joint = solver.blocks[block].size == 0
    # A contact in a crowd gets no speed with which to push its bodies apart.
    share = select(negate(is_joint) & (edge.marks & IN_CROWD != 0), 0.0, 1.0)
    share = where_needed(solver.has_hubs & is_joint, hub_share, share)
    indices.stiffness_share = where_needed(
        solver.has_spans & is_joint, lambda: share * span_share(solver, maximum(maximum(a, b), 0)), share
    )
    return lane_bits((a | b < 0) & negate(is_spare & (lane_numbers() < LANES - 1)))


def clear_solver_body(solver: Solver, index: int) -> None:
    """Make a solver body one that nothing has acted on."""
    zero_record(solver.dynamics.solver_bodies[index])
    zero_record(solver.dynamics.previous_velocities[index])


@kernel
def fill_indices(solver: Solver, index: int) -> None:
    """Fill in a block's body indices, and clear its dummies."""
    indices = solver.indices(solver.blocks[index])
    dummies = _read_assignments(solver, index, indices)
    while dummies:
        one = lane(indices, trailing_zeros(dummies))
        clear_solver_body(solver, maximum(one.solver_body_a, one.solver_body_b))
        dummies &= dummies - 1
