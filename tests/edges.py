"""Each stated limit, with a call that reaches it. As a program, it tries the rows it is given."""

import json
import resource
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from functools import reduce
from pathlib import Path
from typing import NamedTuple

import trio
from pydantic import BaseModel

import callboard
from callboard.writeback import Kind, Records

KIB, MIB = 1 << 10, 1 << 20


class Edge(NamedTuple):
    page: str
    words: str
    """Of the line in that page that gives the figure."""
    figure: int
    reach: Callable
    """Takes a `Place` and a size."""
    past: int | None = None
    """The size to refuse, if not one more. 1 where the calls add up."""
    heavy: bool = False
    fails_a_job: bool = False


class Place:
    """A fresh store. Jobs stay queued in the pool `shut`, so that only a call adds an event."""

    def __init__(self, rt, session, folder):
        self.rt, self.s, self.folder, self.made = rt, session, folder, 0

    def run(self, command="true", **options):
        return self.s.run(command, pool="shut", **options)

    def name(self):
        self.made += 1
        return f"n{self.made}"

    def events(self):
        with closing(sqlite3.connect(self.folder / "store" / "journal.db")) as database:
            return database.execute("SELECT max(seq) FROM events").fetchone()

    async def task(self, method, *arguments, **options):
        if not await self.rt.tasks():
            await self.rt.create_task("t", "A goal.", workspace=self.folder / "work")
        return await getattr(await self.s.task("t"), method)(*arguments, **options)

    async def team(self, method, *arguments, **options):
        return await getattr(await self.s.create_team("t"), method)(*arguments, **options)

    async def tool(self, name, **arguments):
        if (reply := await self.s.call(name, arguments)).is_error:
            raise callboard.CallboardError(reply.text)


def each(call):
    async def reach(place, size):
        sizes = iter(range(size))

        async def work():
            for _ in sizes:
                await call(place)

        if size == 1:
            await work()  # Outside a nursery, a refusal is not wrapped in a group.
            return
        async with trio.open_nursery() as nursery:
            for _ in range(100):  # Together, so that they share commits.
                nursery.start_soon(work)

    return reach


def batches(most, call):
    async def reach(place, size):
        for done in range(0, size, most):
            await call(place, min(most, size - done))

    return reach


def nest(wrap, depth, inner):
    return reduce(lambda value, _: wrap(value), range(depth), inner)


def jobs(p, n):
    return p.s.map(abs, range(n), pool="shut")


def tickets(p, n):
    return p.team("add_all", [{"subject": "a"}] * n)


def todos(p, n):
    return p.tool("todo_create", todos=[{"title": p.name()} for _ in range(n)])


async def members(p, n):
    if n > 1:
        p.group = await jobs(p, n)
        p.extra = await p.run()
    else:
        await p.group.add(p.extra)


async def dependencies(p, n):
    p.needed = getattr(p, "needed", None) or await tickets(p, n + 1)
    await p.team("add", "a", blocked_by=p.needed[:n])


async def seat(p, n):
    await p.s.create_team("t")
    p.others = getattr(p, "others", None) or [await p.rt.session(p.name()) for _ in range(n + 1)]
    for _ in range(n):
        await p.others.pop().join("t")


async def page(p, n):
    p.job = getattr(p, "job", None) or await p.run()
    await p.job.read(limit=n)


async def document(p, n):
    revision = (await p.task("read", "state")).revision
    await p.task("edit", "state", '"' * n, revision=revision)
    await p.task("advance")


async def workspace(p, n):
    for _ in range(n):
        (p.folder / "work" / p.name()).touch()
    await p.task("save", "Saved.")


async def command_file(p, n):
    (path := p.folder / "commands").write_text("x" * n + "\n")
    argv = [sys.executable, "-m", "callboard", "run", "-f", path, "--detach", "--pool=shut"]
    done = await trio.run_process(
        [*argv, f"--store={p.folder / 'store'}"],
        capture_stdout=True,
        capture_stderr=True,
        check=False,
    )
    if done.returncode:
        raise callboard.CallboardError(done.stderr.decode())


