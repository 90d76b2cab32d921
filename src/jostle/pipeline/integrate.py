"""Stage 5: from the motion over the substeps to new poses, eight bodies at a time."""

from jostle.constants import BODY_GRAIN
from jostle.native import (
    LANES,
    RETRY,
    double,
    eight_from,
    gather,
    into_lanes,
    kernel,
    parallel,
    scatter,
    single,
)
from jostle.pipeline.dynamics import turning
from jostle.pipeline.physics import Physics


def _integrate_eight(physics: Physics, first: int, stop: int) -> None:
    dynamics, dt, slots = physics.dynamics, physics.state.settings.dt, into_lanes(eight_from(first, stop))
    body, motion = gather(dynamics.bodies, slots), gather(dynamics.motions, slots)
    source, outcome = gather(physics.state.bodies, body.row), gather(dynamics.outcomes, slots)
    rotation = (turning(body, motion, single(dt)) * source.rotation).unit()
    # The body turns about its center of mass, which swings its origin around.
    swing = source.rotation.rotate(source.center_of_mass) - rotation.rotate(source.center_of_mass)
    outcome.position = source.position + double(motion.shift + swing).plus(double(body.velocity), dt)
    outcome.rotation, outcome.velocity = rotation, body.velocity + motion.velocity
    outcome.spin = body.spin + body.root.apply(motion.spin)
    scatter(outcome)


@kernel
def _integrate_range(physics: Physics, start: int, stop: int) -> None:
    for first in range(start, stop, LANES):
        _integrate_eight(physics, first + 1, stop + 1)


@kernel
def integrate(physics: Physics) -> int:
    if not physics.dynamics.outcomes.resize(len(physics.dynamics.bodies)):
        return RETRY
    parallel(physics.team, _integrate_range, physics, len(physics.dynamics.rows), BODY_GRAIN)
    return 0
