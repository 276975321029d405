"""Search over all the text in a store. There is no index: it reads, newest first."""

import heapq
import re
import time
from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated

import trio
from attrs import frozen
from pydantic import Field

from callboard.agents.conversations.ops import activity
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import StoredMessage
from callboard.agents.goals.state import Goal
from callboard.agents.mail.state import Mail
from callboard.agents.view.transcript import speaker_of
from callboard.jobs.groups.state import Group
from callboard.jobs.output import pages
from callboard.jobs.output.service import Outputs, final_size
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.ids import number_of
from callboard.kernel.operations import Name, Seq, operation
from callboard.kernel.scopes import off_loop
from callboard.page.nodes import Node, job_node, nodes, transcript_address
from callboard.schedules.state import Schedule
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within
from callboard.teams.service import Teams
from callboard.teams.state import Ticket

_AT_ONCE = 200
_PATIENCE_S = 0.5
_READ_BYTES = 1 << 20
_CONTEXT_CHARS = 80

Searched = Job | StoredMessage | Ticket | Goal | Schedule | Mail
_KINDS: tuple[type[Searched], ...] = (Job, StoredMessage, Ticket, Goal, Schedule, Mail)


@frozen
class Excerpt:
    before: str
    match: str
    after: str


@frozen
class Hit:
    node: Node
    where: str
    """Such as `label`, `command`, `error`, `output`, `transcript`, `result` or `mail`."""
    excerpt: Excerpt


@frozen
class Hits:
    hits: list[Hit]
    before: list[int | None] | None
    """Pass it back to search the older things. None when all have been searched."""


@operation("store.search")
async def search_store(
    core: Core,
    *,
    text: Name,
    session: SessionName | None = None,
    before: Annotated[list[Seq | None], Field(min_length=len(_KINDS), max_length=len(_KINDS))]
    | None = None,
    limit: Annotated[int, Field(ge=1, le=1000)] = 50,
) -> Hits:
    """Find text, in any case. A reply takes about half a second at most, so it may have no hits."""
    await core.committed()
    needle, owners, hits = _needle(text), None, list[Hit]()
    if session:
        names = (each.key for each in core.service(Sessions).all())
        owners = [name for name in names if is_within(name, session)]
    if before is None:
        hits += islice(_search_names(core, needle, owners), limit)
    found: dict[type[Searched], int | None] = dict.fromkeys(_KINDS)
    found.update(zip(_KINDS, before or (), strict=False))
    deadline = time.monotonic() + _PATIENCE_S
    sources = [_newest(core, kind, owners, found[kind]) for kind in _KINDS]
    for count, each in enumerate(heapq.merge(*sources, key=_made_at, reverse=True), 1):
        if count > 1 and (len(hits) >= limit or time.monotonic() > deadline):
            return Hits(hits, list(found.values()))
        if isinstance(each, StoredMessage):
            hits += _search_message(core, each, needle)
        elif isinstance(each, Mail):
            hits += _search_mail(core, each, needle)
        elif not isinstance(each, Job):
            hits += _search_fields(core, each, needle)
        elif found_in := await _search_job(core, each, needle):
            hits.append(Hit(job_node(each, core), *found_in))
        found[type(each)] = number_of(each.id)
        if count % _AT_ONCE == 0:
            await trio.lowlevel.checkpoint()
    return Hits(hits, None)


def _search_names(core: Core, needle: re.Pattern[str], owners: list[str] | None) -> Iterator[Hit]:
    """Of groups and of teams."""
    listed = core.journal.select(Group.kind, owners=owners, exactly=["listed"], limit=1000)
    groups = ((group.id, group.label) for group in core.entities.scan(Group, listed))
    live = core.service(Teams).live.values()
    teams = ((team.id, team.key) for team in live if owners is None or team.lead in owners)
    for id, name in chain(groups, teams):
        if found := _first(needle, name):
            yield from (Hit(node, "label", found) for node in nodes(core, [id]))


def _newest(
    core: Core, kind: type[Searched], owners: list[str] | None, before: int | None
) -> Iterator[Searched]:
    while ids := core.journal.select(kind.kind, owners=owners, before=before, limit=_AT_ONCE):
        yield from list(core.entities.scan(kind, ids))
        before = number_of(ids[-1])


def _made_at(each: Searched) -> float:
    """It only interleaves the kinds, so a later time serves where the first is not kept."""
    match each:
        case StoredMessage():
            return each.at
        case Job():
            return each.queued_at
        case Ticket():
            return each.history[0].at
        case Mail():
            return each.sent_at
        case _:
            return each.changed_at


