"""`callboard handoff`: make one, change the settings, or read about a session's chain."""

import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Annotated, Any

from cyclopts import Parameter

from callboard.agents.conversations.values import Permissions
from callboard.cli import options
from callboard.cli.persons_only import refuse_inside_a_job
from callboard.cli.stopping import run_until_stopped
from callboard.cli.text import local_time, plain, print_json, table
from callboard.client.opening import look_at, open_runtime
from callboard.client.runtime import DEFAULT_SESSION, Runtime
from callboard.client.session import Session
from callboard.handoff.cli.text import link_to, turns_from, whereabouts
from callboard.handoff.ops import configure_handoff
from callboard.handoff.typed import as_text, by_name, from_text
from callboard.kernel.errors import InvalidInputError, NotFoundError
from callboard.kernel.store import require

Shown = tuple[object, list[str]]
"""For `--json`, and for a person."""


def handoff(
    id: Annotated[str | None, Parameter(help="With --brief; by default the newest.")] = None,
    /,
    *,
    turns: Annotated[str | None, Parameter(help="Summarise the last N requests, or all.")] = None,
    model: Annotated[str | None, Parameter(help="Summarises, if no agent is at work.")] = None,
    base_url: Annotated[str | None, Parameter(help="The endpoint of --model.")] = None,
    no_plan: Annotated[bool, Parameter(help="Do not have the successor plan first.")] = False,
    successor_model: Annotated[
        str | None, Parameter(help="At the agent's endpoint, or acp:NAME.")
    ] = None,
    successor_effort: Annotated[str | None, Parameter(help="Its reasoning effort.")] = None,
    successor_permissions: Annotated[
        Permissions | None, Parameter(help="Never more than the agent is given.")
    ] = None,
    successor_tools: Annotated[
        str | None, Parameter(help="Which of the agent's sets or tools it keeps.")
    ] = None,
    successor_cwd: Annotated[str | None, Parameter(help="Its working directory.")] = None,
    health: Annotated[bool, Parameter(help="Show how full the context is.")] = False,
    log: Annotated[bool, Parameter(help="Show the decisions, stages and failures.")] = False,
    brief: Annotated[bool, Parameter(help="Print the brief that a session began with.")] = False,
    settings: Annotated[bool, Parameter(help="Show the settings.")] = False,
    set: Annotated[
        list[str] | None,
        Parameter(help="Change a setting, as in policy=replace; policy= resets it. Repeat it."),
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    wish = {
        "turns": turns_from("--turns", turns),
        "plan_first": False if no_plan else None,
        "model": successor_model,
        "effort": successor_effort,
        "permissions": successor_permissions,
        "tools": None if successor_tools is None else options.names_in(successor_tools),
        "cwd": successor_cwd,
    }
    forms: list[tuple[object, Callable[[Session], Awaitable[Shown]]]] = [
        (health, _health),
        (log, _log),
        (brief, partial(_brief, id)),
        (settings, _settings),
        (set, partial(_set, dict(map(_assignment, set or ())))),
    ]
    chosen = [form for given, form in forms if given]
    if len(chosen) + any(each is not None for each in (model, *wish.values())) > 1:
        raise InvalidInputError(
            "--health, --log, --brief, --settings and --set each go alone, and make no handoff."
        )
    if id is not None and not brief:
        raise InvalidInputError("An ID goes with --brief. Name a session with --session NAME.")
    if base_url is not None and model is None:
        raise InvalidInputError("--base-url is the endpoint of --model. Give that too.")
    act = chosen[0] if chosen else partial(_hand_off, wish, model, base_url)
    if changing := bool(set or not chosen):
        refuse_inside_a_job("Changing handoff settings" if set else "Handing off")

    async def main() -> None:
        async with open_runtime(require(store)) if changing else look_at(store) as runtime:
            value, lines = await act(await _existing(runtime, session or DEFAULT_SESSION))
        print_json(value) if json else print(plain("\n".join(lines), lines=True))

    run_until_stopped(main)


async def _existing(runtime: Runtime, name: str) -> Session:
    """`runtime.session` would create one from a misspelt name."""
    for info in await runtime.sessions():
        if info.name == name:
            return Session(runtime._client, info)
    raise NotFoundError(f"There is no session named {name!r} in this store. Give --session NAME.")


async def _hand_off(
    wish: dict[str, Any], model: str | None, base_url: str | None, session: Session
) -> Shown:
    summariser = None
    if model is not None:
        from callboard.agents.models.naming import model_named

        summariser = model_named(model, base_url)
    link = await link_to(await session.handoff(summariser=summariser, **wish))
    lines = [f"Handed off from {link.predecessor} to {link.session}."]
    return link, [*lines, whereabouts(session.name, link)]


async def _health(session: Session) -> Shown:
    health = await session.health()
    return health, [f"{health.session}: {health.text}"]


async def _log(session: Session) -> Shown:
    log = (await session.chain()).log
    rows = [(local_time(k.at), k.what, k.reason) for k in log]
    return log, table([("TIME", "WHAT", "REASON"), *rows]) if log else ["No decisions yet."]


async def _brief(id: str | None, session: Session) -> Shown:
    text = await session.brief(id)
    return {"session": id or session.id, "brief": text}, [text]


async def _settings(session: Session) -> Shown:
    """Each line is one that `--set` takes."""
    chain = await session.chain()
    values = by_name(chain.settings, chain.overrides)
    return chain.settings, [f"{name}={as_text(value)}" for name, value in values.items()]


async def _set(typed: dict[str, str], session: Session) -> Shown:
    changes, reset = from_text(typed)
    for name in ("folder", "successor.cwd"):
        if changes.get(name):
            changes[name] = os.path.abspath(changes[name])
    await session._client.call(
        configure_handoff(session=session.name, changes=changes, reset=reset)
    )
    return await _settings(session)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise InvalidInputError(f"--set takes NAME=VALUE, as in policy=replace; not {text!r}.")
    return name, value
