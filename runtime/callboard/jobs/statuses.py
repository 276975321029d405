"""Apart from `state`, so that the command line can name them without loading the rest."""

from collections.abc import Mapping
from typing import Literal, get_args

Ending = Literal["succeeded", "failed", "timed_out", "cancelled", "lost"]
JobStatus = Literal["queued", "running", Ending]
STATUSES: tuple[JobStatus, ...] = get_args(JobStatus)


def tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{counts[s]:,} {s.replace('_', ' ')}" for s in STATUSES if counts[s])
