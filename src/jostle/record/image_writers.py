"""Records a PNG of the last frame, or a GIF of them all, with `World.render`."""

import numpy as np
from numpy.typing import NDArray
from PIL import GifImagePlugin, Image

from jostle.constants import GIF_FPS, GIF_SAMPLES, GIF_SIZE, GIF_TOLERANCE, MAX_GIF_FPS
from jostle.drawing.frame import RenderFrame
from jostle.drawing.framing import Shot
from jostle.drawing.wheels import wheel_components
from jostle.record.frame_spool import SpooledWriter
from jostle.record.writer import Options, Writer
from jostle.world import World

_UNCHANGED = 255  # the palette's transparent entry
_COVERAGE_COLORS = 160  # of a frame's palette, chosen for small details; the rest serve gradients
_DRAW_OVER = 1  # GIF's disposal method by which a frame is drawn over the one before


def _picture(world: World, shot: Shot, options: Options) -> NDArray[np.uint8]:
    width, height, samples = options.width, options.height, options.samples
    images = world.render(shot.eye, shot.target, width=width, height=height, fov=options.fov, samples=samples)
    return images.color


class PngWriter(Writer):
    """Writes a `.png` file. It keeps a snapshot of the latest frame, and draws only that."""

    def add(self, world: World) -> None:
        self._last, self._threads = world.snapshot(), world.threads

    def finish(self) -> None:
        world = World(threads=self._threads)
        world.restore(self._last)
        shot = self.options.shot([RenderFrame.of(world)])
        if len(vehicles := world.vehicles):
            world.add_bodies(motion="static", **wheel_components(vehicles))
        picture = _picture(world, shot, self.options)
        Image.fromarray(picture).save(self.file, "png")


class GifWriter(SpooledWriter):
    """Writes a `.gif` file, a frame at a time, since Pillow's own writer would hold them all in memory."""

    defaults = Options(*GIF_SIZE, samples=GIF_SAMPLES, fps=GIF_FPS)

    def finish(self) -> None:
        """Render the frames, and write of each only the pixels that have visibly changed."""
        self._shot, self._scratch_world = self.shot(), World(gravity=self.gravity, threads=self.world.threads)
        self._last_drawn: RenderFrame | None = None

        fps = min(self.options.fps, MAX_GIF_FPS)
        chosen = self.thinned(fps)
        ends = np.append(np.array(self.times)[chosen], self.times[-1] + 1 / fps)
        delays = np.diff(np.round(ends * 100)).clip(2, 2**16 - 1).astype(int) * 10
        shown = None
        for delay, (_, frame) in zip(
            self.options.progress(delays.tolist()), self.replay(chosen), strict=True
        ):
            picture = self._drawn(frame)
            if shown is None:
                header, _ = GifImagePlugin.getheader(Image.new("P", picture.shape[1::-1]), info={"loop": 0})
                self.file.writelines(header)
                shown = np.full(picture.shape, -256, np.int16)
            changed = np.abs(picture - shown).max(axis=2) > GIF_TOLERANCE
            shown[changed] = picture[changed]
            self.file.writelines(_encoded(picture, changed, delay))
        self.file.write(b";")

    def _drawn(self, frame: RenderFrame) -> NDArray[np.uint8]:
        """Pose a scratch world as this frame, and render it."""
        scratch = self._scratch_world
        looks = {
            name: frame.appearances[name] for name in ("position", "rotation", "scale", "color", "trigger")
        }
        if frame.has_same_bodies(self._last_drawn):
            scratch.bodies.set(**looks)
        else:
            scratch.remove(scratch.bodies)
            scratch.add_bodies(list(frame.shapes), motion="static", **looks)
        self._last_drawn = frame
        return _picture(scratch, self._shot, self.options)


def _encoded(picture: NDArray[np.uint8], changed: NDArray[np.bool_], milliseconds: int) -> list[bytes]:
    """Encode a frame with a palette of its own. Where it has not changed, the frame before shows through."""
    # Median cut serves wide gradients such as the sky, and coverage the colors of small things.
    indices, errors, palette = [], [], b""
    for count, method in (
        (_UNCHANGED - _COVERAGE_COLORS, Image.Quantize.MEDIANCUT),
        (_COVERAGE_COLORS, Image.Quantize.MAXCOVERAGE),
    ):
        reduced = Image.fromarray(picture).quantize(count, method)
        indices.append(np.asarray(reduced) + len(palette) // 3)
        errors.append(np.abs(np.asarray(reduced.convert("RGB"), np.int16) - picture).sum(axis=2))
        palette += bytes(reduced.getpalette() or ())[: 3 * count]
    image = Image.fromarray(np.where(changed, np.where(errors[0] <= errors[1], *indices), _UNCHANGED))
    image.putpalette(palette.ljust(3 * 256, b"\0"))
    return GifImagePlugin.getdata(
        image, duration=milliseconds, transparency=_UNCHANGED, disposal=_DRAW_OVER, include_color_table=True
    )
