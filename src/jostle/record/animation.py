"""An animated glTF scene: a node for each body, and a track for whatever changes."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle.constants import TRACK_BYTES, TRIGGER_OPACITY
from jostle.drawing.frame import FIGURE
from jostle.drawing.framing import upright
from jostle.drawing.glb import Glb
from jostle.drawing.mesh_cache import MeshCache
from jostle.record.frame_spool import SpooledWriter
from jostle.shapes.algebra import matrix_quaternion
from jostle.state.schema.component import Column

# The ten numbers of a node's transform.
_PATHS = {"translation": slice(0, 3), "rotation": slice(3, 7), "scale": slice(7, 10)}


class GlbWriter(SpooledWriter):
    """An actor that is absent from a frame has a scale of zero there."""

    def finish(self) -> None:
        shot, glb = self.shot(), Glb()
        mesh_cache = MeshCache(self.world, 2 * (shot.distance + float(np.linalg.norm(shot.target))))
        entrances = self._entrances()
        transforms = self._transforms(entrances)
        first = next(transforms, None)
        varies = np.zeros((len(entrances), 10), bool)
        for transform in transforms:
            varies |= transform != first

        nodes, tracks, channels = [], [], []
        samplers: list[dict[str, Any]] = []
        for (body, shape), actor in self.actors.items():
            assert first is not None
            color = np.append(
                entrances["color"][actor], TRIGGER_OPACITY if entrances["trigger"][actor] else 1
            )
            parts = [
                glb.add("nodes", mesh=glb.mesh(skin, color), scale=stretch)
                for skin, stretch in mesh_cache.skins(body, shape)
            ]
            pose = {path: first[actor, numbers].tolist() for path, numbers in _PATHS.items()}
            nodes.append(
                glb.add("nodes", name=self.names[actor] or f"body {body}", **pose, **_children(parts))
            )
            for path, numbers in _PATHS.items():
                if varies[actor, numbers].any():
                    output, offset = glb.reserve(len(self.times), numbers.stop - numbers.start)
                    tracks.append((actor, numbers, offset))
                    channels.append({"sampler": len(samplers), "target": {"node": nodes[-1], "path": path}})
                    samplers.append(
                        {"output": output, "interpolation": "STEP" if path == "scale" else "LINEAR"}
                    )
        if tracks:
            clock = {"input": glb.accessor(self._clock())}
            glb.add("animations", name="run", channels=channels, samplers=[clock | one for one in samplers])
        right, back, up = upright(shot.up)
        to_y_up = matrix_quaternion(np.array([right, up, -back])).tolist()
        start = glb.write(self.file, glb.add("nodes", name="world", rotation=to_y_up, **_children(nodes)))
        self._fill([(actor, numbers, start + offset) for actor, numbers, offset in tracks], entrances)

    def _entrances(self) -> Column:
        """Each actor's figure in the first frame that has it."""
        figures, seen = np.empty(len(self.actors), FIGURE), np.zeros(len(self.actors), bool)
        for cast, frame in self.replay():
            new = ~seen[cast]
            figures[cast[new]], seen[cast] = frame.figures[new], True
        return figures

    def _transforms(self, entrances: Column) -> Iterator[Column]:
        """For each frame, ten numbers an actor."""
        figures = entrances.copy()
        for cast, frame in self.replay():
            figures["scale"], figures[cast] = 0, frame.figures
            scale = figures["scale"][:, None].repeat(3, axis=1)
            yield np.hstack([figures["position"], figures["rotation"].clip(-1, 1), scale]).astype("<f4")

    def _clock(self) -> NDArray[np.float32]:
        """The times, which have to ascend even where float32 can no longer tell them apart."""
        steps = np.arange(len(self.times), dtype=np.int32)
        bits = np.array(self.times, np.float32).view(np.int32)
        return (np.maximum.accumulate(bits - steps) + steps).view(np.float32)

    def _fill(self, tracks: list[tuple[int, slice, int]], entrances: Column) -> None:
        """A track lies in one piece, so each batch of frames is dealt out over the file."""
        transforms, done = self._transforms(entrances), 0
        while tracks and (batch := list(islice(transforms, 1 + TRACK_BYTES // (40 * len(entrances) + 200)))):
            frames = np.stack(batch)
            for actor, numbers, start in tracks:
                self.file.seek(start + 4 * done * (numbers.stop - numbers.start))
                self.file.write(frames[:, actor, numbers].tobytes())
            done += len(batch)


def _children(nodes: list[int]) -> dict[str, list[int]]:
    return {"children": nodes} if nodes else {}
