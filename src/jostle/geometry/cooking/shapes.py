"""Cooks shapes: turns each public shape, once, into the `Geometry` record that kernels read."""

import math
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from jostle.checks import Floats
from jostle.constants import COMBINE_MODES, ENDLESS, UNIT_TOLERANCE
from jostle.geometry.bvh.building import build_single
from jostle.geometry.bvh.tree import Leaf, Tree
from jostle.geometry.cooking.hulls import HullCooker, plan_hull, write_hull
from jostle.geometry.cooking.records import (
    BOX,
    COMPOUND,
    CONE,
    CYLINDER,
    MESH,
    NOTHING,
    OVERRIDABLE,
    ROUND,
    Geometry,
    Triangle,
)
from jostle.math import Quat
from jostle.native import RETRY, address_of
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

_EMPTY_GEOMETRY = Geometry(kind=NOTHING)
_cooker, _cooker_lock = HullCooker(), threading.Lock()
# The cooker's fields are looked up once, since that takes longer than cooking a small hull.
_sources, _middle = [getattr(_cooker.source, name) for name in Polytope._fields], np.asarray(_cooker.middle)


def cook(shape: Shape | None, dynamic: bool = False) -> Geometry:
    """Returns a shape's cooked record, which the shape keeps alive. On a `dynamic` body a mesh is solid."""
    if shape is None:
        return _EMPTY_GEOMETRY
    if shape._native is None:
        cooked = _cook_by_kind(shape)
        cooked._memory["digest"], cooked._memory["surface"] = shape._digest, address_of(cooked)
        object.__setattr__(shape, "_native", cooked)
    geometry: Geometry = shape._native
    if not (dynamic and isinstance(shape, (Mesh, Compound)) and geometry.is_ground):
        return geometry
    if "solid" not in vars(geometry):
        vars(geometry)["solid"] = _solid(shape, geometry)
    return vars(geometry)["solid"]  # type: ignore[no-any-return]


def _cook_by_kind(shape: Shape) -> Geometry:
    match shape:
        case Hull():
            return _hull(shape)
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
        case Mesh() | HeightField():
            return _mesh(shape)
        case Compound():
            return _compound(shape, shape._leaves)
    raise TypeError(f"a {type(shape).__name__} cannot collide")


def _centered(kind: int, half: tuple[float, ...], radius: float, inner_radius: float) -> Geometry:
    """Returns the record of a primitive that is centered on its origin."""
    high = [side + radius for side in half]
    across = half if kind == BOX else half[1:]
    reach = math.sqrt(sum(side * side for side in across))
    bounds = [[-side for side in high], high]
    return Geometry(
        kind=kind,
        half=half,
        radius=radius,
        bounds=bounds,
        max_extent=reach,
        bounding_radius=reach,
        inner_radius=inner_radius,
        symmetry_axis=(0, 0, kind in (CYLINDER, CONE)),
    )


def _cone(radius: float, length: float) -> Geometry:
    below, above = length / 4, 3 * length / 4  # the center of mass, to the base and to the apex
    to_side = above * radius / math.sqrt(radius * radius + length * length)
    cone = _centered(CONE, (radius, radius, length / 2), 0, min(below, to_side))
    cone.middle = (0, 0, -below)  # type: ignore[assignment]
    cone.bounding_radius = max(above, math.sqrt(radius * radius + below * below))
    return cone


def _farthest(points: Floats) -> float:
    """Returns the distance from the origin to the farthest of some points."""
    return math.sqrt(dot(points, points).max())


def _rounded(exact: Floats, toward: float) -> Any:
    """Returns numbers in float32, rounded toward −inf or inf."""
    rounded = exact.astype(np.float32)
    falls_short = rounded < exact if toward > 0 else rounded > exact
    return np.nextafter(rounded, np.float32(toward), out=rounded, where=falls_short)


def _box(low: Floats, high: Floats) -> Any:
    """Returns bounds in float32, rounded outward."""
    return np.array([_rounded(low, -np.inf), _rounded(high, np.inf)])


def _hull(shape: Hull) -> Geometry:
    with _cooker_lock:
        for source, array in zip(_sources, shape._polytope, strict=True):
            source.assign(array)
        np.divide(shape._moments.first, shape._moments.mass, _middle)
        while (lines := plan_hull(_cooker)) == RETRY:
            _cooker.make_room()
        hull = Geometry.heading(lines)
        write_hull(_cooker, hull)
    return hull


def _build_tree(tree: Tree, low: Floats, high: Floats) -> None:
    """Builds a BVH over boxes in float32, and keeps only the arrays that a search reads."""
    leaves, full = np.zeros(len(low), Leaf.dtype()), Tree()
    leaves["bounds"][:, 0], leaves["bounds"][:, 1], leaves["item"] = low, high, np.arange(len(low))
    full.leaves.adopt(leaves)
    while build_single(full) == RETRY:
        full.make_room()
    tree.nodes.assign(full.nodes.view)
    tree.roots.assign(full.roots.view)


