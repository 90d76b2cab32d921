"""Computes the mass, the center of mass and the inertia of bodies from the moments of their shapes."""

from collections.abc import Sequence
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from jostle.checks import Floats
from jostle.constants import MASS_ROUNDING_TOLERANCE
from jostle.shapes.algebra import outer
from jostle.shapes.base import Shape
from jostle.shapes.compound import Compound
from jostle.shapes.moments import NO_MOMENTS, PACKED_LENGTH, Moments


class MassProperties(NamedTuple):
    """A body's moments are its density times `per_density`, plus `fixed`."""

    per_density: Moments
    fixed: Moments  # of the parts that have a density of their own


class BodyMasses(NamedTuple):
    """The mass properties of some bodies, in their own axes. A body without mass has zeros."""

    mass: Floats  # (n,), kg
    center_of_mass: Floats  # (n, 3), m
    inertia: Floats  # (n, 3, 3), kg m², about the center of mass


_compounds: WeakKeyDictionary[Compound, MassProperties] = WeakKeyDictionary()


def mass_properties(shape: Shape | None) -> MassProperties:
    """Return the moments of a shape about its origin, at a scale of 1. They are computed once."""
    if not isinstance(shape, Compound):
        return MassProperties(NO_MOMENTS if shape is None else shape._moments, NO_MOMENTS)
    if shape not in _compounds:
        per_density = fixed = NO_MOMENTS
        for _, part in shape._leaves:
            if part.trigger:
                continue
            moments = part.shape._moments.placed(part.position, part.rotation)
            if part.density is None:
                per_density = per_density.plus(moments)
            else:
                fixed = fixed.plus(moments, part.density)
        _compounds[shape] = MassProperties(per_density, fixed)
    return _compounds[shape]


def body_masses(
    shapes: Sequence[Shape | None] | NDArray[Any], density: ArrayLike, scale: ArrayLike = 1.0
) -> BodyMasses:
    """Weigh a body for each of `shapes`. `density` (kg/m³) and `scale` are one value, or one for each."""
    count = len(shapes)
    kinds = {shape: kind for kind, shape in enumerate(dict.fromkeys(shapes))}
    rows = np.fromiter(map(kinds.__getitem__, shapes), np.int64, count)
    densities = np.broadcast_to(np.asarray(density, np.float64), count)
    scales = np.broadcast_to(np.asarray(scale, np.float64), count)

    # Work out each shape once. Only a mix of both sets of moments depends on the density other than in
    # proportion, and only such bodies need a row of their own.
    properties = [mass_properties(shape) for shape in kinds]
    per_density = _packed([found.per_density for found in properties])
    fixed = _packed([found.fixed for found in properties])
    mixed = np.flatnonzero(fixed[rows, 0])
    own = per_density[rows[mixed]] * densities[mixed, None] + fixed[rows[mixed]]
    mass, center, inertia = _about_center(np.vstack([per_density, own]))
    rows[mixed] = len(kinds) + np.arange(len(mixed))
    weights = densities.copy()
    weights[mixed] = 1.0
    weights *= scales * scales * scales
    return BodyMasses(
        mass[rows] * weights,
        center.take(rows, axis=0) * scales[:, None],
        inertia.take(rows, axis=0) * (weights * scales * scales)[:, None, None],
    )


def _packed(moments: list[Moments]) -> Floats:
    """Stack moments into a table of `Packed` rows."""
    table = np.zeros((len(moments), PACKED_LENGTH))
    if any(found is not NO_MOMENTS for found in moments):
        mass, first, second = zip(*moments, strict=True)
        table[:, 0], table[:, 1:4], table[:, 4:] = mass, first, np.array(second).reshape(-1, 9)
    return table


def _about_center(packed: Floats) -> BodyMasses:
    """Convert moments about the origin into mass, center of mass, and inertia about that center."""
    mass, first, second = packed[:, 0], packed[:, 1:4], packed[:, 4:].reshape(-1, 3, 3)
    divisor = np.where(mass > 0, mass, 1.0)
    center = first / divisor[:, None]
    spread = second - mass[:, None, None] * outer(center, center)  # the parallel axis theorem
    xx, yy, zz = spread[:, 0, 0], spread[:, 1, 1], spread[:, 2, 2]
    trace = np.abs(xx + yy + zz)
    center[np.abs(center) < MASS_ROUNDING_TOLERANCE * np.sqrt(trace / divisor)[:, None]] = 0.0
    inertia = np.where(np.abs(spread) <= MASS_ROUNDING_TOLERANCE * trace[:, None, None], 0.0, -spread)
    inertia[:, 0, 0], inertia[:, 1, 1], inertia[:, 2, 2] = yy + zz, xx + zz, xx + yy
    return BodyMasses(mass, center, inertia)
