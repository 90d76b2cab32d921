"""Adds joints, and changes what acts along their axes. The caller holds the store's lock."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from jostle.checks import Floats, Ints
from jostle.geometry.joint_axes import DISTANCE, RX, twist
from jostle.math import IDENTITY, Quat, Vec3
from jostle.shapes.algebra import stacked, vector
from jostle.state.edit.draft import last_occurrences, require
from jostle.state.edit.joint_frames import JointBodies
from jostle.state.schema.component import Column, component, encoded
from jostle.state.schema.joint import (
    JOINT_COMPONENTS,
    JOINT_KINDS,
    LOCKABLE_AXIS_BITS,
    Coupling,
    JointState,
)
from jostle.state.schema.rules import CAP, GAIN_RULE
from jostle.state.storage.joint_bits import derive_bits
from jostle.state.storage.joint_table import AxisFields
from jostle.state.storage.refusals import no_main_axis
from jostle.state.storage.store import Store

THE_WORLD = np.array([-1])

# Each of these acts on the main axis, or in a joint that has none on every axis that is not locked.
_AXIS_COMPONENTS = {
    "friction": component(0, GAIN_RULE, "A dry force against any motion, in N or N m."),
    "drag": component(0, GAIN_RULE, "A viscous force against the speed, in N s/m or N m s/rad."),
    "armature": component(
        0, GAIN_RULE, "The kg or kg m² that only this axis has to move, as of a geared rotor."
    ),
    "max_velocity": component(
        np.inf, CAP, "The speed beyond which its motor does not drive it, in m/s or rad/s."
    ),
}
FREE_AXIS_COMPONENTS = {name: replace(item, name=name) for name, item in _AXIS_COMPONENTS.items()}
_KEYWORDS = JOINT_COMPONENTS | FREE_AXIS_COMPONENTS
_NO_NAME = np.array([""], object)

_FREE_JOINT = np.zeros(1, JointState.dtype())
_FREE_JOINT["alive"], _FREE_JOINT["break_force"], _FREE_JOINT["break_torque"] = True, np.inf, np.inf
_FREE_JOINT["axes"]["low"], _FREE_JOINT["axes"]["high"], _FREE_JOINT["axes"]["limit_stiffness"] = (
    -np.inf,
    np.inf,
    np.inf,
)
_FREE_JOINT["axes"]["max_velocity"] = np.inf
_FREE_JOINT_BYTES = _FREE_JOINT.view(np.uint8)[None]


@dataclass
class Plan:
    """A joint in world coordinates, before it has bodies. Each array is one value, or has a row a joint."""

    kind: str
    main_axis: int = -1
    locked: list[int] = field(default_factory=list)  # axes that are held at zero
    laws: dict[int, AxisFields] = field(default_factory=dict)
    anchor_a: Floats | None = None  # by default the center of mass of a, or of b if only that is dynamic
    anchor_b: Floats | None = None  # by default the same
    rotation_a: Quat | None = IDENTITY  # None points Z from the anchor to that center of mass
    rotation_b: Quat | None = None  # by default the same
    distance_axes: tuple[int, ...] = (1, 1, 1)
    swing_axes: tuple[int, ...] = (1, 1, 0)


def frame_along(direction: Vec3) -> Quat:
    """Return a rotation that takes Z to a direction, or none for a direction of zero.

    It is the shortest one from +Z or from −Z, whichever is nearer, since the arc from the other is
    ill-defined.
    """
    (x, y, z), length = direction, direction.length()
    up, down, far = 1.0 * (z >= 0), 1.0 * (z < 0), length + abs(z) + (length == 0)
    return Quat(down * far - up * y, up * x, down * x, up * far - down * y).unit()


def add(
    store: Store, plan: Plan, a: Ints, b: Ints, count: int | None, components: Mapping[str, object]
) -> tuple[Ints, Ints]:
    """Add `count` joints, or a lone one, between these rows of bodies. Returns their ids and their rows."""
    values = encoded(_KEYWORDS, components, count, "component of a joint")
    joints = _FREE_JOINT_BYTES.repeat(1 if count is None else count, axis=0).view(_FREE_JOINT.dtype)[:, 0]
    joints["a"], joints["b"] = a, b
    if np.count_nonzero(same := joints["a"] == joints["b"]):
        place = "" if count is None else f" (row {same.argmax()})"
        body = store.bodies.view["id"][joints["a"][same.argmax()]]
        raise ValueError(f"a joint needs two different bodies, but both ends are body {body}{place}")
    joints["kind"], joints["main_axis"] = JOINT_KINDS.index(plan.kind), plan.main_axis
    joints["distance_axes"], joints["swing_axes"] = plan.distance_axes, plan.swing_axes
    axes = joints["axes"]
    axes["low"][:, plan.locked] = axes["high"][:, plan.locked] = 0
    for axis, fields in plan.laws.items():
        for name, value in fields.items():
            axes[name][:, axis] = value
    derive_bits(joints)
    for name, value in values.items():
        if name in FREE_AXIS_COMPONENTS:
            rows, acting = _acting_axes(joints["main_axis"], joints["locked"])
            axes[name][rows, acting] = np.broadcast_to(value, len(joints))[rows]
            derive_bits(joints)
        elif name != "name":
            joints[name] = value
    if len(joints):
        _place_frames(store, plan, joints)
    return store.add_joints(joints, values["name"].reshape(-1) if "name" in values else _NO_NAME)


def _place_frames(store: Store, plan: Plan, joints: Column) -> None:
    """Convert the plan's anchors and rotations from world coordinates into the frames of the two bodies."""
    a, b = JointBodies(store.bodies, joints["a"]), JointBodies(store.bodies, joints["b"])

    def center() -> Vec3:
        return vector(np.where((b.dynamic & ~a.dynamic)[:, None], stacked(b.center), stacked(a.center)))

    anchor_a = center() if plan.anchor_a is None else vector(plan.anchor_a)
    anchor_b = anchor_a if plan.anchor_b is None else vector(plan.anchor_b)
    if (rotation := plan.rotation_a) is None:
        rotation = frame_along(center() - anchor_a)
    joints["anchor_a"], joints["frame_a"] = a.to_body(anchor_a, rotation)
    joints["anchor_b"], joints["frame_b"] = b.to_body(anchor_b, plan.rotation_b or rotation)
    if plan.rotation_b is not None:  # start in the turn that is nearest to the limits
        turning = joints["axes"][:, RX:DISTANCE]
        joints["angles"] = np.clip(0, turning["low"], turning["high"])
        relative, near = plan.rotation_b.unit().inverse() * rotation.unit(), vector(joints["angles"])
        for index in range(3):
            joints["angles"][:, index] = twist(relative, index, near[index])[0]


