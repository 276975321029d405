"""Starts a plain command, such as `gzip -9 'a b.txt'`, without the bash that would only become it.

Bash takes longer to start than many programs take to run. Given one program and literal words, it
adjusts a few variables, searches PATH and replaces itself, so the same start can be made directly:

- Bash itself says, once, which variables it passes on and which names it has built in.
- Whatever is in doubt is left to bash. So is a start that fails, and bash words the error.
"""

from __future__ import annotations

import os
import re
from collections import namedtuple
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import takewhile

Variables = dict[bytes, bytes]
Start = namedtuple("Start", "program argv environment")

_SYSTEM_BASH = ("/bin/bash", "/usr/bin/bash")  # One of the user's own may be a wrapper.
_OPTIONS = (["--norc", "-c"], ["--norc", "-o", "pipefail", "-c"])
_WORD = r"(?:[\w@+=:,./-]|'[^'\x00-\x1f\x7f]*')+"
_PLAIN = re.compile(rf" *{_WORD}(?: +{_WORD})* *", re.ASCII)
_LONGEST = 1 << 14
"""Characters. The system may refuse a longer script, which is one argument, and take its words."""
_STEERS_BASH = re.compile(rb"BASH|SHELLOPTS|POSIX|EXECIGNORE|LD_(?!LIBRARY_PATH)")
"""How the names begin of variables that give it functions, options or code to run first."""
_COMPUTED = {b"EPOCHREALTIME", b"EPOCHSECONDS", b"SECONDS", b"RANDOM", b"SRANDOM"}
"""If it inherits one of these, it may pass on a new value each time."""
_WORTH_ASKING_AFTER = 10
"""Commands in one setting. Asking costs as much as two of them."""
_PATIENCE_S = 2.0


def direct_start(argv: list[str], shared: Variables) -> Start | None:
    """What `argv` comes to, if it only has bash start a program. Call it in the command's folder.

    `shared` is its environment, with empty values for what differs from job to job.
    """
    if argv[0] not in _SYSTEM_BASH or argv[1:-1] not in _OPTIONS:
        return None
    if len(script := argv[-1]) > _LONGEST or not _PLAIN.fullmatch(script):
        return None
    words = [word.replace("'", "") for word in re.findall(_WORD, script, re.ASCII)]
    has_oldpwd = os.path.isdir(shared.get(b"OLDPWD", b""))
    return _bash(tuple(argv[:-1]), tuple(shared.items()), has_oldpwd).start_of(words)


class _Bash:
    """One bash, with its options, in one environment. That has the folder, as PWD."""

    def __init__(self, argv: tuple[str, ...], environment: Variables) -> None:
        self._argv, self._environment = argv, environment
        self._is_needed = any(_STEERS_BASH.match(name) or name in _COMPUTED for name in environment)
        self._commands = 0

    def start_of(self, words: list[str]) -> Start | None:
        self._commands += 1
        if self._is_needed or self._commands <= _WORTH_ASKING_AFTER:
            return None
        name = os.fsencode(words[0])
        if b"=" in name or name.startswith((b"%", b"-", b"+")):  # An assignment, a job, an option.
            return None
        if not self._built_in or name in self._built_in or not self._passed_on:
            return None
        program = name if b"/" in name else _search(name, self._passed_on.get(b"PATH", b""))
        return Start(program, words, {**self._passed_on, b"_": program}) if program else None

    @cached_property
    def _built_in(self) -> set[bytes]:
        return set(self._ask("compgen -b -k").split())

    @cached_property
    def _passed_on(self) -> Variables:
        entries = (each.partition(b"=") for each in self._ask("/usr/bin/env -0").split(b"\0")[:-1])
        return {name: value for name, _, value in entries}

    def _ask(self, script: str) -> bytes:
        """Empty if it fails, or has a warning, which each command's output must then have too."""
        with suppress(OSError, ImportError):  # Even an import needs a free descriptor.
            import subprocess

            with suppress(subprocess.TimeoutExpired):
                done = subprocess.run(
                    [*self._argv, script],
                    env=self._environment,
                    capture_output=True,
                    timeout=_PATIENCE_S,
                )
                return b"" if done.returncode or done.stderr else done.stdout
        return b""


@lru_cache(maxsize=16)
def _bash(
    argv: tuple[str, ...], environment: tuple[tuple[bytes, bytes], ...], _has_oldpwd: bool
) -> _Bash:
    """Bash passes OLDPWD on only while that folder exists, so each case has its own answers."""
    return _Bash(argv, dict(environment))


def _search(name: bytes, path: bytes) -> bytes | None:
    for program in _candidates(name, path):
        if os.access(program, os.X_OK) and os.path.isfile(program):
            return program
    return None


@lru_cache(maxsize=16)
def _candidates(name: bytes, path: bytes) -> list[bytes]:
    """Up to the first folder that is not absolute, such as `~/bin`, for which bash has rules."""
    folders = takewhile(os.path.isabs, path.split(b":"))
    return [os.path.join(folder, name) for folder in folders]
