"""`frozen.md`: bare facts. Reasons and guesses rot as the work moves on, so they are refused."""

import re
from collections.abc import Iterable, Iterator, Sequence

from attrs import evolve

from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.tasks.documents import markdown
from callboard.tasks.documents.markdown import BULLET, Span
from callboard.tasks.values import Fact

MOST_HARD_BYTES = 64 << 10
_DEFAULT = ("Facts",)

_ENGLISH = (
    "because|therefore|thus|hence|consequently|so that|due to|owing to|as a result|in order to|"
    "to avoid|to prevent|otherwise|or else|leads? to|led to|results in|causes|caused by|"
    "(?:will|would|could|can) cause|the reason|implies|(?:which|this|that|it) means|suggests|"
    "probably|possibly|presumably|apparently|maybe|perhaps|might|may be|could be|should be|"
    "(?:un)?likely|seems?|I (?:think|believe|suspect)|guess|in theory|theoretically"
)
_CHINESE = (
    "因为|由于|所以|因此|从而|导致|会引起|会造成|否则|后果|目的在于|为了避免|以防|免得|说明|意味着|"
    "推测|估计|大概|可能|应该是|理论上|原因"
)
_NOT_BARE = re.compile(
    rf"(?<![a-z0-9_/.-])(?:{_ENGLISH}|(?<=, )so|since(?= (?:it|they|we|there)\b))(?![a-z0-9_/-])"
    rf"|{_CHINESE}",
    re.I,
)
_TAG = re.compile(r"[\[【](fixed|settled|禁改|已定)[\]】]\s*", re.I)
_SETTLED = re.compile(r"(?:settled|spec|已定|口径)\s*[:：]\s*", re.I)
_DATE = re.compile(r"\s*[(（]\d{4}-\d\d-\d\d[)）]$")
_CODE = re.compile(r"`([^`]+)`")
_MEASURE = re.compile(r"(?<![\w.-])\d+(?:\.\d+)? ?(?:[A-Za-zµΩ°]{1,4}(?![A-Za-z])|%)", re.A)


def _entries(text: str) -> list[tuple[Fact, Span]]:
    titles = {each.line.end: each for each in markdown.headings(text)}
    starts = {each.line.start: each for each in titles.values()}
    entries: list[tuple[Fact, Span]] = []
    section, last = "", -1
    for number, span, line in markdown.prose(text):
        words = re.sub(rf"^{BULLET}\s+", "", line.strip())
        tag = _TAG.match(words)
        if heading := starts.get(span.start if number > 1 else 0):
            section = heading.title if heading.level > 1 else ""
        elif not words or words.startswith("<!--"):
            continue
        elif line[0] in " \t" and last == number - 1 and not tag:
            fact, whole = entries[-1]
            entries[-1] = evolve(fact, text=f"{fact.text} {words}"), Span(whole.start, span.end)
            last = number
        else:
            entries.append((Fact(words, section, bool(tag), number), span))
            last = number
    return entries


def parse(text: str) -> list[Fact]:
    return [fact for fact, _ in _entries(text)]


def show(fact: Fact) -> str:
    return f"{fact.section}: {fact.text}" if fact.section not in ("", *_DEFAULT) else fact.text


def _bare(entry: str) -> str:
    return " ".join(_DATE.sub("", _TAG.sub("", entry, 1)).split())


def check(entries: Iterable[str]) -> None:
    refusals = [
        f"{entry[:80]!r} has {', '.join(map(repr, dict.fromkeys(words)))}"
        for entry in map(markdown.as_line, entries)
        if (words := _NOT_BARE.findall(_CODE.sub("", entry)))
    ]
    if refusals:
        raise InvalidInputError(
            "Only bare facts can be frozen, with no reason, consequence or guess: "
            f"{'; '.join(refusals[:5])}. Nothing was written. Give the thing, its value and its "
            "source, and put the rest in the summary."
        )


def add(text: str, entries: Sequence[str], section: str | None, day: str) -> tuple[str, list[str]]:
    """The new text, and those of `entries` that it did not have."""
    check(entries)
    hard = [fact.text for fact in parse(text) if fact.hard]
    known, added = set(map(_bare, hard)), []
    for entry in (re.sub(r"^[-*+] ", "", markdown.as_line(each)) for each in entries):
        tag, prefix = _TAG.match(entry), _SETTLED.match(entry)
        settled = prefix or (tag and tag[1].lower() in ("settled", "已定"))
        if not (words := _bare(entry[prefix.end() :] if prefix else entry)):
            raise InvalidInputError(f"{entry!r} states no fact.")
        if words not in known:
            known.add(words)
            added.append(f"[{'settled' if settled else 'fixed'}] {words} ({day})")
    if added and len("".join([*hard, *added]).encode()) > MOST_HARD_BYTES:
        raise InvalidInputError(
            f"Frozen facts reach the model on every turn, so they stop at {MOST_HARD_BYTES >> 10} "
            "KB. A person can unfreeze some."
        )
    rows = [f"- {entry}" for entry in added]
    if rows and not section and (zone := markdown.zone(text, "frozen")):
        return markdown.insert_lines(text, zone.end, "\n".join([*rows, ""])), added
    titles = [markdown.as_line(section).lstrip("# ")] if section else _DEFAULT
    return markdown.add_to_section(text, titles, rows), added


def remove(text: str, words: str) -> tuple[str, Fact]:
    entries = _entries(text)
    found = (
        [each for each in entries if each[0].text == words]
        or [each for each in entries if _bare(each[0].text) == _bare(words)]
        or [each for each in entries if words.casefold() in each[0].text.casefold()]
    )
    if not found:
        raise NotFoundError(f"No frozen entry has {words[:200]!r}.")
    if len({fact.text for fact, _ in found}) > 1:
        listed = "; ".join(f"line {fact.line}, {fact.text[:80]!r}" for fact, _ in found[:10])
        raise InvalidInputError(f"{len(found)} frozen entries have {words[:200]!r}: {listed}.")
    fact, span = found[0]
    return text[: span.start] + text[text.find("\n", span.end) + 1 or len(text) :], fact


def touched(facts: Iterable[Fact], said: str) -> Iterator[str]:
    """A warning for each fact of which `said` has a term in backticks, or a number with a unit."""
    measures = {each.replace(" ", "").lower() for each in _MEASURE.findall(said)}
    for fact in facts:
        terms = [
            term
            for term in _CODE.findall(fact.text)
            if term in said and re.search(rf"(?<!\w){re.escape(term)}(?!\w)", said, re.A)
        ]
        terms += [m for m in _MEASURE.findall(fact.text) if m.replace(" ", "").lower() in measures]
        if terms:
            yield f"This touches {terms[0]!r}, frozen on line {fact.line}: {fact.text[:200]}"
