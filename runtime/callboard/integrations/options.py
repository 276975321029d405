"""What an agent of any framework gets from Callboard."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypedDict

from attrs import field, frozen

from callboard.agents.conversations.values import Budget
from callboard.agents.models.model import Model, ToolSchema
from callboard.agents.models.naming import as_model
from callboard.agents.policy import Policy
from callboard.agents.tools.catalogue import ToolChoice, choose, system_prompt
from callboard.agents.tools.tool import Tool
from callboard.kernel.errors import InvalidInputError
from callboard.queues.tools import allowing, queue_names


class OptionArguments(TypedDict, total=False):
    """The arguments of `Options`, for an entry point that takes them as keywords."""

    tools: Iterable[ToolChoice]
    policy: Policy
    repeatable: Iterable[str]
    session: str | Callable[[], str] | None
    budget: Budget | None
    cwd: str | os.PathLike[str]
    queues: Iterable[str]
    card: bool
    subagent_model: Any


def _names(given: Iterable[str]) -> frozenset[str]:
    names = (given,) if isinstance(given, str) else tuple(given)
    if wrong := [each for each in names if not isinstance(each, str)]:
        raise InvalidInputError(f"`repeatable` takes the names of tools, not {wrong[0]!r:.100}.")
    return frozenset(names)


def _model(given: Any) -> Model | None:
    return None if given is None else as_model(given)


@frozen(eq=False, kw_only=True)
class Options:
    """What an agent of any framework gets from Callboard. One object serves many runs.

    Args:
        tools: Callboard's tools that the agent gets beside its own: names of sets or of tools.
        policy: Which calls of those run. By default, writes and commands wait for a person.
        repeatable: The names of its own tools that may run again after being cut off.
        session: The session to work in, or a function that names it for each run. By default,
            each conversation gets a new one beneath its workflow.
        budget: For that session and all below it.
        cwd: Where its commands run, and the folder of its file tools.
        queues: Those that it may name in `job_start`.
        card: Whether the model is shown the context card.
        subagent_model: The model of the subagents and teammates that it starts, as for `Agent`.

    Raises:
        InvalidInputError: A tool, queue, session or model is not valid.
    """

    tools: tuple[Tool[Any], ...] = field(default=(), converter=choose)
    policy: Policy = field(default=Policy(wait=True))
    repeatable: frozenset[str] = field(default=frozenset(), converter=_names)
    session: str | Callable[[], str] | None = None
    budget: Budget | None = None
    cwd: str | os.PathLike[str] = "."
    queues: tuple[str, ...] = field(default=(), converter=queue_names)
    card: bool = True
    subagent_model: Model | None = field(default=None, converter=_model)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.policy, Policy):
            raise InvalidInputError(f"`policy` is a callboard.Policy, not {self.policy!r:.100}.")
        if not (self.session is None or isinstance(self.session, str) or callable(self.session)):
            raise InvalidInputError(
                f"`session` is a name, or a function that returns one, not {self.session!r:.100}."
            )

    @cached_property
    def schemas(self) -> list[ToolSchema]:
        """Those of `tools`, to send with the agent's own."""
        return [each.schema for each in allowing(self.queues, self.tools).values()]

    @cached_property
    def instructions(self) -> str:
        """What the model must know of `tools`, for its system prompt."""
        return system_prompt(self.tools)

    def has(self, name: str) -> bool:
        """Whether the tool called `name` is one of `tools`."""
        return any(each.name == name for each in self.tools)

    def check_outside(self, what: str) -> None:
        """For an agent, described by `what`, that is about to run with no workflow to record it.

        Raises:
            InvalidInputError: It has `tools`, which need a session.
        """
        if self.tools:
            raise InvalidInputError(
                f"{what} has Callboard's tools, so it must run in a function marked "
                "@callboard.workflow, and not inside one of its steps or another agent's tool."
            )


def name_clash(options: Options, own: Iterable[str]) -> str | None:
    """What to say if one of an agent's `own` tools has the name of one of ours."""
    if name := min(filter(options.has, own), default=None):
        return (
            f"The agent has a tool named {name!r}, and so has Callboard. Rename yours, or name "
            "Callboard's other tools one by one in `tools`."
        )
    return None
