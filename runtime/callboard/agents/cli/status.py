"""The line that stays below a conversation."""

import trio

from callboard.agents.cli.narrator import Narrator
from callboard.cli.text import plain
from callboard.client.session import Session

_BETWEEN_S = 0.1


async def keep_status(session: Session, narrator: Narrator) -> None:
    """It reads again only when the agent has moved on."""
    while True:
        narrator.stirred = trio.Event()
        health, board = await session.health(), await session.todos()
        fill = f"{health.tokens:,} tokens"
        if health.fill is not None:
            fill = f"{health.fill:.0%} of {health.window:,} tokens"
        parts = [session.name, fill, *[board.status_line] * bool(board.todos)]
        narrator.terminal.set_status(plain(f" {' | '.join(parts)}", 500))
        await trio.sleep(_BETWEEN_S)
        await narrator.stirred.wait()
