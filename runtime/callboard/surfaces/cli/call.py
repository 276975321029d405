import sys
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.agent.tools.catalogue import BUILT_IN
from callboard.agent.tools.tool import Reply
from callboard.api.runtime import DEFAULT_SESSION
from callboard.surfaces.cli import options
from callboard.surfaces.cli.text import plain, print_json, print_table
from callboard.surfaces.opening import connect


def call(
    tool: Annotated[str | None, Parameter(help="Its name. With none, list the tools.")] = None,
    arguments: Annotated[
        str, Parameter(help="One JSON object, or - for stdin.", allow_leading_hyphen=True)
    ] = "{}",
    /,
    *,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> int:
    if tool is None:
        if json:
            print_json([each.schema for each in BUILT_IN.values()])
        else:
            rows = [(each.name, each.set, each.description) for each in BUILT_IN.values()]
            print_table([("TOOL", "SET", "DESCRIPTION"), *rows])
        return 0
    given = sys.stdin.read() if arguments == "-" else arguments

    async def act() -> Reply:
        async with connect(store) as runtime:
            return await (await runtime.session(session or DEFAULT_SESSION)).call(tool, given)

    reply = trio.run(act)
    if json:
        print_json({"text": reply.text, "data": reply.data, "is_error": reply.is_error})
    else:
        print(plain(reply.text, lines=True))
    return int(reply.is_error)
