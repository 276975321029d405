"""Spans, through the OpenTelemetry API. Import this only when `tracing.is_on()`.

A span never gets an error's message or traceback, since those can quote arguments and secrets.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from opentelemetry import context, trace
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

Attributes = Mapping[str, str | bool | int | float | list[str] | None]
"""Those that are None are left out."""

_MOST_STATE_CHARS = 512
_W3C = TraceContextTextMapPropagator()
_tracer = trace.get_tracer("callboard")


def current_context() -> str:
    """That of the current span. Empty if there is none."""
    span = trace.get_current_span()
    return _as_text(span) if span.get_span_context().is_valid else ""


def mark(name: str, *, as_root: bool = False) -> str:
    """Make a span of no length, and return its context. No crash can leave it unfinished."""
    span = _tracer.start_span(name, context.Context() if as_root else None, SpanKind.PRODUCER)
    span.end()
    return _as_text(span)


def _as_text(span: Span) -> str:
    headers: dict[str, str] = {}
    _W3C.inject(headers, trace.set_span_in_context(span))
    state = headers.get("tracestate", "")
    return f"{headers.get('traceparent', '')} {state * (len(state) <= _MOST_STATE_CHARS)}".strip()


def _from_text(stored: str) -> context.Context:
    """The present context, with the stored span as its current one."""
    parent, _, state = stored.partition(" ")
    headers = {"traceparent": parent} | ({"tracestate": state} if state else {})
    return _W3C.extract(headers, context.get_current())


def begin(
    name: str,
    attributes: Attributes,
    *,
    under: str | None = None,
    at: float | None = None,
    kind: SpanKind = SpanKind.INTERNAL,
) -> Span:
    """`under` is a stored context. By default the parent is the current span, and `at` is now."""
    parent = _from_text(under) if under else None
    return _tracer.start_span(name, parent, kind, _given(attributes), start_time=_nanoseconds(at))


def describe(span: Span, attributes: Attributes) -> None:
    span.set_attributes(_given(attributes))


def fail(span: Span, error_type: str) -> None:
    span.set_attribute("error.type", error_type)
    span.set_status(StatusCode.ERROR)


def end(span: Span, error_type: str | None, *, at: float | None = None) -> None:
    if error_type:
        fail(span, error_type)
    span.end(_nanoseconds(at))


def make_current(span: Span) -> None:
    """For the rest of this task, which has its own copy of the context variables."""
    context.attach(trace.set_span_in_context(span))


def go_under(stored: str) -> None:
    """As `make_current`, for a stored context."""
    context.attach(_from_text(stored))


@contextmanager
def around(span: Span) -> Iterator[Span]:
    """Make it current for a block, and end it there. A cancel is not an error."""
    error_type = None
    try:
        with trace.use_span(span, record_exception=False, set_status_on_exception=False):
            yield span
    except Exception as error:
        error_type = type(error).__name__
        raise
    finally:
        end(span, error_type)


def _given(attributes: Attributes) -> dict[str, str | bool | int | float | list[str]]:
    return {name: value for name, value in attributes.items() if value is not None}


def _nanoseconds(at: float | None) -> int | None:
    return None if at is None else int(at * 1e9)
