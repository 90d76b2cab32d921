"""The narrowphase stage: sort the pairs by kind, and give each kind to its kernel."""

from jostle.constants import PAIR_GRAIN
from jostle.native import LANES, RETRY, address_of, kernel, local_array, parallel, single
from jostle.pipeline.contact import GENERAL
from jostle.pipeline.narrowphase.work import RUN, Narrowphase, Queue, are_alike
from jostle.pipeline.physics import Physics


@kernel
def _take_stances(work: Narrowphase) -> bool:
    """Says whether any body stands on several others, with different normals."""
    is_any_mixed = False
    for slot in range(len(work.stances)):
        stance = work.stances[slot]
        stance.footing, stance.depth, stance.is_mixed = -1, 0.0, False
    for i in range(len(work.footings)):
        footing = work.footings[i]
        stance = work.stances[footing.slot]
        if stance.footing >= 0 and not are_alike(footing.up, work.footings[stance.footing].up):
            stance.is_mixed = is_any_mixed = True
        stance.footing, stance.depth = i, max(stance.depth, -footing.gap)
    return is_any_mixed


@kernel
def _collide_general(work: Narrowphase) -> bool:
    """False if it needs code or room."""
    if len(work.general):
        if not work.collide_general.ready():
            return False
        work.team.run(work.collide_general, work, len(work.general), PAIR_GRAIN // LANES)
    return work.manifolds.fits


@kernel
def _collide_runs(work: Narrowphase, start: int, stop: int) -> None:
    """A run of pairs at a time, so that its bodies stay in the cache from one kind to the next."""
    queues = local_array(Queue, GENERAL + 1)
    for first in range(start, stop, RUN):
        for kind in range(GENERAL + 1):
            queues[kind].count = 0
        for i in range(first, min(first + RUN, stop)):
            queues[work.pairs[i].queue].add(i)
        work.refer(queues[GENERAL])
        for kind in range(GENERAL):
            collide = work.collide_batched[kind]
            if queues[kind].count and collide.address:
                collide.call(address_of(work), address_of(queues[kind]))
            elif queues[kind].count:
                work.lacks_code = not collide.ready()


@kernel
def narrowphase(physics: Physics) -> int:
    work, settings = physics.narrowphase, physics.state.settings
    work.dt, work.margin, count = single(settings.dt), settings.contact_margin, len(work.pairs)
    fits = work.manifolds.resize(0) & work.manifolds.reserve(count) & work.general.reserve(count)
    fits &= work.footings.reserve(count) & work.stances.resize(len(physics.dynamics.bodies))
    work.general.resize(0)
    work.footings.resize(0)
    work.covers.resize(0)
    work.first_covers.resize(0)
    if not fits:
        return RETRY
    work.lacks_code = False
    parallel(physics.team, _collide_runs, work, count, PAIR_GRAIN)
    if work.lacks_code or not work.manifolds.fits:
        return RETRY
    if not _collide_general(work):
        return RETRY
    if _take_stances(work) and (work.smooth_seams.attempt(work) == RETRY or not _collide_general(work)):
        return RETRY
    return 0