def file_to_read(p, n):
    Path("file").write_text(("x" * 999 + "\n") * (n // 1000) + "x" * (n % 1000))
    return p.tool("file_read", path="file")


class Note(BaseModel):
    id: str


async def plan(p, count, size):
    if not (root := p.folder / "work").joinpath(".git").exists():
        (root / "writeback.yml").write_text("mode: safe-auto\n")
        setup = "git init -q && git config user.name Me && git config user.email me@example.com"
        setup += " && git config commit.gpgSign false && git add . && git commit -qnm Begin"
        await trio.run_process(setup, shell=True, cwd=root)
    kind = Kind(Note, "notes/{id}.md", lambda _: "x" * (size - 1))
    base = (await p.s.standing(notes := Records("notes", [kind], root=root))).revision
    receipt = await p.s.apply(notes, [Note(id=p.name()) for _ in range(count)], base=base)
    if receipt.status != "committed":
        raise callboard.CallboardError(str(receipt))


async def result(p, n):
    await (await p.s.spawn(str.zfill, "", n - 2)).result()


async def nested_result(p, n):
    await (await p.s.spawn(lambda: nest(lambda value: (value,), n, 0))).result()


EDGES = {
    "jobs in a call": Edge("limits", "Jobs in one `map`", 250_000, jobs, heavy=True),
    "live jobs": Edge("limits", "Live jobs", 1_000_000, batches(250_000, jobs), 1, True),
    "members": Edge("limits", "Members of a group", 250_000, members, 1, True),
    "leaves": Edge(
        "limits",
        "Leaves of a wait",
        250_000,
        lambda p, n: p.s.create_wait([f"signal:{each}" for each in range(n)]),
        heavy=True,
    ),
    "nested waits": Edge(
        "limits",
        "Nesting of waits",
        32,
        lambda p, n: p.s.create_wait(
            nest(lambda c: callboard.any_of(c, "signal:b"), n - 1, "signal:a"), "signal:c"
        ),
    ),
    "nested sessions": Edge(
        "limits", "Nesting of sessions", 32, lambda p, n: p.rt.session("/".join("a" * n))
    ),
    "nested arguments": Edge(
        "limits",
        "keyed function's arguments",
        50,
        lambda p, n: p.s.spawn(len, nest(lambda v: (v,), n, 0), key="k", pool="shut"),
    ),
    "signals": Edge(
        "limits", "Signals of one name", 10_000, each(lambda p: p.s.signal("a")), 1, True
    ),
    "payload": Edge(
        "limits", "A signal's payload", MIB, lambda p, n: p.s.signal("a", "x" * (n - 2))
    ),
    "command": Edge("limits", "| A command |", MIB, lambda p, n: p.run("x" * n)),
    "command in a file": Edge("limits", "| A command |", MIB, command_file),
    "argv": Edge("limits", "| A command |", MIB, lambda p, n: p.run(["x" * (n - 9), *[""] * 9])),
    "cwd": Edge("limits", "command's `cwd`", 4096, lambda p, n: p.run(cwd="/".ljust(n, "x"))),
    "env": Edge("limits", "command's `env`", 4 * MIB, lambda p, n: p.run(env={"A": "x" * (n - 1)})),
    "name": Edge("limits", "A name, key", 1000, lambda p, n: p.rt.session("x" * n)),
    "key": Edge("limits", "A name, key", 1000, lambda p, n: p.run(key="x" * n)),
    "label": Edge("limits", "A name, key", 1000, lambda p, n: p.run(label="x" * n)),
    "leaf": Edge(
        "limits", "A name, key", 1000, lambda p, n: p.s.create_wait("signal:".ljust(n, "x"))
    ),
    "retries": Edge("limits", "`retries`", 1000, lambda p, n: p.run(retries=n)),
    "limit": Edge(
        "limits", "| `limit`", 10**6, lambda p, n: p.s.run_all(["true"], limit=n, pool="shut")
    ),
    "pool": Edge("limits", "A pool's size", 10**6, lambda p, n: p.rt.pool("a", n)),
    "time-out": Edge("limits", "A time-out", 10**9, lambda p, n: p.run(timeout=n)),
    "back-off": Edge("limits", "A time-out", 10**9, lambda p, n: p.run(backoff=n)),
    "timer": Edge("limits", "A time-out", 10**9, lambda p, n: p.s.create_wait(f"timer:{n}")),
    "least output": Edge(
        "limits", "| `max_output`", KIB, lambda p, n: p.run(max_output=n), KIB - 1
    ),
    "most output": Edge("limits", "| `max_output`", 1 << 40, lambda p, n: p.run(max_output=n)),
    "page": Edge("limits", "`job.read`", 17 * MIB, page),
    "last groups": Edge("limits", "`session.groups`", 10_000, lambda p, n: p.s.groups(last=n)),
    "last waits": Edge("limits", "`session.waits`", 10_000, lambda p, n: p.s.waits(last=n)),
    "result": Edge("limits", "| A result, or", 16 * MIB, result, fails_a_job=True),
    "nested result": Edge("limits", "Nesting of a result", 100, nested_result, fails_a_job=True),
    "message": Edge("agents", "| A message", MIB, lambda p, n: p.s.send("x" * n)),
    "unread": Edge("agents", "Unread messages", 1000, each(lambda p: p.s.send("a")), 1),
    "objective": Edge("goals", "An objective", 2000, lambda p, n: p.s.set_goal("x" * n)),
    "rounds": Edge("goals", "An objective", 10_000, lambda p, n: p.s.set_goal("x", max_rounds=n)),
    "schedules": Edge(
        "schedules",
        "Active and paused",
        10_000,
        each(lambda p: p.s.schedule(prompt="a", after=1e6)),
        1,
        True,
    ),
    "prompt": Edge(
        "schedules", "| Prompt", 16_384, lambda p, n: p.s.schedule(prompt="x" * n, after=1e6)
    ),
    "interval": Edge(
        "schedules",
        "Shortest interval",
        1,
        lambda p, n: p.s.schedule(prompt="a", after=1e6, every=n),
        0.99,
    ),
    "team": Edge("limits", "Members besides", 64, seat, 1),
    "team's limit": Edge(
        "limits", "Members besides", 1000, lambda p, n: p.s.create_team(p.name(), limit=n)
    ),
    "team's name": Edge("limits", "member's name", 64, lambda p, n: p.s.create_team("x" * n)),
    "tickets": Edge("limits", "Tickets in a team", 100_000, batches(10_000, tickets), 1, True),
    "tickets in a call": Edge("limits", "in one `add_all`", 10_000, tickets, heavy=True),
    "dependencies": Edge("limits", "ticket's dependencies", 1000, dependencies),
    "scopes": Edge(
        "limits", "ticket's scopes", 100, lambda p, n: p.team("add", "a", scopes=map(str, range(n)))
    ),
    "subject": Edge("limits", "ticket's subject", 200, lambda p, n: p.team("add", "x" * n)),
    "description": Edge(
        "limits", "ticket's description", 16_384, lambda p, n: p.team("add", "a", "x" * n)
    ),
    "todos in a call": Edge("todos", "Todos in a call", 100, todos),
    "todos": Edge("todos", "Todos in a call", 500, batches(100, todos), 1),
    "pins": Edge("todos", "| Pins", 4000, lambda p, n: p.s.pin("x" * max(1, n - 3)), 1),
    "ids for a tool": Edge(
        "tools",
        "Commands or ids",
        1000,
        lambda p, n: p.tool("job_start", commands=["true"] * n, pool="shut"),
    ),
    "file to read": Edge("tools", "A file to read", 8 * MIB, file_to_read),
    "text to write": Edge(
        "tools",
        "Text to write",
        MIB,
        lambda p, n: p.tool("file_write", path="written", content="x" * n),
    ),
    "files in a plan": Edge("limits", "| A plan |", 100, lambda p, n: plan(p, n, 2)),
    "file in a plan": Edge("limits", "A file in a plan", MIB, lambda p, n: plan(p, 1, n)),
    "document": Edge("limits", "A task's document", 8 * MIB, document, heavy=True),
    "task's name": Edge(
        "limits", "A task's name", 200, lambda p, n: p.rt.create_task("x" * n, "A goal.")
    ),
    "task's goal": Edge(
        "limits", "A task's goal", 64_000, lambda p, n: p.rt.create_task(p.name(), "x" * n)
    ),
    "summary": Edge("limits", "| A summary", 8000, lambda p, n: p.task("save", "x" * n)),
    "item": Edge("limits", "| An item", 2000, lambda p, n: p.task("save", "a", items=["x" * n])),
    "items": Edge(
        "limits", "| Each list", 1000, lambda p, n: p.task("save", "a", errors=["x"] * n)
    ),
    "references": Edge(
        "limits",
        "| References",
        100,
        lambda p, n: p.rt.create_task(p.name(), "A goal.", references=[p.folder / "work"] * n),
    ),
    "workspace": Edge("limits", "Files and folders", 100_000, workspace, 1, True),
}


async def attempt(edge, folder):
    (folder / "work").mkdir(parents=True)
    async with callboard.open_runtime(folder / "store") as rt:
        await rt.pool("shut", 0)
        await rt.configure_tasks(library=folder / "tasks", workspaces=folder / "workspaces")
        place = Place(rt, await rt.session("test"), folder)
        try:
            await edge.reach(place, edge.figure)
        except callboard.CallboardError as error:
            return {"fault": f"refused at the edge: {error}"}
        before = place.events()
        try:
            await edge.reach(place, edge.past or edge.figure + 1)
        except callboard.CallboardError as error:
            return {"refusal": str(error), "saved": place.events() != before}
        return {"fault": "not refused"}


if __name__ == "__main__":
    memory, seconds, *names = sys.argv[1:]
    resource.setrlimit(resource.RLIMIT_AS, (int(memory), int(memory)))
    resource.setrlimit(resource.RLIMIT_CPU, (int(seconds), int(seconds)))
    for name in names:
        print(json.dumps(trio.run(attempt, EDGES[name], Path(name).resolve())), flush=True)
