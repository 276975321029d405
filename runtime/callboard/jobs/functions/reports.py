"""What a run reports of an attempt. A worker process needs these, and none of the owner's code."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from callboard.jobs.events import Failure, Progress
from callboard.jobs.statuses import Ending


@dataclass(slots=True)
class AttemptEnd:
    job: str
    attempt: int
    status: Ending
    result: str | None = None
    error: Failure | None = None
    output_bytes: Annotated[int, Field(ge=0, lt=1 << 62)] = 0
    progress: Progress | None = None
    lingers: bool = False
    """Its thread has not returned. It keeps its slots until a later report has it as `returned`."""


@dataclass(slots=True)
class AttemptNews:
    job: str
    attempt: int
    progress: Progress | None = None
