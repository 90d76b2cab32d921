"""A body as collision detection sees it."""

from jostle.geometry.baked import BOX, Geometry
from jostle.geometry.bounds import Bounds
from jostle.native import ZERO, Mat3, Point, Record, Ref, Vec3, Word, double, select

# The trees of the collision world.
STATIC_TREE, DYNAMIC_TREE, SLEEPING_TREE, NO_TREE = range(4)

COLLIDER_LINES = 3  # of the cache: what the narrowphase reads comes first


# A collider's traits. The low two bits are 0 if it is round, 1 for a box, and 3 for all else.
ORDINARY, PUSHABLE = 4, 8  # no trigger, in no group, and in the first layer and mask; dynamic


class Material(Record):
    friction: float
    restitution: float
    rolling_friction: float
    modes: int  # friction_combine + 8 × restitution_combine


class Filter(Record):
    layer: Word
    mask: Word
    group: int
    trigger: int  # 0 or 1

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
    spin: Vec3  # rad/s
    top: float  # the highest z of a box in its own frame: half.z, or 0 for a plane
    center: Vec3  # from the origin to the center of mass
    scale: float
    surface_velocity: Vec3
    slot: int  # its row in the dynamics world; 0 if it does not move
    material: Material
    filter: Filter
    geometry: Ref[Geometry]
    thickness: float  # radius of a ball around its middle that is inside it
    dynamic: bool  # awake, and moved by contacts
    static: bool
    asleep: bool
    core: Bounds  # in its own frame, around the shape less its radius
    bounds: Bounds  # around all that it may reach in the step, and half the contact margin more
    world: int
    tree: int
    place: int  # in that tree, as node × 8 + lane

    def traits(self) -> int:
        """All that the broadphase needs to know of most colliders, in a byte."""
        rules = self.filter
        is_ordinary = (rules.layer & rules.mask & 1 != 0) & (rules.group == 0) & (rules.trigger == 0)
        return select(self.kind <= BOX, self.kind, 3) + ORDINARY * is_ordinary + PUSHABLE * self.dynamic

    def in_own_frame(self, bounds: Bounds) -> Bounds:
        """A box around one that is in the world's frame."""
        back = double(self.axes).transposed()
        return Bounds(bounds.low - self.position, bounds.high - self.position).placed(double(ZERO), back)
