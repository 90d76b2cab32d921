"""Recordings of a world as it runs."""

from jostle.record.recorder import Recorder

__all__ = ["Recorder"]
