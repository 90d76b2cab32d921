"""A slider for each named hinge and slider joint, and for each actuator of a robot."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from jostle.constants import MAX_SLIDERS
from jostle.viewer.actuators import control_ranges, finite_range, has_target, hold_pose
from jostle.viewer.panel import Panel
from jostle.world import Joint, Joints, Robot, World


class Sliders:
    """The panel's sliders for joints and actuators.

    That of a joint sets its motor's target. Without one, or in a pause, it moves the joint.
    """

    def __init__(self, panel: Panel, world: World, is_playing: Callable[[], bool]) -> None:
        self._panel, self._world, self._is_playing = panel, world, is_playing
        self._actuator_folder = panel.gui.add_folder("Actuators", visible=False)
        self._joint_folder = panel.gui.add_folder("Joints", visible=False)
        self._all: Joints | None = None
        self._joints: dict[Joint, Any] = {}
        self._actuators: dict[tuple[Robot, int], Any] = {}

    def refresh(self) -> None:
        """Show the present values, and rebuild the sliders if joints have come or gone."""
        if (joints := self._world.joints) != self._all:
            self._all = joints
            for slider in (*self._joints.values(), *self._actuators.values()):
                slider.remove()
            self._add_joints(joints)
            self._add_actuators(self._world.robots)
        for joint, slider in self._joints.items():
            self._panel.display(slider, joint.target if has_target(joint) else joint.position)
        for (robot, place), slider in self._actuators.items():
            self._panel.display(slider, robot.control[place])

    def _add_joints(self, joints: Joints) -> None:
        """Add the joints' sliders. A side without a limit gets half a turn, or 1 m."""
        chosen = np.isin(joints.kind, ("hinge", "slider")) & (joints.name != "")
        chosen &= ~np.isin(joints._selection.rows(), self._world._store.state.couplings.view["follower"])
        self._joints = {}
        with self._joint_folder:
            for joint in joints[chosen][:MAX_SLIDERS]:
                low, high = joint.limits.tolist()
                ends = finite_range(low, high, math.pi if joint.kind == "hinge" else 1.0)
                self._joints[joint] = self._slider(joint.name, ends, partial(self._move, joint))
        self._joint_folder.visible = bool(self._joints)

    def _add_actuators(self, robots: list[Robot]) -> None:
        """Add the actuators' sliders. Those of several robots are told apart by the robots' numbers."""
        listed = [
            (number, robot, place, ends)
            for number, robot in enumerate(robots)
            for place, ends in control_ranges(robot).items()
        ][:MAX_SLIDERS]
        self._actuators = {}
        with self._actuator_folder:
            for number, robot, place, ends in listed:
                name = robot.actuators[place] or f"actuator {place}"
                label = name if listed[0][0] == listed[-1][0] else f"{number}: {name}"
                self._actuators[robot, place] = self._slider(label, ends, partial(_control, robot, place))
        self._actuator_folder.visible = bool(self._actuators)

    def _slider(self, label: str, ends: tuple[float, float], action: Callable[[float], None]) -> Any:
        """Add a slider with three decimals. Its box takes any number, which is then held within the ends."""
        low, high = round(ends[0], 3), round(ends[1], 3)
        slider = self._panel.gui.add_slider(label, low, max(high, round(low + 0.001, 3)), 0.001, low)
        self._panel.listen(slider, lambda value: action(min(max(value, ends[0]), ends[1])))
        return slider

    def _move(self, joint: Joint, value: float) -> None:
        if has_target(joint):
            joint.target = value
        if not (has_target(joint) and self._is_playing()):
            joint.position, joint.velocity = value, 0
            hold_pose(self._world, [joint])


def _control(robot: Robot, place: int, value: float) -> None:
    control = robot.control.copy()
    control[place] = value
    robot.control = control
