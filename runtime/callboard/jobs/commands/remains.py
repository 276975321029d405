"""What keepers have left behind: their logs, and the processes of one that has died."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import trio

from callboard.jobs.state import Job
from callboard.keeper.log import History
from callboard.keeper.processes import end_survivors


class Logs:
    """What the keepers of some running jobs wrote down. Of other jobs, it proves nothing."""

    def __init__(self, folder: Path, jobs: list[Job]) -> None:
        self._jobs = jobs
        self._of = {each: History(f"{folder}/{each}.log") for each in {j.keeper for j in jobs}}

    def last_word(self, job: Job) -> dict[str, Any]:
        """Empty if there is none."""
        log = self._of.get(job.keeper)
        return log.attempts.get(job.attempt_name, {}) if log else {}

    def never_ran(self, job: Job) -> bool:
        log = self._of.get(job.keeper)
        return log is not None and log.closed and not self.last_word(job)

    def keeper_lives(self, job: Job) -> bool:
        return self._of[job.keeper].keeper_lives

    async def end_processes(self) -> None:
        """A copy of a store leaves alone the commands of the original."""
        ours = {keeper for keeper, log in self._of.items() if not log.is_borrowed}
        words = (self.last_word(job) for job in self._jobs if job.keeper in ours)
        if launched := [(w.get("pid"), w.get("birth"), w["mark"]) for w in words if "mark" in w]:
            await trio.to_thread.run_sync(end_survivors, launched)


def spent_logs(folder: Path, but: str) -> list[Path]:
    """Choose them before the commit that ends their use: by then another keeper may have begun."""
    with suppress(OSError):
        found = (path for path in folder.glob("[0-9a-f]" * 16 + ".log") if path.stem != but)
        return [path for path in found if not History(str(path)).keeper_lives]
    return []


def delete(logs: list[Path]) -> None:
    for path in logs:
        with suppress(OSError):
            path.unlink()
