"""Reads the <joint> elements: the tree that they make of the links, and the motion that each allows."""

import math

import numpy as np

from jostle.constants import MAX_ROBOT_LINKS
from jostle.formats.robot import UNLIMITED, Mimic, MovingJoint
from jostle.formats.tags import Tag, quoted
from jostle.shapes.algebra import dot

JOINT_TYPES = {
    "revolute": "hinge",
    "continuous": "hinge",
    "prismatic": "slider",
    "spherical": "ball",  # pybullet's
    "planar": "planar",
    "fixed": None,
    "floating": None,
}
_ONE_AXIS = ("hinge", "slider")


def named(robot: Tag, kind: str) -> dict[str, Tag]:
    """Index the links or the joints by name, in the file's order. A repeated name is an error."""
    tags: dict[str, Tag] = {}
    for tag in robot.all(kind):
        first = tags.setdefault(tag.text("name"), tag)
        if first is not tag:
            tag.fail(f"has the name of the {kind} on line {first.line}; rename one of them")
        if len(tags) > MAX_ROBOT_LINKS:
            robot.fail(f"may have at most {MAX_ROBOT_LINKS} {kind}s")
    return tags


def type_of(joint: Tag) -> str:
    word = joint.text("type").lower()
    return (
        word
        if word in JOINT_TYPES
        else joint.fail(f"must have one of the types {', '.join(JOINT_TYPES)}, got {quoted(word)}")
    )


def end_of(joint: Tag, end: str) -> str:
    """Return the name of the "parent" or the "child" link."""
    return joint[end].text("link")


def depth_first_links(links: dict[str, Tag], joints: dict[str, Tag]) -> dict[str, Tag | None]:
    """List every link with the joint that carries it, depth first from the root, which has none.

    It fails unless the joints make exactly one tree.
    """
    carriers: dict[str, Tag] = {}
    children: dict[str, list[str]] = {name: [] for name in links}
    advice = "A URDF must be a tree: delete a joint of the cycle, and close it with add_joint after loading"
    for joint in joints.values():
        for end in "parent", "child":
            if end_of(joint, end) not in links:
                joint[end].fail(f"names the link {quoted(end_of(joint, end))}, which the file does not have")
        child = end_of(joint, "child")
        first = carriers.setdefault(child, joint)
        if first is not joint:
            joint.fail(f"has the same child as the joint on line {first.line}, {quoted(child)}. {advice}")
        children[end_of(joint, "parent")].append(child)

    roots = [name for name in links if name not in carriers]
    if len(roots) > 1:
        links[roots[1]].fail(
            f"is not joined to {quoted(roots[0])}; add a fixed or floating joint between them"
        )
    order: dict[str, Tag | None] = {}
    waiting = roots
    while waiting:
        name = waiting.pop()
        order[name] = carriers.get(name)
        waiting += reversed(children[name])
    if len(order) < len(links):
        name = next(name for name in links if name not in order)
        for _ in links:  # so many steps up end on the cycle itself
            name = end_of(carriers[name], "parent")
        carriers[name].fail(f"is part of a cycle of links. {advice}")
    return order


def stated_limits(joint: Tag, version: tuple[int, int]) -> tuple[float, float]:
    """Read the lower and the upper limit. One that is left out is zero, but infinite from URDF 1.2 on."""
    if type_of(joint) not in ("revolute", "prismatic"):
        return UNLIMITED
    low, high = UNLIMITED if version >= (1, 2) else (0.0, 0.0)
    return joint["limit"].bound("lower", low), joint["limit"].bound("upper", high)


def joint_spec(
    joint: Tag, kind: str, child: int, parent: int, mimic: Mimic | None, version: tuple[int, int]
) -> MovingJoint:
    """Read the axis, the limits, the effort and the dynamics of a joint that moves."""
    axis = joint["axis"].numbers("xyz", (1, 0, 0)) if kind != "ball" else np.array([1.0, 0.0, 0.0])
    if not axis.any():
        joint["axis"].fail("must have an xyz other than zero, such as 0 0 1")
    axis /= np.abs(axis).max()
    limit, dynamics = joint["limit"], joint["dynamics"]
    # A mimic goes where its leader takes it. Its own limits are often a copy with the wrong sign.
    low, high = UNLIMITED if mimic else stated_limits(joint, version)
    is_limited = low <= high and (low, high) not in (
        UNLIMITED,
        (0, 0),
    )  # CAD exporters write zeros for "not set"
    effort, velocity = limit.bound("effort", 0), limit.bound("velocity", 0)
    return MovingJoint(
        joint.text("name"),
        kind,
        child,
        parent,
        axis / np.sqrt(dot(axis, axis)),
        (low, high) if is_limited else None,
        effort if effort > 0 else math.inf,
        dynamics.amount("damping", 0),
        dynamics.amount("friction", 0),
        mimic,
        velocity if velocity > 0 else math.inf,
    )


def mimics(joints: dict[str, Tag]) -> dict[str, Mimic]:
    """Resolve each mimic joint to the joint that it follows in the end, through any other mimics."""
    followers = {
        name: joint for name, joint in joints.items() if joint["mimic"] and JOINT_TYPES[type_of(joint)]
    }
    resolved: dict[str, Mimic] = {}
    for name in followers:
        trail: dict[str, Tag] = {}
        while name in followers and name not in resolved:
            tag = followers[name]["mimic"]
            if name in trail:
                tag.fail("is part of a cycle of mimics; one of its joints has to lead")
            trail[name], leader = tag, tag.text("joint")
            if leader not in joints:
                tag.fail(f"names the joint {quoted(leader)}, which the file does not have")
            if any(JOINT_TYPES[type_of(joints[end])] not in _ONE_AXIS for end in (name, leader)):
                tag.fail("can only couple revolute, continuous and prismatic joints")
            name = leader
        mimic = resolved.get(name, Mimic(name, 1.0, 0.0))
        for follower, tag in reversed(trail.items()):
            ratio = tag.number("multiplier", 1)
            mimic = Mimic(mimic.leader, ratio * mimic.ratio, ratio * mimic.offset + tag.number("offset", 0))
            resolved[follower] = mimic
    return resolved
