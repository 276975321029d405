"""A workflow's log goes with its job, and what it started stays while it may be replayed."""

from callboard.jobs.pruning import UNSUCCESSFUL, JobPruning
from callboard.jobs.state import Job
from callboard.kernel.feature import Service, Sweep
from callboard.kernel.slices import Sliced
from callboard.workflows import children
from callboard.workflows.state import Log, job_of, log_of


class WorkflowPruning(Service):
    def protect(self, sweep: Sweep) -> Sliced[None]:
        """A live one names its children itself. One that did not succeed may yet be retried."""
        for id in sweep.doomed_of(Log):
            sweep.parts[id] = job_of(id)
            yield
        core = self.core
        unsuccessful = core.journal.select(Job.kind, statuses=UNSUCCESSFUL)
        logs = [log_of(id) for id in unsuccessful if not core.entities.is_live(id)]
        undecided = {job_of(id) for id, _, _ in core.journal.owners(logs)}
        while undecided:  # One may stay only because its group does, or its parent.
            yield from core.service(JobPruning).spare_groups(sweep)
            if not (staying := undecided - sweep.doomed):
                return
            undecided -= staying
            for job in core.entities.scan(Job, list(staying)):
                sweep.doomed.difference_update(job.names(), children.awaited_again(core, job))
                yield

    def before_removal(self, sweep: Sweep) -> Sliced[None]:
        """The waits that were left for a retry end, since none can come."""
        for job in self.core.entities.scan(Job, list(map(job_of, sweep.doomed_of(Log)))):
            children.cancel_waits(self.core, job)
            yield
