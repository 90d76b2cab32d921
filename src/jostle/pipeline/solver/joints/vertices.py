"""Finds a joint's two bodies in the constraint graph."""

from jostle.native import kernel, maximum, select
from jostle.pipeline.solver.body_pair import BodyIndices
from jostle.pipeline.solver.records import Solver
from jostle.state.schema.joint import JointState


def vertices_of(solver: Solver, joint: JointState) -> tuple[int, int]:
    """The vertices of a joint's bodies: a slot, or ~slot for one that cannot be moved."""
    identities = solver.collision.identities
    return identities[joint.a].vertex, select(joint.b < 0, -1, identities[maximum(joint.b, 0)].vertex)


def index_bodies(solver: Solver, indices: BodyIndices, row: int) -> None:
    """Fill in the indices of a joint outside the blocks.

    A body that cannot move gets its own dummy here too.
    """
    a, b = vertices_of(solver, solver.state.joints[row])
    indices.assign(a, b, row, 1, solver.next_dummy)
    solver.next_dummy += a | b < 0


@kernel
def joint_acts(solver: Solver, joint: JointState) -> bool:
    """Whether a joint exists, and can move at least one of its bodies."""
    if not joint.alive or joint.broken:
        return False
    a, b = vertices_of(solver, joint)
    return a & b >= 0
