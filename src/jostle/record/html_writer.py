"""Records a web page that replays a run, and needs nothing else to load."""

from typing import BinaryIO

from jostle.constants import MAX_PAGE_BYTES, PAGE_MESSAGE_BYTES
from jostle.record.frame_spool import SpooledWriter
from jostle.record.writer import Options
from jostle.viewer.scene_view import SceneView
from jostle.viewer.server import import_viser, serving


class HtmlWriter(SpooledWriter):
    """Writes an `.html` file. A browser holds the whole replay, so a long one gets fewer frames a second."""

    def __init__(self, file: BinaryIO, options: Options) -> None:
        import_viser()  # before the run, not after it
        super().__init__(file, options)

    def finish(self) -> None:
        """Replay the frames into a viser scene, and save its messages as a page."""
        chosen, shot = self.thinned(self.options.fps), self.shot()
        with serving(port=0) as server:
            scene_view = SceneView(server, self.world, shot, self.options.fov)
            scene_view.show(next(self.replay())[1])
            frame_bytes = 28 * self.moves / len(self.times) + PAGE_MESSAGE_BYTES * (
                1 + scene_view.moving_batches
            )
            if len(chosen) * frame_bytes > MAX_PAGE_BYTES:
                chosen = self.evenly_spaced(max(2, int(MAX_PAGE_BYTES / frame_bytes)))
            replay, clock = server.get_scene_serializer(), 0.0
            for number, (_, frame) in zip(
                self.options.progress(chosen.tolist()), self.replay(chosen), strict=True
            ):
                replay.insert_sleep(self.times[number] - clock)
                scene_view.show(frame)
                clock = self.times[number]
            replay.insert_sleep(1 / self.options.fps)
            self.file.write(replay.as_html().encode())
