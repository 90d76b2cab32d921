"""The rows of a cluster's contacts. They are all but rigid, so no load sinks one body into another.

As in the blocks, each point has a normal row, and friction acts at the center of the points. Unlike there, the
arms turn with their bodies through the substeps, about the center of curvature of each surface.
"""

from jostle.articulations.newton_euler import center_acceleration
from jostle.articulations.records import GROUND_LINK, TreeLink
from jostle.constants import (
    CLUSTER_CORRECTION,
    CLUSTER_RIGIDITY,
    FAR,
    FRICTION_GAP,
    MAX_ADVANCE_TURN,
    SLOP,
    STICK_SPEED,
)
from jostle.math import ZERO, Mat3, Quat, Vec3, cross, dot
from jostle.math.spatial import Spatial
from jostle.native import clamp, double, kernel, reciprocal, select, single
from jostle.pipeline.data.manifolds import Manifold, curvature_depth
from jostle.pipeline.solver.articulations.iteration import sticks
from jostle.pipeline.solver.articulations.links import displacement_of, link_for
from jostle.pipeline.solver.articulations.records import Cluster, ClusterContact, ContactArms, Coordinate, Row
from jostle.pipeline.solver.articulations.rows import (
    add_coordinate,
    add_term,
    iterate_row,
    list_bounded,
    new_row,
    project,
    set_wrenches,
    solved_speed,
)
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.contact_cache import MAX_POINTS

SLIDING_ROWS, ROLLING_ROWS = 2, 3


def _link(cluster: Cluster, contact: ClusterContact, side: int) -> TreeLink:
    return cluster.multibody.links[contact.links[side]]


def _coordinate_of(cluster: Cluster, row: Row) -> Coordinate:
    return cluster.coordinates[cluster.terms[row.first_term].coordinate]


def _axes_of(contact: ClusterContact) -> Mat3:
    """The contact's normal and its two tangents."""
    return Mat3(contact.normal, *contact.normal.tangents())


def _pivot(contact: ClusterContact, point: ContactArms, side: int) -> Vec3:
    """The point of a link that a contact point moves with, from its center. It is that center if none does."""
    depth = contact.depths[side]
    return select(depth < FAR, point.arms[side].plus(contact.normal, depth * (2 * side - 1)), ZERO)


@kernel
def _opening(cluster: Cluster, contact: ClusterContact, point: ContactArms, solved: bool) -> float:
    """The speed at which a point's gap opens, as the substep begins or as it has been solved."""
    speed = double(0.0)
    for side in range(2):
        link = _link(cluster, contact, side)
        if contact.links[side] != GROUND_LINK:
            twist = link.twist + link.change if solved else link.twist
            speed += (2 * side - 1) * dot(twist.velocity_at(link.center + point.arms[side]), contact.normal)
    return speed


@kernel
def _add_rows(cluster: Cluster, contact: ClusterContact, manifold: Manifold, count: int, gain: float) -> int:
    """Add rows between a contact's links, each with a coordinate of its own. Gives the first."""
    for _ in range(count):
        row, index = (
            cluster.rows[new_row(cluster)],
            add_coordinate(cluster, -1, contact.links[0], contact.links[1]),
        )
        add_term(cluster, row, index, double(1.0))
        cluster.coordinates[index].shares[0] = manifold.mass_scale_a
        cluster.coordinates[index].shares[1] = manifold.mass_scale_b
        row.gain, row.is_symmetric = gain, manifold.mass_scale_a == 1 and manifold.mass_scale_b == 1
    contact.stop_row = len(cluster.rows)
    return len(cluster.rows) - count


@kernel
def _add_friction(cluster: Cluster, contact: ClusterContact, first: int, coefficient: float) -> None:
    """Make the rows from `first` on a group of friction rows."""
    friction = cluster.frictions[contact.stop_friction]
    friction.first, friction.stop, friction.coefficient = first, len(cluster.rows), coefficient
    friction.first_normal, friction.stop_normal = contact.first_row, contact.first_row + contact.count
    contact.stop_friction += 1
    cluster.frictions.resize(contact.stop_friction)


