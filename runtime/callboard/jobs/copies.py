"""A copy of a store must not run the original's commands and workflows a second time.

A store notes its own path. Found elsewhere, while a store still stands at that path, it is a copy.
"""

import os
from contextlib import suppress
from functools import cache, partial

from callboard.jobs.events import JobCancelRequested, JobEnded
from callboard.jobs.output.service import Outputs
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.feature import Service
from callboard.kernel.ids import number_of
from callboard.kernel.origins import origin_of, original
from callboard.kernel.store import JOURNAL

_HOME = f"{JOURNAL}-home"


def end_in_copy(core: Core, job: Job, when: str) -> None:
    """Record that a live job is the original's to finish. No process is touched."""
    jobs = core.service(Jobs)
    if not job.is_under_way:
        reason = f"it was queued when {when}, and the original store may have run it"
        jobs.end(job, JobEnded(job.id, "cancelled", reason=reason))
        return
    reason = f"it was under way when {when}"
    ending = JobEnded(job.id, "lost", reason=reason)
    if job.status == "running":
        ending = core.service(Outputs).measured(job, ending)
    if job.backoff_s(ending) is not None:
        core.emit(JobCancelRequested(job.id, reason))  # Or it would be retried.
    jobs.end(job, ending)


class CopiedJobs(Service):
    def recover(self) -> None:
        """Recovery comes before the keeper or any run is reached, so nothing has been started."""
        store, home = self.core.store, None
        if not store.path:
            return
        with suppress(FileNotFoundError):
            home = os.fsdecode((store.path / _HOME).read_bytes())
        if home == origin_of(store):
            return
        original_of = cache(partial(original, store, home))
        live = self.core.service(Jobs).live
        for id in sorted(live, key=number_of, reverse=True):
            job = live.get(id)
            if not (job and (job.is_kept or job.custody)):
                continue
            if original_of(job.spec.command.cwd if job.spec.command else None):
                end_in_copy(self.core, job, "this store was copied")
        if not store.read_only:
            self.core.after_commit(self._note_home)

    def _note_home(self) -> None:
        path = self.core.store.path
        assert path
        with suppress(OSError):  # A full disk must not stop a pruning. The next open tries again.
            self.core.store.write(path / _HOME, bytes(path))
