"""Ways to mistreat a world that must not show in its results: Ctrl-C, and NaN in its scratch memory."""

import functools
import sys
from pathlib import Path

import numpy as np

import jostle
from jostle.native.runtime.records import CacheLine, arrays_in

SOURCE = str(Path(jostle.__file__).parent)


def count_lines(call, interrupt_at=None):
    """Make a call, and count the lines of jostle that it runs. One of them may raise `KeyboardInterrupt`."""
    count = 0

    def trace(frame, event, argument):
        nonlocal count
        if not frame.f_code.co_filename.startswith(SOURCE) or frame.f_code.co_name == "__del__":
            return None
        if event == "line" and (count := count + 1) - 1 == interrupt_at:
            print(f"Ctrl-C at {frame.f_code.co_filename}:{frame.f_lineno}")
            raise KeyboardInterrupt
        return trace

    earlier = sys.gettrace()
    try:
        sys.settrace(trace)
        call()
    except KeyboardInterrupt:
        if count - 1 != interrupt_at:
            raise
    finally:
        sys.settrace(earlier)
    return count


@functools.cache
def _float_bits(dtype):
    """The bytes of one item, with all bits set in its floats, which makes them NaN."""
    bits = np.zeros(dtype.itemsize, np.uint8)
    if dtype.kind == "f" or dtype == CacheLine.dtype():
        bits[:] = 0xFF
    elif dtype.shape:
        bits[:] = np.tile(_float_bits(dtype.base), dtype.itemsize // dtype.base.itemsize)
    for inner, offset in (dtype.fields or {}).values():
        bits[offset : offset + inner.itemsize] |= _float_bits(inner)
    return bits


def _float_arrays(record):
    """Each array with floats in a record, and the bits that make those NaN."""
    if "float_arrays" not in vars(record):
        arrays = map(record._array_at, arrays_in(type(record))[0])
        vars(record)["float_arrays"] = [(a, bits) for a in arrays if (bits := _float_bits(a._dtype)).any()]
    return vars(record)["float_arrays"]


def poison_scratch(world):
    """Fill with NaN the scratch memory of steps and calls, and the spare room of all other arrays."""
    physics, store = world._driver.physics, world._store
    caches = physics.state, physics.collision, physics.sleep, physics.output
    # A box that is placed between steps is swept as the last build saw its body.
    kept = {
        id(physics.dynamics.bodies),
        *(id(array) for cache in caches for array, _ in _float_arrays(cache)),
    }
    for record in physics, physics.state, store.editor, *(record for record, _ in store._workspaces.values()):
        for array, bits in _float_arrays(record):
            if len(items := array._storage[len(array) if id(array) in kept else 0 :]):
                items.view(np.uint8).reshape(-1, len(bits))[:] |= bits
