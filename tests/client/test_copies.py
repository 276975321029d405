"""`callboard export` and `callboard backup`."""

import fcntl
import json
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import trio
from pydantic import BaseModel

import callboard
from callboard.copies import backup, export
from callboard.writeback import Kind, Records
from tests.support import GATE, cli, is_alive, lines_of, run_script, soon


@contextmanager
def guarded(task_folder):
    """Holds the lock that a task's writer does."""
    with open(task_folder / ".guard", "a") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        yield


async def echo(value):
    return value


async def back_up(store, target="copy"):
    return await trio.to_thread.run_sync(backup, store, target)


def events_of(store, after=0):
    return [json.loads(line) for line in export(store, after=after)]


async def test_export_gives_what_the_feed_does_and_cuts_nothing(owner, store):
    session = await owner.session()
    await (await session.spawn(echo, "small")).result()
    feed = owner.events(0)
    first = events_of(store)
    assert first == [await anext(feed) for _ in first]

    large = "\x1b\x9b\u2028\né" * 8000
    await (await session.spawn(echo, large)).result()
    done = cli("export", "--store", store, "--after", str(len(first)))
    assert done.stdout.replace("\n", "").isprintable()
    later = [json.loads(line) for line in done.stdout.splitlines()]
    assert first + later == events_of(store)
    assert json.loads(later[-1]["result"]) == large


async def test_an_export_is_of_one_moment_and_says_if_it_would_skip_events(owner, store):
    session = await owner.session()
    await (await session.map(echo, ["x" * 150_000] * 3)).results()
    whole, lines = list(export(store)), export(store)
    begun = next(lines)
    await (await session.spawn(echo, 1)).result()
    await owner.prune(everything=True)
    assert [begun, *lines] == whole

    assert events_of(store)[-1]["type"] == "store.pruned"
    with pytest.raises(callboard.ReloadError, match="pruned"):
        events_of(store, after=1)
    with pytest.raises(callboard.InvalidInputError, match="no event 999"):
        events_of(store, after=999)


async def test_the_commands_write_only_new_private_files(owner, store):
    await owner.session()
    assert cli("export", "all.jsonl", "--store", store).returncode == 0
    assert Path("all.jsonl").read_text() == "".join(export(store))
    assert Path("all.jsonl").stat().st_mode & 0o777 == 0o600
    refused = cli("export", "all.jsonl", "--store", store)
    assert (refused.returncode, "new file" in refused.stderr) == (2, True)

    Path("copy").mkdir()
    made = json.loads(cli("backup", "copy", "--store", store, "--json").stdout)
    assert made == {"path": str(Path("copy").resolve()), "seq": events_of(store)[-1]["seq"]}
    for target, cause in [("copy", "empty"), ("all.jsonl", "empty"), (store / "in", "inside")]:
        with pytest.raises(callboard.InvalidInputError, match=cause):
            await back_up(store, target)


async def test_a_backup_under_load_has_all_that_was_acknowledged(owner, store):
    session, acknowledged, copies = await owner.session(), {}, {}

    async def load(name):
        while True:
            job = await session.run(f"echo {name}-{len(acknowledged)}", env={"WHO": name})
            await job.wait()
            acknowledged[job.id] = await job.output()
            await session.map(echo, range(5))

    async with trio.open_nursery() as nursery:
        for name in "ab":
            nursery.start_soon(load, name)
        await soon(lambda: len(acknowledged) > 3)
        for target in ("one", "two"):
            copies[target] = (dict(acknowledged), await back_up(store, target))
        nursery.cancel_scope.cancel()

    for target, (outputs, seq) in copies.items():
        assert events_of(target)[:seq] == events_of(store)[:seq]
        async with callboard.open_runtime(target, serve=False) as copy:
            jobs = {job.id: job for job in await copy.jobs()}
            assert {job.status for job in jobs.values()} <= {"succeeded", "lost", "cancelled"}
            assert {id: await (await copy.job(id)).output() for id in outputs} == outputs
        # Output from after the snapshot would be taken for that of the copy's next jobs.
        assert {path.name.split(".")[0] for path in Path(target).glob("job-output/j*")} <= {*jobs}


class Note(BaseModel):
    id: str


