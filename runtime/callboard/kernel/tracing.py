"""Trace contexts, as text that can be stored. A program with no tracer imports nothing for them."""

import sys

CONTEXT = r"^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}( [ -~]{1,512})?$"
"""A W3C `traceparent`, and perhaps a space and a `tracestate`."""
START = "start"
"""The name of the span that begins a trace for jobs whose caller is in none."""


def is_on() -> bool:
    """Whether this program has set a tracer provider, for which it must have imported the API."""
    api = sys.modules.get("opentelemetry.trace")
    if not hasattr(api, "get_tracer_provider"):  # Another thread may be halfway through it.
        return False
    assert api
    idle = (api.ProxyTracerProvider, api.NoOpTracerProvider)
    return not isinstance(api.get_tracer_provider(), idle)


def current(mark: str | None = None) -> str | None:
    """The context to store with a job that starts now. Call it in the caller's own task.

    With `mark`, it is that of a new span of that name and no length, under the current one.
    With no current span, a new trace begins, for the job's attempts to share.
    """
    if not is_on():
        return None
    from callboard.kernel import spans

    context = spans.mark(mark) if mark else spans.current_context() or spans.mark(START)
    return context or None  # A disabled SDK makes no valid span.


def of_current_span() -> str | None:
    """As `current`, but it never makes a span."""
    if not is_on():
        return None
    from callboard.kernel import spans

    return spans.current_context() or None


def new_trace(mark: str) -> str | None:
    """The context of a new span of no length, under no other."""
    if not is_on():
        return None
    from callboard.kernel import spans

    return spans.mark(mark, as_root=True) or None


def go_on_in(context: str | None) -> None:
    """For the rest of this task, spans go under a stored context."""
    if context and is_on():
        from callboard.kernel import spans

        spans.go_under(context)


def variables(context: str) -> dict[str, str | None]:
    """The changes to its environment by which a command joins a trace."""
    parent, _, state = context.partition(" ")
    return {"TRACEPARENT": parent, "TRACESTATE": state or None}