def _mesh(shape: Mesh | HeightField) -> Geometry:
    vertices, faces = shape._surface
    bounds = _box(vertices.min(axis=0), vertices.max(axis=0))
    mesh = Geometry(kind=MESH, bounds=bounds, max_extent=_farthest(vertices), is_ground=True)
    mesh.vertices.adopt(np.ascontiguousarray(vertices))
    rows = np.empty((len(faces), 4), np.int32)
    rows[:, :3], rows[:, 3] = faces, shape._face_index
    mesh.triangles.adopt(rows.view(Triangle.dtype()).ravel())
    if shape.friction is not None:
        mesh.frictions.assign(shape._face_friction)
    # Rounding keeps the order of numbers, so it is enough to round each vertex.
    low = _rounded(vertices, -np.inf).take(faces.T, axis=0).min(axis=0)
    high = _rounded(vertices, np.inf).take(faces.T, axis=0).max(axis=0)
    _build_tree(mesh.tree, low, high)
    mesh.middle = bounds.mean(axis=0)
    mesh.bounding_radius = _farthest(vertices - np.asarray(mesh.middle))
    return mesh


def _compound(shape: Shape, leaves: Sequence[tuple[int, Part]]) -> Geometry:
    """Cooks a compound from its flattened parts, each of which comes with the row that the user knows."""
    parts = [part for _, part in leaves]
    cooked = [cook(part.shape) for part in parts]
    records = np.array([geometry._memory for geometry in cooked], Geometry.dtype())
    origins = np.array([part.position for part in parts])
    rotations = Quat(*np.array([part.rotation for part in parts]).T).unit()
    axes = np.array([list(axis) for axis in rotations.axes()]).transpose(2, 0, 1)  # leaf, axis, component

    compound = Geometry(kind=COMPOUND, is_ground=records["is_ground"].any())
    vars(compound)["kept"] = cooked
    compound.leaves.resize(len(parts))
    rows = compound.leaves.view
    rows["origin"], rows["axes"], rows["part"] = origins, axes, [row for row, _ in leaves]
    rows["rotation"] = np.array(tuple(rotations)).T
    for name in "kind", "half", "radius", "inner_radius":
        rows[name] = records[name]
    rows["geometry"] = [address_of(geometry) for geometry in cooked]
    for bit, name in enumerate(OVERRIDABLE):
        for row, part in enumerate(parts):
            if (value := getattr(part, name)) is not None:
                rows[name][row] = COMBINE_MODES.index(value) if isinstance(value, str) else value
                rows["overrides"][row] |= 1 << bit

    ends = records["bounds"][..., None] * axes[:, None]  # leaf, low or high, axis, component
    low, high = (origins + side.sum(axis=1) for side in (ends.min(axis=1), ends.max(axis=1)))
    low, high = low.clip(-ENDLESS, ENDLESS), high.clip(-ENDLESS, ENDLESS)
    _build_tree(compound.tree, _rounded(low, -np.inf), _rounded(high, np.inf))
    compound.bounds = _box(low.min(axis=0), high.max(axis=0))
    # The radius that all leaves share is the compound's own, which keeps its box tight as it turns.
    compound.radius = records["radius"].min()
    rounding = records["radius"] - compound.radius
    compound.max_extent = (np.sqrt(dot(origins, origins)) + records["max_extent"] + rounding).max()
    middles = origins + (records["middle"][..., None] * axes).sum(axis=1)
    compound.middle = body_masses([shape], 1000.0).center_of_mass[0]
    spokes = middles - np.asarray(compound.middle)
    compound.bounding_radius = (np.sqrt(dot(spokes, spokes)) + records["bounding_radius"] + rounding).max()
    compound.has_trigger = bool(rows["trigger"].any())
    filters = sum(1 << OVERRIDABLE.index(name) for name in ("layer", "mask", "group", "trigger"))
    compound.has_filters = bool((rows["overrides"] & filters).any())
    axis = axes[0, 2]
    is_coaxial = (
        abs(np.cross(np.concatenate([axes[:, 2], origins - origins[0]]), axis)).max() < UNIT_TOLERANCE
    )
    if is_coaxial and np.isin(records["kind"], (CYLINDER, CONE)).all():
        compound.symmetry_axis = axis
    else:
        compound.has_curves = bool(np.isin(records["kind"], (ROUND, CYLINDER, CONE)).any())
    compound.inner_radius = records["inner_radius"].min()
    return compound


def _solid(shape: Mesh | Compound, surface: Geometry) -> Geometry:
    """Returns a record with convex pieces in place of a shape's meshes. Rays still hit the meshes."""
    if isinstance(shape, Mesh):
        pieces = cook(shape._solid)
    else:
        pieces = _compound(shape, [(row, leaf) for row, part in shape._leaves for leaf in _pieces(part)])
    solid = Geometry()
    solid._memory[...], vars(solid)["kept"] = pieces._memory, pieces
    solid._memory["surface"], solid.digest = address_of(surface), surface.digest
    apart = np.subtract(surface.middle, pieces.middle)  # type: ignore[call-overload]
    solid.max_extent = max(pieces.max_extent, surface.max_extent)
    solid.bounding_radius = max(pieces.bounding_radius, surface.bounding_radius + _farthest(apart))
    both = np.array([pieces.bounds, surface.bounds])
    solid.bounds = _box(both[:, 0].min(axis=0), both[:, 1].max(axis=0))
    return solid


def _pieces(part: Part) -> list[Part]:
    """Returns the part itself, or for a mesh the parts of its convex decomposition."""
    if not isinstance(part.shape, Mesh):
        return [part]
    return [leaf._inside(part) for _, leaf in Compound([part.shape._solid])._leaves]
