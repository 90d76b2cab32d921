"""Seats the colored edges in blocks of lanes, zone by zone and color by color."""

import functools

from jostle.native import (
    LANES,
    RETRY,
    gather,
    kernel,
    lane,
    lane_bits,
    lane_numbers,
    maximum,
    negate,
    select,
    trailing_zeros,
    where_needed,
    zero_record,
)
from jostle.pipeline.solver.contacts.block_sizes import (
    BALL_LENGTH,
    JOINT_LENGTH,
    ROLLING_LENGTH,
    contact_length,
)
from jostle.pipeline.solver.ends import Ends
from jostle.pipeline.solver.islands.loads import joint_share
from jostle.pipeline.solver.islands.spans import span_share
from jostle.pipeline.solver.joints.records import BALL, PATTERN_COUNT
from jostle.pipeline.solver.records import IN_CROWD, TWIST_LENGTH, Seat, Solver
from jostle.pipeline.solver.schedule.coloring import BUCKETS, CONTACT_BUCKETS, points_in


@kernel
def _count_buckets(solver: Solver) -> None:
    edges, buckets, count = solver.edges, solver.buckets, solver.color_count
    for i in range(len(buckets)):
        buckets[i] = 0
    for i in range(len(edges)):
        edge = edges[i]
        color = solver.vertices[maximum(edge.a, edge.b)].zone * count + solver.color_numbers[edge.bucket >> 4]
        edge.bucket = color * BUCKETS + (edge.bucket & BUCKETS - 1)
        buckets[edge.bucket] += 1


@kernel
def _count_off(solver: Solver) -> int:
    """Turn the buckets' counts into their first seats. Gives the number of blocks."""
    buckets, seat = solver.buckets, 0
    for index in range(len(solver.colors)):
        starts = solver.colors[index].starts
        starts[0] = seat // LANES
        for kind in range(CONTACT_BUCKETS + PATTERN_COUNT):
            bucket = index * BUCKETS + kind
            buckets[bucket], seat = seat, seat + buckets[bucket]
            if kind >= CONTACT_BUCKETS - 1:
                seat = seat + LANES - 1 & -LANES
                starts[kind - CONTACT_BUCKETS + 2] = seat // LANES
    return seat // LANES


def _assign(seat: Seat, a: int, b: int, item: int, blank_and_size: int) -> None:
    seat.a, seat.b, seat.item, seat.blank_and_size = a, b, item, blank_and_size


@kernel
def _seat_edges(solver: Solver, blank: int) -> int:
    """Gives the number of motions."""
    edges, buckets, seats = solver.edges, solver.buckets, solver.seats
    for i in range(len(edges)):
        edge = edges[i]
        a, b, bucket = edge.a, edge.b, edge.bucket
        place = buckets[bucket]
        _assign(seats[place], a, b, edge.item, blank << 3 | points_in(bucket))
        buckets[bucket], edge.bucket, blank = place + 1, place, blank + (a | b < 0)
    for index in range(len(solver.colors)):  # the rest of each last block does nothing
        for kind in range(CONTACT_BUCKETS - 1, CONTACT_BUCKETS + PATTERN_COUNT):
            first = buckets[index * BUCKETS + kind]
            if first & LANES - 1:
                for place in range(first, first + LANES - 1 & -LANES):
                    _assign(seats[place], -1, -1, seats[first - 1].item, blank << 3)
                blank += 1
    return blank


def _largest_size(solver: Solver, block: int) -> int:
    sizes = (solver.seats[block * LANES + i].blank_and_size & 7 for i in range(LANES))
    return functools.reduce(maximum, sizes)


@kernel
def _share_memory(solver: Solver) -> int:
    """Give each block only as much as it needs. Gives the sum."""
    total = TWIST_LENGTH
    for index in range(len(solver.colors)):
        starts = solver.colors[index].starts
        for i in range(starts[0], starts[1]):
            block, size = solver.blocks[i], _largest_size(solver, i)
            block.start, block.size = total + TWIST_LENGTH * (size > 1 or solver.rolling), size
            total += ROLLING_LENGTH if solver.rolling else contact_length(size)
        for i in range(starts[1], starts[PATTERN_COUNT + 1]):
            solver.blocks[i].start, solver.blocks[i].size = total, 0
            total += BALL_LENGTH if i < starts[BALL.index + 2] else JOINT_LENGTH
    return total


@kernel
def seat_all(solver: Solver) -> int:
    dynamics, colors = (solver.dynamics, solver.colors)
    if not colors.resize((len(solver.zones) - 1) * solver.color_count) & solver.buckets.resize(
        len(colors) * BUCKETS
    ):
        return RETRY
    _count_buckets(solver)
    if not solver.blocks.resize(_count_off(solver)) & solver.seats.resize(len(solver.blocks) * LANES):
        return RETRY
    motions = _seat_edges(solver, solver.next_blank)
    fits = dynamics.solver_bodies.resize(motions) & dynamics.previous_velocities.resize(motions)
    return 0 if fits & solver.memory.resize(_share_memory(solver)) else RETRY


def _read_seats(solver: Solver, block: int, ends: Ends) -> int:
    """Gives a bit for each lane with a blank motion."""
    seat = gather(solver.seats, lane_numbers() + block * LANES)
    ends.seat(seat.a, seat.b, seat.item, seat.blank_and_size & 7, seat.blank_and_size >> 3)

    def crowd_share() -> float:
        return select(gather(solver.marks, seat.item) & IN_CROWD != 0, 0.0, 1.0)

    def hub_share() -> float:
        return joint_share(
            maximum(*(gather(solver.loads, maximum(end, 0)).joints for end in (seat.a, seat.b)))
        )

    is_joint = solver.blocks[block].size == 0
    ends.share = where_needed(solver.has_overlaps & negate(is_joint), crowd_share, ends.share)
    ends.share = where_needed(solver.has_hubs & is_joint, hub_share, ends.share)
    slot = maximum(maximum(seat.a, seat.b), 0)
    ends.share = where_needed(
        solver.has_spans & is_joint, lambda: ends.share * span_share(solver, slot), ends.share
    )
    return lane_bits(seat.a | seat.b < 0)


def clear_motion(solver: Solver, index: int) -> None:
    zero_record(solver.dynamics.solver_bodies[index])
    zero_record(solver.dynamics.previous_velocities[index])


@kernel
def take_seats(solver: Solver, index: int) -> None:
    """Fill in the ends of a block."""
    ends = solver.ends(solver.blocks[index])
    blanks = _read_seats(solver, index, ends)
    while blanks:
        one = lane(ends, trailing_zeros(blanks))
        clear_motion(solver, maximum(one.motion_a, one.motion_b))
        blanks &= blanks - 1
