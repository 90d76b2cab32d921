"""The rows of a cluster's contacts. They are all but rigid, so no load sinks one body into another.

As in the blocks, each point has a normal row, and friction acts at the center of the points. Unlike there,
the arms turn with their bodies through the substeps, about the center of curvature of each surface.
"""

from jostle.articulations.newton_euler import center_acceleration
from jostle.articulations.records import GROUND_LINK, TreeLink
from jostle.constants import (
    CLUSTER_CORRECTION,
    CLUSTER_RIGIDITY,
    FAR,
    FRICTION_GAP,
    MAX_ADVANCE_TURN,
    MAX_DRIFT_SPEED,
    SLOP,
    STICK_SPEED,
)
from jostle.math import ZERO, Quat, Vec3, cross, dot
from jostle.math.spatial import Spatial
from jostle.native import (
    any_lane,
    clamp,
    double,
    into_lanes,
    kernel,
    lane_sum,
    lane_value,
    minimum,
    reciprocal,
    select,
    single,
    smallest_lane,
)
from jostle.pipeline.data.manifolds import MAX_POINTS, Manifold, curvature_depth
from jostle.pipeline.solver.articulations.iteration import free_rows
from jostle.pipeline.solver.articulations.joints import note_impulses
from jostle.pipeline.solver.articulations.links import displacement_of, link_for
from jostle.pipeline.solver.articulations.records import Cluster, ClusterContact, ContactFrame, RowBlock
from jostle.pipeline.solver.articulations.rows import ROWS, add_block, in_rows, row_numbers, solved_speed
from jostle.pipeline.solver.contacts.warm_starting import describe_record
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.contact_cache import CarriedForces


def _link(cluster: Cluster, contact: ClusterContact, side: int) -> TreeLink:
    return cluster.multibody.links[contact.links[side]]


def _sign(side: int) -> int:
    """A contact's rows measure b from a, which is side 0."""
    return 2 * side - 1


def _rows_of(*vectors: Vec3) -> Vec3:
    """One vector in each row."""
    return Vec3(*(into_lanes(double(vector[axis]) for vector in vectors) for axis in range(3)))


def _pivots(contact: ClusterContact, frame: ContactFrame, side: int) -> Vec3:
    """The points of a link that a frame's points move with, from its center.

    They are that center if none do.
    """
    depth = contact.depths[side]
    return select(depth < FAR, frame.arms[side].plus(contact.normal, depth * _sign(side)), ZERO)


@kernel
def _opening(cluster: Cluster, contact: ClusterContact, is_solved: bool) -> float:
    """The speeds at which the gaps of a contact without blocks open, before the substep
    or as it is solved.
    """
    speed = in_rows(0.0)
    for side in range(2):
        if contact.links[side] != GROUND_LINK:
            link = _link(cluster, contact, side)
            twist = link.twist + link.change if is_solved else link.twist
            lever, along = (
                cross(contact.normal, twist.angular),
                dot(twist.velocity_at(link.center), contact.normal),
            )
            speed += dot(contact.frames[0].arms[side], lever, along) * _sign(side)
    return speed


@kernel
def _add_block(cluster: Cluster, contact: ClusterContact, manifold: Manifold, gain: float) -> RowBlock:
    """Give a contact one more block, whose rows are in use where they have a gain."""
    index = add_block(cluster, contact.links[0], contact.links[1])
    block = cluster.blocks[index]
    contact.first_block, contact.blocks = index - contact.blocks, contact.blocks + 1
    block.normals, block.friction, block.twist = contact.first_block, 0.0, 0.0
    block.shares[0], block.shares[1] = manifold.mass_scale_a, manifold.mass_scale_b
    block.gain, block.high, block.low = gain, select(gain > 0, FAR, 0.0), select(gain > 0, -FAR, 0.0)
    return block


def _set_frame(frame: ContactFrame, arms: tuple[Vec3, Vec3], force: Vec3, torque: Vec3) -> None:
    frame.arms[0], frame.arms[1], frame.force, frame.torque = *arms, force, torque


