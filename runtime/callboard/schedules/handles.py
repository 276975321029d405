"""The handle of a schedule, and the part of a session's handle that makes them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from callboard.client.client import Client
from callboard.client.parts import RuntimePart, SessionPart
from callboard.jobs.commands import environment
from callboard.jobs.commands.options import CommandLike, StrPath, paths_as_text
from callboard.jobs.options import TimeoutOrZero
from callboard.kernel import api_keys, values
from callboard.kernel.errors import InvalidInputError
from callboard.schedules._generated import GeneratedSchedule

if TYPE_CHECKING:
    from callboard.schedules.ops import ScheduleInfo
    from callboard.workflows.definition import Workflow

_NEEDS_KEYS = re.compile("|".join([r"\bcallboard['\"]? +agent\b", *api_keys.VARIABLES]))


class Schedule(GeneratedSchedule):
    """As a leaf of a wait, it settles when it next fires."""

    _schedule: str

    def __init__(self, client: Client, id: str) -> None:
        self.id, self._client, self._schedule = id, client, id

    def __repr__(self) -> str:
        return f"<Schedule {self.id}>"

    async def info(self) -> ScheduleInfo:
        """Its state, when it is next due, and how often it has fired. It saves nothing."""
        from callboard.schedules.ops import update_schedule

        return await self._client.call(update_schedule(self.id, action="get"))


def taken_from_caller(
    command: CommandLike | None, cwd: StrPath | None = None, *, with_keys: bool
) -> dict[str, Any]:
    """The arguments of `create_schedule` that come from the process that asks."""
    if not command:
        return {}
    words = paths_as_text(command)
    text = " ".join(map(str, words)) if isinstance(words, list | tuple) else str(words)
    inherited = environment.capture()
    # A schedule may live for years, so it stores a provider's key only if it is to use one.
    if not (with_keys or _NEEDS_KEYS.search(text)):
        inherited = api_keys.without(inherited, api_keys.known())
    return {"cwd": os.path.abspath(cwd or "."), "inherited": inherited, **environment.traits()}


def workflow_to_start(
    workflow: object, args: Sequence[Any], keywords: Mapping[str, Any]
) -> dict[str, Any]:
    """The arguments of `create_schedule` that say which workflow, and with what."""
    if not isinstance(args, list | tuple):
        raise InvalidInputError(f"`args` is a list of arguments, not a {type(args).__name__}.")
    if workflow is not None:
        from callboard.workflows.definition import name_to_start

        workflow = name_to_start(workflow, tuple(args), dict(keywords))
    stored = {"arguments": values.dump(list(args)), "keywords": values.dump(dict(keywords))}
    return {"workflow": workflow, **stored}


class FindsSchedules(RuntimePart):
    async def schedule(self, id: str) -> Schedule:
        """The handle of the schedule with that `id`. It saves nothing.

        Raises:
            NotFoundError: There is no such schedule.
        """
        await (schedule := Schedule(self._client, id)).info()
        return schedule


class HasSchedules(SessionPart):
    async def schedule(
        self,
        *,
        prompt: str | None = None,
        command: CommandLike | None = None,
        workflow: Workflow[Any] | str | None = None,
        args: Sequence[Any] = (),
        keywords: Mapping[str, Any] | None = None,
        after: float | None = None,
        at: datetime | str | None = None,
        every: float | None = None,
        cron: str | None = None,
        zone: str | None = None,
        overlap: bool = False,
        label: str | None = None,
        key: str | None = None,
        timeout: TimeoutOrZero | None = None,
        cwd: StrPath | None = None,
        env: Mapping[str, str | None] | None = None,
        shell: StrPath | None = None,
        with_keys: bool = False,
    ) -> Schedule:
        """Send this session a prompt, or start a command or a workflow in it, when the time comes.

        The schedule is saved when this returns, and outlives this `open_runtime` block, so give a
        `key` in a script that reruns. A cancelled call may still have made it.

        Args:
            prompt: What the session's agent is told.
            command: Or what to run, as for `run`.
            workflow: Or the workflow to start, or its name.
            args: The workflow's arguments, after `flow`. They are stored.
            keywords: Those that go by name.
            after: So many seconds from now.
            at: A datetime, or ISO 8601. With no offset, it is in `zone`.
            every: An interval in seconds. With `after` or `at`, the first occurrence is then.
            cron: A cron line, in `zone`.
            zone: Such as "Europe/Paris" or "UTC".
            overlap: Fire even if its last job still runs, or its last prompt is unread.
            label: What lists show.
            key: While a schedule with this key lives, asking again gives that one.
            timeout: Seconds for each run of the command or workflow. With 0 there is no limit.
            cwd: The command's folder. By default, the present one.
            env: Changes to the command's environment, as for `run`.
            shell: The command's shell, as for `run`.
            with_keys: Save providers' keys in the command's environment. Otherwise they are saved
                only if it runs `callboard agent` or names a key's variable.

        Raises:
            InvalidInputError: It has not exactly one of a prompt, a command and a workflow, or the
                time or the arguments are not valid.
            KeyConflictError: The key names a schedule that differs.
        """
        from callboard.schedules import times
        from callboard.schedules.ops import create_schedule

        if workflow is not None and (cwd or shell):
            raise InvalidInputError("Only a command takes cwd or shell, and this is a workflow.")
        if isinstance(at, datetime):
            times.check_exists(at)  # As text it has only an offset, with which any time exists.
        request = create_schedule(
            session=self.name,
            prompt=prompt,
            command=paths_as_text(command),
            **workflow_to_start(workflow, args, keywords or {}),
            after_s=after,
            at=at.isoformat() if isinstance(at, datetime) else at,
            every_s=every,
            cron=cron,
            zone=zone,
            overlap=overlap,
            label=label,
            key=key,
            timeout=timeout,
            env=env,
            shell=shell,
            **taken_from_caller(command, cwd, with_keys=with_keys),
        )
        return Schedule(self._client, (await self._client.call(request)).id)
