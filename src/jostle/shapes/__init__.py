"""Colliders: immutable descriptions of geometry, with their mass and their surface."""

from jostle.shapes.base import Shape
from jostle.shapes.compound import Compound, Part
from jostle.shapes.hull import Hull
from jostle.shapes.mesh import HeightField, Mesh
from jostle.shapes.primitives import Box, Capsule, Cone, Cylinder, Plane, Sphere

__all__ = [
    "Box",
    "Capsule",
    "Compound",
    "Cone",
    "Cylinder",
    "HeightField",
    "Hull",
    "Mesh",
    "Part",
    "Plane",
    "Shape",
    "Sphere",
]
