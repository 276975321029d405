"""Writes the manual's references of the tools, the command line and the limits: `make docs`."""

import json
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_args

from cyclopts import App, Argument, Parameter

from callboard.agents.tools.catalogue import BUILT_IN, PROMPTS
from callboard.cli.app import COMMANDS as TARGETS
from callboard.cli.options import Json, Session, Store

ROOT = Path(__file__).parents[1]
TOOLS = """\
# Tool reference

Every built-in tool, in the words that a model is given. [Tools](tools.md) says how to call them.
`make docs` writes this page from the source.

A hint is the worst that a call can do, and an MCP client decides by it what to ask its user.
A repeatable tool runs again when a crash has left its outcome unknown."""
COMMANDS = """\
# Command reference

Every command and option, as `--help` gives them. [Command line](cli.md) has the exit codes, and
explains what needs it. `make docs` writes this page from the source.

A command takes [`--store`, `--session` and `--json`](cli.md), unless it says otherwise here."""
HINTS = {"none": "read-only", "adds": "adds", "destroys": "destructive"}
BOUNDS = {
    "minimum": "at least", "exclusiveMinimum": "over", "maximum": "at most",
    "maxItems": "up to", "default": "by default",
}  # fmt: skip
UNITS = {"TiB": 1 << 40, "MiB": 1 << 20, "KiB": 1 << 10, "MB": 10**6, "kB": 10**3, "bytes": 1}
SHARED = {
    name: get_args(hint)[1].help
    for name, hint in [("--store", Store), ("--session", Session), ("--json", Json)]
}


