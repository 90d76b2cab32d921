"""Bounding volume hierarchies: boxes, trees of them, and the ways to search a tree."""
