"""Robots in URDF, the Unified Robot Description Format of ROS."""

from jostle.formats.urdf.model import Frame, JointSpec, LinkSpec, Mimic, RobotSpec, Visual
from jostle.formats.urdf.reader import read_urdf

__all__ = ["Frame", "JointSpec", "LinkSpec", "Mimic", "RobotSpec", "Visual", "read_urdf"]
