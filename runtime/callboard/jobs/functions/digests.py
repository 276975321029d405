"""The digest by which a key tells whether two calls are the same.

Digests are stored, so the text that is hashed for a value must never change.
"""

import copyreg
import hashlib
import inspect
import io
import os
import sys
from collections import OrderedDict
from collections.abc import Callable, MappingView, Set
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from pathlib import PurePath
from types import MappingProxyType, MethodWrapperType
from typing import Any

import attrs
from attrs import frozen
from pydantic import BaseModel

from callboard.jobs.functions import format_1
from callboard.jobs.functions.calls import name_of
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.naming import is_ours, lasting_name
from callboard.kernel.slices import Sliced
from callboard.kernel.text import encodable
from callboard.kernel.values import field_defaults

_MAX_DEPTH = 50
_LONG = 256
_SIMPLE = (list, tuple, set, frozenset)
_CONSTANTS = (str, bytes, int, float, tuple, frozenset)
_CONCURRENCY = {"_asyncio", "_thread", "anyio", "asyncio", "threading", "trio"}
_SIGNALLING = {
    "Barrier",
    "BoundedSemaphore",
    "CancelScope",
    "CapacityLimiter",
    "Condition",
    "Event",
    "lock",
    "Lock",
    "Nursery",
    "RLock",
    "Semaphore",
    "StrictFIFOLock",
}
"""These say when work may go on, and carry no data."""
_ADDRESS = ("id", "name", "_as", "_url", "_twin")
"""What our own handles and models point at. The rest of them is the way there."""
_BUILT_IN_C = 1 << 8  # Py_TPFLAGS_IMMUTABLETYPE


@frozen
class Digests:
    each: list[str]
    former: list[str] | None
    """What format 1 stored for the same calls, where that differs."""
    names_main: bool
    """They name something in `__main__`, which is another module in each script."""


def of_calls(function: Callable[..., Any], arguments: list[tuple[Any, ...]]) -> Sliced[Digests]:
    """Equal in any process for the same function, by name, and equal arguments.

    The function's code and closure are left out, so that a script can be mended and resumed.
    """

    def digest(describer: _Describer) -> Sliced[list[str]]:
        prefix, hashes = describer.describe(describer.identity(function)), []
        for args in arguments:
            hashes.append(_hash(prefix + describer.describe(args)))
            yield
        return hashes

    each = yield from digest(describer := _Describer(exact=True))
    former = (yield from digest(_Describer(exact=False))) if describer.marked else None
    return Digests(each, former, describer.names_main)


def fingerprint(value: object) -> str:
    """Equal in any process for equal values."""
    return _hash(_Describer(exact=True).describe(value))


def main_script() -> str:
    return _script_at(getattr(sys.modules["__main__"], "__file__", None))


@lru_cache(maxsize=1)
def _script_at(file: str | None) -> str:
    return encodable(os.path.realpath(file)) if file else "(no file)"


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=12).hexdigest()


