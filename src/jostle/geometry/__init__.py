"""Geometry for kernels: bounding volume hierarchies, convex shapes, manifolds, and the cooking of shapes."""
