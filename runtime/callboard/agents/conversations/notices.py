"""The one subscription of a session at work, and narrower views of it.

The subscriber says what it knows, and the reply comes once that is out of date. So the owner keeps
nothing for it, and a request that is cancelled, or sent again to a new owner, misses nothing.
"""

from attrs import frozen

from callboard.agents.conversations import news
from callboard.agents.conversations.service import Conversations, HandoffState
from callboard.agents.conversations.state import Conversation
from callboard.agents.conversations.steps import next_move
from callboard.agents.conversations.values import Count
from callboard.agents.subagents.ops import Assignment, assignments
from callboard.kernel.core import Core
from callboard.kernel.operations import Seq, operation
from callboard.sessions.ops import SessionName


@frozen
class Notices:
    interrupted: bool
    woken: bool
    assigned: list[Assignment]
    handoff: HandoffState | None
    """None unless it has changed."""
    now: float
    """The owner's time, by which to read a deadline."""

    def __bool__(self) -> bool:
        return bool(self.interrupted or self.woken or self.assigned or self.handoff)


@operation("conversation.listen", has_text=False)
async def listen(
    core: Core,
    *,
    session: SessionName,
    epoch: Count | None = None,
    asleep: bool = False,
    after: Seq | None = None,
    handoff: HandoffState | None = None,
) -> Notices:
    """Wait for whatever concerns a session's agent. It costs nothing meanwhile.

    Args:
        epoch: Hear of an interrupt since the claim that gave this.
        asleep: With `epoch`, hear when the next step would not be to sleep.
        after: Hear of live subagents whose jobs are numbered past this.
        handoff: Hear when the state of handoff is no longer this.
    """
    conversations = core.service(Conversations)

    def notices(each: Conversation) -> Notices:
        interrupted = epoch not in (None, each.interruptions)
        woken = (
            asleep
            and epoch is not None
            and next_move(core, each, news.gather(core, each), epoch) != "sleep"
        )
        assigned = [] if after is None else assignments(core, each, after)
        state = handoff and conversations.handoff_state(each)
        changed = None if state == handoff else state
        return Notices(interrupted, woken, assigned, changed, core.clock())

    return await conversations.until(session, notices)


@operation("conversation.sleep")
async def sleep(core: Core, *, session: SessionName, epoch: Count) -> None:
    """Wait until the next step would not be to sleep. It costs nothing meanwhile."""
    await listen.function(core, session=session, epoch=epoch, asleep=True)


@operation("conversation.rest")
async def rest(core: Core, *, session: SessionName) -> bool:
    """Wait until a sleeping agent needs its process. Replies whether it has been interrupted.

    Meanwhile the agent counts as waiting, though no process has it.
    """
    conversations = core.service(Conversations)
    resting, known = conversations.resting, conversations.peek(session)
    resting[session] += 1
    try:
        if known.request:
            await listen.function(
                core,
                session=session,
                epoch=known.interruptions,
                asleep=True,
                after=0,
                handoff=HandoffState(),
            )
    finally:
        resting[session] -= 1
        if not resting[session]:
            del resting[session]
    known = conversations.peek(session)
    return bool(not known.request and known.stopped and known.stopped.how == "interrupted")


@operation("conversation.await_interrupt")
async def await_interrupt(core: Core, *, session: SessionName, epoch: Count) -> None:
    """Wait until the agent is interrupted."""
    await listen.function(core, session=session, epoch=epoch)


@operation("subagent.next")
async def next_subagents(core: Core, *, session: SessionName, after: Seq = 0) -> list[Assignment]:
    """Wait until a session has live subagents with jobs numbered past `after`, and list those."""
    notices: Notices = await listen.function(core, session=session, after=after)
    return notices.assigned
