"""Callboard's own classes and functions, named in a store so that moving one changes nothing.

A user's class is known by its module and its name. One of ours is known by its name alone, and
the module that is stored beside it only helps to choose between namesakes.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

_PACKAGE = Path(__file__).parents[1]


def is_ours(module: object) -> bool:
    return isinstance(module, str) and module.startswith("callboard.")


def formerly(name: str) -> Callable[[T], T]:
    """Mark a renamed class or function, which stored values and keys go on knowing as `name`."""

    def mark(renamed: Any) -> Any:
        renamed.__formerly__ = name
        return renamed

    return mark


def lasting_name(ours: Any) -> str:
    name: str = getattr(ours, "__dict__", {}).get("__formerly__", ours.__name__)
    return name


@lru_cache(maxsize=512)
def classes_named(name: str, module: str) -> list[type]:
    """Ours that have or had that name, with those nearest to `module` first."""
    words = set(module.split("."))
    return sorted(_namesakes(name), key=lambda cls: -len(words & {*cls.__module__.split(".")}))


def _namesakes(name: str) -> Iterator[type]:
    """It searches the text, because importing every module to look would take seconds."""
    defines = re.compile(rf'\n(?:class {re.escape(name)}\b|@formerly\("{re.escape(name)}"\))')
    for path in sorted(_PACKAGE.rglob("*.py")):
        if defines.search(path.read_text(encoding="utf-8")):
            parts = path.relative_to(_PACKAGE.parent).with_suffix("").parts
            module = ".".join(parts).removesuffix(".__init__")
            with suppress(ImportError):  # It needs an extra that is not installed.
                for each in list(vars(import_module(module)).values()):
                    is_defined_here = isinstance(each, type) and each.__module__ == module
                    if is_defined_here and name in (each.__name__, lasting_name(each)):
                        yield each
