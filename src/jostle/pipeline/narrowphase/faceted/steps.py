"""Takes a list of pairs through the steps."""

from jostle.constants import MAX_LANE_TRIANGLES
from jostle.geometry.baked import GEOMETRY_LINES
from jostle.geometry.convex import fetch_corners
from jostle.native import LANES, Array, kernel, local, prefetch, select
from jostle.pipeline.narrowphase.encounter import can_push, goes_second
from jostle.pipeline.narrowphase.faceted.bench import PAIR_SPOTS, SPOTS, TRIALS, Bench
from jostle.pipeline.narrowphase.faceted.listing import list_pair
from jostle.pipeline.narrowphase.faceted.measuring import measure
from jostle.pipeline.narrowphase.faceted.ordering import order
from jostle.pipeline.narrowphase.faceted.writing import write_manifolds
from jostle.pipeline.narrowphase.work import Narrowphase


def _fetch_ahead(work: Narrowphase, soon: int, later: int) -> None:
    for row in "a", "b":
        first, second = (
            work.collision.colliders[getattr(work.pairs[work.general[i]], row)] for i in (soon, later)
        )
        fetch_corners(first.geometry)
        prefetch(second.geometry, GEOMETRY_LINES)


@kernel
def collide_faceted(work: Narrowphase, places: Array[int], count: int, rest: Array[int]) -> int:
    """Find the manifolds of some pairs in `work.general`. Lists those that it leaves, and says how many."""
    bench, done, left = local(Bench), 0, 0
    bench.work = work
    bench.listed_count = bench.patch_count = bench.spot_count = 0
    while done < count:
        bench.meeting_count = bench.trial_count = 0
        while done < count and bench.trial_count <= TRIALS - MAX_LANE_TRIANGLES:
            _fetch_ahead(work, places[min(done + 1, count - 1)], places[min(done + 3, count - 1)])
            pair = work.pairs[work.general[places[done]]]
            a, b = work.collision.colliders[pair.a], work.collision.colliders[pair.b]
            mover, target = select(goes_second(a, b), (pair.b, pair.a), (pair.a, pair.b))
            rest[left] = places[done]
            left += not (can_push(a, b) and list_pair(bench, places[done], mover, target))
            done += 1
        for first in range(0, bench.trial_count, LANES):
            measure(bench, first)
        for i in range(bench.meeting_count):
            if not order(bench, bench.meetings[i]):
                rest[left] = bench.meetings[i].place
                left += 1
            if i + 1 == bench.meeting_count or bench.spot_count > SPOTS - PAIR_SPOTS:
                write_manifolds(bench)
    return left
