"""The span of one attempt. Import this only when `tracing.is_on()`."""

from opentelemetry.trace import Span, SpanKind

from callboard.jobs.functions.attempt import RunningJob
from callboard.jobs.functions.calls import Function
from callboard.jobs.functions.reports import AttemptEnd
from callboard.jobs.traces.ops import PastAttempt, span_name
from callboard.kernel import spans


def begin_function(job: RunningJob, function: Function) -> Span:
    """It is the current span of the calling task, and so of the function."""
    attributes = _identity(job.id, job.attempt, function.session)
    name = span_name(function.name)
    span = spans.begin(name, attributes, under=function.trace, kind=SpanKind.CONSUMER)
    spans.make_current(span)
    return span


def end_function(span: Span, end: AttemptEnd) -> None:
    _end(span, end.status, end.error.type if end.error else None, None)


def export(past: PastAttempt) -> None:
    attributes = {
        **_identity(past.job, past.attempt, past.session),
        "callboard.queue": past.queue,
        "process.exit.code": past.exit_code,
    }
    span = spans.begin(
        past.name, attributes, under=past.trace, at=past.started_at, kind=SpanKind.CONSUMER
    )
    _end(span, past.status, past.error_type, past.ended_at)


def _identity(job: str, attempt: int, session: str) -> spans.Attributes:
    return {"callboard.job.id": job, "callboard.job.attempt": attempt, "callboard.session": session}


def _end(span: Span, status: str, error_type: str | None, at: float | None) -> None:
    spans.describe(span, {"callboard.job.status": status})
    spans.end(span, None if status in ("succeeded", "cancelled") else error_type or status, at=at)
