"""Teams and tickets that will not move by themselves."""

from collections.abc import Iterator

from callboard.kernel.core import Core
from callboard.page.attention import Stall, stalled
from callboard.teams.board import Board
from callboard.teams.service import Teams
from callboard.teams.state import Entry, Ticket

_MOST_BEHIND = 100


@stalled
def _stalls(core: Core) -> Iterator[Stall]:
    teams = core.service(Teams)
    for team in teams.live.values():
        if team.deadlock:
            key = f"deadlock {team.id} {team.seq}"
            yield key, "error", "everyone is waiting, and nothing can wake them", team.id
    for board in teams.boards.values():
        for ticket in board.live.values():
            if ticket.leases and (lapse := _lapse(ticket)):
                reason = f"{lapse.by} lost it ({lapse.text}), and nobody has taken it"
                key = f"lapsed {ticket.id} {ticket.leases}"
                yield key, "warning", reason + _behind(board, ticket.id), ticket.id


def _lapse(ticket: Ticket) -> Entry | None:
    moves = (each for each in reversed(ticket.history) if each.what not in ("noted", "edited"))
    last = next(moves, None)
    return last if last and last.what == "lapsed" else None


def _behind(board: Board, id: str) -> str:
    found, frontier = set[str](), [id]
    while frontier and len(found) < _MOST_BEHIND:
        fresh = set(board.dependents(frontier.pop())) - found
        found |= fresh
        frontier += fresh
    count = f"{'at least ' * bool(frontier)}{len(found):,}"
    return f"; {count} blocked behind it" if found else ""
