"""Work that goes on in other processes: an agent that speaks ACP, and a team's merges."""

import json
import os
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import ClassVar

import trio

import callboard
from tests.acp.scripted import Scripted, shell
from tests.campaign.audit import BROKEN, FALSE, LOST, TWICE, once, ran_commands
from tests.campaign.evidence import grouped
from tests.campaign.ledger import PATH, acknowledged, note, shell_note
from tests.campaign.loads import script, stamp
from tests.campaign.plan import Setup
from tests.writeback.repos import Repo

MEMBERS, BRANCH = ("ann", "bob"), "web/integration"


def outside_agent(item):
    """Its name holds a folder that is made once, whichever life asks."""
    if not (name := Path("agents", item)).exists():
        own = f"item={item}; {shell_note('tooled')}; sleep 0.05"
        start = {"commands": [script(item, "sleep 0.05")], "key": item}
        steps = [
            f"Began {item}.",
            shell("work", run=own, ask=True),
            {"mcp": "stamp", "input": {"item": item, "turn": 0}},
            {"mcp": "job_start", "input": start | {"wait_s": 60}, "insist": True},
            "Waiting.",
        ]
        turns = [
            {"when": r"wait-\d+ is ready", "steps": [f"Finished {item}."], "always": True},
            {"when": f"Do {item}", "steps": steps},
            {"steps": steps[-2:], "always": True},  # For a process that replaces one.
        ]
        Path("agents/draft").write_text(Scripted(name.parent.resolve(), *turns).name)
        os.rename("agents/draft", name)
    return name.read_text()


async def acp(rt, item, n, dice):
    session, policy = await rt.session(item), callboard.Policy(ask=lambda _: True)
    agent = callboard.Agent(outside_agent(item), tools=["jobs", stamp], policy=policy)
    answer = await session.ask(agent, None if await session.transcript() else f"Do {item}.")
    note("answered", item=item, text=answer)


def outside_agents(seen):
    """The agent keeps its own log of what it was sent. It dies only with its keeper."""
    yield from ran_commands(seen, seen.items("acp"))
    for item in seen.items("acp"):
        log = Path(Path("agents", item).read_text().split()[-1], "log.jsonl").read_text()
        records = [json.loads(line) for line in log.split("\n")[:-1]]
        prompts = [each for each in records if each.get("method") == "session/prompt"]
        begun, done = seen.noted("begun", item)[0], seen.noted("done", item)[0]
        deaths = sum(begun.at < kill.at < done.at for kill in seen.ledger.all("keeper killed"))
        process_of = accumulate("pid" in each for each in records)
        prompted = {n for n, each in zip(process_of, records, strict=True) if each in prompts}
        if len(prompted) > 1 + deaths:
            yield TWICE, f"{len(prompted)} processes worked on {item}, with {deaths} keepers killed"
        if {each.text for each in seen.noted("answered", item)} != {f"Finished {item}."}:
            yield FALSE, f"{item} gave an answer that its agent did not"
        for effect in ("tooled", "stamped"):
            if len(seen.noted(effect, item)) > 1:
                yield TWICE, f"{item} {effect} {len(seen.noted(effect, item))} times"
        if not deaths:
            for words in (f"Do {item}", "is ready"):
                yield from once(
                    f"{item} was told {words!r}", [p for p in prompts if words in str(p)]
                )
            yield from once(f"the tool of {item} ran", seen.noted("tooled", item))
            yield from one_turn(seen, item)


def one_turn(seen, item):
    messages = seen.transcript(item)
    for words in (f"Do {item}.", f"Began {item}.", f"Finished {item}."):
        yield from once(f"{words!r} was said", [m for m in messages if words in m.get("text", "")])
    calls = [call for message in messages for call in message.get("calls", ())]
    yield from once(f"stamp of {item} was called", [c for c in calls if "stamp" in c["name"]])
    results = grouped(messages, lambda message: message.get("call_id"))
    for call in calls:
        yield from once(f"{call['name']} of {item} was answered", results[call["id"]])
    is_unknown = any(
        result.get("text", "").startswith("Outcome unknown")
        for call in calls
        for result in results[call["id"]]
        if "stamp" in call["name"]
    )
    if not (seen.noted("stamped", item) or (is_unknown and seen.was_cut(item))):
        yield FALSE, f"the stamp of {item} never ran, though no kill left its outcome unknown"


