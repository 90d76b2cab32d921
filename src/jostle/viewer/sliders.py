"""A slider for each named hinge and slider joint."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from jostle.constants import MAX_SLIDERS
from jostle.viewer.panel import Panel
from jostle.world import Joint, Joints, World


class Sliders:
    """The panel's joint sliders.

    One sets a motor's target; without that, or in a pause, it moves the joint.
    """

    def __init__(self, panel: Panel, world: World, is_playing: Callable[[], bool]) -> None:
        self._panel, self._world, self._is_playing = panel, world, is_playing
        self._folder = panel.gui.add_folder("Joints", visible=False)
        self._all: Joints | None = None
        self._sliders: dict[Joint, Any] = {}

    def refresh(self) -> None:
        """Show the joints' present values, and rebuild the sliders if joints have come or gone."""
        if (joints := self._world.joints) != self._all:
            self._all = joints
            self._rebuild(joints)
        for joint, slider in self._sliders.items():
            value = joint.target if _has_target(joint) else joint.position
            self._panel.display(slider, round(min(max(value, slider.min), slider.max), 3))

    def _rebuild(self, joints: Joints) -> None:
        """Make the sliders anew. A joint that follows another through a coupling gets none."""
        chosen = np.isin(joints.kind, ("hinge", "slider")) & (joints.name != "")
        chosen &= ~np.isin(joints._selection.rows(), self._world._store.state.couplings.view["follower"])
        for slider in self._sliders.values():
            slider.remove()
        with self._folder:
            self._sliders = {joint: self._slider(joint) for joint in joints[chosen][:MAX_SLIDERS]}
        self._folder.visible = bool(self._sliders)

    def _slider(self, joint: Joint) -> Any:
        """Add a slider over a joint's limits. A side without a limit gets half a turn, or 1 m."""
        reach = math.pi if joint.kind == "hinge" else 1.0
        low, high = joint.limits.tolist()
        low = low if math.isfinite(low) else min(-reach, high - reach)
        high = high if math.isfinite(high) else max(reach, low + reach)
        low, high = round(low, 3), round(high, 3)
        slider = self._panel.gui.add_slider(joint.name, low, max(high, low + 0.001), 0.001, low)
        self._panel.listen(slider, partial(self._move, joint))
        return slider

    def _move(self, joint: Joint, value: float) -> None:
        if _has_target(joint):
            joint.target = value
        if not (_has_target(joint) and self._is_playing()):
            joint.position, joint.velocity = value, 0


def _has_target(joint: Joint) -> bool:
    return joint.motor is not None and not math.isnan(joint.target)
