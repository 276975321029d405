"""A ticket, a ready ticket and a finished board as leaves of a wait."""

from callboard.kernel import values
from callboard.teams.actor import Teams
from callboard.teams.state import Ticket
from callboard.waits.leaves import Binding, Disarm, LeafKind, Settle, Verdict
from callboard.waits.state import Wait


class TicketLeaf(LeafKind):
    def bind(self, leaf: str) -> Binding:
        return Binding(revision=self.core.entities.get(Ticket, leaf).leases)

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        def look() -> Verdict | None:
            ticket = self.core.entities.get(Ticket, leaf)
            if ticket.is_live:
                return None
            done, at = ticket.status == "done", ticket.history[-1].at
            result = values.dump(ticket.result) if done else None
            return Verdict(ticket.status, done, at, result, leaf)

        return self._follow(leaf, look, settle)


class _TeamLeaf(LeafKind):
    timed = True

    def bind(self, leaf: str) -> Binding:
        self.core.service(Teams).get(leaf.partition(":")[2])
        return Binding()


class ReadyLeaf(_TeamLeaf):
    """A ticket that becomes ready settles one of these. A finished board fails them all."""

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        teams = self.core.service(Teams)
        team = teams.live[leaf.partition(":")[2]]
        board = teams.boards[team.id]

        def disarm() -> None:
            board.listeners.pop(wake, None)

        def wake() -> None:
            disarm()
            settle(
                Verdict("ready" if board.ready else "finished", bool(board.ready), self.core.now)
            )

        board.listeners[wake] = wait.spec.lineage
        if board.ready or (team.tickets and not board.live):
            wake()
        return disarm


class BoardLeaf(_TeamLeaf):
    """Settles when no ticket is left open or claimed."""

    def arm(self, wait: Wait, leaf: str, settle: Settle) -> Disarm:
        teams = self.core.service(Teams)
        board = teams.boards[teams.live[leaf.partition(":")[2]].id]

        def disarm() -> None:
            board.onlookers.pop(finish, None)

        def finish() -> None:
            disarm()
            settle(Verdict("finished", True, self.core.now))

        board.onlookers[finish] = None
        if not board.live:
            finish()
        return disarm
