"""A command with GNU parallel's placeholders, and what each stands for."""

import re
from collections.abc import Callable, Sequence

from callboard.jobs.cli.inputs import MAX_BYTES
from callboard.jobs.cli.templates.places import MARK, find_places
from callboard.jobs.cli.templates.quoting import NotTextError
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import shorten

_OF_THE_SHELL = r"\\[\\{]|\$[${]"
"""Matched only to be passed over, as in `${#}` and `\\{}`."""
_PARTS = r"\.|//|/\.|/"
_ANY = re.compile(rf"{_OF_THE_SHELL}|(\{{(?:{_PARTS}|#|)\}})")
_EXTENSION = re.compile(r"\.[^/.]*\Z")
_FILLS_ITS_OWN = re.compile(
    r"""
    \s-(exec|ok)(dir)?\s .*? (\{\}['"]?\s+\+ | \\; | ';' | ";")
    | \bxargs (\s+-\S+ (\s+[^\s-]\S*)?)*? \s+ (-\w*I\s*['"]?\{\} | (-i|--replace)(=?\{\})?\s) .*
    | \bfd(find)?\s [^|;&]*? (?<=\s)(-[xX]|--exec(-batch)?)\s .*
    | (^|[|;&(\n]) \s* (parallel|callboard\s+run)\s .*
    """,
    re.S | re.X,
)
"""A part of a command in which the braces are those of find, xargs, fd or parallel."""


def _folder(name: str) -> str:
    """As dirname(1)."""
    folder = name.rstrip("/").rpartition("/")[0].rstrip("/")
    return folder or ("/" if name.startswith("/") else ".")


_PART: dict[str, Callable[[str], str]] = {
    "": lambda name: name,
    ".": lambda name: _EXTENSION.sub("", name),
    "/": lambda name: name.rpartition("/")[2],
    "//": _folder,
    "/.": lambda name: _EXTENSION.sub("", name.rpartition("/")[2]),
}


def has_placeholder(command: str) -> bool:
    """One that is not another program's, as that of `find -exec` is."""
    return MARK in _own_marked(command)


def needs_input(command: str) -> bool:
    """Whether such a placeholder has no quotes around it, and so cannot well be JSON or code."""
    return any(place.is_bare for place in find_places(_own_marked(command)))


def _own_marked(command: str) -> str:
    theirs = [range(*match.span()) for match in _FILLS_ITS_OWN.finditer(command)]

    def mark(match: re.Match[str]) -> str:
        is_ours = match[1] and not any(match.start() in span for span in theirs)
        return MARK if is_ours else match[0]

    return _ANY.sub(mark, command)


class Template:
    """`sources` is how many inputs a job has, and `whole` what is written in place of `{}`."""

    def __init__(self, command: str, sources: int = 1, whole: str | None = None) -> None:
        if whole == "":
            raise InvalidInputError("-I needs the text that stands for an input, as in -I @.")
        self._slots: list[tuple[str, int | None, str]] = []
        """Each as it is written, with its source, if it names one, and its part of the input."""
        numbers = "|".join(str(number + 1) for number in range(sources))
        pattern = (
            rf"(?P<whole>{re.escape(whole or '{}')})|{_OF_THE_SHELL}|(?P<slot>\{{%\}})|"
            rf"\{{(?=[^}}])(?P<source>{numbers})?(?P<part>{_PARTS}|(?<=\{{)#|)\}}"
        )
        marked = re.sub(pattern, self._mark, command)
        if not self._slots:
            self._slots.append(("{}", None, ""))
            marked = f"{marked.rstrip()} {MARK}"
        self._texts, self._places = marked.split(MARK), find_places(marked)

    def _mark(self, match: re.Match[str]) -> str:
        if match["slot"]:
            raise InvalidInputError("{%} is not supported. {#} is a number that no other job has.")
        if match["whole"] is None and match["part"] is None:
            return match[0]
        source = int(match["source"]) - 1 if match["source"] else None
        self._slots.append((match[0], source, match["part"] or ""))
        return MARK

    def fill_all(self, rows: Sequence[Sequence[str]]) -> list[str]:
        commands, size = list[str](), 0
        for number, names in enumerate(rows, 1):
            commands.append(self._fill(number, names))
            if (size := size + len(commands[-1])) > MAX_BYTES:
                raise InvalidInputError(
                    f"The commands come to over {MAX_BYTES >> 20} MiB. Use a script, or batches."
                )
        return commands

    def _fill(self, number: int, names: Sequence[str]) -> str:
        command = [self._texts[0]]
        for (written, source, part), place, after in zip(
            self._slots, self._places, self._texts[1:], strict=True
        ):
            chosen = names if source is None else [names[source]]
            values = [str(number)] if part == "#" else [*map(_PART[part], chosen)]
            try:
                command += place.quote(values), after
            except NotTextError as error:
                raise InvalidInputError(
                    f"Nothing was run. Input {number}, {shorten(' '.join(chosen), 200)!r}, might "
                    f"not stay text, because {written} is {error}"
                ) from None
        return "".join(command)
