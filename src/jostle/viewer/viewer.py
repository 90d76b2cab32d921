"""`Viewer`, which a loop drives, and `view`, which brings its own loop."""

from __future__ import annotations

import atexit
import contextlib
import html
import queue
import reprlib
import sys
import threading
from collections.abc import Callable
from functools import partial
from time import monotonic
from typing import Self

import numpy as np

from jostle import checks
from jostle.checks import Floats
from jostle.constants import (
    FIELD_OF_VIEW,
    MAX_LAG,
    PANEL_FPS,
    SCENE_DISTANCE,
    VIEWER_ASPECT,
    VIEWER_FPS,
    VIEWER_LOADING_SECONDS,
    VIEWER_START_FILL,
)
from jostle.drawing.frame import RenderFrame
from jostle.drawing.framing import after_landing, framed, framed_whole
from jostle.errors import RemovedError, SimulationError
from jostle.viewer.dragging import Drag
from jostle.viewer.driving import DrivingSliders
from jostle.viewer.overlays import Canvas, Inspector, Marks
from jostle.viewer.page import adjust_page
from jostle.viewer.panel import Panel
from jostle.viewer.scene_view import SceneView
from jostle.viewer.server import LOOPBACK, serving
from jostle.viewer.sliders import Sliders
from jostle.viewer.timeline import Timeline, TimelineEntry
from jostle.world import World

_ONLY_A_PREVIEW = (
    "The program has added bodies or joints since that time, and may still use them. So it goes on from "
    "{:.6g} s. To let it go back, pass on_rewind to the viewer."
)


