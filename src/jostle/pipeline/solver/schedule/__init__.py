"""Decides which constraints are solved together, in which lanes and on which thread. It holds no physics."""
