"""Whose loop is waiting for the code that is running."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_sessions: ContextVar[list[str]] = ContextVar("callboard.in_a_tool")


@contextmanager
def awaited_by(session: str) -> Iterator[None]:
    token = _sessions.set(sessions := [session])
    try:
        yield
    finally:
        sessions.clear()  # A task that the tool started may outlive it, with a copy of its context.
        _sessions.reset(token)


def is_awaited_by(session: str) -> bool:
    return session in _sessions.get([])
