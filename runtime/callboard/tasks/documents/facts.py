"""`frozen.md`: bare facts. Reasons and guesses rot as the work moves on, so they are refused."""

import re
from collections.abc import Iterable, Iterator, Sequence

from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.tasks.documents import markdown
from callboard.tasks.documents.markdown import Span
from callboard.tasks.values import Fact

MOST_HARD_BYTES = 64 << 10
_DEFAULT = ("Facts", "工具冻结项")
_SECTION_LETTERS = 80
_MOST_SEARCHES = 1000
_KEY_SECTION = re.compile(
    r"写死|禁改|禁提|禁做|红线|已定|口径|冻结|硬值|数值表|"
    r"^[\W\d]*(?:fixed|settled|red lines)\s*(?:$|[:：(（])",
    re.I,
)
"""All that is under such a heading is hard, with or without a tag."""

_ENGLISH = (
    "because|therefore|thus|hence|consequently|so that|due to|owing to|as a result|in order to|"
    "so as to|to (?:avoid|prevent|ensure)|otherwise|or else|leads? to|led to|resulting in|"
    "(?<!the )(?<!test )results in|causes|caused|causing|would|(?:will|could|can|may) "
    "(?:cause|break|fail)|the reason(?! code| field| phrase)|(?:is|that's) why|implies|"
    "(?:which|this|that|it) means|suggests|probably|possibly|presumably|apparently|maybe|perhaps|"
    "might|may be|could be|should be|(?:un)?likely|seems?|appears to|looks like|in theory|"
    "(?:I|we) (?:think|believe|suspect|assume|expect)|guess|theoretically|(?<=[,;] )so|"
    r"since(?= (?:it|they|we|there)\b| the \w+ (?:is|are|has|does|cannot)\b)"
)
_CHINESE = (
    "因为|由于|所以|因此|因而|从而|导致|致使|会引起|会造成|否则|后果|目的在于|为了避免|为了|以防|以免|"
    "以便|免得|意味着|推测|猜测|大概|也许|或许|似乎|好像|应该是|理论上|(?<!尽)可能|估计(?!器|量)|"
    "原因(?!码|字段)|(?<!使用|安装|接口)说明(?!书|文档|文件)"
)
_NOT_BARE = re.compile(rf"(?<![a-z0-9_/.-])(?:{_ENGLISH})(?![a-z0-9_/-]|\.[a-z])|{_CHINESE}", re.I)
_TAG = re.compile(
    r"\A(?:>\s*(?:[-*+]\s+)?)?(?:\[[ xX]\]\s*)?([*_`]{0,3})\\?[\[【\uff3b]\s*"
    r"(?P<kind>fixed|settled|禁改|已定)\s*\\?[\]】\uff3d]\1?\s*",
    re.I,
)
"""Editors escape the brackets as they save, and people quote, tick or stress an entry."""
_LATER_TAG = re.compile(
    r"[\[【\uff3b][\s*_]*+(?:fixed|settled|禁改|已定)[\s*_]*+\\?[\]】\uff3d](?!\()", re.I
)
"""By hand, a tag also lands at the end of a line, or in a table's cell."""
_SETTLED = re.compile(r"(?:settled|spec|已定|口径)\s*[:：]\s*", re.I)
_DATE = re.compile(r"[(（]\d{4}-\d\d-\d\d[)）]$")
_CODE = re.compile(r"`([^`]+)`")
_MEASURE = re.compile(
    r"(?<![\w.-])\d+(?:\.\d+)? ?(?:(?:[kKMGT]i?)?B|[kMG]?Hz|[nuµm]?s|min|h|[kmuµ]?[VAWFHgm]|[kM]?Ω|"
    r"[kMG]?bps|cm|nm|px|dB|rpm|°[CF]?|(?:second|minute|hour|day|byte|bit)s?|%|毫秒|秒|分钟|小时|天)"
    r"(?![A-Za-z])",
    re.A,
)
_WORD = re.compile(r"\w+", re.A)


