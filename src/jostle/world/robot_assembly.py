"""Adds the description of a robot to a world, which is the work of `World.add_urdf` and `World.add_mjcf`."""

from __future__ import annotations

import contextlib
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jostle import checks
from jostle.checks import Floats, Ints
from jostle.constants import MAX_FORCE, MAX_GAIN, MAX_POSITION, MAX_SPEED, MAX_TRIANGLES
from jostle.errors import FormatError
from jostle.formats.robot import Frame, GearSpec, MovingJoint, RobotSpec
from jostle.formats.robot_meshes import RobotVisuals
from jostle.formats.scene import JointSpec
from jostle.geometry.joint_axes import DISTANCE, SWING
from jostle.shapes import Compound
from jostle.shapes.algebra import compose, quaternion, rotate, stacked, vector
from jostle.state import snapshot as snapshots
from jostle.state.edit.joint_addition import frame_along
from jostle.state.edit.robots import put_at
from jostle.state.schema.joint import TendonTerm
from jostle.state.schema.rules import AXIS_NAMES
from jostle.state.storage.robots import Keyframe, LinkPlace, RobotRecord
from jostle.world.bodies import Body
from jostle.world.editing import Editing
from jostle.world.handles import Selection
from jostle.world.joint_kinds import Ball, Generic, Hinge, JointKind, Slider
from jostle.world.joints import Joint, Joints
from jostle.world.laws import Limit, Motor, motor_fields
from jostle.world.robot import Robot

_THE_ONLY_WORLD = np.zeros(1, np.int64)


