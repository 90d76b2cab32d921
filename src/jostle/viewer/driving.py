"""Sliders that drive a world's first vehicle."""

from __future__ import annotations

from functools import partial

from jostle.constants import VIEWER_STEER
from jostle.viewer.panel import Panel
from jostle.world import World

_RANGES = {"throttle": (-1.0, 1.0), "steer": (-VIEWER_STEER, VIEWER_STEER), "brake": (0.0, 1.0)}


class DrivingSliders:
    """The panel's throttle, steering and brake. They show only while there is a vehicle."""

    def __init__(self, panel: Panel, world: World) -> None:
        self._panel, self._world = panel, world
        self._folder = panel.gui.add_folder("Vehicle", visible=False)
        with self._folder:
            self._sliders = {
                name: panel.gui.add_slider(name.title(), *ends, 0.01, 0.0) for name, ends in _RANGES.items()
            }
        for name, slider in self._sliders.items():
            panel.listen(slider, partial(self._drive, name))

    def refresh(self) -> None:
        vehicles = self._world.vehicles
        self._folder.visible = len(vehicles) > 0
        if len(vehicles):
            self._panel.display(self._sliders["throttle"], round(vehicles[0].throttle, 2))

    def _drive(self, name: str, value: float) -> None:
        """Set all three controls. The steering slider goes to the right for a turn to the right."""
        controls = {key: slider.value for key, slider in self._sliders.items()} | {name: value}
        self._world.vehicles[:1].drive(controls["throttle"], -controls["steer"], controls["brake"])
