"""Holds a store to its ledger. Each check yields its faults, as a kind and a sentence."""

import json
import math
import re
from collections import Counter
from pathlib import Path

from tests.campaign.evidence import grouped
from tests.writeback.repos import Repo

LOST, TWICE, FALSE, BROKEN, ORPHAN = "lost", "twice", "false", "broken", "orphan"


def audit(seen, of_its_loads):
    checks = [the_run, acknowledgements]
    if not seen.ledger.all("stuck"):  # The rest speak of work that has been seen through.
        checks += of_its_loads
    return [f"{kind}: {text}" for check in checks for kind, text in check(seen)]


def once(what, things):
    if len(things) != 1:
        yield TWICE if things else LOST, f"{what} {len(things)} times"


def the_run(seen):
    for what, kind in (("raised", BROKEN), ("stuck", BROKEN), ("orphan", ORPHAN)):
        yield from ((kind, entry.text) for entry in seen.ledger.all(what))
    for crash in seen.events("actor.crashed"):
        yield BROKEN, f"an actor crashed: {crash}"
    has_a_gap = seen.seqs != list(range(1, len(seen.seqs) + 1))
    if seen.integrity != "ok" or (has_a_gap and not seen.events("store.pruned")):
        yield BROKEN, f"the journal has a gap, or is damaged. SQLite says: {seen.integrity}"


def acknowledgements(seen, before=math.inf):
    """The event must be older than the reply, or a later life could have made up for its loss."""
    for told in seen.ledger.all("acknowledged"):
        earlier = [event for event in seen.events(told.event, told.id) if event["at"] <= told.at]
        if told.at < before and len(earlier) < getattr(told, "nth", 1):
            yield LOST, f"{told.event} of {told.id} ({told.item}), acknowledged in life {told.life}"


def commands(seen):
    yield from ran_commands(seen, seen.items("command", "agent", "handoff"))


def ran_commands(seen, items):
    """Each of these items has one `script`."""
    queued = (job for job in seen.events("job.queued") if "command" in job)
    jobs = grouped(queued, lambda job: job["command"]["argv"][0].partition(";")[0])
    for item in items:
        yield from once(f"the command of {item} was queued", jobs[f"item={item}"])
        for job in jobs[f"item={item}"]:
            yield from one_command(seen, item, job)


def one_command(seen, item, job):
    id, code = job["id"], int(job["command"]["argv"][0].split()[-1])
    keepers = {start.get("attempt", 1): start["keeper"] for start in seen.events("job.started", id)}
    ends, launches = seen.events("job.ended", id), len(seen.noted("launched", item))
    killed = {entry.instance for entry in seen.ledger.all("keeper killed")}
    cancelled = seen.noted("cancelling", item)
    if launches > len(keepers):
        yield TWICE, f"{id} ({item}) was launched {launches} times in {len(keepers)} attempts"
    if len(keepers) > 1 + job["terms"].get("retries", 0):
        yield TWICE, f"{id} ({item}) had {len(keepers)} attempts, which is more than it asked for"
    if not ends or len(ends) < len(keepers) or "retry_at" in ends[-1]:
        yield LOST, f"{id} ({item}) never settled"
        return
    true_ends = 0
    for attempt, end in enumerate(ends, 1):
        status, by_a_killed_keeper = end["status"], keepers.get(attempt) in killed
        if (status, end.get("exit_code")) == ("failed" if code else "succeeded", code):
            true_ends += 1
        elif not (by_a_killed_keeper if status == "lost" else status == "cancelled" and cancelled):
            yield FALSE, f"{id} ({item}) had no cause to end as {end}"
    if cancelled and seen.noted("exiting", item):
        yield BROKEN, f"{id} ({item}) went on to its next statement as it was being ended"
    if true_ends > len(seen.noted("exiting", item)):
        yield FALSE, f"{id} ({item}) has an exit code, but never reached its end"
    for told in seen.told("job.ended", item):
        if (told.status, told.code) != (ends[-1]["status"], ends[-1].get("exit_code")):
            yield FALSE, f"{id} ({item}) was reported as {told.status}, but ended as {ends[-1]}"
        if told.code is not None and told.output != f"{item}\n":
            yield LOST, f"{id} ({item}) has the output {told.output!r}"


