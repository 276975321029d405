"""`callboard schedule`: prompts and work for later. It always speaks for a person."""

from functools import partial
from typing import Annotated

from cyclopts import App, Parameter

from callboard.cli.derived import Commands
from callboard.cli.options import seconds_of
from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.subcommands import SHARED, Shared, listing
from callboard.cli.text import local_time
from callboard.client.runtime import DEFAULT_SESSION
from callboard.jobs.commands import shells
from callboard.kernel.text import duration
from callboard.schedules.handles import taken_from_caller, workflow_to_start
from callboard.schedules.ops import ScheduleInfo, create_schedule, list_schedules, update_schedule
from callboard.workflows.cli.arguments import Keywords, Word, keywords_of, value_of

app = App(name="schedule")
commands = Commands(app, {"schedule": "ID"})


def _table(schedules: list[ScheduleInfo]) -> list[str]:
    rows = [(s.id, s.session, s.status, *_timing(s), s.fired, s.label) for s in schedules]
    return listing("ID SESSION STATUS NEXT REPEATS FIRED LABEL", rows, "No schedules.")


def _timing(schedule: ScheduleInfo) -> tuple[str, str]:
    rule, due = schedule.recurrence, local_time(schedule.due) if schedule.due else ""
    if rule.cron:
        return due, f"{rule.cron} {rule.zone}"
    return due, f"every {duration(rule.every_s)}" if rule.every_s else ""


app.default(
    commands.add("list", list_schedules, _table, help="List the active and paused schedules.")
)


@app.command
def add(
    *args: Word,
    prompt: Annotated[str | None, Parameter(help="Send this to the session's agent.")] = None,
    command: Annotated[str | None, Parameter(help="Run this here, in this environment.")] = None,
    workflow: Annotated[str | None, Parameter(help="Start the workflow of this name.")] = None,
    keywords: Keywords = None,
    after: Annotated[str | None, Parameter(help="A delay, as in 90s, 30m, 12h or 7d.")] = None,
    at: Annotated[str | None, Parameter(help="ISO 8601, with an offset or --zone.")] = None,
    every: Annotated[str | None, Parameter(help="An interval, as in 30m.")] = None,
    cron: Annotated[str | None, Parameter(help="A cron line, with --zone.")] = None,
    zone: Annotated[str | None, Parameter(help="Such as Europe/Paris or UTC.")] = None,
    overlap: Annotated[bool, Parameter(help="Fire even if the last has not ended.")] = False,
    with_keys: Annotated[bool, Parameter(help="Save providers' keys for --command.")] = False,
    timeout: Annotated[float | None, Parameter(help="Seconds for each of its jobs.")] = None,
    label: Annotated[str | None, Parameter(help="What lists show.")] = None,
    key: Annotated[str | None, Parameter(help="Make it once, however often you ask.")] = None,
    shared: Shared = SHARED,
) -> None:
    """Send a prompt, or start a command or a workflow, when the time comes."""
    refuse_inside_a_job("Adding a schedule")
    after_s = None if after is None else seconds_of(after, "a delay")
    every_s = None if every is None else seconds_of(every, "an interval")

    request = create_schedule(
        session=shared.session or DEFAULT_SESSION,
        opening=True,
        prompt=prompt,
        command=command,
        **workflow_to_start(workflow, [value_of(word) for word in args], keywords_of(keywords)),
        after_s=after_s,
        at=at,
        every_s=every_s,
        cron=cron,
        zone=zone,
        overlap=overlap,
        timeout=timeout,
        label=label,
        key=key,
        shell=shells.AUTO,
        **taken_from_caller(command, with_keys=with_keys),
    )
    shared.change(lambda rt: rt._client.call(request), lambda info: _table([info]), creating=True)


update = partial(
    commands.add,
    operation=update_schedule,
    lines=lambda info: _table([info]),
    without=("agent",),
    persons_only="Changing a schedule",
)
update("pause", help="Keep a schedule from firing.", fixed={"action": "pause"})
update("resume", help="Let a paused schedule fire again.", fixed={"action": "resume"})
update("delete", help="Delete a schedule. What it has started goes on.", fixed={"action": "delete"})
