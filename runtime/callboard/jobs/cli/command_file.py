"""Commands from a file or from stdin: one a line."""

import io
from collections.abc import Iterator
from functools import partial

from callboard.jobs.commands.options import MAX_COMMAND_CHARS
from callboard.jobs.handles.starts import gather
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.oserrors import explained


def read_commands(path: str) -> list[str]:
    """`-` is stdin. Blank lines and `#` comments are skipped."""
    name = "stdin" if path == "-" else path
    try:
        with (
            explained(f"read {name}", InvalidInputError),
            open(0 if path == "-" else path, encoding="utf-8-sig") as file,
        ):
            return gather(_commands(file, name))
    except UnicodeDecodeError:
        raise InvalidInputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def _commands(file: io.TextIOBase, name: str) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, MAX_COMMAND_CHARS + 1), ""), 1):
        command = line.strip()
        if "\0" in line:
            raise InvalidInputError(f"{name} has a NUL on line {number}. Save it as UTF-8 text.")
        if len(line.removesuffix("\n")) > MAX_COMMAND_CHARS:
            raise InvalidInputError(
                f"Line {number} of {name} is too long to be a command, which has at most "
                f"{MAX_COMMAND_CHARS:,} characters."
            )
        if not command or command.startswith("#"):
            continue
        if (len(command) - len(command.rstrip("\\"))) % 2:
            raise InvalidInputError(
                f"Line {number} of {name} ends with a backslash, but each line is a command of "
                "its own. Join the lines, or put them in a script."
            )
        yield command
