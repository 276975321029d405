"""Finds the paths that a job's arguments may name."""

import glob
import inspect
import os
import re
import shlex
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import MethodType, ModuleType

_LONGEST_PATH = 4096
_BREAKS = re.compile(r"""[\s'"`=,:;|&<>()]+""")


def in_command(command: str | list[str], cwd: str) -> Iterator[str]:
    """Any word of it may be a path, and so may part of one, as in `--data=../a.csv`."""
    words = [] if isinstance(command, str) else list(command)
    if isinstance(command, str):
        with suppress(ValueError):  # Its quotes do not pair up.
            words = shlex.split(command)
    text = command if isinstance(command, str) else " ".join(command)
    for word in dict.fromkeys([*words, *_BREAKS.split(os.path.expandvars(text))]):
        for path in _as_path(word, cwd):
            yield path
            if isinstance(command, str) and "*" in word:
                yield from glob.iglob(path)


def in_values(values: Iterable[object], cwd: str) -> Iterator[str | None]:
    """Every string and path, at any depth. None for each other value, so that all are counted."""
    todo, seen = list(values), dict[int, object]()
    while todo:
        value = todo.pop()
        if isinstance(value, str | os.PathLike):
            yield from _as_path(os.fsdecode(value), cwd)
        elif not isinstance(value, int | float | bytes | None) and id(value) not in seen:
            seen[id(value)] = value
            todo += _inside(value)
            yield None


def loaded_modules() -> Iterator[str]:
    """The files of the user's own modules. Any function may reach them."""
    installed = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    for name, module in sys.modules.copy().items():
        file = inspect.getattr_static(module, "__file__", None)  # A lazy module stays unloaded.
        ours = name.partition(".")[0] == "callboard"
        if isinstance(file, str) and not ours and not file.startswith(installed):
            yield file


def _inside(value: object) -> Iterable[object]:
    if isinstance(value, Mapping):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__self__]
    cls = type(value)
    if isinstance(value, type | ModuleType) or cls.__module__.startswith(("callboard.", "trio")):
        return []
    # An open file has its path as `name`.
    names = ["name"] if hasattr(cls, "fileno") else getattr(cls, "__slots__", ())
    return [*getattr(value, "__dict__", {}).values(), *(getattr(value, n, None) for n in names)]


def _as_path(word: str, cwd: str) -> Iterator[str]:
    if 0 < len(word) <= _LONGEST_PATH and "\0" not in word:
        with suppress(UnicodeError):
            os.fsencode(word)
            yield os.path.normpath(os.path.join(cwd, os.path.expanduser(word)))
