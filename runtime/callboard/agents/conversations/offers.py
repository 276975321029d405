"""News for a loop that is not ours. A reply may never arrive, so it is always confirmed later."""

from typing import Annotated

from attrs import evolve, frozen
from pydantic import Field

from callboard.agents.conversations import news
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.values import Message
from callboard.agents.mail.service import Mailboxes
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.operations import Name, operation
from callboard.kernel.secrets import Hidden
from callboard.sessions.ops import SessionName
from callboard.sessions.service import Sessions
from callboard.waits.state import Wait


def _as_text(said: list[Message]) -> str:
    texts = (message.text + _ONLY_TEXT * bool(message.images) for message in said)
    return secrets.blank("\n\n".join(texts))


# For a run, whose next call or finish confirms


@operation("conversation.await_news")
async def await_news(core: Core, *, session: SessionName) -> None:
    """Wait until something would wake the agent, or nothing could."""

    def settled(conversation: Conversation) -> bool:
        heard = news.gather(core, conversation)
        return heard.wakes or not heard.may_come

    await core.service(Conversations).until(session, settled)


_ONLY_TEXT = "\n[This came with images, which cannot be shown here. Ask for their files.]"


@frozen
class Wake:
    text: str | None
    more_may_come: bool


@operation("conversation.take_news")
def take_news(
    core: Core, *, session: SessionName, run: Name, waking: bool = False, hidden: Hidden = None
) -> Wake:
    """The digest and the mail; with `waking`, only if they would wake. It confirms the last."""
    conversation = core.service(Conversations).begin_taking(session, run)
    heard = news.gather(core, conversation)
    if waking and heard.may_come and not heard.wakes:
        return Wake(None, True)
    said = news.hand_to(core, conversation, heard, run)
    return Wake(_as_text(said) or None, heard.may_come)


# For a host that looks, says that it has told, and later whether that was read


@frozen
class Offer:
    text: str
    telling: news.Telling
    digest: str = ""
    """The part of the text that is not mail."""
    pending: bool = False
    standing: str = ""
    """This and `pending` are of the wait that was asked about."""


@operation("conversation.await_offer")
async def await_offer(core: Core, *, session: SessionName, wait: Name) -> None:
    """Wait until a session's wait has ended, or something else would wake its agent."""

    def settled(conversation: Conversation) -> bool:
        ended = core.entities.get(Wait, wait).status != "waiting"
        return ended or news.gather(core, conversation).wakes

    await core.service(Conversations).until(session, settled)


@operation("conversation.offer_news")
def offer_news(
    core: Core,
    *,
    session: SessionName,
    wait: Name | None = None,
    digest_bytes: Annotated[int, Field(ge=1000, le=news.DIGEST_BYTES)] = news.DIGEST_BYTES,
    hidden: Hidden = None,
) -> Offer | None:
    """The digest and the mail, and how `wait` stands, if there is any. Nothing is delivered."""
    conversation = core.service(Conversations).peek(session)
    heard = news.gather(core, conversation)
    said, telling = news.compose(core, conversation, heard, room=digest_bytes, early=True)
    first_mail = len(said) - len(telling.mail)
    digest, mail = said[:first_mail], zip(telling.mail, said[first_mail:], strict=True)
    named = [Message("user", f"[{id}] {message.text}") for id, message in mail]
    offer = Offer(_as_text(digest + named), telling, _as_text(digest))
    if wait is None:
        return offer if offer.text else None
    asked = core.entities.get(Wait, wait)
    return evolve(offer, pending=asked.status == "waiting", standing=news.standing(core, asked))


@operation("conversation.confirm_news")
def confirm_news(
    core: Core,
    *,
    session: SessionName,
    waits: list[Name],
    told: list[Name],
    mail: list[Name],
    run: Name | None = None,
    digest: str = "",
) -> None:
    """What was offered has been told. With `run`, it and `digest` are kept until settled."""
    conversation = core.service(Conversations).peek(session)
    ended = [id for id in dict.fromkeys(told) if not core.entities.is_live(id)]
    telling = news.Telling(waits, ended, mail)
    # Nothing would ever settle what was kept for a run that has ended.
    keeper = run if run and core.service(Sessions).is_open(run) else None
    if keeper and digest:
        core.service(Mailboxes).keep_copy(conversation.lineage, digest, keeper)
    news.mark_told(core, conversation, news.gather(core, conversation), telling, keeper)


@operation("conversation.settle_news")
def settle_news(core: Core, *, session: SessionName, run: Name, read: bool) -> None:
    """What is kept for `run` was read, and so is delivered, or else it is unread again."""
    mailboxes = core.service(Mailboxes)
    (mailboxes.confirm if read else mailboxes.put_back)(run, session)
