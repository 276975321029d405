import os
import sys
import time
from contextlib import suppress
from typing import Annotated

from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.text import plain, print_json
from callboard.client.feed.endpoint import Endpoint
from callboard.client.feed.oneshot import ask
from callboard.client.feed.reach import PATIENCE_S, reach
from callboard.kernel.errors import CallboardError, InvalidInputError, StoreTakenError
from callboard.kernel.store import locate, owner_of


def serve(
    *,
    port: Annotated[int | None, Parameter(help="By default the last one, or any free one.")] = None,
    idle: Annotated[float | None, Parameter(help="Exit after so many idle seconds.")] = None,
    on_demand: Annotated[
        bool, Parameter(help="Leave a crashed run's commands queued until someone asks for them.")
    ] = False,
    retain: Annotated[
        str | None, Parameter(help="Prune what settled this long ago, as in 12h or 7d.")
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    import trio

    from callboard.client import daemon
    from callboard.kernel.retention import seconds_to_retain

    def ready(endpoint: Endpoint) -> None:
        with suppress(BrokenPipeError):  # Whoever started us may not have stayed to hear it.
            if json:
                print_json({"url": endpoint.url, "port": endpoint.port, "pid": os.getpid()})
            else:
                print(f"Serving {plain(str(locate(store)))} at {endpoint.url}")
            sys.stdout.flush()

    if idle is not None and not idle >= 0:
        raise InvalidInputError(f"--idle takes a number of seconds, not {idle}.")
    retain_s = None if retain is None else seconds_to_retain(options.seconds_of(retain, "an age"))
    try:
        trio.run(daemon.serve, store, port, idle, not on_demand, retain_s, ready)
    except StoreTakenError as error:
        raise StoreTakenError(
            f"{error} If that is a daemon, `callboard shutdown` stops it."
        ) from None


def shutdown(
    *,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    path = locate(store)
    if owner := reach(path, start=False):
        with suppress(ConnectionError):  # It may be gone before it has answered.
            ask(owner, "feed.shutdown")
        deadline = time.monotonic() + PATIENCE_S
        while (tenant := owner_of(path)) and tenant.tenure == owner.endpoint.tenure:
            if time.monotonic() > deadline:
                raise CallboardError(
                    f"The daemon, {tenant}, has not stopped in {PATIENCE_S:.0f} s."
                )
            time.sleep(0.01)
    if json:
        print_json({"stopped": owner and owner.endpoint.pid})
    else:
        print(
            f"Stopped the daemon (pid {owner.endpoint.pid})." if owner else "No daemon is running."
        )
