"""The move itself, and compaction in place. Each is one commit."""

from dataclasses import replace
from typing import Annotated

import trio
from attrs import frozen
from pydantic import Field

from callboard.agents.conversations import transcript
from callboard.agents.conversations.context import BYTES_A_TOKEN
from callboard.agents.conversations.events import Moved, Rebased
from callboard.agents.conversations.service import Conversations
from callboard.agents.conversations.steps import prepare_card
from callboard.agents.conversations.values import Count, Message, Settings, least_of
from callboard.agents.mail.service import Mailboxes
from callboard.handoff import brief, planning, unread
from callboard.handoff.events import Compacted, HandedOff, SummaryWritten, Wanted
from callboard.handoff.service import Handoffs
from callboard.handoff.settings import HandoffSettings, merged
from callboard.handoff.state import Summary
from callboard.jobs.service import Jobs
from callboard.kernel import secrets
from callboard.kernel.core import Core
from callboard.kernel.errors import InvalidInputError, StaleError
from callboard.kernel.operations import Name, operation
from callboard.kernel.scopes import move_on_after_real
from callboard.kernel.secrets import Hidden
from callboard.kernel.text import figure
from callboard.sessions.events import HeadMoved, SessionOpened, SessionRetired
from callboard.sessions.ops import SessionInfo, SessionName, describe
from callboard.sessions.service import Sessions
from callboard.sessions.state import Session

Narrative = Annotated[str, Field(max_length=1 << 20)]

_ONWARD = (
    "You are continuing this work in a fresh session. Its jobs, waits and todos are still yours, "
    'and transcript_read(session="{}") reads what came before.'
)
_CARRIED_AT = 2  # After the brief, and the word to go on.
_WRAP_UP = (
    "Your parent is about to hand off. Finish what you are doing, call off any waits that are "
    "still open, and give your answer now."
)


@frozen
class Situation:
    """What a loop needs to know of its session's context, at its start and before it shrinks it."""

    session: str
    settings: HandoffSettings
    """With the turns that a pending request for a handoff has asked for."""
    overrides: Settings
    cut: int
    trimmed: int
    summary: str | None
    carried_from: tuple[str, int] | None = None
    paused: bool = False


def origin_of(session: str, position: int, carried_from: tuple[str, int] | None) -> tuple[str, int]:
    """Where the turn at `position` was first taken. Its approvals are found by that."""
    return carried_from if carried_from and position == _CARRIED_AT else (session, position)


@operation("handoff.situation")
def get_situation(core: Core, *, session: SessionName) -> Situation:
    """How a session's transcript is compacted, and the settings that apply to it."""
    conversation = core.service(Conversations).peek(session)
    handoffs = core.service(Handoffs)
    chain, settings = handoffs.peek(session), handoffs.settings(session)
    if chain.wanted and (turns := chain.wanted.turns):
        settings = replace(settings, turns=None if turns == "all" else turns)
    summary = core.entities.get(Summary, chain.summary).text if chain.summary else None
    return Situation(
        conversation.session,
        settings,
        chain.overrides,
        chain.cut,
        chain.trimmed,
        summary,
        chain.carried_from,
        conversation.pause is not None,
    )


@operation("handoff.log")
def log_stage(
    core: Core,
    *,
    session: SessionName,
    what: Annotated[str, Field(pattern=r"^[a-z ]{1,30}$")],
    reason: Name,
) -> None:
    """Record a stage or a failure of writing a narrative."""
    core.service(Sessions).check(session)
    core.service(Handoffs).log(session, what, reason)


