"""How to write a name at each kind of place in a script, so that any POSIX shell reads it back."""

import os
import re
from collections.abc import Callable

from attrs import Factory, define

from callboard.jobs.commands.syntax import HereDocument

Step = Callable[[str], str]

_NEEDS_NO_QUOTES = re.compile(r"[\w./+-]+", re.A)
_NOT_PLAIN = re.compile(r"[^\w./+:@-]")
_NOT_UTF_8 = re.compile(r"[\ud800-\udfff]+")
_NOTHING = "${0+}"


class NotTextError(Exception):
    """Says where the placeholder is, and what to do."""


@define
class Place:
    steps: list[Step] = Factory(list)
    """From the innermost script outwards. There are none if the scanner did not come here."""
    as_words: bool = False
    """The innermost script has no quotes around it, so each name is a word."""
    hazard: str | None = None
    """Why no quoting will do, so that only a plain name may stand here."""

    @property
    def is_bare(self) -> bool:
        return self.as_words and len(self.steps) == 1

    def quote(self, names: list[str]) -> str:
        if self.hazard and any(not name or _NOT_PLAIN.search(name) for name in names):
            raise NotTextError(
                f"{self.hazard} Only letters, digits and _ . / + - : @ may stand there."
            )
        text = " ".join(map(self.steps[0], names) if self.as_words else names)
        for step in self.steps[self.as_words :]:
            text = step(text)
        return text


def bare(name: str) -> str:
    return name if _NEEDS_NO_QUOTES.fullmatch(name) else always_quoted(name)


def always_quoted(name: str) -> str:
    return f"'{in_single_quotes(name)}'"


def in_single_quotes(name: str) -> str:
    return _with_bytes(name.replace("'", "'\"'\"'"), "'\"{}\"'")


def in_double_quotes(name: str) -> str:
    return _with_bytes(re.sub(r'[\\$`"]', r"\\\g<0>", name), "{}")


def after_a_variable(name: str) -> str:
    """In double quotes, where it must not lengthen the variable's name."""
    return f'""{in_double_quotes(name)}'


def in_a_comment(name: str) -> str:
    return _NOT_PLAIN.sub("_", name)


def in_a_document(name: str) -> str:
    """With an empty expansion in front, no line ends the here-document, or loses its tabs."""
    escaped = _with_bytes(re.sub(r"[\\$`]", r"\\\g<0>", name), "{}")
    return _NOTHING + escaped.replace("\n", f"\n{_NOTHING}")


def within(document: HereDocument, line: str, mark: str) -> Step:
    """For a place that `in_a_document` cannot serve. `line` has `mark` for each placeholder."""

    def checked(text: str) -> str:
        filled = line.replace(mark, text)
        ends = filled.lstrip("\t" * document.drops_tabs) == document.last_line
        may_end = line.count(mark) > 1 and text in document.last_line
        loses_tabs = document.drops_tabs and text.startswith("\t")
        if ends or may_end or loses_tabs or "\n" in text or _NOT_UTF_8.search(text):
            raise NotTextError(
                "in a here-document that cannot hold it. Set a variable first, as in name={}, and "
                "use that in a here-document with no quotes around its delimiter."
            )
        return text

    return checked


def _with_bytes(text: str, frame: str) -> str:
    """A command is stored as UTF-8, so `printf` makes the bytes that are not."""

    def printed(match: re.Match[str]) -> str:
        octal = "".join(f"\\{byte:o}" for byte in os.fsencode(match[0]))
        return frame.format(f"$(printf '{octal}')")

    return _NOT_UTF_8.sub(printed, text)
