"""`callboard prune`, which works even on a full disk."""

from pathlib import Path
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.api.features import FEATURES
from callboard.jobs.commands.actor import Commands
from callboard.jobs.pruning import JobPruning
from callboard.kernel.disk import is_full
from callboard.kernel.errors import StoreError
from callboard.kernel.owner import open_onlooker
from callboard.kernel.pruning import Prune, Pruned, plan
from callboard.kernel.store import Store, require
from callboard.surfaces.cli import options
from callboard.surfaces.cli.text import count, print_json
from callboard.surfaces.opening import open_runtime


def prune(
    *,
    older_than: Annotated[str, Parameter(help="Keep what is newer, as in 30m, 12h or 7d.")] = "0",
    all: Annotated[bool, Parameter(help="Also what an unfinished run could resume.")] = False,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    older_than_s = options.seconds_of(older_than, "an age")

    path = require(store)

    async def sweep() -> Pruned:
        async with open_runtime(path) as runtime:
            return await runtime.prune(older_than=older_than_s, everything=all, session=session)

    try:
        pruned = trio.run(sweep)
    except StoreError:
        if not is_full(path):
            raise
        running = trio.run(
            _make_room, path, Prune(older_than_s=older_than_s, everything=all, session=session)
        )
        try:
            pruned = trio.run(sweep)
        except StoreError as error:
            raise StoreError(_still_full(path, running)) from error
    if json:
        print_json(pruned)
        return
    kinds = ("job", "group", "wait")
    print(f"Removed {', '.join(count(pruned.removed.get(kind, 0), kind) for kind in kinds)}.")
    if pruned.kept_jobs:
        kept = count(pruned.kept_jobs, "settled job")
        print(f"Kept {kept} that an unfinished run may still use; --all removes those too.")


async def _make_room(path: Path, request: Prune) -> dict[str, int]:
    """Returns the pids of the running commands, by attempt."""
    with Store.look(path) as held:
        async with open_onlooker(held, FEATURES) as onlooker:
            core = onlooker.core
            core.service(JobPruning).make_room(plan(core, request).doomed)
            return core.service(Commands).pids


def _still_full(path: Path, running: dict[str, int]) -> str:
    text = (
        f"The disk of {path} is too full to record a pruning, even with the output of those jobs "
        "deleted. Free some space elsewhere on it, then prune again."
    )
    if running:
        some = [f"{name.partition('.')[0]} (pid {pid})" for name, pid in running.items()][:10]
        text += (
            f" Running commands keep their output: {', '.join(some)}. End one with "
            "`kill -- -PID`, and it can be pruned."
        )
    return text
