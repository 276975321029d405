"""What a runtime and a worker say to each other. Each exchange is one standalone activity.

The first exchange of an *order* goes to the shared queue, and whichever worker takes it keeps the
order's jobs in a store of its own. The rest go to that worker's private queue, and only ask for
news. A worker starts an order once however often it is asked, so any exchange can be repeated
there; and as Temporal itself never retries one, no second worker can get the same order.
"""

import re
from typing import Annotated, Literal

from pydantic import Field

from callboard.jobs.events import POSIX_SHELL, Failure, Progress
from callboard.jobs.processes.errands import Address
from callboard.jobs.statuses import Ending
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Model, Name

ACTIVITY = "callboard.exchange.1"
"""The number is this protocol's."""
PAYLOAD_BYTES = 1 << 20
"""Of one call's arguments. Temporal refuses a payload over 2 MB."""
USUAL_BYTES = 400_000
"""Of a batch's arguments, and of news in a report. A server warns of a payload over 512 KB."""
MOST_BATCH = 1000
KEPT_S = 7 * 86400
"""How long a worker keeps what has settled."""
GIVEN_UP = "its worker was given up for lost"
STOPPED = "its worker was stopped before it had finished"
"""Reasons for a cancel that no user asked for. A job that ends by one is reported as lost."""

Count = Annotated[int, Field(ge=0, lt=1 << 62)]


def queue_name(name: str) -> str:
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w.:/-]{0,199}", name)):
        raise InvalidInputError(
            f"{name!r:.80} is not a queue's name. Use up to 200 letters, digits and _ . : / -"
        )
    return name


def private_queue(queue: str, worker: str) -> str:
    return f"{queue}@{worker}"


class OrderWork(Model):
    """One command, or calls of one function."""

    timeout_s: float | None
    max_output: int
    command: str | list[str] | None = None
    cwd: str = ""
    env: dict[str, str | None] = Field(default_factory=dict)
    keep_children: bool = False
    shell: str = POSIX_SHELL
    pipefail: bool = False
    function: Address | None = None
    arguments: list[str] = Field(default_factory=list, max_length=MOST_BATCH)


class Interest(Model):
    """How much of a job the runtime has, and whether it wants that job cancelled."""

    place: Count
    output: Count = 0
    result: Count = 0
    progress: Progress | None = None
    cancel: str | None = None


class Inquiry(Model):
    order: Name
    jobs: list[Interest] = Field(max_length=MOST_BATCH)
    hold_s: Annotated[float, Field(ge=0, le=3600)]
    """How long to wait for news."""
    work: OrderWork | None = None


class Piece(Model):
    stream: Literal["stdout", "stderr"]
    data: bytes
    dropped: Count


class End(Model):
    status: Ending
    unstarted: bool = False
    """It was lost while it waited for a slot, so it can be sent again."""
    reason: str | None = None
    error: Failure | None = None
    exit_code: int | None = None
    signal: int | None = None
    leftovers: list[tuple[int, str]] = Field(default_factory=list)
    escaped: list[tuple[int, str]] = Field(default_factory=list)


class JobNews(Model):
    """It has its `end` only with the last of its output and result."""

    place: Count
    output: list[Piece] = Field(default_factory=list)
    result: str = ""
    progress: Progress | None = None
    end: End | None = None


class WorkerReport(Model):
    worker: Name
    age_s: Annotated[float, Field(ge=0, le=1e9)] = 0
    """Since the worker took the order. The two machines' clocks need not agree."""
    jobs: list[JobNews] = Field(default_factory=list)
    refusal: str | None = None
    """Why the work was not started."""
    unknown: bool = False
