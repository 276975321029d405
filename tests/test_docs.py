"""The manual's Python runs, its links lead somewhere, and its references are current.

test_package.py runs the README's Python, and ui/test_tutorial.py follows the tutorial.
"""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
import trio

import callboard
from scripts import reference

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))
BLOCKS = {
    f"{page.stem}-{number}": block
    for page in PAGES
    for number, block in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S), 1)
}
PROGRAMS = [name for name, block in BLOCKS.items() if re.search(r"^import ", block, re.M)]


def from_root(page):
    return str(page.relative_to(ROOT))


def repository(folder, files):
    for name, text in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    setup = "git init && git config user.name Me && git config user.email me@example.com"
    setup += " && git config commit.gpgSign false && git add . && git commit -nm Begin"
    subprocess.run(setup, shell=True, cwd=folder, check=True)


def a_learner():
    """Set up just as the page says."""
    (settings,) = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/learning.md").read_text(), re.S)
    names = "dashboard automation AGENTS learner-profile subjects/math/goals/main-goal"
    files = {f"{name}.md": "# Title\n" for name in names.split()}
    repository("algebra-notes", files | {"gitlearnos.yml": settings})


def a_log():
    repository("log", {"writeback.yml": "mode: safe-auto\n"})


GIVEN = {"learning-1": a_learner, "writeback-1": a_log}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_in_the_manual_runs(name):
    subprocess.run([sys.executable, "-c", BLOCKS[name]], check=True, timeout=90)


@pytest.mark.parametrize("name", [name for name in BLOCKS if name not in PROGRAMS])
async def test_a_snippet_in_the_manual_runs(name, runtime, session):
    code = compile(BLOCKS[name], name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    frame = {"callboard": callboard, "trio": trio, "rt": runtime, "session": session}
    if name in GIVEN:
        GIVEN[name]()
    if inspect.iscoroutine(running := eval(code, frame)):
        await running


@pytest.mark.parametrize("page", [*sorted(ROOT.glob("*.md")), *PAGES], ids=from_root)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/README.md"
    assert [page for page in PAGES if f"({page.name})" not in index.read_text()] == [index]


def test_every_example_is_listed():
    listed = re.findall(r"\(\.\./examples/(.*?)\)", (ROOT / "docs/examples.md").read_text())
    assert sorted(listed) == sorted(path.name for path in ROOT.glob("examples/*.[ps][yh]"))


def test_the_references_are_current():
    for name, text in reference.pages().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `make docs`"
