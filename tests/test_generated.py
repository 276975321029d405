"""The generated handles are current, and every public name is documented."""

import inspect
import re

import pytest

import callboard
from callboard import sync
from scripts import generate
from scripts.generate import api_reference

PUBLIC = api_reference.public()


def test_the_generated_files_are_current():
    written = generate.files() | {generate.ROOT / "docs/api-reference.md": api_reference.text()}
    stale = [path for path, text in written.items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `python -m scripts.generate`"


@pytest.mark.parametrize("name", [name for name in sync.__all__ if name[0].isupper()])
def test_a_blocking_handle_has_each_method_of_the_async_one(name):
    def shape(function):
        return [
            (p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()
        ]

    for member, value in api_reference.members(PUBLIC[name]).items():
        blocking = getattr(getattr(sync, name), member)
        assert not inspect.iscoroutinefunction(blocking)
        assert isinstance(value, property) or shape(blocking) == shape(value)


def undocumented(name, thing):
    if inspect.isclass(thing):
        for member, value in api_reference.members(thing).items():
            yield from undocumented(f"{name}.{member}", value)
    elif not (doc := inspect.getdoc(thing)):
        yield name
    elif inspect.isroutine(thing):
        names = inspect.signature(thing).parameters.keys() - {"self"}
        arguments = [it for it in names if not it.startswith("_")]
        yield from (f"{name}({it})" for it in arguments if not re.search(rf"\b{it}[`:]", doc))


def test_every_public_method_and_function_has_a_docstring_that_names_its_arguments():
    assert [each for name, thing in PUBLIC.items() for each in undocumented(name, thing)] == []


def test_the_reference_explains_each_option_and_shows_no_private_argument():
    page = api_reference.text()
    for name in set(re.findall(r"Unpack\[(\w+Options)", page)):
        assert f"\n## {name}\n" in page
    section = page.partition("## CommandOptions")[2].partition("\n## ")[0]
    assert "| `timeout` | Seconds for each attempt" in section
    assert "| `cwd` | Its directory" in section
    assert re.findall(r"[( ]_\w+: ", page) == []


def test_the_reference_has_the_integrations():
    page = (generate.ROOT / "docs/api-reference.md").read_text(encoding="utf-8")
    headings = set(re.findall(r"^#+ integrations\.(.+)", page, re.MULTILINE))
    assert headings >= {
        "AgentRun.call_model",
        "Options",
        "langgraph.CallboardMiddleware",
        "langgraph.CallboardSaver",
        "openai_agents.durable",
        "pydantic_ai.CallboardDurability",
    }


def test_dir_shows_the_handles():
    assert {"Group", "Job", "Runtime", "Session", "Task", "Team", "Wait"} <= set(dir(callboard))
