"""What a command takes from its caller: variables, resources and umask."""

import os
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import orjson
from pydantic import Field
from typing_extensions import TypedDict

from callboard.keeper import resources
from callboard.kernel import api_keys
from callboard.kernel.operations import Default, Model, Name

_KEYS = tuple(f"{name}=".encode() for name in api_keys.VARIABLES)

# A profile sets these for a person at a terminal, so only a change for the job itself counts.
_NO_PERSON = {
    b"EDITOR": b"false",
    b"VISUAL": b"false",
    b"PAGER": b"cat",
    b"GIT_PAGER": b"cat",
    b"MANPAGER": b"cat",
}
# Whoever has set one of these has said what is wanted.
_UNLESS_SET = {
    b"PYTHONUNBUFFERED": b"1",
    b"GIT_EDITOR": b"true",  # Git then takes the message that it proposed, if there is one.
    b"GIT_TERMINAL_PROMPT": b"0",
    b"GCM_INTERACTIVE": b"never",
    b"GH_PROMPT_DISABLED": b"1",
    b"PIP_NO_INPUT": b"1",
    b"DEBIAN_FRONTEND": b"noninteractive",
}

_Limit = Annotated[int, Field(ge=-(1 << 63), lt=1 << 63)]


class Resources(Model):
    niceness: Annotated[int, Field(ge=-20, le=20)]
    cpus: Annotated[list[Annotated[int, Field(ge=0, lt=1 << 16)]], Field(max_length=1 << 16)]
    """Its affinity. Empty where the system has none."""
    limits: Annotated[dict[Name, tuple[_Limit, _Limit]], Field(max_length=64)]
    """Soft and hard, by names such as NOFILE."""


class Traits(TypedDict, total=False):
    """What a command takes from its caller besides variables. By default it has the owner's.

    Args:
        resources: The caller's niceness, CPUs and limits.
    """

    umask: Annotated[Annotated[int, Field(ge=0, le=0o777)] | None, Default(None)]
    resources: Annotated[Resources | None, Default(None)]


def capture() -> bytes:
    """This process's environment, byte for byte."""
    return b"\0".join(name + b"=" + value for name, value in os.environb.items())


def umask() -> int:
    """Not by `os.umask`, which reads it only by changing it for every thread."""
    with suppress(FileNotFoundError):
        if shown := re.search(rb"\nUmask:\s*(\d+)", Path("/proc/self/status").read_bytes()):
            return int(shown[1], 8)
    with tempfile.TemporaryDirectory() as scratch:  # macOS shows it only in what we make.
        (probe := Path(scratch, "probe")).mkdir(0o777)
        return ~probe.stat().st_mode & 0o777


def traits() -> Traits:
    """This process's own."""
    own = resources.own()
    own["limits"] = {name: tuple(pair) for name, pair in own["limits"].items()}
    return {"umask": umask(), "resources": Resources(**own)}


def unattended(inherited: Mapping[bytes, bytes]) -> dict[bytes, bytes]:
    """`inherited`, for work that has no terminal and nobody to ask."""
    return {**_UNLESS_SET, **inherited, **_NO_PERSON}


def compose(
    inherited: bytes | None, changes: Mapping[str, str | None], wanted: Resources | None
) -> bytes:
    """The file that the keeper reads. By default it has what we have. None unsets a variable."""
    given = (capture() if inherited is None else inherited).split(b"\0")
    variables = unattended({name: v for name, _, v in (each.partition(b"=") for each in given)})
    for name, value in changes.items():
        variables.pop(os.fsencode(name), None)
        if value is not None:
            variables[os.fsencode(name)] = os.fsencode(value)
    variables[b""] = orjson.dumps(dict(wanted) if wanted else resources.own())
    entries = [name + b"=" + value for name, value in variables.items()]
    # A daemon must know its clients' keys, to blank them when output goes into the journal.
    api_keys.learn(
        os.fsdecode(each.partition(b"=")[2]) for each in entries if each.startswith(_KEYS)
    )
    return b"\0".join(entries)