class _Describer:
    """Long texts are hashed and remembered, so a part that is shared is described only once.

    Unless `exact`, it writes what format 1 wrote. An exact text has a mark wherever format 1
    could have meant several values, so it never equals what that wrote for another value.
    """

    def __init__(self, *, exact: bool) -> None:
        self._exact = exact
        self.marked = self.names_main = False
        self._mutable: list[object] = []
        """Those met so far, but for the insides of long parts, whose texts stand alone."""
        # Each entry holds its value, so that no other takes its id.
        self._known: dict[int, tuple[object, str]] = {}
        self._earlier: dict[int, tuple[object, str]] = {}
        self._cyclic = False

    def identity(self, function: Any) -> Any:
        if isinstance(function, partial):
            return [self.identity(function.func), function.args, function.keywords]
        return self._name(function) if inspect.isfunction(function) else function

    def _name(self, named: Any) -> str:
        if not is_ours(getattr(named, "__module__", None)):
            return name_of(named)
        if not self._exact:
            return format_1.name_of(named)
        return self._mark(f"callboard:{lasting_name(named)}")

    def _module(self, cls: type) -> str:
        if not is_ours(cls.__module__):
            return cls.__module__
        return self._mark("callboard") if self._exact else format_1.module_of(cls)

    def describe(self, value: object) -> str:
        # The text of a part of a cycle depends on the way in, so it is no use to the next call.
        self._earlier, self._known, self._cyclic = {} if self._cyclic else self._known, {}, False
        return self._text(value, ()) + self._repeats(0)

    def _text(self, value: Any, path: tuple[int, ...]) -> str:
        cls = type(value)
        if cls is str:
            self.names_main = self.names_main or value.startswith("__main__")
            return repr(value)
        if value is None or cls in (bytes, float, bool):
            return repr(value)
        if cls is int:
            return hex(value)
        if (key := id(value)) in path:
            self._cyclic = True
            return f"^{len(path) - path.index(key)}"
        if cls is not tuple and _is_mutable(value):
            self._mutable.append(value)
        if known := self._known.get(key) or self._earlier.get(key):
            self._known[key] = known
            return known[1]
        if len(path) > _MAX_DEPTH:
            raise InvalidInputError(f"A keyed job's arguments nest at most {_MAX_DEPTH} deep.")
        path = (*path, key)
        inside = len(self._mutable)
        items = value if cls in _SIMPLE else value.items() if cls is dict else self._parts(value)
        parts = [self._text(item, path) for item in items]
        if cls in (set, frozenset):  # Their order differs from process to process.
            parts.sort()
            del self._mutable[inside:]
        elif not self._exact:
            parts = sorted(parts) if cls is dict else parts
        elif cls is dict and len(parts) > 1:
            parts.append(self._mark("in order"))
        elif cls not in _SIMPLE and (details := _details(value)) is not None:
            parts.append(self._mark(self._text(details, path)))
        name = lasting_name(cls) if is_ours(cls.__module__) else cls.__qualname__
        text = f"{name}({','.join(parts)})"
        if len(text) > _LONG:
            text = f"#{_hash(text + self._repeats(inside))}"
            self._known[key] = (value, text)
        return text

    def _repeats(self, start: int) -> str:
        """Which of those met since `start` are one object, as the rows of `[[0]] * 3` are."""
        if not self._mutable:
            return ""
        met, self._mutable[start:] = self._mutable[start:], []
        if not self._exact or len(met) < 2:
            return ""
        first: dict[int, int] = {}
        return self._mark(str([first.setdefault(id(each), n) for n, each in enumerate(met)]))

    def _mark(self, text: str) -> str:
        self.marked = True
        return f"!{text}"

    def _parts(self, value: Any) -> list[Any]:
        cls = type(value)
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if inspect.isroutine(value) or isinstance(value, MethodWrapperType):
            return [self._name(value), *_bound_into(value)]
        if inspect.isclass(value):
            return [self._name(value)]
        if inspect.ismodule(value):
            return [value.__name__]
        if inspect.iscode(value):
            return [value.co_code, value.co_consts, value.co_names]
        if inspect.isgenerator(value) or inspect.isasyncgen(value) or inspect.iscoroutine(value):
            raise InvalidInputError(
                f"A key cannot tell one {cls.__name__} from another. Pass a list of its items, or "
                "the function that makes it."
            )
        if isinstance(value, os.PathLike):
            return [os.fspath(value)]
        if isinstance(value, io.IOBase) and isinstance(getattr(value, "name", None), str | bytes):
            return [value.name]  # type: ignore[attr-defined]
        package = cls.__module__.partition(".")[0]
        if package in _CONCURRENCY and cls.__name__.removesuffix("Adapter") in _SIGNALLING:
            return []
        if package in _CONCURRENCY:
            raise _incomparable(cls)
        if package == "callboard" and not (
            _is_record(cls) or isinstance(value, BaseModel | Exception)
        ):
            return [getattr(value, name, None) for name in _ADDRESS]
        state = _state(value)
        if is_ours(cls.__module__) and (_is_record(cls) or isinstance(value, BaseModel)):
            state = [self._without_defaults(cls, *state)]
        return [self._module(cls), *state]

    def _without_defaults(self, ours: type, fields: dict[str, Any]) -> dict[str, Any]:
        """So that a stored digest still matches once one of our classes has gained a field."""
        defaults = _defaults(ours)
        for name in () if self._exact else format_1.optional_fields_of(ours):
            defaults.pop(name, None)
        return {
            name: each
            for name, each in fields.items()
            if not (
                name in defaults and type(each) is type(defaults[name]) and each == defaults[name]
            )
        }


def _defaults(cls: Any) -> dict[str, Any]:
    if issubclass(cls, BaseModel):
        optional = (each for each in cls.model_fields.items() if not each[1].is_required())
        return {name: field.get_default(call_default_factory=True) for name, field in optional}
    return {name: make() for name, make in (field_defaults(cls) or {}).items() if make}


