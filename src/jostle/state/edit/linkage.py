"""Finds which bodies must move when the user assigns the positions or velocities of some joints.

Those joints are the set joints. A breadth-first search of the joint graph, from the ground outward, splits
the mechanism into the rigid parts between them. A set joint in a closed loop is an error.

The *ends* of joint j are numbered 2 j, for a, and 2 j + 1. A coupling's are its follower and its leader.
"""

from typing import Annotated

import numpy as np

from jostle.constants import MAX_POSITION
from jostle.geometry.joint_axes import DISTANCE
from jostle.math import ZERO, Point, Quat, Vec3
from jostle.math.spatial import Spatial
from jostle.native import Array, Double, Long, Record, double, kernel, select
from jostle.state.schema.body import DYNAMIC
from jostle.state.schema.tables import State
from jostle.state.storage.editor import GEARED_TOO_FAR, IN_A_LOOP, Editor

GROUND_BODY = -1  # the world, with every body that is not dynamic


class JointGraph(Record):
    """Linked lists of the joints at each body, and of the couplings at each joint. −1 ends a list."""

    joint_version: Long  # of the editor, when they were made
    first_ends: Array[int]  # by the row of a body that has joints
    next_ends: Array[int]  # by end
    first_gears: Array[int]  # by the row of a joint
    next_gears: Array[int]  # by the end of a coupling


def body_at(state: State, end: int) -> int:
    """The row of the body at an end of a joint, or −1 for the world."""
    joint = state.joints[end >> 1]
    return select(end & 1 != 0, joint.b, joint.a)


def _joint_at(state: State, end: int) -> int:
    coupling = state.couplings[end >> 1]
    return select(end & 1 != 0, coupling.leader, coupling.follower)


@kernel
def update_graph(graph: JointGraph, editor: Editor) -> bool:
    """List the joints anew if any have come or gone. Says whether there was room."""
    state = editor.state
    if graph.joint_version == editor.joint_version:
        return True
    fits = graph.first_ends.resize(len(state.bodies)) & graph.next_ends.resize(2 * len(state.joints))
    if (
        not fits
        & graph.first_gears.resize(len(state.joints))
        & graph.next_gears.resize(2 * len(state.couplings))
    ):
        return False
    for end in range(2 * len(state.joints)):
        graph.first_gears[end >> 1] = -1
        if state.joints[end >> 1].alive and body_at(state, end) >= 0:
            graph.first_ends[body_at(state, end)] = -1
    for end in range(2 * len(state.joints) - 1, -1, -1):
        body = body_at(state, end)
        if state.joints[end >> 1].alive and body >= 0:
            graph.next_ends[end], graph.first_ends[body] = graph.first_ends[body], end
    for end in range(2 * len(state.couplings) - 1, -1, -1):
        joint = _joint_at(state, end)
        graph.next_gears[end], graph.first_gears[joint] = graph.first_gears[joint], end
    graph.joint_version = editor.joint_version
    return True


@kernel
def through_gear(state: State, end: int, value: float, with_offset: bool) -> tuple[int, float]:
    """Give the joint at the other end of a coupling, with its value. It is −1 if that does not follow."""
    coupling = state.couplings[end >> 1]
    ratio, offset = double(coupling.ratio), double(select(with_offset, coupling.offset, 0.0))
    if end & 1:
        return coupling.follower, ratio * value + offset
    return select(ratio != 0, coupling.leader, -1), (value - offset) / ratio


class RigidPart(Record):
    """The bodies beyond a set joint, up to the next ones."""

    joint: int
    along: int  # which axis of it is set, as in an `Effort`
    parent: int  # the part that it hangs from, or −1
    sign: int  # 1 if it holds the joint's body a, and −1 if it holds b
    value: Double  # the position or velocity that the joint is to have

    # What posing does to it: the rigid motion x → rotation x + shift, and a change of twist.
    origin: Point  # of x, which is near the mechanism
    rotation: Annotated[Quat, np.float64]
    shift: Point
    change: Annotated[Spatial, np.float64]


