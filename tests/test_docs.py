"""The code in the manual and in examples/ runs, and the manual's links lead somewhere."""

import re
import runpy
import shutil
from pathlib import Path

import pytest

import jostle

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
REFERENCE = ROOT / "docs/reference.md"
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
SCRIPTS = sorted({*ROOT.glob("examples/*.py")} - {ROOT / "examples/game.py"})  # test_game.py plays that one.
SHORT_RUNS = {"train_ant.py": ["1"]}  # arguments for the examples that would take minutes
DATA_FILES = {"pick_and_place.py": ["urdf/example-robot-data/robots/panda_description/urdf/panda.urdf"]}


def text(page):
    return page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(text(page))], ids=lambda page: page.name
)
def test_code_blocks(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")  # as in a clone
    monkeypatch.chdir(tmp_path)
    source, namespace = text(page), {"__name__": "__main__"}
    for block in BLOCK.finditer(source):
        padding = "\n" * source.count("\n", 0, block.start(1))  # so that errors give the page's line
        exec(compile(padding + block[1], page, "exec"), namespace)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_examples(script, tmp_path, monkeypatch, request):
    files = [str(request.getfixturevalue("data") / name) for name in DATA_FILES.get(script.name, ())]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", [str(script), *SHORT_RUNS.get(script.name, ()), *files])
    runpy.run_path(str(script), run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([\w./-]+)[#)]", BLOCK.sub("", text(page)))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in text(PAGES[0])] == []


def test_the_reference_lists_every_public_name_and_no_other():
    listed = {}
    for prefix, rows in re.findall(r"^\| `([\w.]+)\.` \|.*\n((?:\|.*\n)+)", text(REFERENCE), re.MULTILINE):
        first_cells = " ".join(row.split("|")[1] for row in rows.splitlines())
        listed.setdefault(prefix, set()).update(re.findall(r"`(\w+)`", first_cells))
    assert listed["jostle"] == {*jostle.__all__, "demos", "gym"}
    assert listed["jostle.pipeline"] == set(jostle.pipeline.__all__)
    assert listed["world"] == {name for name in dir(jostle.World) if not name.startswith("_")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_headings(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", text(page)):
        prose = BLOCK.sub("", text(page.parent / target if target else page))
        headings = re.findall(r"^#+ (.*)", prose.lower(), re.MULTILINE)
        assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], target
