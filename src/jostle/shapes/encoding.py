"""Saves shapes as a JSON list and two pools of numbers, and reads them back.

The hulls that were derived from a shape are saved with it. Another version of jostle or CoACD might derive
other hulls, and a saved world would then go on differently.
"""

import json
import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jostle.constants import MAX_SAVED_LEAVES
from jostle.shapes.base import Shape
from jostle.shapes.compound import Compound, Part
from jostle.shapes.hull import Hull
from jostle.shapes.mesh import HeightField, Mesh
from jostle.shapes.primitives import Box, Capsule, Cone, Cylinder, Plane, Sphere

_SHAPE_CLASSES = Sphere, Box, Capsule, Cylinder, Cone, Plane, Hull, Mesh, HeightField, Compound
_BY_NAME: dict[str, Any] = {kind.__name__: kind for kind in _SHAPE_CLASSES}
POOLS = {"reals": np.float64, "integers": np.int64}
_POLYGONS = "vertices", "face_starts", "face_vertices"
_DERIVED_SHAPES = "convex", "solid"  # of a mesh, if it has made them


def encode_shapes(shapes: Iterable[Shape | None]) -> tuple[dict[Shape, int], dict[str, NDArray[Any]]]:
    """Return the index of each shape in the list, and the arrays `list`, `reals` and `integers`."""
    places: dict[Shape, int] = {}
    entries: list[Any] = []
    pools: dict[str, list[Any]] = {name: [np.zeros(0, dtype)] for name, dtype in POOLS.items()}

    def arguments(item: Shape | Part) -> dict[str, Any]:
        return {name: value for name in item._arguments if (value := getattr(item, name)) is not None}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            pool = "reals" if value.dtype.kind == "f" else "integers"
            pools[pool].append(np.asarray(value).ravel())
            return {pool: value.shape}
        return value

    def place(shape: Shape) -> int:
        """Append a shape after those that it refers to, unless it is listed already, and return its index."""
        if shape not in places:
            entry = {"kind": shape._kind} | arguments(shape)
            if isinstance(shape, Compound):
                parts = [arguments(part) | {"shape": place(part.shape)} for part in shape.parts]
                entry["parts"] = [{name: plain(value) for name, value in part.items()} for part in parts]
            elif isinstance(shape, Hull):
                entry |= {name: getattr(shape._polytope, name) for name in _POLYGONS}
            elif isinstance(shape, Mesh):
                made = (name for name in _DERIVED_SHAPES if f"_{name}" in vars(shape))
                entry |= {name: place(vars(shape)[f"_{name}"]) for name in made}
            places[shape] = len(entries)
            entries.append({name: plain(value) for name, value in entry.items()})
        return places[shape]

    for shape in shapes:
        if shape is not None:
            place(shape)
    _limit_leaves(entries)
    text = np.frombuffer(json.dumps(entries, separators=(",", ":")).encode(), np.uint8)
    return places, {"list": text} | {name: np.concatenate(arrays) for name, arrays in pools.items()}


def decode_shapes(text: bytes, pools: dict[str, NDArray[Any]]) -> list[Shape]:
    """Rebuild the shapes through the checks of their constructors. Whatever is wrong raises `ValueError`."""
    shapes: list[Shape] = []
    pools = dict(pools)

    def arrays(entry: dict[str, Any]) -> dict[str, Any]:
        return {name: taken(value) if isinstance(value, dict) else value for name, value in entry.items()}

    def taken(request: dict[str, Any]) -> NDArray[Any]:
        ((pool, shape),) = request.items()
        if len(shape) > 2 or not all(type(length) is int and length > 0 for length in shape):
            raise ValueError("an array must have one or two positive lengths")
        array, pools[pool] = np.split(pools[pool], [min(math.prod(shape), len(pools[pool]))])
        return array.reshape(shape)

    def made(entry: dict[str, Any]) -> Shape:
        """Construct one shape, and attach the hulls that were derived from it."""
        kind = _BY_NAME[entry.pop("kind")]
        if kind is Compound:
            parts = entry.pop("parts")
            return Compound(
                [Part(**arrays(p) | {"shape": _earlier(shapes, p["shape"])}) for p in parts], **entry
            )
        derived_shapes = {
            f"_{name}": _earlier(shapes, entry.pop(name)) for name in _DERIVED_SHAPES if name in entry
        }
        shape: Shape = (Hull._with_polygons if kind is Hull else kind)(**arrays(entry))
        for name, derived in derived_shapes.items():
            pieces = Compound([derived])._leaves if name == "_solid" else [(0, Part(derived))]
            if kind is not Mesh or not all(isinstance(part.shape, Hull) for _, part in pieces):
                raise ValueError(f"{name[1:]} must be hulls, and belong to a Mesh")
            if name == "_solid" and vars(shape).get("friction") is not None:
                raise ValueError("a Mesh with a friction for each face has no solid")
        shape._set(**derived_shapes)
        return shape

    place = "shapes.list"
    try:
        entries = json.loads(text)
        _limit_leaves(entries)
        for entry in entries:
            place = f"shape {len(shapes)}"
            shapes.append(made(entry))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        reason = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"{place}: {reason}") from None
    return shapes


def _earlier(items: list[Any], place: object) -> Any:
    """Follow a reference, which must point backward so that shapes cannot form a cycle."""
    if type(place) is not int or not 0 <= place < len(items):
        raise ValueError("a shape may refer only to one before it in the list")
    return items[place]


def _limit_leaves(entries: list[Any]) -> None:
    """Refuse a list that unfolds to too many parts, as a few lines of nested compounds can."""
    counts: list[int] = []
    repeated = 0
    for entry in entries:
        inner = [part["shape"] for part in entry.get("parts", ())] + (
            [entry["solid"]] if "solid" in entry else []
        )
        counts.append(max(1, sum(_earlier(counts, place) for place in inner)))
        repeated += counts[-1] - max(1, len(inner))
        if repeated > MAX_SAVED_LEAVES:
            raise ValueError(f"nested compounds may unfold to at most {MAX_SAVED_LEAVES} parts in all")
