"""What a keyed job rests on besides its arguments and files, as digests that can be compared.

A fact's label names it in a refusal. Its value is only ever a digest.

A function's plain constants are the numbers, strings, paths, dates, enums and tuples of those in
its closure, its defaults or the globals that it reads. Variables that it assigns do not count.
"""

import dis
import hashlib
import inspect
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import lru_cache, partial
from pathlib import PurePath
from types import CodeType, FunctionType
from typing import Any

from callboard.jobs.resuming.variables import per_start
from callboard.kernel import api_keys

Facts = dict[str, str]

MOST_FUNCTIONS = 200
_DEEPEST = 20
_PLAIN_MODULES = ("builtins", "datetime", "decimal", "fractions", "uuid")
_PLAIN_NAMES = re.compile(
    "NoneType|bool|int|float|complex|str|bytes|range|ellipsis|date|datetime|time|timedelta|"
    "Decimal|Fraction|UUID"
)


def digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=6).hexdigest()


def shown(text: str) -> str:
    """Fit for a terminal and for the journal."""
    return text[:200] if text.isprintable() else ascii(text[:200])


def differences(then: Facts, now: Facts) -> list[str]:
    return sorted(label for label in {*then, *now} if then.get(label) != now.get(label))


def of_environment(environment: Mapping[str, str | None]) -> Facts:
    return {
        f"the variable {shown(name)}": digest(_search_path(value) if name == "PATH" else value)
        for name, value in environment.items()
        if value is not None and not per_start().fullmatch(name) and not _is_secret(name, value)
    }


def _is_secret(name: str, value: object) -> bool:
    return (
        isinstance(value, str) and api_keys.is_secret_name(name) and bool(api_keys.among([value]))
    )


def _search_path(value: str) -> str:
    """Nested shells repeat entries, and version switchers give each shell a link of its own."""
    folders = (os.path.realpath(each) if os.path.isabs(each) else each for each in value.split(":"))
    return ":".join(dict.fromkeys(folders))


def of_function(function: object) -> Facts:
    """Its code and plain constants, and those of the functions that it reaches in its module."""
    texts: dict[str, list[str]] = {}
    reached, assigned = _reach(function), set[str]()
    for each in reached:
        text, _, stores = _read(each.__code__)
        texts.setdefault(f"the code of {shown(each.__name__)}", []).append(text)
        assigned |= stores
    for each in reached:
        for name, value in _surroundings(each):
            # What the functions assign is their state, and no constant.
            if name not in assigned and not _is_secret(name, value) and (plain := _plain(value)):
                texts.setdefault(f"the value of {shown(name)}", []).append(plain)
    return {label: digest("\0".join(each)) for label, each in texts.items()}


def _reach(start: object) -> list[FunctionType]:
    found = dict.fromkeys(_functions_in(start))
    todo = list(found)
    for function in todo:
        enclosed = function.__code__.co_freevars
        for name, value in _surroundings(function):
            if not (inspect.isroutine(value) or isinstance(value, partial | type)):
                continue
            for other in _functions_in(value):
                near = name in enclosed or other.__globals__ is function.__globals__
                if near and other not in found and len(found) < MOST_FUNCTIONS:
                    found[other] = None
                    todo.append(other)
    return todo


def _functions_in(value: object) -> Iterator[FunctionType]:
    """Those that a call of `value` may run first."""
    while isinstance(value, partial):
        value = value.func
    if inspect.ismethod(value):
        value = value.__func__
    if inspect.isfunction(value):
        candidates = [value, inspect.unwrap(value)]
    else:
        wrapped = inspect.getattr_static(value, "__wrapped__", None)
        candidates = [wrapped, *vars(value if isinstance(value, type) else type(value)).values()]
    for each in candidates:
        if inspect.isfunction(each) and not (each.__module__ or "").startswith("callboard."):
            yield each


def _surroundings(function: FunctionType) -> Iterator[tuple[str, Any]]:
    """Its defaults, what it closes over, and the globals that it reads."""
    code = function.__code__
    parameters = reversed(code.co_varnames[: code.co_argcount])
    yield from zip(parameters, reversed(function.__defaults__ or ()), strict=False)
    yield from (function.__kwdefaults__ or {}).items()
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # It is not yet assigned.
            yield name, cell.cell_contents
    for name in _read(code)[1]:
        # `__file__` depends on how the script was named.
        if name in function.__globals__ and not name.startswith("__"):
            yield name, function.__globals__[name]


@lru_cache(maxsize=1024)
def _read(code: CodeType) -> tuple[str, tuple[str, ...], frozenset[str]]:
    """A digest that leaves out line numbers, the globals read, and the outer names assigned."""
    parts = [code.co_code.hex(), repr((code.co_names, code.co_varnames, code.co_freevars))]
    loads, stores = set[str](), set[str]()
    for step in dis.get_instructions(code):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            loads.add(step.argval)
        elif step.opname in ("STORE_GLOBAL", "STORE_DEREF"):
            stores.add(step.argval)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            text, inner_loads, inner_stores = _read(constant)
            loads.update(inner_loads)
            stores.update(inner_stores)
            parts.append(text)
        else:
            parts.append(_plain(constant) or repr(constant))
    outer = frozenset(stores.difference(code.co_cellvars))
    return digest("\0".join(parts)), tuple(sorted(loads)), outer


def _plain(value: object, depth: int = 0) -> str | None:
    """The text of a value that cannot change in place. None for any other."""
    cls = type(value)
    if cls is int:
        return f"{value:#x}"  # `repr` refuses a very long one.
    if cls.__module__ in _PLAIN_MODULES and _PLAIN_NAMES.fullmatch(cls.__name__):
        return repr(value)
    if isinstance(value, PurePath):
        return repr(value)
    if isinstance(value, Enum):
        return f"{cls.__name__}.{value.name}={_plain(value.value, depth + 1)}"
    if isinstance(value, re.Pattern):
        return repr((value.pattern, value.flags))
    if isinstance(value, tuple | frozenset) and depth < _DEEPEST:
        items = [_plain(item, depth + 1) or "?" for item in value]
        return f"{cls.__name__}({','.join(items if isinstance(value, tuple) else sorted(items))})"
    return None
