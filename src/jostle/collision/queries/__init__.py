"""Questions to the collision world: rays, swept shapes, nearest points and overlaps."""
