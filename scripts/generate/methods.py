"""Writes the base class of each async handle: its plain methods, and the features' parts."""

import ast
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import docstring_parser

from scripts.generate.fields import Argument, arguments_of
from scripts.generate.source import (
    Class,
    Function,
    Module,
    Names,
    Origin,
    Package,
    head_of,
    indented,
    quoted,
)

_WIDTH = 92
# A request turns any iterable into a list and any path into text, which its signature cannot say.
_RELAXED = '# mypy: disable-error-code="arg-type"'
_READS = "It saves nothing, so cancelling it leaves nothing."
_CHANGES = "The change is saved when this returns. A cancelled call may still have made it."


@dataclass(frozen=True)
class Method:
    """An operation, and what one `@method(...)` over it says."""

    module: Module
    function: Function
    name: str
    doc: str | None = None
    returns: str | None = None
    spread: str | None = None
    without: tuple[str, ...] = ()
    rename: dict[str, str] = field(default_factory=dict)
    fixed: dict[str, object] = field(default_factory=dict)

    @property
    def only_reads(self) -> bool:
        return any("reads=True" in ast.unparse(each) for each in self.function.decorator_list)


def modules(package: Package, handles: dict[str, Class]) -> dict[Path, str]:
    declared: dict[str, list[Method]] = {name: [] for name in handles}
    for handle, method in _declared(package):
        if handle not in handles:
            raise SystemExit(f"{method.function.name}: {handle} is none of {', '.join(handles)}.")
        declared[handle].append(method)
    folders: dict[Path, list[Class]] = {}
    for name, handle in handles.items():
        if f"Generated{name}" in map(head_of, handle.node.bases):
            folders.setdefault(package.paths[handle.module.name].parent, []).append(handle)
        elif declared[name]:
            raise SystemExit(f"Make {name} a subclass of Generated{name}, from `_generated`.")
    texts = {}
    for folder, members in folders.items():
        names = Names()
        body = [line for it in members for line in _base(it, declared[it.name], handles, names)]
        texts[folder / "_generated.py"] = "\n".join([_RELAXED, names.preamble(), *body])
    return texts


def _declared(package: Package) -> Iterator[tuple[str, Method]]:
    for module in package.containing("@method("):
        for function in (each for each in module.body if isinstance(each, Function)):
            for mark in function.decorator_list:
                if isinstance(mark, ast.Call) and head_of(mark) == "method":
                    options = {str(it.arg): ast.literal_eval(it.value) for it in mark.keywords}
                    for handle, name in (ast.literal_eval(it).split(".") for it in mark.args):
                        yield handle, Method(module, function, name, **options)


def _base(
    handle: Class, methods: list[Method], handles: dict[str, Class], names: Names
) -> Iterator[str]:
    part = f"{handle.name}Part"
    parts = [
        each
        for module in handle.module.package.containing(part)
        for each in module.classes()
        if part in map(head_of, each.node.bases)
    ]
    seen: set[str] = set()
    written = (it.name for each in [handle, *parts] for it in _once_each(each.functions()))
    for name in [*written, *(each.name for each in methods)]:
        if name in seen:
            raise SystemExit(f"{handle.name}.{name} is defined twice.")
        seen.add(name)
    bases = [names.use(Origin(each.module.name, each.name)) for each in parts]
    yield f"class Generated{handle.name}({', '.join(bases)}):"
    yield f"    _client: {names.use(Origin('callboard.client.client', 'Client'), lazy=True)}"
    supplied = {}
    for name, kind in handle.annotations().items():
        if name.startswith("_") and name != "_client":
            supplied[name[1:]] = f"self.{name}"
            yield f"    {name}: {ast.unparse(names.carry(handle.module, kind, lazy=True))}"
    supplied["run"] = "self._client.run"
    for method in methods:
        yield from indented(_method(method, supplied, handles, names))


def _once_each(functions: list[Function]) -> list[Function]:
    """Overloads share a name."""
    return list({each.name: each for each in functions}.values())


