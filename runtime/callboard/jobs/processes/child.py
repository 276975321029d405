"""A worker process. It makes the calls that come down its socket, and prints to two pipes."""

import importlib
import inspect
import json
import os
import socket
import sys
import threading
from contextlib import suppress
from contextvars import Context
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import orjson

from callboard.jobs.functions import attempt
from callboard.jobs.functions.attempt import RunningJob
from callboard.jobs.functions.calls import Function
from callboard.jobs.functions.reports import AttemptEnd
from callboard.jobs.processes import errands, guard
from callboard.kernel import forks, values
from callboard.kernel.api_keys import raw_environment
from callboard.kernel.errors import NotFoundError


class _Job(RunningJob):
    __slots__ = ()

    def _keep(self, data: bytes, *, stderr: bool) -> None:
        _flush()
        with open(2 if stderr else 1, "wb", closefd=False) as stream:
            stream.write(data)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(ValueError, OSError, AttributeError):  # A function may close or replace it.
            stream.flush()


@cache
def _import_main(main: str) -> ModuleType:
    """`main` is a module's name or a script's path. Under another name, its guard stays shut."""
    if os.path.isabs(main):
        module = sys.modules["__worker__"] = ModuleType("__worker__")
        module.__file__ = main
        exec(compile(Path(main).read_bytes(), main, "exec"), vars(module))
    else:
        module = importlib.import_module(main)
    sys.modules["__main__"] = module
    return module


def _make(errand: dict[str, Any], job: RunningJob) -> AttemptEnd:
    attempt._current.set(job)
    try:
        if errand["timed"]:  # Any function may return a coroutine. Its loop is no part of its time.
            importlib.import_module("asyncio" if errand["on_asyncio"] else "trio")
        os.chdir(errand["cwd"])
        sys.path[:], sys.argv[:], main = errand["path"], errand["argv"], errand["main"]
        with forks.importing_for_a_job():
            if main and (errand["is_main"] or '"__main__:' in errand["arguments"]):
                _import_main(main)
            module = importlib.import_module("__main__" if errand["is_main"] else errand["module"])
            if not callable(function := errands.find(module, errand["name"])):
                raise NotFoundError(
                    f"{errand['module']} has no function {errand['name']} when it is imported. "
                    "Define it at the top of the module, outside the main guard."
                )
            args, keywords = values.load(errand["arguments"])
        if errand["timed"]:
            job._announce(job)
        value = function(*args, **keywords)
        if inspect.iscoroutine(value) and errand["on_asyncio"]:
            import asyncio

            value = asyncio.run(value)
        elif inspect.iscoroutine(value):
            import trio

            value = trio.run(_awaited, value)
    except BaseException as error:
        return attempt.raised(job, error)
    return attempt.returned(job, value)


async def _awaited(coroutine: Any) -> Any:
    return await coroutine


def _serve(channel: socket.socket) -> None:
    sending, environment, pid = threading.RLock(), raw_environment().copy(), os.getpid()
    running: RunningJob | None = None

    def send(news: object) -> None:
        with sending:
            channel.sendall(orjson.dumps(news) + b"\n")

    def announce(job: RunningJob) -> None:
        with sending:
            # A fork, or a thread that an earlier call left behind, has nobody to tell.
            if job is running and os.getpid() == pid:
                send({"progress": job._progress})

    terms = Function(_make, True, Context(), None, 0)
    for text in channel.makefile("rb"):
        errand = json.loads(text)
        # Streams of its own, which it may close. Those of earlier calls lead to the same pipes.
        sys.stdout, sys.stderr = map(_text_stream, (1, 2))
        running = _Job(errand["job"], errand["attempt"], (terms, ()), "", announce)
        end, running = Context().run(_make, errand, running), None
        _flush()
        send(end)
        if raw_environment() != environment:
            os.environb.clear()
            os.environb.update(environment)


def _text_stream(descriptor: int) -> Any:
    return open(descriptor, "w", 1, "utf-8", "replace", closefd=False)


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv[1]))
    channel.set_inheritable(False)
    with forks.private(channel.fileno()):  # A fork that kept it open would hide our death.
        guard.post(int(sys.argv[2]))
        _serve(channel)


if __name__ == "__main__":
    main()
