"""Records an animated glTF scene, with a node for each body and a track for whatever changes."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle.constants import TRACK_BYTES, TRIGGER_OPACITY
from jostle.drawing.frame import APPEARANCE
from jostle.drawing.framing import upright
from jostle.drawing.glb import Glb
from jostle.drawing.mesh_cache import MeshCache
from jostle.record.frame_spool import SpooledWriter
from jostle.shapes.algebra import matrix_quaternion
from jostle.state.schema.component import Column

# The ten numbers of a node's transform.
_PATHS = {"translation": slice(0, 3), "rotation": slice(3, 7), "scale": slice(7, 10)}


class GlbWriter(SpooledWriter):
    """Writes a `.glb` file. glTF cannot remove a node, so an absent instance has a scale of zero."""

    def finish(self) -> None:
        """Lay out the nodes, reserve a track for each property that varies, and then fill the tracks."""
        shot, glb = self.shot(), Glb()
        mesh_cache = MeshCache(self.world, 2 * (shot.distance + float(np.linalg.norm(shot.target))))
        first_appearances = self._first_appearances()
        transforms = self._transforms(first_appearances)
        first = next(transforms, None)
        varies = np.zeros((len(first_appearances), 10), bool)
        for transform in transforms:
            varies |= transform != first

        nodes, tracks, channels = [], [], []
        samplers: list[dict[str, Any]] = []
        for (body, shape), instance in self.instances.items():
            assert first is not None
            color = np.append(
                first_appearances["color"][instance],
                TRIGGER_OPACITY if first_appearances["trigger"][instance] else 1,
            )
            parts = [
                glb.add("nodes", mesh=glb.mesh(mesh, color), scale=stretch)
                for mesh, stretch in mesh_cache.render_meshes(body, shape)
            ]
            pose = {path: first[instance, numbers].tolist() for path, numbers in _PATHS.items()}
            nodes.append(
                glb.add("nodes", name=self.names[instance] or f"body {body}", **pose, **_children(parts))
            )
            for path, numbers in _PATHS.items():
                if varies[instance, numbers].any():
                    output, offset = glb.reserve(len(self.times), numbers.stop - numbers.start)
                    tracks.append((instance, numbers, offset))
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
        self._fill(
            [(instance, numbers, start + offset) for instance, numbers, offset in tracks], first_appearances
        )

    def _first_appearances(self) -> Column:
        """Return each instance's appearance in the first frame that has it."""
        appearances, seen = np.empty(len(self.instances), APPEARANCE), np.zeros(len(self.instances), bool)
        for present, frame in self.replay():
            new = ~seen[present]
            appearances[present[new]], seen[present] = frame.appearances[new], True
        return appearances

    def _transforms(self, first_appearances: Column) -> Iterator[Column]:
        """Yield for each frame the translation, rotation and scale of every instance, as ten numbers."""
        appearances = first_appearances.copy()
        for present, frame in self.replay():
            appearances["scale"], appearances[present] = 0, frame.appearances
            scale = appearances["scale"][:, None].repeat(3, axis=1)
            yield np.hstack([appearances["position"], appearances["rotation"].clip(-1, 1), scale]).astype(
                "<f4"
            )

    def _clock(self) -> NDArray[np.float32]:
        """Return the times as float32, nudged to ascend strictly where they would round to one value."""
        steps = np.arange(len(self.times), dtype=np.int32)
        bits = np.array(self.times, np.float32).view(np.int32)
        return (np.maximum.accumulate(bits - steps) + steps).view(np.float32)

    def _fill(self, tracks: list[tuple[int, slice, int]], first_appearances: Column) -> None:
        """Write the tracks.

        Each is contiguous in the file, so every batch of frames is scattered over them all.
        """
        transforms, done = self._transforms(first_appearances), 0
        while tracks and (
            batch := list(islice(transforms, 1 + TRACK_BYTES // (40 * len(first_appearances) + 200)))
        ):
            frames = np.stack(batch)
            for instance, numbers, start in tracks:
                self.file.seek(start + 4 * done * (numbers.stop - numbers.start))
                self.file.write(frames[:, instance, numbers].tobytes())
            done += len(batch)


def _children(nodes: list[int]) -> dict[str, list[int]]:
    return {"children": nodes} if nodes else {}