@kernel
def _find_center(contact: ClusterContact) -> float:
    """Find the center of the points that touch or nearly do. Gives their mean distance from it."""
    points, center = contact.points, contact.points[contact.count]
    nearest, total, radius = double(FAR), double(0.0), double(0.0)
    for i in range(contact.count):
        nearest = min(nearest, points[i].gap)
    center.arms[0] = center.arms[1] = ZERO
    for i in range(contact.count):
        weight = clamp(2 - (points[i].gap - nearest) / FRICTION_GAP, 0.0, 1.0)
        total += weight
        for side in range(2):
            center.arms[side] = center.arms[side].plus(
                points[i].arms[side] - center.arms[side], weight * reciprocal(total)
            )
    for i in range(contact.count):
        weight = clamp(2 - (points[i].gap - nearest) / FRICTION_GAP, 0.0, 1.0)
        radius += (points[i].arms[0] - center.arms[0]).length() * weight
    return radius / total


@kernel
def _activate(solver: Solver, cluster: Cluster, contact: ClusterContact) -> None:
    """Give a contact its rows. It is rigid against the cluster's trees, and against the lighter body."""
    manifold, radius = solver.contacts.manifolds[contact.item], _find_center(contact)
    center, inverse_mass, height = contact.points[contact.count], 0.0, double(FAR)
    slip = double(manifold.surface_velocity)
    for side in range(2):
        link, body = (
            _link(cluster, contact, side),
            solver.dynamics.bodies[cluster.loads[contact.links[side]].slot],
        )
        slip = slip.plus(link.twist.velocity_at(link.center + center.arms[side]), 2 * side - 1)
        inverse_mass = max(inverse_mass, body.inverse_mass.largest())
        if link.last_dof >= 0:
            height = min(height, abs(dot(center.arms[side], contact.normal)))
    gain = CLUSTER_RIGIDITY * max(cluster.mass, reciprocal(inverse_mass))

    contact.first_row = _add_rows(cluster, contact, manifold, contact.count, gain)
    for i in range(contact.count):
        row = cluster.rows[contact.first_row + i]
        row.low, _coordinate_of(cluster, row).value = 0.0, contact.points[i].gap
        list_bounded(cluster, contact.first_row + i)
    contact.first_friction = contact.stop_friction = len(cluster.frictions)
    is_still = slip.across(contact.normal).length() < STICK_SPEED
    friction = double(manifold.static_friction if is_still else manifold.friction)
    _add_friction(cluster, contact, _add_rows(cluster, contact, manifold, SLIDING_ROWS, gain), friction)
    if contact.count > 1:
        first = _add_rows(cluster, contact, manifold, 1, gain * radius * radius)
        _add_friction(cluster, contact, first, friction * radius)
    if manifold.rolling_friction > 0:
        first = _add_rows(cluster, contact, manifold, ROLLING_ROWS, gain * height * height)
        _add_friction(cluster, contact, first, manifold.rolling_friction * height)


@kernel
def _warm_start(solver: Solver, cluster: Cluster, contact: ClusterContact) -> None:
    """Start a contact's rows from the forces that it carried over, if it bore any load."""
    old, h = solver.state.carried[solver.sources[contact.item]], cluster.softness.h
    load = old.loads[0] + old.loads[1] + old.loads[2] + old.loads[3]
    if not load > 0:
        return
    _activate(solver, cluster, contact)
    for i in range(contact.count):
        cluster.rows[contact.first_row + i].impulse = h * (
            old.loads[i] if old.count == contact.count else load / contact.count
        )
    axes = _axes_of(contact)
    for i in range(contact.first_friction, contact.stop_friction):
        first, count = cluster.frictions[i].first, cluster.frictions[i].stop - cluster.frictions[i].first
        for k in range(count):
            force = dot(old.force, axes[k + 1]) if count == SLIDING_ROWS else dot(old.rolling_torque, axes[k])
            cluster.rows[first + k].impulse = h * (double(old.torque) if count == 1 else force)


