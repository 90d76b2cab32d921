"""Stage 1: from the components, the collision world and the dynamics world."""
