"""Applies forces and impulses to bodies, and starts the moves of kinematic ones.

The arguments have been checked already, and the caller holds the store's lock.
"""

import numpy as np

from jostle.checks import Floats, Ints
from jostle.constants import MAX_SPEED
from jostle.shapes.algebra import quaternion, stacked, vector
from jostle.state.edit.draft import last_occurrences, require
from jostle.state.edit.kinematics import Kinematics
from jostle.state.schema.body import AWAKE, DYNAMIC, KINEMATIC, MOTIONS
from jostle.state.schema.component import Column
from jostle.state.schema.tables import Move, Push
from jostle.state.storage.store import Store


def push(store: Store, rows: Ints, force: Floats, torque: Floats, steps: Ints) -> None:
    """Queue a force and a torque that act for some `steps` on those of the bodies that are dynamic."""
    records = np.zeros(len(rows), Push.dtype())
    records["row"], records["steps"], records["force"], records["torque"] = rows, steps, force, torque
    dynamic = store.bodies.view["motion"][rows] == DYNAMIC
    store.edit(rows[dynamic], AWAKE, push=records.compress(dynamic))


def apply_impulse(store: Store, rows: Ints, impulse: Floats | None, angular_impulse: Floats | None) -> None:
    """Change the velocities of those bodies that are dynamic. A body that is listed twice gets both."""
    bodies = Kinematics(store.bodies, rows)
    changes = {}
    if impulse is not None:
        changes["velocity"] = bodies.velocity_from(impulse)
    if angular_impulse is not None:
        changes["angular_velocity"] = bodies.angular_velocity_from(vector(angular_impulse))
    dynamic = bodies["motion"] == DYNAMIC
    distinct, place = np.unique(rows, return_inverse=True) if len(rows) > 1 else (rows, np.arange(len(rows)))
    values = {}
    for component, change in changes.items():
        total = store.bodies.view[component][distinct].astype(np.float64)
        np.add.at(total, place[dynamic], change[dynamic])
        _require_speed(f"the {component} after the impulse", total[place])
        values[component] = total[place[dynamic]]
    store.edit(rows[dynamic], AWAKE | values)


def move(store: Store, rows: Ints, position: Floats, rotation: Floats | None, steps: Ints) -> None:
    """Give kinematic bodies the constant velocities that lead to a pose, and note where they stop."""
    bodies = Kinematics(store.bodies, rows)
    motion = bodies["motion"]
    require("motion", np.array(MOTIONS)[motion], motion == KINEMATIC, "'kinematic' for move_to")
    records = np.zeros(len(rows), Move.dtype())
    records["row"], records["steps"], records["position"] = rows, steps, position
    records["rotation"] = bodies["rotation"] if rotation is None else rotation

    target = quaternion(records["rotation"])
    travel = bodies.arm_to(position) + target.rotate(vector(bodies["center_of_mass"]))
    with np.errstate(divide="ignore"):
        turn = (target * bodies.rotation.inverse()).turn()
    seconds = steps.reshape(-1, 1) * store.setting("dt")
    values = {"velocity": stacked(travel) / seconds, "angular_velocity": stacked(turn) / seconds}
    _require_speed("the velocity for move_to", values["velocity"])
    last = last_occurrences(rows)
    store.edit(rows, AWAKE | values, move=records.take(last))


def _require_speed(name: str, velocity: Column) -> None:
    """Refuse a velocity that the solver could not hold in float32."""
    require(
        name, velocity, (np.abs(velocity) <= MAX_SPEED).all(axis=1), f"at most {MAX_SPEED:g} on each axis"
    )
