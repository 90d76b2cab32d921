"""Records poses as NumPy arrays of frames × bodies."""

import zipfile
from array import array
from typing import IO, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from jostle.record.writer import Options, Writer, moving_bodies, scratch_file
from jostle.world import World

POSE = np.dtype([("id", np.int64), ("position", np.float64, 3), ("rotation", np.float32, 4)])


class NpzWriter(Writer):
    """Writes an `.npz` file.

    An array's header states its shape, so frames wait in a scratch file until that is known.
    """

    may_be_empty = True

    def __init__(self, file: BinaryIO, options: Options) -> None:
        super().__init__(file, options)
        self._frames = scratch_file(file)
        self._times, self._counts = array("d"), array("q")
        self._names: dict[int, str] = {}

    def add(self, world: World) -> None:
        bodies = moving_bodies(world)
        poses = np.empty(len(bodies), POSE)
        poses["id"], poses["position"], poses["rotation"] = bodies.ids, bodies.position, bodies.rotation
        self._frames.write(poses.tobytes())
        self._names.update(zip(bodies.ids.tolist(), bodies.name, strict=True))
        self._times.append(world.time)
        self._counts.append(len(poses))

    def finish(self) -> None:
        ids = np.array(sorted(self._names), np.int64)
        names = np.array([self._names[number] for number in ids.tolist()], str)
        with zipfile.ZipFile(self.file, "w") as archive:
            for key, values in ("time", np.array(self._times)), ("id", ids), ("name", names):
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    np.save(member, values)
            for key in "position", "rotation":
                with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                    self._copy_frames(key, ids, member)

    def _copy_frames(self, key: str, ids: NDArray[np.int64], member: IO[bytes]) -> None:
        """Write one field of all frames as an array, with NaN where a body is absent."""
        frame = np.empty(len(ids), POSE[key])
        shape = len(self._counts), *frame.shape
        npy.write_array_header_1_0(member, {"descr": frame.dtype.str, "fortran_order": False, "shape": shape})
        self._frames.seek(0)
        for count in self._counts:
            poses = np.frombuffer(self._frames.read(count * POSE.itemsize), POSE)
            frame[...] = np.nan
            frame[np.searchsorted(ids, poses["id"])] = poses[key]
            member.write(frame.tobytes())

    def release(self) -> None:
        self._frames.close()
