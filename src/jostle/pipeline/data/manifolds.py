"""Pairs and manifolds: what the broadphase and the narrowphase give."""

import functools

from jostle.collision.collider import LeafMaterial, combined
from jostle.constants import FAR
from jostle.geometry.manifold.reduction import MAX_POINTS as MAX_POINTS
from jostle.native import Array, Byte, Long, Record, maximum, minimum, select
from jostle.state.schema.contact_cache import BareManifold

MANIFOLD_LINES = 3  # cache lines that a manifold takes
SOLID, A_TRIGGERS, B_TRIGGERS = 1, 2, 4  # the bits of a contact's *role*: it pushes, or a or b is a trigger
A_IS_FIXED, B_IS_FIXED, HAS_LATER = 1, 2, 4  # the bits of `Pair.fixed`


class Pair(Record):
    """Two rows of the body table, a < b, and their manifolds: `count` of them from `first` on."""

    a: int
    b: int
    first: int
    count: int
    fixed: Byte  # which of the two cannot be pushed, if one can; and whether that one has a later such pair
    crossed: Byte  # the roles of triggers that a body passed right through within the step
    earlier: int  # the movable body's earlier such pair, or −1
    drift: float  # m that its points have moved since they were measured; FAR if a hook has changed them

    @property
    def movable_row(self) -> int:
        """The body that can be pushed, in a pair of which only one can."""
        return select(self.fixed & A_IS_FIXED != 0, self.b, self.a)


class Manifold(BareManifold, padding=64):
    """A manifold with its bodies, as the narrowphase gives it and hooks may change it."""

    a: int  # rows, as in the pair
    b: int
    mass_scale_a: float
    mass_scale_b: float
    role: int

    def least_gap(self) -> float:
        """The gap of the deepest point."""
        gaps = (select(i < self.count, self.points[i].gap, FAR) for i in range(MAX_POINTS))
        return functools.reduce(minimum, gaps)

    def describe(self, a: LeafMaterial, b: LeafMaterial) -> None:
        """Fill in the material of the contact from those of its two surfaces."""
        mode = maximum(a.friction_combine, b.friction_combine)
        self.friction = combined(a.friction, b.friction, mode)
        self.static_friction = combined(a.sticking_friction, b.sticking_friction, mode)
        self.restitution = restitution_between(a, b)
        self.rolling_friction = maximum(a.rolling_friction, b.rolling_friction)
        self.surface_velocity = b.velocity - a.velocity
        self.mass_scale_a = self.mass_scale_b = self.share = 1.0


class StepContacts(Record):
    """The pairs that the broadphase finds, and the manifolds that the narrowphase gives them."""

    jointed_pairs: Array[Long]  # From build: the sorted keys of jointed rows that do not collide.
    pairs: Array[Pair]  # sorted by (a, b)
    manifolds: Array[Manifold]  # in any order, and with gaps: only the pairs tell which count
    is_pressed: Array[bool]  # by slot: whether it is deep in something that cannot be pushed
    settings_fingerprint: Long  # of the settings that the manifolds depend on
    leaf_pairs: Long  # This and the rest are counts, as in `Stats`.
    leaf_pairs_in_lanes: Long
    reused: Long


def curvature_depth(pivot: float) -> float:
    """How far inside a body the center of curvature at a contact lies, in m; FAR if it has no one center."""
    return select(pivot >= 0, pivot, -1 - pivot)


def restitution_between(a: LeafMaterial, b: LeafMaterial) -> float:
    """The restitution of a contact between two materials."""
    return combined(a.restitution, b.restitution, maximum(a.restitution_combine, b.restitution_combine))


def role_of(a_is_trigger: int, b_is_trigger: int) -> int:
    """Whether a contact is solid, or which of its sides are triggers."""
    return maximum(a_is_trigger * A_TRIGGERS + b_is_trigger * B_TRIGGERS, SOLID)
