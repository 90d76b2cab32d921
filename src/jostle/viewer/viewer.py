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
from jostle.drawing.framing import after_landing, framed
from jostle.errors import RemovedError, SimulationError
from jostle.viewer.dragging import Drag
from jostle.viewer.driving import DrivingSliders
from jostle.viewer.overlays import Canvas, Inspector, Marks
from jostle.viewer.panel import Panel
from jostle.viewer.scene_view import SceneView
from jostle.viewer.server import LOOPBACK, serving
from jostle.viewer.sliders import Sliders
from jostle.viewer.timeline import Timeline
from jostle.world import World


class Viewer:
    """Shows a world in the browser, at `url`, while a loop of yours steps it and calls `sync`.

    Only this machine can connect, unless `host` says otherwise. The `port` is 8080 if that is free.
    Leaving a `with` block closes it.
    """

    def __init__(
        self, world: World, *, host: str = LOOPBACK, port: int | None = None, paused: bool = False
    ) -> None:
        if not isinstance(world, World):
            raise TypeError(f"world must be a World, got {reprlib.repr(world)}")
        self._world, self._playing, self._steps, self._closed = world, not paused, 0, False
        self._drag: Drag | None = None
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
            self._timeline, self._panel = Timeline(world), Panel(server.gui)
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
        panel.listen(panel.time, self._scrub)
        self._scene_view.on_drag = lambda *event: panel.requests.put(partial(self._dragged, *event))
        self._server.on_client_disconnect(lambda _: panel.requests.put(self._let_go))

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
        while not self._closed:
            self._handle_requests(0)
            if monotonic() >= self._next_picture:
                self._draw()
            if self._steps or (self._playing and monotonic() >= self._due):
                break
            self._handle_requests(
                min(self._due - monotonic(), 1 / VIEWER_FPS) if self._playing else 1 / VIEWER_FPS
            )
        self._steps, self._last_time = max(0, self._steps - 1), world.time
        if self._drag is not None:
            self._try(partial(self._drag.pull, world.dt))
        return not self._closed

    def _handle_requests(self, timeout: float) -> None:
        """Carry out the requests, after waiting at most so many seconds for the first."""
        with contextlib.suppress(queue.Empty):
            request = self._panel.requests.get(timeout=max(timeout, 0))
            while True:
                self._try(request)
                self._drawn = None
                request = self._panel.requests.get_nowait()

    def _try(self, action: Callable[[], object]) -> None:
        """Run a request. A refused value is shown in the panel, and a removed body ends the drag."""
        try:
            with self._world._store.lock:
                action()
        except RemovedError:
            self._let_go()
        except ValueError as error:
            self._panel.say(str(error))

    def _draw(self) -> None:
        """Update the scene if the world has changed, and the panel at its slower rate."""
        world, panel, start = self._world, self._panel, monotonic()
        with world._store.lock:
            if world.time > self._timeline.snapshots[-1].time:  # stepped in a pause, as by a notebook's cell
                self._timeline.record()
            if (moment := world._driver.moment) != self._drawn:
                size, stepped = SCENE_DISTANCE / self._scene_view.scale, moment == self._stepped
                marks = self._inspector.marks(panel.shown, panel.depth.value, size, stepped)
                if self._drag is not None and self._drag.body.alive:
                    marks["drag"] = Marks(np.array([[self._drag.grip, self._drag.pointer]]), (25, 30, 40))
                with self._server.atomic():
                    self._scene_view.show(RenderFrame.of(world), panel.style)
                    self._canvas.show(marks)
            if self._drawn is None or start >= self._next_panel:
                snapshots, self._next_panel = self._timeline.snapshots, start + 1 / PANEL_FPS
                panel.refresh(self._playing, (snapshots[0].time, world.time, snapshots[-1].time), world.stats)
                self._sliders.refresh()
                self._driving.refresh()
            self._drawn = moment
        self._next_picture = start + max(
            0.75 / VIEWER_FPS, 3 * (monotonic() - start)
        )  # leaves time for steps

    def _play(self, playing: bool) -> None:
        self._playing, self._due = playing, monotonic()
        self._panel.say("")

    def _go(self, where: str) -> None:
        """Handle the buttons Reset, Back and Step."""
        if where == "Reset":
            self._let_go()
            self._timeline.reset()
        elif where == "Back":
            earlier = [shot.time for shot in self._timeline.snapshots if shot.time < self._world.time]
            self._scrub(earlier[-1] if earlier else self._world.time)
        else:
            self._playing, self._steps = False, self._steps + 1

    def _scrub(self, time: float) -> None:
        """Pause, and go to the snapshot that is nearest to a time."""
        self._playing = False
        self._let_go()
        self._timeline.go_to(time)

    def _dragged(self, body: int, phase: str, grip: Floats, pointer: Floats) -> None:
        """Start, move or end a drag.

        In a pause the body is moved directly, since no step would apply a force.
        """
        if phase == "start" and body >= 0:
            self._drag = Drag(self._world.body(body), grip, pointer)
        if self._drag is not None:
            self._drag.pointer = pointer
            if not self._playing:
                self._drag.carry()
        if phase == "end":
            self._let_go()

    def _let_go(self) -> None:
        self._drag = None

    def _play_when_seen(self) -> None:
        """Start playing shortly after the first browser connects, so that the start is not missed."""
        start = self._world._driver.moment

        def play() -> None:
            if self._world._driver.moment[1] == start[1] and len(self._timeline.snapshots) == 1:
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


def view(
    world: World,
    step: Callable[[], object] | None = None,
    *,
    host: str = LOOPBACK,
    port: int | None = None,
    paused: bool = False,
    block: bool | None = None,
) -> Viewer:
    """Play a world in the browser, from the moment that one connects. `step` replaces `world.step`.

    In a script it runs until Ctrl-C. In a notebook, or with `block=False`, it returns at once and runs on a
    thread until the viewer is closed. `host` and `port` are those of `Viewer`.
    """
    if step is not None and not callable(step):
        raise TypeError(f"step must be a function without arguments, got {reprlib.repr(step)}")
    viewer = Viewer(world, host=host, port=port, paused=True)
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
