"""The components of a body."""

from typing import Annotated

import numpy as np

from jostle.geometry.baked import Geometry
from jostle.native import Byte, Double, Long, Mat3, Point, Quat, Record, Ref, Vec3, Word

DYNAMIC, KINEMATIC, STATIC = range(3)


class BodyState(Record):
    """One row of the body table. What a step writes comes first."""

    position: Point
    rotation: Quat
    velocity: Vec3
    angular_velocity: Vec3
    previous_position: Point  # before the last step, for interpolation
    previous_rotation: Quat
    rest_time: float  # s for which it has hardly moved
    asleep: bool

    alive: bool  # false in the row of a removed body, until the table is compacted
    motion: Byte
    lock: Byte  # bits 0 to 2 lock x, y, z, and bits 3 to 5 lock rx, ry, rz
    id: Long  # ascends with the row
    world: int  # ascends with the row
    scale: float
    geometry: Ref[Geometry]
    center_of_mass: Vec3
    inverse_mass: float  # 0 for an infinite mass
    inertia_root: Mat3  # any L with L Lᵀ = I⁻¹, in body axes; an infinite moment gives a zero row
    linear_damping: float
    angular_damping: float
    gravity_scale: float

    friction: float
    restitution: float
    rolling_friction: float
    friction_combine: Byte  # an index into COMBINE_MODES
    restitution_combine: Byte
    trigger: bool
    surface_velocity: Vec3
    layer: Word
    mask: Word
    group: int

    inertia: Annotated[Mat3, np.float64]
    mass: Double
