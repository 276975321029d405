from typing import Literal

from attrs import frozen

from callboard.agents.conversations.values import Budget, Message, PlanEntry, Settings, Usage
from callboard.kernel.events import Event


@frozen
class MessageAdded(Event):
    """A stream of its own, so that a transcript is read in pages and never held by the owner."""

    tag = "message.added"
    lineage: str
    session: str
    position: int
    message: Message


@frozen
class Commission:
    """What a parent asked of a subagent. What it leaves as None is inherited."""

    settings: Settings
    continuable: bool = False
    origin: str | None = None
    """Where the store was, so that a copy of it leaves `settings.cwd` alone."""


@frozen
class ConversationOpened(Event):
    tag = "conversation.opened"
    lineage: str
    session: str
    commission: Commission | None = None
    forked: tuple[tuple[str, int], ...] = ()
    """Whose messages its transcript begins with: each a session, and the position it goes up to."""


@frozen
class Claimed(Event):
    """A run takes charge of it, and of starting its subagents."""

    tag = "conversation.claimed"
    run: str
    settings: Settings
    drives: bool = True
    """False if the run is there only for its subagents."""


@frozen
class Reconfigured(Event):
    """The agent at work has other settings than it was claimed with, having handed off."""

    tag = "conversation.reconfigured"
    settings: Settings


@frozen
class Released(Event):
    tag = "conversation.released"


@frozen
class BudgetSet(Event):
    tag = "conversation.budget_set"
    budget: Budget


@frozen
class Requested(Event):
    """There is work to see through: a prompt with this digest, or for a subagent, this job."""

    tag = "conversation.requested"
    digest: str | None = None
    job: str | None = None


@frozen
class Turned(Event):
    """What the rules need of a message that has been added."""

    tag = "conversation.turned"
    role: Literal["user", "assistant", "tool"]
    calls: tuple[str, ...] = ()
    """The calls that it makes, or the one that it answers."""
    parks: bool = False
    size: int = 0
    ask: str | None = None
    """The message's id, if it is from a person or from the agent's parent."""
    file: tuple[str, str] | None = None
    is_request: bool = False
    """It is what the agent has been asked to do, and not a remark on that."""
    edited: tuple[str, ...] = ()
    """The paths of its edits."""


@frozen
class Spent(Event):
    tag = "conversation.spent"
    usage: Usage
    cost: float | None = None
    aside: bool = False
    """The call was not on this context, and says nothing of how full that is."""


@frozen
class Rebased(Event):
    """The context has been compacted to about so many tokens."""

    tag = "conversation.rebased"
    tokens: int


@frozen
class Measured(Event):
    """Another program runs the model, and says that its context has so many tokens."""

    tag = "conversation.measured"
    tokens: int


@frozen
class WindowReported(Event):
    """The program that keeps the context says how many tokens that can hold."""

    tag = "conversation.window_reported"
    tokens: int


@frozen
class SelfCompacted(Event):
    """The program that keeps the context has compacted it."""

    tag = "conversation.self_compacted"


@frozen
class Planned(Event):
    """The agent's own plan, whole."""

    tag = "conversation.planned"
    entries: tuple[PlanEntry, ...]


@frozen
class CountIgnored(Event):
    """The last count of the context cannot be true. What it cost is still spent."""

    tag = "conversation.count_ignored"


@frozen
class Announced(Event):
    """The agent has been woken for these waits, jobs and messages. That delivers none of them."""

    tag = "conversation.announced"
    ids: tuple[str, ...]


@frozen
class Moved(Event):
    """It goes on in a fresh session, with an empty transcript."""

    tag = "conversation.moved"
    session: str
    settings: Settings


@frozen
class Tracked(Event):
    """Jobs and waits that the model started, and has yet to hear the end of."""

    tag = "conversation.tracked"
    ids: tuple[str, ...]
    subagents: bool = False


@frozen
class Told(Event):
    tag = "conversation.told"
    ids: tuple[str, ...]


@frozen
class OutputRead(Event):
    tag = "conversation.output_read"
    attempt: str
    cursor: int


@frozen
class Reminded(Event):
    tag = "conversation.reminded"


@frozen
class Paused(Event):
    """Until a time; or with none, until a person writes to it or runs it again."""

    tag = "conversation.paused"
    reason: str
    until: float | None = None
    accounts: tuple[str, ...] = ()
    """Those that it could use, if the cause is that they are all at their usage limits."""


@frozen
class Unpaused(Event):
    tag = "conversation.unpaused"


@frozen
class Stopped(Event):
    tag = "conversation.stopped"
    how: Literal["finished", "interrupted", "failed"]
    reason: str = ""
    cut_off: bool = False
    """Whether it was interrupted only because the function that ran it was stopped."""


@frozen
class TranscriptPruned(Event):
    tag = "conversation.transcript_pruned"
