import asyncio
import json
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
import trio

import callboard
import callboard.aio
import callboard.sync
from tests import feed
from tests.support import run_script


async def test_a_request_that_comes_again_is_done_once_even_after_other_saves(owner):
    # No handle sends a request twice; a client that reconnects does.
    ask = partial(feed.ask, owner)
    create = partial(ask, "task.create", task="Port", goal="Port it.", once="c")
    save = partial(
        ask, "task.save", task="port", round={"summary": "One.", "items": ["lexer"]}, once="s"
    )
    restore = partial(ask, "task.restore", task="port", version=2, once="r")
    file = Path((await create()).workspace, "file")
    file.write_text("two")
    await save()
    task = await owner.task("port")
    file.write_text("three")
    await task.save("Another.")
    assert (await save()).snapshot.number == 2
    assert (await create()).version == 3
    await restore()
    await restore()
    info = await task.info()
    assert (info.version, info.total, file.read_text()) == (4, 1, "two")
    file.write_text("five")
    await task.save("Later.")
    with pytest.raises(feed.RefusedError, match=r"^stale:"):
        await restore()
    assert file.read_text() == "five"


async def test_a_refused_save_changes_nothing(owner):
    task = await (await owner.session("a")).create_task("Port", "Port it.")
    folder = Path((await task.advance()).task.folder)
    before = {each: each.read_bytes() for each in folder.glob("*.md")}
    for wrong in ({"items": ["new", "[x] #7"]}, {"frozen": ["x is 1 because y"]}):
        with pytest.raises(callboard.CallboardError, match=r"#7|because"):
            await task.save("No.", **wrong)
    assert {each: each.read_bytes() for each in folder.glob("*.md")} == before
    assert (await task.info()).hold
    assert [each.number for each in await task.versions()] == [1]


async def test_a_failed_commit_of_the_journal_answers_every_caller(owner, store):
    task = await owner.create_task("Port", "Port it.")
    refusals = []

    async def save():
        try:
            await task.save("One of three.")
        except callboard.CallboardError as error:
            refusals.append(error)

    with closing(sqlite3.connect(store / "journal.db", isolation_level=None)) as db:
        db.execute(
            "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'full'); END"
        )
        with trio.fail_after(30):
            async with trio.open_nursery() as nursery:
                for _ in range(3):
                    nursery.start_soon(save)
        db.execute("DROP TRIGGER full")
    assert len(refusals) == 3
    last = (await task.save("Mended.")).task.version
    assert [each.number for each in await task.versions()] == list(range(last, 0, -1))


def test_a_crash_of_the_actor_answers_every_caller():
    body = """
        task = await rt.create_task("Port", "Port it.")
        def fail(event, args):
            on_the_loop = threading.current_thread() is threading.main_thread()
            if failing and on_the_loop and event == "open" and str(args[0]).endswith("meta.md"):
                raise RuntimeError("a bug")
        async def pause():
            with contextlib.suppress(callboard.CallboardError):
                await task.pause()
        failing = True
        sys.addaudithook(fail)
        with trio.fail_after(30):
            async with trio.open_nursery() as nursery:
                for _ in range(10):
                    nursery.start_soon(pause)
            failing = False
            print((await task.info()).status, (await task.resume()).status)
    """
    done = run_script(body, prelude="import contextlib, threading")
    assert done.stdout == "paused active\n", done.stderr


def test_edits_that_race_a_save_or_a_copy_are_kept():
    body = """
        task = await session.create_task("Port", "Port it.")
        info = (await task.advance()).task
        notes = Path(info.folder, "notes.md")
        def edit(event, args):
            if event == "open" and os.path.basename(str(args[0])) == watched and edits:
                with notes.open("a") as file:
                    file.write(f"\\n## {edits.pop()}\\n")
        watched, edits = "a.md", []
        Path(info.workspace, "a.md").write_text("# A")
        Path("spec").write_text("Spec")
        sys.addaudithook(edit)
        edits = ["while indexing"]
        await task.save("Saved.", errors=["an error"])
        watched, edits = "spec", ["while copying"]
        await task.add_references("spec")
        text = notes.read_text()
        watched, edits = ".draft", ["while committing"]
        await task.save("Again.", errors=["x"])
        print(json.dumps([text, (await task.briefing()).problems]))
    """
    done = run_script(body, prelude="import json; from pathlib import Path")
    assert done.stdout, done.stderr
    notes, problems = json.loads(done.stdout)
    for kept in ("while indexing", "while copying", "an error", "refs/spec"):
        assert notes.count(kept) == 1
    [aside] = Path("store/tasks/port").glob("*.edited-*")
    assert "while committing" in aside.read_text()
    assert aside.name in problems[0]


