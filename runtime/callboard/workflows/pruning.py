"""A workflow's log goes with its job, and what it started stays while it may be replayed."""

from callboard.jobs.state import Job
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.slices import Sliced
from callboard.workflows.state import Log, job_of, log_of


class WorkflowPruning(Service):
    def protect(self, sweep: Sweep) -> Sliced[None]:
        """A live one names its children itself. One that did not succeed may yet be retried."""
        for id in sweep.doomed_of(Log):
            sweep.parts[id] = job_of(id)
            yield
        core = self.core
        unsuccessful = core.journal.select(Job.kind, exactly=("failed", "timed_out", "cancelled"))
        staying = [log_of(id) for id in unsuccessful if id not in sweep.doomed]
        workflows = [job_of(id) for id, _, _ in core.journal.owners(staying)]
        for job in core.entities.scan(Job, workflows):
            sweep.doomed.difference_update(job.names())
            yield
