"""Converts the meshes that bodies are drawn with to the arrays `visuals.*` of a saved world, and back.

Meshes that several bodies share are stored once, and so are images. See docs/saving.md.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle import checks
from jostle.checks import ANY_LENGTH, Dimensions, Floats
from jostle.formats.scene import RenderMesh, Texture, media_type_of

Arrays = dict[str, NDArray[Any]]

# Each array's type, and the shape of one of its rows.
_ARRAYS: dict[str, tuple[type, Dimensions]] = {
    "bodies": (np.int64, (2,)),  # an id, and how many meshes that body has
    "uses": (np.int64, ()),  # the indices of those meshes
    "meshes": (np.int64, (3,)),  # how many vertices and faces each has, and the index of its image or −1
    "colors": (np.float64, (4,)),  # −1 for the body's color
    "vertices": (np.float32, (3,)),
    "faces": (np.int32, (3,)),
    "places": (np.float32, (2,)),  # of the vertices of the meshes that have an image
    "image_sizes": (np.int64, ()),
    "images": (np.uint8, ()),
}


def encode_visuals(visuals: Mapping[int, list[RenderMesh]]) -> Arrays:
    """Convert the meshes of each body id to arrays. With no bodies there are no arrays."""
    meshes = _numbered(mesh for own in visuals.values() for mesh in own)
    textures = [mesh.texture for mesh in meshes if mesh.texture]
    images = _numbered(texture.image for texture in textures)
    parts: dict[str, Iterable[Any]] = {
        "bodies": ((id, len(own)) for id, own in visuals.items()),
        "uses": ([meshes[mesh] for mesh in own] for own in visuals.values()),
        "meshes": (
            (len(m.vertices), len(m.faces), images[m.texture.image] if m.texture else -1) for m in meshes
        ),
        "colors": ([-1] * 4 if mesh.color is None else np.clip(mesh.color, 0, 1) for mesh in meshes),
        "vertices": (_finite(mesh.vertices) for mesh in meshes),
        "faces": (mesh.faces for mesh in meshes),
        "places": (_finite(texture.places) for texture in textures),
        "image_sizes": map(len, images),
        "images": (np.frombuffer(image, np.uint8) for image in images),
    }
    return {
        f"visuals.{name}": np.concatenate(
            [np.asarray(part, kind).reshape(-1, *row) for part in (np.zeros(0), *parts[name])]
        )
        for name, (kind, row) in _ARRAYS.items()
        if visuals
    }


def _finite(values: Floats) -> Floats:
    """Bring numbers into the range of float32, so that whatever is saved can be loaded."""
    largest = float(np.finfo(np.float32).max)
    return np.nan_to_num(values).clip(-largest, largest)


def _numbered(items: Iterable[Any]) -> dict[Any, int]:
    return {item: index for index, item in enumerate(dict.fromkeys(items))}


def decode_visuals(arrays: Mapping[str, NDArray[Any]]) -> dict[int, list[RenderMesh]]:
    """Read the meshes of each body id back. Whatever is wrong raises `ValueError`."""
    if not arrays:
        return {}
    if odd := arrays.keys() ^ {f"visuals.{name}" for name in _ARRAYS}:
        raise ValueError(f"the array {min(odd)} is missing or unknown")
    for name, (kind, row) in _ARRAYS.items():
        if (
            checks.shaped(f"visuals.{name}", array := arrays[f"visuals.{name}"], (ANY_LENGTH, *row)).dtype
            != kind
        ):
            raise ValueError(f"visuals.{name} must be of {np.dtype(kind)}, not {array.dtype}")

    def runs(name: str, lengths: NDArray[Any]) -> list[NDArray[Any]]:
        array = arrays[f"visuals.{name}"]
        if np.any((lengths < 0) | (lengths > len(array))) or lengths.sum() != len(array):
            raise ValueError(f"the lengths of the runs in visuals.{name} must add up to its own")
        return np.split(array, lengths.cumsum())[:-1]

    images = [image.tobytes() for image in runs("images", arrays["visuals.image_sizes"])]
    media_types = [media_type_of(image) for image in images]
    vertex_counts, face_counts, image_indices = arrays["visuals.meshes"].T
    checks.integers("visuals.meshes", image_indices, (ANY_LENGTH,), low=-1, high=len(images) - 1)
    meshes = []
    for vertices, faces, places, color, image in zip(
        runs("vertices", vertex_counts),
        runs("faces", face_counts),
        runs("places", vertex_counts * (image_indices >= 0)),
        checks.within("visuals.colors", arrays["visuals.colors"], (len(face_counts), 4), low=-1, high=1),
        image_indices,
        strict=True,
    ):
        texture = None
        if image >= 0:
            texture = Texture(
                checks.finite("visuals.places", places, places.shape), images[image], media_types[image]
            )
        points = checks.finite("visuals.vertices", vertices, vertices.shape)
        corners = checks.integers("visuals.faces", faces, faces.shape, low=0, high=len(points) - 1)
        meshes.append(RenderMesh(points, corners, None if color.min() < 0 else color, texture))
    ids, counts = arrays["visuals.bodies"].T
    checks.integers("visuals.uses", arrays["visuals.uses"], (ANY_LENGTH,), low=0, high=len(meshes) - 1)
    return {id: [meshes[i] for i in own] for id, own in zip(ids.tolist(), runs("uses", counts), strict=True)}
