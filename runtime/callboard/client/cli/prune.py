"""`callboard prune`, which works even on a full disk.

It first deletes the output of the jobs that it is to remove. If that leaves too little room to
record the pruning, those jobs stay listed with no output. While the disk stays full, it waits up to
35 s for a running command to end, whose output may be what fills it.
"""

import sys
import time
from pathlib import Path
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.text import print_json
from callboard.client.opening import open_runtime
from callboard.features import FEATURES
from callboard.jobs.commands.service import Commands
from callboard.jobs.pruning import JobPruning
from callboard.jobs.state import Job
from callboard.keeper.command import DISK_PATIENCE_S
from callboard.kernel.disk import is_full
from callboard.kernel.errors import StoreError
from callboard.kernel.owner import open_read_only
from callboard.kernel.pruning import Pruned, Selection, plan
from callboard.kernel.slices import at_once
from callboard.kernel.store import Store, require
from callboard.kernel.text import count

_PATIENCE_S = DISK_PATIENCE_S + 5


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
    ending = list[str]()
    if is_full(path):
        selection = Selection(older_than=older_than_s, everything=all, session=session, run=None)
        ending = trio.run(_make_room, path, selection)

    async def sweep() -> Pruned:
        async with open_runtime(path) as runtime:
            with trio.move_on_after(_PATIENCE_S):
                for id in ending:
                    job = await runtime.job(id)
                    while not (await job.info()).settled:  # noqa: ASYNC110
                        await trio.sleep(0.05)  # A wait would take up the job's run.
            return await runtime.prune(older_than=older_than_s, everything=all, session=session)

    try:
        pruned = trio.run(sweep)
    except StoreError as error:
        if not is_full(path):
            raise
        raise StoreError(
            f"The disk of {path} is too full to record a pruning, even with the output of "
            "those jobs deleted. Free some space elsewhere on it, then prune again."
        ) from error
    if json:
        print_json(pruned)
        return
    kinds = ("job", "group", "wait")
    print(f"Removed {', '.join(count(pruned.removed.get(kind, 0), kind) for kind in kinds)}.")
    if pruned.kept_jobs:
        kept = count(pruned.kept_jobs, "settled job")
        print(f"Kept {kept} that an unfinished run may still use; --all removes those too.")


async def _make_room(path: Path, selection: Selection) -> list[str]:
    """Delete the output of the jobs that are to go. Returns those whose end is not yet recorded.

    The keeper holds a command up for a while on a full disk, and its output may be what fills it.
    """
    deadline, has_said = time.monotonic() + _PATIENCE_S, False
    while True:
        with Store.look(path) as held:
            async with open_read_only(held, FEATURES) as link:
                core = link.core
                doomed, running = at_once(plan(core, selection)).doomed, core.service(Commands).pids
                core.service(JobPruning).make_room(doomed)
                ending = [job.id for job in core.entities.scan(Job, list(doomed & core.unsaved()))]
        is_held_up = running and is_full(path)
        if selection["older_than"] or not is_held_up or time.monotonic() > deadline:
            return ending
        if not has_said:
            _say_what_runs(running)
            has_said = True
        await trio.sleep(0.2)


def _say_what_runs(pids: dict[str, int]) -> None:
    some = [f"{attempt.partition('.')[0]} (pid {pid})" for attempt, pid in pids.items()][:10]
    print(
        f"The disk is full, and running commands keep their output: {', '.join(some)}. Waiting "
        f"up to {_PATIENCE_S:.0f} s for one to end; `kill -- -PID` ends it.",
        file=sys.stderr,
        flush=True,
    )