def _search_mail(core: Core, mail: Mail, needle: re.Pattern[str]) -> Iterator[Hit]:
    """Only a team's, since no other mailbox has a view."""
    seat = core.service(Teams).seats.get(mail.sent.to)
    if seat and (found := _first(needle, mail.sent.text)):
        node = Node(f"team:{seat.id}/{mail.id}", f"to {seat.name}", mail.status, at=mail.sent_at)
        yield Hit(node, "mail", found)


def _search_fields(
    core: Core, each: Ticket | Goal | Schedule, needle: re.Pattern[str]
) -> list[Hit]:
    texts: list[tuple[str, str | None]]
    match each:
        case Ticket(work=work):
            texts = [("subject", work.subject), ("description", work.description)]
            texts += [("result", each.result), *(("note", entry.text) for entry in each.history)]
        case Goal():
            texts = [("objective", each.objective), ("reason", each.reason)]
        case Schedule(spec=spec):
            command = spec.command.text if spec.command else None
            texts = [("label", spec.label), ("prompt", spec.prompt), ("command", command)]
    for where, text in texts:
        if found := _first(needle, text):
            return [Hit(node, where, found) for node in nodes(core, [each.id])]
    return []


def _search_message(core: Core, stored: StoredMessage, needle: re.Pattern[str]) -> Iterator[Hit]:
    added = stored.added
    calls = (f"{call.name} {call.arguments}" for call in added.message.calls)
    for text in (added.message.text, *calls):
        if found := _first(needle, text):
            conversation = core.service(Conversations).peek(added.lineage)
            retired, speaker = added.session != conversation.session, speaker_of(added.message)
            status = "retired" if retired else activity(core, conversation)[0]
            address = transcript_address(added.lineage, added.session, added.position)
            yield Hit(
                Node(address, added.lineage, status, speaker[1], stored.at), "transcript", found
            )
            return


async def _search_job(core: Core, job: Job, needle: re.Pattern[str]) -> tuple[str, Excerpt] | None:
    spec, endings = job.spec, [job.ending, *(each.ending for each in reversed(job.earlier))]
    texts = [
        ("label", spec.label),
        ("command", spec.command.text if spec.command else spec.function),
    ]
    for ending in filter(None, endings):
        texts += [
            ("error", ending.reason),
            ("error", ending.error.traceback if ending.error else None),
        ]
    for where, text in texts:
        if found := _first(needle, text):
            return where, found
    for attempt in range(job.attempt, 0, -1):
        cursor: int | None = None if final_size(job, attempt) == 0 else 0
        while cursor is not None:
            lines, cursor = await _search_output(core, job, attempt, needle, cursor, 1)
            if lines:
                return "output", lines[0]
    return None


@frozen
class Lines:
    lines: list[Excerpt]
    cursor: int | None
    """Pass it back to go on. None at the end of the output."""


@operation("page.search_output")
async def search_output(
    core: Core,
    *,
    job: Name,
    attempt: Annotated[int, Field(ge=1, le=1 << 30)],
    text: Name,
    cursor: Seq = 0,
    limit: Annotated[int, Field(ge=1, le=1000)] = 200,
) -> Lines:
    """The lines of one attempt's output that have some text, in any case; a megabyte at a time.

    Args:
        limit: Further lines of the same megabyte are left out.
    """
    the_job, needle = core.entities.get(Job, job), _needle(text)
    found = await _search_output(core, the_job, attempt, needle, cursor, limit)
    return Lines(*found)


async def _search_output(
    core: Core, job: Job, attempt: int, needle: re.Pattern[str], cursor: int, limit: int
) -> tuple[list[Excerpt], int | None]:
    base, final = core.service(Outputs).base(f"{job.id}.{attempt}"), final_size(job, attempt)

    def look() -> tuple[list[Excerpt], int | None]:
        page = pages.read(pages.View(), cursor, _READ_BYTES, base=base, final=final, lines=False)
        return list(islice(_find(needle, page.text), limit)), page.cursor if page.more else None

    return look() if final is not None and final < 1 << 15 else await off_loop(look)


def _needle(text: str) -> re.Pattern[str]:
    return re.compile(re.escape(text), re.IGNORECASE)


def _first(needle: re.Pattern[str], text: str | None) -> Excerpt | None:
    return next(_find(needle, text or ""), None)


def _find(needle: re.Pattern[str], text: str) -> Iterator[Excerpt]:
    """The first match on each line."""
    start = 0
    while match := needle.search(text, start):
        before = text[max(0, match.start() - _CONTEXT_CHARS) : match.start()].rpartition("\n")[2]
        after = text[match.end() : match.end() + 2 * _CONTEXT_CHARS].partition("\n")[0]
        yield Excerpt(before, match[0], after)
        start = text.find("\n", match.end()) + 1 or len(text)
