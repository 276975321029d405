"""Clears away what is left of a keeper that has died or is out of reach."""

from contextlib import suppress
from pathlib import Path

import trio

from callboard.jobs.state import Job
from callboard.keeper.log import History
from callboard.keeper.processes import end_survivors


async def end_processes(jobs: list[Job], histories: dict[str | None, History]) -> None:
    """A copy of a store leaves alone the commands of the original."""
    ours = {keeper: log.attempts for keeper, log in histories.items() if not log.is_borrowed}
    last_words = (ours.get(job.keeper, {}).get(job.attempt_name, {}) for job in jobs)
    launched = [(m.get("pid"), m.get("birth"), m["mark"]) for m in last_words if "mark" in m]
    if launched:
        await trio.to_thread.run_sync(end_survivors, launched)


def delete_logs(folder: Path, but: str) -> None:
    with suppress(OSError):
        for path in folder.glob("[0-9a-f]" * 16 + ".log"):
            if path.stem != but:
                path.unlink()