@kernel
def add_contact(solver: Solver, cluster: Cluster, edge_index: int) -> None:
    """Add the manifold of an edge."""
    edge, index = solver.clusters.edges[edge_index], len(cluster.contacts)
    cluster.contacts.resize(index + 1)
    contact, manifold = cluster.contacts[index], solver.contacts.manifolds[edge.item]
    contact.item, contact.count = edge.item, manifold.count
    contact.first_row = contact.stop_row = contact.first_friction = contact.stop_friction = -1
    contact.normal, contact.total = double(manifold.normal).unit(), ZERO
    contact.record = edge_index - (len(solver.clusters.edges) - solver.listed_manifolds)
    opened = double(0.0)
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
        link = _link(cluster, contact, side)
        if vertex != ~0:
            opened += (2 * side - 1) * dot(displacement_of(solver, cluster, link), contact.normal)
            if (
                link.twist.angular.length() * solver.dynamics.dt < MAX_ADVANCE_TURN
            ):  # Else its points are soon others.
                contact.depths[side] = curvature_depth(pivot)
        for i in range(manifold.count):
            contact.points[i].arms[side] = double(arm) + manifold.points[i].offset
    for i in range(manifold.count):
        contact.points[i].gap = manifold.points[i].gap + opened
    if solver.is_warm and solver.sources[edge.item] >= 0:
        _warm_start(solver, cluster, contact)


@kernel
def _measure_point(
    cluster: Cluster, contact: ClusterContact, point: ContactArms, row: Row, direction: Vec3
) -> None:
    """Measure a row at a point. Its speed is that along the chord of the point's path over the substep."""
    a, b, zero = _link(cluster, contact, 0), _link(cluster, contact, 1), double(ZERO)
    on_a = Spatial.wrench(zero, -direction, a.center + point.arms[0])
    coordinate = _coordinate_of(cluster, row)
    set_wrenches(cluster, coordinate, on_a, Spatial.wrench(zero, direction, b.center + point.arms[1]))
    row.speed = coordinate.speed
    for side in range(2):
        link = _link(cluster, contact, side)
        if contact.links[side] != GROUND_LINK:
            pivot, spin = _pivot(contact, point, side), link.mean_twist.angular
            bend = (
                center_acceleration(link, link.bias)
                + cross(link.bias.angular, pivot)
                + cross(spin, cross(spin, pivot))
            )
            row.speed += (side - 0.5) * cluster.softness.h * dot(bend, direction)


@kernel
def _measure(solver: Solver, cluster: Cluster, contact: ClusterContact) -> None:
    """Give the rows of a contact their wrenches and their targets.

    A point may close its gap, and half of the slop more, so that it comes to rest well within the slop. Only
    one that is deeper is pushed out. Friction takes back what has slipped while it stuck.
    """
    axes, rate = _axes_of(contact), CLUSTER_CORRECTION * cluster.softness.inverse_h
    for i in range(contact.count):
        row = cluster.rows[contact.first_row + i]
        _measure_point(cluster, contact, contact.points[i], row, contact.normal)
        gap = _coordinate_of(cluster, row).value
        row.bias = clamp(-(gap + SLOP) * rate, 0.0, cluster.softness.max_push_speed)
        row.target = -(gap + SLOP / 2) * cluster.softness.inverse_h if gap > 0 else row.bias
    for i in range(contact.first_friction, contact.stop_friction):
        first, count = cluster.frictions[i].first, cluster.frictions[i].stop - cluster.frictions[i].first
        for k in range(count):
            row = cluster.rows[first + k]
            if count == SLIDING_ROWS:
                _measure_point(cluster, contact, contact.points[contact.count], row, axes[k + 1])
                row.speed += dot(solver.contacts.manifolds[contact.item].surface_velocity, axes[k + 1])
            else:
                torque = Spatial(axes[k], double(ZERO))
                set_wrenches(cluster, _coordinate_of(cluster, row), -torque, torque)
                row.speed = _coordinate_of(cluster, row).speed
            row.target = -_coordinate_of(cluster, row).value * rate


@kernel
def _will_touch(cluster: Cluster, contact: ClusterContact, solved: bool) -> bool:
    for i in range(contact.count):
        point = contact.points[i]
        if point.gap + cluster.softness.h * min(_opening(cluster, contact, point, solved), 0.0) <= 0:
            return True
    return False


@kernel
def measure_contacts(solver: Solver, cluster: Cluster) -> None:
    """Measure the contacts that have rows, or that need them at the speeds with which the substep begins."""
    for index in range(len(cluster.contacts)):
        contact = cluster.contacts[index]
        if contact.first_row < 0 and _will_touch(cluster, contact, False):
            _activate(solver, cluster, contact)
        if contact.first_row >= 0:
            _measure(solver, cluster, contact)


