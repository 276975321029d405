"""Finds sections and zones by their offsets, so that all around an edit is kept byte for byte.

These read like the clean forms: CRLF or CR line ends and a BOM; `*`, `+` and `•` bullets;
full-width colons and brackets; and headings in any case, in bold or underlined.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

Titles = Sequence[str]
"""What a section may be called. We write the first."""

_HEADING_OR_FENCE = re.compile(
    r"^\ufeff?(?: {0,3}(#{1,6})[ \t\xa0\u3000]+([^\n]*)|[ \t]*(`{3,}|~{3,})([^\n]*))", re.M
)
_UNDERLINED = (
    r"(?:\A\ufeff?|(?<=\n\n)|(?<=\n\r\n))((?:\*\*)?[^\W\d][^\n]*+)\n(={3,}|-{3,})[ \t\r]*$"
)
_STRUCTURE = re.compile(f"{_HEADING_OR_FENCE.pattern}|{_UNDERLINED}", re.M)
_NO_LIST_ROW = re.compile(r"\n(?![-\n])")
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_UNDERLINE = re.compile(r"^(?= {0,3}(?:=+|-+)[ \t]*$)", re.M)
BULLET = r"(?:\\?[-*+•]|\d+[.)])"
_BULLETED = re.compile(rf"\A{BULLET}\s+")
_PLACEHOLDER = re.compile(
    r"(?:[-*+] )?(?:\[ ?\]? ?)?（(?:待写|待列|待记录|暂无|暂无阻塞)）(?: ?\])?"
)


class Span(NamedTuple):
    start: int
    end: int


class Heading(NamedTuple):
    level: int
    title: str
    line: Span


def is_placeholder(line: str) -> bool:
    """What the Chinese layout puts in a section that has nothing yet."""
    return bool(_PLACEHOLDER.fullmatch(line.strip()))


def unbulleted(line: str) -> str:
    return _BULLETED.sub("", line.strip())


def _title(words: str) -> str:
    """Without closing hashes, which a space must precede: `C#` is a title."""
    bare = words.rstrip("#")
    title = bare.strip() if bare[-1:] in " \t" else words
    return title[2:-2] if title[:2] == title[-2:] in ("**", "__") and title[4:] else title


def _structure(text: str) -> Iterator[re.Match[str]]:
    """A search would try every letter, and an old task's notes are thousands of a list's rows."""
    starts = (each.start() for each in _NO_LIST_ROW.finditer(f"\n{text}"))
    return filter(None, (_STRUCTURE.match(text, start) for start in starts))


@lru_cache(maxsize=8)  # One request asks a document for several of its sections.
def _scan(text: str) -> tuple[list[Heading], list[Span], bool]:
    """The headings, the fenced blocks, and whether a fence is left open. That hides nothing."""
    found: list[Heading] = []
    fences: list[Span] = []
    opener, kept = None, 0
    for match in _structure(text):
        line = Span(match.start(), min(match.end() + 1, len(text)))
        if match[1]:
            found.append(Heading(len(match[1]), _title(match[2].strip()), line))
        elif match[5]:
            found.append(Heading(1 if "=" in match[6] else 2, _title(match[5].strip()), line))
        elif opener is None:
            opener, kept = (None if "`" in match[4] else match), len(found)
        elif match[3].startswith(opener[3]) and not match[4].strip():
            fences.append(Span(opener.start(), line.end))
            opener = None
            del found[kept:]
    return found, fences, opener is not None


def headings(text: str) -> Sequence[Heading]:
    return _scan(text)[0]


def unfenced(text: str) -> Iterator[Span]:
    """The stretches between fenced blocks."""
    done = 0
    for fence in _scan(text)[1]:
        yield Span(done, fence.start)
        done = fence.end
    yield Span(done, len(text))


def lines(text: str) -> list[str]:
    """With their ends. Only a line feed ends one, as in an editor."""
    return _LINE.findall(text)


def prose(text: str) -> Iterator[tuple[int, Span, str]]:
    """The number, place and text of each line outside a fenced block, without its end or a BOM."""
    fences = _scan(text)[1][::-1]
    for number, match in enumerate(_LINE.finditer(text), 1):
        while fences and fences[-1].end <= match.start():
            fences.pop()
        if not fences or match.start() < fences[-1].start:
            start = match.start() + match[0].startswith("\ufeff")
            line = text[start : match.end()].rstrip("\r\n")
            yield number, Span(start, start + len(line)), line


def is_called(title: str, titles: Titles) -> bool:
    """A colon or a remark in brackets may follow the name."""
    names = title.casefold(), re.split(r"[:：(（]", title, maxsplit=1)[0].strip().casefold()
    return any(each.casefold() in names for each in titles)


def sections(text: str, titles: Titles, *, alone: bool = False) -> list[tuple[Heading, Span]]:
    """Each of that name, and where its body is: with subsections, unless it is wanted `alone`."""
    found, named = headings(text), list[tuple[Heading, Span]]()
    for index, heading in enumerate(found):
        inside = named and heading.line.start < named[-1][1].end
        if not inside and is_called(heading.title, titles):
            level = 6 if alone else max(heading.level, 2)
            later = (found[each] for each in range(index + 1, len(found)))
            ends = (each.line.start for each in later if each.level <= level)
            named.append((heading, Span(heading.line.end, next(ends, len(text)))))
    # A document's own title may be the same words as one of its sections.
    titled = named[1:] and named[0][0] is found[0] and found[0].level == 1
    return named[1:] if titled else named


def section(text: str, titles: Titles, *, alone: bool = False) -> Span | None:
    """The body of the first."""
    return next((span for _, span in sections(text, titles, alone=alone)), None)


def _filled(text: str, span: Span | None) -> str:
    found = clean(text[span.start : span.end]) if span else ""
    return "" if is_placeholder(found) else found


def body(text: str, titles: Titles) -> str:
    """Of the first section of that name."""
    return _filled(text, section(text, titles))


def bodies(text: str, titles: Titles) -> str:
    """Of every section of that name, for a list that may go on under a second heading."""
    return "\n".join(_filled(text, span) for _, span in sections(text, titles))


def clean(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").strip()


def splice(text: str, span: Span, new: str) -> str:
    """`new` gets the line ends that `text` has."""
    if text.partition("\n")[0].endswith("\r"):
        new = new.replace("\n", "\r\n")
    return text[: span.start] + new + text[span.end :]


def insert_lines(text: str, at: int, new: str) -> str:
    return splice(text, Span(at, at), "\n" * (text[at - 1 : at] not in ("", "\n", "\ufeff")) + new)


def append(text: str, block: str) -> str:
    """After a blank line."""
    gap = "\n" * bool(clean(text) and not text.endswith(("\n\n", "\n\r\n")))
    return insert_lines(text, len(text), f"{gap}{block}\n")


def set_section(text: str, titles: Titles, new: str) -> str:
    if (span := section(text, titles)) is None:
        return append(text, f"## {titles[0]}\n\n{new}")
    return insert_lines(splice(text, span, ""), span.start, f"\n{new}\n\n")


def add_to_section(text: str, titles: Titles, rows: Iterable[str], *, alone: bool = False) -> str:
    """After its last line; or, if it is wanted `alone`, before its first subsection."""
    if not (new := "\n".join(rows)):
        return text
    if not (named := sections(text, titles, alone=alone)):
        return append(text, f"## {titles[0]}\n\n{new}")
    _, span = named[-1]
    filled = text[span.start : span.end].rstrip()
    before, _, last = filled.rpartition("\n")
    if is_placeholder(last):
        return splice(
            text, Span(span.start + len(filled) - len(last), span.start + len(filled)), new
        )
    if re.match(r"<!--\s*[\w:]+:begin", last):  # It opens the next section's zone.
        filled = before.rstrip()
    if not filled:
        return insert_lines(text, span.start, f"\n{new}\n")
    return insert_lines(
        text, text.find("\n", span.start + len(filled)) + 1 or len(text), f"{new}\n"
    )


def zone(text: str, name: str) -> Span | None:
    """Between `<!-- NAME:begin -->` and its end. If a marker has been lost, there is none.

    A marker begins its line, outside any fence, so a person can write about one. What follows it
    on that line is not in the zone: moved to a line of its own, that could close a fence.
    """
    marker = re.compile(
        rf"^\ufeff?[ \t]*<!--[ \t]*{name}:(begin|end)\b[^>\n]*-->.*?(?=\r?$)", re.I | re.M
    )
    start = None
    for match in (match for span in unfenced(text) for match in marker.finditer(text, *span)):
        if match[1].lower() == "begin":
            start = match.end()
        elif start is not None:
            return Span(start, match.start())
    return None


def marked(name: str, inside: str) -> str:
    return f"<!-- {name}:begin -->\n{inside}\n<!-- {name}:end -->"


def set_zone(text: str, name: str, new: str, under: Titles = ()) -> str:
    if span := zone(text, name):
        return splice(text, span, f"\n{new}\n")
    block = marked(name, new)
    return add_to_section(text, under, [block]) if under else append(text, block)


def as_line(text: str) -> str:
    """Someone's words, unable to end the line or the zone that they are in."""
    return " ".join(text.split()).replace("<!--", "<\\!--")


def as_block(text: str, within: str = "") -> str:
    """Someone's words, unable to open a section or a fence, or to close one of `within`."""
    text = clean(text).replace("\r", "\n").replace("<!--", "<\\!--")
    parts, done = [], 0
    for start, end in [Span(0, len(text))] if _scan(within)[2] else unfenced(text):
        outside = _HEADING_OR_FENCE.sub(lambda match: f"\\{match[0]}", text[start:end])
        parts += [text[done:start], _UNDERLINE.sub(r"\\", outside)]
        done = end
    return "".join(parts)


def last_rows(text: str, count: int) -> list[str]:
    """Of a list, without their bullets."""
    kept: list[str] = []
    end = len(text)
    while end > 0 and len(kept) < count:
        start = text.rfind("\n", 0, end)
        row, end = text[start + 1 : end].strip(), start
        if row and not (row[:4] == "<!--" or is_placeholder(row) or _HEADING_OR_FENCE.match(row)):
            row = unbulleted(row)
            kept.append(row[2:-2] if row[:2] + row[-2:] == "[  ]" else row)
    return kept[::-1]
