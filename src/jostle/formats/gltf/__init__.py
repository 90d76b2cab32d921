"""Reads glTF and GLB scenes with the extensions KHR_physics_rigid_bodies and KHR_implicit_shapes.

Start with `reader.py`, which uses the other modules in turn.
"""

from jostle.formats.gltf.reader import read_gltf

__all__ = ["read_gltf"]
