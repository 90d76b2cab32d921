"""Sets the positions and velocities of joints by forward kinematics, which moves the bodies beyond them.

A rigid motion x → q x + t is a row of seven numbers. A twist, which is the velocity field x → v + ω × x of a
rigid body, is a row of six. Both are in world coordinates, and both accumulate along the way from the root of
a mechanism to a body. The caller holds the store's lock.
"""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import MAX_POSITION, MAX_SPEED
from jostle.geometry.joint_axes import DISTANCE, RX
from jostle.math import ZERO, Quat, Vec3, cross
from jostle.shapes.algebra import quaternion, stacked, vector
from jostle.state.edit.draft import require
from jostle.state.edit.joint_frames import JointBodies, JointFrames
from jostle.state.edit.joints import main_axes
from jostle.state.edit.linkage import linkage
from jostle.state.schema.body import AWAKE
from jostle.state.schema.component import Column
from jostle.state.storage.store import Store

_IDENTITY_MOTION = np.array([[0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 0.0]])


def set_positions(store: Store, rows: Ints, positions: Floats) -> None:
    """Move the bodies so that the joints stand at these positions. Every joint keeps its velocity."""
    axes = main_axes(store, rows, "position")
    require("position", positions.reshape(-1), (axes != DISTANCE) | (positions >= 0), "a length from zero up")
    if not len(rows):
        return store.require_idle()
    rows, positions = _with_coupled(store, rows, positions, offsets=True)
    joints, tree = store.joints.packed(rows)[0], linkage(store, rows)
    frames = JointFrames(store.bodies, joints)
    turn, slide = _screws(frames, joints, (positions - frames.main()[0]) * tree.signs)
    with np.errstate(divide="ignore"):
        rotation = Quat.from_turn(turn).unit()
    own = _rows(rotation, frames.anchor_a - rotation.rotate(frames.anchor_a) + slide)
    motions = _accumulate(tree.parents, own, _composed)

    # Each part keeps its velocity relative to the link that carries it.
    carriers = _twist_of(JointBodies(store.bodies, np.where(tree.signs > 0, joints["b"], joints["a"])))
    before = np.concatenate([motions, _IDENTITY_MOTION])[tree.parents]
    changes = _accumulate(
        tree.parents, _transformed_twist(before, carriers) - _transformed_twist(motions, carriers), np.add
    )

    bodies, motion = JointBodies(store.bodies, tree.bodies), motions[tree.parts]
    rotation, shift = quaternion(motion[:, :4]), vector(motion[:, 4:])
    position = stacked(rotation.rotate(bodies.position) + shift)
    _require_within("position", position, MAX_POSITION)
    turned = stacked((rotation * bodies.rotation).unit())
    values = {
        "position": position,
        "previous_position": position,
        "rotation": turned,
        "previous_rotation": turned,
    }
    twists = _transformed_twist(motion, _twist_of(bodies)) + changes[tree.parts]
    values |= _velocities(twists, rotation.rotate(bodies.center) + shift)

    angles, turning = joints["angles"], np.flatnonzero(~frames.linear)
    angles[turning, joints["main_axis"][turning] - RX] = positions[turning]
    store.edit_joints(rows, store.joints.assignment(rows, {"angles": angles}), tree.bodies, AWAKE | values)


def set_velocities(store: Store, rows: Ints, velocities: Floats) -> None:
    """Change the bodies' velocities so that the joints move at these rates."""
    main_axes(store, rows, "velocity")
    if not len(rows):
        return store.require_idle()
    rows, velocities = _with_coupled(store, rows, velocities, offsets=False)
    joints, tree = store.joints.packed(rows)[0], linkage(store, rows)
    frames = JointFrames(store.bodies, joints)
    angular_velocity, slide = _screws(frames, joints, (velocities - frames.main_rate()) * tree.signs)
    changes = _accumulate(
        tree.parents, _rows(angular_velocity, slide - cross(angular_velocity, frames.anchor_a)), np.add
    )
    bodies = JointBodies(store.bodies, tree.bodies)
    store.edit(tree.bodies, AWAKE | _velocities(_twist_of(bodies) + changes[tree.parts], bodies.center))