class BodyVisit(Record):
    """What a search knows of a body. A field that names a search tells which one last got this far."""

    found_in: Long
    placed_in: Long
    part: int  # −1 for one that stays
    depth: int  # how many more set joints lead to it by their side a than by their side b


class JointVisit(Record):
    """What a search knows of a joint."""

    set_in: Long
    crossed_in: Long
    part: int


class Linkage(Record):
    """The tree of rigid parts into which the set joints cut their mechanisms, with the means to find it."""

    graph: JointGraph
    search: Long  # counts up, so that no visit needs to be cleared
    bodies: Array[BodyVisit]  # by row
    joints: Array[JointVisit]
    found: Array[int]  # the bodies of one mechanism
    placed: Array[int]  # the same, in the order in which they got their parts
    parts: Array[RigidPart]
    order: Array[int]  # of the parts, each after its parent

    def part_of(self, joint: int) -> int:
        """The part beyond a joint, or −1 if the joint is not set."""
        return select(self.joints[joint].set_in == self.search, self.joints[joint].part, -1)


@kernel
def begin_search(linkage: Linkage, editor: Editor) -> bool:
    """Start with no set joints. Says whether there is room for any search, and for its edit."""
    bodies, joints = len(editor.state.bodies), len(editor.state.joints)
    most = min(bodies, 2 * joints)
    fits = linkage.bodies.resize(bodies) & linkage.joints.resize(joints)
    fits &= linkage.found.reserve(most) & linkage.placed.reserve(most)
    fits &= linkage.parts.reserve(joints) & linkage.order.reserve(joints)
    fits &= editor.rows.reserve(most) & editor.drafts.reserve(most)
    linkage.search += 1
    linkage.parts.resize(0)
    linkage.order.resize(0)
    editor.rows.resize(0)
    return update_graph(linkage.graph, editor) & fits


@kernel
def set_joint(linkage: Linkage, row: int, value: float) -> None:
    """Make a joint a set one. If it is already, the new value counts."""
    visit = linkage.joints[row]
    if visit.set_in != linkage.search:
        visit.set_in, visit.part = linkage.search, len(linkage.parts)
        linkage.parts.resize(visit.part + 1)
    part = linkage.parts[visit.part]
    part.joint, part.along, part.value, part.sign = row, 0, value, 0


@kernel
def set_coupled(linkage: Linkage, editor: Editor, with_offsets: bool) -> int:
    """Also set the joints that are geared to the set ones, to the values that the gears give them."""
    index = 0
    while index < len(linkage.parts):
        part = linkage.parts[index]
        end = linkage.graph.first_gears[part.joint]
        while end >= 0:
            other, value = through_gear(editor.state, end, part.value, with_offsets)
            if other >= 0 and linkage.part_of(other) < 0:
                if not abs(value) <= MAX_POSITION:
                    return editor.refuse(GEARED_TOO_FAR, -1, other, Vec3(value, value, value))
                set_joint(linkage, other, value)
            end = linkage.graph.next_gears[end]
        index += 1
    return 0


@kernel
def _mover_at(state: State, end: int) -> int:
    """The body at an end of a joint if it is dynamic, and otherwise the ground."""
    row = body_at(state, end)
    return row if row >= 0 and state.bodies[row].motion == DYNAMIC else GROUND_BODY


@kernel
def _carries(linkage: Linkage, state: State, row: int) -> bool:
    """Whether a joint carries its bodies along. A spring or a rope does not, unless it is set."""
    joint = state.joints[row]
    return (
        joint.locked != 0
        or linkage.part_of(row) >= 0
        or joint.axes[DISTANCE].low == joint.axes[DISTANCE].high
    )


