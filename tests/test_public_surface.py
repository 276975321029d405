"""Tests use what users have: handles, tools, the command and the feed (see feed.py).

Only those in kernel/ and keeper/, and the few listed here, may reach for private names.
"""

import re
from importlib.util import find_spec
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
PUBLIC = {"callboard"} | {
    f"callboard.{name}" for name in ("aio", "sync", "models", "copies", "writeback")
}
ANYTHING_GOES = ("kernel/", "keeper/", "fixtures/notes/", Path(__file__).name)
"""notes/ is no test, but the source of the feature that docs/architecture.md adds."""

PARSERS = {
    "test_fuzz.py",
    "jobs/output/test_cleaning.py",
    "jobs/output/test_colours.py",
    "mcp/test_jsonc.py",
    "tasks/test_briefing_text.py",
    "tasks/test_checklist.py",
    "tasks/test_facts.py",
}
OUT_OF_A_USERS_REACH = {
    "client/feed/test_described.py": "compares the published schema with its generator",
    "fixtures/format-1/use.py": "is the record of how a frozen fixture was made",
    "mcp/test_replacing.py": "changes a file between its reading and its replacing",
    "queues/test_crashes.py": "crashes actors, and needs its folder's Temporal server",
    "tasks/test_history.py": "takes versions that are never committed, and under small limits",
    "test_adding_a_feature.py": "writes a feature's source",
    "test_generated.py": "gives the generator a feature's source",
    "writeback/test_guard.py": "forks while the lock is held",
    "writeback/writer.py": "dies at each step of an apply, which a store's own steps would hide",
}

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


def test_only_the_kernels_tests_and_those_listed_reach_for_private_names():
    paths = {path.relative_to(TESTS).as_posix(): path for path in TESTS.rglob("*.py")}
    found = {
        name: private
        for name, path in paths.items()
        if not name.startswith(ANYTHING_GOES) and (private := private_names(path.read_text()))
    }
    listed = PARSERS | OUT_OF_A_USERS_REACH.keys()
    assert {name: found[name] for name in found.keys() - listed} == {}
    assert listed - found.keys() == set(), "Take these off the list."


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
