import os
import signal
import sys
from typing import Annotated, Any

import trio
from cyclopts import Parameter

from callboard.api.group import Group
from callboard.api.launcher import Launcher
from callboard.api.runtime import DEFAULT_SESSION
from callboard.jobs.events import DEFAULT_MAX_OUTPUT
from callboard.jobs.ops import PAGE, CancelJobs, GetJobs
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.ids import number_of
from callboard.surfaces.cli import options
from callboard.surfaces.cli.command_file import read_commands
from callboard.surfaces.cli.report import Report
from callboard.surfaces.cli.text import print_json
from callboard.surfaces.opening import open_runtime
from callboard.waits.plan import hash_of


def run(
    *commands: Annotated[str, Parameter(help="Shell commands, each one quoted argument.")],
    file: Annotated[
        str | None,
        Parameter(
            alias="-f", allow_leading_hyphen=True, help="One command a line; by default stdin."
        ),
    ] = None,
    jobs: Annotated[
        int | None, Parameter(alias="-j", help="How many at once; by default, one per CPU.")
    ] = None,
    any: Annotated[bool, Parameter(help="Stop at the first success, and cancel the rest.")] = False,
    timeout: Annotated[float | None, Parameter(help="Seconds for each command.")] = None,
    retries: Annotated[int, Parameter(help="Further attempts for one that fails.")] = 0,
    key: Annotated[str | None, Parameter(help="Reuse these jobs until they are pruned.")] = None,
    pool: Annotated[str | None, Parameter(help="Also take a slot in this pool.")] = None,
    label: Annotated[str | None, Parameter(help="A name for the group.")] = None,
    max_output: Annotated[int, Parameter(help="Bytes to keep of each.")] = DEFAULT_MAX_OUTPUT,
    quiet: Annotated[bool, Parameter(alias="-q", help="Print only the summary.")] = False,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> int:
    todo = _collect(commands, file)
    # Some at once even on one CPU, and in a race all of them.
    limit = jobs if jobs is not None or any else max(2, os.cpu_count() or 1)
    # Without --key, the same commands in the same directory are the same run.
    resume_by = key or f"run-{hash_of(ascii([os.getcwd(), any, todo]))}"
    settings: Any = {
        "timeout": timeout,
        "retries": retries,
        "pool": pool,
        "max_output": max_output,
        "key": resume_by,
        "label": label,
    }

    async def fan_out() -> bool:
        async with open_runtime(store) as runtime:
            opener, name = runtime._opener, (await runtime.session(session or DEFAULT_SESSION)).name
            started = await Launcher(opener, name).run(
                list(todo), settings,
                batch=True, limit=limit, lasting=key is not None,
            )  # fmt: skip
            assert started.group
            report = Report(
                opener, len(todo), output=not (quiet or json), lines=not (quiet or json)
            )
            won = await _follow(Group(opener, started.group, name), report, race=any)
            if json:
                print_json(sorted(report.jobs, key=lambda job: number_of(job.id)))
            else:
                await report.summarise(failures=not (any and won))
            return won if any else all(job.ok for job in report.jobs)

    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    try:
        return 0 if trio.run(fan_out) else 1
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command again to continue.", file=sys.stderr)
        raise


async def _follow(group: Group[None], report: Report, *, race: bool) -> bool:
    """Returns whether any job succeeded."""
    opener, won = group._opener, False
    with report.showing():
        async for settled in group._settling():
            for start in range(0, len(settled), PAGE):
                jobs = await opener.call(GetJobs(jobs=settled[start : start + PAGE], settled=True))
                if not won and (won := any(job.ok for job in jobs)) and race:
                    await opener.call(CancelJobs(ids=[group.id], reason="another job won its race"))
                await report.add(jobs)
    return won


def _collect(commands: tuple[str, ...], file: str | None) -> list[str]:
    if file is None and not commands and not sys.stdin.isatty():
        file = "-"
    if todo := [*commands, *(read_commands(file) if file else ())]:
        return todo
    raise InvalidInputError(
        "There are no commands to run. Give them as arguments, as in callboard run 'make a' "
        "'make b', or one a line with -f FILE or on stdin."
    )