class Assembly(NamedTuple):
    """A robot that has been read from its file, with the arguments that say how to put it into a world."""

    path: str | os.PathLike[str]
    spec: RobotSpec
    base: Frame
    fixed_base: bool = False
    motor: Motor | None = None
    self_collide: bool = True
    exact: bool = True
    velocity_limits: bool = False

    def add_to(self, world: Editing) -> Robot:
        """Add all of the robot, or nothing."""
        motors = self._motors()
        self._build(type(world)(), motors)  # a dry run, so that a fault in the file uses up no id of `world`
        store = world._store
        with store.lock:
            store.require_idle()
            before = snapshots.take(store)
            try:
                return self._build(world, motors)
            except BaseException:
                snapshots.restore(store, before)
                raise

    @property
    def _listed(self) -> list[int]:
        """The places in the description of the joints that make up `Robot.joints`."""
        return [place for place, joint in enumerate(self.spec.joints) if joint.is_listed and not joint.mimic]

    def _motors(self) -> dict[int, Motor]:
        """Make a motor for each of `Robot.joints` from its row of `motor`, capped by the file's effort."""
        motor_fields("motor", self.motor)
        if self.motor is None:
            return {}
        listed, motors = self._listed, {}
        self.motor._require_rows(len(listed))
        for row, place in enumerate(listed):
            own = {
                name: value[row] if np.ndim(value) else value for name, value in self.motor._arguments.items()
            }
            own["max_force"] = min(own["max_force"], self.spec.joints[place].effort)
            motors[place] = Motor(**own)
        return motors

    def _build(self, world: Editing, motors: dict[int, Motor]) -> Robot:
        """Add the tree with its joints at zero, move it to its start, and add the rest there."""
        spec, store = self.spec, world._store
        bodies = self._add_bodies(world)
        ids = np.zeros(len(spec.joints), np.int64)
        for place, joint in enumerate(spec.joints):
            with self._blamed(f"joint {joint.name!r}"):
                ids[place] = self._add_joint(world, joint, bodies, motors.get(place)).id
        with self._blamed("the couplings and limits"):
            self._couple(world, ids)
            if spec.start is None:
                self._move_into_limits(world, ids)
        with self._blamed("the keyframes"):
            record = self._record(world, bodies, ids)
            if spec.start is not None:
                put_at(store, record, record.start, _THE_ONLY_WORLD)
        for loop in spec.loops:
            with self._blamed(f"constraint {loop.components['name']!r}"):
                add_generic_joint(world, loop._replace(frames=self._placed_frames(loop.frames)), bodies)
        with self._blamed("the actuators and tendons"):
            self._add_tendons(world, store.joints.find(ids))
        visuals = RobotVisuals(spec)
        sources = {body.id: (body.shape, partial(visuals.render_meshes, i)) for i, body in enumerate(bodies)}
        store.add_robot(record := replace(record, visuals=sources))
        return Robot._of(store, record)

    def _add_bodies(self, world: Editing) -> list[Body]:
        group = 0 if self.self_collide else _unused_group(world)
        bodies: list[Body] = []
        for shape, components in self.spec.bodies:
            frame = self.base.then(Frame(components["position"], components["rotation"]))
            motion = "static" if self.fixed_base and not bodies else components["motion"]
            with self._blamed(f"link {components['name']!r}"):
                changes = {"motion": motion, "group": group, **frame._asdict()}
                bodies.append(world.add_body(shape, **components | changes))
        return bodies

    def _add_joint(self, world: Editing, spec: MovingJoint, bodies: list[Body], motor: Motor | None) -> Joint:
        child, parent = bodies[spec.child], None if spec.parent is None else bodies[spec.parent]
        motor = Motor(target=0, stiffness=spec.spring, damping=0) if spec.spring else motor
        kind = _kind(spec, Frame(np.array(child.position), np.array(child.rotation, np.float64)), motor)
        resistances: dict[str, Any] = {"drag": spec.drag, "friction": spec.friction}
        joint = world.add_joint(
            kind, child, parent, name=spec.name, exact=self.exact, collide=spec.collide, **resistances
        )
        fields = {
            name: checks.within(name, value, low=0, high=MAX_GAIN) for name, value in spec.axis_fields.items()
        }
        if self.velocity_limits:
            fields["max_velocity"] = np.array(spec.max_velocity)
        if fields:
            table, (row,) = world._store.joints, joint._selection.rows()
            axes = [axis for axis in range(DISTANCE) if not table.view["locked"][row] >> axis & 1]
            for name, value in fields.items():  # A ball's only limit is on its whole rotation.
                chosen = np.array([SWING] if spec.kind == "ball" and name.startswith("limit") else axes, int)
                rows = np.full(len(chosen), row)
                world._store.edit_joints(rows, table.axis_change(rows, chosen, {name: value}))
        return joint

    def _couple(self, world: Editing, ids: Ints) -> None:
        """Add the gears, and those of the mimic joints."""
        places = {joint.name: place for place, joint in enumerate(self.spec.joints)}
        gears = [*self.spec.gears]
        for place, joint in enumerate(self.spec.joints):
            if mimic := joint.mimic:
                gears.append(GearSpec(place, places[mimic.leader], mimic.ratio, mimic.offset))
        if gears:
            followers, leaders, ratios, offsets = map(list, zip(*gears, strict=True))
            world.couple(_joints(world, ids[followers]), _joints(world, ids[leaders]), ratios, offsets)

    def _move_into_limits(self, world: Editing, ids: Ints) -> None:
        """Start a joint whose limits leave out zero at the nearer one, and a mimic at its offset."""
        joints = self.spec.joints
        posed = [place for place in self._listed if joints[place].kind in ("hinge", "slider")]
        starts = [float(np.clip(0, *joints[place].limits or (0, 0))) for place in posed]
        if any(starts) or any(joint.mimic and joint.mimic.offset for joint in joints):
            _joints(world, ids[posed]).position = starts

    def _record(self, world: Editing, bodies: list[Body], ids: Ints) -> RobotRecord:
        """Write down what the world has to remember of the robot."""
        spec, store, links = self.spec, world._store, {}
        for name, link in spec.links.items():
            # Contacts number the faces of a lone mesh as its parts.
            is_whole = link.parts and not isinstance(spec.bodies[link.body].shape, Compound)
            links[name] = LinkPlace(link.body, *link.frame, range(MAX_TRIANGLES) if is_whole else link.parts)
        body_ids = np.array([body.id for body in bodies])
        if spec.start is None:
            stored, rest = store.bodies.view[store.bodies.find(body_ids)], np.zeros((len(bodies), 3))
            poses = (stored[name].astype(np.float64) for name in ("position", "rotation"))
            angles = store.joints.view["angles"][store.joints.find(ids)].astype(np.float64)
            start = Keyframe(next(poses), next(poses), rest, rest, angles, np.zeros(0))
        else:
            start = self._placed(spec.start)
        names = {joint.name: id for joint, id in zip(spec.joints, ids.tolist(), strict=True)}
        keyframes = {name: self._placed(keyframe) for name, keyframe in spec.keyframes.items()}
        joints = ids, ids[self._listed], names, spec.jointless
        return RobotRecord(spec.name, body_ids, *joints, links, tuple(spec.actuators), start, keyframes)

    def _placed(self, keyframe: Keyframe) -> Keyframe:
        """Move a keyframe from the file's frame to the world's, and check it."""

        def bounded(name: str, values: Floats, limit: float) -> Floats:
            return checks.within(name, values, values.shape[1:], len(values), low=-limit, high=limit)

        origin, turn = self.base
        return Keyframe(
            bounded("position", origin + rotate(turn, keyframe.position), MAX_POSITION),
            stacked((quaternion(turn) * quaternion(keyframe.rotation)).unit()),
            bounded("velocity", rotate(turn, keyframe.velocity), MAX_SPEED),
            bounded("angular_velocity", rotate(turn, keyframe.angular_velocity), MAX_SPEED),
            bounded("angles", keyframe.angles, MAX_POSITION),
            bounded("control", keyframe.control, MAX_FORCE),
        )

    def _placed_frames(self, frames: dict[str, Floats]) -> dict[str, Floats]:
        """Move the two frames of a joint from the file's frame to the world's."""
        on_a = self.base.then(Frame(frames["anchor"], frames["rotation"]))
        on_b = self.base.then(Frame(frames["anchor_b"], frames["rotation_b"]))
        return dict(zip(("anchor", "rotation", "anchor_b", "rotation_b"), (*on_a, *on_b), strict=True))

    def _add_tendons(self, world: Editing, rows: Ints) -> None:
        """Write each tendon as a run of terms. `rows` are those of the description's joints."""
        terms, first = np.zeros(sum(len(tendon.terms) for tendon in self.spec.tendons), TendonTerm.dtype()), 0
        terms["actuator"] = -1
        for tendon in self.spec.tendons:
            run, head = terms[first : first + len(tendon.terms)], terms[first]
            places, run["coefficient"] = zip(*tendon.terms, strict=True)
            run["row"] = rows[list(places)]
            head["terms"], head["actuator"] = len(run), tendon.actuator
            gains = checks.within("a gain", [tendon.gain, *tendon.bias], (4,), low=-MAX_GAIN, high=MAX_GAIN)
            head["gain"], head["bias"] = gains[0], gains[1:]
            head["min_control"], head["max_control"] = tendon.control_range
            head["min_force"], head["max_force"] = tendon.force_range
            head["low"], head["high"] = tendon.limits
            first += len(run)
        if len(terms):
            world._store.edit_joints(
                terms["row"].astype(np.int64), world._store.joints.tendon_addition(terms)
            )

    @contextlib.contextmanager
    def _blamed(self, place: str) -> Iterator[None]:
        """Report a refused argument as a fault at this place in the file."""
        try:
            yield
        except ValueError as error:
            raise FormatError(f"{self.path}: {place}: {error}") from None


