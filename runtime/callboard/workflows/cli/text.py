"""Steps, for a terminal."""

from callboard.cli.text import local_time, plain
from callboard.kernel.text import duration, one_line
from callboard.workflows.info import StepInfo
from callboard.workflows.timeline import title_of

STEP_HEAD = ("SEQ", "STARTED", "STATUS", "TIME", "STEP")


def step_cells(step: StepInfo, state: str, notes: list[str]) -> tuple[str, ...]:
    is_event = state == "event"
    took = None if is_event or step.ended_at is None else max(0, step.ended_at - step.started_at)
    what = title_of(step)
    if step.kind != "call" and step.result not in (None, "null"):  # A call's is Callboard's own.
        what += f" -> {one_line(step.result or '', 80)}"
    if step.until is not None and step.status == "begun":
        notes = [f"until {local_time(step.until)}", *notes]
    what += f"  ({'; '.join(notes)})" if notes else ""
    status = step.kind if is_event else state
    return str(step.seq), local_time(step.started_at), status, duration(took), plain(what, 1000)