def table(heads: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(cells: Iterable[str]) -> str:
        escaped = (cell.replace("|", r"\|").replace("<", "&lt;") for cell in cells)
        return f"| {' | '.join(escaped)} |"

    heads, body = list(heads), [line(row) for row in rows]
    return "\n".join([line(heads), "|---" * len(heads) + "|", *body]) if body else ""


def page(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part) + "\n"


def literal(value: object) -> str:
    return f"{value:,.15g}" if type(value) in (int, float) else f"`{json.dumps(value)}`"


def type_of(schema: dict[str, Any]) -> str:
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"])
    if "anyOf" in schema:
        return " or ".join(type_of(each) for each in schema["anyOf"])
    if "items" in schema:
        return f"list of {type_of(schema['items'])}"
    return str(schema.get("type", "any"))


def fields_of(schema: dict[str, Any], within: str = "") -> Iterator[tuple[str, str, str, str]]:
    for name, field in schema.get("properties", {}).items():
        bounds = [f"{words} {literal(field[key])}" for key, words in BOUNDS.items() if key in field]
        required = "yes" if name in schema.get("required", ()) else ""
        kind = "; ".join([type_of(field), *bounds])
        yield f"`{within}{name}`", kind, required, " ".join(field.get("description", "").split())
        yield from fields_of(field.get("items", {}), f"{within}{name}[].")


def tools() -> Iterator[str]:
    sets = {name: [each for each in BUILT_IN.values() if each.set == name] for name in PROMPTS}
    yield TOOLS
    yield table(
        ("Set", "Tools"),
        (
            (f"`{name}`", ", ".join(f"[`{each.name}`](#{each.name})" for each in members))
            for name, members in sets.items()
        ),
    )
    for name, members in sets.items():
        for each in members:
            yield f"## {each.name}"
            yield f"Set: `{name}`. Hint: {HINTS[each.harm]}.{' Repeatable.' * each.repeatable}"
            yield each.description.replace("<", "&lt;")
            yield table(
                ("Argument", "Type", "Required", "Meaning"), fields_of(each.bounded_parameters)
            )


def is_positional(argument: Argument) -> bool:
    return argument.index is not None


def spelling(argument: Argument) -> str:
    if is_positional(argument):
        return argument.name.lstrip("-").upper() + "..." * argument.is_var_positional()
    names = ", ".join(name for name in argument.names if name not in argument.negatives)
    if argument.is_flag():
        return names
    types = {argument.hint, *get_args(argument.hint)}
    return f"{names} {'N' if types & {int, float} else 'VALUE'}"


def meaning(argument: Argument) -> str:
    said = [argument.parameter.help or ""]
    if choices := argument.get_choices():
        said.append(f"One of {', '.join(f'`{each}`' for each in choices)}.")
    if argument.required and not is_positional(argument):
        said.append("Required.")
    return " ".join(said).replace("*", r"\*")


def command(app: App, words: str, summary: str) -> Iterator[str]:
    yield f"{'#' * (2 + words.count(' '))} {words}"
    yield summary
    if subcommands := [name for name in app if not name.startswith("-")]:
        for name in subcommands:
            if app[name].default_command is app.default_command:
                yield f"Alone, it means `{words} {name}`."
        for name in subcommands:
            yield from command(app[name], f"{words} {name}", " ".join(app[name].help.split()))
        return
    arguments = [each for each in app.assemble_argument_collection() if each.show]
    places = (
        spelling(each) if each.required else f"[{spelling(each)}]"
        for each in arguments
        if is_positional(each)
    )
    usage = f"`{' '.join(['callboard', words, *places])}`"
    # `hook` parses its own options, so only its help names them.
    named = " ".join(f"{each.name} {each.parameter.help}" for each in arguments)
    lacking = [f"`{name}`" for name in SHARED if name not in named]
    yield usage + (f" has no option {' or '.join(lacking)}." if lacking else "")
    own = (each for each in arguments if SHARED.get(each.name, "") != each.parameter.help)
    yield table(("Argument", "Meaning"), ((f"`{spelling(each)}`", meaning(each)) for each in own))


def commands() -> Iterator[str]:
    app = App(default_parameter=Parameter(negative=()))
    yield COMMANDS
    yield ", ".join(f"[`{name}`](#{name})" for name in TARGETS)
    for name, (target, summary) in TARGETS.items():
        app.command(target, name=name)
        yield from command(app[name], name, summary)


@cache
def feed_schema() -> Any:
    return json.loads((ROOT / "docs/feed.schema.json").read_text(encoding="utf-8"))


def bound(operation: str, argument: str, *keywords: str) -> Any:
    schema = feed_schema()
    request = schema["x-operations"][operation]["args"]["$ref"].rpartition("/")[2]
    found = schema["$defs"][request]["properties"][argument]
    for keyword in keywords:
        (found,) = (each[keyword] for each in [found, *found.get("anyOf", ())] if keyword in each)
    return found


def number(source: str) -> float:
    """From `jobs.state:MAX_LIVE`, the page's `matches.js:MOST`, or `job.run/retries/maximum`."""
    if "/" in source:
        return bound(*source.split("/"))
    module, _, name = source.partition(":")
    if module.endswith(".js"):
        script = (ROOT / "ui" / module).read_text(encoding="utf-8")
        (digits,) = re.findall(rf"^const {name} = (\d+);", script, re.M)
        return int(digits)
    return resolve_name(f"callboard.{source}")


def limits() -> str:
    """The text of scripts/limits.md, with a number for each `{SOURCE}` and `{SOURCE bytes}`."""

    def filled(field: re.Match[str]) -> str:
        value = number(field["source"])
        if not field["bytes"]:
            return literal(value)
        unit = next(name for name, size in UNITS.items() if value % size == 0)
        return f"{literal(value // UNITS[unit])} {unit}"

    template = (ROOT / "scripts/limits.md").read_text(encoding="utf-8")
    return re.sub(r"\{(?P<source>\S+?)(?P<bytes> bytes)?\}", filled, template)


def pages() -> dict[str, str]:
    return {
        "tool-reference.md": page(tools()),
        "cli-reference.md": page(commands()),
        "limits.md": limits(),
    }


if __name__ == "__main__":
    for name, text in pages().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
