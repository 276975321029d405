"""Writes the manual's reference of the Python API, from the docstrings."""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import docstring_parser

import callboard
from callboard import integrations
from callboard.client.hosts.twins import TWINS
from callboard.jobs.commands.options import CommandOptions
from callboard.jobs.options import FunctionOptions, JobOptions
from callboard.tasks.handles import RoundOptions
from callboard.waits.handles import WaitOptions
from scripts.reference import page, table

_HEAD = """\
# Python API reference

Every public class and function, in the words of its docstring. `make docs` writes this page from
the source.

The handles are shown as Trio and asyncio programs use them. `callboard.sync` has the same handles,
whose methods block: leave out `await`, and write `with` and `for` without `async`."""
_OPTIONS = (JobOptions, CommandOptions, FunctionOptions, WaitOptions, RoundOptions)


def public() -> dict[str, Any]:
    """The handles, then the other classes and functions, each by the name that a program uses."""
    exported = {name: getattr(callboard, name) for name in callboard.__all__}
    found = {each.__name__: each for each in TWINS} | exported  # Loading `sync` has filled it.
    for name, module in exported.items():
        if inspect.ismodule(module):
            inside = {f"{name}.{it}": getattr(module, it) for it in module.__all__}
            found |= {k: v for k, v in inside.items() if v not in TWINS.values()}
    found |= {f"integrations.{it}": getattr(integrations, it) for it in integrations.__all__}
    return {k: v for k, v in found.items() if inspect.isclass(v) or inspect.isfunction(v)}


def of_frameworks() -> dict[str, ast.FunctionDef | ast.ClassDef]:
    """What each framework's package exports. It is read, since an import needs the framework."""
    found = {}
    for package in sorted(Path(integrations.__file__).parent.glob("*/__init__.py")):
        [names] = (
            ast.literal_eval(each.value)
            for each in _statements(package)
            if isinstance(each, ast.Assign) and ast.unparse(each.targets[0]) == "__all__"
        )
        nodes = (each for file in package.parent.glob("*.py") for each in _statements(file))
        defined = {it.name: it for it in nodes if isinstance(it, ast.FunctionDef | ast.ClassDef)}
        found |= {f"integrations.{package.parent.name}.{name}": defined[name] for name in names}
    return found


def _statements(file: Path) -> list[ast.stmt]:
    return ast.parse(file.read_text(encoding="utf-8")).body


def members(cls: type) -> dict[str, Any]:
    """Its public methods and properties, less those that a library gave it."""
    ours = (each for each in reversed(cls.__mro__) if each.__module__.startswith("callboard."))
    found = {name: getattr(cls, name) for each in ours for name in vars(each) if name[0] != "_"}
    kept = (k for k, v in found.items() if inspect.isroutine(v) or isinstance(v, property))
    return {name: found[name] for name in sorted(kept)}


def _signature(name: str, node: ast.stmt, *, is_awaited: bool = False) -> str:
    """As the source has it, since `inspect` spells out every alias."""
    assert isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    for group in (node.args.posonlyargs, node.args.args):
        group[:] = [each for each in group if each.arg not in ("self", "cls")]
    keywords = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    shown = [(each, default) for each, default in keywords if not each.arg.startswith("_")]
    node.args.kwonlyargs = [each for each, _ in shown]
    node.args.kw_defaults = [default for _, default in shown]
    returns = f" -> {ast.unparse(node.returns)}" if node.returns else ""
    awaited = "await " * is_awaited
    return f"```text\n{awaited}{name}({ast.unparse(node.args)}){returns}\n```"


def _entry(level: str, name: str, thing: Any) -> Iterator[str]:
    yield f"{level} {name}"
    if inspect.isroutine(thing):
        node = ast.parse(textwrap.dedent(inspect.getsource(thing))).body[0]
        yield _signature(name, node, is_awaited=inspect.iscoroutinefunction(thing))
    yield from _described(thing.__doc__ if inspect.isclass(thing) else inspect.getdoc(thing))


def _framework_entry(name: str, node: ast.FunctionDef | ast.ClassDef) -> Iterator[str]:
    """A class's methods are left out: they are the framework's own, and it calls them."""
    yield f"## {name}"
    if isinstance(node, ast.FunctionDef):
        yield _signature(name, node)
    yield from _described(ast.get_docstring(node))


def _described(text: str | None) -> Iterator[str]:
    doc = docstring_parser.parse(text or "", docstring_parser.Style.GOOGLE)
    yield (doc.description or "").strip()
    arguments = [(each.arg_name, each.description) for each in doc.params]
    raises = [(each.type_name, each.description) for each in doc.raises]
    for heads, rows in ((("Argument", "Meaning"), arguments), (("Raises", "When"), raises)):
        yield table(heads, ((f"`{it}`", " ".join((said or "").split())) for it, said in rows))


def _meanings(options: type) -> Iterator[tuple[str, str]]:
    """A TypedDict inherits its bases' keys, but not their docstrings."""
    for base in getattr(options, "__orig_bases__", ()):
        if inspect.isclass(base):
            yield from _meanings(base)
    for each in docstring_parser.parse_from_object(options, docstring_parser.Style.GOOGLE).params:
        yield each.arg_name, " ".join((each.description or "").split())


def _options(options: type) -> Iterator[str]:
    meanings = dict(_meanings(options))
    yield f"## {options.__name__}"
    yield table(
        ("Option", "Meaning"), ((f"`{it}`", meanings[it]) for it in options.__annotations__)
    )


def text() -> str:
    things, frameworks = public(), of_frameworks()
    names = [*things, *frameworks, *(each.__name__ for each in _OPTIONS)]
    parts = [_HEAD, ", ".join(f"[`{it}`](#{it.lower().replace('.', '')})" for it in names)]
    for name, thing in things.items():
        parts += _entry("##", name, thing)
        for member, value in members(thing).items() if inspect.isclass(thing) else ():
            parts += _entry("###", f"{name}.{member}", value)
    for name, node in frameworks.items():
        parts += _framework_entry(name, node)
    for each in _OPTIONS:
        parts += _options(each)
    return page(parts)