def _acting_axes(main_axis: Column, locked: Column) -> tuple[Ints, Ints]:
    """List the axes that `FREE_AXIS_COMPONENTS` act on, each with the index of its joint."""
    bits = np.where(main_axis < 0, ~locked & LOCKABLE_AXIS_BITS, 1 << np.maximum(main_axis, 0))
    places, axes = np.nonzero(bits[:, None] >> np.arange(DISTANCE + 1) & 1)
    return places, axes


def assign_to_free_axes(store: Store, rows: Ints, along: int, name: str, value: Column) -> None:
    """Assign one of `FREE_AXIS_COMPONENTS`."""
    table = store.joints
    main = np.full(len(rows), along - 1) if along else table.view["main_axis"][rows]
    places, axes = _acting_axes(main, table.view["locked"][rows])
    fields = {name: np.broadcast_to(value, len(rows))[places]}
    store.edit_joints(rows, table.axis_change(rows[places], axes, fields))


def main_axes(store: Store, rows: Ints, wanted: str) -> Ints:
    """Return the one free axis of each joint.

    If a joint has none, raise an error that names what was `wanted`.
    """
    view = store.joints.view
    axes: Ints = view["main_axis"][rows]
    if np.count_nonzero(axes < 0):
        raise no_main_axis(view[rows[axes.argmin()]], wanted)
    return axes


def couple(store: Store, followers: Ints, leaders: Ints, ratio: Floats, offset: Floats) -> None:
    """Gear joints together. Of a follower that is listed twice, the last counts."""
    main_axes(store, np.concatenate([followers, leaders]), "position to couple")
    require(
        "follower", store.joints.view["id"][followers], followers != leaders, "another joint than its leader"
    )
    couplings = np.zeros(len(followers), Coupling.dtype())
    couplings["follower"], couplings["leader"] = followers, leaders
    couplings["ratio"], couplings["offset"] = ratio, offset
    last = last_occurrences(followers)
    store.edit_joints(*store.joints.coupling(followers, couplings[last]))
