"""Adds joints, and changes what acts along their axes. The caller holds the store's lock."""

import functools
import struct
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import MAX_JOINTS
from jostle.geometry.joint_axes import DISTANCE
from jostle.native.runtime.layout import Struct
from jostle.state.edit.arguments import NO_ARGUMENT, Quantity, stored_field
from jostle.state.edit.draft import last_occurrences, require
from jostle.state.edit.joint_addition import acting_axes, append_joints
from jostle.state.schema.component import Column, component, encoded
from jostle.state.schema.joint import JOINT_COMPONENTS, JOINT_KINDS, Axis, Coupling, JointState, chosen_axis
from jostle.state.schema.rules import CAP, GAIN_RULE
from jostle.state.storage.joint_table import AxisFields
from jostle.state.storage.refusals import no_main_axis
from jostle.state.storage.store import Store, finish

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

_FRAME_VECTOR, _FRAME_ROTATION = Quantity("", (3,)), Quantity("", (4,))
_STORED_IN_JOINT = {name: stored_field(JointState, name) for name in JOINT_COMPONENTS if name != "name"}
_STORED_IN_AXIS = {name: stored_field(Axis, name) for name in FREE_AXIS_COMPONENTS}


@dataclass(slots=True)
class Plan:
    """A joint in world coordinates, before it has bodies. Each array is one value, or has a row a joint."""

    kind: str
    main_axis: int = -1
    locked: tuple[int, ...] = ()  # axes that are held at zero
    laws: dict[int, AxisFields] = field(default_factory=dict)
    anchor_a: Floats | None = None  # by default the center of mass of a, or of b if only that is dynamic
    anchor_b: Floats | None = None  # by default the same
    # Frame a has the world's axes, unless one of the next three says otherwise.
    axis: Floats | None = None  # along which its Z lies
    aims_at_center: bool = False  # Its Z points from the anchor to that center of mass.
    rotation_a: Floats | None = None
    rotation_b: Floats | None = None  # by default the same as frame a
    distance_axes: tuple[int, ...] = (1, 1, 1)
    swing_axes: tuple[int, ...] = (1, 1, 0)


@functools.cache
def _blank(
    kind: str,
    main_axis: int,
    locked: tuple[int, ...],
    distance_axes: tuple[int, ...],
    swing_axes: tuple[int, ...],
) -> bytes:
    """Return the record of a joint on whose other axes nothing acts."""
    joint = np.zeros((), JointState.dtype())
    joint["alive"], joint["break_force"], joint["break_torque"] = True, np.inf, np.inf
    joint["kind"], joint["main_axis"] = JOINT_KINDS.index(kind), main_axis
    joint["distance_axes"], joint["swing_axes"] = distance_axes, swing_axes
    axes = joint["axes"]
    axes["low"], axes["high"], axes["limit_stiffness"], axes["max_velocity"] = -np.inf, np.inf, np.inf, np.inf
    axes["low"][list(locked)] = axes["high"][list(locked)] = 0
    return joint.tobytes()


@functools.cache
def _law_field(axis: int, name: str) -> Quantity:
    """Declare a field of one of a joint's axes, as it is stored."""
    offset = Struct(JointState).offset("axes") + axis * Axis.dtype().itemsize + Struct(Axis).offset(name)
    return Quantity(name, dtype=Axis.dtype()[name], offset=offset, width=0)


def add(
    store: Store, plan: Plan, a: bytes, b: bytes, count: int | None, components: Mapping[str, object]
) -> int:
    """Add `count` joints, or a lone one, between these packed rows of bodies. Returns their first row."""
    fields, axis_fields, names = b"", b"", {}
    for axis, law in plan.laws.items():
        for name, value in law.items():
            fields += _law_field(axis, name).packed(value)
    for name, value in encoded(_KEYWORDS, components, count, "component of a joint").items():
        if name in _STORED_IN_JOINT:
            fields += _STORED_IN_JOINT[name].packed(value)
        elif name in _STORED_IN_AXIS:
            axis_fields += _STORED_IN_AXIS[name].packed(value)
        else:
            names[name] = value.reshape(-1)
    table, count = store.joints, 1 if count is None else count
    start, first_id = len(table), table.next_id
    if start + count > MAX_JOINTS:
        raise ValueError(f"a world holds at most {MAX_JOINTS} joints")
    store.require_idle()
    arguments = (
        struct.pack("5q", start, count, first_id, table.birth_salt, plan.aims_at_center),
        _blank(plan.kind, plan.main_axis, plan.locked, plan.distance_axes, plan.swing_axes),
        a,
        b,
        _packed(_FRAME_VECTOR, plan.anchor_a),
        _packed(_FRAME_VECTOR, plan.anchor_b),
        _packed(_FRAME_VECTOR, plan.axis),
        _packed(_FRAME_ROTATION, plan.rotation_a),
        _packed(_FRAME_ROTATION, plan.rotation_b),
        fields + NO_ARGUMENT,
        axis_fields + NO_ARGUMENT,
    )

    def write() -> None:
        store.call(append_joints, *arguments)
        table.take_appended(start, first_id + count, names)
        store.wake_jointed(range(start, start + count))

    finish(write)
    return start


def _packed(quantity: Quantity, value: Floats | None) -> bytes:
    return NO_ARGUMENT if value is None else quantity.packed(value)


def assign_to_free_axes(store: Store, rows: Ints, along: int, name: str, value: Column) -> None:
    """Assign one of `FREE_AXIS_COMPONENTS`."""
    table = store.joints
    main = chosen_axis(table.view["main_axis"][rows], np.full(len(rows), along))
    bits: Column = acting_axes(main, table.view["locked"][rows])  # type: ignore[arg-type, assignment]
    places, axes = np.nonzero(bits[:, None] >> np.arange(DISTANCE + 1) & 1)
    fields = {name: np.broadcast_to(value, len(rows))[places]}
    store.edit_joints(rows, table.axis_change(rows[places], axes, fields))


def main_axes(store: Store, rows: Ints, along: int, wanted: str) -> Ints:
    """Return the axis of each joint that `along` stands for, which by default is its one free axis.

    If a joint has none, raise an error that names what was `wanted`.
    """
    view = store.joints.view
    axes: Ints = chosen_axis(view["main_axis"][rows], np.full(len(rows), along))
    if np.count_nonzero(axes < 0):
        raise no_main_axis(view[rows[axes.argmin()]], wanted)
    return axes


def couple(store: Store, followers: Ints, leaders: Ints, ratio: Floats, offset: Floats) -> None:
    """Gear joints together. Of a follower that is listed twice, the last counts."""
    main_axes(store, np.concatenate([followers, leaders]), 0, "position to couple")
    require(
        "follower", store.joints.view["id"][followers], followers != leaders, "another joint than its leader"
    )
    couplings = np.zeros(len(followers), Coupling.dtype())
    couplings["follower"], couplings["leader"] = followers, leaders
    couplings["ratio"], couplings["offset"] = ratio, offset
    last = last_occurrences(followers)
    store.edit_joints(*store.joints.coupling(followers, couplings[last]))
