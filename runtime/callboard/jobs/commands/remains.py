"""Clears away what is left of a keeper that has died or is out of reach."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import trio

from callboard.keeper.processes import end_survivors


async def end_processes(last_words: Iterable[dict[str, Any]]) -> None:
    """Each attempt is given by the last that the keeper's log says of it."""
    launched = [(m.get("pid"), m.get("birth"), m["mark"]) for m in last_words if "mark" in m]
    if launched:
        await trio.to_thread.run_sync(end_survivors, launched)


def delete_logs(folder: Path, but: str) -> None:
    with suppress(OSError):
        for path in folder.glob("[0-9a-f]" * 16 + ".log"):
            if path.stem != but:
                path.unlink()
