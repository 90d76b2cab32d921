"""Reads models in MJCF, the XML format of MuJoCo. Start with `reader.py`."""

from jostle.formats.mjcf.reader import MjcfModel, read_mjcf

__all__ = ["MjcfModel", "read_mjcf"]