@operation("handoff.drain")
async def drain_session(core: Core, *, session: SessionName) -> None:
    """Ask live subagents to wrap up, and wait for that for `drain_s`. The rest then go on."""
    handoffs, jobs, mailboxes = core.service(Handoffs), core.service(Jobs), core.service(Mailboxes)
    parent = core.service(Conversations).peek(session)
    seconds = handoffs.settings(session).drain_s
    live = {
        id: job.spec.agent for id in parent.tracked if (job := jobs.live.get(id)) and job.spec.agent
    }
    if not (live and seconds):
        return
    with core.step():
        handoffs.log(session, "draining", f"{len(live)} subagents have {figure(seconds)} s")
        for child in live.values():
            if not mailboxes.find(child, parent.lineage, key := f"drain {parent.session}"):
                mailboxes.send(child, _WRAP_UP, "steer", parent.lineage, key)
    with trio.move_on_after(seconds):
        await jobs.until_settled(live)
    with core.step():
        handoffs.log(session, "drained", f"{len(jobs.live.keys() & live.keys())} are still at work")


@operation("handoff.move", done_once_saved=True)
async def move_session(
    core: Core,
    *,
    session: SessionName,
    retiring: Name,
    narrative: Narrative = "",
    last_steps: Narrative = "",
    window: Count | None = None,
    by_its_loop: bool = False,
    hidden: Hidden = None,
) -> SessionInfo:
    """Retire the session `retiring` and make its successor the head, unless that is done.

    Args:
        last_steps: The end of the transcript, from an agent that could write no narrative.
        window: To size the brief by, where a provider has shown the setting to be wrong or missing.
    """
    head = await core.decide(
        lambda: move(
            core, session, retiring, narrative, window, last_steps, by_its_loop=by_its_loop
        )
    )
    await _until_brief_is_saved(core, head)
    return head


def move(
    core: Core,
    name: str,
    retiring: str,
    narrative: str = "",
    window: int | None = None,
    last_steps: str = "",
    *,
    by_its_loop: bool = False,
) -> SessionInfo:
    conversations, handoffs = core.service(Conversations), core.service(Handoffs)
    lineage = core.service(Sessions).get(name)
    if lineage.head != retiring:
        return describe(lineage)
    if conversations.has_loop(conversations.peek(name)) and not by_its_loop:
        raise StaleError(f"An agent has started work in {name}, and will make the handoff itself.")
    prepare_card(core, name)
    conversation, chain = conversations.open(name), handoffs.open(name)
    settings, successor = handoffs.settings(name), core.entities.new_id(Session)
    wanted = chain.wanted or Wanted(chain.id, "it was asked for")
    window = window or handoffs.window(name)
    title = f"Handoff brief for {name}: {successor} continues {retiring}"
    page = brief.write(core, conversation, title, narrative, window, wanted.note, last_steps)
    plan_first = settings.plan_first if wanted.plan_first is None else wanted.plan_first
    asleep = conversation.parked or not conversation.owes_reply
    onward = _ONWARD.format(retiring) + (planning.instruction(core, conversation) * plan_first)
    opening, origin = [Message("user", page, sender="handoff")], None
    unseen = () if conversation.open_calls else unread.images(core, conversation)
    opening.append(Message("user", onward, sender="handoff", parks=asleep, images=unseen))
    if conversation.open_calls:
        # The turn goes along whole, so a call that awaits approval runs, once, when it gets it.
        opening += (each.added.message for each in unread.last_turn(core, conversation))
        origin = origin_of(retiring, conversation.last_said, chain.carried_from)
        transcript.close_calls(core, conversation, f"This call has moved to {successor}.")
    elif text := unread.write(core, conversation, window, in_place=False):
        opening.append(Message("user", text, sender="runtime", parks=asleep))
    overrides = merged(chain.overrides, settings.successor, wanted.successor)
    inherited = _inherited(conversation.settings, overrides)
    to_save = settings.save_briefs and bool(settings.folder or core.store.path)

    core.emit(SessionRetired(retiring, successor))
    core.emit(SessionOpened(successor, name, retiring))
    kept = _keep(core, name, narrative)
    whole = None if overrides.tools is None else handoffs.tools_of(conversation)
    core.emit(
        HandedOff(
            chain.id, retiring, successor, wanted.reason, overrides, to_save, origin, kept, whole
        )
    )
    core.emit(HeadMoved(lineage.id, successor))
    core.emit(Moved(conversation.id, successor, inherited))
    for message in opening:
        transcript.append(core, conversation, message)
    size = f"{len(page):,} characters"
    handoffs.log(name, "moved", f"{retiring} to {successor}, with a brief of {size}")
    return describe(lineage)


