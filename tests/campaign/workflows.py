"""The load of workflows, and its audit. Each run of a step returns a value of its own."""

import os
from contextlib import suppress
from itertools import pairwise

import trio

import callboard
from tests.campaign.audit import BROKEN, FALSE, LOST, TWICE, once, ran_commands
from tests.campaign.evidence import grouped
from tests.campaign.ledger import acknowledged, note
from tests.campaign.loads import script

STEPS = ("first", "once", "left", "right")
UNKNOWN = "unknown"
_DEATHS_TO_STOP = 5


async def effect(item, step):
    value, key = os.urandom(4).hex(), callboard.current_step().idempotency_key
    note("stepped", item=item, step=step, value=value, key=key)
    await trio.sleep(0.01)
    return value


@callboard.workflow
async def order(flow, item):
    outcomes = {}

    def got(step, value):
        outcomes[step] = value
        note("got", item=item, step=step, value=value)

    async def take(step, **options):
        try:
            got(step, await flow.step(effect, item, step, **options))
        except callboard.OutcomeUnknownError:
            got(step, UNKNOWN)

    await take("first")
    got("uuid", await flow.uuid())
    await take("once", once=True)
    async with trio.open_nursery() as nursery:
        for step in ("left", "right"):
            nursery.start_soon(take, step)
    got("winner", list(outcomes)[-2])
    await flow.sleep(0.02)
    got("message", await flow.receive("go"))
    got("command", (await (await flow.run(script(f"{item}.run", "sleep 0.02"))).wait()).id)
    return outcomes


async def revive(job, item):
    """Kills that come with no step between them stop a workflow, until a person retries it."""
    if (info := await job.info()).halted:
        note("halted", item=item, reason=info.reason)
        await job.retry()


async def workflow(rt, item, n, dice):
    job = await (await rt.session("shop")).start(order, item, key=item)
    acknowledged(item, "job.queued", job.id)
    await revive(job, item)
    note("signalling", item=item, payload=(payload := os.urandom(4).hex()))
    with suppress(callboard.CallboardError):  # It may have ended in an earlier life.
        await job.signal("go", payload)
        acknowledged(item, "workflow.message", job.id.replace("job", "workflow"), payload=payload)
    acknowledged(item, "job.ended", job.id, value=await job.result())


def workflows(seen):
    yield from ran_commands(seen, [f"{item}.run" for item in seen.items("workflow")])
    for item in seen.items("workflow"):
        yield from one_job(seen, item)
        outcomes = grouped(seen.noted("got", item), lambda entry: entry.step)
        first = {step: entries[0].value for step, entries in outcomes.items()}
        for step, entries in outcomes.items():
            if any(entry.value != first[step] for entry in entries):
                yield FALSE, f"{step} of {item} had another outcome in a replay"
        if any(told.value != first for told in seen.told("job.ended", item)):
            yield FALSE, f"{item} has a result that its code did not return"
        runs = grouped(seen.noted("stepped", item), lambda entry: entry.step)
        for step in STEPS:
            yield from one_step(seen, item, step, runs[step], outcomes[step][0])
        yield from one_message(seen, item, first["message"])


def one_job(seen, item):
    yield from once(f"{item} was made a job", {told.id for told in seen.told("job.queued", item)})
    for halt in seen.noted("halted", item):
        if halt.life - seen.noted("begun", item)[0].life < _DEATHS_TO_STOP:
            yield BROKEN, f"{item} was stopped before it had died so often: {halt.reason}"


def one_step(seen, item, step, runs, got):
    what = f"step {step} of {item}"
    if len({run.life for run in runs}) < len(runs) or (step == "once" and len(runs) > 1):
        yield TWICE, f"{what} ran {len(runs)} times"
    if any(run.at > got.at for run in runs):
        yield TWICE, f"{what} ran again after its outcome was given"
    if any(run.key != again.key for run, again in pairwise(runs)):
        yield FALSE, f"{what} changed its idempotency key"
    is_excused = (step, got.value) == ("once", UNKNOWN) and seen.was_cut(item)
    if not is_excused and got.value not in [run.value for run in runs[-1:]]:
        yield FALSE, f"{what} has an outcome that its last run did not return"


def one_message(seen, item, received):
    """It is the oldest that was saved, so none that was sent after an acknowledged one."""
    sent = [entry.payload for entry in seen.noted("signalling", item)]
    for told in seen.told("workflow.message", item)[:1]:
        del sent[sent.index(told.payload) + 1 :]
    if received not in sent:
        yield LOST, f"{item} did not receive its oldest message"


def scars(seen):
    runs = grouped(seen.ledger.all("stepped"), lambda entry: (entry.item, entry.step))
    return {
        "workflows recovered": len(seen.events("workflow.recovered")),
        "steps run again": sum(len(each) > 1 for each in runs.values()),
    }
