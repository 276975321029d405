"""The cleaned view of output: what a terminal would be left showing, as plain text.

Escapes and control characters go. A line that is drawn again, after a carriage return or a move
up, is replaced whole. Each stream draws only over its own lines, so a progress bar cannot wipe
out an error on the other; and clearing the screen wipes out nothing.
"""

import re
from collections.abc import Iterator, Sequence

from callboard.jobs.output.colours import restyle
from callboard.jobs.output.files import Chunk

# Nothing here can backtrack, and an escape that never closes costs at most its line.
_ESCAPE = (
    r"\x1b\[(?P<numbers>[0-?]*+)[ -/]*+(?P<final>[@-~])?"
    r"|\x1b[\]PX^_][^\x07\x1b\n]*+(?:\x07|\x1b\\)?"
    r"|\x1b[ -/]*+[0-~]?"
)
_CONTROLS = r"\x00-\x08\x0b-\x1f\x7f-\x9f"
_TOKEN = re.compile(rf"{_ESCAPE}|[{_CONTROLS}]|(?P<text>[^{_CONTROLS}]++)")
_CONTROL = re.compile(f"[{_CONTROLS}]")
_COLOUR = re.compile(r"\x1b\[[0-9;:]*+m")
_CUT_SHORT = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+|[\]PX^_][^\x07\x1b\n]*+|[ -/]*+)\x1b\[")
_UNFINISHED = re.compile(
    rb"(?:\x1b(?:\[[0-?]*+[ -/]*+|[\]PX^_][^\x07\x1b\n]*+\x1b?|[ -/]*+)"
    rb"|[\xc2-\xdf]|[\xe0-\xef][\x80-\xbf]?|[\xf0-\xf4][\x80-\xbf]{0,2})\Z"
)
LONGEST_ESCAPE = 4096
_MARK = "\x1b"  # No text that we draw holds it, so it can stand around the name of a style.


def unfinished(data: bytes) -> int:
    """How many bytes at the end are the start of a character or an escape."""
    match = _UNFINISHED.search(data[-LONGEST_ESCAPE:])
    return len(match[0]) if match else 0


def clean(chunks: Sequence[Chunk]) -> str:
    # Taking colours out first is only for speed. An escape that one cut short would run on.
    parts = [
        (stream, text if _CUT_SHORT.search(text) else _COLOUR.sub("", text))
        for stream, text in _decode(chunks)
    ]
    return _draw(parts, in_colour=False)


def clean_in_colour(chunks: Sequence[Chunk]) -> list[tuple[str, str]]:
    """The same text, as pairs of a style from `colours` and a run of text."""
    text = _draw(list(_decode(chunks)), in_colour=True)
    fields = ["", *text.split(_MARK)]
    return [(style, run) for style, run in zip(fields[::2], fields[1::2], strict=True) if run]


def _draw(decoded: list[tuple[str, str]], *, in_colour: bool) -> str:
    parts = [(stream, text.replace("\r\n", "\n")) for stream, text in decoded]
    streams = {stream for stream, _ in parts}
    whole_lines = len(streams) == 1 or all(text.endswith("\n") for _, text in parts[:-1])
    if whole_lines and "gap" not in streams and not any(_CONTROL.search(t) for _, t in parts):
        return "".join(text for _, text in parts)
    rows: list[_Row] = []
    pens: dict[str, _Pen] = {}
    for stream, text in parts:
        if stream == "gap":
            pens.clear()  # What was drawn before the gap is out of reach.
        pens.setdefault(stream, _Pen(rows, in_colour)).draw(text)
    lines = [("".join(row.parts), row.ended) for row in rows]
    shown = [(text, ended) for text, ended in lines if text or ended]
    return "\n".join(text for text, _ in shown) + ("\n" if shown and shown[-1][1] else "")


def _decode(chunks: Sequence[Chunk]) -> Iterator[tuple[str, str]]:
    """Joins the characters and escapes that a write on the other stream has split."""
    held: dict[str, bytes] = {}
    for chunk in chunks:
        if chunk.dropped:
            held.clear()
            yield "gap", f"[... {chunk.dropped:,} bytes dropped ...]\n"
            continue
        data = held.pop(chunk.stream, b"") + chunk.data
        if cut := unfinished(data):
            data, held[chunk.stream] = data[:-cut], data[-cut:]
        yield chunk.stream, data.decode(errors="replace")
    for stream, data in held.items():
        yield stream, data.decode(errors="replace")


class _Row:
    """One line, or a block of lines that is out of every pen's reach."""

    __slots__ = ("ended", "parts")

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.ended = False


class _Pen:
    """One stream's cursor. It knows its row, and whether it is back at that row's start."""

    _REACH = 1000  # Rows. No terminal is taller, and text above this is kept in blocks.

    def __init__(self, page: list[_Row], in_colour: bool) -> None:
        self._in_colour = in_colour
        self._page = page
        self._rows: list[_Row] = []
        self._at = 0
        self._rewound = False
        self._style = ""

    def draw(self, text: str) -> None:
        for token in _TOKEN.finditer(text):
            if token["text"]:
                self._write(token["text"])
            elif token["final"] == "m" and self._in_colour:
                self._style = restyle(self._style, token["numbers"])
            elif token["final"]:
                number = token["numbers"]
                self._obey(token["final"], int(number[:4]) if number.isdigit() else 0)
            elif token[0] == "\r":
                self._rewound = True
            elif token[0] == "\b" and (parts := self._row().parts):
                last = parts.pop()
                style, run = last.split(_MARK)[1:3] if last[0] == _MARK else ("", last)
                parts += (_marked(style, piece) for piece in _without_last(run))

    def _write(self, text: str) -> None:
        lines = text.rsplit("\n", self._REACH)
        if len(lines) > self._REACH:
            self._erase_below()
        for index, line in enumerate(lines):
            if index:
                self._row().ended = True
                self._at, self._rewound = self._at + 1, True
            if line:
                row = self._row()
                if self._rewound:
                    row.parts, self._rewound = [], False
                row.parts.append(_marked(self._style, line))
        if len(lines) > self._REACH:
            self._rows, self._at = self._rows[self._at - self._REACH + 1 :], self._REACH - 1

    def _obey(self, final: str, number: int) -> None:
        if final in "AF":
            self._at, self._rewound = max(0, self._at - min(number or 1, self._REACH)), True
        elif final in "BE":
            self._at, self._rewound = min(len(self._rows), self._at + (number or 1)), True
        elif final == "G" and number <= 1:
            self._rewound = True
        elif final == "C" and not self._rewound:
            self._write(" ")
        elif final in "KJ" and self._at < len(self._rows) and not (final == "J" and number):
            if self._rewound or number:
                self._rows[self._at].parts, self._rows[self._at].ended = [], False
            if final == "J":
                self._erase_below()
        elif final in "Hf" and self._at < len(self._rows) and any(self._rows[self._at].parts):
            self._write("\n")

    def _erase_below(self) -> None:
        for row in self._rows[self._at + 1 :]:
            row.parts, row.ended = [], False
        del self._rows[self._at + 1 :]

    def _row(self) -> _Row:
        if self._at == len(self._rows):
            self._rows.append(_Row())
            self._page.append(self._rows[-1])
        return self._rows[self._at]


def _marked(style: str, text: str) -> str:
    return f"{_MARK}{style}{_MARK}{text}{_MARK}{_MARK}" if style else text


def _without_last(text: str) -> list[str]:
    """Halves the last piece until it is short, so that backspaces do not copy a long line each."""
    pieces = []
    while len(text) > 64:
        pieces.append(text[: len(text) // 2])
        text = text[len(text) // 2 :]
    return [*pieces, text[:-1]] if text[:-1] else pieces