@kernel
def catch_contacts(solver: Solver, cluster: Cluster) -> bool:
    """Give rows to the contacts that the last solve would close. Says whether there were any."""
    found = False
    for index in range(len(cluster.contacts)):
        contact = cluster.contacts[index]
        if contact.first_row < 0 and _will_touch(cluster, contact, True):
            _activate(solver, cluster, contact)
            _measure(solver, cluster, contact)
            for row in range(contact.first_row, contact.stop_row):
                if row < contact.first_row + contact.count:
                    iterate_row(cluster, row)
                else:
                    project(cluster, cluster.rows[row])
            found = True
    return found


@kernel
def _bounce(solver: Solver, cluster: Cluster, contact: ClusterContact, restitution: float) -> None:
    """Have each point that has hit leave with a share of its speed, once the links have moved."""
    a, b = cluster.loads[contact.links[0]].slot, cluster.loads[contact.links[1]].slot
    closing = dot(
        solver.dynamics.bodies[a].acceleration - solver.dynamics.bodies[b].acceleration, contact.normal
    )
    for index in range(contact.first_row, contact.first_row + contact.count):
        row = cluster.rows[index]
        if row.impulse > 0 and -row.speed > solver.state.settings.bounce_threshold:
            row.bias = row.target - restitution * (closing * cluster.softness.h - row.speed)


@kernel
def move_contacts(solver: Solver, cluster: Cluster) -> None:
    """Find the gaps, the slips and the arms with which the solved speeds end the substep."""
    h = cluster.softness.h
    for index in range(len(cluster.contacts)):
        contact = cluster.contacts[index]
        if contact.first_row < 0:
            for i in range(contact.count):
                contact.points[i].gap += h * _opening(cluster, contact, contact.points[i], True)
            continue
        for i in range(contact.first_row, contact.stop_row):
            _coordinate_of(cluster, cluster.rows[i]).value += h * solved_speed(cluster, cluster.rows[i])
        for i in range(contact.first_friction, contact.stop_friction):
            friction = cluster.frictions[i]
            for k in range(friction.first, 0 if sticks(cluster, friction) else friction.stop):
                _coordinate_of(cluster, cluster.rows[k]).value = 0.0
        for side in range(2):
            link = _link(cluster, contact, side)
            if contact.depths[side] < FAR:
                turn = Quat.from_turn((link.twist.angular + link.change.angular) * h)
                for i in range(contact.count + 1):
                    contact.points[i].arms[side] += turn.displacement(
                        _pivot(contact, contact.points[i], side)
                    )
        if solver.has_restitution and solver.contacts.manifolds[contact.item].restitution > 0:
            _bounce(solver, cluster, contact, solver.contacts.manifolds[contact.item].restitution)


@kernel
def add_up_contacts(cluster: Cluster) -> None:
    """Add the substep's impulses to each contact's total."""
    for index in range(len(cluster.contacts)):
        contact = cluster.contacts[index]
        for i in range(contact.first_row, contact.stop_row):
            row = cluster.rows[i]
            contact.total = contact.total.plus(_coordinate_of(cluster, row).wrenches[1].linear, row.impulse)


@kernel
def store_contacts(solver: Solver, cluster: Cluster) -> None:
    """Write each manifold's impulse and least gap, and the forces that its rows had in the last substep."""
    inverse_h = cluster.softness.inverse_h
    for index in range(len(cluster.contacts)):
        contact = cluster.contacts[index]
        result, record = solver.impulses.contacts[contact.item], solver.clusters.forces[contact.record]
        gap = solver.contacts.manifolds[contact.item].least_gap()
        result.impulse, result.gap = (
            contact.total,
            min(gap, 0.0) if dot(contact.total, contact.normal) > 0 else gap,
        )
        record.force = record.rolling_torque = ZERO
        record.torque = 0.0
        for i in range(MAX_POINTS):
            is_loaded = contact.first_row >= 0 and i < contact.count
            record.loads[i] = (
                single(cluster.rows[contact.first_row + i].impulse) * inverse_h if is_loaded else 0.0
            )
        for i in range(contact.first_friction, contact.stop_friction):
            first, count = cluster.frictions[i].first, cluster.frictions[i].stop - cluster.frictions[i].first
            for k in range(first, first + count):
                force, wrench = (
                    cluster.rows[k].impulse * inverse_h,
                    _coordinate_of(cluster, cluster.rows[k]).wrenches[1],
                )
                record.force = record.force.plus(wrench.linear, force)
                if count == 1:
                    record.torque = force
                elif count == ROLLING_ROWS:
                    record.rolling_torque = record.rolling_torque.plus(wrench.angular, force)
