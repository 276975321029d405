"""What sets apart calls that have one signature: the function's object, and the caller's branch.

Marks are short digests of plain values. They choose among records, and never rule one out, since
a client's settings or a branch's variables may change while the call stays the same.
"""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import PurePath
from types import CoroutineType, FrameType, FunctionType, MethodType, ModuleType
from typing import Any
from weakref import WeakKeyDictionary
from zlib import crc32

from callboard.jobs.functions.calls import unwrapped
from callboard.kernel.naming import is_ours
from callboard.workflows.host.signatures import held_by
from callboard.workflows.matcher import Marks

_MOST = 12
_DEPTH = 3
_OBJECTS_KEPT = 1000
_FRAMEWORKS = ("pydantic_ai", "pydantic_graph")
"""They start a task for each call, whose variables are costly to mark. Those calls have keys."""


class FirstSight:
    """Marks things as they were when first seen, since steps change them and a replay skips those.

    So all the calls of one branch on one object have the same marks, and keep their order.
    """

    def __init__(self) -> None:
        self._objects: dict[int, tuple[object, Marks]] = {}

    @cached_property
    def _branches(self) -> WeakKeyDictionary[Any, Marks]:
        """Most workflows have only their first."""
        return WeakKeyDictionary()

    def of_function(self, function: Any) -> Marks:
        """Those of its object, or else of its closure."""
        function = unwrapped(function)
        if isinstance(function, MethodType):
            return self._once(function.__self__, _of_object)
        if not isinstance(function, FunctionType):
            return () if function is None else self._once(function, _of_object)
        if function.__closure__ or function.__defaults__:
            return self._once(function, self._of_closure)
        return ()

    def of_branch(self, coroutine: Any) -> Marks:
        if not isinstance(coroutine, CoroutineType):
            return ()
        if (known := self._branches.get(coroutine)) is None:
            known = self._branches[coroutine] = of_branch(coroutine)
        return known

    def _of_closure(self, function: FunctionType) -> Marks:
        held = held_by(function)[:_MOST]
        return tuple(mark for each in held for mark in self._once(each, _of_object))

    def _once(self, value: Any, mark: Callable[[Any], Marks]) -> Marks:
        known = self._objects.pop(id(value), None) or (value, mark(value))
        self._objects[id(value)] = known
        if len(self._objects) > _OBJECTS_KEPT:
            del self._objects[next(iter(self._objects))]
        return known[1]


def _of_object(value: object) -> Marks:
    return _marks(list(_attributes(value).items()) or [("", value)])


def of_branch(coroutine: Any) -> Marks:
    """Those of the variables of a task's own function, such as the item that it works on."""
    frames = (each for each in _frames(coroutine) if not _is_the_loops(_module_of(each)))
    if (frame := next(frames, None)) is None or is_ours(_module_of(frame)):
        return ()
    if _module_of(frame).partition(".")[0] in _FRAMEWORKS:
        return ()
    shared = frame.f_code.co_freevars
    return _marks(each for each in frame.f_locals.items() if each[0] not in shared)


def _frames(coroutine: Any) -> list[FrameType]:
    """Outermost first. One that is running does not say what it awaits, but is on the stack."""
    frames = list[FrameType]()
    if getattr(coroutine, "cr_running", False):
        frame = inspect.currentframe()
        while frame and frame is not coroutine.cr_frame:
            if frame := frame.f_back:
                frames.append(frame)
        return frames[::-1]
    while isinstance(coroutine, CoroutineType) and coroutine.cr_frame:
        frames.append(coroutine.cr_frame)
        coroutine = coroutine.cr_await
    return frames


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_the_loops(module: str) -> bool:
    """Its frames wrap the user's, and its locks and queues hold only the state of the moment."""
    return module.partition(".")[0] in ("anyio", "asyncio", "trio")


def _arguments(frame: FrameType) -> list[object]:
    named, rest, keywords, values = inspect.getargvalues(frame)
    return [values.get(name) for name in (*named, rest, keywords) if name]


def _marks(named: Iterable[tuple[str, object]]) -> Marks:
    texts = (f"{name}={text}" for name, each in named if (text := _text(each, _DEPTH)))
    return tuple(f"{crc32(text.encode(errors='replace')):x}" for text in islice(texts, _MOST))


def _text(value: Any, depth: int) -> str:
    if isinstance(value, str | bytes):
        return repr(value[:200])
    if isinstance(value, int):
        return hex(value)
    if isinstance(value, float | PurePath):
        return str(value)
    if not depth:
        return ""
    parts: Iterable[object]
    if type(value) in (list, tuple):
        parts = value[:_MOST]
    elif isinstance(value, CoroutineType):  # As in `limited(flow.step(charge, item))`.
        parts = _arguments(value.cr_frame) if value.cr_frame else ()
    else:
        parts = list(islice((value if type(value) is dict else _attributes(value)).values(), _MOST))
    return ",".join(filter(None, (_text(each, depth - 1) for each in islice(parts, _MOST))))


def _attributes(value: Any) -> dict[str, object]:
    """It reads what the object holds, and runs none of its properties."""
    cls = type(value)
    module = str(cls.__module__)
    if isinstance(value, type | ModuleType) or is_ours(module) or _is_the_loops(module):
        return {}
    found: dict[str, object] = {}
    for name in ("__dict__", *getattr(cls, "__slots__", ())):
        with suppress(AttributeError):
            held = object.__getattribute__(value, name)
            found |= held if name == "__dict__" else {name: held}
    return found
