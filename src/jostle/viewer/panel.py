"""The controls beside the scene. What a browser asks for is queued for the thread that steps the world."""

from __future__ import annotations

import html
import math
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue
from time import monotonic
from typing import TYPE_CHECKING, Any

from jostle.constants import PANEL_HOLD_SECONDS
from jostle.pipeline.driver import Stats
from jostle.viewer.overlays import FORCES, JOINTS, PAIRS, POINTS, TREES
from jostle.viewer.scene_view import Style
from jostle.viewer.timeline import Timeline
from jostle.world import World

if TYPE_CHECKING:
    from viser import GuiApi

_SPEEDS = {"0.1 ×": 0.1, "0.25 ×": 0.25, "1 ×": 1.0, "4 ×": 4.0}
_SETTING_LABELS = {"warm_start": "Warm start", "sleep": "Sleep"}
_NO_SLEEP = '<p style="margin:0 1em .5em;font-size:.75em">Switch on Sleep to let bodies fall asleep.</p>'


class Panel:
    """The buttons, the time slider and the switches for settings and overlays."""

    def __init__(self, gui: GuiApi, rewinds: bool) -> None:
        self.gui = gui
        gui.main_panel.dock_right()
        self.requests: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._touched: dict[int, float] = {}
        self.play, self.pause = gui.add_button("Play"), gui.add_button("Pause")
        self.buttons = gui.add_button_group("Go", ("Reset", "Back", "Step") if rewinds else ("Step",))
        self.time = gui.add_slider("Time", 0.0, 0.001, 0.001, 0.0, disabled=not rewinds)
        self._speed = gui.add_dropdown("Speed", list(_SPEEDS), initial_value="1 ×")
        self.frame = gui.add_button_group("Camera", ("Frame all",))
        self._notice = gui.add_html("", visible=False)
        self.settings: dict[str, Any] = {
            name: gui.add_checkbox(label, False) for name, label in _SETTING_LABELS.items()
        }
        with gui.add_folder("Show"):
            names = "Colliders", TREES, PAIRS, POINTS, FORCES, JOINTS, "Sleepers", "Stage times"
            self._switches = {name: gui.add_checkbox(name, False) for name in names[:2]}
            self.depth = gui.add_slider("Tree depth", 1, 8, 1, 2, visible=False)
            self._switches |= {name: gui.add_checkbox(name, False) for name in names[2:]}
            self._no_sleep = gui.add_html(_NO_SLEEP, visible=False)
            self._stats = gui.add_html("")
        for control in self.depth, *self._switches.values():
            self.listen(control, lambda _: None)  # any request redraws

    def listen(self, control: Any, action: Callable[[Any], object]) -> None:
        """Have `action(value)` queued whenever a user changes or clicks a control."""

        async def changed(event: Any) -> None:  # coroutines are called in order, unlike functions
            if event.client is not None:
                self._touched[id(control)] = monotonic()
                self.requests.put(partial(action, control.value))

        (control.on_click if hasattr(type(control), "on_click") else control.on_update)(changed)

    def display(self, slider: Any, value: float) -> None:
        """Move a slider, unless a user is doing so."""
        if monotonic() - self._touched.get(id(slider), -PANEL_HOLD_SECONDS) >= PANEL_HOLD_SECONDS:
            slider.value = round(min(max(value, slider.min), slider.max), slider.precision) + 0.0

    @property
    def speed(self) -> float:
        return _SPEEDS[self._speed.value]

    @property
    def shown(self) -> set[str]:
        return {name for name, switch in self._switches.items() if switch.value}

    @property
    def style(self) -> Style:
        shown = self.shown
        glass = not shown.isdisjoint((PAIRS, POINTS, FORCES, JOINTS))
        return Style("Colliders" in shown, glass, "Sleepers" in shown)

    def say(self, message: str) -> None:
        """Show a problem, or with "" none."""
        self._notice.content = (
            f'<p style="margin:.5em 1em;font-size:.8em;color:#c22">{html.escape(message)}</p>'
        )
        self._notice.visible = bool(message)

    def refresh(self, playing: bool, world: World, timeline: Timeline) -> None:
        """Update the controls."""
        self.play.visible, self.pause.visible = not playing, playing
        # An arrow key adds the slider's step and rounds. These decimals keep that within 1% of a step.
        time, decimals = self.time, max(0, math.ceil(math.log10(100 / world.dt)))
        time.precision, time.step = decimals, round(timeline.spacing, decimals + 2)
        first, last = timeline.entries[0].time, timeline.entries[-1].time
        time.min, time.max = round(first, decimals), round(max(last, first + world.dt), decimals)
        self.display(time, world.time)
        if self.requests.empty():  # or else the user may have just flipped a switch
            for name, switch in self.settings.items():
                switch.value = getattr(world, name)
        self._no_sleep.visible = "Sleepers" in self.shown and not world.sleep
        self.depth.visible = TREES in self.shown
        self._stats.visible = "Stage times" in self.shown
        if self._stats.visible:
            self._stats.content = _table(timeline.current.stats)


def _table(stats: Stats) -> str:
    """Format the time of each stage as an HTML bar chart."""
    total = sum(stats.seconds.values())
    rows = "".join(
        f'<tr><td>{stage}</td><td style="width:40%"><div style="height:.7em;background:#2a9d8f;'
        f'width:{100 * seconds / (total or 1):.0f}%"></div></td>'
        f'<td align="right">{1000 * seconds:.2f} ms</td></tr>'
        for stage, seconds in (stats.seconds | {"step": total}).items()
    )
    return (
        f'<div style="margin:0 1em .5em;font-size:.75em"><table style="width:100%">{rows}</table>'
        f"{stats.moving:,} moving, {stats.pairs:,} pairs, {stats.contacts:,} contacts</div>"
    )
