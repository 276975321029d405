from dataclasses import dataclass
from typing import Annotated

from attrs import frozen
from pydantic import ConfigDict, Field

from callboard.agents.conversations.values import Permissions, Text
from callboard.jobs.events import Command
from callboard.kernel.events import Event

Names = Annotated[tuple[Text, ...], Field(max_length=1000)]
TOOLS = ("jobs", "todos", "agents", "files", "context", "team")


@dataclass(frozen=True, slots=True)
class Recipe:
    """An agent by names alone, so that another process can make it."""

    __pydantic_config__ = ConfigDict(revalidate_instances="always")

    model: Text
    python: Text
    """The caller's interpreter, which has the packages that the model needs."""
    base_url: Text | None = None
    fallback: Names = ()
    permissions: Permissions = "ask"
    allow: Names = ()
    tools: Names = TOOLS
    pass_keys: Names = ()


@frozen
class BackgroundOpened(Event):
    """`command` has the environment of its host. A `member` is kept only while it has its seat."""

    tag = "background.opened"
    lineage: str
    recipe: Recipe
    command: Command
    member: bool = False


@frozen
class BackgroundClosed(Event):
    tag = "background.closed"
