"""Joints: coordinates measured in every substep, each locked or under a few simple laws."""
