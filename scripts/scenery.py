"""Fills a store with every kind of thing that the page shows, for `screenshots.py`."""

import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import trio

import callboard
from callboard.models import Message, ScriptedModel, Usage, call
from callboard.sync import Runtime
from tests.acp.scripted import Scripted, shell
from tests.learning.learner import git, make_learner
from tests.support import eventually
from tests.teams.repos import new_repository

QUEUE = "# Dashboard\n\n## Next up\n\n1. Fractions (review)\n2. Signs (drill)\n"


@contextmanager
def everything(runtime: Runtime) -> Iterator[list[str]]:
    """Gives the address of each view. Agents are at work until the block ends."""
    with ThreadPoolExecutor() as pool:
        try:
            yield [
                "overview",
                *release(runtime),
                *_workflow(runtime),
                *_agents(runtime, pool),
                *_team(runtime),
                *_task(runtime),
                *_plan(runtime),
                *("mail-1", "approval-1", "transcript:session-4"),
                *("run-1", "jobs:failed", "search:parser", "actors", "settings", "job-9999"),
            ]
        finally:
            for name in ("lead", "outside"):
                runtime.session(name).cancel()


def release(runtime: Runtime) -> list[str]:
    async def checksum(number):
        await trio.sleep(1.5 if number == 7 else random.Random(number).uniform(0.05, 0.2))
        if number == 13:
            raise ValueError("bad magic number in wheel 13")
        return number

    session = runtime.session("release")
    build = session.run(
        r"printf 'cc -c parser.c\n\033[31mparser.c:7: error\033[0m\n'; exit 2",
        label="make -j4",
        retries=1,
    )
    checksums = session.map(checksum, range(60), limit=8, label="checksums")
    session.wait(checksums, build)
    runtime.pool("shards", 3)
    shards = session.child("tests").run_all(
        [f"sleep {900 + n}" for n in range(5)], pool="shards", label="test shards"
    )
    session.run("sleep 900", label="preview server")
    wait = session.create_wait(shards, "signal:approved")
    failed = next(job.id for job in session.jobs() if job.label == "checksums[13]")
    return [build.id, failed, checksums.id, wait.id, "session:release", "pool-1"]


@callboard.workflow
def checkout(flow, item):
    flow.step(str.upper, item, name="reserve the stock")
    flow.step(time.sleep, 0.2, name="charge the customer's card")
    return flow.receive("approved")


def _workflow(runtime: Runtime) -> list[str]:
    session = runtime.session("shop")
    job = session.start(checkout, "a lamp", key="order-17")
    session.set_goal("Ship every order that was paid for before noon")
    session.schedule(prompt="Look for orders that are stuck", every=3600)
    return [job.id, "goal-1", "schedule-1", "session:shop"]


async def _leave_to_the_page(approval):
    await trio.sleep_forever()


def _agents(runtime: Runtime, pool: ThreadPoolExecutor) -> list[str]:
    todos = [{"title": "Port the parser", "status": "active"}, {"title": "Update the manual"}]
    turns = {
        "lead": [
            ["I will have a subagent read the grammar.", call("todo_create", todos=todos)],
            call("subagent_start", prompt="Read the grammar.", name="grammar-reader"),
            call("job_start", commands=["rm -r build && make parser"]),
        ],
        "lead/grammar-reader": [
            call("job_start", commands=["sleep 900"]),
            call("wait_create", ids=["signal:go"]),
        ],
    }
    model = ScriptedModel(lambda prompt: turns[prompt.session].pop(0))
    policy = callboard.Policy(allow=["sleep *"], ask=_leave_to_the_page)
    lead = runtime.session("lead")
    lead.configure_handoff(window=200_000)
    lead.pin("The public API must not change")
    for tokens in (30_000, 90_000, 150_000):
        lead.record(Message("assistant", "Read on."), usage=Usage(tokens, 400))
    lead.handoff(effort="low", plan_first=False)
    agent = callboard.Agent(model, tools=["jobs", "todos", "agents"], policy=policy)
    pool.submit(lead.ask, agent, "Port the parser to the new grammar.")

    diff = {
        "type": "diff",
        "path": "parser.py",
        "oldText": "a = 1\nb = 2\n",
        "newText": "a = 1\nb = 3\n",
    }
    plan = [{"content": "Mend the parser", "status": "in_progress", "priority": "high"}]
    steps = [
        "I will mend the parser, and then publish.",
        {"update": {"sessionUpdate": "plan", "entries": plan}},
        {"tool": "Edit parser.py", "kind": "edit", "content": [diff]},
        {"used": 42_000, "size": 200_000, "cost": 0.31},
        shell("git push origin main", ask=True),
    ]
    outside = runtime.session("outside")
    pool.submit(
        outside.ask, callboard.Agent(Scripted(Path.cwd(), steps).name, policy=policy), "Mend it."
    )
    for session in (lead, outside):
        eventually(session.approvals)
    return ["agent:lead", "chain:lead", "chain:lead/grammar-reader", "agent:outside"]


def _team(runtime: Runtime) -> list[str]:
    lead = runtime.session("maintainer")
    team = lead.create_team("porting", merge=new_repository(Path.cwd()), check="test -e shared")
    writer, _ = (lead.child(name).join("porting") for name in ("parser-writer", "reviewer"))
    first = team.add("Write down the grammar")
    second = team.add("Port the parser", "Keep its error messages.", blocked_by=first, check="true")
    team.add("Publish the release notes", blocked_by=second)
    Path((claimed := writer.claim(first)).folder, "grammar").write_text("rule\n")
    writer.complete(claimed, "It has 40 rules.")
    writer.claim(second)
    writer.send("The parser needs one token of lookahead.", to="reviewer")
    return ["team-1", first.id, second.id]


def _task(runtime: Runtime) -> list[str]:
    items = ["Write down the grammar", "Port the parser", "Update the manual"]
    task = runtime.session("porter").create_task("Port the parser", "All tests pass.", items=items)
    Path(task.info().workspace, "grammar.txt").write_text("rule\n")
    task.save(
        "Wrote down the grammar, with its forty rules.",
        next="Port the expressions first.",
        items=["[x] #1"],
        frozen=["The error messages stay as they are"],
    )
    task.advance()
    return ["tasks", "task:port-the-parser"]


def _plan(runtime: Runtime) -> list[str]:
    root = make_learner("learner", "manual")
    (root / "dashboard.md").write_text(QUEUE)
    git(root, "commit", "-qam", "Queue two topics")
    gap = {
        "kind": "gap",
        "subject": "math",
        "id": "signs",
        "title": "Signs",
        "body": "Drops a minus.",
    }
    runtime.session("tutor").learning(root).apply([gap], base=git(root, "rev-parse", "HEAD"))
    return ["plan-1"]
