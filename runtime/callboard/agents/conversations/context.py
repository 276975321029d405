"""How full a session's context is, kept up to date at a fixed cost for each message."""

from attrs import Factory, define

from callboard.agents.conversations.values import PlanEntry, Usage

BYTES_A_TOKEN = 3.5
MOST_FILES = 200
_RECENT_TURNS, _MOST_ASKS, _MOST_POINTS = 10, 200, 400


@define
class Context:
    """Of the session at the lineage's head."""

    size: int = 0
    """Bytes of transcript."""
    counted: tuple[int, int] | None = None
    """Tokens when they were last counted or worked out, and the size at that time."""
    turns: int = 0
    """Model turns since the session began, or was last compacted."""
    recent: tuple[int, ...] = ()
    reported: tuple[int, int] = (0, 0)
    """The tokens of the last two prompts that were counted, as reported. The latest is last."""
    counted_before: tuple[int, int] | None = None
    is_ignored: bool = False
    """The last count was not believed."""
    opening: int = 0
    """The tokens of the first prompt that was counted."""
    window: int | None = None
    """As the program that keeps the context has reported it."""

    def tokens(self, overhead: int = 0) -> int:
        """`overhead` stands for the system prompt and tools, until a provider has counted them."""
        tokens, size = self.counted or (overhead, 0)
        return tokens + int((self.size - size) / BYTES_A_TOKEN)

    def count(self, usage: Usage) -> None:
        self.turns += 1
        self.is_ignored = False
        if usage.input_tokens:  # Some endpoints report nothing.
            self.counted_before, self.counted = self.counted, (usage.total, self.size)
            self.opening = self.opening or usage.input_tokens
            self.reported = (self.reported[1], usage.input_tokens)
        self.recent = (*self.recent, self.tokens())[-_RECENT_TURNS:]

    def is_impossible(self, window: int) -> bool:
        """Whether the last count is over the window, and over a token for each new byte.

        A second in a row is believed, as it is then the window that is wrong.
        """
        tokens, size = self.counted_before or (0, 0)
        before, last = self.reported
        return before <= window < last and last > tokens + self.size - size

    def ignore_count(self) -> None:
        self.counted, self.is_ignored = self.counted_before, True
        self.recent = (*self.recent[:-1], self.tokens())

    def rebase(self, tokens: int) -> None:
        self.counted, self.turns, self.recent = (tokens, self.size), 0, ()
        self.is_ignored = False

    @property
    def growth(self) -> float | None:
        """Tokens a turn, of late."""
        grown = self.recent[-1] - self.recent[0] if self.recent else 0
        return grown / (len(self.recent) - 1) if grown > 0 else None


@define
class Memory:
    """What a brief needs of all the lineage's sessions, without reading their transcripts."""

    request: str | None = None
    """The id of the message that the agent is working on."""
    answered: bool = False
    asked: int = 0
    """How many messages have come from a person or a parent."""
    asks: tuple[str, ...] = ()
    """The first message from a person or a parent, and the latest."""
    finished: set[str] = Factory(set)
    """Those of `asks` that were seen through to an answer."""
    files: dict[str, bool] = Factory(dict)
    """For each path, whether it was written. The latest is last."""
    plan: tuple[PlanEntry, ...] = ()
    """The last one that an agent kept for itself."""
    fills: list[tuple[int, str, int]] = Factory(list)
    """Turn, session and tokens. The older half is thinned whenever the list grows long."""

    def ask(self, message: str, *, is_request: bool) -> None:
        if is_request or self.answered or self.request is None:
            self.request, self.answered = message, False
        self.asked += 1
        self.asks = (*self.asks[:1], *self.asks[1:][1 - _MOST_ASKS :], message)
        self.finished.intersection_update(self.asks)

    def finish(self) -> None:
        """The request has been answered, and with it all that was said since."""
        self.answered = True
        for id in reversed(self.asks):
            self.finished.add(id)
            if id == self.request:
                break

    def touch(self, path: str, *, wrote: bool) -> None:
        self.files[path] = self.files.pop(path, False) or wrote
        if len(self.files) > MOST_FILES:
            only_read = (path for path, written in self.files.items() if not written)
            del self.files[next(only_read, next(iter(self.files)))]

    def plot(self, session: str, tokens: int) -> None:
        self.fills.append((self.fills[-1][0] + 1 if self.fills else 1, session, tokens))
        if len(self.fills) > _MOST_POINTS:
            self.fills[: _MOST_POINTS // 2] = self.fills[: _MOST_POINTS // 2 : 2]
