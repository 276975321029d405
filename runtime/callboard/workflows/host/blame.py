"""Which call a workflow failed at, so that a retry can go on from there."""

from collections.abc import Iterator

from callboard.jobs.events import Failure
from callboard.jobs.functions.attempt import failure_of
from callboard.jobs.handles.job import JobError
from callboard.workflows.exchange import HoldEnd
from callboard.workflows.history import is_unknown
from callboard.workflows.host.execution import Execution


def ending_for(execution: Execution, error: BaseException) -> HoldEnd:
    """If the workflow's own code raised `error`, no call is to blame, and a retry forgets none."""
    if mismatch := thwarted(execution):
        return mismatch
    end = HoldEnd(execution.job, execution.hold, "failed", error=failure_of(_lone(error)))
    causes = list(_causes(error, set()))
    jobs = {each.info.id for each in causes if isinstance(each, JobError)}
    steps = [step for each, step in execution.errors if any(each is it for it in causes)]
    for place, step in enumerate(execution.setbacks):
        if not jobs.isdisjoint(step.unsuccessful):
            steps.append(step)
            later = execution.setbacks[place:]
            end.failed_jobs = tuple({id: None for each in later for id in each.unsuccessful})
            break
    if steps:
        end.failed_call = steps[0].call
        end.how = "halted" if is_unknown(steps[0]) else "failed"
    return end


def thwarted(execution: Execution) -> HoldEnd | None:
    """The code gave up on a call that was held back, so how it then ended means nothing."""
    calls = execution.calls
    with execution.lock:
        if calls.was_thwarted is None or calls.matcher.may_begin():
            return None
        error = Failure("Mismatch", calls.matcher.mismatch(calls.was_thwarted))
    return HoldEnd(execution.job, execution.hold, "halted", error=error)


def _lone(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup) and len(error.exceptions) == 1:
        error = error.exceptions[0]
    return error


def _causes(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    yield error
    inner = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for each in (*inner, error.__cause__, error.__context__):
        yield from _causes(each, seen)
