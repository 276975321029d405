"""What an agent has yet to hear, and the bounded digest that tells it."""

from collections.abc import Iterator

from attrs import frozen

from callboard.agents.conversations.events import Told
from callboard.agents.conversations.excerpts import CUT, excerpt_of, fair_share, quoted
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import IMAGE_CHARS, Message
from callboard.agents.mail.events import RUNTIME, MailSent
from callboard.agents.mail.service import Mailboxes
from callboard.jobs.events import JobEnded
from callboard.jobs.info import JobInfo
from callboard.jobs.service import Jobs
from callboard.jobs.state import Job
from callboard.jobs.statuses import tally
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.ids import kind_of
from callboard.kernel.secrets import brief
from callboard.kernel.text import shorten_bytes, some_of
from callboard.sessions.state import parent_of
from callboard.waits.service import Waits
from callboard.waits.state import Wait

DIGEST_BYTES = 6000
_MAIL_CHARS = 1 << 18
_NAMED = 20
_OUTLASTING = 5
_LEAST_EXCERPT = 60
_GO_ON = "Unfinished jobs go on. To be woken when they end, call wait_create."
_LEFT_OUT = "job_output has the output that is left out."
_REPEAT = "[Repeated: this was given to a run that broke off, so it may have been acted on.]"


@frozen
class News:
    ended_waits: list[Wait]
    open_waits: list[Wait]
    mail: list[MailSent]
    subagents_live: bool
    subagents_ended: bool

    @property
    def wakes(self) -> bool:
        """Subagents that nobody waits for wake their parent together, when the last has ended."""
        last_subagent = self.subagents_ended and not self.may_come
        return bool(self.ended_waits) or last_subagent or any(m.lane != "quiet" for m in self.mail)

    @property
    def may_come(self) -> bool:
        return bool(self.open_waits) or self.subagents_live


def gather(core: Core, conversation: Conversation) -> News:
    waits = list(
        core.entities.scan(Wait, [id for id in conversation.tracked if id.startswith("wait-")])
    )
    agents = [id for id, is_subagent in conversation.tracked.items() if is_subagent]
    live = core.service(Jobs).live
    return News(
        [wait for wait in waits if wait.status != "waiting"],
        [wait for wait in waits if wait.status == "waiting"],
        core.service(Mailboxes).queued(conversation.lineage),
        any(id in live for id in agents),
        any(id not in live for id in agents),
    )


@frozen
class Telling:
    """What some news is about, by id."""

    waits: list[str]
    told: list[str]
    mail: list[str]


def deliver(core: Core, conversation: Conversation, news: News, *, busy: bool) -> list[Message]:
    """Mark the news as told, and return it. Queued mail stays while the agent is `busy`."""
    messages, telling = compose(core, conversation, news, busy=busy)
    mark_told(core, conversation, news, telling)
    return messages


def hand_to(core: Core, conversation: Conversation, news: News, run: str) -> list[Message]:
    """As `deliver`, with no transcript to keep it in: if `run` fails, it comes again."""
    messages, telling = compose(core, conversation, news)
    for digest in messages[: len(messages) - len(telling.mail)]:
        core.service(Mailboxes).keep_copy(conversation.lineage, digest.text, run)
    mark_told(core, conversation, news, telling, run)
    return messages


def compose(
    core: Core,
    conversation: Conversation,
    news: News,
    *,
    busy: bool = False,
    room: int = DIGEST_BYTES,
    early: bool = False,
) -> tuple[list[Message], Telling]:
    """Changes nothing. With `early`, jobs are named as they end, before their wait's digest."""
    live, tracked = core.service(Jobs).live, conversation.tracked
    covered = [_jobs_under(core, wait) for wait in news.ended_waits]
    awaited = {id for wait in news.open_waits for id in _jobs_under(core, wait)}
    in_digest = {id for ids in covered for id in ids}
    gone = [id for id in tracked if id not in live and not core.entities.is_live(id)]
    told = [id for id in gone if id in in_digest or id not in awaited]
    loose = [id for id in told if kind_of(id) == Job.kind and id not in in_digest]
    parts = [(_headline(wait), ids) for wait, ids in zip(news.ended_waits, covered, strict=True)]
    parts += [("Ended since your last step:", loose)] if loose else []
    messages = [_report(core, parts, room, news.ended_waits)] if parts else []
    if early and (ahead := [id for id in gone if id in awaited and id not in in_digest]):
        text = f"Ended ahead of their wait: {_by_status(core, ahead)}."
        messages.append(Message("user", text, sender="runtime"))
        told += ahead
    mail = mail_that_fits([sent for sent in news.mail if not (busy and sent.lane == "queue")])
    messages += [as_message(core, sent) for sent in mail]
    return messages, Telling([wait.id for wait in news.ended_waits], told, [m.id for m in mail])


def mail_that_fits(unread: list[MailSent]) -> list[MailSent]:
    mail, size = [], 0
    for sent in unread:
        if size < _MAIL_CHARS:
            mail.append(sent)
            size += len(sent.text) + IMAGE_CHARS * len(sent.images)
    return mail


