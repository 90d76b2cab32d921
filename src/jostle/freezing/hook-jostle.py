"""Tells PyInstaller what a frozen game needs: the engine's libraries, and SciPy only if it uses meshes."""

import dis
from importlib.util import find_spec
from itertools import pairwise
from types import CodeType
from typing import Any

from PyInstaller.utils.hooks import collect_data_files, collect_dynamic_libs, logger

from jostle.native.runtime.machine import LIBRARIES

# These are most of an install's size. They read, split and draw meshes.
MESH_MODULES = [
    *("coacd", "collada", "scipy.sparse.csgraph", "scipy.spatial.transform", "tqdm", "trimesh", "xacro"),
    *("PIL.GifImagePlugin", "PIL.Image"),
]
MESH_NAMES = {"Mesh", "Recorder", "Viewer", "add_mjcf", "add_urdf"}
MESH_FUNCTIONS = "load", "view"  # Other libraries have these names too.
ADVICE = "Install a wheel from tools/build_wheels.py: see docs/freezing.md."

if not LIBRARIES:
    raise SystemExit(f"An editable install of jostle has no compiled engine to freeze. {ADVICE}")
if not LIBRARIES.keys() & {"x86-64-v2", "armv8"}:
    logger.warning("This game will start only on CPUs of the tier %s or later. %s", min(LIBRARIES), ADVICE)

binaries = [(str(file), "jostle/native/libraries") for file in LIBRARIES.values()]
excludedimports = [name.partition(".")[0] for name in MESH_MODULES]
excludedimports += "jostle.native.compiler", "loky"  # A frozen game can neither compile nor run a sweep.


def hook(api: Any) -> None:
    """Put the modules for meshes back, if the game's own code names anything that needs them."""
    importers = api.module_graph.get_code_using("jostle")
    if any(uses_meshes(code) for name, code in importers.items() if name.partition(".")[0] != "jostle"):
        api.add_imports(*(name for name in MESH_MODULES if find_spec(name)))
        api.add_binaries(collect_dynamic_libs("coacd"))
        api.add_datas(collect_data_files("jostle", include_py_files=True, includes=["**/run_*.py"]))


def uses_meshes(code: CodeType) -> bool:
    """Whether some code, or a function within it, has one of those names."""
    for last, this in pairwise(dis.get_instructions(code)):
        if this.argval in MESH_FUNCTIONS and (last.argval == "jostle" or this.opname == "IMPORT_FROM"):
            return True
    inner = [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    return not MESH_NAMES.isdisjoint(code.co_names) or any(map(uses_meshes, inner))
