import os
from functools import partial
from typing import Annotated, Any, Literal, Unpack

from attrs import frozen
from pydantic import Field
from typing_extensions import TypedDict

from callboard.agents.conversations.service import Conversations
from callboard.jobs.commands.ops import command_maker, named_shell
from callboard.jobs.commands.options import CommandLine, LocalSetup
from callboard.jobs.events import Command
from callboard.jobs.options import TimeLimitOrZero
from callboard.kernel import origins, values
from callboard.kernel.core import Core
from callboard.kernel.errors import (
    CallboardError,
    InvalidInputError,
    KeyConflictError,
    NotFoundError,
)
from callboard.kernel.ids import kind_of
from callboard.kernel.methods import method
from callboard.kernel.operations import Default, Name, Seconds, operation
from callboard.schedules import events as e
from callboard.schedules import state, times
from callboard.schedules.service import Schedules
from callboard.schedules.state import Schedule, ScheduleStatus
from callboard.sessions.ops import SessionName, open_session
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within
from callboard.waits.plan import hash_of

Prompt = Annotated[str, Field(pattern=r"\S", max_length=state.PROMPT_CHARS)]
Stored = Annotated[str, Field(max_length=state.ARGUMENTS_CHARS, repr=False)]
"""Refused, and not blanked, if it holds a provider's key."""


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
    workflow: str | None = None
    arguments: str | None = None
    """The workflow's, for people to read."""


def describe(schedule: Schedule) -> ScheduleInfo:
    spec, due = schedule.spec, schedule.due if schedule.status == "active" else None
    arguments = None
    if call := spec.workflow:
        from callboard.workflows.info import arguments_in_words

        arguments = arguments_in_words(call.arguments, call.keywords)
    return ScheduleInfo(
        spec.id,
        spec.lineage,
        schedule.status,
        schedule.label,
        spec.prompt,
        spec.command.text if spec.command else None,
        spec.recurrence,
        due,
        schedule.fired,
        schedule.skipped,
        schedule.fired_at,
        schedule.last,
        call.name if call else None,
        arguments,
    )


class When(TypedDict, total=False):
    """When a schedule is due.

    Args:
        at: ISO 8601. With no offset, it is in `zone`.
        every_s: With `after_s` or `at`, the first occurrence is then.
    """

    after_s: Annotated[Seconds | None, Default(None)]
    at: Annotated[Name | None, Default(None)]
    every_s: Annotated[Annotated[float, Field(ge=1, le=1e9)] | None, Default(None)]
    cron: Annotated[Name | None, Default(None)]
    zone: Annotated[Name | None, Default(None)]


class ScheduleOptions(When, TimeLimitOrZero, LocalSetup):
    """When it is due, and how its command runs."""


@operation("schedule.create")
def create_schedule(
    core: Core,
    *,
    session: SessionName,
    prompt: Prompt | None = None,
    command: CommandLine | None = None,
    workflow: Name | None = None,
    arguments: Stored = "[]",
    keywords: Stored = "{}",
    overlap: bool = False,
    label: Name | None = None,
    key: Name | None = None,
    opening: bool = False,
    by_agent: bool = False,
    **options: Unpack[ScheduleOptions],
) -> ScheduleInfo:
    """Send a prompt, or start a command or a workflow: once, at an interval, or by cron.

    Args:
        workflow: The name under which it is registered.
        arguments: The workflow's, as a JSON array.
        keywords: Those that go by name, as a JSON object.
        key: While a schedule with this key lives, asking again gives that one.
        opening: Make the session if there is none, unless the schedule is refused.
    """
    schedules = core.service(Schedules)
    if not opening:
        core.service(Sessions).get(session)
    if [prompt, command, workflow].count(None) != 2:
        raise InvalidInputError("A schedule has either a prompt or a command, or else a workflow.")
    call = _call(workflow, arguments, keywords, options)
    if prompt and (options["env"] or options["timeout"] is not None):
        raise InvalidInputError("Only a command takes env or a time-out, and this is a prompt.")
    asked = {"session": session, "prompt": prompt, "command": command, "overlap": overlap}
    digest = _digest(options, asked | {"label": label, "key": key, "by_agent": by_agent}, call)
    earlier = core.entities.keyed(Schedule, session, [key]).get(key) if key else None
    if earlier and earlier.is_live:
        if earlier.spec.digest != digest:
            raise KeyConflictError(
                f"Key {key!r} names {earlier.id}, which differs. Delete it first."
            )
        return describe(earlier)
    recurrence = e.Recurrence(options["every_s"], options["cron"], options["zone"])
    due = _first(options, recurrence, core.now)
    _check_room(core, session, by_agent=by_agent)
    saved = None if command is None else _command(core, command, options)
    open_session.function(core, session=session)
    created = e.ScheduleCreated(
        core.entities.new_id(Schedule),
        session,
        due,
        recurrence,
        prompt,
        saved,
        options["timeout"] or None,
        overlap,
        label,
        by_agent,
        key,
        digest,
        origins.origin_of(core.store),
        call,
    )
    return describe(schedules.change(created))


def _call(
    workflow: str | None, arguments: str, keywords: str, options: ScheduleOptions
) -> e.WorkflowCall | None:
    if workflow is None:
        if (arguments, keywords) != ("[]", "{}"):
            raise InvalidInputError("Only a workflow takes arguments, and this schedule has none.")
        return None
    from callboard.workflows.ops import check_arguments

    if options["env"] or options["cwd"]:
        raise InvalidInputError("Only a command takes env or cwd, and this is a workflow.")
    check_arguments(arguments, keywords)
    return e.WorkflowCall(workflow, arguments, keywords)


