"""`callboard agent`: its options, the choice of a session, and the one-shot form."""

import os
import sys
from contextlib import suppress
from typing import Annotated, Any, Literal

from attrs import evolve
from cyclopts import Parameter, validators

from callboard.agents.agent import Agent
from callboard.agents.cli.chat import Chat
from callboard.agents.cli.keyboard import Keyboard
from callboard.agents.cli.narrator import Narrator, spending
from callboard.agents.cli.person import Images
from callboard.agents.cli.status import report_fill
from callboard.agents.cli.terminal import Terminal
from callboard.agents.conversations.ops import get_agent
from callboard.agents.conversations.values import Budget, Image, Permissions, Prices
from callboard.agents.goals.ops import list_goals
from callboard.agents.images import images_of
from callboard.agents.mail.state import MAX_CHARS
from callboard.agents.models.naming import model_named
from callboard.agents.policy import Policy
from callboard.agents.runner import AgentInterruptedError
from callboard.agents.tools.catalogue import TERMINAL_DEFAULT
from callboard.agents.tools.servers.config import Server, servers_in
from callboard.cli import options
from callboard.cli.stopping import run_until_stopped
from callboard.cli.text import can_redraw, plain, print_json
from callboard.client.opening import open_runtime
from callboard.client.runtime import Runtime
from callboard.client.session import Session
from callboard.handoff.cli.text import check_setting
from callboard.kernel import extras
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.oserrors import explained
from callboard.kernel.scopes import open_background
from callboard.kernel.store import require
from callboard.waits.plan import hash_of

_ENDED = ("finished", "interrupted", "failed")