def add_generic_joint(world: Editing, joint: JointSpec, bodies: Sequence[Body]) -> None:
    """Add a joint that a file describes, between two of that file's bodies."""
    limits = {key: Limit(**keywords) for key, keywords in joint.limits.items()}
    motors = {key: Motor(**keywords) for key, keywords in joint.motors.items()}
    a, b = bodies[joint.a], None if joint.b is None else bodies[joint.b]
    world.add_joint(Generic(limits=limits, motors=motors, **joint.frames), a, b, **joint.components)


def _joints(world: Editing, ids: Ints) -> Joints:
    return Joints._many(Selection.of_ids(world._store, world._store.joints, ids))


def _unused_group(world: Editing) -> int:
    """Find a negative collision group that no body has, so that the robot's links pass through each other.

    The search starts at the lowest of all, far from the small numbers that users pick.
    """
    table = world._store.bodies
    used = set(table.view["group"][table.alive].tolist())
    return next(group for group in itertools.count(-(2**31) + table.next_id % 2**30) if group not in used)


def _kind(joint: MovingJoint, frame: Frame, motor: Motor | None) -> JointKind:
    """Describe a joint of the file as one of ours, for a child body that is at `frame`."""
    anchor, axis = frame.position + rotate(frame.rotation, joint.anchor), rotate(frame.rotation, joint.axis)
    if joint.kind == "hinge":
        return Hinge(anchor, axis, joint.limits, motor)
    if joint.kind == "slider":
        return Slider(axis, joint.limits, motor, anchor)
    if joint.kind == "ball" and motor is None and joint.limits is None:
        return Ball(anchor)
    free, rotation = ("rx", "ry", "rz"), frame.rotation
    if joint.kind == "planar":
        free, rotation = ("x", "y", "rz"), compose(rotation, stacked(frame_along(vector(joint.axis))).ravel())
    limits: dict[str, tuple[float, float]] = {name: (0, 0) for name in AXIS_NAMES if name not in free}
    if joint.limits:
        limits[" ".join(free)] = joint.limits
    return Generic(anchor, rotation, limits, dict.fromkeys(free, motor) if motor else None)
