"""The manual's Python runs, and its links lead somewhere. test_package.py runs the README's."""

import ast
import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest
import trio

import callboard

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))
BLOCKS = {
    f"{page.stem}-{number}": block
    for page in PAGES
    for number, block in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S), 1)
}
PROGRAMS = [name for name, block in BLOCKS.items() if re.search(r"^import ", block, re.M)]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_in_the_manual_runs(name):
    subprocess.run([sys.executable, "-c", BLOCKS[name]], check=True, timeout=90)


@pytest.mark.parametrize("name", [name for name in BLOCKS if name not in PROGRAMS])
async def test_a_snippet_in_the_manual_runs(name, runtime, session):
    code = compile(BLOCKS[name], name, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    frame = {"callboard": callboard, "trio": trio, "rt": runtime, "session": session}
    if inspect.iscoroutine(running := eval(code, frame)):
        await running


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
