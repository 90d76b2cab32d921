"""Finds the files that a URDF names, on a machine that may have no ROS."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from jostle.constants import MAX_MESH_PATH_DEPTH


class MeshFinder:
    """Looks for files from a URDF's folder. Nothing is downloaded."""

    def __init__(self, urdf: Path) -> None:
        # A symbolic link to a URDF may have the meshes around either end.
        files = Path(os.path.abspath(urdf)), urdf.resolve()
        self._folders = list(dict.fromkeys(file.parent for file in files))
        self._above = list(dict.fromkeys(folder for file in files for folder in file.parents))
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
            yield from ((folder, name) for name in (rest, unquote(rest)) for folder in self._folders)
        elif scheme.lower() in ("package", "model"):
            package, _, inner = rest.lstrip("/").partition("/")
            inner = inner.lstrip("/")
            shares = [folder / "share" for folder in _folders_in("AMENT_PREFIX_PATH")]
            known = [*self._above, *_folders_in("ROS_PACKAGE_PATH"), *shares]
            for folder in known:
                yield folder, inner if folder.name == package else f"{package}/{inner}"
            for folder in self._above:  # the package was renamed, as a downloaded archive is
                if folder in self._folders or any(
                    folder == own.parent or (folder / "package.xml").is_file() for own in self._folders
                ):
                    yield folder, inner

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


def _folders_in(variable: str) -> list[Path]:
    return [Path(entry) for entry in os.environ.get(variable, "").split(os.pathsep) if entry]
