"""Reads robots in URDF, the Unified Robot Description Format of ROS. Start with `reader.py`."""

from jostle.formats.urdf.reader import read_urdf

__all__ = ["read_urdf"]
