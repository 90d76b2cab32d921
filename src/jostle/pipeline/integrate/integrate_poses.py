"""Stage 5: from the motion over the substeps to new poses, a block of bodies at a time."""

from typing import Annotated

from jostle.collision.collider import SENSOR, STATIC_TREE
from jostle.constants import BODY_GRAIN, CORE_SHARE, INTEGRATION_BATCH, LIST_GRAIN
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.bvh.tree import OverlapTraversal
from jostle.geometry.cooking.records import BOX, COMPOUND
from jostle.math import ZERO, Quat, Vec3, dot
from jostle.native import (
    LANES,
    RETRY,
    Array,
    Record,
    address_of,
    any_lane,
    block_from,
    copy_record,
    double,
    gather,
    gather_block,
    in_lanes,
    kernel,
    lane_bits,
    lane_numbers,
    local,
    negate,
    parallel,
    prefetch,
    prefetch_block,
    scatter,
    select,
    single,
    store_compressed,
    used_lanes,
)
from jostle.pipeline.data.bodies import EndState, SolverBody, StepBody
from jostle.pipeline.data.movers import mover_of
from jostle.pipeline.integrate.displacements import hold_static_still, measure_displacements
from jostle.pipeline.integrate.records import Integrator
from jostle.pipeline.integrate.tumbling import tumble, tumbles
from jostle.pipeline.integrate.wobble import wobble
from jostle.state.schema.tables import substeps_of


class SlotList(Record):
    """Those of a batch of bodies that need more work, listed so that they fill the lanes."""

    slots: Annotated[Array[int], INTEGRATION_BATCH + LANES]
    count: int

    def add(self, first: int, lanes: int) -> None:
        """Add a mask of the lanes of the block that begins at a slot."""
        self.count = store_compressed(self.slots, self.count, in_lanes(lanes), lane_numbers() + first)


def start_and_end_of(integrator: Integrator, row: int, end_state: EndState, point: Vec3) -> tuple[Vec3, Vec3]:
    """Where a point of a body's shape starts and ends the step."""
    source = integrator.state.bodies[row]
    point *= source.scale
    start, end = (pose.position + pose.rotation.rotate(point) for pose in (source, end_state))
    return start, end


def _turn_and_spin(body: StepBody, solver_body: SolverBody, dt: float, substeps: int) -> tuple[Quat, Vec3]:
    """A body's rotation over the step, and its angular velocity at the end."""
    root = body.inverse_inertia_root
    spin = body.angular_velocity
    is_solved = body.solves_gyroscopic
    gyroscopic = root.apply(body.gyroscopic)
    # This is what the gyroscopic change adds to the rotation, if the substeps apply it.
    lag = gyroscopic * (dt * (substeps + 1) / (2 * substeps))
    turn = root.apply(solver_body.delta_rotation).plus(body.turn_rate, dt) + select(is_solved, ZERO, lag)
    change = root.apply(solver_body.angular_velocity) + select(is_solved, ZERO, gyroscopic)
    free_turn, is_free = lag.plus(body.turn_rate, dt), negate(body.is_jointed)
    impulse = change - gyroscopic
    is_blow = negate(is_solved) | (dot(impulse, impulse) > 4 * dot(gyroscopic, gyroscopic))
    turn, end_spin = wobble(root, spin, impulse, free_turn, turn, spin + change, dt, is_free, is_blow)
    return Quat.from_turn(turn), end_spin


def _integrate_block(integrator: Integrator, first: int, stop: int) -> tuple[int, int]:
    """Find the end states of a block of bodies.

    It gives two masks of lanes. The first is of the bodies that tumble. The second is of those that may have
    tunneled, because they moved by over half their inner radius or are pressed deep into something.
    """
    dynamics = integrator.dynamics
    dt = integrator.state.settings.dt
    slots = block_from(first, stop)
    body, solver_body = gather(dynamics.bodies, slots), gather(dynamics.solver_bodies, slots)
    source = gather(integrator.state.bodies, body.row)
    end_state = gather(dynamics.end_states, slots)
    prefetch_block(dynamics.bodies, first)
    prefetch_block(dynamics.solver_bodies, first)
    turn, end_state.angular_velocity = _turn_and_spin(
        body, solver_body, single(dt), substeps_of(integrator.state.settings)
    )
    rotation = (turn * source.rotation).unit()
    # The body turns about its center of mass, which swings its origin around.
    swing = source.rotation.rotate(source.center_of_mass) - rotation.rotate(source.center_of_mass)
    end_state.position = source.position + double(solver_body.delta_position + swing).plus(
        double(body.velocity), dt
    )
    end_state.rotation, end_state.velocity = rotation, body.velocity + solver_body.velocity
    prefetch_block(dynamics.extents, first)
    prefetch_block(dynamics.end_states, first)
    scatter(end_state)
    extent = gather(dynamics.extents, slots)
    travel = solver_body.delta_position.plus(body.velocity, single(dt)).length()
    travel += 2 * turn.vector.length() * extent.part_radius
    is_suspect = (2 * travel > extent.inner_radius) | gather(integrator.contacts.is_pressed, slots)
    return lane_bits(tumbles(body, solver_body, single(dt))), lane_bits(
        is_suspect & (extent.inner_radius > 0)
    )


def _fetch_block(integrator: Integrator, first: int, stop: int) -> None:
    dynamics = integrator.dynamics
    prefetch(gather(integrator.state.bodies, gather_block(dynamics.rows, first - 1, stop - 1)), lines=3)


def _has_non_finite(integrator: Integrator, first: int, stop: int) -> bool:
    return any_lane(negate(gather(integrator.dynamics.end_states, block_from(first, stop)).is_finite))


