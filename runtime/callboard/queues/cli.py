import importlib.util
import logging
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.cli.text import plain
from callboard.kernel.errors import InvalidInputError, StoreTakenError
from callboard.kernel.store import locate
from callboard.queues.protocol import queue_name
from callboard.queues.worker.serving import serve

_CREDENTIAL = re.compile(r"TEMPORAL_(API_KEY|CODEC_AUTH|TLS_CLIENT_\w+|GRPC_META_\w+)")


def worker(
    *,
    queue: Annotated[str, Parameter(help="Whoever can write to it can run commands here.")],
    temporal: Annotated[
        str | None, Parameter(help="HOST:PORT. Default: $TEMPORAL_ADDRESS.")
    ] = None,
    jobs: Annotated[
        int | None, Parameter(name=["--jobs", "-j"], help="Default: one a core.")
    ] = None,
    module: Annotated[
        tuple[str, ...], Parameter(help="Offer the functions of this module, or .py file.")
    ] = (),
    store: Annotated[str, Parameter(help="Its own. Each worker needs one.")] = ".callboard-worker",
) -> None:
    slots = (os.cpu_count() or 1) if jobs is None else jobs
    if not 1 <= slots <= 1000:
        raise InvalidInputError("--jobs takes from 1 to 1,000.")
    queue_name(queue)
    sys.path.insert(0, os.getcwd())
    env = {**os.environ, **({"TEMPORAL_ADDRESS": temporal} if temporal else {})}
    for name in filter(_CREDENTIAL.fullmatch, env):
        del os.environ[name]  # Jobs inherit the rest.
    modules = list(map(_module_name, module))
    try:
        trio.run(serve, locate(store), queue, slots, modules, env, _say)
    except StoreTakenError as error:
        raise StoreTakenError(f"{error} Give each worker a --store of its own.") from None
    finally:
        logging.disable()  # At exit, asyncio and the SDK would list each exchange that we left.


def _say(line: str) -> None:
    print(plain(line), flush=True)


def _module_name(given: str) -> str:
    name = given
    if given.endswith(".py"):
        sys.path.insert(0, str(Path(given).resolve().parent))
        name = Path(given).stem
    try:
        found = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        found = None
    if found is None:
        raise InvalidInputError(f"--module: there is no module {given!r} to import from here.")
    return name