@kernel
def _activate(solver: Solver, cluster: Cluster, contact: ClusterContact) -> None:
    """Give a contact its blocks. It is rigid against the cluster's trees, and against the lighter body.

    One point has a normal row and two sliding rows. More points have a block of normal rows, and then one
    with a twisting row and two sliding rows.
    """
    manifold, points, normal = solver.contacts.manifolds[contact.item], contact.frames[0], contact.normal
    weights = clamp(2 - (contact.gaps - smallest_lane(contact.gaps)) * (1 / FRICTION_GAP), 0.0, 1.0)
    weights *= 1 / lane_sum(weights)
    center = lane_sum(points.arms[0] * weights), lane_sum(points.arms[1] * weights)
    slip, inverse_mass, height = double(manifold.surface_velocity), 0.0, double(FAR)
    for side in range(2):
        link, arm = _link(cluster, contact, side), center[1] if side else center[0]
        slip = slip.plus(link.twist.velocity_at(link.center + arm), _sign(side))
        inverse_mass = max(
            inverse_mass,
            solver.dynamics.bodies[cluster.loads[contact.links[side]].slot].inverse_mass.largest(),
        )
        height = min(height, abs(dot(arm, normal))) if link.last_dof >= 0 else height
    gain, (tangent, bitangent) = (
        CLUSTER_RIGIDITY * max(cluster.mass, reciprocal(inverse_mass)),
        normal.tangents(),
    )
    is_first, is_sliding = row_numbers() == 0, (row_numbers() == 1) | (row_numbers() == 2)

    is_normal = row_numbers() < manifold.count
    block = _add_block(
        cluster, contact, manifold, select(is_normal | is_sliding & (manifold.count == 1), gain, 0.0)
    )
    block.is_normal, block.low = select(is_normal, 1.0, 0.0), select(is_normal, 0.0, block.low)
    block.value = select(is_normal, contact.gaps, 0.0)
    friction = manifold.static_friction if slip.across(normal).length() < STICK_SPEED else manifold.friction
    if manifold.count == 1:
        _set_frame(points, center, _rows_of(normal, tangent, bitangent, ZERO), ZERO)
    else:
        radius = lane_sum((points.arms[0] - center[0]).length() * weights)
        points.force, points.torque = normal, ZERO
        block = _add_block(
            cluster,
            contact,
            manifold,
            select(is_sliding, gain, select(is_first, gain * radius * radius, 0.0)),
        )
        block.twist = friction * radius
        if not block.twist > 0:
            block.low, block.high = select(is_first, (0.0, 0.0), (block.low, block.high))
        _set_frame(
            contact.frames[1],
            center,
            _rows_of(ZERO, tangent, bitangent, ZERO),
            _rows_of(normal, ZERO, ZERO, ZERO),
        )
    block.friction, block.in_cone = friction, select(is_sliding, 1.0, 0.0)
    if manifold.rolling_friction > 0:
        _set_frame(contact.frames[contact.blocks], center, ZERO, _rows_of(normal, tangent, bitangent, ZERO))
        block = _add_block(cluster, contact, manifold, select(row_numbers() < 3, gain * height * height, 0.0))
        block.friction, block.in_cone = (
            manifold.rolling_friction * height,
            select(row_numbers() < 3, 1.0, 0.0),
        )


def _loads_of(record: CarriedForces) -> float:
    return into_lanes(record.loads[i] for i in range(ROWS))


@kernel
def _warm_start(solver: Solver, cluster: Cluster, contact: ClusterContact) -> None:
    """Start a contact's rows from the forces that it carried over, if it bore any load."""
    old, count = (
        solver.state.carried[solver.clusters.edges[contact.edge].source],
        solver.contacts.manifolds[contact.item].count,
    )
    loads = _loads_of(old)
    if not lane_sum(loads) > 0:
        return
    _activate(solver, cluster, contact)
    loads = select(old.count == count, loads, lane_sum(loads) / count)
    for k in range(contact.blocks):
        block, frame = cluster.blocks[contact.first_block + k], contact.frames[k]
        torque = contact.normal * old.torque if block.twist > 0 else double(old.rolling_torque)
        force = select(block.is_normal > 0, loads, dot(frame.force, old.force) + dot(frame.torque, torque))
        block.impulse = select(block.low < block.high, force * cluster.softness.h, 0.0)


def _points_of(manifold: Manifold) -> tuple[Vec3, float]:
    """A manifold's offsets and gaps, one in each row."""
    points = [manifold.points[i] for i in range(ROWS)]
    is_used = row_numbers() < manifold.count
    offsets, gaps = _rows_of(*(point.offset for point in points)), into_lanes(point.gap for point in points)
    return select(is_used, (offsets, double(gaps)), (ZERO, FAR))


