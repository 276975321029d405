"""Writes the blocking twin of each async handle."""

import ast
import re
from collections.abc import Iterator

from scripts.generate.source import Class, Function, Names, Origin, head_of, indented, quoted

_TWINS = "callboard.client.hosts.twins"
_BLOCK = {"__aenter__": "__enter__", "__aexit__": "__exit__"}


def module(handles: dict[str, Class]) -> str:
    names = Names(own=handles.values())
    for name in ("Twin", "drive", "iterate", "wrap"):
        names.use(Origin(_TWINS, name))
    ordered = sorted(handles.values(), key=lambda it: any(b.name in handles for b in it.bases()))
    body = [line for each in ordered for line in _twin(each, handles, names)]
    originals = (f"from {it.module.name} import {it.name} as Async{it.name}" for it in ordered)
    first, _, rest = names.preamble().partition("\n")
    # A twin's `_twin` is untyped, and mypy cannot match `*Args` in an overload to `Any`.
    relaxed = '# mypy: disable-error-code="no-any-return, misc"'
    return "\n".join([relaxed, first, *originals, rest, *body])


def exports(handles: dict[str, Class]) -> str:
    return (
        '"""Callboard for programs with no event loop. The handles are the same, and block."""\n'
        f"from callboard.client.hosts._generated import {', '.join(handles)}\n"
        "from callboard.client.hosts.sync import connect, open_runtime\n"
        f"__all__ = {[*handles, 'connect', 'open_runtime']}"
    )


def _twin(handle: Class, handles: dict[str, Class], names: Names) -> Iterator[str]:
    kept = [each for each in handle.node.bases if head_of(each) in (*handles, "Generic")]
    bases = [ast.unparse(names.carry(handle.module, each)) for each in kept]
    if not any(head_of(each) in handles for each in kept):
        bases.insert(0, "Twin")
    yield f"class {handle.name}({', '.join(bases)}, of=Async{handle.name}):"
    yield from indented(_doc(handle.node))
    written: dict[str, Class] = {}
    for part in _parts(handle, handles):
        for name, annotation, doc in _attributes(part):
            if written.setdefault(name, part) == part:
                kind = ast.unparse(names.carry(part.module, annotation))
                value = _wrapped(f"self._twin.{name}", kind, handles)
                body = indented([*quoted(doc), f"return {value}"])
                yield from indented(["@property", f"def {name}(self) -> {kind}:", *body])
        for function in part.functions():
            public = function.name in _BLOCK or not function.name.startswith("_")
            if public and written.setdefault(function.name, part) == part:
                yield from indented(_method(part, function, handles, names))


def _parts(whole: Class, handles: dict[str, Class]) -> Iterator[Class]:
    yield whole
    for base in whole.bases():
        if base.name not in handles:
            yield from _parts(base, handles)


def _attributes(part: Class) -> Iterator[tuple[str, ast.expr, str | None]]:
    """Those that the class declares or its constructor sets. An undeclared one is text."""
    kinds, docs = part.annotations(), {}
    for node, following in zip(part.node.body, part.node.body[1:], strict=False):
        match node, following:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(doc))):
                docs[name] = doc
    for constructor in (each for each in part.functions() if each.name == "__init__"):
        given = {each.arg: each.annotation for each in constructor.args.args}
        for node in ast.walk(constructor):
            match node:
                case ast.Attribute(ast.Name("self"), name, ast.Store()):
                    kinds.setdefault(name, given.get(name) or ast.Name("str"))
    return ((name, kind, docs.get(name)) for name, kind in kinds.items() if name[0] != "_")


def _method(part: Class, function: Function, handles: dict[str, Class], names: Names) -> list[str]:
    assert function.returns, f"{part.name}.{function.name} must say what it returns."
    marks = [ast.unparse(names.carry(part.module, each)) for each in function.decorator_list]
    returns = ast.unparse(names.carry(part.module, function.returns))
    iterates = returns.startswith("AsyncIterator[")
    if iterates:
        returns = names.use(Origin("collections.abc", "Iterator")) + returns[returns.index("[") :]
    parameters = ast.unparse(names.carry(part.module, function.args))
    name = _BLOCK.get(function.name, function.name)
    head = [*(f"@{each}" for each in marks), f"def {name}({parameters}) -> {returns}:"]
    if "overload" in marks:
        return [*head, "    ..."]
    value = f"self._twin.{function.name}"
    if "property" not in marks:
        value += f"({_passed_on(function.args)})"
    if isinstance(function, ast.AsyncFunctionDef):
        value = f"drive({value})"
    if function.name == "__aenter__":
        body = [value, "return self"]
    elif returns == "Self":
        body = [f"return wrap({value})"]
    elif returns == "None":
        body = [value]
    elif iterates:
        body = [f"return iterate({value})"]
    else:
        body = [f"return {_wrapped(value, returns, handles)}"]
    return head + indented([*_doc(function), *body])


def _passed_on(parameters: ast.arguments) -> str:
    passed = [each.arg for each in [*parameters.posonlyargs, *parameters.args][1:]]
    passed += [f"*{parameters.vararg.arg}"] if parameters.vararg else []
    passed += [f"{each.arg}={each.arg}" for each in parameters.kwonlyargs]
    passed += [f"**{parameters.kwarg.arg}"] if parameters.kwarg else []
    return ", ".join(passed)


def _wrapped(value: str, kind: str, handles: dict[str, Class]) -> str:
    return f"wrap({value})" if set(re.findall(r"\w+", kind)) & set(handles) else value


def _doc(node: Function | ast.ClassDef) -> list[str]:
    doc = re.sub(r"\b([Aa])n `async (with|for)", r"\1 `\2", ast.get_docstring(node) or "")
    return quoted(re.sub(r"`async (with|for)", r"`\1", doc))