def agent(
    prompt: Annotated[
        str | None, Parameter(help="What to do; by default stdin. On a terminal, leave it to talk.")
    ] = None,
    /,
    *,
    model: Annotated[str, Parameter(help="A name, or PROVIDER:NAME as in anthropic:NAME.")],
    fallback: Annotated[
        list[str] | None,
        Parameter(help="Takes over at an outside agent's usage limit; repeat it.", json_list=False),
    ] = None,
    base_url: Annotated[str | None, Parameter(help="The endpoint, if not the provider's.")] = None,
    instructions: Annotated[
        str, Parameter(help="The start of the system prompt: text, or a file's path.")
    ] = "",
    no_agents_md: Annotated[bool, Parameter(help="Do not read the project's AGENTS.md.")] = False,
    image: Images = None,
    yes: Annotated[bool, Parameter(help="Run commands and write files without asking.")] = False,
    allow: options.Allow = None,
    permissions: Annotated[Permissions, Parameter(help="By default, ask.")] = "ask",
    effort: Annotated[str | None, Parameter(help="Reasoning effort, such as low or high.")] = None,
    max_tokens: Annotated[
        int | None,
        options.AMOUNT,
        Parameter(
            help="A budget for the session and its subagents.",
            validator=validators.Number(gt=0, lt=1 << 53),
        ),
    ] = None,
    price: Annotated[str | None, Parameter(help="IN,OUT for a million tokens.")] = None,
    tools: Annotated[
        str | None,
        Parameter(
            help="By default jobs,todos,agents,files,context, and tasks if there is one; also team."
        ),
    ] = None,
    mcp_config: Annotated[
        list[str] | None,
        Parameter(
            help="MCP servers to use: an mcpServers file, or its JSON; repeat it.", json_list=False
        ),
    ] = None,
    queue: options.Queues = None,
    pass_key: options.PassKeys = None,
    context_window: Annotated[
        int | None, options.AMOUNT, Parameter(help="The model's, in tokens.")
    ] = None,
    handoff: Annotated[
        Literal["confirm", "notify", "auto"] | None,
        Parameter(help="When a handoff is due: ask, only say so, or make it."),
    ] = None,
    handoff_policy: Annotated[
        Literal["replace", "hybrid", "native"] | None,
        Parameter(help="Hand off when full, after compacting, or never. With auto, replace."),
    ] = None,
    no_card: Annotated[bool, Parameter(help="Do not send the context card.")] = False,
    wait_for_approval: Annotated[
        bool, Parameter(help="With no terminal, wait for an answer from elsewhere.")
    ] = False,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> int:
    talking = prompt is None and os.isatty(0)
    if talking and json:
        raise InvalidInputError("--json is for one answer. Give a PROMPT, or pipe one in.")
    prompt = None if talking else _collect(prompt, resuming=session is not None)
    if (images := images_of(image or ())) and not prompt:
        raise InvalidInputError("--image goes with a PROMPT. In a conversation, use /image PATH.")
    prices = None if price is None else _prices(price)
    changes = handoff_settings(context_window, handoff, handoff_policy)
    on_a_terminal = talking or (os.isatty(0) and os.isatty(2))
    named = model_named(model, base_url)  # First, as its extra brings the editor's too.
    narrator = Narrator(_terminal(talking), streaming=talking)
    keyboard = Keyboard(narrator)
    queues = options.names_in(queue)
    if yes:  # The rules are for a subagent that is given less than full permissions.
        permissions = "read-only" if permissions == "read-only" else "full"
        allow = ["tool:*", *(f"queue:{name}" for name in queues)]
    if on_a_terminal:
        policy = Policy(permissions, allow or (), keyboard.ask)
    else:
        policy = Policy(permissions, allow or (), narrator.announce if wait_for_approval else None)
    chosen = Agent(
        named,
        _instructions(instructions),
        tools=TERMINAL_DEFAULT if tools is None else options.names_in(tools),
        mcp_servers=_servers(mcp_config or []),
        agents_md=not no_agents_md,
        policy=policy,
        queues=queues,
        pass_keys=options.names_in(pass_key),
        budget=None if max_tokens is None else Budget(tokens=max_tokens),
        effort=effort,
        fallback=fallback or (),
        card=not no_card,
        confirm_handoff=keyboard.confirm_handoff if on_a_terminal else None,
        observe=narrator.observe,
    )
    chosen.model.prices = prices

    async def work() -> None:
        async with open_runtime(store if prompt or talking else require(store)) as runtime:
            if session is not None and not (prompt or talking):
                await _check_resumable(runtime, session)
            opened = await runtime.session(
                await _name_for(runtime, prompt, images) if session is None else session
            )
            if changes:
                await opened.configure_handoff(**changes)
            more = ["tasks"] if tools is None and await runtime.tasks() else []
            equipped = evolve(chosen, tools=[*chosen.tools, *more])
            narrator.begin(await opened.agent_info())
            if talking:
                await Chat(runtime, opened, equipped, narrator, keyboard).run()
            else:
                await _answer(opened, equipped, prompt, images, narrator, keyboard, json=json)

    try:
        run_until_stopped(work)
    except AgentInterruptedError as error:
        narrator.say(f"callboard: {error}")
        return 1
    except KeyboardInterrupt:
        if narrator.session:
            narrator.say(f"Stopped. Its jobs go on; resume with --session {narrator.session}")
        raise
    return 0


async def _answer(
    session: Session,
    chosen: Agent,
    prompt: str | None,
    images: tuple[Image, ...],
    narrator: Narrator,
    keyboard: Keyboard,
    *,
    json: bool,
) -> None:
    narrator.just_said = prompt
    async with open_background() as nursery:
        nursery.start_soon(keyboard.read_answers)
        nursery.start_soon(report_fill, session, narrator)
        answer = await session.ask(chosen, prompt, images=images)
    info = await session.agent_info()
    if json:
        usage, cost = info.tree_usage, info.tree_cost
        print_json({"session": session.name, "answer": answer, "usage": usage, "cost": cost})
    else:
        print(plain(answer, lines=True), flush=True)
        narrator.say(spending(info))


async def _name_for(runtime: Runtime, prompt: str | None, images: tuple[Image, ...]) -> str:
    """A prompt's sessions in one directory are numbered, and only the last can be unfinished."""
    taken = {each.name for each in await runtime.sessions()}
    asked = ascii([os.getcwd(), prompt, *(each.data for each in images)])
    stem = "chat" if prompt is None else f"agent-{hash_of(asked)[:10]}"
    last = 0
    while f"{stem}-{last + 1}" in taken:
        last += 1
    if last and prompt is not None:
        info = await runtime._client.call(get_agent(session=f"{stem}-{last}"))
        if info.status not in _ENDED:
            return info.session
    return f"{stem}-{last + 1}"


async def _check_resumable(runtime: Runtime, session: str) -> None:
    info = await runtime._client.call(get_agent(session=session))
    goals = await runtime._client.call(list_goals(session=session))
    if not (info.messages or info.unread or any(goal.status == "active" for goal in goals)):
        raise InvalidInputError(f"Session {session} has nothing to resume. Give a PROMPT.")


def _collect(prompt: str | None, *, resuming: bool) -> str | None:
    try:
        text = (sys.stdin.buffer.read() if prompt is None else os.fsencode(prompt)).decode()
    except UnicodeDecodeError:
        raise InvalidInputError("The prompt is not UTF-8.") from None
    if text.strip() or (resuming and prompt is None):
        return text.strip() or None
    raise InvalidInputError(
        "There is no prompt. Give one as an argument or on stdin, or resume with --session NAME."
    )


def _terminal(talking: bool) -> Terminal:
    if not (talking and can_redraw(sys.stdout) and can_redraw(sys.stderr)):
        return Terminal()
    extras.require("terminal")
    from callboard.agents.cli.editor import Editor

    return Editor()


def _instructions(given: str) -> str:
    try:
        if not os.path.isfile(given):
            return os.fsencode(given).decode()
        with (
            explained(f"read {given}", InvalidInputError),
            open(given, encoding="utf-8-sig") as file,
        ):
            text = file.read(MAX_CHARS + 1)
    except UnicodeDecodeError:
        raise InvalidInputError("The instructions are not UTF-8.") from None
    if len(text) > MAX_CHARS:
        raise InvalidInputError(f"{given} has over {MAX_CHARS:,} characters of instructions.")
    return text.strip()


def _servers(sources: list[str]) -> dict[str, Server]:
    found: dict[str, Server] = {}
    for servers in map(servers_in, sources):
        for name, server in servers.items():
            if found.setdefault(name, server) != server:
                raise InvalidInputError(f"Two different MCP servers are named {name!r}.")
    return found


def handoff_settings(window: int | None, asking: str | None, policy: str | None) -> dict[str, Any]:
    """Only what was given. Whoever asks for `auto` expects handoffs, and `hybrid` makes few."""
    check_setting("--context-window", "window", window)
    policy = policy or ("replace" if asking == "auto" else None)
    given = {"window": window, "asking": asking, "policy": policy}
    return {name: value for name, value in given.items() if value is not None}


def _prices(text: str) -> Prices:
    with suppress(ValueError):
        for_input, for_output = map(float, text.split(","))
        if all(0 <= each <= 1e6 for each in (for_input, for_output)):
            return Prices(for_input, for_output)
    raise InvalidInputError(
        f"--price takes the prices of a million tokens in and out, as in 3,15; not {text!r}."
    )
