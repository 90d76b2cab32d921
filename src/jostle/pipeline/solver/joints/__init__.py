"""Joints: coordinates measured in every substep, each locked, driven or free."""
