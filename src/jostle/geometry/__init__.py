"""Geometry for kernels: boxes, trees of boxes, and shapes baked into records."""