def _method(
    method: Method, supplied: dict[str, str], handles: dict[str, Class], names: Names
) -> list[str]:
    own, passed = [], []
    for each in arguments_of(method.module, method.function, names):
        if each.name in method.fixed:
            passed.append(f"{each.name}={method.fixed[each.name]!r}")
        elif each.name in supplied and each.name not in method.rename:
            passed.append(f"{each.name}={supplied[each.name]}")
        elif each.name.startswith("**"):
            own.append(each)
            passed.append(each.name)
        elif each.name not in ("once", *method.without):
            own.append(each)
            passed.append(f"{each.name}={method.rename.get(each.name, each.name)}")
    operation = method.function.name
    imports = [f"from {method.module.name} import {operation}"]
    call = f"await self._client.call({operation}({', '.join(passed)}))"
    assert method.function.returns
    if method.returns is None:
        returns = ast.unparse(names.carry(method.module, method.function.returns, lazy=True))
        body = [f"return {call}"]
    elif method.returns == "None":
        returns, body = "None", [call]
    else:
        handle = handles[method.returns]
        returns = names.use(Origin(handle.module.name, handle.name), lazy=True)
        imports.append(f"from {handle.module.name} import {handle.name}")
        made = ", ".join(_constructed(handle, method.function.returns, supplied))
        body = [f"reply = {call}", f"return {handle.name}({made})"]
    head = f"async def {method.name}({', '.join(_parameters(method, own))}) -> {returns}:"
    return [head, *indented([*quoted(_doc(method, own)), *imports, "", *body])]


def _parameters(method: Method, own: list[Argument]) -> Iterator[str]:
    def spelled(each: Argument) -> str:
        default = f" = {each.default}" if each.default else ""
        return f"{method.rename.get(each.name, each.name)}: {each.kind}{default}"

    yield "self"
    spread = [each for each in own if each.name == method.spread]
    yield from (spelled(each) for each in own if each.positional and each not in spread)
    named = [spelled(each) for each in own if not each.positional and each not in spread]
    yield from [f"*{each.name}: {each.item}" for each in spread] or ["*"] * any(
        not each.startswith("**") for each in named
    )
    yield from named


def _constructed(handle: Class, reply: ast.expr, supplied: dict[str, str]) -> Iterator[str]:
    constructor = handle.constructor()
    assert constructor
    yield "self._client"
    for each in constructor.args[2 : len(constructor.args) - len(constructor.defaults)]:
        if each.arg in supplied:
            yield supplied[each.arg]
        elif each.annotation and ast.unparse(each.annotation) == ast.unparse(reply):
            yield "reply"
        else:
            yield f"reply.{each.arg}"


def _doc(method: Method, own: list[Argument]) -> str:
    whole = ast.get_docstring(method.function) or ""
    parsed = docstring_parser.parse(whole, docstring_parser.Style.GOOGLE)
    said = {each.arg_name: each.description for each in parsed.params}
    arguments = {method.rename.get(it.name, it.name): said.get(it.name) or it.meaning for it in own}
    if lacking := [name for name, meaning in arguments.items() if not meaning]:
        raise SystemExit(f"Describe {', '.join(lacking)} in {method.function.name}'s `Args:`.")
    raises = {str(each.type_name): each.description for each in parsed.raises}
    if arguments:
        raises.setdefault("InvalidInputError", "An argument is not valid.")
    prose = method.doc or f"{parsed.short_description}\n\n{parsed.long_description or ''}"
    paragraphs = [*prose.strip().split("\n\n"), _READS if method.only_reads else _CHANGES]
    blocks = [textwrap.fill(each, _WIDTH - 3) for each in paragraphs]
    for title, entries in {"Args:": arguments, "Raises:": raises}.items():
        lines = [
            textwrap.fill(f"    {name}: {meaning}", _WIDTH, subsequent_indent=" " * 8)
            for name, meaning in entries.items()
        ]
        blocks += ["\n".join([title, *lines])] * bool(lines)
    return "\n\n".join(blocks)
