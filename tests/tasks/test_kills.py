"""A real process dies before each of its writes in turn.

One script forks them all, as starting so many would take too long.
"""

import json
import sys
from pathlib import Path

import pytest

from tests import warm

PROGRAM = """
import gc, itertools, json, os, sqlite3, sys, trio, callboard
from pathlib import Path

def die_at(step):
    steps = itertools.count(1)
    def count(event, args):
        if event in ("os.rename", "os.remove", "os.mkdir", "sqlite3.connect"):
            path = str(args[0])
            if not (event == "os.remove" and path.endswith(".draft")):
                if not (event == "os.mkdir" and os.path.exists(path)) and next(steps) == step:
                    os.kill(os.getpid(), 9)
    sys.addaudithook(count)

async def doomed(step):
    async with callboard.open_runtime("store") as rt:
        session = await rt.session("a")
        if sys.argv[1] == "create":
            await rt.tasks()
            die_at(step)
            await session.create_task("Port", "Port it.", items=["lexer"])
        else:
            task = await session.create_task("Port", "Port it.", items=["lexer"])
            Path((await task.advance()).task.workspace, "NEW").write_text("x")
            die_at(step)
            await task.save("NEW", next="NEW", frozen=["NEW"], errors=["NEW"], decisions=["NEW"])
        os._exit(0)

async def look():
    async with callboard.open_runtime("store") as rt:
        seen = {"found": len(await rt.tasks())}
        task = await (rt.task("port") if seen["found"] else rt.create_task("Port", "Again."))
        info, names = await task.info(), "handoff frozen state log notes index".split()
        seen |= {"version": info.version, "held": bool(info.hold), "items": info.total}
        seen["read"] = ["NEW" in (await task.read(name)).text for name in names]
        seen["versions"] = len(await task.versions())
        with trio.fail_after(30):
            while Path(info.folder, ".pending").exists():  # Opening the store is enough.
                await trio.sleep(0.005)
        await task.unlock()
        seen["disk"] = ["NEW" in Path(info.folder, f"{n}.md").read_text() for n in names]
        seen["problems"] = (await task.briefing()).problems
        seen["workspaces"] = len(os.listdir("callboard-workspaces"))
        seen["next"] = (await task.save("After.")).task.version
    db = sqlite3.connect(Path("store", callboard.kernel.store.JOURNAL))
    events = [json.loads(body) for [body] in db.execute("SELECT body FROM events")]
    seen["journal"] = [e["version"] for e in events if e["type"] in ("task.opened", "task.saved")]
    db.close()
    print(json.dumps(seen), flush=True)

async def load_everything():
    async with callboard.open_runtime(None) as rt:  # In memory it starts no thread.
        await (await (await rt.session("a")).create_task("Port", "Port it.")).advance()

trio.run(load_everything)
gc.freeze()
top = Path.cwd()
for last in itertools.count(1):
    (top / str(last)).mkdir()
    os.chdir(top / str(last))
    if not (child := os.fork()):
        trio.run(doomed, last)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -9), last
    if not status:
        break
for step in range(1, last + 1):
    os.chdir(top / str(step))
    trio.run(look)
"""

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Forks without exec.")


def after_each_kill(operation):
    Path("kills.py").write_text(PROGRAM)
    done = warm.run([sys.executable, Path("kills.py").resolve(), operation])
    assert done.returncode == 0, done.stderr
    ends = list(map(json.loads, done.stdout.splitlines()))
    assert len(ends) > 10
    return ends


def test_a_killed_save_leaves_all_or_nothing_and_the_journal_catches_up():
    ends = after_each_kill("save")
    for end in ends:
        version = end["version"]
        assert end["read"] == end["disk"] == [version == 2] * 6
        assert (end["held"], end["versions"], end["problems"]) == (version == 1, version, [])
        assert end["journal"] == list(range(1, version + 2))
    versions = [end["version"] for end in ends[:-1]]
    assert versions == sorted(versions)
    assert set(versions) == {1, 2}


def test_a_killed_creation_leaves_a_whole_task_or_none_and_no_stray_workspace():
    ends = after_each_kill("create")
    for end in ends:
        assert (end["version"], end["items"], end["workspaces"]) == (1, end["found"], 1)
        assert end["journal"] == [1, 2]
    assert {end["found"] for end in ends} == {0, 1}
