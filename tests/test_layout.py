"""The shape of the package: which way its imports point, and that what it shows to users is documented."""

import ast
import functools
import importlib
import inspect
from pathlib import Path

import pytest

import jostle

ROOT = Path(jostle.__file__).parent
# From the top down. A part may import from its own layer and from those below it.
LAYERS = [
    {"__main__"},
    {"cli", "viewer", "record", "demos", "gym", "sweeps"},
    {"drawing"},
    {"world"},
    {"formats"},
    {"pipeline"},
    {"collision"},
    {"state"},
    {"shapes", "geometry"},
    {"native"},
    {"checks", "constants", "errors"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
PUBLIC_MODULES = "jostle", "jostle.pipeline"


def imports_of(file):
    """Each dotted name that a file imports, inside functions and for type checkers too."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{file} has a relative import, which the cache's key would not follow"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.fixture(scope="module")
def imports():
    """(the importing part, its file, the imported name), for all but the package's list of exports."""
    files = [file.relative_to(ROOT) for file in sorted(ROOT.rglob("*.py")) if file != ROOT / "__init__.py"]
    return [(Path(file.parts[0]).stem, str(file), name) for file in files for name in imports_of(ROOT / file)]


def depth_of(name):
    """The layer that a name such as jostle.state.Store or jostle.World comes from."""
    part = name.partition(".")[2].partition(".")[0]
    if part in jostle.__all__ and part not in DEPTH:
        part = getattr(jostle, part).__module__.split(".")[1]
    return {"": DEPTH["cli"], "__version__": len(LAYERS)}.get(part) or DEPTH[part]


def test_imports_point_downward(imports):
    assert {part for part, _, _ in imports} <= set(DEPTH)
    ours = [(part, file, name) for part, file, name in imports if name.split(".")[0] == "jostle"]
    assert ours and not [(file, name) for part, file, name in ours if depth_of(name) < DEPTH[part]]


def test_only_native_knows_the_compiler(imports):
    assert {part for part, _, name in imports if name.split(".")[0] in ("numba", "llvmlite")} == {"native"}


def members_of(cls):
    """The public methods and properties that a class has from this package."""
    for name in dir(cls):
        owner = next(base for base in cls.__mro__ if name in vars(base))
        member = vars(owner)[name]
        is_field = name in getattr(owner, "_fields", ())
        is_code = inspect.isroutine(member) or isinstance(member, property | functools.cached_property)
        if is_code and not is_field and not name.startswith("_") and owner.__module__.startswith("jostle"):
            yield name, getattr(cls, name)


def is_documented(item):
    if inspect.isclass(item):  # dataclasses and named tuples make up a docstring from their signature
        return bool(item.__doc__) and not item.__doc__.startswith(f"{item.__name__}(")
    return bool(inspect.getdoc(item))


def test_every_public_name_has_a_docstring():
    modules = [importlib.import_module(name) for name in PUBLIC_MODULES]
    named = {
        f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__
    }
    for name, cls in list(named.items()):
        if inspect.isclass(cls):
            named |= {f"{name}.{member}": item for member, item in members_of(cls)}
    assert {"jostle.World.step", "jostle.Body.position", "jostle.pipeline.solve"} <= set(named)
    assert not [name for name, item in named.items() if not is_documented(item)]
