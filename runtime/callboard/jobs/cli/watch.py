"""A live view on a terminal. Elsewhere, a line for each event."""

import signal
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import starmap, zip_longest
from typing import Annotated, Any

import attrs
import orjson
import trio
from cyclopts import Parameter
from rich.console import Group

from callboard.cli import options
from callboard.cli.drawing import Line, live_on
from callboard.cli.stopping import run_until_stopped
from callboard.cli.text import can_redraw, plain, print_json, table
from callboard.client.feed.client import ShutDownError
from callboard.client.feed.snapshot import Snapshot
from callboard.client.feed.watching import read_events
from callboard.client.opening import connect
from callboard.client.runtime import Runtime
from callboard.jobs.cli import ps
from callboard.jobs.groups.ops import GroupInfo
from callboard.jobs.handles.finding import find_jobs
from callboard.jobs.statuses import tally
from callboard.kernel.codec import to_wire
from callboard.kernel.errors import ReloadError
from callboard.kernel.scopes import open_background
from callboard.kernel.store import require
from callboard.sessions.state import is_within
from callboard.waits.ops import Outcome

_Styled = tuple[str, str]
_FRAME_S = 0.2
_TOLD = ("status", "reason", "label", "name", "leaf", "how", "problem", "why", "after")
_STYLES = {"running": "cyan", "succeeded": "green", "queued": "dim"}
_STYLES |= dict.fromkeys(("failed", "timed_out", "lost"), "red")


def watch(
    *,
    after: Annotated[
        int | None, options.AMOUNT, Parameter(help="Print the events after this seq.")
    ] = None,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    async def main() -> None:
        async with connect(require(store), _outlast_shutdown=False) as runtime:
            if can_redraw(sys.stdout) and not json and after is None:
                await _draw(runtime, session)
            else:
                await _narrate(runtime, session, after, json=json)

    try:
        run_until_stopped(main)
    except ShutDownError as stopped:
        print(stopped, file=sys.stderr)


async def _narrate(runtime: Runtime, session: str | None, after: int | None, *, json: bool) -> None:
    if after is None:
        snapshot = _narrowed(await runtime.snapshot(), session)
        after = snapshot.seq
        if json:
            print_json({"snapshot": snapshot})
        else:
            print("\n".join(text for text, _ in _screen(snapshot, 200, 10_000)))
        sys.stdout.flush()
    async for event in runtime.events(after, session=session or ()):
        print_json(event) if json else print(_sentence(event))
        sys.stdout.flush()


def _sentence(event: dict[str, Any]) -> str:
    facts = event | (event.get("step") or {})
    if event["type"] == "workflow.step":
        facts.setdefault("status", "succeeded")  # An event leaves out what is at its default.
    told = [fact for name in _TOLD if isinstance(fact := facts.get(name), str)]
    if where := event.get("worker") or (event.get("remote") or {}).get("queue"):
        told.append(f"on {where}")
    command = " ".join((event.get("command") or {}).get("argv", ()))
    clock = time.strftime("%H:%M:%S", time.localtime(event["at"]))
    id = event["id"].replace("workflow-", "job-")  # Commands take the job's, and not its log's.
    return plain(" ".join(filter(None, (clock, id, event["type"], *told, command))), 300)


async def _draw(runtime: Runtime, session: str | None) -> None:
    with live_on(sys.stdout, screen=True) as live:
        while True:
            async with open_background() as frame:
                await frame.start(_end_on_resize, frame.cancel_scope)
                snapshot = await _look(runtime, session)
                lines = _screen(snapshot, *live.console.size)
                live.update(Group(*starmap(Line, lines)), refresh=True)
                await trio.sleep(_FRAME_S)
                # Elapsed times tick only while something runs.
                ticking = 1 - _FRAME_S if snapshot.counts["running"] else 3600
                with trio.move_on_after(ticking), suppress(ReloadError):
                    await runtime._client.call(read_events(after=snapshot.seq))


async def _end_on_resize(frame: trio.CancelScope, task_status: trio.TaskStatus[None]) -> None:
    with trio.open_signal_receiver(signal.SIGWINCH) as resizes:
        task_status.started()
        await anext(resizes)
        frame.cancel()


async def _look(runtime: Runtime, session: str | None) -> Snapshot:
    snapshot = _narrowed(await runtime.snapshot(), session)
    if session is None:
        return snapshot
    # A snapshot is cut short, and busier sessions may have crowded this one's jobs out of it.
    running = await find_jobs(runtime._client, session, "running", 200)
    newest = await find_jobs(runtime._client, session, None, 200)
    return attrs.evolve(snapshot, jobs=list({job.id: job for job in running + newest}.values()))


def _narrowed(snapshot: Snapshot, session: str | None) -> Snapshot:
    if session is None:
        return snapshot
    return attrs.evolve(
        snapshot,
        sessions=[each for each in snapshot.sessions if is_within(each.name, session)],
        groups=[each for each in snapshot.groups if is_within(each.session, session)],
        jobs=[each for each in snapshot.jobs if is_within(each.session, session)],
        waits=[each for each in snapshot.waits if is_within(each.session, session)],
    )


def _screen(snapshot: Snapshot, width: int, height: int) -> list[_Styled]:
    few = max(2, height // 6)
    names = sorted(each.name for each in snapshot.sessions)
    groups = sorted(snapshot.groups, key=lambda g: (g.settled == g.total, -g.created_at))[:few]
    waits = [each for each in snapshot.waits if each.status == "waiting"]
    lines = [
        (f"Jobs in the store: {tally(snapshot.counts) or 'none yet'}", "bold"),
        (plain(f"Sessions: {', '.join(names) or 'none'}", width), ""),
        *_section([("GROUP", "SETTLED", "SESSION", "LABEL"), *map(_group_row, groups)]),
        *_section([("WAIT", "FOR", "SESSION", "PENDING"), *map(_wait_row, waits[:few])]),
    ]
    jobs = list(snapshot.jobs)
    jobs.sort(key=lambda j: (j.status != "running", j.ok, j.status == "queued", -(j.ended_at or 0)))
    jobs = jobs[: max(0, height - len(lines) - 2)]
    rows = ps.rows(orjson.loads(to_wire(jobs)), max(30, width - 55))
    return lines + _section(rows, (_STYLES.get(job.status, "") for job in jobs))


def _section(rows: list[tuple[str, ...]], styles: Iterable[str] = ()) -> list[_Styled]:
    """A table below a blank line, or nothing if it has only its header."""
    header, *body = table(rows)
    return [("", ""), (header, "bold"), *zip_longest(body, styles, fillvalue="")] if body else []


def _wait_row(wait: Outcome) -> tuple[str, ...]:
    pending = plain(", ".join(wait.pending[:20]))
    return wait.id, f"{wait.mode} of {len(wait.leaves)}", plain(wait.session), pending


def _group_row(group: GroupInfo) -> tuple[str, ...]:
    filled = 12 * group.settled // max(1, group.total)
    bar = f"[{'#' * filled:<12}] {group.settled:,}/{group.total:,}"
    return group.id, bar, plain(group.session), f"{plain(group.label, 40)}  ({tally(group.counts)})"