def test_a_save_goes_on_when_the_index_cannot_read_a_file():
    body = """
        task = await session.create_task("Port", "Port it.")
        Path((await task.info()).workspace, "a.md").write_text("# Heading")
        def refuse(event, args):  # The snapshot opens its paths as bytes, and is let through.
            if event == "open" and str(args[0]).endswith("/a.md"):
                raise PermissionError(13, "Permission denied")
        sys.addaudithook(refuse)
        print((await task.save("Saved.")).task.version, (await task.read("index")).text)
    """
    done = run_script(body, prelude="from pathlib import Path")
    assert done.stdout.startswith("2 "), done.stderr
    assert "a.md" in done.stdout
    assert "Heading" not in done.stdout


async def test_an_edit_from_an_old_revision_is_refused(owner):
    task = await owner.create_task("Port", "Port it.")
    read = await task.read("goal")
    await task.edit("goal", "First.\n", revision=read.revision)
    with pytest.raises(callboard.StaleError):
        await task.edit("goal", "Second.\n", revision=read.revision)
    assert (await task.read("goal")).text == "First.\n"


async def test_the_log_rotates_into_an_archive_and_loses_no_round(owner):
    task = await owner.create_task("Port", "Port it.")
    log = await task.read("log")
    rounds = [f"\n## 2020-01-01T00:{n:02}\n\nRound {n}. {'x' * 1500}\n" for n in range(40)]
    await task.edit("log", log.text + "".join(rounds), revision=log.revision)
    await task.save("The latest.")
    old, new = [(await task.read(each)).text for each in ("archive/log-before-v2", "log")]
    assert all((old + new).count(f"Round {n}. ") == 1 for n in range(40))
    assert "Round 0. " in old
    assert "The latest." in new


async def test_completing_again_keeps_the_first_lessons(owner):
    task = await owner.create_task("Port", "Port it.")
    first = Path((await task.complete(errors=["Forgot the BOM"])).lessons)
    assert "Forgot the BOM" in first.read_text()
    first.write_text("Mine.")
    await task.resume()
    assert Path((await task.complete()).lessons).name == "lessons-v3.md"
    assert first.read_text() == "Mine."


async def test_a_library_inside_the_workspace_is_neither_copied_nor_restored(owner):
    await owner.configure_tasks(library="library")
    task = await owner.create_task("Port", "Port it.", workspace=".")
    Path("file").write_text("new")
    assert [each.path for each in (await task.save("Saved.")).snapshot.changes] == ["file"]
    assert [each.path for each in (await task.restore(1)).changes] == ["file"]
    assert (await task.info()).version == 3


async def test_a_model_needs_approval_to_copy_from_outside_its_folder(owner, monkeypatch):
    Path("outside").mkdir()
    Path("outside/key").write_text("secret")
    Path("project").mkdir()
    monkeypatch.chdir("project")
    Path("link").symlink_to("../outside")
    session, asked = await owner.session("a"), []
    policy = callboard.Policy("workspace-write", ask=lambda each: asked.append(each.summary))
    create, save = {"name": "t", "goal": "g"}, {"name": "t", "summary": "s"}
    assert not (await session.call("task_create", create, policy=policy)).is_error
    for tool, arguments in (
        ("task_create", create | {"name": "u", "workspace": "link"}),
        ("task_create", create | {"name": "u", "references": ["../outside/key"]}),
        ("task_save", save | {"files": ["link/key"]}),
    ):
        assert (await session.call(tool, arguments, policy=policy)).is_error
        assert "/outside" in asked.pop()
    assert [(each.name, each.version) for each in await owner.tasks()] == [("t", 1)]


def test_sync_and_asyncio_programs_take_turns_at_one_task(store):
    with callboard.sync.open_runtime(store) as rt:
        task = rt.session("a").create_task("Port", "Port it.", items=["lexer"])
        task.advance()
        assert task.save("One.", next="Parser.").task.version == 2

    async def main():
        async with callboard.aio.open_runtime(store) as rt:
            session = await rt.session("b")
            task = await session.task("port")
            assert (await task.advance()).task.next == "Parser."
            await task.complete(items=["[x] #1"])
            assert (await session.wait(task)).ok

    asyncio.run(main())
