"""The narrowphase stage: sort the pairs by kind, and give each kind to its kernel."""

from jostle.constants import PAIR_GRAIN
from jostle.native import LANES, RETRY, kernel, single
from jostle.pipeline.contact import GENERAL
from jostle.pipeline.physics import Physics


@kernel
def narrowphase(physics: Physics) -> int:
    work, settings = physics.narrowphase, physics.state.settings
    work.dt, work.margin, count = single(settings.dt), settings.contact_margin, len(work.pairs)
    fits = work.manifolds.resize(count) & work.general.reserve(count)
    for kind in range(GENERAL):
        fits &= work.queues[kind].pairs.reserve(count)
        work.queues[kind].pairs.resize(0)
    work.general.resize(0)
    if not fits:
        return RETRY
    for i in range(count):
        pair = work.pairs[i]
        pair.first, pair.count = i, 1
        (work.general if pair.queue == GENERAL else work.queues[min(pair.queue, GENERAL - 1)].pairs).append(i)

    for kind in range(GENERAL):
        queue = work.queues[kind]
        if len(queue.pairs):
            if not queue.collide.ready():
                return RETRY
            physics.team.run(queue.collide, work, len(queue.pairs), PAIR_GRAIN)
    if len(work.general):
        if not work.collide_general.ready():
            return RETRY
        physics.team.run(work.collide_general, work, len(work.general), PAIR_GRAIN // LANES)
    return 0 if work.manifolds.fits else RETRY
