import os
from collections.abc import Callable, Sequence
from typing import Annotated, ClassVar, Protocol

from pydantic import AfterValidator, BeforeValidator, Field

from callboard.jobs.commands import environment, shells
from callboard.jobs.commands.environment import Resources
from callboard.jobs.commands.private import PrivateFiles
from callboard.jobs.commands.service import Commands
from callboard.jobs.events import Command, JobQueued, Terms
from callboard.jobs.start import Start, Started, Starter, outwait_cancels
from callboard.jobs.state import MAX_PER_CALL, Job
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, InvalidInputError
from callboard.kernel.operations import Name, Operation, operation
from callboard.kernel.text import count
from callboard.waits.plan import hash_of

MAX_COMMAND_CHARS = 1 << 20
MAX_WRITE_BYTES = 1 << 18
MAX_ENVIRONMENT = 4 << 20


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("a NUL character cannot be passed to a program")
    return text


def _runnable(command: str | list[str]) -> str | list[str]:
    argv = [command] if isinstance(command, str) else command
    if not argv or not argv[0].strip():
        raise ValueError("the command is empty")
    if len(_no_nul(" ".join(argv))) > MAX_COMMAND_CHARS:
        raise ValueError(f"a command has at most {MAX_COMMAND_CHARS:,} characters; use a script")
    return command


def _variable(name: str) -> str:
    if "=" in _no_nul(name):
        raise ValueError("a variable's name cannot contain '='")
    return name


def _no_number(value: object) -> object:
    """A refusal by type would quote it, and it may be a secret."""
    if isinstance(value, int | float):
        raise ValueError(f"a variable's value must be a string, not {type(value).__name__}")
    return value


def _fits(env: dict[str, str | None]) -> dict[str, str | None]:
    if sum(len(name) + len(value or "") for name, value in env.items()) > MAX_ENVIRONMENT:
        raise ValueError(f"names and values have at most {MAX_ENVIRONMENT:,} characters in all")
    return env


Text = Annotated[str, Field(min_length=0)]
CommandLine = Annotated[Text | list[Text], AfterValidator(_runnable)]
Argument = Annotated[Text, AfterValidator(_no_nul)]
Inherited = Annotated[bytes, Field(max_length=MAX_ENVIRONMENT)]
Umask = Annotated[int, Field(ge=0, le=0o777)]
Variable = Annotated[Name, AfterValidator(_variable)]
Value = Annotated[Argument | None, BeforeValidator(_no_number)]
Changes = Annotated[dict[Variable, Value], AfterValidator(_fits)]
Directory = Annotated[str, Field(max_length=4096), AfterValidator(_no_nul)]
Shell = Annotated[Directory, Field(min_length=1)]


class Surroundings(Protocol):
    """What a request says about how its commands are to run."""

    @property
    def env(self) -> dict[str, str | None]: ...
    @property
    def inherited(self) -> bytes | None: ...
    @property
    def umask(self) -> int | None: ...
    @property
    def resources(self) -> Resources | None: ...
    @property
    def shell(self) -> str | None: ...
    @property
    def pipefail(self) -> bool: ...


def argv_of(given: str | list[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def named_shell(shell: str | None, commands: Sequence[str | list[str]]) -> list[str]:
    """The shell, if the caller named one: it then tells one piece of work from another."""
    if shell is None or shell == shells.AUTO:
        return []
    if not all(isinstance(each, str) for each in commands):
        raise InvalidInputError("`shell` is for a command that is a string. A list is an argv.")
    return [shell]


def command_maker(
    core: Core, request: Surroundings, cwd: str, *, stdin: bool = False, keep_children: bool = False
) -> Callable[[str | list[str]], Command]:
    """Saves the environment, once for however many commands are made."""
    data = environment.compose(request.inherited, request.env, request.resources)
    env, shell = core.service(PrivateFiles).keep(data), shells.find(request.shell)
    umask = environment.umask() if request.umask is None else request.umask

    def make(given: str | list[str]) -> Command:
        return Command(
            argv_of(given), cwd, env, isinstance(given, str), stdin, keep_children, umask,
            shell, request.pipefail,
        )  # fmt: skip

    return make


class StartCommands(Start):
    """Start commands: a string goes to a shell, and a list is an argv."""

    op: ClassVar[str] = "job.run"
    commands: Annotated[list[CommandLine], Field(max_length=MAX_PER_CALL)]
    cwd: Directory | None = None
    env: Changes = Field(default={}, repr=False)
    """Changes to the inherited environment. None unsets a variable."""
    inherited: Inherited | None = Field(default=None, repr=False)
    """The caller's environment, as NUL-separated NAME=VALUE. By default, the owner's."""
    umask: Umask | None = None
    resources: Resources | None = None
    """The caller's niceness, CPUs and limits. By default, the owner's."""
    shell: Shell | None = None
    """A name or a path; by default `/bin/sh`. `auto` is bash where that exists."""
    pipefail: bool = False
    """In bash, a failed stage fails its pipeline, unless it only met a closed pipe."""
    stdin: bool = False
    keep_children: bool = False
    detach: bool = False


async def _prepare(core: Core, request: StartCommands) -> None:
    await outwait_cancels(core, request)
    await core.service(Commands).ready()


def start_commands(core: Core, request: StartCommands) -> Started:
    commands, cwd = request.commands, os.path.abspath(request.cwd or ".")
    if len(commands) != 1 and not request.batch:
        raise InvalidInputError("Give one command, or set `batch` to start them as a group.")
    shared = [cwd, sorted(request.env.items()), *named_shell(request.shell, commands)]
    digests = [hash_of([command, *shared]) for command in commands] if request.key else None
    starter = Starter(core, request, len(commands), digests)
    make = command_maker(
        core, request, cwd, stdin=request.stdin, keep_children=request.keep_children
    )
    label = None if request.batch else request.label

    def draft(id: str, place: int, terms: Terms, key: str | None, digest: str | None) -> JobQueued:
        command = make(commands[place])
        return JobQueued(
            id, request.session, terms, request.run, label, command, key=key, digest=digest
        )

    detached = request.detach or request.run is None
    return starter.emit(draft, count(len(commands), "command"), detached=detached)


async def _launched(core: Core, request: StartCommands, reply: Started) -> None:
    await core.service(Commands).flushed()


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
    found = core.entities.get(Job, job)
    if not await commands.feed(found, data) and data:
        raise CallboardError(f"{job} has ended or closed its stdin; not all was written.")


START = Operation(StartCommands, start_commands, before=_prepare, after=_launched)
OPERATIONS = (START,)
