"""Contact constraints: their rows, and the impulses of non-penetration, friction and restitution."""
