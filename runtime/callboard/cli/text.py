"""Text for a terminal. What users wrote stays text: no escape of theirs gets through."""

import os
import re
import sys
import time
from collections.abc import Sequence
from typing import TextIO

import orjson
from rich.cells import cell_len, set_cell_size

from callboard.kernel.text import shorten

_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str, width: int | None = None, *, lines: bool = False) -> str:
    def show(match: re.Match[str]) -> str:
        return match[0] if lines and match[0] in "\n\t" else ascii(match[0])[1:-1]

    text = _UNPRINTABLE.sub(show, text)
    return text if width is None else shorten(text, width, "...")  # Latin-1 has no ellipsis.


def quoted(text: str) -> str:
    """All of it, behind a margin, so that none of its lines can pass for one of ours."""
    return "\n".join(f"  | {line}" for line in plain(text, lines=True).split("\n"))


def local_time(at: float) -> str:
    return time.strftime("%F %T", time.localtime(at))


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned, and never wrapped or cut. A rich `Table` would take half a second for 1,000 rows."""
    padded = list(zip(*rows, strict=True))[:-1]
    widths = [max(map(cell_len, column)) for column in padded]
    return ["  ".join([*map(set_cell_size, row[:-1], widths), row[-1]]) for row in rows]


def can_redraw(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def print_table(rows: Sequence[Sequence[str]]) -> None:
    print("\n".join(table(rows)))


def print_json(value: object) -> None:
    import attrs

    def fields(each: attrs.AttrsInstance) -> object:
        return attrs.asdict(each, recurse=False)

    sys.stdout.flush()
    sys.stdout.buffer.write(orjson.dumps(value, fields, orjson.OPT_APPEND_NEWLINE))
