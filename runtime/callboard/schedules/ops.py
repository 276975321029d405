import os
from typing import Annotated, ClassVar, Literal

from attrs import frozen
from pydantic import Field

from callboard.agents.conversations.service import Conversations
from callboard.jobs.commands.environment import Resources
from callboard.jobs.commands.ops import (
    Changes,
    CommandLine,
    Directory,
    Inherited,
    Shell,
    Umask,
    command_maker,
    named_shell,
)
from callboard.jobs.events import Command
from callboard.kernel import origins
from callboard.kernel.core import Core
from callboard.kernel.errors import (
    CallboardError,
    InvalidInputError,
    KeyConflictError,
    NotFoundError,
)
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Name, Operation, Request, Seconds, operation
from callboard.schedules import events as e
from callboard.schedules import state, times
from callboard.schedules.service import Schedules
from callboard.schedules.state import Schedule, ScheduleStatus
from callboard.sessions.ops import SessionName, open_session
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within
from callboard.waits.plan import hash_of

Prompt = Annotated[str, Field(pattern=r"\S", max_length=state.PROMPT_CHARS)]


@frozen
class ScheduleInfo:
    id: str
    session: str
    status: ScheduleStatus
    label: str
    prompt: str | None
    command: str | None
    recurrence: e.Recurrence
    due: float | None
    """Unix time, while it is active."""
    fired: int
    skipped: int
    """Occurrences that came while its last job still ran, or its last prompt was unread."""
    fired_at: float | None
    last: str | None
    """The job or the mail that it last made."""


def describe(schedule: Schedule) -> ScheduleInfo:
    spec, due = schedule.spec, schedule.due if schedule.status == "active" else None
    return ScheduleInfo(
        spec.id, spec.lineage, schedule.status, schedule.label, spec.prompt,
        spec.command.text if spec.command else None, spec.recurrence, due, schedule.fired,
        schedule.skipped, schedule.fired_at, schedule.last,
    )  # fmt: skip


class CreateSchedule(Request[ScheduleInfo]):
    """Send a prompt or start a command: after a delay, at a time, at an interval, or by cron."""

    op: ClassVar[str] = "schedule.create"
    session: SessionName
    prompt: Prompt | None = None
    command: CommandLine | None = None
    after_s: Seconds | None = None
    at: Name | None = None
    """ISO 8601. With no offset, it is in `zone`."""
    every_s: Annotated[float, Field(ge=1, le=1e9)] | None = None
    """With `after_s` or `at`, the first occurrence is then."""
    cron: Name | None = None
    zone: Name | None = None
    overlap: bool = False
    label: Name | None = None
    key: Name | None = None
    """While a schedule with this key lives, asking again gives that one."""
    opening: bool = False
    """Make the session if there is none, unless the schedule is refused."""
    by_agent: bool = False
    timeout_s: Seconds | None = None
    cwd: Directory | None = None
    env: Changes = Field(default={}, repr=False)
    inherited: Inherited | None = Field(default=None, repr=False)
    umask: Umask | None = None
    resources: Resources | None = None
    shell: Shell | None = None
    pipefail: bool = False


def create_schedule(core: Core, request: CreateSchedule) -> ScheduleInfo:
    schedules, lineage = core.service(Schedules), request.session
    if not request.opening:
        core.service(Sessions).get(lineage)
    if (request.prompt is None) == (request.command is None):
        raise InvalidInputError("A schedule has either a prompt or a command.")
    if request.prompt and (request.env or request.timeout_s is not None):
        raise InvalidInputError("Only a command takes env or a time-out, and this is a prompt.")
    key = request.key
    incidental = {"inherited", "umask", "resources", "pipefail", "opening"}
    if not named_shell(request.shell, [request.command or ""]):
        incidental.add("shell")
    digest = key and hash_of(request.model_dump(exclude=incidental))
    earlier = core.entities.keyed(Schedule, lineage, [key]).get(key) if key else None
    if earlier and earlier.is_live:
        if earlier.spec.digest != digest:
            raise KeyConflictError(
                f"Key {key!r} names {earlier.id}, which differs. Delete it first."
            )
        return describe(earlier)
    recurrence = e.Recurrence(request.every_s, request.cron, request.zone)
    due = _first(request, recurrence, core.now)
    if len(schedules.live) >= state.MAX_LIVE:
        raise CallboardError(f"A store holds at most {state.MAX_LIVE:,} schedules. Delete some.")
    if request.by_agent:
        core.service(Conversations).check_not_stopped(lineage)
        if sum(each.spec.by_agent for each in schedules.of(lineage)) >= state.MAX_PER_AGENT:
            raise CallboardError(f"You can have {state.MAX_PER_AGENT} schedules. Delete some.")
    command = _command(core, request)
    open_session.function(core, session=lineage)
    created = e.ScheduleCreated(
        core.entities.new_id(Schedule), lineage, due, recurrence, request.prompt, command,
        request.timeout_s, request.overlap, request.label, request.by_agent, key, digest,
        origins.origin_of(core.store),
    )  # fmt: skip
    return describe(schedules.change(created))


