"""The exceptions that jostle raises beside `ValueError` and `TypeError`."""


class FormatError(ValueError):
    """A file cannot be read. The message names the file and the place in it."""


class RemovedError(RuntimeError):
    """A handle refers to a body or joint that is no longer in its world."""


class SimulationError(RuntimeError):
    """A step would have produced a non-finite number. The world stands at its last whole step."""
