"""Stage 5: from the motion over the substeps to new poses, eight bodies at a time."""

from jostle.collision.collider import STATIC_TREE
from jostle.constants import BODY_GRAIN
from jostle.geometry.baked import BOX
from jostle.geometry.bounds import Bounds
from jostle.geometry.tree import Walk
from jostle.native import (
    LANES,
    RETRY,
    Vec3,
    address_of,
    double,
    eight_from,
    gather,
    into_lanes,
    kernel,
    lane_bits,
    local,
    parallel,
    scatter,
    single,
    trailing_zeros,
)
from jostle.pipeline.dynamics import Outcome, turning
from jostle.pipeline.physics import Physics

PITH = 0.25  # of a body's thickness: the radius of a ball at its middle, which never enters static geometry


def middle_of(physics: Physics, row: int, outcome: Outcome) -> tuple[Vec3, Vec3]:
    """Where the middle of a body's shape starts and ends the step."""
    source = physics.state.bodies[row]
    middle = source.geometry.middle * source.scale
    return source.position + source.rotation.rotate(middle), outcome.position + outcome.rotation.rotate(
        middle
    )


def _integrate_eight(physics: Physics, first: int, stop: int) -> int:
    """Gives a bit for each body that may have gone, or been pressed, halfway to its middle into something."""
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
    thickness = gather(physics.collision.colliders, body.row).thickness
    depth = gather(physics.narrowphase.stances, slots).depth
    travel = motion.shift.plus(body.velocity, single(dt)).length()
    return lane_bits((2 * (travel + depth) > thickness) & (thickness > 0))


@kernel
def _needs_guard(physics: Physics, slot: int) -> bool:
    """Whether a dynamic body's middle came near any static body but a plane, which has no far side."""
    colliders, tree = physics.collision.colliders, physics.collision.trees[STATIC_TREE].tree
    row, walk = physics.dynamics.bodies[slot].row, local(Walk)
    if not colliders[row].dynamic:
        return False
    start, end = middle_of(physics, row, physics.dynamics.outcomes[slot])
    path = Bounds(start, start).swept(end - start).padded(PITH * colliders[row].thickness).rounded_out()
    walk.begin(tree.roots[colliders[row].world])
    while walk.next(tree, path):
        if not (colliders[walk.item].kind == BOX and colliders[walk.item].geometry.is_ground):
            return True
    return False


@kernel
def _integrate_range(physics: Physics, start: int, stop: int) -> None:
    for first in range(start, stop, LANES):
        suspects = _integrate_eight(physics, first + 1, stop + 1) & (1 << min(stop - first, LANES)) - 1
        while suspects:
            slot, suspects = first + 1 + trailing_zeros(suspects), suspects & suspects - 1
            if _needs_guard(physics, slot) and physics.guard.ready():
                physics.guard.call(address_of(physics), slot)


@kernel
def integrate(physics: Physics) -> int:
    if not physics.dynamics.outcomes.resize(len(physics.dynamics.bodies)):
        return RETRY
    parallel(physics.team, _integrate_range, physics, len(physics.dynamics.rows), BODY_GRAIN)
    return RETRY if physics.guard.wanted and physics.guard.address == 0 else 0
