"""A script that expands a xacro file, and prints the URDF or else the cause of the failure.

It runs in a process of its own, because xacro keeps its state in globals, and a macro may never end.
"""

import contextlib
import functools
import os
import sys
import types
from collections import Counter
from pathlib import Path

from jostle.formats.ros_packages import RosPackages


def _expand(path: str) -> bytes:
    """Expand a file, with our own search for packages in the place of ROS's."""
    import xacro

    packages = RosPackages(Path(path))

    @functools.cache
    def find(package: str) -> str:
        # A package that is missing stays as it is written, since often only a plugin's settings name it.
        folders = (folder / inner for folder, inner in packages.places(package))
        return next((folder.as_posix() for folder in folders if os.path.isdir(folder)), f"$(find {package})")

    index = types.ModuleType("ament_index_python.packages")
    vars(index)["get_package_share_directory"] = find
    sys.modules["ament_index_python"] = sys.modules[index.__name__] = index
    xacro.open = functools.partial(open, mode="rb")  # XML names its own encoding.
    try:
        with contextlib.redirect_stdout(sys.stderr):
            return bytes(xacro.process_file(path).documentElement.toprettyxml("  ", encoding="utf-8"))
    except Exception as error:  # An expression may raise anything.
        files = [os.path.realpath(name) for name in xacro.filestack]
        macros = [macro.body.getAttribute("name") for macro in xacro.macrostack]
        sys.exit(" ".join(_cause(error, files, macros).split()))


def _cause(error: Exception, files: list[str], macros: list[str]) -> str:
    """Describe an error, given the files and the macros that were open when it came."""
    if isinstance(error, RecursionError) or "maximum recursion depth" in str(error):
        (file, inclusions), *_ = Counter(files).most_common()
        if inclusions > 1:
            return f"{file} is part of a cycle of includes"
        if macros:
            return f"the macro {macros[-1]!r} is called without end"
    cause = str(error) or repr(error)
    if "$(find " in cause:
        cause += "; put that package beside this one, or add its parent folder to ROS_PACKAGE_PATH"
    elif "Undefined substitution argument" in cause:
        cause += "; give it a default with <xacro:arg>"
    if macros:
        cause += f", in the macro {macros[-1]!r}"
    return cause + (f", in {files[-1]}" if len(files) > 1 else "")


if __name__ == "__main__":
    sys.stdout.buffer.write(_expand(sys.argv[1]))
