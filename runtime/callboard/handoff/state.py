"""A lineage's chain of sessions, and the rule for when it gets a new link."""

from dataclasses import fields, replace
from typing import Any, Literal, Self, assert_never

from attrs import Factory, define, frozen

from callboard.agents.conversations.values import Settings
from callboard.handoff import events as e
from callboard.handoff.settings import HandoffSettings
from callboard.kernel.events import Entity, Listing

_LOG_LINES = 200
AHEAD_OF_COMPACTION = 0.98
_WARNING_SHARE = 0.85

ChainEvent = (
    e.Configured
    | e.WindowFound
    | e.Logged
    | e.Proposed
    | e.Dismissed
    | e.Wanted
    | e.Compacted
    | e.HandedOff
    | e.BriefSaved
    | e.Forgotten
)


@frozen
class LogLine:
    at: float
    what: str
    reason: str


@define
class Succession:
    session: str
    predecessor: str
    reason: str
    at: float
    seq: int
    path: str | None = None


@define
class Summary(Entity):
    """A stream of its own, so that a chain does not grow with each compaction."""

    kind = "summary"
    events = (e.SummaryWritten,)

    lineage: str
    text: str

    @classmethod
    def create(cls, event: e.SummaryWritten, seq: int, at: float) -> Self:
        return cls(event.id, event.lineage, event.text)

    def listing(self) -> Listing:
        return Listing(False, "written", self.lineage)


@define
class Chain(Entity):
    kind = "chain"
    events = (e.ChainOpened, *ChainEvent.__args__)
    prunable = False

    lineage: str
    own: dict[str, Any] = Factory(dict)
    """The settings that were chosen here, by name. Each other is the nearest ancestor's."""
    revision: int = 0
    model_window: int | None = None
    links: list[Succession] = Factory(list)
    overrides: Settings = Factory(Settings)
    was_narrowed: bool = False
    """An override has limited the tools, so the conversation's record of them may be partial."""
    whole_tools: tuple[str, ...] | None = None
    log: list[LogLine] = Factory(list)
    unsaved: tuple[str, ...] = ()
    narrative: str | None = None
    """The id of the last one that was written, which stands until there is another."""
    # The rest is about the session at the head.
    proposal: e.Proposed | None = None
    proposal_seq: int = 0
    wanted: e.Wanted | None = None
    dismissed: dict[e.Trigger, int] = Factory(dict)
    compactions: int = 0
    cut: int = 0
    trimmed: int = 0
    summary: str | None = None
    shed_tokens: int = 0
    carried_from: tuple[str, int] | None = None

    @classmethod
    def create(cls, event: e.ChainOpened, seq: int, at: float) -> Self:
        return cls(event.id, event.lineage)

    def apply(self, event: ChainEvent, seq: int, at: float) -> None:
        match event:
            case e.Configured():
                every = (each.name for each in fields(event.settings))
                names = every if event.own is None else event.own
                self.own = {name: getattr(event.settings, name) for name in names}
                self.overrides = replace(self.overrides, **dict.fromkeys(event.lifted))
                self.revision += 1
            case e.WindowFound():
                self.model_window = event.window
            case e.Logged():
                self.log.append(LogLine(at, event.what, event.reason))
                del self.log[:-_LOG_LINES]
            case e.Proposed():
                self.proposal, self.proposal_seq = event, seq
            case e.Dismissed():
                self.proposal, self.dismissed[event.trigger] = None, event.amount
            case e.Wanted():
                self.proposal, self.wanted = None, event
            case e.Compacted():
                self.cut, self.trimmed = event.cut, event.trimmed
                self.summary, self.compactions = event.summary or self.summary, self.compactions + 1
                self.shed_tokens += event.shed_tokens
                self.narrative = event.narrative or self.narrative
            case e.HandedOff():
                self.links.append(Succession(event.successor, event.retired, event.reason, at, seq))
                self.unsaved += (event.successor,) * event.to_save
                self.start_over()
                self.overrides, self.carried_from = event.overrides, event.carried_from
                self.was_narrowed |= event.overrides.tools is not None
                self.whole_tools = event.tools or self.whole_tools
                self.narrative = event.narrative or self.narrative
            case e.BriefSaved():
                self.unsaved = tuple(id for id in self.unsaved if id != event.session)
                link = next(each for each in reversed(self.links) if each.session == event.session)
                link.path = event.path
            case e.Forgotten():
                self.start_over()
                self.narrative = None
            case _:
                assert_never(event)

    def open_proposal(self, now: float) -> e.Proposed | None:
        return self.proposal if self.proposal and self.proposal.deadline > now else None

    def start_over(self) -> None:
        self.proposal = self.wanted = self.summary = self.carried_from = None
        self.compactions = self.cut = self.trimmed = self.shed_tokens = 0
        self.dismissed = {}

    def listing(self) -> Listing:
        return Listing(
            bool(self.unsaved), "asking" if self.proposal else "open", self.lineage, self.lineage
        )


@frozen
class Gauge:
    trigger: e.Trigger
    amount: int
    limit: float
    text: str

    @property
    def share(self) -> float:
        return self.amount / self.limit


def gauges(settings: HandoffSettings, tokens: int, size: int, compactions: int) -> list[Gauge]:
    """What can trigger a handoff under this policy. An unknown window is no gauge, never a zero."""
    if settings.policy == "replace" and (window := settings.window):
        limit = AHEAD_OF_COMPACTION * window * settings.compact_percent / 100
        return [Gauge("fill", tokens, limit, f"the context is {tokens / window:.0%} full")]
    if settings.policy != "hybrid":
        return []
    found = [Gauge("bytes", size, settings.max_bytes, f"the transcript has {size:,} bytes")]
    if settings.max_compactions:
        times = "once" if compactions == 1 else f"{compactions} times"
        text = f"the session has been compacted {times}"
        found.append(Gauge("compactions", compactions, settings.max_compactions, text))
    return found


def reached(chain: Chain, gauge: Gauge) -> int:
    """Compaction keeps the fill down, so its growth is that of all the tokens that have come in."""
    return gauge.amount + (chain.shed_tokens if gauge.trigger == "fill" else 0)


def is_armed(chain: Chain, settings: HandoffSettings, gauge: Gauge) -> bool:
    dismissed = chain.dismissed.get(gauge.trigger)
    if dismissed is None or settings.asking == "auto":
        return True
    return reached(chain, gauge) >= dismissed * (1 + settings.rearm_percent / 100)


def level_of(shares: list[float], *, known: bool) -> Literal["ok", "warning", "danger", "unknown"]:
    worst = max(shares, default=0)
    if worst >= _WARNING_SHARE:
        return "danger" if worst >= 1 else "warning"
    return "ok" if known else "unknown"
