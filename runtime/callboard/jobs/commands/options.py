"""What a command is, and the options that only commands have."""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Required

from pydantic import AfterValidator, BeforeValidator, Field
from typing_extensions import TypedDict

from callboard.jobs.commands.environment import Traits
from callboard.jobs.options import QueueOptions, Start
from callboard.jobs.state import MAX_PER_CALL
from callboard.kernel.operations import Default, Name, sent_as

MAX_COMMAND_CHARS = 1 << 20
MAX_ENVIRONMENT = 4 << 20

StrPath = str | os.PathLike[str]
CommandLike = str | Sequence[StrPath]
"""A string goes to a shell, and a list is an argv."""


def paths_as_text(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: paths_as_text(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [os.fspath(each) if isinstance(each, os.PathLike) else each for each in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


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
CommandLines = Annotated[list[CommandLine], Field(max_length=MAX_PER_CALL)]
Argument = Annotated[Text, AfterValidator(_no_nul)]
Inherited = Annotated[bytes, Field(max_length=MAX_ENVIRONMENT)]
Variable = Annotated[Name, AfterValidator(_variable)]
Value = Annotated[Argument | None, BeforeValidator(_no_number)]
Changes = Annotated[dict[Variable, Value], AfterValidator(_fits)]
Directory = Annotated[str, Field(max_length=4096), AfterValidator(_no_nul)]
Shell = Annotated[Directory, Field(min_length=1)]


class Surroundings(TypedDict, total=False):
    """Where a command runs.

    Args:
        cwd: Its directory: by default the caller's, or on a queue, the worker's.
        env: Changes to the environment that it inherits. None unsets a variable.
        shell: For a string, in place of `/bin/sh`: a name, a path, or "auto" for bash where that
            exists.
    """

    cwd: Annotated[StrPath | None, sent_as(Directory | None, paths_as_text), Default(None)]
    env: Annotated[
        Mapping[str, str | None] | None,
        sent_as(Changes, lambda changes: paths_as_text(changes or {})),
        Field(repr=False),
        Default({}),
    ]
    shell: Annotated[StrPath | None, sent_as(Shell | None, paths_as_text), Default(None)]


class Lifetime(TypedDict, total=False):
    """What may outlive what.

    Args:
        keep_children: Leave running what the command leaves running.
        detach: Do not cancel it when its run, the `open_runtime` block, ends.
    """

    keep_children: Annotated[bool, Default(False)]
    detach: Annotated[bool, Default(False)]


class Input(TypedDict, total=False):
    """What a command on this machine reads.

    Args:
        stdin: Give it a pipe to write to. Otherwise it reads end of file at once.
    """

    stdin: Annotated[bool, Default(False)]


class CommandOptions(QueueOptions, Surroundings, Lifetime, Input):
    """The options of `run` and `run_all`."""


class Setup(Surroundings, total=False):
    """How a command runs, on whichever machine.

    Args:
        pipefail: In bash, a failed stage fails its pipeline, unless it only met a closed pipe.
    """

    pipefail: Annotated[bool, Default(False)]


class Inheritance(Traits, total=False):
    """What a command on this machine takes from its caller. By default it has the owner's.

    Args:
        inherited: The caller's environment, as NUL-separated NAME=VALUE.
    """

    inherited: Annotated[Inherited | None, Field(repr=False), Default(None)]


class LocalSetup(Setup, Inheritance):
    """How a command runs on this machine."""


class CommandStart(Start, Setup, Lifetime):
    """What a start of commands says, wherever they are to run."""


class LocalStart(CommandStart, Inheritance, Input):
    """The arguments of `job.run`."""

    commands: Required[CommandLines]