@kernel
def add_contact(solver: Solver, cluster: Cluster, edge_index: int) -> None:
    """Add the manifold of an edge."""
    edge, index = solver.clusters.edges[edge_index], len(cluster.contacts)
    cluster.contacts.resize(index + 1)
    contact, manifold = cluster.contacts[index], solver.contacts.manifolds[edge.item]
    contact.item, contact.first_block, contact.blocks = edge.item, 0, 0
    contact.normal, contact.total = double(manifold.normal).unit(), ZERO
    contact.edge = edge_index
    offsets, gaps = _points_of(manifold)
    for side in range(2):
        vertex, row, arm, pivot = select(
            side == 0,
            (edge.a, manifold.a, manifold.arm_a, manifold.pivot_a),
            (edge.b, manifold.b, manifold.arm_b, manifold.pivot_b),
        )
        contact.links[side], contact.depths[side] = (
            link_for(solver, cluster, row if vertex != ~0 else -1),
            FAR,
        )
        contact.frames[0].arms[side] = offsets + arm
        if vertex != ~0:
            link = _link(cluster, contact, side)
            gaps += _sign(side) * dot(displacement_of(solver, cluster, link), contact.normal)
            # The points of a body that turns fast are soon other points.
            if link.twist.angular.length() * solver.dynamics.dt < MAX_ADVANCE_TURN:
                contact.depths[side] = curvature_depth(pivot)
    contact.gaps = gaps
    if solver.is_warm and edge.source >= 0:
        _warm_start(solver, cluster, contact)


@kernel
def _measure(solver: Solver, cluster: Cluster, contact: ClusterContact, k: int) -> None:
    """Give a block of a contact its wrenches and its targets.

    A row's speed is that along the chord of its point's path over the substep. A point may close its gap, and
    half of the slop more, so that it comes to rest well within the slop. Only one that is deeper is pushed
    out. Friction takes back what has slipped while it stuck.
    """
    block, frame, softness = cluster.blocks[contact.first_block + k], contact.frames[k], cluster.softness
    speed = dot(frame.force, solver.contacts.manifolds[contact.item].surface_velocity) * block.in_cone
    bending = in_rows(0.0)
    for side in range(2):
        if contact.links[side] != GROUND_LINK:
            link, pivots = _link(cluster, contact, side), _pivots(contact, frame, side)
            wrench = Spatial.wrench(frame.torque, frame.force, frame.arms[side] + link.center) * _sign(side)
            spin, block.wrenches[side] = link.mean_twist.angular, wrench
            bend = (
                cross(link.bias.angular, pivots)
                + cross(spin, cross(spin, pivots))
                + center_acceleration(link, link.bias)
            )
            speed, bending = speed + wrench.dot(link.twist), dot(bend, wrench.linear, bending)
    speed += clamp(bending * (softness.h / 2), -MAX_DRIFT_SPEED, MAX_DRIFT_SPEED)
    value, rate, is_normal = block.value, CLUSTER_CORRECTION * softness.inverse_h, block.is_normal > 0
    block.speed, block.bias = (
        speed,
        select(is_normal, clamp(-(value + SLOP) * rate, 0.0, softness.max_push_speed), 0.0),
    )
    closing = select(value > 0, -(value + SLOP / 2) * softness.inverse_h, block.bias)
    block.target = select(is_normal, closing, clamp(-value * rate, -MAX_DRIFT_SPEED, MAX_DRIFT_SPEED))


@kernel
def measure_contacts(solver: Solver, cluster: Cluster, is_solved: bool) -> bool:
    """Give blocks to the contacts that would close in this substep, and measure blocks. Says if any got them.

    Before the first solve, this goes by the speeds with which the substep begins, and measures all the
    blocks.
    """
    found = False
    for index in range(len(cluster.contacts)):
        contact = cluster.contacts[index]
        is_new = contact.blocks == 0 and any_lane(
            contact.gaps + cluster.softness.h * minimum(_opening(cluster, contact, is_solved), 0.0) <= 0
        )
        if is_new:
            _activate(solver, cluster, contact)
        for k in range(contact.blocks if is_new or not is_solved else 0):
            _measure(solver, cluster, contact, k)
        found |= is_new
    return found


