"""A 3D rigid-body physics engine."""
