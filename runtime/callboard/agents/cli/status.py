"""Fill and cost while an agent works: the line below a conversation, or lines of progress."""

import trio

from callboard.agents.agent import Happening
from callboard.agents.cli.narrator import Narrator
from callboard.cli.text import plain
from callboard.client.session import Session

_BETWEEN_S = 0.1


async def keep_status(session: Session, narrator: Narrator) -> None:
    """It reads again only when the agent has moved on."""
    while True:
        narrator.stirred = trio.Event()
        board = await session.todos()
        parts = [session.name, *await _gauges(session), *[board.status_line] * bool(board.todos)]
        narrator.terminal.set_status(plain(f" {' | '.join(parts)}", 500))
        await trio.sleep(_BETWEEN_S)
        await narrator.stirred.wait()


async def report_fill(session: Session, narrator: Narrator) -> None:
    """Where no line can stay: one whenever the context has filled another tenth of its window."""
    shown = 0
    while True:
        narrator.stirred = trio.Event()
        if (tenths := int(10 * ((await session.health()).fill or 0))) > shown:
            text = f"Context: {', '.join(await _gauges(session))}"
            narrator.observe(Happening(session.name, "context", text))
        shown = tenths
        await trio.sleep(_BETWEEN_S)
        await narrator.stirred.wait()


async def _gauges(session: Session) -> list[str]:
    health, cost = await session.health(), (await session.agent_info()).tree_cost
    fill = f"{health.tokens:,} tokens"
    if health.fill is not None:
        fill = f"{health.fill:.0%} of {health.window:,} tokens"
    return [fill] if cost is None else [fill, f"cost {cost:.4f}"]
