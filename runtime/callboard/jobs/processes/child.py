"""A worker process. It makes the calls that come down its socket, and dies when that closes."""

import importlib
import inspect
import io
import json
import os
import signal
import socket
import sys
import threading
from contextlib import redirect_stderr, redirect_stdout
from contextvars import Context
from queue import SimpleQueue
from typing import Any

import orjson
import trio

from callboard.jobs.functions import attempt
from callboard.jobs.functions.attempt import RunningJob
from callboard.jobs.functions.calls import Function
from callboard.jobs.functions.ops import AttemptEnd
from callboard.jobs.processes import errands
from callboard.kernel import forks, values
from callboard.kernel.errors import NotFoundError


class _Output(io.TextIOBase):
    def __init__(self, job: RunningJob, *, stderr: bool) -> None:
        self._job, self._stderr = job, stderr

    def write(self, text: str) -> int:
        self._job.write(text, stderr=self._stderr)
        return len(text)


def _make(errand: dict[str, Any], job: RunningJob) -> AttemptEnd:
    attempt._current.set(job)
    try:
        with (
            redirect_stdout(_Output(job, stderr=False)),
            redirect_stderr(_Output(job, stderr=True)),
        ):
            os.chdir(errand["cwd"])
            sys.path[:] = errand["path"]
            with forks.importing_for_a_job():
                module = importlib.import_module(errand["module"])
            if errand["is_main"]:
                sys.modules["__main__"] = module
            if not callable(function := errands.find(module, errand["name"])):
                raise NotFoundError(f"{module.__file__} has no function {errand['name']}.")
            args, keywords = values.load(errand["arguments"])
            value = function(*args, **keywords)
            if inspect.iscoroutine(value):
                value = trio.run(_awaited, value)
    except BaseException as error:
        return attempt.raised(job, error)
    return attempt.returned(job, value)


async def _awaited(coroutine: Any) -> Any:
    return await coroutine


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv[1]))
    channel.set_inheritable(False)
    errands, sending = SimpleQueue[dict[str, Any]](), threading.Lock()

    def listen() -> None:
        try:
            for text in channel.makefile("rb"):
                errands.put(json.loads(text))
        finally:
            os.killpg(0, signal.SIGKILL)

    def send(news: object) -> None:
        with sending:
            channel.sendall(orjson.dumps(news) + b"\n")

    def announce(job: RunningJob) -> None:
        if job is running:  # A thread that an earlier call left behind has nobody to tell.
            send({"output_bytes": job.output_bytes, "progress": job._progress})

    threading.Thread(target=listen, daemon=True).start()
    while errand := errands.get():
        terms = Function(_make, True, Context(), None, errand["max_output"])
        running: RunningJob | None
        running = job = RunningJob(
            errand["job"], errand["attempt"], (terms, ()), errand["folder"], announce
        )
        end, running = Context().run(_make, errand, job), None
        send(end)


if __name__ == "__main__":
    main()
