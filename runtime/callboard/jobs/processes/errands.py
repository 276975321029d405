"""A call as text, which another process can make: a function's name, and encoded arguments."""

import inspect
import os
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
    on_asyncio: bool = False
    """Its caller uses asyncio, and so does the function if it is an `async def`."""

    def __str__(self) -> str:
        return f"{self.module}:{self.name}"


def pack(function: Callable[..., Any], calls: list[tuple[Any, ...]]) -> tuple[Address, list[str]]:
    bound, keywords = list[Any](), dict[str, Any]()
    while isinstance(function, partial):
        bound, keywords = [*function.args, *bound], function.keywords | keywords
        function = function.func
    return _address_of(function), [values.dump([[*bound, *args], keywords]) for args in calls]


def main_program() -> str | None:
    """How another process finds our `__main__`: by a module's name, or by a script's path."""
    main = sys.modules["__main__"]
    spec, file = getattr(main, "__spec__", None), getattr(main, "__file__", "")
    if spec and spec.name != "__main__":
        return str(spec.name)
    return os.path.abspath(file) if os.path.isfile(file) else None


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
    if (main := main_program()) is None:
        raise InvalidInputError(f"{name} is not in a file, so no other process can import it.")
    return Address(Path(main).stem if os.path.isabs(main) else main, name, is_main=True)
