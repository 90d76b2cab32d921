"""glTF and GLB scenes with the extensions KHR_physics_rigid_bodies and KHR_implicit_shapes."""

from jostle.formats.gltf.reader import read_gltf

__all__ = ["read_gltf"]
