import gc
import os
import signal
import sys
from functools import cache
from typing import Annotated, Literal

from cyclopts import Parameter

from callboard.cli import options
from callboard.kernel import extras
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.store import default_path, locate
from callboard.mcp.early import start_daemon_early


def mcp(
    *,
    tools: Annotated[
        str, Parameter(help="Sets or tools, with commas between; or all. Default: jobs,todos.")
    ] = "jobs,todos",
    queue: options.Queues = None,
    pass_key: options.PassKeys = None,
    model: Annotated[
        list[str] | None,
        Parameter(help="A model for its members and subagents; repeat it.", json_list=False),
    ] = None,
    permissions: Annotated[
        Literal["read-only", "ask", "workspace-write", "full"],
        Parameter(help="Those of its members and subagents. Default: ask."),
    ] = "ask",
    allow: options.Allow = None,
    hold: Annotated[
        float | None, Parameter(help="Seconds for which a wait holds its call.")
    ] = None,
    project: Annotated[str | None, Parameter(help="Where jobs run. Default: here.")] = None,
    store: Annotated[str | None, Parameter(help="Default: .callboard in the project.")] = None,
    session: options.Session = None,
) -> None:
    extras.require("mcp")
    # Taken out, or an agent that runs as a job would take our project and session for its own.
    host_project = os.environ.pop("CLAUDE_PROJECT_DIR", None)
    host_session = os.environ.pop("CLAUDE_CODE_SESSION_ID", None) or None
    folder = options.project_at(project or host_project or ".")
    if hold is not None and not 0 <= hold <= 86400:
        raise InvalidInputError("--hold takes from 0 to 86,400 seconds.")
    home = locate(store) if store else locate(folder / os.path.expanduser(default_path()))
    # The SDK's reader would ignore it until stdin closed, and we hold nothing that needs saving.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    if os.path.exists(home / "daemon.log"):  # Only a call makes a store.
        start_daemon_early(home)

    gc.disable()  # Imports make many objects, and no garbage.
    import trio

    from callboard.kernel.api_keys import check_set, variable_names
    from callboard.mcp.delegating import Delegation
    from callboard.mcp.menu import Options, pick
    from callboard.sessions.ops import open_session

    if session is not None:
        open_session(session=session)  # A wrong name is refused now, and not at every call.
    check_set(keys := variable_names(options.names_in(pass_key)))
    delegation = Delegation(tuple(model or ()), permissions, tuple(allow or ()), keys)
    chosen = pick(options.names_in(tools))
    if queue:
        from callboard.queues.tools import allowing

        chosen = allowing(options.names_in(queue), chosen.values())
    from callboard.mcp.server import serve

    @cache
    def has_stop_hook() -> bool:
        from callboard.mcp.setup.claude import wakes_by_hook

        return wakes_by_hook(locate(host_project or "."), sys.argv[2:])

    gc.freeze()
    gc.enable()
    served = Options(home, folder, chosen, session, hold, host_session, has_stop_hook, delegation)
    trio.run(serve, served)