class Viewer:
    """Shows a world in the browser, at `url`, while a loop of yours steps it and calls `sync`.

    Only this machine can connect, unless `host` says otherwise. The `port` is 8080 if that is free.
    `title` names the browser's tab. Leaving a `with` block closes the viewer.

    `sync` calls `on_rewind` after the user has moved the world in time. Without that function, no rewind
    takes away a body or a joint. With `rewind=False` there is no way back at all.
    """

    def __init__(
        self,
        world: World,
        *,
        host: str = LOOPBACK,
        port: int | None = None,
        paused: bool = False,
        title: str = "jostle",
        rewind: bool = True,
        on_rewind: Callable[[], object] | None = None,
    ) -> None:
        if not isinstance(world, World):
            raise TypeError(f"world must be a World, got {reprlib.repr(world)}")
        if not isinstance(title, str):
            raise TypeError(f"title must be a string, got {reprlib.repr(title)}")
        _require_function("on_rewind", on_rewind)
        self._rewinds, self._on_rewind = bool(checks.flags("rewind", rewind)), on_rewind
        self._world, self._playing, self._steps, self._closed = world, not paused, 0, False
        self._drags: dict[int, Drag] = {}  # by the number of the browser
        self._has_rewound = False
        self._loop: threading.Thread | None = None
        self._due = self._next_picture = self._next_panel = monotonic()
        self._last_time = world.time
        self._drawn: object = None
        self._stepped: object = None  # the moment after the last step
        with contextlib.ExitStack() as resources:
            self._server = server = resources.enter_context(serving(host, port))
            name = {"0.0.0.0": LOOPBACK, "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
            self._url = f"http://{name}:{server.get_port()}"
            now = RenderFrame.of(world)
            self._scene_view = SceneView(
                server,
                world,
                framed([now, after_landing(now)], VIEWER_ASPECT, VIEWER_START_FILL * FIELD_OF_VIEW),
            )
            self._scene_view.light()
            self._canvas, self._inspector = Canvas(self._scene_view), Inspector(world)
            self._timeline = Timeline(world, self._rewinds, may_remove=on_rewind is not None)
            self._panel = Panel(server.gui, self._rewinds)
            adjust_page(server, title)
            self._sliders = Sliders(self._panel, world, lambda: self._playing)
            self._driving = DrivingSliders(self._panel, world)
            self._connect()
            self._draw()
            self._resources = resources.pop_all()

    def _connect(self) -> None:
        """Route the browser's events into the queue of requests, which the stepping thread carries out."""
        panel = self._panel
        panel.listen(panel.play, lambda _: self._play(True))
        panel.listen(panel.pause, lambda _: self._play(False))
        panel.listen(panel.buttons, self._go)
        panel.listen(panel.time, lambda time: self._scrub(self._timeline.nearest(time)))
        panel.listen(panel.frame, lambda _: self._frame_all())
        for name, switch in panel.settings.items():
            panel.listen(switch, partial(self._switch, name))
        # viser itself ends the drag of a browser that goes away.
        self._scene_view.on_drag = lambda *event: panel.requests.put(partial(self._dragged, *event))

    @property
    def url(self) -> str:
        """The address to open in a browser."""
        return self._url

    @property
    def paused(self) -> bool:
        """Whether `sync` holds the loop. Assigning it is like the buttons Play and Pause."""
        return not self._playing

    @paused.setter
    def paused(self, paused: bool) -> None:
        self._playing = not paused
        self._panel.requests.put(lambda: None)

    def sync(self) -> bool:
        """Draw the world, do what the browser asks, and wait until the next step is due in real time.

        It waits through a pause, and the world may come back rewound. It is false once the viewer is closed.
        """
        if self._closed:
            return False
        world, elapsed = self._world, max(0.0, self._world.time - self._last_time)
        self._stepped = world._driver.moment if elapsed else None
        self._timeline.record()
        self._due = max(self._due + elapsed / self._panel.speed, monotonic() - MAX_LAG)
        self._wait()
        self._timeline.end_preview()
        self._timeline.record()
        self._steps, self._last_time = max(0, self._steps - 1), world.time
        if self._has_rewound and self._on_rewind is not None:
            self._has_rewound = False
            self._on_rewind()
        self._for_each_drag(lambda drag: drag.pull(world.dt))
        return not self._closed

    def _wait(self) -> None:
        """Draw and carry out requests until a step is due."""
        while not self._closed:
            self._handle_requests(0)
            if not self._playing:  # No step would apply a force, so the bodies are moved directly.
                self._for_each_drag(lambda drag: drag.carry(self._world))
            if monotonic() >= self._next_picture:
                self._draw()
            if self._steps or (self._playing and monotonic() >= self._due):
                break
            self._handle_requests(
                min(self._due - monotonic(), 1 / VIEWER_FPS) if self._playing else 1 / VIEWER_FPS
            )

    def _handle_requests(self, timeout: float) -> None:
        """Carry out the requests, after waiting at most so many seconds for the first."""
        with contextlib.suppress(queue.Empty):
            request = self._panel.requests.get(timeout=max(timeout, 0))
            while True:
                self._try(request)
                self._drawn = None
                request = self._panel.requests.get_nowait()

    def _try(self, action: Callable[[], object]) -> None:
        """Run a request, unless what it is for has been removed. A refusal is shown in the panel."""
        try:
            with self._world._store.lock, contextlib.suppress(RemovedError):
                if not self._closed:
                    action()
        except (ValueError, SimulationError) as error:
            self._panel.say(str(error))

    def _for_each_drag(self, action: Callable[[Drag], object]) -> None:
        self._drags = {client: drag for client, drag in self._drags.items() if drag.holds}
        for drag in self._drags.values():
            self._try(partial(action, drag))

    def _draw(self) -> None:
        """Update the scene if the world has changed, and the panel at its slower rate."""
        world, panel, start = self._world, self._panel, monotonic()
        with world._store.lock:
            if self._closed:
                return
            self._timeline.record()  # The user, or a notebook's cell, may have changed the world.
            if (moment := world._driver.moment) != self._drawn:
                size, stepped = SCENE_DISTANCE / self._scene_view.scale, moment == self._stepped
                marks = self._inspector.marks(panel.shown, panel.depth.value, size, stepped)
                lines = [(drag.grip, drag.pointer) for drag in self._drags.values() if drag.holds]
                marks["drags"] = Marks(np.array(lines), (25, 30, 40))
                with self._server.atomic():
                    self._scene_view.show(RenderFrame.of(world), panel.style)
                    self._canvas.show(marks)
            if self._drawn is None or start >= self._next_panel:
                self._next_panel = start + 1 / PANEL_FPS
                panel.refresh(self._playing, world, self._timeline)
                self._sliders.refresh()
                self._driving.refresh()
            self._drawn = moment
        self._next_picture = start + max(
            0.75 / VIEWER_FPS, 3 * (monotonic() - start)
        )  # leaves time for steps

    def _play(self, playing: bool) -> None:
        self._playing, self._due = playing, monotonic()
        self._say_if_previewing()

    def _say_if_previewing(self) -> None:
        timeline = self._timeline
        self._panel.say(_ONLY_A_PREVIEW.format(timeline.entries[-1].time) if timeline.is_previewing else "")

    def _go(self, where: str) -> None:
        """Handle the buttons Reset, Back and Step."""
        timeline = self._timeline
        timeline.record()
        if where == "Reset":
            self._rewind(timeline.reset)
        elif where == "Back":
            self._scrub(timeline.neighbor(-1))
        elif timeline.is_previewing:
            self._scrub(timeline.neighbor(1))
        else:
            self._playing, self._steps = False, self._steps + 1

    def _scrub(self, entry: TimelineEntry) -> None:
        """Pause, and go to an entry of the timeline."""
        self._playing = False
        self._timeline.record()
        if entry.time != self._timeline.current.time:
            self._rewind(partial(self._timeline.go_to, entry))

    def _rewind(self, restore: Callable[[], None]) -> None:
        if self._rewinds:
            restore()
            self._drags, self._has_rewound = {}, True
            self._say_if_previewing()

    def _switch(self, setting: str, value: bool) -> None:
        self._timeline.settings[setting] = value
        setattr(self._world, setting, value)

    def _frame_all(self) -> None:
        """Bring every body into view, also in the narrowest browser."""
        cameras = [client.camera for client in self._server.get_clients().values()]
        aspects = [camera.aspect for camera in cameras if camera.image_width and camera.image_height]
        frame = RenderFrame.of(self._world)
        with self._server.atomic():
            self._scene_view.look(framed_whole(frame, min(aspects, default=VIEWER_ASPECT)))
            self._scene_view.show(frame, self._panel.style)

    def _dragged(self, client: int, body: int, phase: str, grip: Floats, pointer: Floats) -> None:
        """Start, move or end the drag of one browser."""
        if phase == "start" and body >= 0:
            self._drags[client] = Drag(self._world.body(body), grip, pointer)
        if drag := self._drags.get(client):
            drag.pointer = pointer
            if phase == "end":
                del self._drags[client]
                if drag.holds and not self._playing:
                    drag.carry(self._world)

    def _play_when_seen(self) -> None:
        """Start playing shortly after the first browser connects, so that the start is not missed."""
        start = self._world._driver.moment

        def play() -> None:
            if self._world._driver.moment[1:] == start[1:]:
                self._play(True)

        timer = threading.Timer(VIEWER_LOADING_SECONDS, self._panel.requests.put, [play])
        timer.daemon = True

        async def connected(_: object) -> None:
            if timer.ident is None:
                timer.start()

        self._server.on_client_connect(connected)

    def _run(self, step: Callable[[], object]) -> None:
        """Step and draw until the viewer is closed. A failed step pauses it, and shows the error."""
        try:
            while self.sync():
                try:
                    step()
                except SimulationError as error:
                    self._playing = False
                    self._panel.say(str(error))
        finally:
            self.close()

    def close(self) -> None:
        """Stop the server. It does no harm to call it again."""
        with self._world._store.lock:  # Another thread may be in the middle of drawing.
            self._closed = True
        if self._loop is not None and self._loop is not threading.current_thread():
            self._loop.join()
        self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return "<Viewer, closed>" if self._closed else f"<Viewer at {self.url}>"

    def _repr_html_(self) -> str | None:
        if self._closed:
            return None
        return f'<iframe src="{html.escape(self.url)}" width="100%" height="560" style="border:0"></iframe>'


def _require_function(name: str, value: object) -> None:
    if value is not None and not callable(value):
        raise TypeError(f"{name} must be a function without arguments, got {reprlib.repr(value)}")


def view(
    world: World,
    step: Callable[[], object] | None = None,
    *,
    host: str = LOOPBACK,
    port: int | None = None,
    paused: bool = False,
    block: bool | None = None,
    title: str = "jostle",
    rewind: bool = True,
    on_rewind: Callable[[], object] | None = None,
) -> Viewer:
    """Play a world in the browser, from the moment that one connects. `step` replaces `world.step`.

    In a script it runs until Ctrl-C. In a notebook, or with `block=False`, it returns at once and runs on a
    thread until the viewer is closed. The other keywords are those of `Viewer`.
    """
    _require_function("step", step)
    if step is None and on_rewind is None:
        on_rewind = lambda: None  # noqa: E731 (`world.step` holds no handles that a rewind could spoil)
    viewer = Viewer(world, host=host, port=port, paused=True, title=title, rewind=rewind, on_rewind=on_rewind)
    if not paused:
        viewer._play_when_seen()
    if "ipykernel" not in sys.modules if block is None else block:
        print(f"jostle is at {viewer.url} (Ctrl-C ends it)", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            viewer._run(step or world.step)
    else:
        viewer._loop = threading.Thread(target=viewer._run, args=[step or world.step], daemon=True)
        viewer._loop.start()
        atexit.register(viewer.close)  # before viser stops its server under the loop
        viewer._resources.callback(atexit.unregister, viewer.close)
    return viewer
