from dataclasses import dataclass, field, fields
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from callboard.agents.conversations.values import Settings
from callboard.kernel.text import figure

USUAL_WINDOW = 128_000


def _between(low: float, high: float) -> AfterValidator:
    def check(value: float) -> float:
        if not low <= value <= high:
            raise ValueError(f"{figure(value)} is outside the allowed range, {low:,} to {high:,}")
        return value

    return AfterValidator(check)


TurnCount = Annotated[int, _between(1, 200)]
Note = Annotated[str, Field(max_length=4000)]
Word = Annotated[str, Field(min_length=1, max_length=4096)]


@dataclass(frozen=True, slots=True)
class HandoffSettings:
    policy: Literal["replace", "hybrid", "native"] = "hybrid"
    asking: Literal["confirm", "notify", "auto"] = "confirm"
    window: Annotated[int, _between(1000, 100_000_000)] | None = None
    """The model's context window, in tokens."""
    compact_percent: Annotated[int, _between(10, 95)] = 80
    max_bytes: Annotated[int, _between(1024, 1 << 30)] = 8 << 20
    max_compactions: Annotated[int, _between(1, 1000)] | None = 3
    confirm_timeout_s: Annotated[float, _between(1, 86_400)] = 120
    rearm_percent: Annotated[int, _between(10, 500)] = 50
    turns: TurnCount | None = 50
    """How many of the last requests the narrative covers, each with its work; None for all."""
    max_input_chars: Annotated[int, _between(1000, 4_000_000)] = 200_000
    max_summary_tokens: Annotated[int, _between(100, 32_000)] = 4000
    summary_timeout_s: Annotated[float, _between(1, 3600)] = 120
    summary_effort: Word | None = None
    """None is the session's."""
    plan_first: bool = True
    drain_s: Annotated[float, _between(0, 3600)] = 0
    """How long to give subagents to wrap up first. They go on afterwards in any case."""
    save_briefs: bool = True
    folder: Word | None = None
    """Where briefs are saved; by default `briefs` in the store."""
    successor: Settings = field(default_factory=Settings)
    """What a successor does not inherit."""


def merged(*layers: Settings) -> Settings:
    """The last layer that gives a value decides."""
    given = ((each.name, getattr(layer, each.name)) for layer in layers for each in fields(layer))
    return Settings(**{name: value for name, value in given if value is not None})
