"""Step 3: the deepest trial of a pair opens a patch, whose plane hides the triangles under it; and so on."""

from jostle.constants import FACE_COSINE, FAR, SLOP
from jostle.geometry.convex import farthest_vertex
from jostle.geometry.faceted import Faceted
from jostle.native import Vec3, dot, kernel, prefetch, select, sign, trailing_zeros
from jostle.pipeline.narrowphase.faceted.bench import PAIR_SPOTS, TRIALS, Bench, Gathering, Meeting, Trial
from jostle.pipeline.narrowphase.surfaces import LEVEL, is_ramp


def _lowest(triangle: Faceted, normal: Vec3) -> float:
    return triangle.corners.project(normal).smallest()


def _list(bench: Bench, index: int, sight: Vec3) -> None:
    """Have a trial give points to the latest patch."""
    trial = bench.trials[index]
    trial.sight, trial.patch, trial.first_spot = sight, bench.patch_count - 1, bench.spot_count
    # Two points for each edge at most, the nearest point, and a place for those that are not kept.
    bench.spot_count += 2 * (bench.facets[index].count + bench.facets[TRIALS + index].count) + 2
    bench.listed[bench.listed_count] = index
    bench.listed_count += 1
    bench.patches[bench.patch_count - 1].count += 1


@kernel
def _eased(bench: Bench, earliest: int, trial: Trial, triangle: Faceted) -> Vec3:
    """A triangle that rises from an earlier patch's plane, and is only touched there, acts with its face."""
    on_triangle = trial.point.plus(trial.normal, trial.gap + bench.shapes[TRIALS + trial.meeting].radius)
    for index in range(earliest, bench.patch_count):
        floor = bench.patches[index]
        face = triangle.axes.z * sign(dot(triangle.axes.z, floor.normal))
        if is_ramp(face, trial.normal, floor.normal, floor.level - dot(on_triangle, floor.normal)):
            return face
    return trial.normal


@kernel
def _open(bench: Bench, index: int, normal: Vec3) -> Gathering:
    trial, patch = bench.trials[index], bench.patches[bench.patch_count]
    patch.normal, patch.first, patch.count, patch.is_uneven = normal, bench.listed_count, 0, 0
    patch.meeting, patch.part = trial.meeting, trial.part
    bench.patch_count += 1
    _list(bench, index, trial.normal)
    return patch


@kernel
def _absorb(bench: Bench, patch: Gathering, index: int, limit: float) -> bool:
    """A hidden triangle may add points along the patch's normal. False if that needs a doubtful depth."""
    trial, normal = bench.trials[index], patch.normal
    if trial.gap > limit:
        return True
    is_level = abs(dot(bench.shapes[index].axes.z, normal)) > LEVEL
    is_rail = not is_level and dot(trial.normal, normal) > FACE_COSINE  # its nearest point may be all it has
    patch.is_uneven |= not is_level
    trial.limit, trial.enough = limit, select(is_rail, limit, FAR)
    mover = TRIALS + trial.meeting
    mold, along = bench.shapes[mover].mold, bench.shapes[mover].axes.project(normal)
    bench.facets[TRIALS + index].find(bench.shapes, mover, farthest_vertex(mold, along), along)
    _list(bench, index, normal)
    return not (is_rail and trial.is_doubtful and trial.gap <= 0)


@kernel
def _gather(bench: Bench, meeting: Meeting) -> bool:
    """False if a trial that is in doubt would have to give a normal."""
    first, earliest, waiting = meeting.first, bench.patch_count, 0
    for i in range(meeting.count):
        waiting |= (bench.trials[first + i].gap < FAR) << i
    while waiting:
        deepest, lowest, others = trailing_zeros(waiting), FAR, waiting
        while others:
            i, others = trailing_zeros(others), others & others - 1
            gap = bench.trials[first + i].gap + bench.trials[first + i].is_doubtful * (SLOP / 100)
            deepest, lowest = select(gap < lowest, (i, gap), (deepest, lowest))
        trial, piece = bench.trials[first + deepest], bench.shapes[first + deepest]
        if trial.is_doubtful:
            return False
        patch = _open(bench, first + deepest, _eased(bench, earliest, trial, piece))
        others = waiting = waiting ^ 1 << deepest
        patch.level = _lowest(piece, patch.normal)
        while others:
            i, others = trailing_zeros(others), others & others - 1
            if _lowest(bench.shapes[first + i], patch.normal) >= patch.level - SLOP:
                waiting ^= 1 << i
                if not _absorb(bench, patch, first + i, trial.limit):
                    return False
    return True


@kernel
def order(bench: Bench, meeting: Meeting) -> bool:
    """Make a pair's patches, and give each a manifold. False if the pair is left to the general path."""
    work, earliest, listed = bench.work, bench.patch_count, bench.listed_count
    spots, pair = bench.spot_count, work.pairs[work.general[meeting.place]]
    is_settled = _gather(bench, meeting) and bench.spot_count - spots <= PAIR_SPOTS
    count = bench.patch_count - earliest
    if not (is_settled and work.make_run(pair, count)):
        bench.patch_count, bench.listed_count, bench.spot_count = earliest, listed, spots
        return is_settled
    first = pair.first
    for i in range(count):
        bench.patches[earliest + i].manifold = first + i
        prefetch(work.manifolds[first + i], 3)
    return True
