"""Starting jobs on a queue. What they need is saved in a private file, and not in the journal."""

import os
import re
from typing import Annotated, ClassVar

import orjson
from attrs import evolve
from pydantic import AfterValidator, Field

from callboard.jobs.commands import environment
from callboard.jobs.commands.ops import (
    Changes,
    CommandLine,
    Directory,
    Inherited,
    Shell,
    argv_of,
    named_shell,
)
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.events import POSIX_SHELL, Command, JobQueued, Remote, Terms
from callboard.jobs.processes.errands import Address
from callboard.jobs.start import Start, Started, Starter, outwait_cancels
from callboard.jobs.state import MAX_PER_CALL
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Operation
from callboard.queues.protocol import MOST_BATCH, PAYLOAD_BYTES, queue_name
from callboard.queues.service import Remotes
from callboard.waits.plan import hash_of

_SETTING = re.compile(rb"TEMPORAL_\w+|CALLBOARD_WORKER_PATIENCE")
_PATH = re.compile(rb"TEMPORAL_(CONFIG_FILE|TLS_\w+_PATH)")


def settings_in(inherited: bytes) -> bytes:
    """Of an environment, only what says how to reach Temporal, from whichever folder."""
    entries = (entry.partition(b"=") for entry in sorted(inherited.split(b"\0")))
    return b"\0".join(
        name + b"=" + (os.path.abspath(value) if value and _PATH.fullmatch(name) else value)
        for name, _, value in entries
        if _SETTING.fullmatch(name)
    )


class StartRemote(Start):
    """Start commands, or calls of one function, on the workers of a Temporal task queue."""

    op: ClassVar[str] = "job.send"
    queue: Annotated[str, AfterValidator(queue_name)]
    settings: Inherited | None = Field(default=None, repr=False)
    """The caller's TEMPORAL_ variables, as NUL-separated NAME=VALUE. By default, the owner's."""
    detach: bool = False
    commands: Annotated[list[CommandLine], Field(max_length=MAX_PER_CALL)] = []
    cwd: Directory | None = None
    """On the worker. By default, where it was started."""
    env: Changes = Field(default={}, repr=False)
    keep_children: bool = False
    shell: Shell | None = None
    """As for `job.run`. The worker looks for it."""
    pipefail: bool = False
    function: Address | None = None
    arguments: Annotated[list[str], Field(max_length=MAX_PER_CALL, repr=False)] = []
    digests: list[str] | None = None
    together: Annotated[int, Field(ge=1, le=MOST_BATCH)] = 1
    """How many calls go to a worker in one order."""


def _settings(request: StartRemote) -> bytes:
    return settings_in(environment.capture() if request.settings is None else request.settings)


async def reach(core: Core, request: StartRemote) -> None:
    await core.service(Remotes).server(core.service(PrivateFiles).remember(_settings(request)))
    await outwait_cancels(core, request)


def start_remote(core: Core, request: StartRemote) -> Started:
    function, cwd = request.function, request.cwd or ""
    items = request.arguments if function else request.commands
    shared = 0 if function else len(orjson.dumps([cwd, request.env]))
    sizes = [shared + len(orjson.dumps(item)) for item in items]
    if len(items) != 1 and not request.batch:
        raise InvalidInputError("Give one command or call, or set `batch` to start a group.")
    if (largest := max(sizes, default=0)) > PAYLOAD_BYTES:
        raise InvalidInputError(
            f"Item {sizes.index(largest)} is {largest:,} bytes as it would be sent, and Temporal "
            f"can carry {PAYLOAD_BYTES:,}. Put it where the workers can read it, and pass its name."
        )
    if request.digests is not None and len(request.digests) != len(items):
        raise InvalidInputError("Give one digest for each call.")
    about = [request.queue, str(function), cwd, sorted(request.env.items())]
    about += named_shell(request.shell, request.commands)
    digests = [hash_of([each, about]) for each in request.digests or items] if request.key else None
    former = request.former_digests and [hash_of([each, about]) for each in request.former_digests]
    request = request.model_copy(update={"former_digests": former})
    starter = Starter(core, request, len(items), digests)
    parcel = orjson.dumps({"function": function, "arguments": items} if function else request.env)
    together = request.together if function else 1
    files = core.service(PrivateFiles)
    remote = Remote(request.queue, files.keep(_settings(request)), files.keep(parcel), together)
    name = function.name if function else f"{len(items):,} command{'s' * (len(items) != 1)}"

    def draft(id: str, place: int, terms: Terms, key: str | None, digest: str | None) -> JobQueued:
        label, command = None if request.batch else request.label, None
        if function:
            label = f"{request.label or name}{f'[{place}]' * request.batch}"
        else:
            argv, shell = argv_of(line := request.commands[place]), isinstance(line, str)
            command = Command(
                argv,
                cwd,
                remote.parcel,
                shell,
                keep_children=request.keep_children,
                interpreter=request.shell or POSIX_SHELL,
                pipefail=request.pipefail,
            )
        return JobQueued(
            id, request.session, terms, request.run, label, command,
            str(function) if function else None, key=key, digest=digest,
            remote=evolve(remote, item=place, item_bytes=sizes[place]),
        )  # fmt: skip

    return starter.emit(draft, name, detached=request.detach or request.run is None)


OPERATIONS = (Operation(StartRemote, start_remote, before=reach),)
