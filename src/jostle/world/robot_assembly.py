"""Adds the bodies and joints of a URDF file to a world, which is the work of `World.add_urdf`."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from jostle.errors import FormatError
from jostle.formats.urdf import Frame, MovingJoint, RobotSpec
from jostle.formats.urdf.visuals import UrdfVisuals
from jostle.shapes.algebra import compose, rotate, stacked, vector
from jostle.state.edit.joints import frame_along
from jostle.state.schema.rules import AXIS_NAMES
from jostle.world.bodies import Bodies, Body
from jostle.world.editing import Editing
from jostle.world.handles import Selection
from jostle.world.joint_kinds import Ball, Generic, Hinge, JointKind, Slider
from jostle.world.joints import Joints
from jostle.world.laws import Motor, motor_fields
from jostle.world.robot import Robot


class Assembly(NamedTuple):
    """A robot that has been read from its file, with the arguments that say how to put it into a world."""

    path: str | os.PathLike[str]
    spec: RobotSpec
    base: Frame
    fixed_base: bool
    motor: Motor | None
    self_collide: bool
    exact: bool

    def add_to(self, world: Editing) -> Robot:
        """Add all of the robot, or nothing."""
        motors = self._motors()
        self._build(type(world)(), motors)  # a dry run, so that a fault in the file uses up no id of `world`
        store = world._store
        with store.lock:
            first = len(store.bodies)
            try:
                return self._build(world, motors)
            except BaseException:
                store.remove(np.arange(first, len(store.bodies)))
                raise

    def _motors(self) -> dict[str, Motor]:
        """Make a motor for each of `Robot.joints` from its row of `motor`, capped by the file's effort."""
        motor_fields("motor", self.motor)
        if self.motor is None:
            return {}
        driven, motors = [joint for joint in self.spec.joints if not joint.mimic], {}
        self.motor._require_rows(len(driven))
        for row, joint in enumerate(driven):
            own = {
                name: value[row] if np.ndim(value) else value for name, value in self.motor._arguments.items()
            }
            own["max_force"] = min(own["max_force"], joint.effort)
            motors[joint.name] = Motor(**own)
        return motors

    def _build(self, world: Editing, motors: dict[str, Motor]) -> Robot:
        """Add the bodies, the joints and the mimics' gears, and then move the joints into their limits."""
        group = 0 if self.self_collide else _unused_group(world)
        bodies: list[Body] = []
        for shape, components in self.spec.bodies:
            frame = self.base.then(Frame(components["position"], components["rotation"]))
            motion = "static" if self.fixed_base and not bodies else components["motion"]
            with self._blamed(f"link {components['name']!r}"):
                changes = {"motion": motion, "group": group, **frame._asdict()}
                bodies.append(world.add_body(shape, **components | changes))

        named = {}
        for joint in self.spec.joints:
            child, parent = bodies[joint.child], bodies[joint.parent]
            with self._blamed(f"joint {joint.name!r}"):
                kind = _kind(joint, _frame_of(child), motors.get(joint.name))
                named[joint.name] = world.add_joint(
                    kind,
                    child,
                    parent,
                    name=joint.name,
                    exact=self.exact,
                    drag=joint.drag,
                    friction=joint.friction,
                )

        def chosen(joints: list[MovingJoint]) -> Joints:
            ids = np.array([named[joint.name].id for joint in joints], np.int64)
            return Joints._many(Selection.of_ids(world._store, world._store.joints, ids))

        driven = [joint for joint in self.spec.joints if not joint.mimic]
        followers = [joint for joint in self.spec.joints if joint.mimic]
        gears = [joint.mimic for joint in followers if joint.mimic]
        by_name = {joint.name: joint for joint in driven}
        with self._blamed("the mimics and limits"):
            leaders = chosen([by_name[gear.leader] for gear in gears])
            world.couple(chosen(followers), leaders, [g.ratio for g in gears], [g.offset for g in gears])
            # A joint whose limits leave out zero starts at the nearer one, and a mimic at its offset.
            starts = {joint.name: float(np.clip(0, *joint.limits or (0, 0))) for joint in driven}
            posed = [joint for joint in driven if joint.kind in ("hinge", "slider")]
            if any(starts.values()) or any(gear.offset for gear in gears):
                chosen(posed).position = [starts[joint.name] for joint in posed]
        visuals = UrdfVisuals(self.spec)
        for place, body in enumerate(bodies):
            world._visuals[body.id] = body.shape, partial(visuals.render_meshes, place)
        added = Selection.of_ids(world._store, world._store.bodies, np.array([body.id for body in bodies]))
        return Robot(self.spec, Bodies._many(added), chosen(driven), named)

    @contextlib.contextmanager
    def _blamed(self, place: str) -> Iterator[None]:
        """Report a refused argument as a fault at this place in the file."""
        try:
            yield
        except ValueError as error:
            raise FormatError(f"{self.path}: {place}: {error}") from None


def _frame_of(body: Body) -> Frame:
    return Frame(np.array(body.position), np.array(body.rotation, np.float64))


def _unused_group(world: Editing) -> int:
    """Find a negative collision group that no body has, so that the robot's links pass through each other.

    The search starts at the lowest of all, far from the small numbers that users pick.
    """
    table = world._store.bodies
    used = set(table.view["group"].tolist())
    return next(group for group in itertools.count(-(2**31) + table.next_id % 2**30) if group not in used)


def _kind(joint: MovingJoint, frame: Frame, motor: Motor | None) -> JointKind:
    """Describe a URDF joint as one of ours, for a child body that is at `frame`."""
    anchor, axis = frame.position, rotate(frame.rotation, joint.axis)
    if joint.kind == "hinge":
        return Hinge(anchor, axis, joint.limits, motor)
    if joint.kind == "slider":
        return Slider(axis, joint.limits, motor, anchor)
    if joint.kind == "ball" and motor is None:
        return Ball(anchor)
    free, rotation = ("rx", "ry", "rz"), frame.rotation
    if joint.kind == "planar":
        free, rotation = ("x", "y", "rz"), compose(rotation, stacked(frame_along(vector(joint.axis))).ravel())
    locked = {name: (0, 0) for name in AXIS_NAMES if name not in free}
    return Generic(anchor, rotation, locked, dict.fromkeys(free, motor) if motor else None)
