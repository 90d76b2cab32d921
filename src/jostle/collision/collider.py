"""A body as collision detection sees it."""

from dataclasses import dataclass, fields, replace
from typing import TypeVar

from jostle.geometry.bvh.bounds import Bounds
from jostle.geometry.cooking.records import OVERRIDABLE, Geometry, Placement
from jostle.math import Mat3, Point, Vec3
from jostle.native import (
    Byte,
    Long,
    Record,
    Ref,
    select,
)

# The trees of the collision world.
STATIC_TREE, DYNAMIC_TREE, SLEEPING_TREE, NO_TREE = range(4)

COLLIDER_LINES = 3  # of the cache: what the narrowphase reads comes first


T = TypeVar("T", "Surface", "Filter")

ALL_AXES = 7

# A collider's traits.
ORDINARY = 1  # It is no trigger, in no group, and in the first layer and mask.
PUSHABLE = 2  # It is dynamic.
GROUND = 4  # It has triangles or a plane.
SENSOR = 8  # It is a trigger, or has a part that is one.


def _overridden(own: T, part: Placement) -> T:
    """With the values that a part has of its own."""
    names = [field.name for field in fields(own) if field.name in OVERRIDABLE]
    given = {name: part.overrides >> OVERRIDABLE.index(name) & 1 != 0 for name in names}
    return replace(
        own, **{name: select(given[name], getattr(part, name), getattr(own, name)) for name in names}
    )


class Material(Record):
    friction: float
    static_friction: float  # negative where it follows `friction`
    restitution: float
    rolling_friction: float


@dataclass(frozen=True)
class Surface:
    """A material as it is in force on one leaf."""

    friction: float
    static_friction: float
    restitution: float
    rolling_friction: float
    friction_combine: int
    restitution_combine: int
    velocity: Vec3

    @staticmethod
    def of(body: "Collider") -> "Surface":
        own, modes = body.material, body.combine_modes
        coefficients = own.friction, own.static_friction, own.restitution, own.rolling_friction
        return Surface(*coefficients, modes & 7, modes >> 3, body.surface_velocity)

    @property
    def sticking_friction(self) -> float:
        """The static friction, or the leaf's own friction if none was given."""
        return select(self.static_friction < 0, self.friction, self.static_friction)

    def overridden(self, part: Placement) -> "Surface":
        return _overridden(self, part)


@dataclass(frozen=True)
class Filter:
    """The rules that are in force on one leaf."""

    layer: int
    mask: int
    group: int
    trigger: int  # 0 or 1

    def overridden(self, part: Placement) -> "Filter":
        return _overridden(self, part)

    def admits(self, other: "Filter") -> bool:
        """Each layer must meet the other's mask, unless an equal group decides by its sign."""
        meet = (self.layer & other.mask != 0) & (other.layer & self.mask != 0)
        return select((self.group == other.group) & (self.group != 0), self.group > 0, meet)


class Collider(Record, padding=64):
    """One for each row of the body table. Lengths are scaled, and vectors are in world axes."""

    position: Point  # of the shape's origin
    kind: int  # the geometry's
    radius: float
    axes: Mat3
    half: Vec3
    velocity: Vec3  # of the center of mass: its mean over the coming step if nothing is hit
    reach: (
        float  # m from the center of mass to the core's farthest point: turning moves it at most spin × reach
    )
    angular_velocity: Vec3  # rad/s
    margin: float  # m; a gap up to the lesser margin of two bodies gives a contact
    center: Vec3  # from the origin to the center of mass
    scale: float
    surface_velocity: Vec3
    inner_radius: float  # the least inner radius of its leaves
    material: Material
    filter: Filter
    geometry: Ref[Geometry]
    slot: int  # its row in the dynamics world; 0 if it does not move
    dynamic: bool  # awake, and moved by contacts
    static: bool
    combine_modes: Byte  # friction_combine + 8 × restitution_combine
    lock: Byte  # a bit for each world axis along which contacts cannot move it
    core: Bounds  # in its own frame, around the shape less its radius
    bounds: Bounds  # around all that it may reach in the step, and half the contact margin more
    world: int
    tree: int
    place: int  # in that tree, as node × 8 + lane
    asleep: bool
    is_rounded: bool
    fingerprint: Long  # of all but its pose

    def traits(self) -> int:
        """All that the broadphase needs to know of most colliders, in a byte."""
        rules = self.filter
        is_ordinary = (rules.layer & rules.mask & 1 != 0) & (rules.group == 0) & (rules.trigger == 0)
        is_sensor = (rules.trigger != 0) | self.geometry.has_trigger
        return (
            ORDINARY * is_ordinary
            + PUSHABLE * self.dynamic
            + GROUND * self.geometry.is_ground
            + SENSOR * is_sensor
        )


def vertex_of(collider: Collider) -> int:
    """In the graph of constraints."""
    return select(collider.dynamic, collider.slot, ~collider.slot)


POSITION_ROUNDING = 2.0**-22  # covers the error of a position in float32, relative to its size