def _says_nothing(words: str, line: str) -> bool:
    return not words.strip("|:-[] ") or words[:4] == "<!--" or markdown.is_placeholder(line)


def _entries(text: str) -> list[tuple[Fact, Span]]:
    """An indented line goes on with the entry above it, unless it has a tag of its own."""
    starts = {each.line.start: each for each in markdown.headings(text)}
    found: list[tuple[list[str], list[Span], str, bool, int]] = []
    section, key_level, last, heading_end = "", 0, -1, 0
    for number, span, line in markdown.prose(text):
        words = markdown.unbulleted(line)
        tagged = bool(_TAG.match(words) or _LATER_TAG.search(_CODE.sub("", words)))
        if heading := starts.get(span.start if number > 1 else 0):
            is_title = heading.level == 1 and not heading_end
            section = "" if is_title else heading.title[:_SECTION_LETTERS]
            heading_end = heading.line.end
            if not 0 < key_level < heading.level:
                key_level = heading.level if _KEY_SECTION.search(section) else 0
        elif span.start < heading_end or _says_nothing(words, line):
            continue
        else:
            if line[0] not in " \t" or last != number - 1 or tagged:
                found.append(([], [], section, tagged or key_level > 0, number))
            found[-1][0].append(words)
            found[-1][1].append(span)
            last = number
    return [
        (Fact(" ".join(rows), section, hard, number), Span(spans[0].start, spans[-1].end))
        for rows, spans, section, hard, number in found
    ]


def parse(text: str) -> list[Fact]:
    return [fact for fact, _ in _entries(text)]


def show(fact: Fact) -> str:
    plain = markdown.is_called(fact.section, ("", *_DEFAULT))
    return fact.text if plain else f"{fact.section}: {fact.text}"


def _bare(entry: str) -> str:
    return " ".join(_DATE.sub("", _TAG.sub("", entry)).split())


def check(entries: Iterable[str]) -> None:
    refusals = [
        f"{entry[:80]!r} has {', '.join(map(repr, dict.fromkeys(words)))}"
        for entry in map(markdown.as_line, entries)
        if (words := _NOT_BARE.findall(_CODE.sub("`", entry)))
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
        settled = prefix or (tag and tag["kind"].lower() in ("settled", "已定"))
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
    title = markdown.as_line(section or "").lstrip("# ")
    if rows and not title and (zone := markdown.zone(text, "frozen")):
        return markdown.insert_lines(text, zone.end, "\n".join([*rows, ""])), added
    titles = [_heading_for(text, title)] if title else _DEFAULT
    return markdown.add_to_section(text, titles, rows, alone=True), added


def _heading_for(text: str, name: str) -> str:
    """`禁提` finds `二、禁提方案`, and `timing` finds `2. Timing`."""
    name = markdown.headings(f"## {name}")[0].title
    titles = [each.title for each in markdown.headings(text) if each.level > 1]
    if any(markdown.is_called(each, [name]) for each in titles):
        return name
    part = re.compile(rf"(?<![a-z0-9]){re.escape(name)}(?![a-z0-9])", re.I)
    having = list(filter(part.search, titles))
    return having[0] if len(having) == 1 else name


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
    words = set(_WORD.findall(said))  # Rules most terms out, with no search of all that was said.
    searched: dict[str, bool] = {}

    def is_said(term: str) -> bool:
        room = term not in searched and len(searched) < _MOST_SEARCHES
        if room and words.issuperset(_WORD.findall(term)):
            alone = rf"(?<!\w){re.escape(term)}(?!\w)"
            searched[term] = term in said and bool(re.search(alone, said, re.A))
        return searched.get(term, False)

    for fact in facts:
        terms = list(filter(is_said, _CODE.findall(fact.text)))
        terms += [m for m in _MEASURE.findall(fact.text) if m.replace(" ", "").lower() in measures]
        if terms:
            yield f"This touches {terms[0]!r}, frozen on line {fact.line}: {fact.text[:200]}"
