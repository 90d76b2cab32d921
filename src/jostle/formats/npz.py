"""Writes and reads `.npz` files of plain numbers. Unlike `numpy.load`, the reader checks every size first."""

import math
import os
import reprlib
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from jostle.constants import MAX_SAVED_ARRAYS, MAX_SAVED_BYTES, MAX_UNPACKING, SMALL_FILE_BYTES
from jostle.errors import FormatError
from jostle.formats.atomic import replacing


def write_npz(path: str | os.PathLike[str], arrays: dict[str, Any]) -> None:
    """Write arrays atomically, unless they are more than `read_npz` would accept."""
    if sum(array.nbytes + 128 for array in arrays.values()) > MAX_SAVED_BYTES:  # with each one's header
        raise ValueError(f"a saved world may take at most {MAX_SAVED_BYTES} bytes")
    with replacing(Path(path)) as file:
        np.savez(file, **arrays)


def read_npz(path: str | os.PathLike[str]) -> dict[str, NDArray[Any]]:
    """Read all arrays of a file. Whatever is wrong with its content raises `FormatError`."""
    with open(path, "rb") as file:
        size, place = os.fstat(file.fileno()).st_size, "it is not a whole .npz file"
        try:
            with zipfile.ZipFile(file) as archive:
                place, members, arrays = "it is too large", archive.infolist(), {}
                most = min(MAX_SAVED_BYTES, max(SMALL_FILE_BYTES, MAX_UNPACKING * size))
                if len(members) > MAX_SAVED_ARRAYS or sum(member.file_size for member in members) > most:
                    raise ValueError(f"it may unpack to {MAX_SAVED_ARRAYS} arrays and {most} bytes at most")
                for member in members:
                    place = reprlib.repr(member.filename)
                    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                        raise ValueError("it must be stored or deflated")
                    with archive.open(member) as stream:
                        arrays[member.filename.removesuffix(".npy")] = _array(stream, member.file_size)
                return arrays
        except MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy raise whatever bad input runs into
            raise FormatError(f"{path}: {place}: {error}") from None


def _array(stream: IO[bytes], size: int) -> NDArray[Any]:
    """Read one `.npy` member, whose header must agree with its `size` in the archive."""
    if npy.read_magic(stream) != (1, 0):
        raise ValueError("it must be an array of version 1.0")
    shape, fortran_order, dtype = npy.read_array_header_1_0(stream)
    if dtype.kind not in "biuf":
        raise ValueError(f"it holds {dtype}, but a saved world has only numbers")
    size -= stream.tell()
    if math.prod(shape) * dtype.itemsize != size:
        raise ValueError(f"its shape {reprlib.repr(shape)} does not fit its {size} bytes")
    return np.frombuffer(stream.read(size), dtype).reshape(shape, order="F" if fortran_order else "C")
