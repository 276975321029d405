"""Who can write to whom, and what a message does to its recipient."""

from typing import Literal

from attrs import field, frozen

from callboard.agents.conversations.events import Stopped
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Image
from callboard.agents.mail.events import RUNTIME, Lane, MailSent
from callboard.agents.mail.service import Mailboxes
from callboard.agents.mail.state import Images, Mail
from callboard.agents.subagents.ops import Subagents, Text, check_hosted
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.ids import kind_of
from callboard.kernel.methods import method
from callboard.kernel.operations import Name, operation
from callboard.kernel.secrets import Hidden
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within, parent_of

Origin = Literal["person", "agent", "runtime"]
_ORIGINS: dict[str | None, Origin] = {None: "person", RUNTIME: "runtime"}
_PAGE_CHARS = 1 << 20


@frozen
class Sent:
    id: str
    to: str
    status: str
    job: str | None
    """If it has set a finished subagent going again: the job that stands for that."""
    lane: Lane
    """`quiet` in place of what was asked for, past the limit on waking a teammate."""
    is_new: bool = field(default=True, eq=False)
    """False if its key names an earlier message, so that nothing was sent."""


@frozen
class Draft:
    """A message that has yet to be sent, to one recipient or to several."""

    text: str
    lane: Lane
    sender: str | None
    key: str | None
    interrupt: bool = False
    images: tuple[Image, ...] = ()


def check_message(core: Core, draft: Draft, lineage: str) -> tuple[Conversation, Lane]:
    """Refuse what cannot be sent. Returns the recipient, and the lane that the message gets."""
    mailboxes, conversations = core.service(Mailboxes), core.service(Conversations)
    sender, lane, to = draft.sender, draft.lane, conversations.peek(lineage)
    if mailboxes.find(to.lineage, sender, draft.key):
        return to, lane
    if is_closed(to):
        raise CallboardError(f"{to.lineage} is closed: it was a one-shot subagent, and has ended.")
    mailboxes.check_room(to.lineage, draft.images)
    if sender and not draft.interrupt and not conversations.teammates.may_wake(sender, to.lineage):
        lane = "quiet"
    parent = parent_of(to.lineage)
    needs_parent = to.lineage not in conversations.in_background
    if needs_parent and sender and _restarts(to, draft, lane) and is_within(parent, sender):
        check_hosted(conversations, conversations.peek(parent))
    return to, lane


def is_closed(to: Conversation) -> bool:
    return bool(_has_ended(to) and to.commission and not to.commission.continuable)


def _has_ended(to: Conversation) -> bool:
    return bool(to.commission and to.request is None and to.stopped)


def _is_from_above(to: Conversation, draft: Draft) -> bool:
    return draft.sender is None or is_within(to.lineage, draft.sender)


def _restarts(to: Conversation, draft: Draft, lane: Lane) -> bool:
    """Only someone who could have interrupted or cancelled an agent can undo that."""
    if to.stopped and to.stopped.how == "interrupted" and not _is_from_above(to, draft):
        return False
    return bool(_has_ended(to) or (draft.interrupt and to.job)) and lane != "quiet"


@operation("mail.send")
def send_message(
    core: Core,
    text: Text,
    *,
    to: Name,
    lane: Lane = "queue",
    sender: SessionName | None = None,
    key: Name | None = None,
    interrupt: bool = False,
    images: Images = (),
    hidden: Hidden = None,
) -> Sent:
    """Write to a session: as a person, or as `sender`: to its parent, descendants or team.

    Args:
        to: A session's name. For a sender also `parent`, a child's or teammate's name, or a job.
        interrupt: First stop what it is doing. A subagent then goes on with this message, as a
            new job.
        images: The model sees them after the text.
    """
    lineage = resolve(core, to, sender, upward=not interrupt)
    return send_to(core, Draft(text, lane, sender, key, interrupt, images), lineage)


