import os
import sys
from contextlib import suppress
from functools import partial
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.stopping import run_until_stopped
from callboard.cli.text import plain, print_json
from callboard.client.opening import connect, open_runtime
from callboard.client.runtime import DEFAULT_SESSION, Runtime
from callboard.jobs.cli import resuming
from callboard.jobs.cli.command_file import read_commands
from callboard.jobs.cli.report import Report, describe
from callboard.jobs.commands import shells
from callboard.jobs.commands.options import CommandOptions
from callboard.jobs.handles.group import Group
from callboard.jobs.handles.resuming import Resume, StaleRunError
from callboard.jobs.handles.starts import start_commands
from callboard.jobs.ops import PAGE, cancel_jobs
from callboard.kernel.errors import CallboardError, InvalidInputError, ReloadError
from callboard.kernel.ids import number_of
from callboard.kernel.scopes import open_background
from callboard.waits.plan import hash_of

_GATHER_S = 0.02  # Too short to see, and a few large reports cost far less than many small ones.


def run(
    *commands: Annotated[str, Parameter(help="Shell commands, each one quoted argument.")],
    file: Annotated[
        str | None,
        Parameter(
            alias="-f", allow_leading_hyphen=True, help="One command a line; by default stdin."
        ),
    ] = None,
    limit: Annotated[
        int | None,
        Parameter(name="--jobs", alias="-j", help="How many at once; by default, the CPU count."),
    ] = None,
    any: Annotated[bool, Parameter(help="Stop at the first success, and cancel the rest.")] = False,
    timeout: Annotated[float | None, Parameter(help="Seconds for each command.")] = None,
    retries: Annotated[int, Parameter(help="Further attempts for one that fails.")] = 0,
    key: Annotated[str | None, Parameter(help="Reuse these jobs until they are pruned.")] = None,
    resume: Annotated[
        bool, Parameter(help="Keep what a broken-off run had finished, whatever has changed.")
    ] = False,
    fresh: Annotated[bool, Parameter(help="End a broken-off run, and do it all again.")] = False,
    pool: Annotated[str | None, Parameter(help="Also take a slot in this pool.")] = None,
    priority: Annotated[int, Parameter(help="Among queued jobs, a higher one starts first.")] = 0,
    queue: Annotated[
        str | None, Parameter(help="Run them on the workers of this Temporal task queue.")
    ] = None,
    label: Annotated[str | None, Parameter(help="A name for the group.")] = None,
    max_output: Annotated[
        int | None, Parameter(help="Output bytes to keep: 16 MiB, or 1 GiB for a pipe or a file.")
    ] = None,
    detach: Annotated[
        bool, Parameter(help="Print the ids, and leave the jobs to a daemon.")
    ] = False,
    quiet: Annotated[bool, Parameter(alias="-q", help="Print only the summary.")] = False,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> int:
    answer = resuming.from_flags(resume=resume, fresh=fresh, keyed=key is not None)
    todo = _collect(commands, file)
    # Some at once even on one CPU, and in a race all of them. Workers set their own limits.
    if limit is None and not (any or queue):
        limit = max(2, os.cpu_count() or 1)
    settings = CommandOptions(
        timeout=timeout,
        retries=retries,
        pool=pool,
        priority=priority,
        queue=queue,
        label=label,
        shell=shells.AUTO,
    )
    if max_output is not None:
        settings["max_output"] = max_output
    if detach:
        if any:
            raise InvalidInputError(
                "A race needs a judge: use --detach, then `callboard wait --any`."
            )
        settings |= {"key": key, "detach": True}
        trio.run(partial(_detach, store, session, todo, settings, limit, json=json))
        return 0
    slots = limit or (len(todo) if any else 1)  # With workers unknown, only the pace can tell.
    report = Report(len(todo), slots, race=any, quiet=quiet or json)
    settings.setdefault("max_output", report.max_output)
    # Without --key, the same commands in the same directory are the same run.
    identity = [os.getcwd(), any, todo, *filter(None, [queue])]
    settings["key"] = run_key = f"run-{hash_of(ascii(identity))}" if key is None else key

    async def fan_out(answer: Resume | None) -> bool:
        """Returns whether the report reached its reader."""
        async with open_runtime(store, resume=answer, _is_script=False) as runtime:
            client, name = runtime._client, (await runtime.session(session or DEFAULT_SESSION)).name
            await _mention_other_runs(runtime, run_key)
            started = await start_commands(
                client,
                todo,
                session=name,
                grouped=True,
                limit=limit,
                lasting=key is not None,
                derived_key=key is None,
                **settings,
            )
            assert started.group
            if key is not None:
                resuming.mention_reuse(key, started)
            group = Group[None](client, started.group, name)
            try:
                async with open_background() as nursery:
                    if queue:
                        nursery.start_soon(_mention_troubles, runtime, queue, report)
                    await _follow(group, report, race=any)
                if not json:
                    await report.summarise(client)
            except BrokenPipeError:
                # With every job settled the run has finished, and must not be resumed.
                if (await group.info()).settled < len(todo):
                    raise
                return False
            return True

    try:
        try:
            delivered = run_until_stopped(partial(fan_out, answer))
        except StaleRunError as stale:
            answer = resuming.ask(stale)
            report = Report(len(todo), slots, race=any, quiet=quiet or json)  # Its clock restarts.
            delivered = run_until_stopped(partial(fan_out, answer))
        if not delivered:
            raise BrokenPipeError
    except KeyboardInterrupt:
        print("\nInterrupted. Run the same command again to continue.", file=sys.stderr)
        raise
    if json:
        print_json(sorted(report.jobs, key=lambda job: number_of(job.id)))
    if report.incomplete:
        raise CallboardError(f"Only a part of the output of {report.incomplete[0]} was written.")
    succeeded = report.winner if any else all(job.ok for job in report.jobs)
    return 0 if succeeded else 1


async def _detach(
    store: str,
    session: str | None,
    todo: list[str],
    settings: CommandOptions,
    limit: int | None,
    *,
    json: bool,
) -> None:
    async with connect(store) as runtime:
        client, name = runtime._client, (await runtime.session(session or DEFAULT_SESSION)).name
        started = await start_commands(
            client, todo, session=name, grouped=True, limit=limit, lasting=True, **settings
        )
        if key := settings["key"]:
            resuming.mention_reuse(key, started)
        if json:
            print_json(await describe(client, started.jobs))
        else:
            print("\n".join(started.jobs))
            print(f"Follow them with: callboard wait {started.group}", file=sys.stderr)


async def _mention_other_runs(runtime: Runtime, key: str) -> None:
    """Someone who edited a list should know that the old one still has live jobs."""
    live = await runtime.jobs(["queued", "running"], last=PAGE)
    if others := [j for j in live if j.orphaned and not (j.key or "").startswith(f"{key}#")]:
        print(
            f"callboard: A run that crashed left live jobs in this store, such as {others[0].id}: "
            f"{plain(others[0].label, 80)}. This run leaves them alone; see `callboard ps`.",
            file=sys.stderr,
        )


async def _mention_troubles(runtime: Runtime, queue: str, report: Report) -> None:
    from callboard.queues.view import view_troubles

    told = None
    while True:
        troubles = await runtime._client.call(view_troubles())
        if (problem := troubles.problems.get(queue)) != told:
            report.tell_of_queue(queue, told := problem)
        with suppress(ReloadError):  # Someone has pruned the store.
            await anext(runtime.events(troubles.seq, type="queue.troubled"))


async def _follow(group: Group[None], report: Report, *, race: bool) -> None:
    client = group._client
    async with report.showing():
        async for settled in group._settling():
            jobs = await describe(client, settled, settled=True)
            if race and not report.winner and any(job.ok for job in jobs):
                await client.call(cancel_jobs(ids=[group.id], reason="another job won its race"))
            await report.add(client, jobs)
            if not race and len(report.jobs) < report.total:
                await trio.sleep(_GATHER_S)


def _collect(commands: tuple[str, ...], file: str | None) -> list[str]:
    for command in commands:
        try:
            command.encode()
        except UnicodeEncodeError:
            raise InvalidInputError(f"{command!r} is not UTF-8. Put it in a script.") from None
        if command.startswith("-"):
            raise InvalidInputError(
                f"{command!r} is not a command. Each argument is a job of its own, so quote a "
                "command with its arguments, as in callboard run 'ls -l'."
            )
    if file is None and not commands and not os.isatty(0):
        file = "-"
    if todo := [*commands, *(() if file is None else read_commands(file))]:
        return todo
    raise InvalidInputError(
        "There are no commands to run. Give them as arguments, as in callboard run 'make a' "
        "'make b', or one a line with -f FILE or on stdin."
    )
