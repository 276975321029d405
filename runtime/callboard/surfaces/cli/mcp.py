import os
import signal
from pathlib import Path
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.agent.tools.catalogue import DEFAULT, choose
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.store import default_path, locate
from callboard.surfaces.cli import options
from callboard.surfaces.mcp.server import serve
from callboard.surfaces.mcp.visit import Options


def mcp(
    *,
    tools: Annotated[str, Parameter(help="Sets or tools, with commas between.")] = ",".join(
        DEFAULT
    ),
    hold: Annotated[
        float | None, Parameter(help="Seconds for which a wait holds its call.")
    ] = None,
    project: Annotated[str | None, Parameter(help="Where jobs run. Default: here.")] = None,
    store: Annotated[str | None, Parameter(help="Default: .callboard in the project.")] = None,
    session: options.Session = None,
) -> None:
    folder = locate(project or os.environ.get("CLAUDE_PROJECT_DIR") or Path.cwd())
    if not folder.is_dir():
        raise InvalidInputError(f"The project {folder} is not a folder.")
    if hold is not None and not 0 <= hold <= 86400:
        raise InvalidInputError("--hold takes from 0 to 86,400 seconds.")
    chosen = {each.name: each for each in choose(tools.replace(",", " ").split())}
    home = locate(store) if store else locate(folder / os.path.expanduser(default_path()))
    # The SDK's reader would ignore it until stdin closed, and we hold nothing that needs saving.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    trio.run(serve, Options(home, folder, chosen, session, hold))
