"""Who can write to whom, and what a message does to its recipient."""

from typing import ClassVar, Literal

from attrs import frozen

from callboard.agents.conversations.events import Stopped
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.mail.events import RUNTIME, Lane, MailSent
from callboard.agents.mail.service import Mailboxes
from callboard.agents.mail.state import Mail
from callboard.agents.subagents.ops import Subagents, Text, check_hosted
from callboard.jobs.state import Job
from callboard.kernel.core import Core
from callboard.kernel.errors import CallboardError, NotFoundError
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Name, Operation, operation
from callboard.kernel.secrets import ForAModel
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.sessions.state import is_within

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


class SendMessage(ForAModel[Sent]):
    """Write to a session: as a person, or as `sender`: to its parent, descendants or team."""

    op: ClassVar[str] = "mail.send"
    to: Name
    """A session's name. For a sender also `parent`, a child's or teammate's name, or a job."""
    text: Text
    lane: Lane = "queue"
    sender: SessionName | None = None
    key: Name | None = None
    interrupt: bool = False
    """First stop what it is doing. A subagent then goes on with this message, as a new job."""


def check_message(core: Core, request: SendMessage, lineage: str) -> tuple[Conversation, Lane]:
    """Refuse what cannot be sent. Returns the recipient, and the lane that the message gets."""
    mailboxes, conversations = core.service(Mailboxes), core.service(Conversations)
    sender, lane, to = request.sender, request.lane, conversations.peek(lineage)
    if mailboxes.find(to.lineage, sender, request.key):
        return to, lane
    if is_closed(to):
        raise CallboardError(f"{to.lineage} is closed: it was a one-shot subagent, and has ended.")
    mailboxes.check_room(to.lineage)
    if (
        sender
        and not request.interrupt
        and not conversations.teammates.may_wake(sender, to.lineage)
    ):
        lane = "quiet"
    parent = to.lineage.rpartition("/")[0]
    if sender and _restarts(to, request, lane) and is_within(parent, sender):
        check_hosted(conversations, conversations.peek(parent))
    return to, lane


def is_closed(to: Conversation) -> bool:
    return bool(_has_ended(to) and to.commission and not to.commission.continuable)


def _has_ended(to: Conversation) -> bool:
    return bool(to.commission and to.request is None and to.stopped)


def _is_from_above(to: Conversation, request: SendMessage) -> bool:
    return request.sender is None or is_within(to.lineage, request.sender)


def _restarts(to: Conversation, request: SendMessage, lane: Lane) -> bool:
    """Only someone who could have interrupted or cancelled an agent can undo that."""
    if to.stopped and to.stopped.how == "interrupted" and not _is_from_above(to, request):
        return False
    return bool(_has_ended(to) or (request.interrupt and to.job)) and lane != "quiet"


def send_message(core: Core, request: SendMessage) -> Sent:
    to = resolve(core, request.to, request.sender, upward=not request.interrupt)
    return send_to(core, request, to)


def send_to(core: Core, request: SendMessage, lineage: str) -> Sent:
    """For a caller that knows the very lineage, and that the sender may reach it."""
    mailboxes, subagents = core.service(Mailboxes), core.service(Subagents)
    to, lane = check_message(core, request, lineage)
    mail, job = mailboxes.find(to.lineage, request.sender, request.key), None
    if mail is None:
        again, asked = _restarts(to, request, lane), _is_from_above(to, request)
        if request.interrupt:
            _stop(core, to, request.sender)
        mail = mailboxes.send(to.lineage, request.text, lane, request.sender, request.key)
        if again:
            job = subagents.assign(to.lineage, request.text, asked=asked)
        elif asked and to.job and lane != "quiet":
            subagents.expect_answer(to.job)
    return Sent(mail.id, to.lineage, mail.status, job, mail.sent.lane)


def resolve(core: Core, to: str, sender: str | None, *, upward: bool = True) -> str:
    sessions = core.service(Sessions)
    if kind_of(to) == Job.kind and (job := core.entities.find(Job, to)) and job.spec.agent:
        to = job.spec.agent
    if sender is None:
        return sessions.get(to).name
    parent = sessions.get(sender).name.rpartition("/")[0] if upward else ""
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


@operation("conversation.interrupt")
def interrupt_agent(core: Core, *, session: Name, sender: SessionName | None = None) -> bool:
    """Stop what an agent is doing. Its jobs and waits go on. Replies whether it was busy."""
    lineage = resolve(core, session, sender, upward=False)
    return _stop(core, core.service(Conversations).peek(lineage), sender)


def _stop(core: Core, conversation: Conversation, sender: str | None) -> bool:
    if conversation.request is None:
        return False
    why = f"interrupted by {sender or 'a person'}"
    core.service(Conversations).stop(conversation, Stopped(conversation.id, "interrupted", why))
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
        size += len(sent.text)
        letters.append(_letter(core, sent))
        mailboxes.close([sent], "delivered", run)
    return letters


def _letter(core: Core, sent: MailSent) -> Letter:
    origin = _ORIGINS.get(sent.sender, "agent")
    sender = sent.sender if origin == "agent" else None
    at = core.entities.get(Mail, sent.id).sent_at
    repeated = core.service(Mailboxes).is_repeat(sent)
    return Letter(sent.id, origin, sender, sent.text, sent.lane, at, repeated)


OPERATIONS = (Operation(SendMessage, send_message),)
