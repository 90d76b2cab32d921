"""Lays out the arrays of a cluster, each with room for the most that its plan could call for."""

from jostle.geometry.joint_axes import DISTANCE
from jostle.native import local
from jostle.native.runtime.records import CACHE_LINE
from jostle.pipeline.solver.articulations.records import Cluster, ClusterPlan
from jostle.state.schema.contact_cache import MAX_POINTS
from jostle.state.schema.joint import DRIVE_ROWS

FRICTIONS = 3  # of a contact: against sliding, twisting and rolling
CONTACT_ROWS = MAX_POINTS + 2 + 1 + 3
HEADER_BYTES = -(-Cluster.dtype().itemsize // CACHE_LINE) * CACHE_LINE


def lay_out(cluster: Cluster, plan: ClusterPlan, address: int) -> int:
    """Have a cluster's arrays borrow the memory after it, given its address. Gives the end of that memory."""
    links = plan.links + 1
    dofs = holds = DISTANCE * links
    coordinates = plan.axes + holds + CONTACT_ROWS * plan.contacts
    rows = coordinates + DRIVE_ROWS * plan.axes + 2 * plan.terms
    multibody = cluster.multibody
    capacities = [
        *((array, links) for array in (multibody.links, cluster.loads)),
        *((array, dofs) for array in (multibody.dofs, multibody.velocities, cluster.first_rows)),
        *((array, dofs) for array in (cluster.axis_of, cluster.travels, cluster.previous, cluster.scratch)),
        (cluster.joints, plan.joints),
        (cluster.axes, plan.axes),
        (cluster.ties, plan.terms),
        (cluster.holds, holds),
        (cluster.contacts, plan.contacts),
        (cluster.frictions, FRICTIONS * plan.contacts),
        (cluster.coordinates, coordinates),
        *((array, rows) for array in (cluster.terms, cluster.rows, cluster.bounded, cluster.iterated)),
        (cluster.unknowns, rows),
        (cluster.entries, rows * 2 * plan.most_dofs),  # A term has an entry for all that moves either link.
    ]
    address += HEADER_BYTES
    for array, capacity in capacities:
        address = array.borrow(address, capacity)  # type: ignore[attr-defined]
    return address


def lines_for(plan: ClusterPlan) -> int:
    """How many cache lines a cluster needs."""
    return lay_out(local(Cluster), plan, 0) // CACHE_LINE