async def merge(rt, item, n, dice):
    """Two members each add a file and list it, so the second to be merged has a conflict."""

    async def work(name):
        seat = await (await rt.session(name)).join("web")
        ticket = await team.add(f"{item}.{name}", key=f"{item}.{name}")
        while (ticket := await team.ticket(ticket.id)).status != "done":
            with suppress(callboard.CheckFailedError, callboard.StaleError):
                if not ticket.job:
                    ticket = await seat.claim(ticket.id, detach=True)
                    await trio.to_thread.run_sync(edit, Path(ticket.folder), ticket.subject)
                await seat.complete(ticket)
        acknowledged(ticket.subject, "ticket.completed", ticket.id)

    def edit(folder, subject):
        (folder / subject).write_text(subject)
        (folder / "list").write_text("".join(sorted(f"{p.name}\n" for p in folder.glob("merge_*"))))

    check = f"item=$(git rev-parse HEAD^{{tree}}); {shell_note('checked', Path(PATH).resolve())}"
    team = await (await rt.session("lead")).create_team("web", merge="repo", check=check)
    async with trio.open_nursery() as nursery:
        for name in MEMBERS:
            nursery.start_soon(work, name)


def merges(seen):
    repo, subjects = (
        Repo("repo"),
        [f"{it}.{name}" for it in seen.items("merge") for name in MEMBERS],
    )
    if (repo.status, repo.sh("git rev-list --count HEAD")) != (["M  mine"], "1"):
        yield BROKEN, f"the person's checkout has changed: {repo.status}"
    if damage := repo.sh("git fsck --no-dangling 2>&1 || echo failed"):
        yield BROKEN, f"git fsck: {damage}"
    if not subjects:
        return
    added, moves = Counter(), repo.sh(f"git log --first-parent --format='%H %T' main..{BRANCH}")
    for commit, tree in map(str.split, moves.splitlines()):
        added.update(repo.sh(f"git diff --name-only {commit}^ {commit} -- 'merge_*'").split())
        if not seen.noted("checked", tree):
            yield FALSE, f"the branch was moved to {commit}, which no check has seen"
    made = grouped(seen.events("ticket.created"), lambda event: event["key"])
    for subject in subjects:
        yield from once(f"{subject} was merged", range(added[subject]))
        ends = [
            end for each in made[subject] for end in seen.events("ticket.completed", each["id"])
        ]
        yield from once(f"{subject} was completed", ends)
    if (listed := repo.sh(f"git show {BRANCH}:list").split()) != sorted(subjects):
        yield LOST, f"the merged list is {listed}"
    if len(seen.ledger.all("checked")) > len(seen.events("ticket.submitted")):
        yield TWICE, "there were more checks than submissions"


class Crew(Setup):
    loads: ClassVar = {"acp": acp, "merge": merge}
    checks = (outside_agents, merges)
    early = ("opening", "resuming", "resuming")
    spread_s = 1.5

    @contextmanager
    def surroundings(self):
        Path("agents").mkdir()
        Repo.make().sh("echo staged > mine; git add mine")
        yield

    def scars(self, seen):
        lives = grouped(seen.ledger.all("begun", load="acp"), lambda entry: entry.item)
        return {
            "outside agents followed by a later life": sum(len(e) > 1 for e in lives.values()),
            "merges recorded in a later life": seen.outlived(
                "ticket.submitted", seen.events("ticket.completed")
            ),
            "merges given back": len(seen.events("ticket.returned")),
        }


SETUP = Crew()
