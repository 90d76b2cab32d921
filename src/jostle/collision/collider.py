"""A body as collision detection sees it: its shape, pose, motion, material and filter."""

from dataclasses import dataclass, fields, replace
from typing import Protocol, TypeVar

from jostle.constants import COMBINE_MODES, ONE_WAY_COSINE
from jostle.geometry.bit_masks import bit_at, low_bits
from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.cooking.records import OVERRIDABLE, Geometry, Placement
from jostle.math import Mat3, Point, Vec3, dot
from jostle.native import (
    Byte,
    Record,
    Ref,
    double,
    maximum,
    minimum,
    select,
    sqrt,
)
from jostle.native.runtime.records import CACHE_LINE

# The trees of the collision world.
STATIC_TREE, DYNAMIC_TREE, SLEEPING_TREE, NO_TREE = range(4)


OverridableT = TypeVar("OverridableT", "LeafMaterial", "Filter")

ALL_AXES = 7  # the `lock` of a body that contacts cannot move at all

# A collider's traits.
ORDINARY = 1  # It is no trigger, in no group, and in the first layer and mask.
PUSHABLE = 2  # It is dynamic.
GROUND = 4  # It has triangles or a plane.
SENSOR = 8  # It is a trigger, or has a part that is one.
# `Collider.combine_modes` holds the restitution's mode above so many bits for the friction's
COMBINE_BITS = 3


def _overridden(own: OverridableT, part: Placement) -> OverridableT:
    """Returns a body's surface or filter with the values that one of its parts overrides."""
    names = [field.name for field in fields(own) if field.name in OVERRIDABLE]
    given = {name: bit_at(part.overrides, OVERRIDABLE.index(name)) != 0 for name in names}
    return replace(
        own, **{name: select(given[name], getattr(part, name), getattr(own, name)) for name in names}
    )


class Material(Record):
    """The coefficients of a body's material."""

    friction: float
    static_friction: float  # negative where it follows `friction`
    restitution: float
    rolling_friction: float


@dataclass(frozen=True)
class LeafMaterial:
    """The material that applies to one leaf: its body's, with the overrides of its part."""

    friction: float
    static_friction: float
    restitution: float
    rolling_friction: float
    friction_combine: int
    restitution_combine: int
    velocity: Vec3

    @staticmethod
    def of(body: "Collider") -> "LeafMaterial":
        own, modes = body.material, body.combine_modes
        coefficients = own.friction, own.static_friction, own.restitution, own.rolling_friction
        friction_combine, restitution_combine = modes & low_bits(COMBINE_BITS), modes >> COMBINE_BITS
        return LeafMaterial(*coefficients, friction_combine, restitution_combine, body.surface_velocity)

    @property
    def sticking_friction(self) -> float:
        """The static friction, or the leaf's own friction if none was given."""
        return select(self.static_friction < 0, self.friction, self.static_friction)

    def overridden(self, part: Placement) -> "LeafMaterial":
        return _overridden(self, part)

    def on_face(self, friction: float) -> "LeafMaterial":
        """Returns the material with a mesh's own friction for one face, unless that is negative."""
        given = select(friction >= 0, (friction, friction), (self.friction, self.static_friction))
        return replace(self, friction=given[0], static_friction=given[1])


def combined(a: float, b: float, mode: int) -> float:
    """Combine two coefficients by one of the `COMBINE_MODES`."""
    rules = {
        "geometric": sqrt(a * b),
        "multiply": a * b,
        "max": maximum(a, b),
        "min": minimum(a, b),
        "mean": (a + b) * 0.5,
    }
    result: float = rules[COMBINE_MODES[0]]
    for index, name in enumerate(COMBINE_MODES[1:], 1):
        result = select(mode == index, rules[name], result)
    return result


def faces_one_way(normal: Vec3, one_way: Vec3) -> bool:
    """Says whether a body stops what meets it where its surface has this normal. Both are in one frame."""
    return dot(normal, double(one_way).unit()) > ONE_WAY_COSINE


@dataclass(frozen=True)
class Filter:
    """The collision filter that applies to one leaf."""

    layer: int
    mask: int
    group: int
    trigger: int  # 0 or 1

    def overridden(self, part: Placement) -> "Filter":
        return _overridden(self, part)

    def admits(self, other: "Filter") -> bool:
        """Says whether two leaves may collide.

        Each layer must meet the other's mask, unless both are in one group, whose sign then decides.
        """
        meet = (self.layer & other.mask != 0) & (other.layer & self.mask != 0)
        return select((self.group == other.group) & (self.group != 0), self.group > 0, meet)


class Collider(Record, padding=64):
    """The collider of one row of the body table. Lengths are scaled, and vectors are in world axes."""

    position: Point  # of the shape's origin
    kind: int  # the geometry's
    radius: float
    axes: Mat3
    half: Vec3
    velocity: Vec3  # of the center of mass: its mean over the coming step if nothing is hit
    max_extent: float  # m from the center of mass to the core's farthest point
    angular_velocity: Vec3  # rad/s
    margin: float  # m; a gap up to the lesser margin of two bodies gives a contact
    center: Vec3  # from the origin to the center of mass
    scale: float
    surface_velocity: Vec3
    inner_radius: float  # the least inner radius of its leaves
    material: Material
    filter: Filter
    geometry: Ref[Geometry]
    reach: float  # m by which the drives of an articulation may take it off its course in this step
    dynamic: bool  # awake, and moved by contacts
    static: bool
    combine_modes: Byte  # friction_combine | restitution_combine << COMBINE_BITS
    lock: Byte  # a bit for each world axis along which contacts cannot move it
    core: Bounds  # in its own frame, around the shape less its radius
    bounds: Bounds  # around all that it may reach in the step, and half the contact margin more
    world: int
    place: int  # the `child_place` of its leaf in that tree
    tree: Byte
    asleep: bool
    is_rounded: bool
    is_one_way: bool
    slot: int  # its row in the dynamics world; 0 if it does not move

    @property
    def outer_radius(self) -> float:
        """The distance from the center of mass to the farthest point of the surface, in m."""
        return self.max_extent + self.radius

    def traits(self) -> int:
        """Returns a byte of flags, which is all that the broadphase needs to know of most colliders."""
        rules = self.filter
        is_ordinary = (rules.layer & rules.mask & 1 != 0) & (rules.group == 0) & (rules.trigger == 0)
        is_sensor = (rules.trigger != 0) | self.geometry.has_trigger
        return (
            ORDINARY * is_ordinary
            + PUSHABLE * self.dynamic
            + GROUND * self.geometry.is_ground
            + SENSOR * is_sensor
        )


COLLIDER_LINES = Collider.dtype().itemsize // CACHE_LINE
CONTACT_LINES = 3  # cache lines at the start of a `Collider` that hold all that the narrowphase reads


class Margins(Protocol):
    """A collider, or one of its leaves."""

    @property
    def margin(self) -> float: ...

    @property
    def reach(self) -> float: ...


def margin_between(a: Margins, b: Margins) -> float:
    """Returns the gap up to which two bodies get a contact, beyond what their velocities close."""
    return minimum(a.margin, b.margin) + (a.reach + b.reach)


def vertex_of(collider: Collider) -> int:
    """Returns a collider's vertex in the constraint graph: its slot, or ~slot if it is not dynamic."""
    return select(collider.dynamic, collider.slot, ~collider.slot)


def slot_of(vertex: int) -> int:
    """Returns the slot of a vertex of the constraint graph, whether or not its body can be moved."""
    return maximum(vertex, ~vertex)
