"""Our server's entry in a client's config. We own its command; the rest is the user's."""

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import frozen

from callboard.mcp.setup.document import ConfigDocument, Keys, MalformedError

NAME = "callboard"


def launcher() -> list[str]:
    """`-P` keeps a project's own modules from shadowing ours."""
    return [sys.executable, "-P", "-m", "callboard"]


def words_after(subcommand: str, argv: Sequence[str]) -> list[str] | None:
    """None unless `argv` runs that subcommand of some Callboard."""
    for at in range(1, len(argv)):
        if argv[at] == subcommand and os.path.basename(argv[at - 1]) == NAME:
            return list(argv[at + 1 :])
    return None


def split_flag(words: Sequence[str], flag: str) -> tuple[str | None, list[str]]:
    """The flag's value, and the other words."""
    value, rest, remaining = None, [], iter(words)
    for word in remaining:
        if word == flag:
            value = next(remaining, None)
        elif word.startswith(f"{flag}="):
            value = word.partition("=")[2]
        else:
            rest.append(word)
    return value, rest


def with_flags(words: Sequence[str], flags: Mapping[str, str]) -> list[str]:
    result = list(words)
    for flag, value in flags.items():
        old, rest = split_flag(result, flag)
        if old != value:
            result = [*rest, flag, value]
    return result


@frozen
class ConfigEntry:
    path: Path
    table: Keys
    """Where the file lists its servers."""
    flags: Mapping[str, str]
    kind: str | None = None
    """The `type` of a new entry."""
    one_array: bool = False
    """Whether `command` holds the arguments too."""
    forwarded: str | None = None
    """The list of variables that the server inherits, for a client that passes on few others."""

    @property
    def keys(self) -> Keys:
        return (*self.table, NAME)

    def argv(self, document: ConfigDocument) -> list[str] | None:
        """What the file says to run, if it has an entry of our name."""
        document.expect(dict, *self.table)
        if document.get(*self.keys) is None:
            return None
        command = document.get(*self.keys, "command")
        words = command if isinstance(command, list) else [command]
        words = [*words, *document.expect(list, *self.keys, "args")]
        return [word for word in words if isinstance(word, str)]

    def words(self, document: ConfigDocument) -> list[str]:
        """The server's options: those in the file, overridden by ours."""
        argv = self.argv(document)
        words = [] if argv is None else words_after("mcp", argv)
        if words is None:
            raise MalformedError(
                f"its server `{NAME}` does not run `callboard mcp`; rename or delete that entry"
            )
        return with_flags(words, self.flags)

    def add(self, document: ConfigDocument) -> None:
        words = self.words(document)
        argv = [*launcher(), "mcp", *words]
        fields: dict[str, Any] = (
            {"command": argv} if self.one_array else {"command": argv[0], "args": argv[1:]}
        )
        if self.forwarded and (keys := split_flag(words, "--pass-key")[0]):
            listed = document.expect(list, *self.keys, self.forwarded)
            missing = [name for name in keys.split(",") if name not in listed]
            fields[self.forwarded] = [*listed, *missing]
        if self.argv(document) is None:
            document.set(self.keys, {"type": self.kind, **fields} if self.kind else fields)
        else:
            for name, value in fields.items():
                document.set((*self.keys, name), value)

    def remove(self, document: ConfigDocument) -> None:
        if words_after("mcp", self.argv(document) or []) is not None:
            document.delete(self.keys)
