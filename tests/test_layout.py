"""The shape of the package: which way its imports point, that its names are unique, and its docstrings.

Each rule is a function that lists what breaks it, given the parsed modules by their dotted names. So each is
run twice: on the package, where it must find nothing, and on a few made-up modules, where it must object.
"""

import ast
import functools
import importlib
import inspect
from collections import defaultdict
from pathlib import Path

import pytest

import jostle

ROOT = Path(jostle.__file__).parent
# From the top down. A part may import from its own layer and from those below it.
LAYERS = [
    {"__main__"},
    {"cli", "viewer", "record", "demos", "gym", "sweeps", "freezing"},
    {"drawing"},
    {"world"},
    {"formats"},
    {"pipeline"},
    {"collision", "articulations"},
    {"state"},
    {"shapes", "geometry"},
    {"math"},
    {"native"},
    {"checks", "constants", "errors"},
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}
# The folders of `pipeline` that hold a stage, each with the other stages that it may import.
STAGES = {
    "build": {"sleep"},
    "broadphase": set(),
    "narrowphase": set(),
    "solver": set(),
    "integrate": set(),
    "events": set(),
    "export": {"sleep", "events"},
    "sleep": set(),
}
MAX_PHYSICS_IMPORTERS = 10
PUBLIC_MODULES = "jostle", "jostle.pipeline"


