"""Tells a team when the last client of a member's session has gone."""

from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.mcp.guests.events import GuestEntered, GuestLeft
from callboard.mcp.guests.state import Guest
from callboard.sessions.events import RunEnded
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within
from callboard.teams.ops.roster import is_subagent
from callboard.teams.service import Teams


class Guests(Service):
    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self._sessions = core.service(Sessions)
        self._held = {
            run: guest.id
            for guest in core.entities.scan(Guest, core.every(Guest))
            for run in filter(self._sessions.is_open, guest.runs)
        }
        """For each open run of a server, the guest that it holds."""
        core.subscribe(GuestEntered, lambda e: self._held.update(dict.fromkeys(e.runs, e.id)))
        core.subscribe(GuestLeft, lambda e: self._look_at(e.id))
        core.subscribe(RunEnded, self._on_run)

    def _on_run(self, event: RunEnded) -> None:
        if guest := self._held.pop(event.id, None):
            self._look_at(guest)

    def _look_at(self, id: str) -> None:
        """The client's own subagents share its connection, and go with it. Ours do not."""
        guest, teams = self.core.entities.get(Guest, id), self.core.service(Teams)
        if any(map(self._sessions.is_open, guest.runs)):
            return
        for lineage in [each for each in teams.seats if is_within(each, guest.lineage)]:
            if not is_subagent(self.core, lineage):
                teams.note_gone(lineage, "its MCP client has disconnected")
