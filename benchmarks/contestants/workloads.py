"""One piece of everyday work for each feature, of any size, which checks its own outcome.

Each is given an `interfaces.Way`, and returns the names that its command and its view need.
"""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import callboard
from benchmarks.contestants.writeback import Note
from callboard.models import ScriptedModel, call
from callboard.writeback import Kind, Records
from tests.acp.scripted import Scripted

SCALES = (0.1, 1, 10)
PROSE = "Vérifier que le déploiement tient la charge, puis écrire le résultat: 日本語 ✓. "


def inspect_row(n: int) -> dict:
    if n % 20 == 7:
        raise ValueError(f"Row {n} has no price.")
    return {"row": n, "tags": ["new", f"batch-{n % 9}"], "score": n / 7, "text": PROSE * (n % 16)}


async def check(n: int) -> dict:
    return inspect_row(n)


def first(kind: str, text: str) -> str:
    return re.search(rf"{kind}-\d+", text)[0]


async def functions(way, n):
    function = inspect_row if way.threaded else check
    with way.timed():
        group = await way.session.map(function, range(n), key="rows", limit=64)
        results = await group.results(return_exceptions=True)
    assert [k for k, row in enumerate(results) if not isinstance(row, dict)] == [*range(7, n, 20)]
    return {"group": group.id}


async def started_soon(way, n):
    with way.timed():
        async with way.session.group("rows") as group:
            for row in range(0, 2 * n, 2):
                group.start_soon(inspect_row if way.threaded else check, row)
    assert group.outcome.ok and len(group.outcome.leaves) == n
    return {"group": group.id}


async def round_trips(way, n):
    function = inspect_row if way.threaded else check
    with way.timed():
        for row in range(0, 2 * n, 2):
            job = await way.session.spawn(function, row, key=f"row {row}", timeout=60)
            assert (await job.result())["row"] == row
    return {"job": job.id}


async def commands(way, n):
    lines = [f"seq {k % 200}; echo 'shard {k}' >&2; exit {int(k % 10 == 1)}" for k in range(n)]
    with way.timed():
        group = first("group", await way.call("job_start", commands=lines, key="shards", limit=8))
        assert "failed" in await way.finish(group)
    return {"group": group}


async def output(way, n):
    line = "\033[32mok\033[0m compiled src/modulé_%.0f.c"
    await (job := await way.session.run(f"seq -f '{line}' {n}")).result()
    with way.timed():
        assert f"_{n}.c" in await way.call("job_output", job_id=job.id, grep=rf"_{n}\.c")
    return {"job": job.id}


async def some_jobs(way, n) -> list[str]:
    await (group := await way.session.map(inspect_row, range(n))).wait()
    return [job.id for job in await group.jobs()]


async def groups(way, n):
    ids = await some_jobs(way, n)
    with way.timed():
        made = await way.call("job_group", action="create", label="picked", job_ids=ids[:1])
        for id in ids[1:]:
            await way.call("job_group", action="add", group_id=first("group", made), job_ids=[id])
    return {"group": first("group", made)}


async def waits(way, n):
    ids = await some_jobs(way, n)
    with way.timed():
        for id in ids:
            said = await way.finish(id, "timer:0")
            assert id in said
    return {"wait": first("wait", said), "job": id}


async def pools(way, n):
    await way.runtime.pool("licences", 3)
    with way.timed():
        started = await way.call("job_start", commands=["true"] * n, pool="licences")
        assert f"{n} succeeded" in await way.finish(first("group", started))


async def todos(way, n):
    with way.timed():
        for k in range(n):
            made = await way.call("todo_create", todos=[{"title": f"{k}: {PROSE}"}])
            await way.call("todo_update", id=first("todo", made), status="done", evidence=PROSE)


async def turns(way, n):
    def fetch(row: int) -> dict:
        """Fetch a row."""
        return inspect_row(row)

    model = ScriptedModel([*(call("fetch", row=row) for row in range(n)), "Done."])
    with way.timed():
        agent = callboard.Agent(model, tools=["jobs", fetch])
        assert await way.session.ask(agent, PROSE) == "Done."


async def subagents(way, n):
    agent = callboard.Agent(ScriptedModel([PROSE]), tools=[])
    with way.timed():
        group = await way.session.ask_each(agent, [f"Row {k}" for k in range(n)], limit=8)
        assert await group.results() == [PROSE] * n
    return {"group": group.id}


async def outside_turns(way, n):
    turn = {"when": "", "always": True, "steps": [{"mcp": "job_list"}, PROSE]}
    agent = callboard.Agent(Scripted(Path.cwd(), turn).name)
    session = await way.session.child("outside")
    with way.timed():
        for k in range(n):
            assert await session.ask(agent, f"Row {k}") == PROSE


@callboard.workflow
async def audit(flow, rows: list[int]) -> list[int]:
    return [(await flow.step(inspect_row, row))["row"] for row in rows]


@callboard.workflow
def blocking_audit(flow, rows: list[int]) -> list[int]:
    return [flow.step(inspect_row, row)["row"] for row in rows]


async def workflows(way, n):
    work, rows = blocking_audit if way.threaded else audit, [2, 4, 6]
    with way.timed():
        jobs = [await way.session.start(work, rows, key=f"audit {k}") for k in range(n)]
        assert [await job.result() for job in jobs] == [rows] * n
    return {"job": jobs[-1].id}


