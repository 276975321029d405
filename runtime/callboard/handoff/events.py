from typing import Literal

from attrs import Factory, frozen

from callboard.agents.conversations.values import Settings
from callboard.handoff.settings import HandoffSettings
from callboard.kernel.events import Event

Trigger = Literal["fill", "bytes", "compactions"]
Choice = Literal["now", "always", "later"]


@frozen
class ChainOpened(Event):
    tag = "chain.opened"
    lineage: str


@frozen
class Configured(Event):
    tag = "chain.configured"
    settings: HandoffSettings
    own: tuple[str, ...] | None = None
    """The names of those that were chosen here. The others are inherited. None is all of them."""
    lifted: tuple[str, ...] = ()
    """The overrides of earlier handoffs that end."""


@frozen
class WindowFound(Event):
    """The window of the model at work, which applies where no setting gives one."""

    tag = "chain.window_found"
    window: int | None


@frozen
class Logged(Event):
    """A decision, a stage or a failure. The reason is one short line, and never a model's text."""

    tag = "chain.logged"
    what: str
    reason: str


@frozen
class Proposed(Event):
    tag = "chain.proposed"
    trigger: Trigger
    amount: int
    reason: str
    deadline: float


@frozen
class Dismissed(Event):
    """Not now. This trigger stays quiet until it has grown."""

    tag = "chain.dismissed"
    trigger: Trigger
    amount: int


@frozen
class Wanted(Event):
    """A handoff is due at the next safe point."""

    tag = "chain.wanted"
    reason: str
    turns: int | Literal["all"] | None = None
    plan_first: bool | None = None
    successor: Settings = Factory(Settings)
    note: str = ""
    """From the agent, for its successor."""


@frozen
class Compacted(Event):
    """The model now sees `summary`, then the transcript from `cut` on, which stays whole."""

    tag = "chain.compacted"
    cut: int
    trimmed: int
    """Tool results before this position are shortened."""
    summary: str | None = None
    """The id of the summary. None keeps the last one."""
    shed_tokens: int = 0
    narrative: str | None = None
    """The id of a summary that holds the narrative alone. None keeps the last one."""


@frozen
class SummaryWritten(Event):
    tag = "summary.written"
    lineage: str
    text: str


@frozen
class HandedOff(Event):
    tag = "chain.handed_off"
    retired: str
    successor: str
    reason: str
    overrides: Settings = Factory(Settings)
    to_save: bool = False
    carried_from: tuple[str, int] | None = None
    """The session and position of a turn with unanswered calls, which the successor finishes."""
    narrative: str | None = None
    """As for a compaction."""
    tools: tuple[str, ...] | None = None
    """All that the agent had, if that is known and `overrides` narrows them."""


@frozen
class BriefSaved(Event):
    tag = "chain.brief_saved"
    session: str
    path: str | None
    """None if that failed."""


@frozen
class Forgotten(Event):
    """The transcript has been pruned, and what was known of it is void."""

    tag = "chain.forgotten"
