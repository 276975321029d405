"""One attempt of a function, as that function sees it and as it ends."""

import math
import threading
import traceback
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ClassVar, Literal

from callboard.jobs.events import Failure, Progress
from callboard.jobs.functions.calls import Call
from callboard.jobs.functions.reports import AttemptEnd
from callboard.keeper.spool import Spool
from callboard.kernel import api_keys, secrets, values
from callboard.kernel.errors import CallboardError, InvalidInputError

_PROGRESS_CHARS = 500
_MESSAGE_CHARS = 8000
_TRACEBACK_CHARS = 32_000
_FRAMES_KEPT = 1000
_OURS = (__package__, "callboard.jobs.processes", "callboard.workflows.host")
_first_write = threading.Lock()


class RunningJob:
    """What `current_job()` gives a function. Any thread may call its methods, and none blocks."""

    __slots__ = (
        "_announce",
        "_call",
        "_folder",
        "_lock",
        "_progress",
        "_spool",
        "_stopped_by",
        "attempt",
        "id",
        "output_bytes",
    )

    def __init__(
        self,
        id: str,
        attempt: int,
        call: Call,
        folder: str,
        announce: Callable[["RunningJob"], None],
    ) -> None:
        self.id = id
        self.attempt = attempt
        self.output_bytes = 0
        self._call = call
        self._folder = folder
        self._announce = announce
        self._stopped_by: Literal["cancelled", "timed_out"] | None = None
        self._progress: Progress | None = None
        self._spool: Spool | None = None

    @property
    def cancelled(self) -> bool:
        """Whether the job is cancelled or has timed out. A thread must look; a task is told."""
        return self._stopped_by is not None

    def write(self, data: str | bytes, *, stderr: bool = False) -> None:
        """Add to the job's output. No newline is added."""
        if not isinstance(data, str | bytes | bytearray):
            raise InvalidInputError(f"Output is str or bytes, not {type(data).__name__}.")
        self._keep(data.encode(errors="replace") if isinstance(data, str) else data, stderr=stderr)

    def _keep(self, data: bytes, *, stderr: bool) -> None:
        secrets.had_so_far()  # The function may unset one before the next report.
        with _first_write:
            if self._spool is None:
                base = f"{self._folder}/{self.id}.{self.attempt}"
                self._lock, self._spool = threading.Lock(), Spool(base, self._call[0].max_output)
        with self._lock:
            self._spool.write(data, stderr=stderr)
            self.output_bytes = self._spool.size
        self._announce(self)

    def _flush(self) -> None:
        """A last try for output that the disk has refused."""
        if self._spool:
            with self._lock:
                self._spool.flush()

    def progress(
        self, done: float | None = None, total: float | None = None, message: str | None = None
    ) -> None:
        """Say how far the job has come. The latest report is saved, up to ten times a second."""
        done, total = (None if each is None else float(each) for each in (done, total))
        if not all(each is None or math.isfinite(each) for each in (done, total)):
            raise InvalidInputError(f"Progress takes finite numbers, not {done} of {total}.")
        self._progress = Progress(
            done, total, None if message is None else _storable(str(message), _PROGRESS_CHARS)
        )
        self._announce(self)


_current: ContextVar[RunningJob] = ContextVar("callboard.current_job")


def current_job() -> RunningJob:
    """The function job that is running this code."""
    if job := _current.get(None):
        return job
    raise CallboardError("current_job() works only in a function started by spawn() or map().")


def current_job_id() -> str | None:
    job = _current.get(None)
    return job.id if job else None


def returned(job: RunningJob, value: object) -> AttemptEnd:
    try:
        if api_keys.is_in(result := values.dump(value)):
            raise InvalidInputError("The result holds a provider's key, which is never saved.")
        return ended(job, "succeeded", result=result)
    except InvalidInputError as error:
        return ended(job, "failed", error=Failure("UnstorableResult", str(error)))
    except Exception as error:  # From a property or a serializer of the user's.
        return raised(job, error)


class _Stack(traceback.StackSummary):
    """Remembers the text of frames. Each is parsed to place its carets, and a map fails alike."""

    _texts: ClassVar[dict[tuple[object, ...], str]] = {}

    def format_frame_summary(self, frame_summary: traceback.FrameSummary, **how: Any) -> str:
        frame = frame_summary
        place = (*frame, frame.end_lineno, frame.colno, frame.end_colno)
        if (text := self._texts.get(place)) is None:
            if len(self._texts) >= _FRAMES_KEPT:
                self._texts.clear()
            text = self._texts[place] = super().format_frame_summary(frame, **how)
        return text


def raised(job: RunningJob, error: BaseException) -> AttemptEnd:
    return ended(job, "failed", error=failure_of(error))


def failure_of(error: BaseException) -> Failure:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_globals.get("__package__") in _OURS:
        frames = frames.tb_next
    report = traceback.TracebackException(type(error), error, frames)
    report.stack = _Stack(report.stack)
    text = _storable("".join(report.format()), _TRACEBACK_CHARS)
    return Failure(type(error).__name__, _storable(str(report), _MESSAGE_CHARS), text)


def ended(
    job: RunningJob,
    status: Literal["succeeded", "failed", "timed_out", "cancelled"],
    *,
    result: str | None = None,
    error: Failure | None = None,
) -> AttemptEnd:
    job._flush()
    return AttemptEnd(job.id, job.attempt, status, result, error, job.output_bytes, job._progress)


def _storable(text: str, limit: int) -> str:
    text = secrets.blank(api_keys.redact(text))  # First, so that the cut cannot split a key.
    if len(text) > limit:
        text = f"{text[: limit // 2]}\n[...]\n{text[-limit // 2 :]}"
    return text.encode(errors="backslashreplace").decode()
