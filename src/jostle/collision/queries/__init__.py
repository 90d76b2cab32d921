"""Queries on the collision world: ray casts, shape casts, closest points and overlaps."""