def functions(seen):
    parts = [f"{item}.{k}" for item in seen.items("function") for k in range(3)]
    for part in parts + seen.items("worker"):
        calls, results = seen.noted("called", part), seen.told("job.ended", part)
        yield from once(f"{part} was made a job", {each.id for each in calls + results})
        yield from once(f"{part} got a result", {each.value for each in results})
        if len({call.attempt for call in calls}) < len(calls):
            yield TWICE, f"{part} was called twice in one attempt"
        for call in calls:
            starts = seen.events("job.started", call.id)
            if not any(s.get("attempt", 1) == call.attempt and s["at"] <= call.at for s in starts):
                yield TWICE, f"attempt {call.attempt} of {part} ran with no record of its start"
            if call.at > results[0].at:
                yield TWICE, f"{part} ran again after its result was given"
        if results[0].value not in [each.value for each in seen.noted("returning", part)[-1:]]:
            yield FALSE, f"{part} has a result that its last call did not return"


def waits(seen):
    for item in seen.items("wait"):
        ids = {told.id for told in seen.told("wait.created", item)}
        yield from once(f"{item} was created", ids)
        yield from once(f"{item} fired", [e for id in ids for e in seen.events("wait.fired", id)])
        for told in seen.told("wait.fired", item):
            if (told.ok, told.value) != (True, f"for {item}"):
                yield FALSE, f"{item} fired with {told.value!r}, and ok={told.ok}"


def agents(seen):
    for item in seen.items("agent"):
        yield from one_agent(seen, item, f"Dear {item}")


def one_agent(seen, item, *also_said):
    messages = seen.transcript(item)
    texts = [message.get("text", "") for message in messages]
    for words in (f"Do {item}.", f"Finished {item}.", *also_said):
        yield from once(f"{words!r} was said", [text for text in texts if words in text])
    if {each.text for each in seen.noted("answered", item)} != {f"Finished {item}."}:
        yield FALSE, f"{item} gave an answer that its model did not"
    results = grouped(messages, lambda message: message.get("call_id"))
    unexplained = Counter(entry.turn for entry in seen.noted("stamped", item))
    for call in (call for message in messages for call in message.get("calls", ())):
        yield from once(f"{call['name']} of {item} was answered", results[call["id"]])
        failures = [each["text"] for each in results[call["id"]] if each.get("is_error")]
        if failures and not (failures[0].startswith("Outcome unknown") and seen.was_cut(item)):
            yield BROKEN, f"{call['name']} of {item} failed: {failures[0]}"
        if call["name"] == "stamp":
            turn = json.loads(call["arguments"])["turn"]
            if not (failures or unexplained[turn]):
                yield FALSE, f"a stamp of {item} succeeded, but never ran"
            unexplained[turn] -= 1
    if +unexplained:
        yield TWICE, f"{item} stamped more often than its transcript says"


def handoffs(seen):
    chain = [event["id"] for event in seen.events("session.opened") if event["lineage"] == "relay"]
    items = seen.items("handoff")
    if items and len(chain) != len(items) + 1:
        yield BROKEN, f"{len(items)} handoffs made a chain of {len(chain)} sessions"
    if (live := [id for id in chain if not seen.events("session.retired", id)]) != chain[-1:]:
        yield BROKEN, f"the live sessions of one lineage are {live}"
    for item, successor in zip(items, chain[1:], strict=False):
        for told in seen.told("session.opened", item):
            if (told.id, told.pinned, told.owns) != (successor, True, True):
                yield LOST, f"{item} dropped its successor, pin or job: {told}"


