"""Convex shapes, known by their support functions: distances by GJK, depths by EPA, and ray casts."""
