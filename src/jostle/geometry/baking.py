"""Turns shapes into the records that kernels read."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jostle.checks import Floats
from jostle.constants import COMBINE_MODES, ENDLESS, MAX_SMALL_HULL
from jostle.geometry.baked import (
    BOX,
    COMPOUND,
    CONE,
    CYLINDER,
    HULL,
    MESH,
    NOTHING,
    OVERRIDABLE,
    ROUND,
    CacheLine,
    Edge,
    Geometry,
    Triangle,
)
from jostle.geometry.tree import Leaf, Tree
from jostle.geometry.tree_build import build_single
from jostle.native import LANES, RETRY, Quat, address_of
from jostle.shapes import (
    Box,
    Capsule,
    Compound,
    Cone,
    Cylinder,
    HeightField,
    Hull,
    Mesh,
    Part,
    Plane,
    Shape,
    Sphere,
)
from jostle.shapes.algebra import dot
from jostle.shapes.hull import Polytope
from jostle.shapes.mass import body_masses

_NOTHING = Geometry(kind=NOTHING)
_MOLDS: dict[int, Geometry] = {}  # by kind; never replaced, since shapes point to them


def bake(shape: Shape | None, dynamic: bool = False) -> Geometry:
    """The record of a shape, which the shape keeps alive. On a `dynamic` body a mesh becomes solid."""
    if shape is None:
        return _NOTHING
    if shape._native is None:
        baked = _baked(shape)
        baked.digest = shape._digest
        baked._memory["surface"] = address_of(baked)
        if baked.kind in (ROUND, BOX, MESH):
            mold = _MOLDS.get(baked.kind) or _MOLDS.setdefault(baked.kind, _mold(baked.kind))
            baked._memory["mold"], baked.corner_count = address_of(mold), mold.corner_count
        object.__setattr__(shape, "_native", baked)
    geometry: Geometry = shape._native
    if not (dynamic and isinstance(shape, Mesh | Compound) and geometry.is_ground):
        return geometry
    if "solid" not in vars(geometry):
        vars(geometry)["solid"] = _solid(shape, geometry)
    return vars(geometry)["solid"]  # type: ignore[no-any-return]


def _baked(shape: Shape) -> Geometry:
    match shape:
        case Sphere(radius=radius):
            return _centered(ROUND, (0, 0, 0), radius, radius)
        case Capsule(radius=radius, length=length):
            return _centered(ROUND, (0, 0, length / 2), radius, radius)
        case Box(x=x, y=y, z=z):
            return _centered(BOX, (x / 2, y / 2, z / 2), 0, min(x, y, z) / 2)
        case Cylinder(radius=radius, length=length):
            return _centered(CYLINDER, (radius, radius, length / 2), 0, min(radius, length / 2))
        case Cone(radius=radius, length=length):
            return _cone(radius, length)
        case Plane():
            plane: Any = _centered(BOX, (ENDLESS, ENDLESS, ENDLESS), 0, 0)
            plane.bounds[1, 2], plane.is_ground = 0, True
            return plane  # type: ignore[no-any-return]
        case Hull():
            return _hull(shape)
        case Mesh() | HeightField():
            return _mesh(shape)
        case Compound():
            return _compound(shape, shape._leaves)
    raise TypeError(f"a {type(shape).__name__} cannot collide")


def _centered(kind: int, half: tuple[float, ...], radius: float, thickness: float) -> Geometry:
    high = [side + radius for side in half]
    across = half if kind == BOX else half[1:]
    reach = math.sqrt(sum(side * side for side in across))
    bounds = [[-side for side in high], high]
    return Geometry(
        kind=kind, half=half, radius=radius, bounds=bounds, reach=reach, spread=reach, thickness=thickness
    )


def _cone(radius: float, length: float) -> Geometry:
    below, above = length / 4, 3 * length / 4  # the center of mass, to the base and to the apex
    to_side = above * radius / math.sqrt(radius * radius + length * length)
    cone = _centered(CONE, (radius, radius, length / 2), 0, min(below, to_side))
    cone.middle = (0, 0, -below)  # type: ignore[assignment]
    cone.spread = max(above, math.sqrt(radius * radius + below * below))
    return cone


def _farthest(points: Floats) -> float:
    return math.sqrt(dot(points, points).max())


def _boxes(low: Floats, high: Floats) -> Any:
    """Bounds in float32, rounded outward."""
    exact, outward = np.stack([low, high], axis=-2), np.array([[-1], [1]], np.float32)
    rounded = exact.astype(np.float32)
    return np.where((rounded - exact) * outward < 0, np.nextafter(rounded, outward * np.inf), rounded)


def _around(kind: int, vertices: Floats) -> Geometry:
    bounds = _boxes(vertices.min(axis=0), vertices.max(axis=0))
    return Geometry(kind=kind, bounds=bounds, reach=_farthest(vertices))


def _in_lanes(rows: Floats) -> Any:
    """Blocks of eight rows side by side."""
    blocks = -(-len(rows) // LANES)
    padded = rows.take(np.arange(blocks * LANES), axis=0, mode="clip")
    return padded.reshape(blocks, LANES, -1).swapaxes(1, 2).astype(np.float32)


def _hull(shape: Hull) -> Geometry:
    polytope, moments = shape._polytope, shape._moments
    middle: Any = (moments.first / moments.mass).astype(np.float32)
    return _faceted(polytope, middle, _edges(polytope) if len(polytope.vertices) <= MAX_SMALL_HULL else {})


def _mold(kind: int) -> Geometry:
    """A cube, a triangle or a segment, around the origin. The segment's one face has no normal."""
    if kind == BOX:
        corners = np.array(list(itertools.product((-1.0, 1.0), repeat=3)))
        faces = np.array([(4, 6, 7, 5), (2, 3, 7, 6), (1, 5, 7, 3), (0, 1, 3, 2), (0, 4, 5, 1), (0, 2, 6, 4)])
        normals = corners[faces].mean(axis=1)
    else:
        corners = np.array(
            [(1.0, 0, 0), (0, 1, 0), (-1, -1, 0)] if kind == MESH else [(0, 0, -1.0), (0, 0, 1)]
        )
        faces, normals = np.arange(len(corners))[None], np.array([(0.0, 0.0, kind == MESH)])
    starts = np.arange(len(faces) + 1) * faces.shape[1]
    polytope = Polytope(corners, normals, dot(normals, corners[faces[:, 0]]), starts, faces.ravel())
    return _faceted(polytope, np.zeros(3), {})


