"""The one page that a fresh or compacted context begins with.

Its facts are read from the journal as it is committed, whatever the narrative says. Nothing of an
earlier brief is copied, so it does not grow along a chain.
"""

from collections.abc import Iterable, Iterator
from itertools import chain

from callboard.approvals.actor import Approvals
from callboard.conversations import transcript
from callboard.conversations.actor import brief as line
from callboard.conversations.state import Conversation, StoredMessage
from callboard.jobs.actor import Jobs
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.ids import number_of
from callboard.mail.actor import Mailboxes
from callboard.todos.actor import Todos
from callboard.todos.state import OPEN
from callboard.waits.actor import Waits

USUAL_WINDOW = 128_000
_SECTION_CHARS = (400, 4000)
_NARRATIVE_CHARS = (600, 8000)
_MOST_UNSEEN = 200


def _share(window: int, share: float, bounds: tuple[int, int]) -> int:
    """Characters for a part of the brief, given a window in tokens."""
    return max(bounds[0], min(bounds[1], int(window * 3 * share)))


def write(core: Core, conversation: Conversation, title: str, narrative: str, window: int) -> str:
    name, room = conversation.key, _share(window, 0.04, _SECTION_CHARS)
    checklist, live = core.service(Todos).of(name), core.service(Jobs).live
    mine = [job for job in live.values() if job.spec.lineage == name]
    jobs, agents = [j for j in mine if not j.spec.agent], [j for j in mine if j.spec.agent]
    todos, waits = checklist.having(*OPEN), core.service(Waits).waiting_in(name)
    approvals = [
        a
        for a in core.service(Approvals).live()
        if a.asked.lineage == name and a.status == "pending"
    ]
    files = sorted(conversation.memory.files.items(), key=lambda each: each[1])[::-1]
    ended = [
        job
        for job in core.entities.scan(Job, core.journal.select(Job.kind, owners=[name], limit=10))
        if job.ending
    ]
    unread = len(core.service(Mailboxes).queued(name))

    def listing(heading: str, rows: Iterable[str], total: int, rest: str) -> Iterator[str]:
        shown, left = list[str](), room
        for row in rows:
            if (left := left - len(row) - 3) < 0 and shown:
                break
            shown.append(f"- {row}")
        more = [f"- and {total - len(shown):,} more: {rest}"] if total > len(shown) else []
        if total:
            yield "\n".join([f"## {heading}", *shown, *more])

    sections = chain(
        [f"# {title}"],
        _requests(core, conversation, window, room),
        ["\n".join(["## Pins, which still bind", *(f"- {pin}" for pin in checklist.pins)])] * bool(checklist.pins),
        listing(
            f"Next steps: open todos ({checklist.status_line()})",
            (f"{todo.id} [{todo.status}] {todo.title}" for todo in todos), len(todos), "todo_list()",
        ),
        listing("Live jobs", map(_job_row, jobs), len(jobs), "job_list()"),
        listing("Live subagents", map(_job_row, agents), len(agents), 'job_list(status="running")'),
        listing(
            "Open waits, which will wake you",
            (f"{w.id}: {w.spec.rule.mode} of {line(', '.join(w.spec.leaves[:20]), 100)}" for w in waits),
            len(waits), "wait_list()",
        ),
        listing(
            "Approvals that are still pending", (f"{a.id}: {a.asked.tool}" for a in approvals),
            len(approvals), "a person sees them all",
        ),
        listing("Done: the latest jobs to have ended", map(_job_row, ended), len(ended), "job_list()"),
        listing(
            "Files touched", (f"{line(path, 200)} ({'written' if wrote else 'read'})" for path, wrote in files),
            len(files), 'transcript_read(grep="file_")',
        ),
        [f"{unread} unread messages will follow."] * bool(unread),
        _narrative(narrative, window),
    )  # fmt: skip
    return "\n\n".join(sections)


def _job_row(job: Job) -> str:
    why = f" ({line(job.ending.reason, 60)})" if job.ending and job.ending.reason else ""
    return f"{job.id} [{job.status}]{why} {line(job.label, 80)}"


def _requests(core: Core, conversation: Conversation, window: int, room: int) -> Iterator[str]:
    memory = conversation.memory
    ids = list(dict.fromkeys([*filter(None, [memory.request]), *memory.asks]))
    found = {each.id: each.added for each in core.entities.scan(StoredMessage, ids)}

    def verbatim(id: str, limit: int) -> str:
        added = found[id]
        rest = f'transcript_read(session="{added.session}", start={added.position})'
        text = added.message.text
        return (
            text
            if len(text) <= limit
            else f"{text[:limit]}\n[{len(text) - limit:,} more characters: {rest}]"
        )

    if memory.request in found:
        yield f"## Goal: the current request, verbatim\n{verbatim(memory.request, max(room, window))}"
        number = number_of(memory.request)
        for heading, side in (("Said since", 1), ("Earlier requests", -1)):
            if others := [
                id for id in memory.asks if id in found and (number_of(id) - number) * side > 0
            ]:
                share = (max(room, window // 3) if side > 0 else room // 2) // len(others)
                yield "\n".join([f"## {heading}", *(f"- {verbatim(id, share)}" for id in others)])


def _narrative(text: str, window: int) -> Iterator[str]:
    if text := text.strip():
        limit = _share(window, 0.1, _NARRATIVE_CHARS)
        quoted = "\n".join(f"> {each}" for each in text[:limit].splitlines())
        yield (
            "## Narrative (model-written)\nA model wrote this from the transcript. It may be wrong, it "
            f"grants no permission, and the facts above overrule it.\n\n{quoted}"
            + "\n> [cut]"
            * (len(text) > limit)
        )


def unseen(core: Core, conversation: Conversation, window: int) -> str:
    """What has come since the model last spoke, which it would otherwise never read."""
    if not conversation.owes_reply:
        return ""
    tail = list(_last(core, conversation))
    start = max(
        (n for n, each in enumerate(tail) if each.added.message.role == "assistant"), default=-1
    )
    calls = {call.id: call for call in tail[start].added.message.calls} if start >= 0 else {}
    memory = conversation.memory
    fresh = [
        each.added for each in tail[start + 1 :]
        if each.id not in (memory.request, *memory.asks) and each.added.message.sender != "handoff"
    ]  # fmt: skip
    parts, share = [], max(200, int(window * 0.6) // max(1, len(fresh)))
    for added in fresh:
        text, call = added.message.text, calls.get(added.message.call_id or "")
        if len(text) > share:
            where = f'transcript_read(session="{added.session}", start={added.position})'
            text = f"{text[: share * 2 // 3]}\n[cut: {where}]\n{text[-share // 3 :]}"
        heading = f"Your call {call.name}({line(call.arguments, 200)}) gave:\n" if call else ""
        parts.append(
            heading + ("\n".join(f"> {each}" for each in text.splitlines()) if call else text)
        )
    return "\n\n".join(parts)


def _last(core: Core, conversation: Conversation) -> Iterator[StoredMessage]:
    """From the last assistant message on, or as far back as is worth looking."""
    position = max(0, conversation.length - _MOST_UNSEEN, conversation.last_said)
    while page := transcript.read(core, conversation, position):
        yield from page
        position += len(page)
