"""Reads the masses of links and bodies, and repairs those that no solid could have."""

from collections import Counter

import numpy as np

from jostle.checks import Floats
from jostle.constants import (
    BORROWED_MASS,
    FALLBACK_LINK_SIZE,
    INERTIA_ROUNDING,
    LEAST_GYRATION,
    PLACEHOLDER_INERTIA,
    SINGULAR_INERTIA,
)
from jostle.formats.inertia import Mass, principal_axes
from jostle.formats.tags import Tag
from jostle.shapes import Compound, Part
from jostle.shapes.algebra import dot, outer
from jostle.shapes.moments import NO_MOMENTS, Moments
from jostle.shapes.surface import triangles

_LINK_ORIGIN = np.zeros(3)


# For a robot whose file says nothing from which a mass could follow: a cube of 1 kg.
FALLBACK_MASS = Mass(1.0, _LINK_ORIGIN, np.eye(3) * FALLBACK_LINK_SIZE * FALLBACK_LINK_SIZE / 6)


def solid_moments(parts: list[Part], density: float = 1.0) -> Moments:
    """Add up the moments of some shapes at one density."""
    total = NO_MOMENTS
    for part in parts:
        total = total.plus(part.shape._moments.placed(part.position, part.rotation), density)
    return total


def spread_evenly(mass: float, center: Floats, colliders: list[Part], scaling: float) -> Moments:
    """Return the moments of a mass at `center`, with `scaling` times the inertia of its colliders."""
    solid = solid_moments(colliders)
    spread = solid.placed(-solid.first / solid.mass).second * (scaling * mass / solid.mass)
    return Moments(mass, _LINK_ORIGIN, spread).placed(center)


def is_placeholder(body: Mass, shapes: list[Part]) -> bool:
    """Whether an inertia is far more than the mass could have, even if it all sat at the shapes' far end."""
    if not (body.mass and solid_moments(shapes).mass):
        return False
    spokes = triangles(Compound(shapes), detail=1).vertices - body.center
    most = body.mass * dot(spokes, spokes).max()
    return bool(body.inertia.diagonal().max() > PLACEHOLDER_INERTIA * most)


def stated_moments(inertial: Tag, colliders: list[Part], scaling: float) -> tuple[Moments, bool]:
    """Return the moments that an <inertial> gives, in the link's frame, and whether they were repaired.

    The inertia is multiplied by `scaling`.
    """
    mass = inertial["mass"].amount("value") if inertial.children else 0.0
    if not mass:
        return NO_MOMENTS, False
    frame = inertial.origin()
    rows = ("xx", "xy", "xz"), ("xy", "yy", "yz"), ("xz", "yz", "zz")
    inertia = np.array([[inertial["inertia"].number(f"i{pair}", 0) for pair in row] for row in rows])

    # No solid has a moment of zero. PyBullet takes inertia from the colliders, so its files are full of them.
    if not inertia.diagonal().all() and solid_moments(colliders).mass:
        return spread_evenly(mass, frame.position, colliders, scaling), bool(inertia.any())
    inertia *= scaling

    # A solid has this inertia only if ∫ r rᵀ dm is negative along no axis: that is the triangle inequality.
    spread = inertia.trace() / 2 * np.eye(3) - inertia
    values, axes = principal_axes(spread)
    impossible = values.min() < -INERTIA_ROUNDING * values.max()
    if impossible:
        spread = (np.maximum(values, 0)[:, None, None] * outer(axes.T, axes.T)).sum(axis=0)
    return Moments(mass, _LINK_ORIGIN, spread).placed(*frame), bool(impossible)


def with_minimum_inertia(body: Mass, colliders: list[Part]) -> Mass | None:
    """Give a little inertia to a point or a line, which has none about some axis.

    Returns None for any other body.
    """
    moments = principal_axes(body.inertia)[0]
    solid = Mass.of(solid_moments(colliders))
    squares = (
        moments.max() / body.mass,
        float(dot(body.center, body.center)),
        solid.inertia.trace() / (solid.mass or 1.0),
    )
    square = max(squares)  # of the body's size
    if moments.min() > SINGULAR_INERTIA * body.mass * square:
        return None
    added = LEAST_GYRATION * LEAST_GYRATION * body.mass * (square or FALLBACK_LINK_SIZE * FALLBACK_LINK_SIZE)
    return body._replace(inertia=body.inertia + (added - min(moments.min(), 0.0)) * np.eye(3))


def share_mass_with_massless(bodies: list[Mass], parents: list[int]) -> list[Mass]:
    """Give each massless body but the root a little of another's mass, so that the total stays the same.

    It borrows from the heaviest of the nearest bodies that it carries, or else from one that carries it.
    Bodies come after their parents, and some body has mass.
    """
    lenders: list[int | None] = [index if body.mass else None for index, body in enumerate(bodies)]
    for index in range(len(bodies) - 1, 0, -1):
        offer, held = lenders[index], lenders[parent := parents[index]]
        if offer is None or bodies[parent].mass:
            continue
        if held is None or bodies[offer].mass > bodies[held].mass:
            lenders[parent] = offer
    loans = {}
    for index in range(1, len(bodies)):
        lender = lenders[index] = lenders[parents[index]] if lenders[index] is None else lenders[index]
        if lender is not None and lender != index:
            loans[index] = lender

    result, borrowers = list(bodies), Counter(loans.values())
    for index, lender in loans.items():
        mass, center, inertia = bodies[lender]
        share, kept = BORROWED_MASS / borrowers[lender], 1 - BORROWED_MASS
        result[index] = Mass(mass * share, _LINK_ORIGIN, np.eye(3) * (inertia.trace() / 3 * share))
        result[lender] = Mass(mass * kept, center, inertia * kept)
    return result
