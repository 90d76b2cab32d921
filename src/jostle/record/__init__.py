"""Records a world as it runs. `Recorder` is the interface, and each file format has a `Writer`."""

from jostle.record.recorder import Recorder

__all__ = ["Recorder"]
