"""Step 4: the points of each listed trial, and of each patch the four that make its manifold."""

from typing import Annotated

from jostle.constants import FAR
from jostle.geometry.faceted import Rims
from jostle.geometry.overlap import Tally, overlap
from jostle.geometry.patch import Sample, Spot, choose, read, write
from jostle.native import (
    LANES,
    ZERO,
    Array,
    Lanes,
    Record,
    Vec3,
    copy_record,
    dot,
    eight_from,
    gather,
    into_lanes,
    kernel,
    lane_numbers,
    largest_lane,
    local,
    maximum,
    minimum,
    scatter,
    select,
    single,
)
from jostle.pipeline.contact import MAX_POINTS, SOLID
from jostle.pipeline.narrowphase.faceted.bench import PAIR_SPOTS, TRIALS, Bench, Gathering


class Spots(Record):
    """Of eight patches."""

    all: Annotated[Array[Lanes[Spot]], PAIR_SPOTS]
    ring: Annotated[Array[Lanes[Spot]], MAX_POINTS]


def _begin(bench: Bench, first: int, tally: Tally) -> int:
    """Gives the trials. The face that is more square to the sight cuts the other one."""
    trials = into_lanes(bench.listed[i] for i in eight_from(first, bench.listed_count))
    trial = gather(bench.trials, trials)
    own, others = (abs(dot(gather(bench.facets, side + trials).normal, trial.sight)) for side in (TRIALS, 0))
    tally.ends, tally.limit, tally.lowest, tally.a_cuts = trial.first_spot, trial.limit, FAR, own > others
    tally.sight, tally.normal = trial.sight, gather(bench.patches, trial.patch).normal
    tally.radius = gather(bench.shapes, TRIALS + trial.meeting).radius
    tally.radii = tally.radius + gather(bench.shapes, trials).radius
    return trials


def _finish(bench: Bench, trials: int, tally: Tally) -> None:
    trial = gather(bench.trials, trials)
    tally.add(bench.spots, trial.point, trial.gap, tally.lowest > trial.enough)
    trial.end_spot = tally.ends
    scatter(trial)


@kernel
def _clip(bench: Bench, first: int) -> None:
    """Eight listed trials."""
    tally, cutter, cut = local(Tally), local(Rims), local(Rims)
    trials = _begin(bench, first, tally)
    for side in range(2):
        rims = cut if side else cutter
        rims.fill(bench.shapes, bench.facets, trials + select(tally.a_cuts != side, TRIALS, 0))
    overlap(cutter, cut, bench.spots, tally)
    _finish(bench, trials, tally)


@kernel
def _join(bench: Bench, patch: Gathering) -> None:
    """Close up the points of a patch's trials. The first has at least one."""
    opener = bench.trials[bench.listed[patch.first]]
    patch.first_spot, last = opener.first_spot, opener.end_spot - 1
    for listed in range(patch.first + 1, patch.first + patch.count):
        trial = bench.trials[bench.listed[listed]]
        for i in range(trial.first_spot, trial.end_spot):
            last += 1
            copy_record(bench.spots[last], bench.spots[i])
    patch.last_spot = max(last, patch.first_spot)


def _runs(bench: Bench, patches: int) -> tuple[int, int, Vec3, bool]:
    patch = gather(bench.patches, patches)
    return patch.first_spot, patch.last_spot, patch.normal, patch.is_uneven != 0


def _spot(bench: Bench, places: int) -> Sample:
    return read(gather(bench.spots, places))


def _write(bench: Bench, patches: int, ring: Array[Spot], count: int) -> None:
    work, patch = bench.work, gather(bench.patches, patches)
    meeting, manifold = gather(bench.meetings, patch.meeting), gather(work.manifolds, patch.manifold)
    mover, target = (gather(work.collision.colliders, rows) for rows in (meeting.mover, meeting.target))
    swapped = meeting.mover > meeting.target
    first = ring[0].point
    origin = target.axes.apply(first)
    arms = origin - mover.center, origin + single(mover.position - target.position) - target.center
    manifold.a, manifold.b = minimum(meeting.mover, meeting.target), maximum(meeting.mover, meeting.target)
    manifold.part_a, manifold.part_b = select(swapped, (patch.part, 0), (0, patch.part))
    manifold.arm_a, manifold.arm_b = select(swapped, arms[::-1], arms)
    manifold.normal = target.axes.apply(patch.normal) * select(swapped, -1.0, 1.0)
    for i in range(MAX_POINTS):
        used = select(i < count, (target.axes.apply(ring[i].point - first), ring[i].gap), (ZERO, 0.0))
        manifold.points[i].offset, manifold.points[i].gap = used
    manifold.describe(mover, target, mover.material, target.material)
    manifold.surface_velocity *= select(swapped, -1.0, 1.0)
    manifold.count, manifold.role = count, SOLID
    scatter(manifold)


@kernel
def _reduce(bench: Bench, first: int) -> None:
    """Eight patches."""
    for i in range(first, min(first + LANES, bench.patch_count)):
        _join(bench, bench.patches[i])
    patches, spots = minimum(first + lane_numbers(), bench.patch_count - 1), local(Spots)
    start, last, normal, is_uneven = _runs(bench, patches)
    count = largest_lane(last - start) + 1
    for i in range(count):
        write(spots.all[i], _spot(bench, minimum(start + i, last)))
    _write(bench, patches, spots.ring, choose(spots.all, count, normal, is_uneven, spots.ring, MAX_POINTS))


@kernel
def write_manifolds(bench: Bench) -> None:
    """Of all the patches, which then leave the bench."""
    for first in range(0, bench.listed_count, LANES):
        _clip(bench, first)
    for first in range(0, bench.patch_count, LANES):
        _reduce(bench, first)
    bench.listed_count = bench.patch_count = bench.spot_count = 0
