"""Declares the body table: the record that kernels read, and the components that users assign."""

from typing import Annotated

import numpy as np

from jostle import constants as limits
from jostle.geometry.cooking.records import Geometry
from jostle.math import Mat3, Point, Quat, Vec3
from jostle.native import Byte, Double, Long, Record, Ref, Word
from jostle.state.schema import rules
from jostle.state.schema.component import component, declared
from jostle.state.schema.rules import between, bounded, one_of, whole

MOTIONS = ("dynamic", "kinematic", "static")
DYNAMIC, KINEMATIC, STATIC = range(3)
MASS_GIVEN, INERTIA_GIVEN, CENTER_GIVEN = 1, 2, 4  # the bits of `given`
ALL_GIVEN = MASS_GIVEN | INERTIA_GIVEN | CENTER_GIVEN
LINEAR_LOCK_BITS, ANGULAR_LOCK_BITS = (1, 2, 4), (8, 16, 32)  # the bits of `lock`, each for x, y and z

# The columns that wake a body when they are written to its row.
AWAKE = dict.fromkeys(["asleep", "sways"], np.array([False]))
AWAKE |= dict.fromkeys(["rest_time", "swing_time"], np.zeros(1, np.float32))

_ZEROS = (0, 0, 0)
_VELOCITY_RULE = bounded(limits.MAX_SPEED)
_COEFFICIENT_RULE = between(0, limits.MAX_COEFFICIENT)
_COMBINE_RULE = one_of(limits.COMBINE_MODES)


class BodyState(Record):
    """One row of the body table.

    Every field that a step writes comes before `alive`, so a snapshot of a moving body copies only that
    prefix.
    """

    position: Point = component(_ZEROS, bounded(limits.MAX_POSITION), "Where the body's origin is, in m.")
    rotation: Quat = component((0, 0, 0, 1), rules.ROTATION, "The orientation, as a quaternion `xyzw`.")
    velocity: Vec3 = component(
        _ZEROS, _VELOCITY_RULE, "The velocity of the center of mass, in m/s and world axes."
    )
    angular_velocity: Vec3 = component(_ZEROS, _VELOCITY_RULE, "The spin, in rad/s and world axes.")
    previous_position: Point  # before the last step, for interpolation
    previous_rotation: Quat
    rest_time: float  # s for which it has hardly moved
    swing_time: float  # s since its speed last peaked or was steady; negative while that speed falls
    sways: bool  # a long swing has peaked under the sleep speed, and it has stayed under it
    asleep: bool = component(False, rules.FLAG, "Whether it sleeps. Any other assignment wakes it.")

    alive: bool  # false in the row of a removed body, until the table is compacted
    motion: Byte = component("dynamic", one_of(MOTIONS), "What moves it: dynamic, kinematic or static.")
    lock: Byte = component("", rules.LOCK, "World axes that it may not move on: 'y rx rz' makes it 2D.")
    id: Long  # ascends with the row
    world: int  # ascends with the row
    scale: float = component(1, between(1 / limits.MAX_SCALE, limits.MAX_SCALE), "A factor on its shape.")
    geometry: Ref[Geometry]
    center_of_mass: Vec3 = component(_ZEROS, bounded(limits.MAX_SIZE), "In m from the origin, in body axes.")
    inverse_mass: float  # 0 for an infinite mass; like the next, it does not depend on `motion`
    inertia_root: Mat3  # any L with L Lᵀ = I⁻¹, in body axes; an infinite moment gives a zero row
    linear_damping: float = component(0, _COEFFICIENT_RULE, "The rate at which its velocity decays, in 1/s.")
    angular_damping: float = component(0, _COEFFICIENT_RULE, "The rate at which its spin decays, in 1/s.")
    gravity_scale: float = component(1, bounded(limits.MAX_COEFFICIENT), "A factor on the world's gravity.")

    friction: float = component(0.5, _COEFFICIENT_RULE, "Coulomb's coefficient while a contact slides.")
    static_friction: float = component(
        None,
        rules.STATIC_FRICTION,
        "The coefficient while a contact sticks. With None it follows `friction`.",
    )
    restitution: float = component(0, _COEFFICIENT_RULE, "The share of an impact's speed that is given back.")
    rolling_friction: float = component(
        0,
        _COEFFICIENT_RULE,
        "Resists rolling and spinning with a torque of this × load × the height of the center of mass.",
    )
    # Each is an index into COMBINE_MODES.
    friction_combine: Byte = component("geometric", _COMBINE_RULE, "How two bodies' friction becomes one.")
    restitution_combine: Byte = component("max", _COMBINE_RULE, "How two bodies' restitution becomes one.")
    trigger: bool = component(False, rules.FLAG, "Whether it only reports overlaps, and pushes nothing.")
    given: Byte  # which mass properties came from the user and not the shape: MASS_GIVEN and its like
    surface_velocity: Vec3 = component(
        _ZEROS, _VELOCITY_RULE, "Of its surface, as on a conveyor: m/s in body axes."
    )
    one_way: Vec3 = component(
        _ZEROS, bounded(limits.MAX_SIZE), "A direction in body axes: it stops only what comes against that."
    )
    layer: Word = component(1, rules.BITS, "32 bits. Bodies collide if each layer meets the other's mask.")
    mask: Word = component(-1, rules.BITS, "32 bits: the layers that it collides with.")
    group: int = component(
        0, whole(-(2**31), 2**31 - 1), "Equal groups collide: always if > 0, never if < 0."
    )

    inertia: Annotated[Mat3, np.float64] = component(
        (1, 1, 1), rules.INERTIA, "In kg m² and body axes, about the center of mass. Takes 3 or 3 × 3."
    )
    mass: Double = component(1, rules.MASS, "In kg. Assigning it scales the inertia.")
    density: Double = component(
        limits.DENSITY,
        between(limits.MIN_DENSITY, limits.MAX_DENSITY),
        "In kg/m³. Assigning it sets the mass.",
    )
    birth: Long  # tells apart the bodies that have had one id, before and after a restore
    tag: Long = component(0, whole(-(2**63), 2**63 - 1), "An integer of the user's.")
    color: Vec3 = component(None, rules.COLOR, "Red, green and blue from 0 to 1. Takes CSS colors too.")


BODY_COMPONENTS = declared(
    BodyState,
    shape=component(None, rules.SHAPE, "The collider, or None."),
    name=component("", rules.TEXT, "A string of the user's, by which `World.body` finds it."),
)
