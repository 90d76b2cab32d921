"""Completes the mass properties of bodies: what was not given comes from the shape."""

import numpy as np

from jostle.checks import Floats
from jostle.constants import (
    MAX_CACHED_MASSES,
    MAX_INERTIA,
    MAX_MASS,
    MIN_INERTIA,
    MIN_INERTIA_PIVOT,
    MIN_MASS,
)
from jostle.shapes.algebra import columns
from jostle.shapes.mass import BodyMasses, body_masses
from jostle.state.edit.draft import Draft, require
from jostle.state.schema.body import CENTER_GIVEN, DYNAMIC, INERTIA_GIVEN, MASS_GIVEN
from jostle.state.schema.component import Column

_GIVEN = {"mass": MASS_GIVEN, "inertia": INERTIA_GIVEN, "center_of_mass": CENTER_GIVEN}
MASS_INPUTS = frozenset({"shape", "scale", "density", "motion", *_GIVEN})

_UNIT_CUBE_INERTIA = np.eye(3) / 6  # a body without volume counts as a cube of 1 m and 1 kg
_INFINITE_INERTIA = np.diag([np.inf] * 3)

# Bodies that are added one by one tend to be alike, so recent mass properties are cached by shape.
_recent: dict[object, BodyMasses] = {}


def actual_density(draft: Draft) -> Floats:
    """Return the density in kg/m³ at which each shape has its body's mass."""
    scaled = draft["mass"] / _from_shapes(draft).mass
    return draft["density"] * np.where(draft["given"] & MASS_GIVEN, scaled, 1.0)


def _weighed(draft: Draft) -> Column:
    """Return the shapes that give the masses. Only a dynamic body is worth splitting an open mesh for."""
    shapes, dynamic = draft["shape"], draft["motion"] == DYNAMIC
    if not dynamic.any():
        return shapes
    moving = shapes if len(shapes) == 1 or dynamic.all() else shapes[dynamic]
    if all(shape is None or shape._weighed is shape for shape in set(moving.tolist())):
        return shapes
    rows = zip(*np.broadcast_arrays(shapes, dynamic), strict=True)
    return np.array([shape and (shape._weighed if moves else shape) for shape, moves in rows], object)


def _from_shapes(draft: Draft) -> BodyMasses:
    """Return the mass properties that shape, density and scale give. Those of a lone body are cached."""
    shapes, density, scale = _weighed(draft), draft["density"], draft["scale"].astype(np.float32)
    count = max(len(density), len(scale))
    if len(shapes) != 1 or count != 1:
        return _masses_or_unit_cube(shapes.repeat(count) if len(shapes) == 1 else shapes, density, scale)
    key = shapes[0] and shapes[0]._digest, density.item(), scale.item()
    if len(_recent) > MAX_CACHED_MASSES:
        _recent.clear()
    return _recent.get(key) or _recent.setdefault(key, _masses_or_unit_cube(shapes, density, scale))


def _masses_or_unit_cube(shapes: Column, density: Column, scale: Column) -> BodyMasses:
    """Compute mass properties from shapes. A body without volume gets those of a cube of 1 m and 1 kg."""
    mass, center, inertia = body_masses(shapes, density, scale)
    empty = mass <= 0
    mass[empty], inertia[empty] = 1.0, _UNIT_CUBE_INERTIA
    return BodyMasses(mass, center, inertia)


def complete_masses(draft: Draft) -> None:
    """Give a draft all its mass properties, and their inverses for the solver."""
    if "mass" in draft and "density" in draft:
        raise ValueError("mass and density cannot both be given: each follows from the other")
    given = draft["given"] | sum(bit for name, bit in _GIVEN.items() if name in draft)
    if "density" in draft:
        given &= ~MASS_GIVEN
    natural = _from_shapes(draft)
    mass = np.where(given & MASS_GIVEN, draft["mass"], natural.mass)
    center = np.where((given & CENTER_GIVEN)[:, None], draft["center_of_mass"], natural.center_of_mass)

    with np.errstate(invalid="ignore", divide="ignore"):
        inertia = draft["inertia"]
        if "inertia" not in draft:
            if "mass" in draft or "density" in draft:
                ratio = mass / draft.stored("mass")
                inertia = inertia * np.where((ratio > 0) & (ratio < np.inf), ratio, 1.0)[:, None, None]
            derived = natural.inertia * (mass / natural.mass)[:, None, None]
            derived = np.where((mass == np.inf)[:, None, None], _INFINITE_INERTIA, derived)
            inertia = np.where((given & INERTIA_GIVEN)[:, None, None], inertia, derived)

    exempt = draft["motion"] != DYNAMIC  # only the solver divides by them
    inverse_mass, root = inverses(mass, inertia, exempt, "inertia" in draft)
    draft.update(given=given, mass=mass, center_of_mass=center, inertia=inertia)
    draft.update(inverse_mass=inverse_mass, inertia_root=root)


def inverses(mass: Floats, inertia: Floats, exempt: Column, strict: bool = False) -> tuple[Floats, Floats]:
    """Return `inverse_mass` and `inertia_root`, or raise if the solver could not invert a mass or an inertia.

    An `exempt` body, which the solver never moves, may have any. With `strict`, its inertia must still be
    valid.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        root, sound = _inverse_root(inertia)
    in_range = (mass >= MIN_MASS) & ((mass <= MAX_MASS) | (mass == np.inf))
    if not (in_range & sound).all():
        require("mass", mass, in_range | exempt, f"between {MIN_MASS:g} and {MAX_MASS:g} for a dynamic body")
        rule = f"positive definite, with moments between {MIN_INERTIA:g} and {MAX_INERTIA:g}"
        require("inertia", inertia, sound if strict else sound | exempt, rule)
        root[~sound] = 0.0
    return 1 / np.maximum(mass, MIN_MASS), root


def _inverse_root(inertia: Floats) -> tuple[Floats, Column]:
    """Return C⁻¹, where I = C Cᵀ is the Cholesky factorization, and whether that exists.

    A `Mat3` is stored by columns, so kernels see L = C⁻ᵀ, and L Lᵀ = I⁻¹.
    """
    xx, xy, xz, _, yy, yz, _, _, zz = columns(inertia, 9)
    a = 1 / np.sqrt(xx)
    c10, c20 = xy * a, xz * a
    pivot_y = yy - c10 * c10
    b = 1 / np.sqrt(pivot_y)
    c21 = (yz - c20 * c10) * b
    pivot_z = zz - c20 * c20 - c21 * c21
    c = 1 / np.sqrt(pivot_z)

    root = np.zeros(inertia.shape)
    root[:, 0, 0], root[:, 1, 1], root[:, 2, 2] = a, b, c
    root[:, 1, 0], root[:, 2, 1] = -c10 * a * b, -c21 * b * c
    root[:, 2, 0] = (c21 * c10 * b - c20) * a * c
    sound = True
    for pivot, moment in (xx, xx), (pivot_y, yy), (pivot_z, zz):
        in_range = (moment <= MAX_INERTIA) | (moment == np.inf)
        sound &= (pivot >= MIN_INERTIA) & (pivot >= MIN_INERTIA_PIVOT * moment) & in_range
    return root, np.reshape(sound, -1)
