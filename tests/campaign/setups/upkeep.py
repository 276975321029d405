"""Prunings and backups, beside each other and beside work that they must not harm."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

import trio

import callboard
from callboard.copies import backup as back_up
from tests.campaign import audit, workflows
from tests.campaign.audit import BROKEN, FALSE, LOST, TWICE
from tests.campaign.evidence import Evidence, grouped
from tests.campaign.ledger import note
from tests.campaign.loads import LOADS
from tests.campaign.plan import Setup

_no_pruning = trio.Lock()


async def output_of(job):
    with suppress(callboard.NotFoundError):
        return await job.output()
    return None


async def prune(rt, item, n, dice):
    session = await rt.session("chaff")
    for left in await session.jobs():
        await (await rt.job(left.id)).cancel()
    settled, live = await session.run(f"echo {item}"), await session.run(f"echo {item}; sleep 600")
    note("sown", item=item, ids=[settled.id, live.id])
    await session.wait(settled, live.printed(item))
    async with _no_pruning:
        note("pruning", item=item)
        await rt.prune(session="chaff", everything=True)
    files = [path.name for path in Path("store/job-output").glob(f"{settled.id}.*")]
    facts = {"gone": await output_of(settled), "kept": await output_of(live), "files": files}
    note("pruned", item=item, id=settled.id, **facts)
    with suppress(callboard.NotFoundError):  # A killed keeper may have settled it.
        await live.cancel()


async def backup(rt, item, n, dice):
    async def copy():
        note("backing up", item=item)
        note("backed up", item=item, seq=await trio.to_thread.run_sync(back_up, "store", target))

    if await (target := trio.Path("backups", item)).exists():
        return
    try:
        await copy()
    except callboard.StoreError as error:
        if "was pruned during each" not in str(error):
            raise
        note("outrun", item=item)
        async with _no_pruning:
            await copy()


def prunings(seen):
    sown = [id for entry in seen.ledger.all("sown") for id in entry.ids]
    if len(set(sown)) < len(sown):
        yield TWICE, "the id of a pruned job was given to another"
    for told in seen.ledger.all("pruned"):
        if told.gone is not None or told.files or seen.events("job.queued", told.id):
            yield FALSE, f"{told.id} ({told.item}) outlived its pruning: {told}"
        lives = {kill.life for kill in seen.ledger.all("keeper killed")}
        if told.kept != f"{told.item}\n" and told.life not in lives:
            yield LOST, f"the live job of {told.item} was left with the output {told.kept!r}"
    yield from whole_streams(seen)
    for path in Path("store/job-output").glob("job-*"):
        id = path.name.partition(".")[0]
        if not seen.events("job.queued", id):
            yield BROKEN, f"{path.name} has outlived its job"


def whole_streams(seen):
    listed = {id for (id,) in seen.query("SELECT kind || '-' || number FROM streams")}
    streams = grouped(map(json.loads, seen.bodies.values()), lambda event: event["id"])
    for id in (id for id in listed | set(streams) if re.match("job-|wait-", id)):
        firsts = [event["type"] for event in streams[id][:1]]
        if id not in listed or firsts not in (["job.queued"], ["wait.created"]):
            yield BROKEN, f"only a part of {id} is in {seen.store}"


def backups(seen):
    for item in seen.items("backup"):
        copy, began = Evidence(seen.ledger, f"backups/{item}"), seen.noted("backing up", item)[-1]
        if copy.integrity != "ok":
            yield BROKEN, f"{item} is not whole. SQLite says: {copy.integrity}"
            continue
        for kind, text in audit.acknowledgements(copy, before=began.at):
            yield kind, f"{item} lacks {text}"
        for told in seen.noted("backed up", item):
            shared = [seq for seq in seen.seqs if seq <= told.seq]
            if any(copy.bodies.get(seq) != seen.bodies[seq] for seq in shared):
                yield FALSE, f"{item} differs from the store before seq {told.seq}"
        if live := copy.query("SELECT kind, number FROM streams WHERE live AND kind = 'job'"):
            yield TWICE, f"{item} has jobs that would go on: {live}"
        for end in copy.events("job.ended"):
            if end.get("output_bytes") and not any(copy.store.glob(f"job-output/{end['id']}.*")):
                yield LOST, f"{item} lacks the output of {end['id']}"
        yield from whole_streams(copy)


class Upkeep(Setup):
    loads: ClassVar = {
        "prune": prune,
        "backup": backup,
        "workflow": workflows.workflow,
        **{name: LOADS[name] for name in ("command", "task")},
    }
    checks = (*audit.CHECKS, workflows.workflows, prunings, backups)
    spread_s = 0.3

    def scars(self, seen):
        def cut(start, end):
            return len(seen.ledger.all(start)) - len(seen.ledger.all(end))

        return {
            "prunings cut short": cut("pruning", "pruned"),
            "backups cut short": cut("backing up", "backed up") - len(seen.ledger.all("outrun")),
        }


SETUP = Upkeep()
