"""Lays out the arrays of a cluster, each with room for the most that its plan could call for."""

from jostle.geometry.joint_axes import DISTANCE
from jostle.native import local
from jostle.native.runtime.records import CACHE_LINE
from jostle.pipeline.solver.articulations.records import CONTACT_BLOCKS, Cluster, ClusterPlan

HOLDS = 3  # of a link: for slides, for turns that are locked, and for infinite moments
CLUSTER_BYTES = -(-Cluster.dtype().itemsize // CACHE_LINE) * CACHE_LINE


def lay_out(cluster: Cluster, plan: ClusterPlan, address: int) -> int:
    """Have a cluster's arrays borrow the memory after it, given its address. Gives the end of that memory."""
    links = plan.links + 1
    dofs = DISTANCE * links
    blocks = plan.axes + plan.terms + HOLDS * links + CONTACT_BLOCKS * plan.contacts
    multibody = cluster.multibody
    capacities = [
        *((array, links) for array in (multibody.links, cluster.loads)),
        *((array, dofs) for array in (multibody.dofs, multibody.velocities, cluster.first_blocks)),
        *((array, dofs) for array in (cluster.entry_of, cluster.travels, cluster.previous, cluster.scratch)),
        (cluster.joints, plan.joints),
        (cluster.axes, plan.axes),
        *((array, plan.terms) for array in (cluster.ties, cluster.terms)),
        (cluster.holds, HOLDS * links),
        (cluster.contacts, plan.contacts),
        *((array, blocks) for array in (cluster.iterated, cluster.blocks)),
        (cluster.entries, blocks * 2 * plan.most_dofs),  # There is one for all that moves either link.
    ]
    address += CLUSTER_BYTES
    for array, capacity in capacities:
        address = array.borrow(address, capacity)
    return address


def lines_for(plan: ClusterPlan) -> int:
    """How many cache lines a cluster needs."""
    return lay_out(local(Cluster), plan, 0) // CACHE_LINE
