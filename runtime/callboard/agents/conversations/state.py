"""A conversation belongs to a lineage. Its transcript belongs to the session at that one's head."""

from typing import Self, assert_never

from attrs import Factory, define

from callboard.agents.conversations import events as e
from callboard.agents.conversations.context import Context, Memory
from callboard.agents.conversations.values import Budget, Settings, Usage
from callboard.kernel.events import Entity, Listing

_MOST_CURSORS = 1000

ConversationEvent = (
    e.Claimed
    | e.Reconfigured
    | e.Released
    | e.BudgetSet
    | e.Requested
    | e.Turned
    | e.Spent
    | e.Tracked
    | e.Told
    | e.OutputRead
    | e.Reminded
    | e.Paused
    | e.Unpaused
    | e.Stopped
    | e.TranscriptPruned
    | e.Rebased
    | e.Moved
    | e.Measured
    | e.WindowReported
    | e.SelfCompacted
    | e.Planned
    | e.CountIgnored
    | e.Announced
)


def message_key(session: str, position: int) -> str:
    return f"{session}:{position}"


@define
class StoredMessage(Entity):
    kind = "message"
    events = (e.MessageAdded,)

    added: e.MessageAdded
    at: float

    @classmethod
    def create(cls, event: e.MessageAdded, seq: int, at: float) -> Self:
        return cls(event.id, event, at)

    @property
    def key(self) -> str:
        return message_key(self.added.session, self.added.position)

    def listing(self) -> Listing:
        return Listing(False, self.added.message.role, self.added.lineage, self.key)


