"""Finds the files that a URDF names, on a machine that may have no ROS."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from jostle.constants import MAX_MESH_PATH_DEPTH
from jostle.formats.ros_packages import RosPackages


class MeshFinder:
    """Looks for files from a URDF's folder. Nothing is downloaded."""

    def __init__(self, urdf: Path) -> None:
        self._packages = RosPackages(urdf)
        self._folders = self._packages.folders
        self._listings: dict[Path, dict[str, str]] = {}
        self._found: dict[str, Path | None] = {}

    def find(self, filename: str) -> Path | None:
        """Return the file that a path or a URI such as `package://` names, or None."""
        if filename not in self._found:
            name = filename.replace("\\", "/")
            places = self._places(name) if name.count("/") <= MAX_MESH_PATH_DEPTH else ()
            self._found[filename] = next(filter(None, (self._inside(*place) for place in places)), None)
        return self._found[filename]

    def _places(self, filename: str) -> Iterator[tuple[Path, str]]:
        """Yield folders, each with a path to try in it, the likeliest first."""
        scheme, is_uri, rest = filename.partition("://")
        if not is_uri:
            yield from ((folder, filename) for folder in self._folders)
            yield from ((folder.parent, filename) for folder in self._folders)  # from urdf/ to meshes/
        elif scheme.lower() == "file":
            rest = re.sub(r"^localhost(?=/)", "", rest, flags=re.IGNORECASE)
            rest = re.sub(r"^/(?=[A-Za-z]:/)", "", rest)  # as in file:///C:/robot
            yield from ((folder, name) for name in (rest, unquote(rest)) for folder in self._folders)
        elif scheme.lower() in ("package", "model"):
            package, _, inner = rest.lstrip("/").partition("/")
            for name in dict.fromkeys([inner.lstrip("/"), unquote(inner.lstrip("/"))]):
                yield from ((folder, f"{way}/{name}") for folder, way in self._packages.places(package))
                # The package may have been renamed, as a downloaded archive is.
                yield from ((folder, name) for folder in self._packages.own())

    def _inside(self, folder: Path, name: str) -> Path | None:
        """Find the regular file of this name, ignoring case, since many URDFs are exported on Windows."""
        with suppress(OSError, ValueError):
            path = folder
            for part in Path(name).parts:
                path /= part if (path / part).exists() else self._listing(path).get(part.casefold(), part)
            if path.is_file():
                return path
        return None

    def _listing(self, folder: Path) -> dict[str, str]:
        if folder not in self._listings:
            self._listings[folder] = {name.casefold(): name for name in sorted(os.listdir(folder))}
        return self._listings[folder]