@kernel
def _find_mechanism(linkage: Linkage, state: State, start: int) -> int:
    """List the dynamic bodies that joints carry along with one, and give the root that stays still.

    That is the ground if any is joined to it. Otherwise it is the body on side a of the fewest set joints.
    """
    found, visits = linkage.found, linkage.bodies
    found.resize(0)
    found.push(start)
    visits[start].found_in, visits[start].depth = linkage.search, 0
    index, root, is_grounded = 0, start, False
    while index < len(found):
        body = found[index]
        depth, end = visits[body].depth, linkage.graph.first_ends[body]
        if depth < visits[root].depth or (depth == visits[root].depth and body < root):
            root = body
        while end >= 0:
            if _carries(linkage, state, end >> 1):
                other = _mover_at(state, end ^ 1)
                is_grounded |= other == GROUND_BODY
                if other != GROUND_BODY and visits[other].found_in != linkage.search:
                    deeper = select(linkage.part_of(end >> 1) >= 0, 2 * (end & 1) - 1, 0)
                    visits[other].found_in, visits[other].depth = linkage.search, depth + deeper
                    found.push(other)
            end = linkage.graph.next_ends[end]
        index += 1
    return GROUND_BODY if is_grounded else root


@kernel
def _part_between(linkage: Linkage, first: int, second: int) -> int:
    """Find a part whose joint is on the way between two different parts, to name in an error."""
    above = second
    while above >= 0 and above != first:
        above = linkage.parts[above].parent
    return second if above == first else first


@kernel
def _cross(linkage: Linkage, editor: Editor, near_part: int, far_end: int) -> int:
    """Go from a part through a joint to its far end, and give the body there its part."""
    joint, other = far_end >> 1, _mover_at(editor.state, far_end)
    if linkage.joints[joint].crossed_in == linkage.search:
        return 0
    linkage.joints[joint].crossed_in, part, visit = (
        linkage.search,
        linkage.part_of(joint),
        linkage.bodies[other],
    )
    if visit.placed_in != linkage.search:
        visit.placed_in, visit.part = linkage.search, select(part < 0, near_part, part)
        linkage.placed.push(other)
        if visit.part >= 0:
            editor.rows.push(other)
        if part >= 0:
            linkage.parts[part].parent, linkage.parts[part].sign = near_part, 1 - 2 * (far_end & 1)
            linkage.order.push(part)
    elif part >= 0 or visit.part != near_part:
        culprit = part if part >= 0 else _part_between(linkage, near_part, visit.part)
        return editor.refuse(IN_A_LOOP, -1, linkage.parts[culprit].joint, ZERO)
    return 0


@kernel
def _split_mechanism(linkage: Linkage, editor: Editor, root: int) -> int:
    """Give each body that was found its part, going outward from the root."""
    state, graph, status, index = editor.state, linkage.graph, 0, 0
    linkage.placed.resize(0)
    if root != GROUND_BODY:
        linkage.bodies[root].placed_in, linkage.bodies[root].part = linkage.search, -1
        linkage.placed.push(root)
    for i in range(len(linkage.found) if root == GROUND_BODY else 0):
        end = graph.first_ends[linkage.found[i]]
        while end >= 0 and status == 0:
            if _mover_at(state, end ^ 1) == GROUND_BODY and _carries(linkage, state, end >> 1):
                status = _cross(linkage, editor, -1, end)
            end = graph.next_ends[end]
    while index < len(linkage.placed):
        body = linkage.placed[index]
        end = graph.first_ends[body]
        while end >= 0 and status == 0:
            if _carries(linkage, state, end >> 1):
                status = _cross(linkage, editor, linkage.bodies[body].part, end ^ 1)
            end = graph.next_ends[end]
        index += 1
    return status


@kernel
def split(linkage: Linkage, editor: Editor) -> int:
    """Split the mechanisms at the set joints, and make the bodies that move those of the edit."""
    for i in range(len(linkage.parts)):
        joint = linkage.parts[i].joint
        if linkage.parts[i].sign == 0:
            start = max(_mover_at(editor.state, 2 * joint), _mover_at(editor.state, 2 * joint + 1))
            if start == GROUND_BODY:
                return editor.refuse(IN_A_LOOP, -1, joint, ZERO)
            status = _split_mechanism(linkage, editor, _find_mechanism(linkage, editor.state, start))
            if status:
                return status
    return 0
