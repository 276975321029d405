"""Starting commands on this machine, and writing to them."""

import os
from collections.abc import Callable, Sequence
from typing import Annotated, Unpack

from pydantic import Field

from callboard.jobs.commands import environment, shells
from callboard.jobs.commands.options import LocalSetup, LocalStart, Surroundings
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.commands.service import Commands
from callboard.jobs.events import Command, JobQueued, Terms
from callboard.jobs.start import Started, Starter, wait_for_cancels
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.operations import Name, operation
from callboard.kernel.slices import Sliced, listed
from callboard.kernel.text import count
from callboard.waits.plan import hash_of

MAX_WRITE_BYTES = 1 << 18


@operation("job.run", done_once_saved=True)
async def run_commands(core: Core, **start: Unpack[LocalStart]) -> Started:
    """Start commands: a string goes to a shell, and a list is an argv."""
    return await launch(core, start, record_commands)


async def launch(
    core: Core, start: LocalStart, record: Callable[[Core, LocalStart], Sliced[Started]]
) -> Started:
    """Take the step `record` with a keeper connected, and return once the keeper has been told."""
    await wait_for_cancels(core, start)
    await core.service(Commands).ready()
    started = await core.decide_in_slices(lambda: record(core, start))
    await core.service(Commands).flushed()
    return started


def record_commands(core: Core, start: LocalStart) -> Sliced[Started]:
    commands, cwd = start["commands"], os.path.abspath(start["cwd"] or ".")
    shared = [cwd, *identity_of(start, commands)]
    digests = None
    if start["key"]:
        digests = yield from listed(hash_of([command, *shared]) for command in commands)
    starter = yield from Starter(core, start, len(commands), digests).look_up()
    make = command_maker(
        core, start, cwd, stdin=start["stdin"], keep_children=start["keep_children"]
    )
    session, run = start["session"], start["run"]
    label = None if start["grouped"] else start["label"]

    def draft(id: str, place: int, terms: Terms, key: str | None, digest: str | None) -> JobQueued:
        command = make(commands[place])
        return JobQueued(id, session, terms, run, label, command, key=key, digest=digest)

    return (yield from starter.emit(draft, count(len(commands), "command"), detach=start["detach"]))


def argv_of(given: str | list[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def shell_of(surroundings: Surroundings) -> str | None:
    shell = surroundings["shell"]
    return None if shell is None else os.fspath(shell)


def named_shell(surroundings: Surroundings, commands: Sequence[str | list[str]]) -> list[str]:
    """The shell, if the caller named one: it then tells one piece of work from another."""
    if (shell := shell_of(surroundings)) is None or shell == shells.AUTO:
        return []
    if not all(isinstance(each, str) for each in commands):
        raise InvalidInputError("`shell` is for a command that is a string. A list is an argv.")
    return [shell]


def identity_of(surroundings: Surroundings, commands: Sequence[str | list[str]]) -> list[object]:
    """What a key's digest has of the variables and the shell. Digests are stored: keep it so."""
    return [sorted((surroundings["env"] or {}).items()), *named_shell(surroundings, commands)]


def command_maker(
    core: Core, setup: LocalSetup, cwd: str, *, stdin: bool = False, keep_children: bool = False
) -> Callable[[str | list[str]], Command]:
    """Saves the environment, once for however many commands are made."""
    data = environment.compose(setup["inherited"], setup["env"] or {}, setup["resources"])
    env, shell = core.service(PrivateFiles).keep(data), shells.find(shell_of(setup))
    umask = environment.umask() if setup["umask"] is None else setup["umask"]

    def make(given: str | list[str]) -> Command:
        argv, is_text = argv_of(given), isinstance(given, str)
        return Command(
            argv, cwd, env, is_text, stdin, keep_children, umask, shell, setup["pipefail"]
        )

    return make


@operation("job.write")
async def write_stdin(
    core: Core,
    *,
    job: Name,
    data: Annotated[
        Annotated[bytes, Field(max_length=MAX_WRITE_BYTES)] | None, Field(repr=False)
    ] = None,
) -> None:
    """Write to a command's stdin once it runs, or with no `data`, close it. Not journaled."""
    command = core.entities.get(Job, job).spec.command
    if not (command and command.stdin):
        raise CallboardError(f"{job} has no stdin. Start a command with stdin=True.")
    while core.entities.get(Job, job).status == "queued":
        await core.changed(job)
    commands = core.service(Commands)
    await commands.ready()
    await core.committed()  # Its start has then been sent.
    await core.at_most_once()
    if not await commands.feed(core.entities.get(Job, job), data) and data:
        raise CallboardError(f"{job} has ended or closed its stdin; not all was written.")
