from typing import Annotated

import attrs
from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.stopping import run_until_stopped
from callboard.cli.text import plain, print_json
from callboard.client.client import name_run, will_exit
from callboard.client.opening import connect
from callboard.client.runtime import DEFAULT_SESSION
from callboard.jobs.cli.control import jobs_in
from callboard.jobs.cli.report import describe, headline, mention_delays, tail_of
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.ids import kind_of
from callboard.kernel.store import require


def wait(
    *ids: Annotated[str, Parameter(help="Ids, or leaves such as timer:S and signal:NAME.")],
    any: Annotated[bool, Parameter(help="Stop at the first to settle. The rest go on.")] = False,
    timeout: Annotated[float | None, Parameter(help="Give up after so many seconds.")] = None,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> int:
    if not ids:
        raise InvalidInputError("Give the ids to wait for, as in callboard wait job-1 group-2.")

    async def see() -> bool:
        async with connect(require(store)) as runtime:
            client, waiter = runtime._client, await runtime.session(session or DEFAULT_SESSION)
            if not json:
                mention_delays(await describe(client, [id for id in ids if kind_of(id) == "job"]))
            name_run(client, " ".join(ids))
            outcome = await waiter.wait(*ids, mode="any" if any else "all", timeout=timeout)
            will_exit(client, 0 if outcome.ok else 1)
            jobs = await describe(client, await jobs_in(client, list(ids)))
            if json:
                facts = {"timed_out": outcome.timed_out, "pending": outcome.pending, "jobs": jobs}
                print_json(attrs.asdict(outcome, recurse=False) | facts)
                return outcome.ok
            for job in jobs:
                print(headline(job))
                for line in await tail_of(client, job) if job.settled and not job.ok else ():
                    print(line)
        for leaf in outcome.leaves:
            if kind_of(leaf.leaf) not in ("job", "group"):
                value = f": {leaf.stored_value}" if leaf.stored_value not in (None, "null") else ""
                print(plain(f"{leaf.leaf} {leaf.status}{value}", 2000))
        if outcome.status in ("timed_out", "cancelled"):
            ended = "timed out" if outcome.timed_out else "was cancelled"
            print(plain(f"The wait {ended}. Still going: {', '.join(outcome.pending)}", 500))
        elif outcome.winner:
            print(f"{plain(outcome.winner)} was first.")
        return outcome.ok

    return 0 if run_until_stopped(see) else 1
