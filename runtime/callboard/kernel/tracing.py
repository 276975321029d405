"""Trace contexts, as text that can be stored. A program with no tracer imports nothing for them."""

import sys

MOST_STATE_CHARS = 512
CONTEXT = rf"^00-[0-9a-f]{{32}}-[0-9a-f]{{16}}-[0-9a-f]{{2}}( [ -~]{{1,{MOST_STATE_CHARS}}})?$"
"""A W3C `traceparent`, and perhaps a space and a `tracestate`."""


def is_on() -> bool:
    """Whether this program has set a tracer provider, for which it must have imported the API."""
    api = sys.modules.get("opentelemetry.trace")
    if not hasattr(api, "get_tracer_provider"):  # Another thread may be halfway through it.
        return False
    assert api
    idle = (api.ProxyTracerProvider, api.NoOpTracerProvider)
    return not isinstance(api.get_tracer_provider(), idle)


def variables(context: str) -> dict[str, str | None]:
    """The changes to its environment by which a command joins a trace."""
    parent, _, state = context.partition(" ")
    return {"TRACEPARENT": parent, "TRACESTATE": state or None}
