"""Which meshes a world's bodies are drawn with. They affect no step, so they are not part of the state."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

import numpy as np

from jostle.formats.saved_visuals import Arrays, decode_visuals, encode_visuals
from jostle.formats.scene import RenderMesh
from jostle.shapes import Shape
from jostle.state.storage.store import Store

# The shape that a file gave a body, and a function that reads its render meshes from that file.
VisualSource: TypeAlias = tuple[Shape | None, Callable[[], list[RenderMesh] | None]]
VisualSources: TypeAlias = dict[int, VisualSource]  # by body id


def is_current(source: VisualSource, shape: Shape | None) -> bool:
    """Whether a body still has the shape from its file. A pickled snapshot brings back only an equal one."""
    return (source[0] and source[0]._digest) == (shape and shape._digest)


def saved_visuals(store: Store, sources: VisualSources) -> Arrays:
    """Read the meshes of the bodies that still have their file's shape, and convert them to arrays."""
    with store.lock:
        sources = sources | {id: source for robot in store.robots for id, source in robot.visuals.items()}
        current = {
            id: sources[id]
            for id, shape in _shapes_of(store, sources).items()
            if is_current(sources[id], shape)
        }
    return encode_visuals({id: meshes for id, (_, read) in current.items() if (meshes := read()) is not None})


def loaded_visuals(store: Store, arrays: Arrays) -> VisualSources:
    """Give the meshes in some arrays to the bodies of the store that was saved with them."""
    meshes = decode_visuals(arrays)
    return {id: (shape, partial(list, meshes[id])) for id, shape in _shapes_of(store, meshes).items()}


def _shapes_of(store: Store, ids: Mapping[int, object]) -> dict[int, Shape | None]:
    """Look up the shapes of those bodies that are alive."""
    rows, shapes = store.bodies.find(np.array(list(ids), np.int64)), store.bodies.column("shape")
    return {id: shapes[row] for id, row in zip(ids, rows.tolist(), strict=True) if row >= 0}