def _digest(
    options: ScheduleOptions, asked: dict[str, Any], call: e.WorkflowCall | None
) -> str | None:
    """What a key stands for. Digests are stored, so the fields keep this order."""
    asked = {**asked, **options, "timeout_s": options["timeout"]}
    fields = "session prompt command after_s at every_s cron zone overlap label key by_agent"
    names = [*fields.split(), "timeout_s", "cwd", "env"]
    if call:
        asked["workflow"] = [call.name, *map(values.canonical, (call.arguments, call.keywords))]
        names.append("workflow")
    elif named_shell(options, [asked["command"] or ""]):
        names.append("shell")
    return hash_of({name: asked[name] for name in names}) if asked["key"] else None


def _check_room(core: Core, session: str, *, by_agent: bool) -> None:
    schedules = core.service(Schedules)
    if len(schedules.live) >= state.MAX_LIVE:
        raise CallboardError(f"A store holds at most {state.MAX_LIVE:,} schedules. Delete some.")
    if by_agent:
        core.service(Conversations).check_not_stopped(session)
        if sum(each.spec.by_agent for each in schedules.of(session)) >= state.MAX_PER_AGENT:
            raise CallboardError(f"You can have {state.MAX_PER_AGENT} schedules. Delete some.")


def _first(when: When, recurrence: e.Recurrence, now: float) -> float:
    after_s, at, every_s, cron = when["after_s"], when["at"], when["every_s"], when["cron"]
    starts = [each for each in (after_s, at, cron) if each is not None]
    if len(starts) > 1 or (cron and every_s) or not (starts or every_s):
        raise InvalidInputError(
            "Say when in one way: after a delay, at a time, at an interval, or by a cron line."
        )
    if zone := when["zone"]:
        times.zone_of(zone, "")
    if at:
        return times.instant(at, zone, now)
    if cron is None:
        return now + (every_s or 0 if after_s is None else after_s)
    if (due := times.following(recurrence, now, now)) is None:
        raise InvalidInputError(f"The cron line {cron!r} names no time that will come.")
    times.check_steps(cron)
    return due


def _command(core: Core, command: str | list[str], options: ScheduleOptions) -> Command:
    if not os.path.isdir(cwd := os.path.abspath(options["cwd"] or ".")):
        raise InvalidInputError(f"The command's working directory, {cwd}, is not a folder.")
    return command_maker(core, options, cwd)(command)


@method("Schedule.pause", doc="Keep it from firing.", fixed={"action": "pause"}, without=("agent",))
@method(
    "Schedule.resume",
    doc="Let it fire again. What recurs does not catch up.",
    fixed={"action": "resume"},
    without=("agent",),
)
@method(
    "Schedule.delete",
    doc="Delete it. What it has already started goes on.",
    fixed={"action": "delete"},
    without=("agent",),
)
@operation("schedule.update")
def update_schedule(
    core: Core,
    schedule: Name,
    *,
    action: Literal["get", "pause", "resume", "delete"],
    agent: SessionName | None = None,
) -> ScheduleInfo:
    """Read, pause, resume or delete a schedule. What recurs does not catch up after a pause.

    Args:
        schedule: The schedule's id.
        agent: If an agent asks: it may change only those that it, or one below it, has set.

    Raises:
        CallboardError: It has ended, and so cannot be paused or resumed.
    """
    schedules, id = core.service(Schedules), schedule
    target = core.entities.find(Schedule, id) if kind_of(id) else None
    if target is None or (agent and not is_within(target.spec.lineage, agent)):
        live = list_schedules.function(core, session=agent)
        known = ", ".join(each.id for each in live[:30]) or "none"
        raise NotFoundError(f"There is no schedule {id!r}. The schedules are: {known}.")
    if agent and action != "get" and not target.spec.by_agent:
        raise CallboardError(f"A person set {id}, so only a person can change it.")
    if agent and action == "resume" and target.held:
        raise CallboardError(f"A person paused {id}, so only a person can resume it.")
    find_original = partial(schedules.original_of, target)
    match action, target.status:
        case "pause", "active":
            schedules.change(e.SchedulePaused(id, by_agent=bool(agent)))
        case "pause", "paused" if not (agent or target.held):
            schedules.change(e.SchedulePaused(id))
        case "resume", "paused" if original := core.readings.get(id, find_original):
            harm = "run its command in the original's folder"
            if target.spec.workflow:
                harm = "start a workflow that the original starts too"
            raise CallboardError(
                f"This store is a copy of {original}, and {id} would {harm}. Delete it, and add "
                "it again from here."
            )
        case "resume", "paused":
            due = times.following(target.spec.recurrence, target.anchor, core.now)
            schedules.change(e.ScheduleResumed(id, due or target.due))
        case "delete", "active" | "paused":
            schedules.change(e.ScheduleDeleted(id))
        case "pause" | "resume", "done" | "deleted":
            raise CallboardError(f"{id} is {target.status}, so it cannot {action}.")
    return describe(target)


@method(
    "Session.schedules", doc="The active and paused schedules of this session and its descendants."
)
@method("Runtime.schedules", doc="Every schedule that is active or paused.")
@operation("schedule.list", reads=True)
def list_schedules(core: Core, *, session: SessionName | None = None) -> list[ScheduleInfo]:
    """The active and paused schedules, of the store or of a session and all below it."""
    within = session and core.service(Sessions).get(session).name
    live = core.service(Schedules).live.values()
    return [describe(each) for each in live if not within or is_within(each.spec.lineage, within)]