def deliver_one(core: Core, conversation: Conversation, wait: Wait) -> Message:
    """The digest of one wait that has ended, marked as told. Other news stays."""
    ids, live = _jobs_under(core, wait), core.service(Jobs).live
    report = _report(core, [(_headline(wait), ids)], DIGEST_BYTES, [wait])
    telling = Telling([wait.id], [wait.id, *(id for id in ids if id not in live)], [])
    mark_told(core, conversation, gather(core, conversation), telling)
    return report


def _report(
    core: Core, parts: list[tuple[str, list[str]]], room: int, waits: list[Wait]
) -> Message:
    """Each of `parts` is a headline, and the jobs that it is about."""
    everything = dict.fromkeys(id for _, ids in parts for id in ids)
    ended = [job for job in core.entities.scan(Job, list(everything)) if job.ending]
    failed = (job for job in ended if job.status not in ("succeeded", "cancelled"))
    text = _digest(core, parts, ended, room, _outlasting(core, waits))
    return Message("user", text, sender="runtime", failed_job=next(map(_line, failed), ""))


def _outlasting(core: Core, waits: list[Wait]) -> list[Job]:
    """The first few jobs that are still live, of waits that have timed out."""
    live = core.service(Jobs).live
    ids = (id for wait in waits if wait.status == "timed_out" for id in _jobs_under(core, wait))
    return [live[id] for id in dict.fromkeys(ids) if id in live][:_OUTLASTING]


def mark_told(
    core: Core, conversation: Conversation, news: News, telling: Telling, run: str | None = None
) -> None:
    """Whatever has been told already is passed over."""
    waits, mail = set(telling.waits), set(telling.mail)
    for wait in news.ended_waits:
        if wait.id in waits:
            core.service(Waits).resume(wait)
    if told := tuple(id for id in telling.told if id in conversation.tracked):
        core.emit(Told(conversation.id, told))
    core.service(Mailboxes).close([sent for sent in news.mail if sent.id in mail], "delivered", run)


def standing(core: Core, wait: Wait) -> str:
    """How far a wait has come, in jobs, with those that did not succeed."""
    ids = _jobs_under(core, wait)
    ended = [job for job in core.entities.scan(Job, ids) if job.ending]
    said = [f"{wait.id} is pending." if wait.status == "waiting" else _headline(wait)]
    if ids:
        said.append(f"{len(ended):,} of {len(ids):,} jobs have ended.")
    if bad := [job.id for job in ended if job.status != "succeeded"]:
        said.append(f"{_by_status(core, bad)}.")
    others = [leaf for leaf in wait.pending if kind_of(leaf) not in ("job", "group")]
    if others and wait.status == "waiting":
        said.append(f"Still to come: {brief(', '.join(others[:20]), 200)}.")
    return " ".join(said)


def _by_status(core: Core, ids: list[str]) -> str:
    groups: dict[str, list[str]] = {}
    for job in core.entities.scan(Job, ids):
        groups.setdefault(job.status, []).append(job.id)
    return "; ".join(f"{some_of(names, _NAMED)} {status}" for status, names in groups.items())


def as_message(core: Core, sent: MailSent) -> Message:
    mark = f"{_REPEAT}\n" if core.service(Mailboxes).is_repeat(sent) else ""
    if sent.sender in (None, RUNTIME):
        sender = "runtime" if sent.sender else None
        return Message("user", mark + sent.text, sender=sender, images=sent.images)
    role = "your parent" if parent_of(sent.to) == sent.sender else "the agent"
    text = f"{mark}From {role} {sent.sender}:\n{quoted(sent.text)}"
    return Message("user", text, sender=f"session:{sent.sender}", images=sent.images)


def _jobs_under(core: Core, wait: Wait) -> list[str]:
    ids = list(dict.fromkeys(wait.names()))
    inner = core.entities.scan(Wait, [id for id in ids if kind_of(id) == Wait.kind])
    found = [id for id in ids if kind_of(id) == Job.kind]
    return list(dict.fromkeys([*found, *(id for each in inner for id in _jobs_under(core, each))]))


def _headline(wait: Wait) -> str:
    state = {"timed_out": "timed out", "cancelled": "was cancelled"}.get(wait.status, "is ready")
    first = f"; {brief(wait.winner, 100)} was first" if wait.winner else ""
    others = [
        f"{brief(leaf, 100)} {end.status}"
        + (f": {brief(end.value, 300)}" if end.value not in (None, "null") else "")
        for leaf, end in wait.settled.items()
        if kind_of(leaf) in (None, "ticket", "schedule", "plan", "approval")
    ]
    return " ".join([f"{wait.id} {state}{first}.", *(f"{each}." for each in others[:5])])


