"""Starting jobs on a queue. What they need is saved in a private file, and not in the journal."""

import os
import re
from collections.abc import Callable, Sequence
from typing import Annotated, Required, Unpack

import orjson
from attrs import evolve
from pydantic import AfterValidator, Field

from callboard.jobs.commands import environment
from callboard.jobs.commands.ops import argv_of, identity_of, shell_of
from callboard.jobs.commands.options import CommandLines, CommandStart, Inherited
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.events import POSIX_SHELL, Command, JobQueued, Remote, Terms
from callboard.jobs.processes.errands import Address
from callboard.jobs.start import Started, Starter, wait_for_cancels
from callboard.jobs.state import MAX_PER_CALL
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.operations import Default, operation
from callboard.kernel.slices import Sliced, listed
from callboard.kernel.text import count
from callboard.queues.protocol import MOST_BATCH, PAYLOAD_BYTES, queue_name
from callboard.queues.service import Remotes
from callboard.waits.plan import hash_of

_SETTING = re.compile(rb"TEMPORAL_\w+|CALLBOARD_WORKER_PATIENCE")
_PATH = re.compile(rb"TEMPORAL_(CONFIG_FILE|TLS_\w+_PATH)")


def temporal_settings(inherited: bytes | None = None) -> bytes:
    """Of an environment, by default ours, what says how to reach Temporal from any folder."""
    inherited = environment.capture() if inherited is None else inherited
    entries = (entry.partition(b"=") for entry in sorted(inherited.split(b"\0")))
    return b"\0".join(
        name + b"=" + (os.path.abspath(value) if value and _PATH.fullmatch(name) else value)
        for name, _, value in entries
        if _SETTING.fullmatch(name)
    )


class RemoteStart(CommandStart, total=False):
    """The arguments of `job.send`: commands, or else a function with its calls' arguments.

    Args:
        settings: The caller's TEMPORAL_ variables, as NUL-separated NAME=VALUE. By default, the
            owner's.
        together: How many calls go to a worker in one order.
    """

    queue: Required[Annotated[str, AfterValidator(queue_name)]]
    settings: Annotated[Inherited | None, Field(repr=False), Default(None)]
    commands: Annotated[CommandLines, Default([])]
    function: Annotated[Address | None, Default(None)]
    arguments: Annotated[list[str], Field(max_length=MAX_PER_CALL, repr=False), Default([])]
    digests: Annotated[list[str] | None, Default(None)]
    together: Annotated[int, Field(ge=1, le=MOST_BATCH), Default(1)]


@operation("job.send", done_once_saved=True)
async def send_jobs(core: Core, **start: Unpack[RemoteStart]) -> Started:
    """Start commands, or calls of one function, on the workers of a Temporal task queue."""
    return await send(core, start, record_remote)


async def send(
    core: Core, start: RemoteStart, record: Callable[[Core, RemoteStart], Sliced[Started]]
) -> Started:
    """Take the step `record` once Temporal has answered, so that a wrong address saves nothing."""
    settings = core.service(PrivateFiles).remember(temporal_settings(start["settings"]))
    await core.service(Remotes).server(settings)
    await wait_for_cancels(core, start)
    return await core.decide_in_slices(lambda: record(core, start))


def record_remote(core: Core, start: RemoteStart) -> Sliced[Started]:
    function, cwd, env = start["function"], os.fspath(start["cwd"] or ""), start["env"]
    items = start["arguments"] if function else start["commands"]
    sizes = yield from _sizes(items, shared=0 if function else len(orjson.dumps([cwd, env])))
    if start["digests"] is not None and len(start["digests"]) != len(items):
        raise InvalidInputError("Give one digest for each call.")
    about = [start["queue"], str(function), cwd, *identity_of(start, start["commands"])]
    digests = None
    if start["key"]:
        digests = yield from listed(hash_of([each, about]) for each in start["digests"] or items)
    if former := start["former_digests"]:
        former = yield from listed(hash_of([each, about]) for each in former)
        start = {**start, "former_digests": former}
    starter = yield from Starter(core, start, len(items), digests).look_up()
    files = core.service(PrivateFiles)
    remote = Remote(
        start["queue"],
        files.keep(temporal_settings(start["settings"])),
        files.keep(orjson.dumps({"function": function, "arguments": items} if function else env)),
        start["together"] if function else 1,
    )
    name = function.name if function else count(len(items), "command")

    def draft(id: str, place: int, terms: Terms, key: str | None, digest: str | None) -> JobQueued:
        event = JobQueued(id, start["session"], terms, start["run"], key=key, digest=digest)
        event.remote = evolve(remote, item=place, item_bytes=sizes[place])
        if function:
            event.function = str(function)
            event.label = f"{start['label'] or name}{f'[{place}]' * start['grouped']}"
        else:
            event.label = None if start["grouped"] else start["label"]
            event.command = Command(
                argv_of(line := start["commands"][place]),
                cwd,
                remote.parcel,
                isinstance(line, str),
                keep_children=start["keep_children"],
                interpreter=shell_of(start) or POSIX_SHELL,
                pipefail=start["pipefail"],
            )
        return event

    return (yield from starter.emit(draft, name, detach=start["detach"]))


def _sizes(items: Sequence[object], shared: int) -> Sliced[list[int]]:
    sizes = yield from listed(shared + len(orjson.dumps(item)) for item in items)
    if (largest := max(sizes, default=0)) > PAYLOAD_BYTES:
        raise InvalidInputError(
            f"Item {sizes.index(largest)} is {largest:,} bytes as it would be sent, and Temporal "
            f"can carry {PAYLOAD_BYTES:,}. Put it where the workers can read it, and pass its name."
        )
    return sizes