async def test_a_backup_runs_nothing_twice_and_leaves_the_originals_processes(owner, store):
    Path("notes").mkdir()
    setup = "git init -q && git config user.name A && git config user.email a@example.com"
    await trio.run_process(
        f"{setup} && git -c commit.gpgSign=false commit -qnm Begin --allow-empty",
        shell=True, cwd="notes", stdout=subprocess.DEVNULL,
    )  # fmt: skip
    notes = Records("notes", [Kind(Note, "{id}.md", lambda note: note.id)], root="notes")
    session = await owner.session()
    plan = await session.apply(notes, [Note(id="a")], base=(await session.standing(notes)).revision)
    await owner.pool("one", 1)
    running = await session.run(f"echo $$ >> pid; echo so far; {GATE}", retries=3, pool="one")
    queued = await session.run("echo $WORD >> ran", pool="one", env={"WORD": "kept"})
    function = await session.spawn(trio.sleep_forever)
    schedule = await session.schedule(command="echo scheduled >> ran", every=3600)
    await session.wait(running.printed("so far"))

    await back_up(store)
    last = events_of("copy")[-1]["seq"]
    async with callboard.open_runtime("copy") as copy:
        assert events_of("copy", last) == []
        assert {job.id: job.status for job in await copy.jobs()} == {
            running.id: "lost", queued.id: "cancelled", function.id: "lost",
        }  # fmt: skip
        assert await (await copy.job(running.id)).output() == "so far\n"
        assert (await (await copy.schedule(schedule.id)).info()).status == "paused"
        twin = await copy.session()
        assert await twin.approvals() == []
        assert "backup" in (await twin.receipt(plan.plan)).reason
        await (again := await copy.job(queued.id)).retry()
        await again.wait()
        await twin.cancel()

    assert lines_of("ran") == ["kept"]
    assert [is_alive(pid) for pid in lines_of("pid")] == [True]
    Path("go").touch()
    assert (await session.wait(running, queued)).ok
    assert [each.id for each in await session.approvals()] == [plan.approval]
    await schedule.delete()


async def test_a_backup_has_the_exit_code_of_a_command_that_ended_with_no_owner(store):
    run_script(f"await session.run('{GATE}; echo bye; exit 3'); crash()")
    Path("go").touch()
    await soon(lambda: any('"ended"' in log.read_text() for log in store.glob("keeper/*.log")))
    await back_up(store)
    ended = next(event for event in events_of("copy") if event["type"] == "job.ended")
    assert (ended["exit_code"], ended["output_bytes"]) == (3, 4)


async def test_a_backup_has_whole_tasks_and_briefs_and_nothing_of_the_owners(owner, store):
    session = await owner.session()
    task = await session.create_task("port", "Port it.")
    await task.advance()
    await task.save("First round.")
    await task.advance()
    await session.handoff()
    await soon(lambda: list(store.glob("briefs/*.md")))
    (store / "worker").mkdir()
    (store / "worker" / "name").write_text("one-of-a-kind")

    async with trio.open_nursery() as nursery:
        with guarded(store / "tasks" / "port"):
            nursery.start_soon(back_up, store)
            await soon(lambda: list(Path().glob(".partial-*/store/tasks")))
            (store / "tasks" / "port" / "goal.md").write_text("Written under the guard.\n")

    found = [Path("copy"), *Path("copy").rglob("*")]
    assert not [path for path in found if path.stat().st_mode & 0o077]
    assert {path.name for path in Path("copy").iterdir()} == {
        ".gitignore", "journal.db", "briefs", "tasks",
    }  # fmt: skip
    assert [*map(Path.read_text, Path("copy").glob("briefs/*.md"))] == [
        *map(Path.read_text, store.glob("briefs/*.md"))
    ]
    async with callboard.open_runtime("copy", serve=False) as copy:
        twin = await (await copy.session("other")).task("port")
        await twin.advance()
        assert "under the guard" in (await twin.read("goal")).text
        assert await twin.versions() == await task.versions()
    assert (await task.info()).hold.session == "default"


async def test_a_backup_starts_again_if_the_store_is_pruned_meanwhile(owner, store):
    session = await owner.session()
    await session.create_task("port", "Port it.")
    await (await session.spawn(echo, 1)).wait()
    async with trio.open_nursery() as nursery:
        with guarded(store / "tasks" / "port"):
            nursery.start_soon(back_up, store)
            await soon(lambda: list(Path().glob(".partial-*/store/tasks")))
            await owner.prune(everything=True)
    assert "store.pruned" in [event["type"] for event in events_of("copy")]


async def test_a_backup_that_fails_leaves_nothing(store, tmp_path):
    async with callboard.open_runtime(store, serve=False) as rt:
        await rt.session()
    with closing(sqlite3.connect(store / "journal.db")) as journal:
        query = "SELECT rootpage * page_size - page_size FROM sqlite_master, pragma_page_size"
        (offset,) = journal.execute(f"{query} WHERE name = 'events_by_stream'").fetchone()
    with open(store / "journal.db", "r+b") as file:  # noqa: ASYNC230
        file.seek(offset)
        file.write(b"\xff" * 100)
    with pytest.raises(callboard.StoreError, match=r"damaged|malformed"):
        await back_up(store)
    assert list(tmp_path.iterdir()) == [store]