def _with_coupled(store: Store, rows: Ints, values: Floats, offsets: bool) -> tuple[Ints, Floats]:
    """Add the joints that are geared to these rows, with the values that the gears give them."""
    wanted = dict(zip(rows.tolist(), np.broadcast_to(values, len(rows)).tolist(), strict=True))
    gears = defaultdict(list)
    for follower, leader, ratio, offset in store.joints.couplings.view.tolist():
        gears[leader].append((follower, ratio, offset * offsets))
        if ratio:
            gears[follower].append((leader, 1 / ratio, -offset * offsets / ratio))
    queue = list(wanted)
    for row in queue:
        for other, ratio, offset in gears[row]:
            if other not in wanted:
                wanted[other] = ratio * wanted[row] + offset
                queue.append(other)
    geared = np.array(list(wanted.values()))
    require(
        "the value for a coupled joint", geared, np.abs(geared) <= MAX_POSITION, f"at most {MAX_POSITION:g}"
    )
    return np.array(queue), geared


def _screws(frames: JointFrames, joints: Column, amounts: Floats) -> tuple[Vec3, Vec3]:
    """Return the rotation about a's anchor and the slide that change each main coordinate by `amounts`."""
    linear = frames.linear[:, None]
    axis = stacked(frames.frame_b.rotate(vector(np.eye(3)[joints["main_axis"] % 3])))
    along = np.where(linear, frames.main()[1], axis) * amounts[:, None]
    return vector(np.where(linear, 0.0, along)), vector(np.where(linear, along, 0.0))


def _accumulate(parents: Ints, own: Floats, combine: Callable[[Floats, Floats], Floats]) -> Floats:
    """Combine each item of a tree with all its ancestors.

    This is pointer jumping: each round doubles the number of ancestors covered, so a long chain takes few
    rounds.
    """
    totals, above = own.copy(), parents.copy()
    while len(pending := np.flatnonzero(above >= 0)):
        totals[pending] = combine(totals[above[pending]], totals[pending])
        above[pending] = above[above[pending]]
    return totals


def _rows(first: Quat | Vec3, second: Vec3) -> Floats:
    """Join the angular and the linear part of rigid motions, or of twists, into rows."""
    return np.hstack([stacked(first), stacked(second)])


def _composed(outer: Floats, inner: Floats) -> Floats:
    """Return the rigid motion that does `inner` and then `outer`."""
    rotation = quaternion(outer[:, :4])
    shift = rotation.rotate(vector(inner[:, 4:])) + vector(outer[:, 4:])
    return _rows(rotation * quaternion(inner[:, :4]), shift)


def _twist_of(bodies: JointBodies) -> Floats:
    """Return each body's angular velocity, with the velocity of its material at the world's origin."""
    return _rows(bodies.angular_velocity, bodies.velocity_at(ZERO))


def _transformed_twist(motion: Floats, twist: Floats) -> Floats:
    """Return what a twist becomes when a rigid motion carries its body along."""
    rotation = quaternion(motion[:, :4])
    angular_velocity = rotation.rotate(vector(twist[:, :3]))
    return _rows(
        angular_velocity,
        rotation.rotate(vector(twist[:, 3:])) - cross(angular_velocity, vector(motion[:, 4:])),
    )


def _velocities(twists: Floats, centers: Vec3) -> dict[str, Floats]:
    """Convert twists into the velocity columns of bodies that have these centers of mass."""
    velocity = stacked(vector(twists[:, 3:]) + cross(vector(twists[:, :3]), centers))
    values = {"velocity": velocity, "angular_velocity": twists[:, :3]}
    for name, value in values.items():
        _require_within(name, value, MAX_SPEED)
    return values


def _require_within(name: str, vectors: Floats, limit: float) -> None:
    if not (np.abs(vectors) <= limit).all():
        raise ValueError(f"this would take the {name} of a body beyond {limit:g}")
