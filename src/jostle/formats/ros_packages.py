"""Finds the folders of ROS packages, on a machine that may have no ROS."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from jostle.constants import MAX_PACKAGE_FOLDERS

_MANIFEST = "package.xml"
_NAME = re.compile(rb"<name>\s*([\w.-]+)\s*</name>")
_IGNORE_MARKERS = {"CATKIN_IGNORE", "COLCON_IGNORE", "AMENT_IGNORE"}


class RosPackages:
    """The packages that a file can name: those around and beside it, and those that ROS would find."""

    def __init__(self, file: Path) -> None:
        # A symbolic link to a file may have the packages around either end.
        files = Path(os.path.abspath(file)), file.resolve()
        self.folders = list(dict.fromkeys(file.parent for file in files))
        self._above = list(dict.fromkeys(folder for file in files for folder in file.parents))

    def places(self, package: str) -> Iterator[tuple[Path, str]]:
        """Yield where a package may be, the likeliest first, as a folder and the path from there to it."""
        for folder in [*self._above, *_folders_in("ROS_PACKAGE_PATH")]:
            yield folder, "." if package in (folder.name, _package_name(folder)) else package
        if package in self._crawled:
            yield self._crawled[package], "."
        for folder in _folders_in("AMENT_PREFIX_PATH"):
            yield folder / "share", package

    def own(self) -> Iterator[Path]:
        """Yield the folders that may be the file's own package, whatever that is called."""
        for folder in self._above:
            if any(folder in (own, own.parent) for own in self.folders) or _package_name(folder):
                yield folder

    @cached_property
    def _crawled(self) -> dict[str, Path]:
        """The packages at any depth below `ROS_PACKAGE_PATH`, by name. As in ROS, none lies in another."""
        packages: dict[str, Path] = {}
        seen: set[str] = set()
        for root in _folders_in("ROS_PACKAGE_PATH"):
            for folder, below, files in os.walk(root, followlinks=True):
                real, inner = os.path.realpath(folder), sorted(below)
                below.clear()
                if real in seen or len(seen) >= MAX_PACKAGE_FOLDERS or _IGNORE_MARKERS.intersection(files):
                    continue
                seen.add(real)
                if _MANIFEST in files or "manifest.xml" in files:
                    packages.setdefault(_package_name(Path(folder)) or Path(folder).name, Path(folder))
                else:
                    below += [name for name in inner if not name.startswith(".")]
        return packages


def _package_name(folder: Path) -> str | None:
    """Read the name in a folder's manifest, if it has one."""
    with suppress(OSError):
        if (manifest := folder / _MANIFEST).is_file():
            found = _NAME.search(manifest.read_bytes())
            return found[1].decode() if found else folder.name
    return None


def _folders_in(variable: str) -> list[Path]:
    entries = os.environ.get(variable, "").split(os.pathsep)
    return [Path(os.path.abspath(entry)) for entry in entries if entry]
