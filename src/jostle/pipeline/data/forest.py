"""The articulations of a step: trees of exact joints, as build finds them."""

from jostle.native import Array, Record
from jostle.pipeline.data.bodies import EndState


class Branch(Record):
    """A dynamic body of a tree, with the joint by which it hangs from its parent."""

    slot: int
    row: int  # in the body table
    joint: int  # its row in the joint table; −1 for a root that floats
    parent: int  # an earlier branch; −1 for a root
    root: int
    depth: int  # how many joints lie above it
    dof_depth: int  # how many degrees of freedom move it
    has_children: int

    # At a root, of its whole tree.
    stop: int  # the branch after its last
    most_dofs: int  # the greatest `dof_depth`
    axes: int  # how many axes of its joints and bodies may need constraint rows
    spin: float  # rad/s of the fastest body that has children

    # How far the drives may move it in this step, beyond its coasting.
    position: float  # of its joint's main axis
    mobility: float  # m or rad along that axis, for each unit of force
    travel: float  # m or rad along that axis
    shift: float  # m, of its center of mass
    turn: float  # rad

    end_state: EndState  # from the solver


class Forest(Record):
    """All the trees."""

    exact_joints: Array[int]  # their rows, ascending. The list is kept until the joints change.
    branches: Array[Branch]  # tree by tree, and breadth first within each
    roots: Array[int]
    branch_of: Array[int]  # by slot, or −1. It is valid only while there are branches.