def _faceted(polytope: Polytope, middle: Any, edges: dict[str, Any]) -> Geometry:
    spokes, heights = polytope.vertices - middle, polytope.offsets - dot(polytope.normals, middle)
    hull = _around(HULL, polytope.vertices)
    hull.middle, hull.spread, hull.thickness = middle, _farthest(spokes), max(heights.min(), 0)
    hull._memory["mold"], hull.corner_count = address_of(hull), len(spokes)
    arrays = {
        "corners": _in_lanes(spokes),
        "planes": _in_lanes(np.column_stack([polytope.normals, heights])),
        "face_starts": polytope.face_starts.astype(np.int32),
        "face_vertices": polytope.face_vertices.astype(np.int32),
        "vertices": polytope.vertices,
        "normals": polytope.normals,
        **edges,
    }
    # One block of memory, which the narrowphase can fetch ahead of its use.
    sizes = [-(-array.nbytes // 8) * 8 for array in arrays.values()]
    hull.memory.resize(sum(sizes) // CacheLine.dtype().itemsize + 1)
    memory, start = hull.memory.view.view(np.uint8), 0
    for (name, array), size in zip(arrays.items(), sizes, strict=True):
        target, piece = getattr(hull, name), memory[start : start + array.nbytes]
        piece[:] = np.frombuffer(array.tobytes(), np.uint8)
        target.adopt(piece.view(target.view.dtype).reshape(-1, *target.view.shape[1:]))
        start += size
    return hull


def _edges(polytope: Polytope) -> dict[str, Any]:
    starts, tails = polytope.face_starts, polytope.face_vertices
    heads = np.roll(tails, -1)
    heads[starts[1:] - 1] = tails[starts[:-1]]
    face_left_of = np.full((len(polytope.vertices),) * 2, -1)
    face_left_of[tails, heads] = np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])
    first, second = tails[tails < heads], heads[tails < heads]
    if (face_left_of[heads, tails] < 0).any() or len(first) > 3 * MAX_SMALL_HULL:
        return {}  # nearly flat faces were merged unevenly
    edges = np.zeros(len(first), Edge.dtype())
    edges["first"], edges["second"] = first, second
    edges["left"], edges["right"] = face_left_of[[first, second], [second, first]]
    return {"edges": edges}


def _plant(tree: Tree, low: Floats, high: Floats) -> None:
    """Build a tree over boxes, and keep only what a search reads."""
    leaves, full = np.zeros(len(low), Leaf.dtype()), Tree()
    leaves["bounds"], leaves["item"] = _boxes(low, high), np.arange(len(low))
    full.leaves.adopt(leaves)
    while build_single(full) == RETRY:
        full.make_room()
    tree.nodes.assign(full.nodes.view)
    tree.roots.assign(full.roots.view)


def _mesh(shape: Mesh | HeightField) -> Geometry:
    vertices, faces = shape._surface
    mesh = _around(MESH, vertices)
    mesh.is_ground = True
    mesh.vertices.adopt(np.ascontiguousarray(vertices))
    rows = np.empty((len(faces), 4), np.int32)
    rows[:, :3], rows[:, 3] = faces, shape._face_index
    mesh.triangles.adopt(rows.view(Triangle.dtype()).ravel())
    corners = vertices.take(faces.T, axis=0)
    low, high = corners.min(axis=0), corners.max(axis=0)
    _plant(mesh.tree, low, high)
    sides = np.sort((high - low)[:: len(low) // 1000 + 1].max(axis=1))
    mesh.spread = sides[len(sides) // 2]
    return mesh


def _compound(shape: Shape, leaves: Sequence[tuple[int, Part]]) -> Geometry:
    parts = [part for _, part in leaves]
    baked = [bake(part.shape) for part in parts]
    records = np.array([geometry._memory for geometry in baked], Geometry.dtype())
    origins = np.array([part.position for part in parts])
    rotations = Quat(*np.array([part.rotation for part in parts]).T).unit()
    axes = np.array([list(axis) for axis in rotations.axes()]).transpose(2, 0, 1)  # leaf, axis, component

    compound = Geometry(kind=COMPOUND, is_ground=records["is_ground"].any())
    vars(compound)["kept"] = baked
    compound.leaves.resize(len(parts))
    rows = compound.leaves.view
    rows["origin"], rows["axes"], rows["part"] = origins, axes, [row for row, _ in leaves]
    rows["geometry"] = [address_of(geometry) for geometry in baked]
    for bit, name in enumerate(OVERRIDABLE):
        for row, part in enumerate(parts):
            if (value := getattr(part, name)) is not None:
                rows[name][row] = COMBINE_MODES.index(value) if isinstance(value, str) else value
                rows["overrides"][row] |= 1 << bit

    ends = records["bounds"][..., None] * axes[:, None]  # leaf, low or high, axis, component
    low, high = (origins + side.sum(axis=1) for side in (ends.min(axis=1), ends.max(axis=1)))
    low, high = low.clip(-ENDLESS, ENDLESS), high.clip(-ENDLESS, ENDLESS)
    _plant(compound.tree, low, high)
    compound.bounds = _boxes(low.min(axis=0), high.max(axis=0))
    compound.reach = (np.sqrt(dot(origins, origins)) + records["reach"] + records["radius"]).max()
    middles = origins + (records["middle"][..., None] * axes).sum(axis=1)
    _find_middle(compound, records, axes, middles, body_masses([shape], 1000.0).center_of_mass[0])
    return compound


def _find_middle(compound: Any, leaves: Any, axes: Floats, middles: Floats, center: Floats) -> None:
    """A ball inside one leaf: around the center of mass if that is well inside, or else near it."""
    thickness = leaves["thickness"]
    # A leaf's own ball can slide so far along each of its axes. In a cylinder it keeps to a square.
    play = np.maximum(leaves["half"] + (leaves["radius"] - thickness)[:, None], 0)
    play[leaves["kind"] == CYLINDER, :2] *= 0.7
    play[leaves["kind"] > CYLINDER] = 0
    offsets = dot(axes, (center - middles)[:, None])
    rest = offsets - offsets.clip(-play, play)
    within = np.where(thickness > 0, thickness - np.sqrt(dot(rest, rest)), -np.inf)
    compound.middle_leaf = leaf = within.argmax()
    if within[leaf] > thickness[leaf] / 2:
        compound.middle, compound.thickness = center, within[leaf]
    elif thickness[leaf] > 0:
        compound.middle, compound.thickness = center - dot(axes[leaf].T, rest[leaf]), thickness[leaf]


def _solid(shape: Mesh | Compound, surface: Geometry) -> Geometry:
    """Convex pieces in place of the meshes in a shape. It is still known, and seen, as that shape."""
    if isinstance(shape, Mesh):
        pieces = bake(shape._solid)
    else:
        pieces = _compound(shape, [(row, leaf) for row, part in shape._leaves for leaf in _pieces(part)])
    solid = Geometry()
    solid._memory[...], vars(solid)["kept"] = pieces._memory, pieces
    solid._memory["surface"], solid.digest = address_of(surface), surface.digest
    both = np.array([pieces.bounds, surface.bounds])
    solid.bounds = _boxes(both[:, 0].min(axis=0), both[:, 1].max(axis=0))
    return solid


def _pieces(part: Part) -> list[Part]:
    if not isinstance(part.shape, Mesh):
        return [part]
    return [leaf._inside(part) for _, leaf in Compound([part.shape._solid])._leaves]
