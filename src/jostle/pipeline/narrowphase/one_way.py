"""Disables the contacts that a `one_way` body lets through.

Such a body holds another only along a normal that points its way. It also does not take hold of a body that
is already deep inside it, since that is still passing through. Once it holds one, it does so at any depth, so
that a heavy load cannot press a body through. The table of touching pairs tells which it held.
"""

from jostle.collision.collider import Collider, faces_one_way
from jostle.constants import CONTACT_MARGIN, FAR, LIST_GRAIN, ONE_WAY_DEPTH, SLOP
from jostle.geometry.cooking.records import COMPOUND, HULL
from jostle.math import dot
from jostle.native import Array, kernel, parallel
from jostle.pipeline.data.manifolds import SOLID, Manifold, Pair
from jostle.pipeline.narrowphase.records import Narrowphase
from jostle.state.schema.contact_cache import find_pair, has_ids
from jostle.state.schema.tables import Touch


@kernel
def _has_contact(touches: Array[Touch], a: int, b: int) -> bool:
    index = find_pair(touches, a, b)
    return index < len(touches) and has_ids(touches[index], a, b) and touches[index].roles & SOLID != 0


@kernel
def _was_touching(work: Narrowphase, pair: Pair) -> bool:
    a, b = work.collision.identities[pair.a].id, work.collision.identities[pair.b].id
    return _has_contact(work.state.touching, a, b) or _has_contact(work.state.dormant, a, b)


@kernel
def may_pass(work: Narrowphase, pair: Pair) -> bool:
    """Says whether one body of a pair may be passing through the other."""
    colliders = work.collision.colliders
    return (colliders[pair.a].is_one_way or colliders[pair.b].is_one_way) and not _was_touching(work, pair)


@kernel
def _is_passing(work: Narrowphase, manifold: Manifold, body: Collider) -> bool:
    """Says whether a body is deep in a one-way body, or is in it and on its way out."""
    colliders = work.collision.colliders
    is_leaving = dot(colliders[manifold.b].velocity - colliders[manifold.a].velocity, manifold.normal) > 0
    depth = SLOP if is_leaving else min(ONE_WAY_DEPTH * body.outer_radius, CONTACT_MARGIN)
    return manifold.role == SOLID and manifold.least_gap() < -depth


@kernel
def _let_through(work: Narrowphase, pair: Pair, row: int) -> None:
    """Disables those manifolds of a pair that its one-way body at `row` does not stop."""
    own, other = work.collision.colliders[row], work.collision.colliders[pair.a + pair.b - row]
    direction = own.axes.apply(work.state.bodies[row].one_way) * (1.0 if row == pair.a else -1.0)
    is_new, is_inside = not _was_touching(work, pair), False
    # A mesh or a compound may have several floors, so a convex body passes each by itself.
    passes_whole = own.kind <= HULL or other.kind == COMPOUND
    for index in range(pair.first, pair.first + pair.count if is_new and passes_whole else 0):
        manifold = work.manifolds[index]
        is_beneath = manifold.role == SOLID and faces_one_way(-manifold.normal, direction)
        is_inside |= is_beneath or _is_passing(work, manifold, other)
    for index in range(pair.first, pair.first + pair.count):
        manifold = work.manifolds[index]
        passes = is_inside or (is_new and _is_passing(work, manifold, other))
        if manifold.role == SOLID and (passes or not faces_one_way(manifold.normal, direction)):
            manifold.count, pair.drift = 0, FAR  # The cache is only for what was measured.


@kernel
def _filter_pairs(work: Narrowphase, start: int, stop: int) -> None:
    for index in range(start, stop):
        pair = work.pairs[index]
        if pair.count and work.collision.colliders[pair.a].is_one_way:
            _let_through(work, pair, pair.a)
        if pair.count and work.collision.colliders[pair.b].is_one_way:
            _let_through(work, pair, pair.b)


@kernel
def filter_one_way(work: Narrowphase) -> None:
    """Runs over all pairs, once they have their manifolds."""
    parallel(work.thread_pool, _filter_pairs, work, len(work.pairs), LIST_GRAIN)
