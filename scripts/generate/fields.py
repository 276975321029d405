"""An operation's arguments as a caller sees them: with plain types in place of checked ones."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from scripts.generate.source import Function, Module, Names, Origin, head_of


@dataclass(frozen=True)
class Argument:
    name: str
    kind: str
    default: str | None
    positional: bool
    meaning: str | None
    """The `description` of its type."""

    @property
    def item(self) -> str:
        """What a list holds."""
        return self.kind.removesuffix(" | None").removeprefix("Iterable[").removesuffix("]")


def arguments_of(module: Module, function: Function, names: Names) -> Iterator[Argument]:
    given = function.args
    defaults = [None] * (len(given.args) - len(given.defaults)) + given.defaults + given.kw_defaults
    for each, default in list(zip(given.args + given.kwonlyargs, defaults, strict=True))[1:]:
        assert each.annotation
        meanings: list[str] = []
        kind = _plain(module, each.annotation, names, meanings)
        shown = default and _default(module, default, names)
        yield Argument(each.arg, kind, shown, each in given.args, next(iter(meanings), None))
    if given.kwarg and isinstance(given.kwarg.annotation, ast.Subscript):
        kind = ast.unparse(names.carry(module, given.kwarg.annotation, lazy=True))
        meaning = f"The keys of `{ast.unparse(given.kwarg.annotation.slice)}`."
        yield Argument(f"**{given.kwarg.arg}", kind, None, False, meaning)


def _plain(module: Module, node: ast.expr, names: Names, meanings: list[str]) -> str:
    match node:
        case ast.Name(name):
            home, there = module.find(name)
            value = home.defines.get(there)
            if isinstance(value, ast.expr) and head_of(value) == "Annotated":
                return _plain(home, value, names, meanings)
        case ast.BinOp(left, ast.BitOr(), right):
            return " | ".join(_plain(module, each, names, meanings) for each in (left, right))
        case ast.Subscript(ast.Name("Annotated"), ast.Tuple([kind, *notes])):
            keywords = (it for note in notes for it in getattr(note, "keywords", ()))
            meanings += [ast.literal_eval(it.value) for it in keywords if it.arg == "description"]
            if "ABSOLUTE" in map(ast.unparse, notes):
                return f"str | {names.use(Origin('os', None))}.PathLike[str]"
            return _plain(module, kind, names, meanings)
        case ast.Subscript(ast.Name("list"), item):
            iterable = names.use(Origin("collections.abc", "Iterable"))
            return f"{iterable}[{_plain(module, item, names, [])}]"
    return ast.unparse(names.carry(module, node, lazy=True))


def _default(module: Module, node: ast.expr, names: Names) -> str:
    """A constant's value stands for its name, which would have to be imported at start-up."""
    match node:
        case ast.List([]):
            return "()"
        case ast.Name(name):
            home, there = module.find(name)
            if isinstance(value := home.defines.get(there), ast.Constant):
                return ast.unparse(value)
    return ast.unparse(names.carry(module, node))
