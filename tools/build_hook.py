"""The build backend: Hatchling's, with a hook that puts the compiled engine into a wheel.

An editable install compiles nothing, so only a real wheel asks for the compiler and the linker.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

TOOLS = Path(__file__).resolve().parent


def get_requires_for_build_wheel(config_settings: object = None) -> list[str]:
    project = tomllib.loads((TOOLS.parent / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = project["optional-dependencies"]
    if sys.platform == "darwin" and os.uname().machine == "x86_64":
        sys.exit("Numba has no release for Intel Macs. Build the wheel elsewhere: see docs/installing.md")
    needs = [*extras["compiler"], *extras["wheels"], "platformdirs"]
    return [need for need in needs if not need.startswith("jostle")]


class LibraryHook(BuildHookInterface):
    """Adds the library for this machine, or those that `build_wheels.py` has put in `JOSTLE_PREBUILT`."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return
        if not (folder := os.environ.get("JOSTLE_PREBUILT")):
            self._scratch = tempfile.TemporaryDirectory()  # It is removed along with this hook.
            subprocess.run([sys.executable, TOOLS / "libraries.py", self._scratch.name], check=True)
            (folder,) = Path(self._scratch.name).iterdir()
        build_data["force_include"][str(folder)] = "jostle/native/libraries"
        build_data.update(pure_python=False, tag=f"py3-none-{Path(folder).name}")