def _inherited(settings: Settings, overrides: Settings) -> Settings:
    """Permissions only narrow. An agent says what it has in fact when it opens the successor."""
    least = settings.permissions and least_of(settings.permissions, overrides.permissions)
    return merged(settings, replace(overrides, permissions=least))


def _keep(core: Core, name: str, narrative: str) -> str | None:
    """Save a narrative for the briefs that get none of their own, and return its id."""
    if not (text := secrets.blank(narrative.strip())):
        return None
    core.emit(SummaryWritten(id := core.entities.new_id(Summary), name, text))
    return id


async def _until_brief_is_saved(core: Core, head: SessionInfo) -> None:
    handoffs = core.service(Handoffs)
    with move_on_after_real(5):  # The handoff stands, with its file or without.
        while head.id in (chain := handoffs.peek(head.name)).unsaved:
            await core.changed(chain.id)


@operation("handoff.await_move")
async def await_move(core: Core, *, session: SessionName, retiring: Name) -> SessionInfo | None:
    """Wait until `retiring` has a successor; or reply None when no loop is left to make one."""
    conversations = core.service(Conversations)
    await conversations.until(
        session, lambda each: each.session != retiring or not conversations.has_loop(each)
    )
    head = describe(core.service(Sessions).get(session))
    if head.id == retiring:
        return None
    await _until_brief_is_saved(core, head)
    return head


@operation("handoff.compact")
def compact_context(
    core: Core,
    *,
    session: SessionName,
    cut: Count,
    trimmed: Count,
    kept_tokens: Count,
    narrative: Narrative = "",
    window: Count | None = None,
    hidden: Hidden = None,
) -> Situation:
    """Shorten the tool results before `trimmed`, and put a brief in place of all before `cut`.

    Args:
        kept_tokens: An estimate of the next prompt, apart from the brief.
    """
    handoffs, name = core.service(Handoffs), session
    prepare_card(core, name)
    conversation, chain = core.service(Conversations).peek(name), handoffs.peek(name)
    first_kept = transcript.read(core, conversation, cut, 1)
    splits = conversation.open_calls or any(
        each.added.message.role == "tool" for each in first_kept
    )
    if splits or cut < chain.cut or max(cut, trimmed) > conversation.length:
        raise InvalidInputError(
            f"Position {cut} would split a call from its result, or is out of range."
        )
    conversation, chain = core.service(Conversations).open(name), handoffs.open(name)
    summary, text = None, core.entities.get(Summary, chain.summary).text if chain.summary else ""
    if cut > chain.cut or cut == conversation.length:
        window = window or handoffs.window(name)
        title = (
            f"The earlier part of {conversation.session}, compacted; transcript_read has it whole"
        )
        text = brief.write(core, conversation, title, narrative, window)
        if not first_kept:
            text = f"{text}\n\n{unread.write(core, conversation, window, in_place=True)}".strip()
        core.emit(SummaryWritten(summary := core.entities.new_id(Summary), name, text))
    before = conversation.context.tokens()
    after = kept_tokens + int(len(text) / BYTES_A_TOKEN)
    kept = _keep(core, name, narrative) if summary else None
    core.emit(Compacted(chain.id, cut, trimmed, summary, max(0, before - after), kept))
    core.emit(Rebased(conversation.id, after))
    how = "summarised" if summary else "trimmed tool results"
    handoffs.log(name, "compacted", f"{how}: from about {before:,} tokens to {after:,}")
    return get_situation.function(core, session=name)
