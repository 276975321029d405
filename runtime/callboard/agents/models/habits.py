"""What some endpoints insist on, where the library has no rule for an address like theirs."""

import re
from enum import Enum


class Habit(Enum):
    """Each is learnt from a refusal that matches its value, and the request is then made again."""

    REASONS_ALWAYS = r"reasoning_content"
    """Every assistant message has that field, as DeepSeek wants."""
    ALTERNATES = r"role 'user' after role 'tool'|roles must alternate|Tool call id was"
    """No user message follows a tool's, and ids have nine characters, as Mistral wants."""
    BINDS_THINKING = r"bound to a different conversation"
    """It must be asked to drop thinking whose prompt has changed, as at each compaction."""
    NEWER_LIMIT = r"use 'max_completion_tokens'"
    NO_STREAM = r"stream_options|stream\w* (is|are) not supported|must be verified to stream"
    NO_IMAGES = r"image|vision|multimodal"


_BY_NAME = {Habit.REASONS_ALWAYS: "deepseek", Habit.ALTERNATES: r"(mi|mini|code|dev|magi)stral"}


def expected_of(maker: str) -> set[Habit]:
    """A guess from a model's address and name, which saves a refused request."""
    return {habit for habit, word in _BY_NAME.items() if re.search(word, maker, re.IGNORECASE)}


def shown_by(refusal: str) -> set[Habit]:
    return {habit for habit in Habit if re.search(habit.value, refusal, re.IGNORECASE)}
