"""A ticket, a ready ticket and a finished board as leaves of a wait."""

from callboard.kernel import values
from callboard.teams.board import Board
from callboard.teams.service import Teams
from callboard.teams.state import Team, Ticket
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.state import Wait


class TicketLeaf(LeafKind):
    def bind(self, leaf: str) -> Binding:
        return Binding(revision=self.core.entities.get(Ticket, leaf).undone)

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        def look() -> Verdict | None:
            ticket = self.core.entities.get(Ticket, leaf)
            if ticket.is_live:
                return None
            done, at = ticket.status == "done", ticket.history[-1].at
            result = values.dump(ticket.result) if done else None
            return Verdict(ticket.status, done, at, result, leaf)

        return self._follow(leaf, look, settle)


def _ending(team: Team) -> str:
    """Only disbanding unseats the lead."""
    return "finished" if team.members else "disbanded"


class _TeamLeaf(LeafKind):
    timed = True

    def bind(self, leaf: str) -> Binding:
        self.core.service(Teams).get(leaf.partition(":")[2])
        return Binding()

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        teams = self.core.service(Teams)
        team = teams.live.get(leaf.partition(":")[2])
        if team and team.created_seq < wait.created_seq:  # A later one only has the same name.
            return self._listen(wait, team, teams.boards[team.id], settle)
        settle(Verdict("disbanded", False, self.core.now))  # A workflow's retry reopened the wait.
        return lambda: None

    def _listen(self, wait: Wait, team: Team, board: Board, settle: Settle) -> Disarm:
        raise NotImplementedError


class ReadyLeaf(_TeamLeaf):
    """A ticket that becomes ready settles one of these. A finished board fails them all."""

    def _listen(self, wait: Wait, team: Team, board: Board, settle: Settle) -> Disarm:
        def disarm() -> None:
            board.listeners.pop(wake, None)

        def can_claim() -> bool:
            seat = self.core.service(Teams).seats.get(wait.spec.lineage)
            return bool(board.next_for(seat.name if seat and seat.id == team.id else None))

        def wake() -> None:
            disarm()
            ready = can_claim()
            settle(Verdict("ready" if ready else _ending(team), ready, self.core.now))

        board.listeners[wake] = wait.spec.lineage
        if can_claim() or (team.tickets and not board.live):
            wake()
        return disarm


class BoardLeaf(_TeamLeaf):
    """Settles when no ticket is left open or claimed. It fails if the team is disbanded."""

    def _listen(self, wait: Wait, team: Team, board: Board, settle: Settle) -> Disarm:
        def disarm() -> None:
            board.onlookers.pop(finish, None)

        def finish() -> None:
            disarm()
            settle(Verdict(_ending(team), _ending(team) == "finished", self.core.now))

        board.onlookers[finish] = None
        if not board.live:
            finish()
        return disarm