@define
class Conversation(Entity):
    kind = "conversation"
    events = (e.ConversationOpened, *ConversationEvent.__args__)
    prunable = False  # What it has spent counts against its tree for good.

    lineage: str
    session: str
    commission: e.Commission | None = None
    forked: tuple[tuple[str, int], ...] = ()
    length: int = 0
    whole_length: int = 0
    """The length at which no call was last unanswered: where a fork may cut."""
    open_calls: dict[str, None] = Factory(dict)
    owes_reply: bool = False
    parked: bool = False
    reminded: bool = False
    request: e.Requested | None = None
    """None once it has been seen through."""
    begun_seq: int = 0
    """When it last went from having no request to having one."""
    stopped: e.Stopped | None = None
    stopped_seq: int = 0
    interruptions: int = 0
    pause: e.Paused | None = None
    driver: str | None = None
    loop_epoch: int | None = None
    """`interruptions` as of when the driver's loop began, if it has one."""
    asked_at: int = 0
    """The length at which its last request was made."""
    settings: Settings = Factory(Settings)
    budget: Budget | None = None
    usage: Usage = Factory(Usage)
    cost: float | None = None
    tracked: dict[str, bool] = Factory(dict)
    """For each id, whether it is a subagent's job."""
    announced: tuple[str, ...] = ()
    cursors: dict[str, int] = Factory(dict)
    changed_at: float = 0.0
    last_said: int = 0
    """The position of the last assistant message."""
    context: Context = Factory(Context)
    memory: Memory = Factory(Memory)
    retired: dict[str, tuple[tuple[tuple[str, int], ...], int]] = Factory(dict)
    """For each earlier session, its `forked` and its `length`."""

    @classmethod
    def create(cls, event: e.ConversationOpened, seq: int, at: float) -> Self:
        length = event.forked[-1][1] if event.forked else 0
        opened = cls(event.id, event.lineage, event.session, event.commission, event.forked)
        opened.length, opened.whole_length, opened.changed_at = length, length, at
        return opened

    def apply(self, event: ConversationEvent, seq: int, at: float) -> None:
        self.changed_at = at
        match event:
            case e.Turned():
                self._turn(event)
            case e.Spent():
                self.usage += event.usage
                self.cost = self.cost if event.cost is None else (self.cost or 0) + event.cost
                if not event.aside:
                    self.context.count(event.usage)
                    self.memory.plot(self.session, self.context.tokens())
            case e.Measured():
                self.context.count(Usage(event.tokens))
                self.memory.plot(self.session, event.tokens)
            case e.WindowReported():
                self.context.window = event.tokens
            case e.SelfCompacted():
                self.context.recent = ()
            case e.Planned():
                self.memory.plan = event.entries
            case e.CountIgnored():
                self.context.ignore_count()
                self.memory.fills.pop()
                self.memory.plot(self.session, self.context.tokens())
            case e.Announced():
                self.announced = event.ids
            case e.Rebased():
                self.context.rebase(event.tokens)
            case e.Moved():
                self.retired[self.session] = (self.forked, self.length)
                self.session, self.settings = event.session, event.settings
                self._empty()
                if self.pause and self.pause.accounts:
                    self.pause = None  # Its successor may have another account.
            case e.Claimed():
                self.interruptions += self.driver is not None  # One taken for dead may come back.
                self.driver, self.settings = event.run, event.settings
                self.loop_epoch = self.interruptions if event.drives else None
            case e.Reconfigured():
                self.settings = event.settings
            case e.Released():
                self.driver = self.loop_epoch = None
            case e.BudgetSet():
                self.budget = event.budget
            case e.Requested():
                self.begun_seq = self.begun_seq if self.request else seq
                self.request, self.stopped, self.reminded = event, None, False
                self.asked_at = self.length
            case e.Tracked():
                self.tracked.update(dict.fromkeys(event.ids, event.subagents))
            case e.Told():
                for id in event.ids:
                    del self.tracked[id]
            case e.OutputRead():
                self.cursors.pop(event.attempt, None)
                self.cursors[event.attempt] = event.cursor
                if len(self.cursors) > _MOST_CURSORS:
                    del self.cursors[next(iter(self.cursors))]
            case e.Reminded():
                self.reminded = True
            case e.Paused() | e.Unpaused():
                self.pause = event if isinstance(event, e.Paused) else None
            case e.Stopped():
                self.request, self.stopped, self.stopped_seq = None, event, seq
                self.parked = self.owes_reply  # It goes on only when there is cause to.
                self.interruptions += event.how == "interrupted"
                self.memory.answered = False
                if event.how == "finished":
                    self.memory.finish()
                elif event.how == "failed" and self.pause and self.pause.until is None:
                    self.pause = None  # Its parent hears of it, so it needs no person.
            case e.TranscriptPruned():
                self.retired, self.memory = {}, Memory()
                self._empty()
            case _:
                assert_never(event)

    def _empty(self) -> None:
        self.length = self.whole_length = self.asked_at = self.last_said = 0
        self.forked, self.open_calls, self.context = (), {}, Context()
        self.owes_reply = self.parked = False

    def as_of(self, session: str) -> "Conversation":
        """For reading the transcript of any of its sessions. One that is not there is empty."""
        if session == self.session:
            return self
        forked, length = self.retired.get(session, ((), 0))
        return Conversation(self.id, self.lineage, session, forked=forked, length=length)

    def own_keys(self) -> list[str]:
        """Those of its transcript's messages, less the ones that it was forked with."""
        start = self.forked[-1][1] if self.forked else 0
        return [message_key(self.session, n) for n in range(start, self.length)]

    def _turn(self, event: e.Turned) -> None:
        self.context.size += event.size
        self.last_said = self.length if event.role == "assistant" else self.last_said
        if event.ask:
            # A loop of one's own never stops, and ours does not between two queued requests.
            is_waiting = any(agent or id.startswith("wait-") for id, agent in self.tracked.items())
            if self.length and not (self.owes_reply or self.open_calls or is_waiting):
                self.memory.finish()
            self.memory.ask(event.ask, is_request=event.is_request)
        if event.file:
            self.memory.touch(event.file[1], wrote=event.file[0] == "wrote")
        for path in event.edited:
            self.memory.touch(path, wrote=True)
        self.length += 1
        self.owes_reply = event.role != "assistant"
        if event.role == "tool":
            del self.open_calls[event.calls[0]]
            self.parked |= event.parks
        else:
            self.open_calls, self.parked = dict.fromkeys(event.calls), event.parks
        if not self.open_calls:
            self.whole_length = self.length

    @property
    def job(self) -> str | None:
        """The live job that stands for a subagent's present request."""
        return self.request.job if self.request else None

    def listing(self) -> Listing:
        stuck = self.pause and self.pause.until is None
        ended = self.stopped.how if self.stopped else "idle"
        status = "needs_person" if stuck else "unfinished" if self.request else ended
        return Listing(False, status, self.lineage, self.lineage)
