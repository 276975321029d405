"""One run of a hook: its input, its project's store, and the lineage that its host has there."""

import os
from pathlib import Path
from typing import Any

from callboard.client.feed import reach
from callboard.client.feed.oneshot import ask
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.store import JOURNAL, default_path, locate, owner_of, require
from callboard.mcp import parents

GuestRecord = dict[str, Any]
_CLIENT = "claude-code"
_PATIENCE_S = 10.0


def is_headless() -> bool:
    unattended = os.environ.get("CLAUDE_CODE_SESSION_ATTENDED") == "0"
    return unattended or os.environ.get("CLAUDE_CODE_ENTRYPOINT") == "sdk-cli"


class HookCall:
    def __init__(
        self, given: object, project: str | None, store: str | None, session: str | None
    ) -> None:
        if not isinstance(given, dict) or not isinstance(given.get("session_id"), str):
            raise InvalidInputError("The input must be a JSON object with a session_id.")
        self.input: dict[str, Any] = given
        self.host_pid, self._named = parents.host_pid(), session
        first_folder = (given.get("workspace") or {}).get("project_dir")
        self._project = locate(
            project or os.environ.get("CLAUDE_PROJECT_DIR") or first_folder or Path.cwd()
        )
        self._store = locate(store or self._project / os.path.expanduser(default_path()))

    @property
    def has_store(self) -> bool:
        return (self._store / JOURNAL).exists()

    @property
    def has_owner(self) -> bool:
        return self.has_store and owner_of(self._store) is not None

    def await_owner(self) -> None:
        """Starts a daemon if the store is free."""
        if owner := reach.reach(require(self._store), start=True):
            owner.socket.close()

    def ask(self, op: str, *, patience_s: float | None = _PATIENCE_S, **args: object) -> Any:
        owner = reach.knock_at(self._store)
        owner.socket.settimeout(patience_s)
        return ask(owner, op, **args)

    def lineage(self, *, reserve: bool = False) -> str | None:
        """With `reserve`, also one that has been left, which the server will then take up."""
        if self._named:
            return self._named
        guests = [each for each in self.ask("guest.list") if each["project"] == str(self._project)]
        ours = [each for each in guests if each["host_pid"] == self.host_pid and _has_host(each)]
        if ours:
            guest = max(ours, key=lambda each: each["held"])
            if reserve and guest["host_session"] != self.input["session_id"]:
                self._enter(self.input["session_id"], guest["session"])  # For a later resume.
            return str(guest["session"])
        return self._reserve(guests) if reserve else None

    def _reserve(self, guests: list[GuestRecord]) -> str | None:
        id = self.input["session_id"]
        mine = [each for each in guests if each["client"] == _CLIENT]
        # A host that has only just gone may have left a reservation, which binds nobody.
        for each in mine:
            if each["host_session"] == id and not _has_host(each):
                return self._enter(id, each["session"])
        left = [each for each in mine if each["can_be_taken"]]
        # The owner might choose one whose card a living host has been given.
        if any(map(_has_host, left)) or not any(map(self._has_work, left)):
            return None
        return self._enter(id, None)

    def _has_work(self, guest: GuestRecord) -> bool:
        busy = guest["live_jobs"] or guest["has_news"]
        return bool(busy or self.ask("conversation.card", session=guest["session"]))

    def _enter(self, host_session: str | None, session: str | None) -> str:
        entered = self.ask(
            "guest.enter",
            run=None,
            client=_CLIENT,
            project=str(self._project),
            session=session,
            host_session=host_session,
            host_pid=self.host_pid,
        )
        return str(entered["session"])


def _has_host(guest: GuestRecord) -> bool:
    return parents.has_lived_since(guest["host_pid"], guest["entered_at"])
