"""GNU parallel's way of writing a command line, where that is not Cyclopts's."""

import os
import re

from cyclopts import App

from callboard.jobs.cli.templates.placeholders import has_placeholder
from callboard.jobs.events import Halt
from callboard.kernel.errors import InvalidInputError

SEPARATORS = (":::", "::::", ":::+", "::::+")

_HALTS: dict[str, Halt | None] = {
    "never": None, "0": None,
    "soon,fail=1": "soon", "1": "soon",
    "now,fail=1": "now", "2": "now",
}  # fmt: skip
_LIMIT = re.compile(r"[-+]?\d{1,9}|(?P<percent>\d{1,9})%")
_MEANT_FOR_HALT = re.compile(r"never|now|soon|-?\d+%?|\w+,\S*")


def halt_of(text: str | None) -> Halt | None:
    if text is not None and text not in _HALTS:
        raise InvalidInputError(
            f"--halt takes now,fail=1 or soon,fail=1 or never, not {text!r}. To stop at the first "
            "success, use --any."
        )
    return _HALTS[text or "never"]


def limit_of(text: str) -> int | None:
    """The value of `-j`. `None` is no limit."""
    if not (match := _LIMIT.fullmatch(text)):
        raise InvalidInputError(
            f"--jobs takes a number, 0 for no limit, or one that is relative to the CPUs, such as "
            f"50%, +2 or -1. It does not take {text!r}."
        )
    cpus = os.cpu_count() or 1
    if match["percent"]:
        return max(1, cpus * int(match["percent"]) // 100)
    return max(1, cpus + int(text)) if text.startswith(("+", "-")) else int(text) or None


def respell(command: App, words: list[str]) -> list[str]:
    """Put `--` where our options end, so that no input and no option of the command is ours.

    They end at `:::`, or already at a command that is given word by word, as in `gzip -k {}`.
    """
    arguments = command.assemble_argument_collection()
    with_value = {name for each in arguments if not each.is_flag() for name in each.names}
    ours, reads_input, is_first = list[str](), False, True
    rest = words[::-1]
    while rest and rest[-1] not in ("--", *SEPARATORS):
        word = rest[-1]
        if not word.startswith("-"):
            unquoted = is_first and not has_blank(word)
            if unquoted and (reads_input or any(map(_calls_for_input, rest))):
                break
            is_first = False
        ours.append(rest.pop())
        if word == "--halt" and not (rest and _MEANT_FOR_HALT.fullmatch(rest[-1])):
            ours.append("now,fail=1")
        elif word == "-0":  # Cyclopts would take it for a number.
            ours[-1], reads_input = "--null", True
        elif word.startswith("-"):
            options = [word] if word.startswith("--") else [f"-{letter}" for letter in word[1:]]
            valued = next((at for at, each in enumerate(options) if each in with_value), None)
            flags = options if valued is None else options[: valued + 1]
            reads_input |= not {"-0", "--null", "-I"}.isdisjoint(flags)
            if valued == len(options) - 1 and rest:
                ours.append(rest.pop())
    return [*ours, *(["--"] if rest and rest[-1] != "--" else []), *rest[::-1]]


def has_blank(word: str) -> bool:
    return any(map(str.isspace, word))


def _calls_for_input(word: str) -> bool:
    return word in SEPARATORS or (has_placeholder(word) and not has_blank(word))
