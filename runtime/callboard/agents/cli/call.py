import sys
from typing import Annotated

import trio
from attrs import evolve
from cyclopts import Parameter

from callboard.agents.conversations.waiting import get_standing
from callboard.agents.tools.gathering import BuiltInTools
from callboard.agents.tools.tool import Reply
from callboard.cli import options
from callboard.cli.text import plain, print_json, print_table
from callboard.client.opening import connect
from callboard.client.runtime import DEFAULT_SESSION, Runtime


async def _without_a_wake_up(runtime: Runtime, session: str, reply: Reply) -> Reply:
    """Nothing wakes a shell. It is given the results now, or told how to wait for them."""
    wait = reply.data["wait"]
    standing = await runtime._client.call(get_standing(session=session, wait=wait, take=True))
    advice = f" To block until it ends, run: callboard wait {wait}" * standing.pending
    return evolve(reply, text=standing.text + advice)


def call(
    tool: Annotated[str | None, Parameter(help="Its name. With none, list the tools.")] = None,
    arguments: Annotated[
        str, Parameter(help="One JSON object, or - for stdin.", allow_leading_hyphen=True)
    ] = "{}",
    /,
    *,
    queue: options.Queues = None,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> int:
    queues = options.names_in(queue)
    if tool is None:
        tools = BuiltInTools(queues).values()
        if json:
            print_json([each.schema for each in tools])
        else:
            rows = [(each.name, each.set, each.description) for each in tools]
            print_table([("TOOL", "SET", "DESCRIPTION"), *rows])
        return 0
    given = sys.stdin.read() if arguments == "-" else arguments

    async def act() -> Reply:
        async with connect(store) as runtime:
            opened = await runtime.session(session or DEFAULT_SESSION)
            reply = await opened.call(tool, given, queues=queues)
            return await _without_a_wake_up(runtime, opened.name, reply) if reply.parks else reply

    reply = trio.run(act)
    if json:
        print_json({"text": reply.text, "data": reply.data, "is_error": reply.is_error})
    else:
        print(plain(reply.text, lines=True))
    return int(reply.is_error)
