"""What joints connect: each its two bodies, and through couplings and tendons other joints."""

from jostle.collision.world import CollisionWorld
from jostle.native import kernel, maximum, select
from jostle.state.schema.joint import JointState
from jostle.state.schema.tables import State


def vertices_of(collision: CollisionWorld, joint: JointState) -> tuple[int, int]:
    """The vertices of a joint's bodies: a slot, or ~slot for one that cannot be moved."""
    identities = collision.identities
    return identities[joint.a].vertex, select(joint.b < 0, -1, identities[maximum(joint.b, 0)].vertex)


@kernel
def joint_acts(collision: CollisionWorld, joint: JointState) -> bool:
    """Whether a joint exists, has an axis that is not simply free, and can move one of its bodies."""
    if not joint.alive or joint.broken or not (joint.locked or joint.driven or joint.main_axis >= 0):
        return False
    a, b = vertices_of(collision, joint)
    return a & b >= 0


def tie_count(state: State) -> int:
    """How many pairs of joints `tied_joints` gives."""
    return state.couplings.count + state.tendons.count


@kernel
def tied_joints(state: State, index: int) -> tuple[int, int]:
    """The rows of two joints that a coupling ties together, or that follow each other in a tendon.

    The first joint of a tendon is paired with itself.
    """
    if index < len(state.couplings):
        return state.couplings[index].follower, state.couplings[index].leader
    term = index - len(state.couplings)
    return state.tendons[term].row, state.tendons[term - (state.tendons[term].terms == 0)].row
