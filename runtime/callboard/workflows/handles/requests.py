"""What a workflow must know of the requests that its handles send."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import trio

from callboard.agents.handles import ask_agent
from callboard.client.client import TrioClient
from callboard.jobs.custody import Awaited
from callboard.kernel import values
from callboard.kernel.errors import StoreError
from callboard.kernel.ids import kind_of
from callboard.kernel.operations import Request
from callboard.sessions.ops import open_session
from callboard.workflows.parking import POLLS

R = TypeVar("R")

_TRY_AGAIN_S = 0.5
_OF_THE_PROCESS = {"run", "hidden", "inherited", "once"}
"""Arguments that differ from one process to the next."""


def name_of(request: Request[Any]) -> str:
    return f"start {request.name}" if request.op == "workflow.start" else request.op


def key_of(request: Request[Any]) -> str | None:
    return request.key if request.op == "workflow.start" else None


def identity(request: Request[Any]) -> object:
    """Options, such as a time limit, may be edited between two replays."""
    if request.op == "workflow.start":
        return request.session, *map(values.canonical, (request.arguments, request.keywords))
    return request.model_dump_json(exclude_defaults=True, exclude=_OF_THE_PROCESS)


def detached(request: Request[R]) -> Request[R]:
    """What it makes must outlive this process's run."""
    makes = request.op in ("job.run", "job.send", "group.create", "wait.create")
    return request.model_copy(update={"run": None}) if makes else request


def awaited_by(request: Request[Any]) -> Awaited | None:
    """What it waits for, if it does nothing but wait."""
    if request.op == "job.results" or (request.op == "job.get" and request.settled):
        return Awaited(settled=(tuple(request.jobs),))
    if request.op in POLLS:
        return Awaited(polls=((request.op, request.model_dump_json(exclude_defaults=True)),))
    return Awaited(settled=((request.wait,),)) if request.op == "wait.await" else None


def made_by(request: Request[Any], reply: Any) -> str | None:
    """The jobs of a start are the workflow's from the first."""
    return reply if request.op in ("group.create", "wait.create") else None


def unsuccessful_in(request: Request[Any], reply: Any) -> tuple[str, ...]:
    match request.op:
        case "job.results":
            return tuple(info.id for info in reply.failures)
        case "job.get":
            return tuple(info.id for info in reply if info.settled and not info.ok)
        case "wait.await":
            return tuple(leaf for leaf in reply.failed if kind_of(leaf) == "job")
        case "job.cancel":
            return tuple(reply)
    return ()


async def outlast_faults(send: Callable[[], Awaitable[R]]) -> R:
    """A full disk is no outcome of the call, and must not be recorded as one."""
    while True:
        try:
            return await send()
        except StoreError:
            await trio.sleep(_TRY_AGAIN_S)


async def ask_in(
    client: TrioClient, session: Any, question: tuple[Any, ...], key: str, workflow: str | None
) -> Any:
    await client.call(open_session(session=session.name))
    agent, prompt, output, images = question
    return await ask_agent(client, session, agent, prompt, output, images, key, workflow)
