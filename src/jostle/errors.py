"""The exceptions that jostle raises beside `ValueError` and `TypeError`."""


def missing_extra(feature: str, extra: str, package: str) -> ModuleNotFoundError:
    """Make the error for a feature whose optional package is not installed."""
    return ModuleNotFoundError(
        f"{feature} needs jostle's extra `{extra}`: "
        f"run pip install '.[{extra}]' in a clone of jostle, or pip install '{package}' anywhere"
    )


class FormatError(ValueError):
    """A file cannot be read. The message names the file and the place in it."""


class RemovedError(RuntimeError):
    """A handle refers to a body or joint that is no longer in its world."""


class SimulationError(RuntimeError):
    """A step would have produced a non-finite number. The world stands at its last whole step."""
