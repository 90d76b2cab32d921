"""Sliders that drive a world's first vehicle."""

from __future__ import annotations

import math
from functools import partial

from jostle.constants import VIEWER_STEER
from jostle.viewer.panel import Panel
from jostle.world import Vehicle, World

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
            for name, value in _controls(vehicles[0]).items():
                self._panel.display(self._sliders[name], value)

    def _drive(self, name: str, value: float) -> None:
        """Set one control, and keep the other two."""
        for vehicle in self._world.vehicles[:1]:
            low, high = _RANGES[name]
            controls = _controls(vehicle) | {name: min(max(value, low), high)}
            vehicle.drive(controls["throttle"], -controls["steer"], controls["brake"])


def _controls(vehicle: Vehicle) -> dict[str, float]:
    """Work a vehicle's controls out from its wheels. As on its slider, steering right is positive."""
    wheels = vehicle._selection.store.state.wheels.view
    wheels = wheels[wheels["row"] == vehicle._selection.rows()[0]]
    steered, braked = wheels[abs(wheels["steers"]).argmax()], wheels[wheels["brake_torque"].argmax()]
    # This solves tan(the wheel's angle) = steers × tan δ / (1 − ackermann × tan δ) for δ.
    tangent = math.tan(steered["steer"])
    divisor = float(steered["steers"] + steered["ackermann"] * tangent) if steered["steers"] else 0.0
    brake = float(braked["brake"] / braked["brake_torque"]) if braked["brake_torque"] else 0.0
    steer = math.atan(tangent / divisor) if divisor else 0.0
    return {"throttle": vehicle.throttle, "steer": -steer, "brake": min(brake, 1.0)}
