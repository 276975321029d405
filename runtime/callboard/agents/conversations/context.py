"""How full a session's context is, kept up to date at a fixed cost for each message."""

from attrs import Factory, define

from callboard.agents.conversations.values import Usage

BYTES_A_TOKEN = 3.5
MOST_FILES = 200
_RECENT_TURNS, _MOST_ASKS, _MOST_POINTS = 10, 5, 400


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

    def tokens(self, overhead: int = 0) -> int:
        """`overhead` stands for the system prompt and tools, until a provider has counted them."""
        tokens, size = self.counted or (overhead, 0)
        return tokens + int((self.size - size) / BYTES_A_TOKEN)

    def count(self, usage: Usage) -> None:
        self.turns += 1
        if usage.input_tokens:  # Some endpoints report nothing.
            self.counted = (usage.total, self.size)
        self.recent = (*self.recent, self.tokens())[-_RECENT_TURNS:]

    def rebase(self, tokens: int) -> None:
        self.counted, self.turns, self.recent = (tokens, self.size), 0, ()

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
    """The first message from a person or a parent, and the last few."""
    files: dict[str, bool] = Factory(dict)
    """For each path, whether it was written. The latest is last."""
    fills: list[tuple[int, str, int]] = Factory(list)
    """Turn, session and tokens. The older half is thinned whenever the list grows long."""

    def ask(self, message: str, *, is_request: bool) -> None:
        if is_request or self.answered or self.request is None:
            self.request, self.answered = message, False
        self.asked += 1
        self.asks = (*self.asks[:1], *self.asks[1:][1 - _MOST_ASKS :], message)

    def touch(self, path: str, *, wrote: bool) -> None:
        self.files[path] = self.files.pop(path, False) or wrote
        if len(self.files) > MOST_FILES:
            only_read = (path for path, written in self.files.items() if not written)
            del self.files[next(only_read, next(iter(self.files)))]

    def plot(self, session: str, tokens: int) -> None:
        self.fills.append((self.fills[-1][0] + 1 if self.fills else 1, session, tokens))
        if len(self.fills) > _MOST_POINTS:
            self.fills[: _MOST_POINTS // 2] = self.fills[: _MOST_POINTS // 2 : 2]
