"""The actor under which a session's work runs: its jobs, its agent, and its child sessions."""

from typing import Any, Never

from callboard.kernel.actor import Actor, Root
from callboard.sessions.state import with_ancestors


class SessionActor(Actor[Never]):
    """It belongs to the root, so it outlives cores, and holds commands and functions alike.

    `session.cancel()` is a step, and does not cancel this actor. It must be saved first, and reach
    queued jobs and other processes too. Each job's actor is then stopped as for any cancel.
    """

    kind = "session"
    linger_s = 0.1  # A loop that starts one job after another keeps one actor.


def session_actor(root: Root, name: str) -> SessionActor:
    """This process's actor for a session, under that of its parent. Its first child starts it."""
    actor: Actor[Any] = root
    for each in with_ancestors(name):
        actor = actor.child(SessionActor, each)
    assert isinstance(actor, SessionActor)
    return actor
