"""The feature in the architecture page, plugged into a copy of the package."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from websockets.sync.client import connect

import callboard
from scripts.generate import files
from tests.support import eventually

ROOT = Path(__file__).parents[2]
NOTES = ROOT / "tests/fixtures/notes"
PYTHON = """
from callboard import sync
with sync.open_runtime() as rt:
    rt.close_note(rt.make_note("Book the hall"))
    rt.make_note("Print the posters")
    assert "Note: Print the posters" in rt.session().card()
"""
RETURN_A_VALUE = """
import callboard.sync
from callboard.notes.values import Usage
with callboard.sync.open_runtime() as rt:
    job = rt.session().spawn(lambda: Usage(3))
    assert job.result().pages == 3
"""
READ_THE_VALUE = """
import callboard.sync
with callboard.sync.open_runtime() as rt:
    print(rt.job("job-1").result())
"""
OPERATIONS = '''
from typing import Annotated

from pydantic import Field

from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation

MOST = 20


@method("Session.notes")
@operation("note.list", reads=True)
def list_notes(
    core, topic: Name, *, session: Name, last: Annotated[int, Field(ge=1)] = MOST
) -> str:
    """Recent notes.

    Args:
        topic: What they are about.
        last: How many.
    """
'''


@pytest.fixture
def package(tmp_path):
    copy = tmp_path / "copy/callboard"
    shutil.copytree(Path(callboard.__file__).parent, copy)
    shutil.copytree(NOTES, copy / "notes")
    return copy


def environment(package):
    return os.environ | {"PYTHONPATH": str(package.parent)}


def python(package, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, env=environment(package), text=True, timeout=60)


def add_the_line(package):
    listed, line = package / "features.py", '    "mcp.feature:MCP",\n'
    listed.write_text(listed.read_text().replace(line, f'{line}    "notes.feature:NOTES",\n'))


@pytest.mark.slow
def test_the_line_puts_a_feature_under_the_import_contracts(package):
    add_the_line(package)
    for module in ("teams/board.py", "page/sources.py"):
        with (package / module).open("a") as source:
            source.write("import callboard.notes.state\n")
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(
        command, cwd=ROOT, env=environment(package), capture_output=True, text=True, timeout=100
    )
    assert re.findall(r"^(.*) BROKEN", done.stdout, re.MULTILINE) == [
        "A feature builds only on those before it",
        "The frames know no feature",
    ]


@pytest.mark.slow
def test_a_folder_and_a_line_make_a_feature_for_python_the_shell_and_the_feed(package, launch):
    add_the_line(package)
    for path, text in files(package).items():
        path.write_text(text)

    python(package, "-c", PYTHON)
    assert python(package, "-m", "callboard", "note", "make", "Buy tea") == "note-3\n"

    endpoint = Path(".callboard/endpoint.json")
    eventually(endpoint.exists)
    address = "ws://127.0.0.1:{port}/feed?watch=no&token={token}"
    with connect(address.format(**json.loads(endpoint.read_text())), proxy=None) as feed:

        def ask(op, **args):
            feed.send(json.dumps({"id": 1, "op": op, "args": args}))
            return next(reply for reply in map(json.loads, feed) if "id" in reply)["result"]

        assert ask("note.make", text="Sweep") == "note-4"
        assert "Sweep" in [node["label"] for node in ask("page.overview")["activity"]]
        news = [each for each in ask("page.overview", since=0)["since"] if each["kind"] == "note"]
        assert {(each["count"], each["noun"], each["verb"]) for each in news} == {
            (3, "notes", "open"),
            (1, "note", "closed"),
        }
        headings = {each["title"]: each["rows"] for each in ask("page.explorer")["headings"]}
        assert [row["id"] for row in headings["Notes"]] == ["note-2", "note-3", "note-4"]
    listing = python(package, "-m", "callboard", "note", "list")
    assert listing.splitlines() == ["Print the posters", "Buy tea", "Sweep"]


@pytest.mark.slow
def test_a_stored_value_follows_its_class_through_a_move_and_a_rename(package):
    """It is a namesake of the models' `Usage`."""
    imports = "import attrs\nfrom callboard.kernel.naming import formerly\n"
    before, after = package / "notes/values.py", package / "page/reading.py"
    before.write_text(f"{imports}@attrs.frozen\nclass Usage:\n    pages: int\n")
    python(package, "-c", RETURN_A_VALUE)
    before.unlink()
    after.write_text(f'{imports}@formerly("Usage")\n@attrs.frozen\nclass Read:\n    pages: int\n')
    assert python(package, "-c", READ_THE_VALUE) == "Read(pages=3)\n"


@pytest.mark.parametrize("name", ["feature", "state", "service", "ops", "cli", "view"])
def test_the_architecture_page_shows_the_folder_as_it_is(name):
    page = (ROOT / "docs/architecture.md").read_text()
    assert (NOTES / f"{name}.py").read_text() in page


@pytest.mark.slow
def test_a_new_folder_gives_sessions_a_method_and_is_not_imported_at_start_up(tmp_path):
    root = tmp_path / "callboard"
    shutil.copytree(Path(callboard.__file__).parent, root)
    (root / "notes").mkdir()
    (root / "notes/ops.py").write_text(OPERATIONS)
    (root / "client/_generated.py").write_text("<<<<<<< a conflict")
    for path, text in files(root).items():
        path.write_text(text, encoding="utf-8")
    program = """
import callboard, inspect, sys
for session in callboard.Session, callboard.sync.Session:
    print(inspect.signature(session.notes), "How many." in session.notes.__doc__)
print("callboard.notes" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    signature = "(self, topic: 'str', *, last: 'int' = 20) -> 'str' True"
    assert printed.splitlines() == [signature, signature, "False"]
