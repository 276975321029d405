"""Reads the package as text. Nothing is imported, so stale output cannot stop a new run."""

import ast
import sys
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

Function = ast.FunctionDef | ast.AsyncFunctionDef


class Package:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.paths = {self.name_of(path): path for path in sorted(root.rglob("*.py"))}
        self.paths = {k: v for k, v in self.paths.items() if v.stem != "_generated"}
        self._modules: dict[str, Module] = {}

    def name_of(self, path: Path) -> str:
        parts = path.relative_to(self.root.parent).with_suffix("").parts
        return ".".join(parts).removesuffix(".__init__")

    def __getitem__(self, name: str) -> "Module":
        if name not in self._modules:
            self.put(self.paths[name], self.paths[name].read_text(encoding="utf-8"))
        return self._modules[name]

    def put(self, path: Path, text: str) -> None:
        """Read `text` in place of what is on the disk."""
        name = self.name_of(path)
        self.paths[name], self._modules[name] = path, Module(self, name, text)

    def containing(self, words: str) -> Iterator["Module"]:
        for name, path in list(self.paths.items()):
            if path.stem != "_generated" and words in path.read_text(encoding="utf-8"):
                yield self[name]


@dataclass(frozen=True)
class Origin:
    """`from module import name`, or with no name, `import module`."""

    module: str
    name: str | None


class Module:
    def __init__(self, package: Package, name: str, text: str) -> None:
        self.package, self.name, self.body = package, name, ast.parse(text).body
        self.imports: dict[str, Origin] = {}
        self.defines: dict[str, ast.ClassDef | ast.expr | None] = {}
        self.only_for_types: set[str] = set()
        for node in self.body:
            if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
                self.only_for_types.update(name for each in node.body for name in self._bind(each))
            else:
                self._bind(node)

    def _bind(self, node: ast.stmt) -> list[str]:
        imported = {}
        match node:
            case ast.Import(names):
                imported = {each.asname or each.name: Origin(each.name, None) for each in names}
            case ast.ImportFrom(str(module), names):
                imported = {each.asname or each.name: Origin(module, each.name) for each in names}
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                self.defines[name] = value
            case ast.ClassDef(name):
                self.defines[name] = node
        self.imports.update(imported)
        return list(imported)

    def find(self, name: str) -> tuple["Module", str]:
        """The last module of the package to which imports lead, and the name there."""
        origin = self.imports.get(name)
        if origin and origin.name and origin.module in self.package.paths:
            return self.package[origin.module].find(origin.name)
        return self, name

    def classes(self) -> Iterator["Class"]:
        return (Class(self, node) for node in self.body if isinstance(node, ast.ClassDef))


@dataclass(frozen=True)
class Class:
    module: Module
    node: ast.ClassDef

    @property
    def name(self) -> str:
        return self.node.name

    def bases(self) -> Iterator["Class"]:
        for base in self.node.bases:
            module, name = self.module.find(head_of(base))
            if isinstance(node := module.defines.get(name), ast.ClassDef):
                yield Class(module, node)

    def functions(self) -> list[Function]:
        return [each for each in self.node.body if isinstance(each, Function)]

    def annotations(self) -> dict[str, ast.expr]:
        declared = (each for each in self.node.body if isinstance(each, ast.AnnAssign))
        return {ast.unparse(each.target): each.annotation for each in declared}

    def constructor(self) -> ast.arguments | None:
        return next((each.args for each in self.functions() if each.name == "__init__"), None)


def head_of(node: ast.expr) -> str:
    """`Group` of `Group[Any]`, and `method` of `method(...)`."""
    return ast.unparse(node).partition("[")[0].partition("(")[0]


def find_handles(package: Package) -> dict[str, Class]:
    """`Runtime`, `Session`, and each class of a `handles` module that has a client and a repr."""
    found = {}
    for name in list(package.paths):
        parts = name.split(".")
        if parts[1:] in (["client", "runtime"], ["client", "session"]) or "handles" in parts:
            for each in package[name].classes():
                names = {function.name for function in each.functions()}
                bases = {head_of(base) for base in each.node.bases}
                takes = [arg.arg for arg in getattr(each.constructor(), "args", ())]
                shown = "__repr__" in names or bases & set(found) or each.name == "Runtime"
                if takes[1:2] == ["client"] and shown:
                    found[each.name] = each
    return dict(sorted(found.items()))


class Names:
    """What a generated module must import, so that code copied into it keeps its meaning."""

    def __init__(self, own: Iterable[Class] = ()) -> None:
        self._own = {Origin(each.module.name, each.name) for each in own}
        self._taken = {str(each.name): each for each in self._own}
        self._at_run_time: set[str] = set()
        self._variables: dict[str, str] = {}

    def use(self, origin: Origin, *, lazy: bool = False) -> str:
        name = origin.name or origin.module
        while self._taken.setdefault(name, origin) != origin:
            name += "_"
        if not lazy or origin.module.partition(".")[0] in sys.stdlib_module_names:
            self._at_run_time.add(name)
        return name

    def carry(self, module: Module, node: ast.AST, *, lazy: bool = False) -> ast.AST:
        """A copy of an expression or a signature of `module`, which means the same here."""
        copy = deepcopy(node)
        for each in ast.walk(copy):
            if isinstance(each, ast.Name):
                each.id = self._carry_name(module, each.id, lazy)
        return copy

    def _carry_name(self, module: Module, name: str, lazy: bool) -> str:
        home, there = module.find(name)
        value = home.defines.get(there)
        if isinstance(value, ast.Call) and head_of(value).startswith(("TypeVar", "ParamSpec")):
            self._variables[there] = ast.unparse(self.carry(home, value))
            return there
        origin = Origin(home.name, there) if there in home.defines else home.imports.get(there)
        if origin is None:  # A built-in.
            return name
        return self.use(origin, lazy=lazy or name in module.only_for_types)

    def preamble(self) -> str:
        now, later = ["from __future__ import annotations", "from typing import TYPE_CHECKING"], []
        for name, origin in sorted(self._taken.items()):
            if origin not in self._own:
                line = f"import {origin.name or origin.module}"
                line = f"from {origin.module} {line}" if origin.name else line
                line += f" as {name}" * (name != (origin.name or origin.module))
                (now if name in self._at_run_time else later).append(line)
        now += ["if TYPE_CHECKING:"] * bool(later) + [f"    {line}" for line in later]
        return "\n".join(now + [f"{k} = {v}" for k, v in sorted(self._variables.items())])


def quoted(doc: str | None) -> list[str]:
    """A docstring's lines, as source."""
    if not doc:
        return []
    doc = doc.replace("\\", "\\\\").replace('"""', '\\"\\"\\"')
    return ('"""' + doc + "\n" * ("\n" in doc) + '"""').split("\n")


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" if line else "" for line in lines]
