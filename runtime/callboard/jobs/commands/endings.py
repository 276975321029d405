"""Turns the keeper's last word on an attempt into the job's end."""

import signal
from typing import Any

from callboard.jobs.events import Failure, JobEnded, Process
from callboard.jobs.state import Job
from callboard.jobs.statuses import Ending


def ending_of(job: Job, news: dict[str, Any], kept_bytes: int) -> JobEnded:
    exit_code, number = news.get("exit_code"), news.get("signal")
    error = Failure(*news["error"]) if "error" in news else None
    status: Ending = news.get("stopped_by") or ("succeeded" if exit_code == 0 else "failed")
    if status == "succeeded":
        reason = None
    elif status == "cancelled":
        reason = job.cancelling
    elif status == "timed_out":
        reason = job.timeout_reason
    elif error:
        reason = error.message
    elif number is not None:
        reason = f"killed by signal {number} ({signal.strsignal(number)})"
    else:
        reason = f"exit code {exit_code}"
    size = news.get("output_bytes", 0)
    return JobEnded(
        job.id,
        status,
        reason=reason,
        error=error,
        exit_code=exit_code,
        signal=number,
        output_bytes=size,
        dropped_bytes=max(0, size - kept_bytes),
        leftovers=tuple(Process(*each) for each in news.get("leftovers", ())),
        escaped=tuple(Process(*each) for each in news.get("escaped", ())),
        exited_at=news.get("at"),
    )