@kernel
def _bounce(solver: Solver, cluster: Cluster, contact: ClusterContact, restitution: float) -> None:
    """Have each point that has hit leave with a share of its speed, once the links have moved."""
    a, b, block = (
        cluster.loads[contact.links[0]].slot,
        cluster.loads[contact.links[1]].slot,
        cluster.blocks[contact.first_block],
    )
    closing = dot(
        solver.dynamics.bodies[a].acceleration - solver.dynamics.bodies[b].acceleration, contact.normal
    )
    hits = (block.impulse * block.is_normal > 0) & (-block.speed > solver.state.settings.bounce_threshold)
    block.bias = select(
        hits, block.target - restitution * (closing * cluster.softness.h - block.speed), block.bias
    )


@kernel
def move_contacts(solver: Solver, cluster: Cluster) -> None:
    """Find the gaps, the slips and the arms with which the solved speeds end the substep."""
    h = cluster.softness.h
    for index in range(len(cluster.contacts)):
        contact = cluster.contacts[index]
        if contact.blocks == 0:
            contact.gaps += _opening(cluster, contact, True) * h
            continue
        for i in range(contact.first_block, contact.first_block + contact.blocks):
            block = cluster.blocks[i]
            sticks = (
                1 << row_numbers() & (free_rows(cluster, i, block.impulse) if block.is_iterated else 0) != 0
            )
            block.value = select(
                sticks | (block.is_normal > 0), block.value + solved_speed(cluster, block) * h, 0.0
            )
        for side in range(2):
            if contact.depths[side] < FAR:
                link = _link(cluster, contact, side)
                turn = Quat.from_turn((link.twist.angular + link.change.angular) * h)
                for k in range(contact.blocks):
                    contact.frames[k].arms[side] += turn.displacement(
                        _pivots(contact, contact.frames[k], side)
                    )
        if solver.has_restitution and solver.contacts.manifolds[contact.item].restitution > 0:
            _bounce(solver, cluster, contact, solver.contacts.manifolds[contact.item].restitution)


@kernel
def add_up_contacts(cluster: Cluster) -> None:
    """Add the substep's impulses to each contact's total, and to its links' loads."""
    for index in range(len(cluster.contacts)):
        contact = cluster.contacts[index]
        for k in range(contact.blocks):
            block = cluster.blocks[contact.first_block + k]
            contact.total += lane_sum(contact.frames[k].force * block.impulse)
            note_impulses(cluster, block, block.impulse)


@kernel
def _store_forces(solver: Solver, cluster: Cluster, contact: ClusterContact) -> None:
    """Write the record of the forces that a manifold's rows had in the last substep."""
    edge, manifold = solver.clusters.edges[contact.edge], solver.contacts.manifolds[contact.item]
    record = solver.state.next_carried[edge.record]
    describe_record(solver, record, manifold, edge.b >= 0, MAX_POINTS)
    record.count, record.part_a, record.part_b = manifold.count, manifold.part_a, manifold.part_b
    loads, record.force, record.torque, record.rolling_torque = in_rows(0.0), ZERO, 0.0, ZERO
    for k in range(contact.blocks):
        block, frame = cluster.blocks[contact.first_block + k], contact.frames[k]
        force = block.impulse * cluster.softness.inverse_h
        loads += force * block.is_normal
        record.force += lane_sum(frame.force * (force * block.in_cone))
        record.rolling_torque += lane_sum(frame.torque * (force * block.in_cone))
        record.torque += lane_value(force, 0) if block.twist > 0 else double(0.0)
    record.force, record.rolling_torque = record.force + ZERO, record.rolling_torque + ZERO
    record.torque += 0
    for i in range(ROWS):
        record.loads[i] = single(lane_value(loads, i)) + 0


@kernel
def store_contacts(solver: Solver, cluster: Cluster) -> None:
    """Write each manifold's impulse and least gap, and with `warm_start` its forces."""
    for index in range(len(cluster.contacts)):
        contact = cluster.contacts[index]
        result, gap = (
            solver.impulses.contacts[contact.item],
            solver.contacts.manifolds[contact.item].least_gap(),
        )
        result.impulse = contact.total
        result.gap = min(gap, 0.0) if dot(contact.total, contact.normal) > 0 else gap
        if solver.state.settings.warm_start:
            _store_forces(solver, cluster, contact)