@kernel
def _needs_core_cast(integrator: Integrator, slot: int) -> bool:
    """Whether the middle of a dynamic body's leaves came near any static body."""
    colliders = integrator.collision.colliders
    tree = integrator.collision.trees[STATIC_TREE].tree
    row, traversal = integrator.dynamics.bodies[slot].row, local(OverlapTraversal)
    body = colliders[row]
    if not body.dynamic:
        return False
    start, end = start_and_end_of(
        integrator, row, integrator.dynamics.end_states[slot], double(body.geometry.middle)
    )
    around_leaves = body.geometry.bounding_radius * body.scale + body.radius
    radius = around_leaves if body.kind == COMPOUND else CORE_SHARE * body.inner_radius
    path = Bounds(start, start).swept(end - start).padded(radius).rounded_out()
    traversal.begin(tree.roots[body.world])
    while traversal.next(tree, path):
        ground = colliders[traversal.item]
        is_plane = ground.kind == BOX and ground.geometry.is_ground
        if not is_plane or dot(end - ground.position, double(ground.axes.z)) < CORE_SHARE * body.inner_radius:
            return True
    return False


@kernel
def _check_triggers(integrator: Integrator, start: int, stop: int) -> None:
    """Look for triggers that fast bodies have crossed, in a range of pairs.

    A body that moves by less than half its inner radius cannot skip one.
    """
    contacts, collision = integrator.contacts, integrator.collision
    for index in range(start, stop):
        pair = contacts.pairs[index]
        if (collision.traits[pair.a] | collision.traits[pair.b]) & SENSOR:
            row = mover_of(collision, pair)
            a, b = collision.colliders[row], collision.colliders[pair.a + pair.b - row]
            speed = (
                (a.velocity - b.velocity).length()
                + a.angular_velocity.length() * a.max_extent
                + b.angular_velocity.length() * b.max_extent
            )
            if 2 * speed * integrator.dynamics.dt > a.inner_radius and integrator.cross_triggers.ready():
                integrator.cross_triggers.call(address_of(integrator), index, row)


@kernel
def _are_all_links(integrator: Integrator, first: int, stop: int) -> bool:
    forest, are_links = integrator.forest, len(integrator.forest.branches) > 0
    for slot in range(first, stop if are_links else 0):
        are_links &= forest.branch_of[slot] >= 0
    return are_links


@kernel
def _take_links(integrator: Integrator, first: int, stop: int, suspects: int) -> int:
    """Give the links of a block the end states that the solver found. Gives the block's suspects anew."""
    forest, dynamics = integrator.forest, integrator.dynamics
    for slot in range(first, stop):
        if forest.branch_of[slot] >= 0:
            branch = forest.branches[forest.branch_of[slot]]
            copy_record(dynamics.end_states[slot], branch.end_state)
            collider = integrator.collision.colliders[branch.row]
            travel = single(branch.end_state.position - collider.position).length()
            is_suspect = collider.inner_radius > 0 and 2 * travel > collider.inner_radius
            suspects = suspects & ~(1 << slot - first) | is_suspect << slot - first
    return suspects


@kernel
def _integrate_batch(integrator: Integrator, start: int, stop: int) -> None:
    """Integrate a range of slots, and then correct the bodies that tumble or may have tunneled."""
    tumblers, suspects = local(SlotList), local(SlotList)
    tumblers.count = suspects.count = 0
    for first in range(start, stop, LANES):
        end, tumbling, suspect = min(first + LANES, stop), 0, 0
        _fetch_block(integrator, first + LANES, len(integrator.dynamics.bodies))
        if not _are_all_links(integrator, first, end):
            tumbling, suspect = _integrate_block(integrator, first, stop)
        if len(integrator.forest.branches):
            suspect = _take_links(integrator, first, end, suspect)
        tumblers.add(first, tumbling & used_lanes(first, stop))
        suspects.add(first, suspect & used_lanes(first, stop))
    for first in range(0, tumblers.count, LANES):
        tumble(integrator, gather_block(tumblers.slots, first, tumblers.count))
    for i in range(suspects.count):
        if _needs_core_cast(integrator, suspects.slots[i]) and integrator.cast_core_spheres.ready():
            integrator.cast_core_spheres.call(address_of(integrator), suspects.slots[i])


@kernel
def _integrate_range(integrator: Integrator, start: int, stop: int) -> None:
    """Find the end states of a range of the moving bodies, and look them over while they are in the cache."""
    for batch in range(start + 1, stop + 1, INTEGRATION_BATCH):
        end = min(batch + INTEGRATION_BATCH, stop + 1)
        _integrate_batch(integrator, batch, end)
        for first in range(batch, end, LANES):
            if _has_non_finite(integrator, first, end):
                integrator.dynamics.has_non_finite = True
            if integrator.state.settings.warm_start:
                measure_displacements(integrator, first, end)


@kernel
def integrate(integrator: Integrator) -> int:
    """Run the stage, and give its status."""
    dynamics = integrator.dynamics
    slots = len(dynamics.bodies)
    if not dynamics.end_states.resize(slots) & dynamics.displacements.resize(slots):
        return RETRY
    dynamics.has_non_finite = False
    hold_static_still(dynamics)
    parallel(integrator.thread_pool, _integrate_range, integrator, len(integrator.dynamics.rows), BODY_GRAIN)
    if integrator.cast_core_spheres.is_missing:
        return RETRY
    if integrator.collision.may_sense:
        parallel(
            integrator.thread_pool, _check_triggers, integrator, len(integrator.contacts.pairs), LIST_GRAIN
        )
    return RETRY if integrator.cross_triggers.is_missing else 0
