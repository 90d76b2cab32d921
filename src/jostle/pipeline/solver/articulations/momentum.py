"""Keeps the momentum of a tree that floats.

Steps in reduced coordinates change the mass matrix and the speeds apart, so they let momentum drift, in
proportion to the length of a substep. What it should be is known exactly from the impulses. The difference is
given to the tree as a rigid motion at the end of the step, which changes the speed of no joint.
"""

from jostle.articulations.records import TreeLink
from jostle.constants import MAX_SPIN_CORRECTION
from jostle.geometry.joint_axes import DISTANCE
from jostle.math import UNIT_AXES, ZERO, Mat3, Vec3, cross, dot
from jostle.math.spatial import SPATIAL_ZERO, Spatial
from jostle.native import double, kernel, reciprocal, sqrt
from jostle.pipeline.solver.articulations.records import Cluster


def _floats(link: TreeLink) -> bool:
    return (link.parent >= 0) & (link.joint < 0) & (link.stop_dof - link.first_dof == DISTANCE)


@kernel
def _stop_of(cluster: Cluster, root: int) -> int:
    """The link after the last of a tree."""
    links, stop = cluster.multibody.links, root + 1
    while stop < len(links) and links[stop].parent >= root:
        stop += 1
    return stop


@kernel
def note_momenta(cluster: Cluster) -> None:
    """Sum up the momentum with which each floating tree begins the step."""
    links = cluster.multibody.links
    for root in range(1, len(links)):
        if _floats(links[root]):
            total = double(SPATIAL_ZERO)
            for index in range(root, _stop_of(cluster, root)):
                total += links[index].momentum(links[index].twist)
            cluster.loads[root].momentum = total


@kernel
def add_impulses(cluster: Cluster) -> None:
    """Add what forces, rows and wheels have given each floating tree in this substep."""
    links = cluster.multibody.links
    for root in range(1, len(links)):
        if _floats(links[root]):
            total = cluster.loads[root].momentum
            for index in range(root, _stop_of(cluster, root)):
                loads = cluster.loads[index]
                applied = Spatial.wrench(loads.torque, loads.force, links[index].center)
                total = total.plus(applied, cluster.softness.h) + loads.from_rows + loads.from_wheels
            cluster.loads[root].momentum = total


def _with_link(inertia: Mat3, link: TreeLink, center: Vec3) -> Mat3:
    """Add a link's inertia about a point, by the parallel axis theorem."""
    arm = link.center - center
    columns = zip(inertia, link.inertia, UNIT_AXES, strict=True)
    return Mat3(
        *((total + own).plus(cross(arm, cross(unit, arm)), link.mass) for total, own, unit in columns)
    )


@kernel
def restore_momenta(cluster: Cluster) -> None:
    """Give each floating tree the rigid motion that makes up for its drift.

    About the long axis of a thin tree, a small error of momentum is a large one of energy. So the spin that
    is added may be only a small share of the tree's own motion.
    """
    links = cluster.multibody.links
    for root in range(1, len(links)):
        if not _floats(links[root]):
            continue
        stop, missing, mass, center = (
            _stop_of(cluster, root),
            cluster.loads[root].momentum,
            double(0.0),
            double(ZERO),
        )
        for index in range(root, stop):
            link = links[index]
            missing, mass, center = (
                missing - link.momentum(link.twist),
                mass + link.mass,
                center.plus(link.center, link.mass),
            )
        center, inertia, energy = center * (1 / mass), double(Mat3(ZERO, ZERO, ZERO)), double(0.0)
        mean = Spatial(double(ZERO), (cluster.loads[root].momentum.linear - missing.linear) * (1 / mass))
        for index in range(root, stop):
            own = links[index].twist - mean
            inertia, energy = (
                _with_link(inertia, links[index], center),
                energy + own.dot(links[index].momentum(own)),
            )
        cofactors = Mat3(
            cross(inertia.y, inertia.z), cross(inertia.z, inertia.x), cross(inertia.x, inertia.y)
        )
        torque = missing.torque_about(center)
        spin = cofactors.project(torque) * reciprocal(dot(inertia.x, cofactors.x))
        spin *= min(MAX_SPIN_CORRECTION * sqrt(max(energy, 0.0) * reciprocal(dot(spin, torque))), 1.0)
        change = Spatial.twist(spin, missing.linear * (1 / mass), center)
        for index in range(root, stop):
            links[index].twist += change