async def steps(way, n):
    rows = list(range(0, 2 * n, 2))
    with way.timed():
        job = await way.session.start(blocking_audit if way.threaded else audit, rows)
        assert await job.result() == rows
    return {"job": job.id}


async def handoffs(way, n):
    with way.timed():
        for _ in range(n):
            assert await (await way.session.handoff()).brief()


async def mail(way, n):
    child = await way.session.child("reader")
    with way.timed():
        for k in range(n):
            await way.call("message_send", to=child.name, text=PROSE * 3, key=f"letter {k}")
            if k % 10 == 9:
                assert len(await child.inbox()) == 10


async def tickets(way, n):
    team = await way.session.create_team(way.session.name)
    with way.timed():
        ids = []
        for k in range(n):
            new = {"subject": f"Port {k}", "description": PROSE, "blocked_by": ids[-1:] * (k % 2)}
            ids.append(first("ticket", await way.call("ticket", action="create", **new)))
        for id in ids:
            assert id in await way.call("ticket", action="claim")
            await way.call("ticket", action="complete", ticket_id=id, result=PROSE)
    return {"team": (await team.info()).id}


async def schedules(way, n):
    with way.timed():
        for k in range(n):
            when = {"cron": f"{k % 60} 3 29 2 *", "zone": "Europe/Paris"}
            made = await way.call("schedule", action="create", prompt=PROSE, key=f"s{k}", **when)
    return {"schedule": first("schedule", made)}


async def tasks(way, n):
    (folder := Path(f"work-{way.session.name}").absolute()).mkdir()
    name = way.session.name
    await way.call("task_create", name=name, goal=PROSE, workspace=str(folder))
    with way.timed():
        for k in range(n):
            await way.call("task_advance", name=name)
            (folder / f"{k}.md").write_text(PROSE * 20)
            await way.call("task_save", name=name, summary=PROSE, items=[f"Check {k}"])
    return {"task": name}


def repository(name: str) -> Path:
    (tree := Path(name)).mkdir()
    (tree / "writeback.yml").write_text("mode: safe-auto\n")
    start = "git init -qb main && git add -A && git commit -qm start"
    subprocess.run(start, shell=True, cwd=tree, check=True)
    return tree


async def write_back(way, n):
    tree = repository(f"notes-{way.session.name}")
    notes = Records("notes", [Kind(Note, "notes/{id}.md", lambda note: note.text)], root=tree)
    with way.timed():
        for k in range(n):
            base = (await way.session.standing(notes)).revision
            receipt = await way.session.apply(notes, [Note(id=f"n{k}", text=PROSE)], base=base)
            assert len(receipt.changed) == 1


async def search(way, n):
    await some_jobs(way, n)


async def pruning(way, n):
    session = await way.runtime.session(f"spent-{way.session.name}")
    await (await session.map(inspect_row, range(n))).wait()
    with way.timed():
        await way.runtime.prune(session=session.name, everything=True)
    assert not await session.jobs()


@dataclass(frozen=True)
class Feature:
    work: Callable
    usual: int
    item: str
    by_tools: bool = False
    command: str = ""
    view: str = ""

    def size(self, scale: float) -> int:
        return round(self.usual * scale)


WORKFLOWS = (audit, blocking_audit)
FEATURES = {
    "Functions": Feature(functions, 1000, "job", False, "ps", "page.group id={group}"),
    "`start_soon`": Feature(started_soon, 1000, "job", False, "ps", "page.group id={group}"),
    "Round trips": Feature(round_trips, 30, "job", False, "wait {job}", "page.job id={job}"),
    "Commands": Feature(commands, 30, "job", True, "run true", "page.rows group={group}"),
    "Output": Feature(output, 9000, "line", True, "logs {job}", "page.output job={job} attempt=1"),
    "Groups": Feature(groups, 30, "change", True, "wait {group} --any", "page.explorer"),
    "Waits": Feature(waits, 20, "wait", True, "", "page.wait id={wait}"),
    "Pools": Feature(pools, 20, "job", True, "pool", "page.overview"),
    "Todos": Feature(todos, 10, "todo", True, "todos", "page.agent session={session}"),
    "Turns": Feature(turns, 20, "turn", False, "", "page.transcript session={session}"),
    "Subagents": Feature(subagents, 10, "subagent", False, "wait {group}", "page.group id={group}"),
    "Outside agents": Feature(outside_turns, 10, "turn"),
    "Workflows": Feature(workflows, 50, "workflow", False, "workflow list", "page.job id={job}"),
    "Steps": Feature(steps, 200, "step", False, "workflow show {job}", "workflow.steps job={job}"),
    "Handoff": Feature(handoffs, 10, "move", False, "handoff", "page.chain session={session}"),
    "Mail": Feature(mail, 20, "letter", True, "message hello"),
    "Tickets": Feature(tickets, 10, "ticket", True, "ticket list", "page.team id={team}"),
    "Schedules": Feature(schedules, 10, "rule", True, "schedule list", "page.ahead id={schedule}"),
    "Tasks": Feature(tasks, 6, "round", True, "task advance {task}", "task.get task={task}"),
    "Write-back": Feature(write_back, 6, "plan"),
    "Search": Feature(search, 500, "job", False, "search price", "store.search text=price"),
    "Pruning": Feature(pruning, 500, "job", False, "prune --all"),
}  # fmt: skip
