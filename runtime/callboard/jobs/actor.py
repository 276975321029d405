"""The actor of a job that runs outside this process: under the keeper, or on a queue's worker."""

import trio

from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.kernel.actor import Node
from callboard.kernel.core import Core
from callboard.sessions.actor import session_actor


class OutsideJob(Node):
    """Lives as long as the attempt runs. Cancelling it cancels the job, unless the core is going.

    The attempt outlives a core, and the next core gives it a new actor.
    """

    kind = "job"

    def __init__(self, core: Core, job: Job) -> None:
        session = session_actor(core.supervisor.root, job.spec.lineage)
        super().__init__(core.supervisor, session, job.id)
        self._core, self._job, self._attempt = core, job, job.attempt

    def _is_running(self) -> bool:
        return self._job.status == "running" and self._job.attempt == self._attempt

    async def live(self) -> None:
        core = self._core
        try:
            while self._is_running():
                await core.changed(self._job.id)
        except trio.Cancelled:
            if self._is_running() and not (self.supervisor.closed or core.failure):
                with core.step():
                    core.service(Jobs).cancel(self._job, "its actor was cancelled")
            raise


def follow(core: Core, job: Job) -> None:
    """Give the running attempt its actor, once this step is saved."""
    core.after_commit(OutsideJob(core, job).wake)
