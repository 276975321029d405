"""A call as text, which another process can make: a function's name, and encoded arguments."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path
from typing import Any

from callboard.kernel import values
from callboard.kernel.errors import InvalidInputError


@dataclass(frozen=True, slots=True)
class Address:
    module: str
    name: str
    is_main: bool = False
    """Its caller runs the module as a script, and knows its classes as those of `__main__`."""

    def __str__(self) -> str:
        return f"{self.module}:{self.name}"


def pack(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> tuple[Address, list[str]]:
    bound, keywords = list[Any](), dict[str, Any]()
    while isinstance(function, partial):
        bound, keywords = [*function.args, *bound], function.keywords | keywords
        function = function.func
    return _address_of(function), [values.dump([[*bound, *args], keywords]) for args in calls]


def find(module: object, name: str) -> Any:
    return reduce(lambda found, part: getattr(found, part, None), name.split("."), module)


def _address_of(function: Any) -> Address:
    home, name = getattr(function, "__module__", None), getattr(function, "__qualname__", "")
    module = sys.modules.get(home or "")
    if home is None or find(module, name) != function:
        what = name if inspect.isroutine(function) else f"A {type(function).__name__}"
        raise InvalidInputError(
            f"{what} cannot be imported by another process. Use a `def` at the top of a module, "
            "not a lambda, an inner function or an object's method. functools.partial works."
        )
    if home != "__main__":
        return Address(home, name)
    spec, file = getattr(module, "__spec__", None), getattr(module, "__file__", "")
    if spec is None and not file.endswith(".py"):
        raise InvalidInputError(f"{name} is not in a .py file, so no other process can import it.")
    return Address(spec.name if spec else Path(file).stem, name, is_main=True)
