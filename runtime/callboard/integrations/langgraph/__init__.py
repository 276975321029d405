"""LangGraph on Callboard: a checkpointer, and middleware for LangChain's `create_agent`."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from callboard.kernel import extras

if find_spec("langgraph") is None:  # A graph needs only this part of the extra.
    extras.require("langgraph")

from callboard.integrations.langgraph.saver import CallboardSaver

__all__ = ["CallboardMiddleware", "CallboardSaver"]

if TYPE_CHECKING:
    from callboard.integrations.langgraph.middleware import CallboardMiddleware
else:

    def __getattr__(name: str) -> object:
        if name != "CallboardMiddleware":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        extras.require("langgraph")
        from callboard.integrations.langgraph.middleware import CallboardMiddleware

        return CallboardMiddleware