def _digest(
    core: Core,
    parts: list[tuple[str, list[str]]],
    ended: list[Job],
    room: int,
    outlasting: list[Job],
) -> str:
    """Counts are exact. Then come failures, subagents' answers and the rest, as they fit.

    The room that is then left goes to the output of successes, and of `outlasting` jobs.
    """
    lines = []
    for headline, ids in parts[:10]:
        counts = core.entities.count(Job, ids)
        fitted = shorten_bytes(headline, room // 2 // len(parts[:10]))
        lines.append(f"{fitted} {tally(counts)}.".removesuffix(" ."))
    if parts[10:]:
        lines.append(f"{len(parts) - 10} more waits have ended; see wait_list.")
    lines += [_GO_ON] * bool(outlasting)
    jobs = sorted(
        ended,
        key=lambda job: (job.status == "succeeded", not job.spec.agent, job.status == "cancelled"),
    )
    detailed = sum(job.status != "succeeded" or job.spec.agent is not None for job in jobs)
    room -= len("\n".join(lines).encode())
    share = min(room - 300, (room - 40 * min(len(jobs), 40)) // max(1, detailed) - 160)
    if share < 300 and (squeezed := _squeezed(core, jobs, room)):
        return "\n".join(lines + squeezed)
    share, unquoted = max(300, share), dict[int, Job]()
    for shown, job in enumerate(jobs):
        entry = "\n".join(_entry(core, job, share))
        if len(entry.encode()) + len(rest := _just_ids(jobs[shown:])) > room >= len(rest) > 0:
            lines.append(rest)
            break
        if (room := room - len(entry.encode()) - 1) < 60:
            lines.append(f"{len(jobs) - shown:,} more are not shown; see job_list and job_output.")
            break
        if job.status == "succeeded" and not job.spec.agent:
            unquoted[len(lines)] = job
        lines.append(entry)
    else:
        for job in outlasting:
            entry = f"{job.id} is still {job.status}: {brief(job.label, 60)}"
            if (room := room - len(entry.encode()) - 1) > 0:
                unquoted[len(lines)] = job
                lines.append(entry)
        _add_output(core, lines, unquoted, room)
    return "\n".join(lines)


def _add_output(core: Core, lines: list[str], jobs: dict[int, Job], room: int) -> None:
    """Each job's goes under its line, which `jobs` gives the place of."""
    room -= len(_LEFT_OUT) + 1
    excerpts = {at: excerpt_of(core, job) for at, job in jobs.items()} if room > 0 else {}
    framing = len(f"\n{CUT}".encode())
    sizes = [len(each.data) + framing for each in excerpts.values() if each.data]
    share = fair_share(sizes, room) - framing
    for at, excerpt in excerpts.items():
        if excerpt.data and share >= min(len(excerpt.data), _LEAST_EXCERPT):
            lines[at] += f"\n{excerpt.within(share)}"
    if any(len(each.data) > max(0, share) or not each.is_whole for each in excerpts.values()):
        lines.append(_LEFT_OUT)


def _squeezed(core: Core, jobs: list[Job], room: int) -> list[str]:
    """Every job's result, at the cost of short labels and tails. Empty if even that is too much."""
    bad = [job for job in jobs if job.status != "succeeded"]
    if not bad or len(jobs) > 2 * _NAMED or any(job.spec.agent for job in jobs):
        return []
    rest = [_just_ids(jobs[len(bad) :])] if jobs[len(bad) :] else []
    heads = [_line(job, label_chars=30) for job in bad]
    share = (room - len("\n".join(heads + rest).encode()) - 1) // len(bad) - len("\n> …".encode())
    if share < 40:
        return []
    return [line for job in bad for line in _entry(core, job, share, label_chars=30)] + rest


def how_it_ended(end: JobEnded | JobInfo) -> str:
    """Exit code 0 alone would hide that `build &` was ended before it had built anything."""
    if end.reason or end.exit_code != 0:
        return end.reason or ""
    left = ", ".join(dict.fromkeys(process.name for process in end.leftovers))
    return f"exit code 0, but what it left running ends with it: {left}" if left else "exit code 0"


def _just_ids(jobs: list[Job]) -> str:
    """For when all that is left has succeeded, and there is no room for a line each."""
    if len(jobs) > 100 or any(job.status != "succeeded" or job.spec.agent for job in jobs):
        return ""
    return f"These succeeded too: {', '.join(job.id for job in jobs)}."


def _line(job: Job, label_chars: int = 60) -> str:
    assert job.ending
    why = how_it_ended(job.ending)
    label = brief(job.label, label_chars)
    return f"{job.id} {job.status}{f' ({brief(why, 200)})' if why else ''}: {label}"


def _entry(core: Core, job: Job, share: int, label_chars: int = 60) -> Iterator[str]:
    assert job.ending
    yield _line(job, label_chars)
    if job.spec.agent and job.ending.result:
        answer = quoted(values.load(job.ending.result)).encode()
        yield answer[:share].decode(errors="ignore") + "\n[cut; job_output has it all]" * (
            len(answer) > share
        )
    elif job.status != "succeeded" and (end := excerpt_of(core, job).within(max(1, share))):
        yield end
