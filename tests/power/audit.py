"""Holds what a cut has left, in the current folder, to the ledger as it stood at that moment."""

import hashlib
import re
from pathlib import Path

import callboard
from callboard.copies import export
from tests.campaign.audit import BROKEN, LOST, TWICE, acknowledgements
from tests.campaign.evidence import Evidence, grouped


async def audit(ledger):
    if not ledger.entries:
        return []
    seen = Evidence(ledger)
    faults = [each for check in (acknowledgements, effects, files) for each in check(seen)]
    faults += other_stores(ledger)
    try:
        async with callboard.open_runtime("store", serve=False, resume="keep") as rt:
            faults += [each async for each in tasks(rt, ledger)]
    except callboard.CallboardError as error:
        faults.append((BROKEN, str(error)))
    faults += [(BROKEN, str(crash)) for crash in Evidence(ledger).events("actor.crashed")]
    return [f"{kind}: {text}" for kind, text in faults]


def effects(seen):
    """Work that has begun with no record of it would be done again, unannounced."""
    for call in seen.ledger.all("called"):
        if not seen.events("job.started", call.id):
            yield TWICE, f"{call.item} ran with no record of its start"
    queued = (job for job in seen.events("job.queued") if "command" in job)
    jobs = grouped(queued, lambda job: re.match(r"item=(\S+);", job["command"]["argv"][0])[1])
    for item, launches in grouped(seen.ledger.all("launched"), lambda each: each.item).items():
        if sum(len(seen.events("job.started", job["id"])) for job in jobs[item]) < len(launches):
            yield TWICE, f"{item} was launched with no record of its start"


def content_of(path):
    return Path(path).read_bytes() if Path(path).exists() else None


def files(seen):
    if seen.integrity != "ok":
        yield BROKEN, f"the journal is damaged. SQLite says: {seen.integrity}"
    for written in seen.ledger.all("written"):
        if (found := content_of(written.path)) != written.text.encode():
            yield LOST, f"{written.path} holds {found}"
    for name in {job["command"]["env"] for job in seen.events("job.queued") if "command" in job}:
        data = content_of(f"store/job-env/{name}") or b""
        if hashlib.blake2b(data, digest_size=16).hexdigest() != name:
            yield LOST, f"the environment {name} of a queued command"
    briefs = [path.read_text() for path in Path("store/briefs").glob("*.md")]
    for told in seen.ledger.all("acknowledged", event="session.opened"):
        if not any(f"After {told.item}." in brief for brief in briefs):
            yield LOST, f"the copy of the brief of {told.item}"


def other_stores(ledger):
    for stored in ledger.all("stored"):
        try:
            if len(list(export(stored.path))) < stored.seq:
                yield LOST, f"{stored.path} ends before event {stored.seq}"
        except callboard.StoreError as error:
            yield LOST, str(error)


async def tasks(rt, ledger):
    for saved in ledger.all("saved"):
        book = await rt.task("Book")
        briefing, patch = await book.briefing(), await book.diff(saved.version - 1, saved.version)
        if briefing.task.version < saved.version or f"+{saved.item}\n" not in patch.patch:
            yield LOST, f"version {saved.version} of the task"
        if f"Kept {saved.item}." not in (await book.read("frozen")).text:
            yield LOST, f"the fact of {saved.item}"
    for shelved in ledger.all("shelved"):
        if shelved.workspace not in (await (await rt.task(shelved.item)).plan_deletion()).removes:
            yield LOST, f"the proof that {shelved.item} made its workspace"
    for each in await rt.tasks():
        if problems := (await (await rt.task(each.name)).briefing()).problems:
            yield BROKEN, f"the task {each.name} has {problems}"