def send_to(core: Core, draft: Draft, lineage: str) -> Sent:
    """For a caller that knows the very lineage, and that the sender may reach it."""
    mailboxes, subagents = core.service(Mailboxes), core.service(Subagents)
    to, lane = check_message(core, draft, lineage)
    mail, job = mailboxes.find(to.lineage, draft.sender, draft.key), None
    is_new = mail is None
    if mail is None:
        again, asked = _restarts(to, draft, lane), _is_from_above(to, draft)
        if draft.interrupt:
            _stop(core, to, draft.sender)
        mail = mailboxes.send(to.lineage, draft.text, lane, draft.sender, draft.key, draft.images)
        if again:
            job = subagents.assign(to.lineage, draft.text, asked=asked)
        elif asked and to.job and lane != "quiet":
            subagents.expect_answer(to.job)
    return Sent(mail.id, to.lineage, mail.status, job, mail.sent.lane, is_new)


def resolve(core: Core, to: str, sender: str | None, *, upward: bool = True) -> str:
    sessions = core.service(Sessions)
    if kind_of(to) == Job.kind and (job := core.entities.find(Job, to)) and job.spec.agent:
        to = job.spec.agent
    if sender is None:
        return sessions.get(to).name
    parent = parent_of(sessions.get(sender).name) if upward else ""
    peers = core.service(Conversations).teammates.peers(sender) if upward else {}
    for name in (f"{sender}/{to}", to, parent if to == "parent" else ""):
        if (
            name not in ("", sender)
            and (is_within(name, sender) or name == parent)
            and sessions.find(name)
        ):
            return name
    if (peer := peers.get(to, to)) != sender and peer in peers.values():
        return peer
    below = [
        each.name[len(sender) + 1 :]
        for each in sessions.all()
        if each.name.startswith(f"{sender}/")
    ]
    teammates = [name for name, lineage in peers.items() if lineage != sender]
    names = dict.fromkeys([*["parent"] * bool(parent), *below[:50], *teammates[:100]])
    known = ", ".join(names) or "none"
    raise NotFoundError(f"There is no {to!r} that you can reach. The names are: {known}.")


@method("Session.interrupt", without=("sender",))
@operation("conversation.interrupt")
def interrupt_agent(core: Core, *, session: Name, sender: SessionName | None = None) -> bool:
    """Stop what an agent is doing. Its jobs and waits go on. Returns whether it was busy."""
    lineage = resolve(core, session, sender, upward=False)
    return _stop(core, core.service(Conversations).peek(lineage), sender)


def _stop(core: Core, conversation: Conversation, sender: str | None) -> bool:
    conversations, why = core.service(Conversations), f"interrupted by {sender or 'a person'}"
    if conversation.request is None:
        conversations.keep_stopped(conversation, why)
        return False
    conversations.stop(conversation, Stopped(conversation.id, "interrupted", why))
    return True


@frozen
class Letter:
    id: str
    origin: Origin
    sender: str | None
    """The session that wrote it, if an agent did."""
    text: str
    lane: Lane
    sent_at: float
    repeated: bool = False
    """It was given to a run that broke off, so it may have been acted on."""
    images: tuple[Image, ...] = ()


@operation("mail.take")
def take_mail(core: Core, *, session: SessionName, run: Name) -> list[Letter]:
    """For a script: a page of its unread mail, in order. It confirms what `run` took last."""
    conversations, mailboxes = core.service(Conversations), core.service(Mailboxes)
    if conversations.has_loop(conversations.peek(session)):
        raise CallboardError(f"An agent is at work in {session}, and reads its own mail.")
    conversations.begin_taking(session, run)
    letters, size = [], 0
    for sent in mailboxes.queued(session):
        if size >= _PAGE_CHARS:
            break
        size += sent.size
        letters.append(_letter(core, sent))
        mailboxes.close([sent], "delivered", run)
    return letters


def _letter(core: Core, sent: MailSent) -> Letter:
    origin = _ORIGINS.get(sent.sender, "agent")
    sender = sent.sender if origin == "agent" else None
    at = core.entities.get(Mail, sent.id).sent_at
    repeated = core.service(Mailboxes).is_repeat(sent)
    return Letter(sent.id, origin, sender, sent.text, sent.lane, at, repeated, sent.images)
