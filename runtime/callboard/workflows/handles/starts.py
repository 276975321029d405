"""The part of a session's handle that starts workflows."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from callboard.client.client import Client
from callboard.client.parts import SessionPart
from callboard.jobs.handles.job import Job
from callboard.jobs.handles.starts import check_names
from callboard.jobs.options import JobOptions
from callboard.kernel import tracing, values

if TYPE_CHECKING:
    from callboard.workflows.definition import Workflow

T = TypeVar("T")


class StartsWorkflows(SessionPart):
    async def start(
        self,
        workflow: Workflow[T] | str,
        /,
        *args: Any,
        keywords: dict[str, Any] | None = None,
        **options: Unpack[JobOptions],
    ) -> Job[T]:
        """Start a workflow, and return without waiting for it to end.

        On return it is saved, and finishes whatever becomes of this process. A cancelled call may
        still have started it.

        The job is `queued` until it first starts, and then `running` until it ends, whether or not
        a process has it. Its `retries` apply to a failure, and not to a time-out or to a workflow
        that was stopped.

        Args:
            workflow: The workflow, or its name. Any process that has registered it may run it.
            *args: Its arguments, after `flow`. They are stored.
            keywords: Those that go by name.
            **options: `key`, `label`, `timeout`, `retries`, `backoff`, `after`, `pool` and
                `priority`, as for every job. The same `key` gives the same workflow until that is
                pruned.

        Raises:
            InvalidInputError: An option is not valid, or the arguments do not fit or cannot be
                stored.
            NotFoundError: `pool` or `after` names something that does not exist.
            KeyConflictError: `key` names other work, or this workflow with other arguments.
        """
        check_names(options, JobOptions)
        return await _start(self._client, self.name, workflow, args, keywords or {}, options)


async def _start(
    client: Client,
    session: str,
    workflow: object,
    args: tuple[Any, ...],
    keywords: dict[str, Any],
    options: JobOptions,
) -> Job[Any]:
    from callboard.workflows.definition import flow_here, name_to_start
    from callboard.workflows.ops import start_workflow

    name = name_to_start(workflow, args, keywords)
    request = start_workflow(
        session=session,
        name=name,
        arguments=values.dump(list(args)),
        keywords=values.dump(dict(keywords)),
        # A flow marks its own starts, since it knows which are only replayed.
        trace=tracing.current(None if flow_here.get(None) else f"start {name}"),
        **options,
    )
    return Job(client, (await client.call(request)).jobs[0])