def _first(request: CreateSchedule, recurrence: e.Recurrence, now: float) -> float:
    starts = [each for each in (request.after_s, request.at, request.cron) if each is not None]
    if len(starts) > 1 or (request.cron and request.every_s) or not (starts or request.every_s):
        raise InvalidInputError(
            "Say when in one way: after a delay, at a time, at an interval, or by a cron line."
        )
    if request.zone:
        times.zone_of(request.zone, "")
    if request.at:
        return times.instant(request.at, request.zone, now)
    if request.cron is None:
        return now + (request.every_s or 0 if request.after_s is None else request.after_s)
    if (due := times.following(recurrence, now, now)) is None:
        raise InvalidInputError(f"The cron line {request.cron!r} names no time that will come.")
    times.check_steps(request.cron)
    return due


def _command(core: Core, request: CreateSchedule) -> Command | None:
    if (given := request.command) is None:
        return None
    if not os.path.isdir(cwd := os.path.abspath(request.cwd or ".")):
        raise InvalidInputError(f"The command's working directory, {cwd}, is not a folder.")
    return command_maker(core, request, cwd)(given)


@operation("schedule.update")
def update_schedule(
    core: Core,
    *,
    schedule: Name,
    action: Literal["get", "pause", "resume", "delete"],
    agent: SessionName | None = None,
) -> ScheduleInfo:
    """Read, pause, resume or delete a schedule. What recurs does not catch up after a pause.

    Args:
        agent: If an agent asks: it may change only those that it, or one below it, has set.
    """
    schedules, id, the_agent = core.service(Schedules), schedule, agent
    found = core.entities.find(Schedule, id) if kind_of(id) else None
    if found is None or (the_agent and not is_within(found.spec.lineage, the_agent)):
        live = list_schedules.function(core, session=the_agent)
        known = ", ".join(each.id for each in live[:30]) or "none"
        raise NotFoundError(f"There is no schedule {id!r}. The schedules are: {known}.")
    if the_agent and action != "get" and not found.spec.by_agent:
        raise CallboardError(f"A person set {id}, so only a person can change it.")
    if the_agent and action == "resume" and found.held:
        raise CallboardError(f"A person paused {id}, so only a person can resume it.")
    match action, found.status:
        case "pause", "active":
            schedules.change(e.SchedulePaused(id, by_agent=bool(the_agent)))
        case "pause", "paused" if not (the_agent or found.held):
            schedules.change(e.SchedulePaused(id))
        case "resume", "paused" if original := schedules.original_of(found):
            raise CallboardError(
                f"This store is a copy of {original}, and {id} would run its command in the "
                "original's folder. Delete it, and add it again from here."
            )
        case "resume", "paused":
            due = times.following(found.spec.recurrence, found.anchor, core.now)
            schedules.change(e.ScheduleResumed(id, due or found.due))
        case "delete", "active" | "paused":
            schedules.change(e.ScheduleDeleted(id))
        case "pause" | "resume", "done" | "deleted":
            raise CallboardError(f"{id} is {found.status}, so it cannot {action}.")
    return describe(found)


@operation("schedule.list")
def list_schedules(core: Core, *, session: SessionName | None = None) -> list[ScheduleInfo]:
    """The active and paused schedules, of the store or of a session and all below it."""
    within = session and core.service(Sessions).get(session).key
    live = core.service(Schedules).live.values()
    return [describe(each) for each in live if not within or is_within(each.spec.lineage, within)]


OPERATIONS = (Operation(CreateSchedule, create_schedule),)
