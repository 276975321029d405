"""Commands that change live work."""

import sys
from functools import partial
from typing import Annotated

import trio
from cyclopts import Parameter

from callboard.cli import options
from callboard.cli.text import plain, print_json
from callboard.client.client import Client
from callboard.client.opening import connect, look_at
from callboard.client.runtime import DEFAULT_SESSION, Runtime
from callboard.jobs.cli.forestall import forestall
from callboard.jobs.cli.report import describe, headline, mention_delays
from callboard.jobs.commands import environment
from callboard.jobs.groups.ops import get_members
from callboard.jobs.handles.finding import find_jobs
from callboard.jobs.ops import cancel_jobs, retry_jobs
from callboard.kernel.errors import InvalidInputError
from callboard.kernel.ids import kind_of
from callboard.kernel.store import require
from callboard.sessions.ops import cancel_session
from callboard.sessions.state import is_within
from callboard.waits.ops import cancel_wait, get_wait, list_waits, send_signal


async def jobs_in(client: Client, ids: list[str]) -> list[str]:
    """The jobs that `ids` name, themselves or through a group."""
    found: list[str] = []
    for id in ids:
        if kind_of(id) == "group":
            found += await client.call(get_members(group=id))
        elif kind_of(id) == "job":
            found.append(id)
    return list(dict.fromkeys(found))


async def _besides_jobs(runtime: Runtime, session: str) -> dict[str, str]:
    """What else a session holds, by id, with what a cancel does to each."""
    waits = await runtime._client.call(list_waits(session=session, status=["waiting"]))
    members = [member for team in await runtime.teams() for member in team.members]
    goals = [goal for goal in await runtime.goals() if goal.status == "active"]
    return {
        **{wait.id: "cancelled" for wait in waits},
        **{id: "freed" for m in members if is_within(m.session, session) for id in m.tickets},
        **{s.id: "deleted" for s in await runtime.schedules() if is_within(s.session, session)},
        **{goal.id: "paused" for goal in goals if is_within(goal.session, session)},
    }


def cancel(
    *ids: Annotated[str, Parameter(help="Jobs, groups or waits. With none, all of --session.")],
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> int:
    if not ids and session is None:
        raise InvalidInputError("Give the ids to cancel, or --session NAME for all of its work.")
    waits = [id for id in ids if kind_of(id) == "wait"]
    others = [id for id in ids if id not in waits]

    async def act() -> bool:
        if waits:  # A wrong id is refused before anything is cancelled.
            async with look_at(store) as looking:
                for id in waits:
                    await looking.wait(id)
        early = await forestall(require(store), others, None if ids else session)
        async with connect(require(store)) as runtime:
            client, also = runtime._client, []
            if ids or session is None:
                await client.call(cancel_jobs(ids=others))
                named = await jobs_in(client, others)
            else:
                live = await find_jobs(client, session, ["queued", "running"], None)
                named = list(dict.fromkeys([*early, *(job.id for job in live)]))
                before = await _besides_jobs(runtime, session)
                await client.call(cancel_session(session=session))
                after = await _besides_jobs(runtime, session)
                also = [f"{id} {fate}" for id, fate in before.items() if id not in after]
            for id in waits:
                await client.call(cancel_wait(wait=id))
            outcomes = [await client.call(get_wait(wait=id)) for id in waits]
            jobs = await describe(client, named)
        if json:
            print_json([*jobs, *outcomes])
        else:
            lines = [*map(headline, jobs), *(f"{each.id} {each.status}" for each in outcomes)]
            print("\n".join(lines + also) or "There was nothing to cancel.")
        if stuck := [job.id for job in jobs if job.cancelling and not job.settled]:
            print(f"callboard: Told to stop, but still running: {' '.join(stuck)}", file=sys.stderr)
        return not stuck

    return 0 if trio.run(act) else 1


def retry(
    *ids: Annotated[str, Parameter(help="Jobs, or groups for those that did not succeed.")],
    step: Annotated[
        str | None, Parameter(help="Run a workflow again from this step: its name, key or seq.")
    ] = None,
    go_on: Annotated[
        bool, Parameter(help="Let a stopped workflow run the calls that have no record.")
    ] = False,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    if not ids:
        raise InvalidInputError("Give the ids of the jobs or groups to retry.")
    if (step is not None or go_on) and len(ids) > 1:
        raise InvalidInputError("--step and --go-on are for one workflow at a time.")

    async def act() -> None:
        async with connect(require(store)) as runtime:
            if step is not None or go_on:
                await (await runtime.job(ids[0])).retry(step=step, go_on=go_on)
                retried = [*ids]
            else:
                retried = await runtime._client.call(
                    retry_jobs(ids=[*ids], inherited=environment.capture())
                )
            jobs = await describe(runtime._client, retried)
        if json:
            print_json(jobs)
        else:
            print("\n".join(map(headline, jobs)) or "Nothing there needs a retry.")
        mention_delays(jobs)

    trio.run(act)


def signal(
    name: Annotated[str, Parameter(help="The signal's name.")],
    payload: Annotated[
        str, Parameter(help="A JSON value; text needs its quotes.", allow_leading_hyphen=True)
    ] = "null",
    /,
    *,
    job: Annotated[str | None, Parameter(help="Send it to this workflow, such as job-12.")] = None,
    store: options.Store = options.DEFAULT_STORE,
    session: options.Session = None,
    json: options.Json = False,
) -> None:
    async def send_to(job: str) -> None:
        from callboard.workflows.ops import signal_workflow

        async with connect(require(store)) as runtime:
            await runtime._client.call(signal_workflow(job=job, name=name, payload=payload))
        print_json({"job": job, "name": name}) if json else print(f"Sent {plain(name)} to {job}.")

    async def act() -> None:
        async with connect(require(store)) as runtime:
            # A misspelt session is an error, not a new session that nobody listens in.
            to = session or (await runtime.session(DEFAULT_SESSION)).name
            id = await runtime._client.call(send_signal(session=to, name=name, payload=payload))
        if json:
            print_json({"id": id, "session": to, "name": name})
        else:
            print(f"Sent {plain(name)} to session {plain(to)}.")

    trio.run(act if job is None else partial(send_to, job))
