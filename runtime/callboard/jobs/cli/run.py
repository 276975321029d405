import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.stopping import run_until_stopped
from callboard.cli.text import plain, print_json
from callboard.client.client import Client, name_run, will_exit
from callboard.client.opening import connect, open_runtime
from callboard.client.runtime import DEFAULT_SESSION, Runtime
from callboard.jobs.cli import resuming, spelling
from callboard.jobs.cli.collecting import collect
from callboard.jobs.cli.printing import print_commands
from callboard.jobs.cli.report import Report, Style, describe
from callboard.jobs.commands import shells
from callboard.jobs.commands.options import CommandOptions
from callboard.jobs.events import Halt
from callboard.jobs.handles.group import Group
from callboard.jobs.handles.resuming import Resume, StaleRunError
from callboard.jobs.handles.starts import start_commands
from callboard.jobs.ops import PAGE, cancel_jobs
from callboard.kernel.errors import CallboardError, InvalidInputError, ReloadError
from callboard.kernel.ids import number_of
from callboard.kernel.scopes import open_background, open_nursery
from callboard.waits.plan import hash_of

_GATHER_S = 0.02  # Too short to see, and a few large reports cost far less than many small ones.
_MOST_FOLLOWED = 1000


def run(
    *commands: Annotated[
        str | Path,  # Each stays a `str`. With `Path`, a shell completes the names of files.
        Parameter(
            help="Shell commands, each one quoted argument. Or one command, to run for each line "
            "of stdin or each word after :::, which {}, {.}, {/}, {//}, {/.} and {#} stand for."
        ),
    ],
    file: Annotated[
        str | Path | None,
        Parameter(
            alias="-f", allow_leading_hyphen=True, help="One command a line; by default stdin."
        ),
    ] = None,
    limit: Annotated[
        str | None,
        Parameter(
            name="--jobs",
            alias=("-j", "-P"),
            allow_leading_hyphen=True,
            help="How many at once; by default, the CPU count. 0 is all, and 50%, +2 and -1 are "
            "relative to the CPUs.",
        ),
    ] = None,
    null: Annotated[
        bool, Parameter(alias="-0", help="Each input ends with NUL, as from find -print0.")
    ] = False,
    replace: Annotated[
        str | None, Parameter(name="-I", help="Use this text in place of {}.")
    ] = None,
    keep_order: Annotated[
        bool, Parameter(alias="-k", help="Print the outputs in the order of the input.")
    ] = False,
    tag: Annotated[bool, Parameter(help="Begin each line with its input and a tab.")] = False,
    line_buffer: Annotated[
        bool, Parameter(alias="--lb", help="Print each line as soon as it is whole.")
    ] = False,
    dry_run: Annotated[bool, Parameter(help="Print the commands, and run nothing.")] = False,
    halt: Annotated[
        str | None,
        Parameter(
            help="At the first failure: now,fail=1 cancels the rest, and soon,fail=1 lets the "
            "running ones finish."
        ),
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
        int | None,
        options.AMOUNT,
        Parameter(help="Output bytes to keep: 16 MiB, or 1 GiB for a pipe or a file."),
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
    halting = spelling.halt_of(halt)
    if halting and any:
        raise InvalidInputError("Give --halt or --any, not both: a race goes on after a failure.")
    # Some at once even on one CPU, and in a race all of them. Workers set their own limits.
    usual = None if any or queue else max(2, os.cpu_count() or 1)
    most = usual if limit is None else spelling.limit_of(limit)
    todo, tags = collect(
        [*map(str, commands)], None if file is None else str(file), null=null, replace=replace
    )
    if dry_run or not todo:
        if json:
            print_json(todo)
        else:
            print_commands(todo, tags if tag else None)
        return 0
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
        trio.run(partial(_detach, store, session, todo, settings, most, halting, json=json))
        return 0
    slots = most or (1 if queue and not any else len(todo))  # Of workers, only the pace can tell.
    # A program must not get a failed attempt's output in front of the good one's.
    alone = len(todo) == 1 and (not retries or sys.stdout.isatty())
    live = (line_buffer or alone) and not (any or quiet or json)
    style = Style(
        race=any,
        halts=bool(halting),
        quiet=quiet or json,
        in_order=keep_order and not any,
        live=live,
    )
    report = Report(len(todo), slots, style)
    settings.setdefault("max_output", report.max_output)
    # Without --key, the same commands in the same directory are the same run.
    identity = [os.getcwd(), any, todo, *filter(None, [queue])]
    settings["key"] = run_key = f"run-{hash_of(ascii(identity))}" if key is None else key

    def exit_code() -> int:
        succeeded = report.winner if any else all(job.ok for job in report.jobs)
        return 0 if succeeded else 1

    async def fan_out(answer: Resume | None) -> bool:
        """Returns whether the report reached its reader."""
        async with open_runtime(store, resume=answer, _is_script=False) as runtime:
            client, name = runtime._client, (await runtime.session(session or DEFAULT_SESSION)).name
            more = f" and {len(todo) - 1:,} more" * (len(todo) > 1)
            name_run(client, label or f"{plain(todo[0], 60)}{more}")
            await _mention_other_runs(runtime, run_key)
            started = await start_commands(
                client,
                todo,
                session=name,
                grouped=True,
                limit=most,
                halt=halting,
                lasting=key is not None,
                derived_key=key is None,
                **settings,
            )
            assert started.group
            if key is not None:
                resuming.mention_reuse(key, started)
            group = Group[None](client, started.group, name)
            report.expect(started.jobs, tags if tag else None)
            try:
                async with open_background() as nursery:
                    if queue:
                        nursery.start_soon(_mention_troubles, runtime, queue, report)
                    async with report.showing():
                        if live:
                            at_once = 1 if keep_order else min(most or len(todo), _MOST_FOLLOWED)
                            await _follow_live(client, started.jobs, report, at_once)
                        else:
                            await _follow(group, report, race=any)
                if not json:
                    await report.summarise(client)
            except BrokenPipeError:
                # With every job settled the run has finished, and must not be resumed.
                if await _is_cut_short(group, shared=key is not None):
                    raise
                return False
            will_exit(client, 2 if report.incomplete else exit_code())
            return True

    try:
        try:
            delivered = run_until_stopped(partial(fan_out, answer))
        except StaleRunError as stale:
            answer = resuming.ask(stale)
            report = Report(len(todo), slots, style)  # Its clock restarts.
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
    return exit_code()


run.respell = spelling.respell  # type: ignore[attr-defined]


async def _detach(
    store: str,
    session: str | None,
    todo: list[str],
    settings: CommandOptions,
    limit: int | None,
    halt: Halt | None,
    *,
    json: bool,
) -> None:
    async with connect(store) as runtime:
        client, name = runtime._client, (await runtime.session(session or DEFAULT_SESSION)).name
        started = await start_commands(
            client,
            todo,
            session=name,
            grouped=True,
            limit=limit,
            halt=halt,
            lasting=True,
            **settings,
        )
        if key := settings["key"]:
            resuming.mention_reuse(key, started)
        if json:
            print_json(await describe(client, started.jobs))
        else:
            print("\n".join(started.jobs))
            print(f"Follow them with: callboard wait {started.group}", file=sys.stderr)


async def _is_cut_short(group: Group[None], *, shared: bool) -> bool:
    """Cancels first, since otherwise the last job might still succeed after a yes."""
    if shared:  # Another run may want these jobs.
        info = await group.info()
        return info.settled < info.total
    request = cancel_jobs(ids=[group.id], reason="the reader of its run's output went away")
    stopped = await describe(group._client, await group._client.call(request))
    return not all(job.ok for job in stopped)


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
    async for settled in group._settling():
        jobs = await describe(client, settled, settled=True)
        if race and not report.winner and any(job.ok for job in jobs):
            await client.call(cancel_jobs(ids=[group.id], reason="another job won its race"))
        await report.add(client, jobs)
        if not race and len(report.jobs) < report.total:
            await trio.sleep(_GATHER_S)


async def _follow_live(client: Client, ids: list[str], report: Report, at_once: int) -> None:
    """Jobs start in order, so those that run are the first few that have not settled."""
    waiting, errors = iter(ids), list[Exception]()

    async def follow_in_turn() -> None:
        try:
            for id in waiting:
                await report.print_output(client, id, wait=True)
                await report.add(client, await describe(client, [id], settled=True))
        except (OSError, CallboardError) as error:  # All may meet it, and one is enough.
            errors.append(error)
            nursery.cancel_scope.cancel()

    async with open_nursery() as nursery:
        for _ in range(min(at_once, len(ids))):
            nursery.start_soon(follow_in_turn)
    if errors:
        raise errors[0]