def _is_mutable(value: object) -> bool:
    by: object = type(value).__hash__
    return by in (None, object.__hash__) and not callable(value)


def _details(value: Any) -> list[Any] | None:
    """What tells it from values that have the same `_parts`. None if there are no such values."""
    if inspect.isfunction(value):
        # A wrapper takes the name of what it wraps, which is not what that name finds.
        wraps = "<" in value.__code__.co_qualname and "<" not in value.__qualname__
        return _enclosed(value) if wraps and not _is_found_by_name(value) else []
    if inspect.isclass(value) and "<" in value.__qualname__:
        public = ((name, each) for name, each in vars(value).items() if name[0] != "_")
        return [(name, each) for name, each in public if isinstance(each, _CONSTANTS)]
    if isinstance(value, BaseModel):
        return [value.model_fields_set]
    if isinstance(value, os.PathLike) and not isinstance(value, PurePath):
        return list(getattr(value, "__dict__", {}).items())
    if isinstance(value, io.IOBase) and hasattr(value, "name"):
        with suppress(OSError, ValueError):  # It is closed, or is a pipe.
            return [getattr(value, "encoding", None), value.tell()] if value.readable() else []
        return []
    return None


def _is_found_by_name(function: Any) -> bool:
    found = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found is function


def _bound_into(function: Any) -> list[Any]:
    """What tells a function from others of its name."""
    if not inspect.isfunction(function):
        owner = getattr(function, "__self__", None)
        module = sys.modules.get(type(owner).__module__)
        is_global = getattr(module, getattr(function, "__name__", ""), None) is function
        return [] if is_global else [owner]  # Such as `random.choice`.
    if "<" not in function.__qualname__:
        return []
    return _enclosed(function)


def _enclosed(function: Any) -> list[Any]:
    parts: list[Any] = [function.__defaults__, function.__kwdefaults__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # It is not yet assigned.
            parts.append(cell.cell_contents)
    return [*parts, function.__code__] if function.__name__ == "<lambda>" else parts


def _state(value: Any) -> list[Any]:
    cls = type(value)
    if isinstance(value, memoryview):
        return [value.format, value.shape, value.tobytes()]
    if isinstance(value, MappingView):
        return [list(value)]  # type: ignore[call-overload]
    if isinstance(value, dict | MappingProxyType):
        items = list(value.items()) if isinstance(value, OrderedDict) else dict(value.items())
        return [items, getattr(value, "default_factory", None), _attributes(value)]
    if isinstance(value, _SIMPLE):
        return [set(value) if isinstance(value, Set) else list(value), _attributes(value)]
    if isinstance(value, BaseModel):
        return [_attributes(value) | {"__pydantic_fields_set__": None}]
    if _is_record(cls):
        return [_attributes(value)]
    try:
        reducer = copyreg.dispatch_table.get(cls)
        recipe: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except Exception:  # A class refuses pickle with whatever error it likes.
        in_c = any(base.__flags__ & _BUILT_IN_C for base in cls.__mro__[:-1])
        if in_c or any("__new__" in vars(base) for base in cls.__mro__[:-1]):
            raise _incomparable(cls) from None  # Its attributes may not be all that it holds.
        return [_attributes(value)]
    if isinstance(recipe, str):
        return [recipe]
    return [list(part) if hasattr(part, "__next__") else part for part in recipe]


def _is_record(cls: type) -> bool:
    return attrs.has(cls) or hasattr(cls, "__dataclass_fields__")


def _incomparable(cls: type) -> InvalidInputError:
    return InvalidInputError(
        f"A keyed job's arguments hold a {cls.__module__}.{cls.__qualname__}, and a key cannot "
        "tell one from another. Pass what it is made from, such as an address, or let the function "
        "reach it through its closure or a global."
    )


def _attributes(value: object) -> dict[str, Any]:
    """Those in its `__dict__` and its slots, but for caches."""
    cls, found = type(value), dict(getattr(value, "__dict__", {}))
    for base in cls.__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            if inspect.ismemberdescriptor(slot):
                with suppress(AttributeError):
                    found[name] = slot.__get__(value)
    return {
        name: each
        for name, each in found.items()
        if name != "_attrs_cached_hash"
        and not isinstance(getattr(cls, name, None), cached_property)
    }
