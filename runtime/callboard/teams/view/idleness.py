"""Why a member that holds no ticket has not taken one."""

from callboard.kernel.text import count
from callboard.page.nodes import listed
from callboard.teams.board import Board
from callboard.teams.info import MemberInfo


def why_idle(board: Board, member: MemberInfo, listening: bool) -> str:
    """`listening` says whether a process of ours would wake the member."""
    if ticket := board.next_for(member.name):
        if member.session in board.offered:
            return f"it was woken for {ticket}, and has not taken it"
        if listening:
            return f"{ticket} is ready, and it has not taken it"
        return f"{ticket} is ready, but no process is running it as an agent"
    if not board.live:
        return "no ticket is left"
    held = listed(list(board.claimed))
    if blocked := len(board.live) - len(board.claimed):
        return f"no ticket is ready: {count(blocked, 'ticket')} blocked behind {held}"
    return f"no ticket is ready: others hold {held}"
