"""What an agent has yet to hear, and the bounded digest that tells it."""

from collections.abc import Iterator

from attrs import frozen

from callboard.conversations.actor import brief
from callboard.conversations.events import Told
from callboard.conversations.state import Conversation
from callboard.conversations.values import Message
from callboard.jobs.actor import Jobs
from callboard.jobs.output import pages
from callboard.jobs.output.actor import Outputs, final_size
from callboard.jobs.state import Job
from callboard.jobs.statuses import tally
from callboard.kernel import values
from callboard.kernel.core import Core
from callboard.kernel.ids import kind_of
from callboard.mail.actor import Mailboxes
from callboard.mail.events import RUNTIME, MailSent
from callboard.waits.actor import Waits
from callboard.waits.state import Wait

DIGEST_BYTES = 6000
_MAIL_CHARS = 1 << 18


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
        last_subagent = self.subagents_ended and not (self.subagents_live or self.open_waits)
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
        core.service(Mailboxes).queued(conversation.key),
        any(id in live for id in agents),
        any(id not in live for id in agents),
    )


def deliver(
    core: Core, conversation: Conversation, news: News, *, busy: bool, room: int = DIGEST_BYTES
) -> list[Message]:
    """Mark the news as told, and return it. Queued mail stays while the agent is `busy`."""
    live, tracked = core.service(Jobs).live, conversation.tracked
    covered = [_jobs_under(core, wait) for wait in news.ended_waits]
    awaited = {id for wait in news.open_waits for id in _jobs_under(core, wait)}
    in_digest = {id for ids in covered for id in ids}
    gone = [id for id in tracked if id not in live and not core.entities.is_live(id)]
    told = [id for id in gone if id in in_digest or id not in awaited]
    loose = [id for id in told if kind_of(id) == Job.kind and id not in in_digest]
    parts = [(_headline(wait), ids) for wait, ids in zip(news.ended_waits, covered, strict=True)]
    parts += [("Ended since your last step:", loose)] if loose else []
    messages = [Message("user", _digest(core, parts, room), sender="runtime")] if parts else []
    for wait in news.ended_waits:
        core.service(Waits).resume(wait)
    if told:
        core.emit(Told(conversation.id, tuple(told)))
    mail, size = [], 0
    for sent in news.mail:
        if size < _MAIL_CHARS and not (busy and sent.lane == "queue"):
            mail.append(sent)
            size += len(sent.text)
    core.service(Mailboxes).close(mail, "delivered")
    return messages + [_as_message(conversation, sent) for sent in mail]


def _as_message(conversation: Conversation, sent: MailSent) -> Message:
    if sent.sender is None:
        return Message("user", sent.text)
    if sent.sender == RUNTIME:
        return Message("user", sent.text, sender="runtime")
    role = "your parent" if conversation.key.rpartition("/")[0] == sent.sender else "the agent"
    return Message(
        "user", f"From {role} {sent.sender}:\n{quoted(sent.text)}", sender=f"session:{sent.sender}"
    )


def quoted(text: str) -> str:
    """So that nothing in it can pass for a line of ours, or a person's."""
    return "\n".join(f"> {line}" for line in text.splitlines())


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


def _digest(core: Core, parts: list[tuple[str, list[str]]], room: int) -> str:
    """Counts are exact. Then come failures, subagents' answers and the rest, as they fit."""
    lines, everything = [], dict.fromkeys(id for _, ids in parts for id in ids)
    for headline, ids in parts[:10]:
        counts = core.entities.count(Job, ids)
        fitted = headline.encode()[: room // 2 // len(parts[:10])].decode(errors="ignore")
        lines.append(f"{fitted}{'…' * (fitted != headline)} {tally(counts)}.".removesuffix(" ."))
    if parts[10:]:
        lines.append(f"{len(parts) - 10} more waits have ended; see wait_list.")
    jobs = [job for job in core.entities.scan(Job, list(everything)) if job.ending]
    jobs.sort(
        key=lambda job: (job.status == "succeeded", not job.spec.agent, job.status == "cancelled")
    )
    detailed = sum(job.status != "succeeded" or job.spec.agent is not None for job in jobs)
    room -= len("\n".join(lines).encode())
    share = max(300, min(room - 300, (room - 40 * min(len(jobs), 40)) // max(1, detailed) - 160))
    for shown, job in enumerate(jobs):
        entry = "\n".join(_entry(core, job, share))
        if len(entry.encode()) + len(rest := _just_ids(jobs[shown:])) > room >= len(rest) > 0:
            lines.append(rest)
            break
        if (room := room - len(entry.encode()) - 1) < 60:
            lines.append(f"{len(jobs) - shown:,} more are not shown; see job_list and job_output.")
            break
        lines.append(entry)
    return "\n".join(lines)


def _just_ids(jobs: list[Job]) -> str:
    """For when all that is left has succeeded, and there is no room for a line each."""
    if len(jobs) > 100 or any(job.status != "succeeded" or job.spec.agent for job in jobs):
        return ""
    return f"These succeeded too: {', '.join(job.id for job in jobs)}."


def _entry(core: Core, job: Job, share: int) -> Iterator[str]:
    assert job.ending
    why = job.ending.reason or ("exit code 0" if job.ending.exit_code == 0 else "")
    yield f"{job.id} {job.status}{f' ({brief(why, 200)})' if why else ''}: {brief(job.label, 60)}"
    if job.spec.agent and job.ending.result:
        answer = quoted(values.load(job.ending.result)).encode()
        yield answer[:share].decode(errors="ignore") + "\n[cut; job_output has it all]" * (
            len(answer) > share
        )
    elif job.status != "succeeded" and job.ending.output_bytes:
        base, final = core.service(Outputs).base(job.attempt_name), final_size(job, job.attempt)
        tail = pages.tail(pages.View(), 12, 1 << 14, base=base, final=final, lines=False).text
        data = quoted(tail).encode()
        yield (
            data.decode()
            if len(data) <= min(share, 1200)
            else f"> …{data[-min(share, 1200) :].decode(errors='ignore')}"
        )
