"""Sorts the exact joints into trees, by a breadth-first search from the ground.

A joint that would close a loop, even one through the ground, is left to the solver's constraint rows. So is
one that would make a tree deeper than `MAX_ARTICULATION_DEPTH`, since a row takes time in proportion to that.
"""

from jostle.constants import MAX_ARTICULATION_DEPTH
from jostle.geometry.joint_axes import AXES, DISTANCE
from jostle.native import RETRY, kernel
from jostle.pipeline.build.reach import pad_for_drives
from jostle.pipeline.build.records import Builder
from jostle.pipeline.data.joint_graph import joint_acts, tie_count, tied_joints, vertices_of
from jostle.pipeline.data.keys import is_end_b, joint_of
from jostle.state.schema.joint import JointState


@kernel
def _needs_articulation(joint: JointState) -> bool:
    """Whether a joint is exact, or has something that only reduced coordinates can express."""
    needs = joint.exact
    for axis in range(AXES if joint.driven and not needs else 0):
        needs |= joint.axes[axis].armature + joint.axes[axis].limit_impedance > 0
    return needs


@kernel
def list_exact_joints(builder: Builder) -> bool:
    """List the joints that count as exact, which all those of couplings and tendons do. Says if they fit."""
    state, listed = builder.state, builder.forest.exact_joints
    if not listed.resize(len(state.joints)):
        return False
    for row in range(len(state.joints)):
        listed[row] = _needs_articulation(state.joints[row])
    for i in range(tie_count(state)):
        one, other = tied_joints(state, i)
        listed[one] = listed[other] = 1
    count = 0
    for row in range(len(state.joints)):
        is_exact, listed[count] = listed[row], row
        count += is_exact
    listed.resize(count)
    return True


@kernel
def _add_branch(builder: Builder, slot: int, joint: int, parent: int) -> None:
    forest, index = builder.forest, len(builder.forest.branches)
    forest.branches.resize(index + 1)
    branch, forest.branch_of[slot] = forest.branches[index], index
    branch.slot, branch.row = slot, builder.dynamics.rows[slot - 1]
    branch.joint, branch.parent = joint, parent
    branch.root, branch.depth, branch.has_children = index, 0, 0
    if parent >= 0:
        above = forest.branches[parent]
        branch.root, branch.depth, above.has_children = above.root, above.depth + 1, 1


@kernel
def _grow_tree(builder: Builder, slot: int, joint: int) -> None:
    """Add a tree from a body on, which a joint holds to the ground unless that is −1."""
    forest, root = builder.forest, len(builder.forest.branches)
    forest.roots.push(root)
    _add_branch(builder, slot, joint, -1)
    index = root
    while index < len(forest.branches):
        end = builder.first_ends[forest.branches[index].slot]
        while end >= 0 and forest.branches[index].depth < MAX_ARTICULATION_DEPTH:
            other = builder.end_vertices[end + (-1 if is_end_b(end) else 1)]
            if other > 0 and forest.branch_of[other] < 0:
                _add_branch(builder, other, forest.exact_joints[joint_of(end)], index)
            end = builder.next_ends[end]
        index += 1
    forest.branches[root].stop = index


@kernel
def _list_ends(builder: Builder) -> None:
    """List the ends of the joints that may be in a tree with their bodies.

    A rod or a spring takes no freedom away, so its bodies are only marked as needing a tree.
    """
    exact, first_ends, vertices = builder.forest.exact_joints, builder.first_ends, builder.end_vertices
    for i in range(len(exact) - 1, -1, -1):
        joint = builder.state.joints[exact[i]]
        vertices[2 * i] = vertices[2 * i + 1] = 0
        if not joint_acts(builder.collision, joint):
            continue
        a, b = vertices_of(builder.collision, joint)
        is_edge = joint.locked != 0 or joint.main_axis != DISTANCE
        for end in range(2 * i, 2 * i + 2):
            vertex = b if is_end_b(end) else a
            vertices[end] = vertex * is_edge
            if vertex > 0:
                builder.next_ends[end], first_ends[vertex] = first_ends[vertex], end


@kernel
def find_trees(builder: Builder) -> int:
    """Find this step's trees, and pad their colliders for what their drives may do."""
    forest, slots = builder.forest, len(builder.dynamics.bodies)
    ends = 2 * len(forest.exact_joints)
    fits = builder.first_ends.resize(slots) & forest.branch_of.resize(slots)
    fits &= builder.next_ends.resize(ends) & builder.end_vertices.resize(ends)
    if not fits & forest.branches.reserve(ends) & forest.roots.reserve(ends):
        return RETRY
    for slot in range(slots):
        builder.first_ends[slot] = forest.branch_of[slot] = -1
    _list_ends(builder)
    for i in range(len(forest.exact_joints)):
        a, b = builder.end_vertices[2 * i], builder.end_vertices[2 * i + 1]
        if min(a, b) < 0 and forest.branch_of[max(a, b)] < 0:
            _grow_tree(builder, max(a, b), forest.exact_joints[i])
    # Only a root's axes can be held without any drift, so a body that has such axes comes first.
    for attempt in range(2):
        for slot in range(slots):
            if builder.first_ends[slot] >= 0 and forest.branch_of[slot] < 0:
                body = builder.state.bodies[builder.dynamics.rows[slot - 1]]
                if attempt or body.lock or body.inverse_mass == 0:
                    _grow_tree(builder, slot, -1)
    pad_for_drives(builder)
    return 0
