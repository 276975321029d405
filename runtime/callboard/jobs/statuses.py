"""Apart from `state`, so that the command line can name them without loading the rest."""

from typing import Literal, get_args

Ending = Literal["succeeded", "failed", "timed_out", "cancelled", "lost"]
JobStatus = Literal["queued", "running", Ending]
STATUSES: tuple[JobStatus, ...] = get_args(JobStatus)