def mail(seen):
    letters = grouped(seen.events("mail.sent"), lambda event: event["text"])
    for item in seen.items("mail"):
        yield from once(f"{item} was sent", letters[item])
        if not (reads := seen.noted("read", item)):
            yield LOST, f"{item} never reached its reader"
        # Only a kill before the letter was confirmed may show it again.
        if len({read.life for read in reads}) < len(reads) or any(
            closed["at"] < read.at and "run" not in closed
            for read in reads
            for closed in seen.events("mail.closed", read.id)
        ):
            yield TWICE, f"{item} was shown again after it had been delivered"
        if not all(read.repeated for read in reads[1:]):
            yield TWICE, f"{item} was shown again, and not marked as a repeat"
    for sent in seen.events("mail.sent"):
        closings = [each for each in seen.events("mail.closed", sent["id"]) if "run" not in each]
        delivered = [each for each in closings if each["status"] == "delivered"]
        if sent.get("sender") != "/runtime":
            yield from once(f"{sent['text']!r} was delivered", delivered)


def tickets(seen):
    made = grouped(seen.events("ticket.created"), lambda event: event["key"])
    for item in seen.items("ticket"):
        yield from once(f"{item} was created", made[item])
        for id in (event["id"] for event in made[item]):
            leases, claims = seen.noted("worked", item), len(seen.events("ticket.claimed", id))
            yield from once(f"{item} was completed", ends := seen.events("ticket.completed", id))
            if len({each.lease for each in leases}) < len(leases):
                yield TWICE, f"{item} was worked on twice under one lease"
            if len({each.life for each in leases}) < len(leases):
                yield TWICE, f"{item} had two holders at once"
            if claims != len(seen.events("ticket.reopened", id)) + 1:
                yield TWICE, f"{item} was claimed again with no record of a lapse"
            worked = [f"{item} under lease {each.lease}" for each in leases if each.lease == claims]
            if ends and [ends[0]["result"]] != worked:
                yield FALSE, f"{item} was completed, but not by its last holder"


def task(seen):
    items = seen.items("task")
    if items:
        yield from once("the task was found", seen.ledger.all("task"))
    for found in seen.ledger.all("task"):
        if found.problems or found.version != len(items) + 1:
            yield BROKEN, f"{len(items)} saves left version {found.version}, with {found.problems}"
        log, frozen = (Path(found.folder, name).read_text() for name in ("log.md", "frozen.md"))
        for version, item in enumerate(items, 2):
            yield from once(f"{item} is in the log", re.findall(rf"Wrote {item}\.", log))
            yield from once(f"{item} is frozen", re.findall(rf"Kept {item}\.", frozen))
            saves = [each.version for each in seen.noted("saved", item)]
            if saves not in ([], [version]):
                yield LOST, f"{item} was acknowledged as versions {saves}, not as {version}"
            summary, patch = (of.get(str(version), "") for of in (found.summaries, found.patches))
            if summary != f"Wrote {item}." or f"+{item}\n" not in patch:
                yield LOST, f"version {version} of the task does not hold {item}"


def repository(seen):
    repo, items = Repo("repo"), seen.items("writeback")
    if (repo.status, repo.leftovers) != (["M  mine"], []):
        yield BROKEN, f"the repository is left with {repo.status} and {repo.leftovers}"
    if damage := repo.sh("git fsck --no-dangling 2>&1 || echo failed"):
        yield BROKEN, f"git fsck: {damage}"
    log = repo.sh("git log --reverse --format=@%H --name-only")
    commits = [each.split() for each in log.split("@")[2:]]
    if [paths for _, *paths in commits] != [["notes/old.md", f"notes/{it}.md"] for it in items]:
        yield BROKEN, f"{len(items)} plans are not one whole commit each: {commits}"
    for item, (commit, *_) in zip(items, commits, strict=False):
        for receipt in seen.noted("receipt", item):
            repeated = receipt.status == "unchanged" and seen.was_cut(item)
            if not repeated and (receipt.status, receipt.commit) != ("committed", commit):
                yield FALSE, f"{item} is commit {commit}, but its receipt was {receipt}"


CHECKS = (commands, functions, waits, agents, handoffs, mail, tickets, task)
"""Of the loads that need no repository. Each passes if its load has not run."""