@pytest.fixture(scope="module")
def package():
    """The syntax tree of each module. A folder's `__init__.py` goes by the name of the folder."""
    trees = {}
    for file in sorted(ROOT.rglob("*.py")):
        name = ".".join(file.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
        trees[name] = ast.parse(file.read_bytes())
    return trees


def imports_in(modules):
    """(importer, dotted name) for each import, inside functions and for type checkers too.

    The top `__init__.py` is left out, since it only lists the exports and imports each one on first use.
    """
    for importer, tree in modules.items():
        for node in ast.walk(tree) if importer != "jostle" else ():
            if isinstance(node, ast.Import):
                yield from ((importer, alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = "." * node.level + (node.module or "")
                yield from ((importer, f"{source}.{alias.name}") for alias in node.names)


def module_graph(modules):
    """The modules that each one imports.

    `from a import b` counts as `a.b` if that is a module, and otherwise as `a`.
    """
    graph = {name: set() for name in modules}
    for importer, name in imports_in(modules):
        source = name if name in modules else name.rpartition(".")[0]
        if source in modules and source != importer:
            graph[importer].add(source)
    return graph


def part_of(name, level=1):
    """The folder or module at this depth of a dotted name, or "" if the name is shorter."""
    return "".join(name.split(".")[level : level + 1])


def depth_of(name):
    """The layer that a name such as jostle.state.Store or jostle.World comes from."""
    part = part_of(name)
    if part in jostle.__all__ and part not in DEPTH:
        part = part_of(getattr(jostle, part).__module__)
    return {"": DEPTH["cli"], "__version__": len(LAYERS)}.get(part) or DEPTH[part]


def parts_without_a_layer(modules):
    return [name for name in modules if name != "jostle" and part_of(name) not in DEPTH]


def upward_imports(modules):
    return [
        f"{importer} imports {name}"
        for importer, name in imports_in(modules)
        if part_of(name, 0) == "jostle" and depth_of(name) < depth_of(importer)
    ]


def relative_imports(modules):
    """The key of the kernel cache follows only absolute imports."""
    return [f"{importer} imports {name}" for importer, name in imports_in(modules) if name.startswith(".")]


def compiler_imports_outside_native(modules):
    return [
        f"{importer} imports {name}"
        for importer, name in imports_in(modules)
        if part_of(name, 0) in ("numba", "llvmlite") and part_of(importer) != "native"
    ]


def import_circles(modules):
    """A depth-first search, in which an import of a module on the current path closes a circle."""
    graph, finished, circles = module_graph(modules), set(), []

    def visit(name, path):
        if name in path:
            circles.append(" -> ".join([*path[path.index(name) :], name]))
        elif name not in finished:
            for source in sorted(graph[name]):
                visit(source, [*path, name])
            finished.add(name)

    for name in graph:
        visit(name, [])
    return circles


def imports_across_stages(modules):
    """A stage or `pipeline.data` may import only itself, `pipeline.data`, and what `STAGES` allows it."""
    found = []
    for importer, sources in module_graph(modules).items():
        folder = part_of(importer, 2)
        if part_of(importer) == "pipeline" and folder in {*STAGES, "data"}:
            allowed = {folder, "data", *STAGES.get(folder, ())}
            found += [
                f"{importer} imports {source}"
                for source in sorted(sources)
                if part_of(source) == "pipeline" and part_of(source, 2) not in allowed
            ]
    return found


def too_many_importers_of_physics(modules):
    importers = {
        importer
        for importer, name in imports_in(modules)
        if name.endswith(".Physics") or name == "jostle.pipeline.physics"
    }
    return sorted(importers) if len(importers) > MAX_PHYSICS_IMPORTERS else []


def shared_names(modules, names_in):
    """The names that more than one definition has, not counting leading underscores."""
    homes = defaultdict(list)
    for module, tree in modules.items():
        for name in sorted(names_in(tree)):
            homes[name.lstrip("_")].append(module)
    return [f"{name} is in {', '.join(found)}" for name, found in homes.items() if len(found) > 1]


def class_names(tree):
    return (node.name for node in ast.walk(tree) if isinstance(node, ast.ClassDef))


def constant_names(tree):
    """The upper-case names that a module assigns. A type variable such as `T` is not a constant."""
    for node in tree.body:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            if isinstance(node.value, ast.Call) and ast.unparse(node.value.func) in ("TypeVar", "ParamSpec"):
                continue
            for name in ast.walk(node):
                if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store) and name.id.isupper():
                    yield name.id


def shared_class_names(modules):
    return shared_names(modules, class_names)


def shared_constant_names(modules):
    return shared_names(modules, constant_names)


def modules_without_a_docstring(modules):
    return [name for name, tree in modules.items() if not ast.get_docstring(tree)]


def stage_importing(importer, source):
    return {f"pipeline.{importer}": f"from jostle.pipeline.{source} import x", f"pipeline.{source}": ""}


# For each rule, some made-up packages that break it.
VIOLATIONS = {
    parts_without_a_layer: [{"extras.a": ""}],
    upward_imports: [{"native.a": "from jostle.math import Vec3"}, {"state.a": "from jostle import World"}],
    relative_imports: [{"state.a": "from . import b"}],
    compiler_imports_outside_native: [{"state.a": "import numba"}],
    import_circles: [
        {"a": "import jostle.b", "b": "from jostle import c", "c": "def f():\n    from jostle.a import x"},
        {"a": "from jostle.b import x", "b": "if TYPE_CHECKING:\n    from jostle.a import y"},
        {"a": "from jostle.a.b import x", "a.b": "from jostle.a import y"},
    ],
    imports_across_stages: [
        stage_importing("solver.a", "driver"),
        stage_importing("data.a", "sleep.b"),
        stage_importing("broadphase.a", "narrowphase.b"),
        stage_importing("build.a", "events.b"),
        stage_importing("sleep.a", "build.b"),
    ],
    too_many_importers_of_physics: [
        {f"a{i}": "from jostle.pipeline.physics import Physics" for i in range(MAX_PHYSICS_IMPORTERS + 1)}
    ],
    shared_class_names: [{"a": "class Body: ...", "b": "class _Body: ..."}],
    shared_constant_names: [{"a": "LOW, HIGH = 0, 1", "b": "_HIGH: int = 2"}],
    modules_without_a_docstring: [{"a": "x = 1"}],
}
each_rule = pytest.mark.parametrize("rule", VIOLATIONS, ids=lambda rule: rule.__name__)


@each_rule
def test_the_package_has_no(rule, package):
    found = rule(package)
    assert not found, "\n".join(found)


@each_rule
def test_a_rule_finds(rule):
    for sources in VIOLATIONS[rule]:
        assert rule({f"jostle.{name}": ast.parse(source) for name, source in sources.items()}), sources


def test_the_rules_see_the_whole_package(package):
    """A rule about a folder or a class that has since been renamed would pass in silence."""
    assert {f"jostle.pipeline.{folder}" for folder in (*STAGES, "data")} <= set(package)
    assert "Physics" in class_names(package["jostle.pipeline.physics"])
    assert "jostle.world.world" in module_graph(package)["jostle.world.batch"]
    assert any(part_of(name, 0) == "numba" for _, name in imports_in(package))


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
