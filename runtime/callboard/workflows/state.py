"""A workflow is a job and a log. The job says who has it, and the log what it has done."""

from typing import Self

from attrs import define

from callboard.jobs.custody import Custody
from callboard.jobs.state import Job
from callboard.kernel.codec import Decoder
from callboard.kernel.events import Entity, Listing
from callboard.workflows.events import Entry, WorkflowCreated


@define
class Log(Entity):
    """The owner only appends to it. Whoever holds the workflow folds it, as a `History`."""

    kind = "workflow"
    events = (WorkflowCreated, *Entry.__args__)
    is_log = True

    lineage: str

    @classmethod
    def create(cls, event: WorkflowCreated, seq: int, at: float) -> Self:
        return cls(event.id, event.lineage)

    def apply(self, event: Entry, seq: int, at: float) -> None:
        pass

    def listing(self) -> Listing:
        return Listing(False, "kept", self.lineage)


def custody_of(job: Job) -> Custody:
    assert job.custody
    return job.custody


def log_of(job: str) -> str:
    return f"workflow-{job.partition('-')[2]}"


def job_of(log: str) -> str:
    return f"job-{log.partition('-')[2]}"


decode = Decoder()
decode.add([Log])
