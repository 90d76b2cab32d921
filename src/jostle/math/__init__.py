"""Vectors, quaternions, matrices and trigonometry, as formulas that serve numbers, lanes and NumPy arrays."""

from jostle.math.trigonometry import atan2, sin_cos
from jostle.math.vectors import IDENTITY, UNIT_AXES, ZERO, Mat3, Point, Quat, Vec3, cross, dot, precise_cross

__all__ = [
    "IDENTITY",
    "UNIT_AXES",
    "ZERO",
    "Mat3",
    "Point",
    "Quat",
    "Vec3",
    "atan2",
    "cross",
    "dot",
    "precise_cross",
    "sin_cos",
]
