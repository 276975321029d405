"""The work that is killed. Each load does one numbered item, and is safe to run again.

Loads only record, after a call returns or as an effect happens. The audit does the judging.
"""

import re
from contextlib import suppress
from pathlib import Path

import trio

import callboard
from callboard.models import ScriptedModel, call
from callboard.writeback import Update
from tests.campaign.calls import in_a_worker, on_a_thread, on_trio
from tests.campaign.ledger import acknowledged, note, shell_note
from tests.writeback.repos import Note, notes_in

PIN = "Never push to main."


def script(item, work, code=0):
    ran, exiting = shell_note("launched"), shell_note("exiting")
    return f"item={item}; {ran}; echo {item}; {work}; {exiting}; exit {code}"


async def see_out(item, job):
    info = await job.wait()
    facts = {"status": info.status, "code": info.exit_code, "output": await job.output()}
    acknowledged(item, "job.ended", job.id, **facts)


async def command(rt, item, n, dice):
    session, nap = await rt.session("commands"), f"sleep {dice.uniform(0, 0.12):.3f}"
    options = {"key": item, "retries": dice.randrange(2), "backoff": 0.01}
    text = [
        script(item, nap),
        script(item, nap, code=3),
        script(item, f"setsid sleep 600 > /dev/null 2>&1 & {nap}"),
        endless := script(item, "sleep 600"),
    ][n % 4]
    job = await session.run(text, **options)
    acknowledged(item, "job.queued", job.id)
    if text == endless:
        await session.wait(job.printed(item))
        note("cancelling", item=item)
        await job.cancel()
    await see_out(item, job)


async def function(rt, item, n, dice):
    session, parts = await rt.session("functions"), [f"{item}.{k}" for k in range(3)]
    group = await session.map(dice.choice([on_trio, on_a_thread]), parts, key=item, limit=2)
    acknowledged(item, "group.created", group.id)
    for part, job in zip(parts, await group.jobs(), strict=True):
        acknowledged(part, "job.ended", job.id, value=await job.result())


async def worker(rt, item, n, dice):
    job = await (await rt.session("workers")).spawn(in_a_worker, item, key=item, process=True)
    acknowledged(item, "job.queued", job.id)
    acknowledged(item, "job.ended", job.id, value=await job.result())


async def wait(rt, item, n, dice):
    session = await rt.session("waits")
    leaves = callboard.signal(item), callboard.timer(dice.uniform(0.01, 0.1))
    waiting = await session.create_wait(*leaves, key=item)
    acknowledged(item, "wait.created", waiting.id)
    await session.signal(item, f"for {item}")
    outcome = await waiting.outcome()
    acknowledged(item, "wait.fired", waiting.id, ok=outcome.ok, value=outcome.value)


async def stamp(item: str, turn: int) -> str:
    """Do something that is not safe to repeat."""
    note("stamped", item=item, turn=turn)
    await trio.sleep(0.02)
    return f"stamped {turn}"


def next_move(prompt):
    """From the transcript alone: stamp, start a command, wait for it, and answer."""
    item, messages = prompt.session, prompt.messages
    names = {each.id: each.name for message in messages for each in message.calls}
    done = {names[m.call_id]: m.text for m in messages if m.role == "tool" and not m.is_error}
    if "stamp" not in done:
        return call("stamp", item=item, turn=len(names))
    if "job_start" not in done:
        return call("job_start", commands=[script(item, "sleep 0.03")], key=item)
    if "wait_create" not in done:
        return call("wait_create", ids=re.findall(r"job-\d+", done["job_start"])[:1])
    return f"Finished {item}."


async def agent(rt, item, n, dice):
    session, tools = await rt.session(item), ["jobs", stamp]
    scripted = callboard.Agent(
        ScriptedModel(next_move), tools=tools, policy=callboard.Policy("full")
    )
    acknowledged(item, "mail.sent", await session.send(f"Dear {item}", lane="quiet", key=item))
    answer = await session.ask(scripted, None if await session.transcript() else f"Do {item}.")
    note("answered", item=item, text=answer)


async def handoff(rt, item, n, dice):
    session = await rt.session("relay")
    await session.pin(PIN)
    job = await session.run(script(item, "sleep 0.05"), key=item)
    acknowledged(item, "job.queued", job.id)
    if len((await session.chain()).sessions) < n + 2:
        session = await session.handoff(narrative=f"After {item}.")
    owned = [each.id for each in await session.jobs(last=1)]
    facts = {"pinned": PIN in await session.brief(), "owns": owned == [job.id]}
    acknowledged(item, "session.opened", session.id, **facts)
    await see_out(item, job)


async def mail(rt, item, n, dice):
    team = await (await rt.session("sender")).create_team("post")
    await (reader := await rt.session("reader")).join("post")
    (sent,) = await team.send(item, to="reader", wake=False, key=item)
    acknowledged(item, "mail.sent", sent.id)
    await trio.sleep(dice.uniform(0, 0.02))
    while letters := await reader.inbox():
        for letter in letters:
            note("read", item=letter.text, id=letter.id, repeated=letter.repeated)
            acknowledged(letter.text, "mail.closed", letter.id)


async def ticket(rt, item, n, dice):
    async def compete(name):
        seat = await (await rt.session(name)).join("crew")
        with suppress(callboard.StaleError):
            held = await seat.claim(made.id)
            acknowledged(item, "ticket.claimed", held.id, nth=held.lease)
            note("worked", item=item, lease=held.lease)
            await trio.sleep(dice.uniform(0, 0.03))
            await seat.complete(held, f"{item} under lease {held.lease}")
            acknowledged(item, "ticket.completed", held.id)

    team = await (await rt.session("lead")).create_team("crew")
    made = await team.add(item, key=item)
    acknowledged(item, "ticket.created", made.id)
    async with trio.open_nursery() as nursery:
        for name in ("ann", "bob"):
            nursery.start_soon(compete, name)


async def task(rt, item, n, dice):
    session = await rt.session("author")
    book = await (session.task("Book") if await rt.tasks() else session.create_task("Book", "Go."))
    if (await book.info()).version < n + 2:
        Path((await book.advance()).task.workspace, "page").write_text(f"{item}\n")
        saved = await book.save(f"Wrote {item}.", next=f"Follow {item}.", frozen=[f"Kept {item}."])
        note("saved", item=item, version=saved.task.version)


async def writeback(rt, item, n, dice):
    session, notes = await rt.session("scribe"), notes_in("repo")
    now = await session.standing(notes)
    changes = [Note(id=item), Update(Note(id="old", text=item), now.hashes["notes/old.md"])]
    receipt = await session.apply(notes, changes, base=now.revision)
    note("receipt", item=item, status=receipt.status, commit=receipt.commit)
    if receipt.plan:
        acknowledged(item, "plan.settled", receipt.plan)


LOADS = {
    load.__name__: load
    for load in (command, function, worker, wait, agent, handoff, mail, ticket, task, writeback)
}
