import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from attrs import Factory, evolve, field, frozen

from callboard.agents.conversations.values import Budget, Message, Settings
from callboard.agents.models.model import Model
from callboard.agents.models.naming import as_model
from callboard.agents.policy import Policy
from callboard.agents.tools.catalogue import choose
from callboard.agents.tools.servers.config import Server, servers_in
from callboard.agents.tools.tool import Tool
from callboard.kernel import api_keys
from callboard.kernel.errors import InvalidInputError
from callboard.queues.tools import queue_names

if TYPE_CHECKING:
    from pydantic_ai.models import Model as LibraryObject

    from callboard.handoff.deciding import Advice
    from callboard.handoff.events import Choice


@frozen
class Happening:
    """For showing an agent at work. `text` is a piece of a reply, which a `notice` may void."""

    session: str
    kind: Literal["text", "message", "asleep", "notice", "context"]
    text: str = ""
    message: Message | None = None


def _model(given: "Model | LibraryObject | str") -> Model:
    model = as_model(given)
    api_keys.learn(model.secrets)
    return model


def _models(given: Mapping[str, "Model | LibraryObject | str"]) -> dict[str, Model]:
    return {name: _model(each) for name, each in given.items()}


def _fallback(
    given: "Model | LibraryObject | str | Iterable[Model | LibraryObject | str]",
) -> tuple[Model, ...]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        return (_model(given),)
    return tuple(map(_model, given))


@frozen(eq=False)
class Agent:
    """A model, with its tools and its limits. It holds no state, so one serves many sessions.

    By default it has the sets `jobs`, `todos` and `context`. `confirm_handoff` is given the
    session's name and the advice, and returns `now`, `always` or `later`.

    Args:
        model: A `callboard.models.Model`, a name for `model_named`, or a model of Pydantic AI's.
        instructions: Your part of the system prompt.
        tools: Names of sets or of tools, and typed functions of your own.
        mcp_servers: MCP servers whose tools it also gets: the path of an `mcpServers` file, or the
            same as a dict. Their calls are approved as commands are.
        agents_md: Whether it reads the AGENTS.md files of the project around `cwd`.
        policy: Which calls run, and which are put to a person. By default, writes and commands ask.
        queues: Those that it and its subagents may name in `job_start`.
        pass_keys: The names of variables with providers' keys that its commands inherit. By default
            they inherit none.
        budget: For the session and all below it. With None, the one that the session has stays.
        effort: Reasoning effort, in the provider's words. With None, the session's stays.
        cwd: Where its commands run, and the folder of its file tools.
        models: Other models that it may give its subagents, by name.
        fallback: A model, or several in order. When an outside agent's account is at its usage
            limit, the session hands off to the first that is not. With none, it pauses.
        card: Whether the model is shown the context card.
        max_steps: Model calls in one `ask`, after which it stops.
        confirm_handoff: Asks a person about a session's proposed handoff. An answer on the page
            counts too.
        observe: Called on Trio's thread with each `Happening` of it and its subagents. It must not
            block.

    Raises:
        InvalidInputError: A model, tool, server or queue is not valid, or two tools have one name.
    """

    model: Model = field(converter=_model)
    instructions: str = ""
    tools: tuple[Tool[Any], ...] = field(
        default=("jobs", "todos", "context"), converter=choose, kw_only=True
    )
    mcp_servers: dict[str, Server] = field(
        default=Factory(dict), converter=servers_in, kw_only=True
    )
    agents_md: bool = field(default=True, kw_only=True)
    policy: Policy = field(default=Factory(Policy), kw_only=True)
    queues: tuple[str, ...] = field(default=(), converter=queue_names, kw_only=True)
    pass_keys: tuple[str, ...] = field(default=(), converter=api_keys.variable_names, kw_only=True)
    budget: Budget | None = field(default=None, kw_only=True)
    effort: str | None = field(default=None, kw_only=True)
    cwd: str | os.PathLike[str] = field(default=".", kw_only=True)
    models: dict[str, Model] = field(default=Factory(dict), converter=_models, kw_only=True)
    fallback: tuple[Model, ...] = field(default=(), converter=_fallback, kw_only=True)
    card: bool = field(default=True, kw_only=True)
    max_steps: int = field(default=2000, kw_only=True)
    confirm_handoff: "Callable[[str, Advice], Choice | Awaitable[Choice]] | None" = field(
        default=None, kw_only=True
    )
    observe: Callable[[Happening], object] | None = field(default=None, kw_only=True)


def check_fallbacks(agent: Agent) -> None:
    if agent.fallback and not any(each.account for each in (agent.model, *agent.models.values())):
        raise InvalidInputError(
            f"A fallback is for an outside agent's usage limit, and {agent.model.name} has none. "
            "Leave it out: a model's rate limits are waited out."
        )
    names = [each.name for each in (agent.model, *agent.fallback)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InvalidInputError(f"The model and its fallbacks name {twice[0]} twice.")


def narrowed(parent: Agent, wanted: Settings) -> Agent:
    """Cut from its parent as that is now, so no restart gives it more than its parent has."""
    if wanted.model is not None and wanted.model not in parent.models:
        raise InvalidInputError(f"Its model, {wanted.model!r}, is no longer among the agent's.")
    return evolve(
        parent,
        model=parent.model if wanted.model is None else parent.models[wanted.model],
        tools=[
            t for t in parent.tools if wanted.tools is None or {t.name, t.set} & {*wanted.tools}
        ],
        policy=parent.policy.for_child(wanted.permissions),
        budget=None,
        cwd=wanted.cwd or parent.cwd,
    )
