"""Tests use what users have: handles, tools, the command and the feed (see feed.py).

Only those in kernel/ and keeper/, one of a wire format and the parsers' fuzzers may reach for
private names.
"""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
PUBLIC = {
    "callboard",
    *(f"callboard.{name}" for name in ("aio", "sync", "models", "copies", "writeback")),
    "callboard.integrations",
    *(f"callboard.integrations.{name}" for name in ("pydantic_ai", "openai_agents", "langgraph")),
}
ANYTHING_GOES = ("kernel/", "keeper/", Path(__file__).name)
NO_TESTS = ("fixtures/notes/", "fixtures/format-1/use.py")
"""The source of the feature that docs/architecture.md adds, and the maker of a frozen store."""

WIRE_FORMAT = "queues/test_protocol.py"
"""It damages what an owner and a worker say to each other, which no handle can send or see."""
FUZZERS = ("acp/test_fuzz.py", "agents/test_fuzz.py", "cli/test_fuzz.py")
"""They call a parser thousands of times, which would take minutes through a process."""

# The text is searched, rather than the syntax tree, since many tests hold programs in strings.
_FROM = re.compile(r"\bfrom (callboard[\w.]*) import (\([^)]*\)|[\w, ]+)")
_MODULE = re.compile(r"""(?:\bimport |(?:setattr|patch)\(\s*["'])(callboard\.[\w.]+)""")
_ATTRIBUTE = re.compile(r"(?<!\bself)(?<!\bos)(?<!\bsys)(?<=[\w)\]])\._[a-zA-Z]\w*")


def private_names(source):
    found = [name for name in _MODULE.findall(source) if name not in PUBLIC]
    for module, names in _FROM.findall(source):
        found += [
            f"{module}.{name}"
            for name in re.findall(r"(\w+)(?: as \w+)?", names)
            if not is_public(module, name)
        ]
    return found + _ATTRIBUTE.findall(source)


def is_public(module, name):
    if module not in PUBLIC or name.startswith("_"):
        return False
    is_package = find_spec(module).submodule_search_locations
    inner = f"{module}.{name}"
    return inner in PUBLIC or not (is_package and find_spec(inner))


def test_only_the_kernels_tests_reach_for_private_names():
    paths = {path.relative_to(TESTS).as_posix(): path for path in TESTS.rglob("*.py")}
    found = {
        name: private
        for name, path in paths.items()
        if not name.startswith(ANYTHING_GOES + NO_TESTS)
        and (private := private_names(path.read_text()))
    }
    assert all(found.pop(name) for name in (WIRE_FORMAT, *FUZZERS))
    assert found == {}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("from callboard import Agent, sync\nimport callboard.aio\nself._x, os._exit", []),
        ("from callboard.kernel.store import Store", ["callboard.kernel.store.Store"]),
        ("from callboard.writeback import (\n  Kind,\n  git,\n)", ["callboard.writeback.git"]),
        ("run('import callboard.features')", ["callboard.features"]),
        ("monkeypatch.setattr('callboard.jobs.LIMIT', 1)", ["callboard.jobs.LIMIT"]),
        ("(await rt.session())._client._link", ["._client", "._link"]),
    ],
)
def test_each_way_of_reaching_is_seen(source, expected):
    assert private_names(source) == expected
