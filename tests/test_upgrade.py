"""A store of format 1, made by the last version that wrote it, is taken over while in use."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

import callboard
from callboard.copies import export
from callboard.models import call
from tests.acp.scripted import Scripted
from tests.agents.providers import Fail, Provider, Say
from tests.client.feed.peers import Site, daemon
from tests.fixtures.release import extract
from tests.fixtures.unpacking import unpack
from tests.support import GATE, cli, eventually, lines_of, script

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The environment in which Python imports that version."""
    folder = extract(tmp_path_factory.mktemp("release"), "runtime")
    return os.environ | {"PYTHONPATH": str(folder / "runtime")}


def format_of(store):
    with closing(sqlite3.connect(f"file:{store}/journal.db?mode=ro", uri=True)) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


async def test_a_killed_run_goes_on_with_its_keeper_its_command_and_its_keys(
    release, store, launch, monkeypatch
):
    command = f"echo before; echo ran >> log; {GATE}; echo after; exit 7"
    killed = script(f"""
        await (await session.run("echo once >> log", key="done")).wait()
        await session.run({command!r}, key="live")
        wait = await session.create_wait(callboard.signal("go"), key="open", detach=True)
        open("wait", "w").write(wait.id)
        while "ran" not in open("log").read():
            await trio.sleep(0.01)
        crash()
    """)
    assert launch(killed, env=release).wait(60) == -9
    monkeypatch.setenv("CALLBOARD_RESUME", "keep")  # We are not the script that was killed.
    before = list(export(store))
    assert format_of(store) == 1

    async with callboard.open_runtime(store) as runtime:
        assert format_of(store) == 2
        session = await runtime.session("test")
        done = await session.run("echo once >> log", key="done")
        live = await session.run(command, key="live")
        wait = await session.create_wait(callboard.signal("go"), key="open", detach=True)
        assert (done.id, live.id, (await live.info()).status) == ("job-1", "job-2", "running")
        assert wait.id == Path("wait").read_text()
        new = await session.run("echo new")
        Path("go").touch()
        assert (await live.wait()).exit_code == 7
        assert await live.output() == "before\nafter\n"
        assert (await new.wait()).ok
    assert lines_of("log") == ["once", "ran"]
    assert list(export(store))[: len(before)] == before


def test_a_command_of_format_1_is_compared_and_a_function_needs_an_answer(release, monkeypatch):
    argv = script("""
        for start in (lambda: session.run("true", key="c"), lambda: session.spawn(abs, 1, key="f")):
            print((await (await start()).wait()).reused)
        sys.exit(1)
    """)
    program = f"import runpy, sys; sys.path.insert(0, sys.argv.pop()); runpy.run_path({argv[1]!r})"

    def run(code):
        return subprocess.run([argv[0], "-c", program, code], capture_output=True, text=True)

    assert run(release["PYTHONPATH"]).stdout == "False\nFalse\n"
    today = str(Path(callboard.__file__).parents[1])
    with monkeypatch.context() as changed:
        changed.setenv("TARGET", "prod")
        assert "changed: the variable TARGET." in run(today).stderr
    resumed = run(today)
    assert (resumed.stdout, "that run did not record" in resumed.stderr) == ("True\n", True)


def test_a_daemon_of_the_release_is_looked_past_and_must_be_shut_down_for_work(release, launch):
    earlier = [sys.executable, "-m", "callboard"]
    old = launch([*earlier, "serve"], env=release)
    old.stdout.readline()
    assert launch([*earlier, "run", "--detach", f"echo old; {GATE}"], env=release).wait(60) == 0
    eventually(lambda: cli("logs", "job-1").stdout == "old\n")
    assert "job-1  running" in cli("ps").stdout
    refused = cli("run", "touch ran")
    assert refused.returncode == 2 and "Run `callboard shutdown`" in refused.stderr
    assert "an earlier Callboard" in cli("doctor").stdout
    assert (format_of(".callboard"), Path("ran").exists()) == (1, False)

    assert cli("shutdown").returncode == old.wait(30) == 0
    Path("go").touch()
    assert cli("wait", "job-1").returncode == 0
    assert format_of(".callboard") == 2


def test_what_the_release_has_answered_holds_for_the_next_owner(release, store, launch):
    def ask():
        with Site.of(store).peer() as peer:
            peer.call("session.open", session="test")
            jobs = [peer.run(f"echo {n} >> log", once=f"the-token-{n}") for n in (1, 2)]
            peer.call("job.get", jobs=jobs, settled=True)
            return jobs, peer.call("store.search", text="echo", limit=1)["before"]

    old = launch([sys.executable, "-m", "callboard", "serve", f"--store={store}"], env=release)
    old.stdout.readline()
    first = ask()
    old.kill()
    old.wait(30)
    with daemon(store):
        assert ask() == first == (["job-1", "job-2"], [2, *[None] * 5])
        with Site.of(store).peer() as peer:
            assert "already used" in peer.refusal("job.list", once="the-token-1")["message"]
    assert sorted(lines_of("log")) == ["1", "2"]


def test_looking_at_format_1_changes_nothing(tmp_path):
    store = unpack(FORMAT_1, tmp_path)
    journal = (store / "journal.db").read_bytes()
    for words in (["ps"], ["logs", "job-1"], ["export"], ["backup", "copy"]):
        done = cli(*words, f"--store={store}")
        assert done.returncode == 0, done.stderr
    assert (store / "journal.db").read_bytes() == journal
    assert list(export("copy"))[:300] == list(export(store))[:300]


@pytest.mark.parametrize("at", ["INSERT INTO receipts", "CREATE INDEX streams_twin", "COMMIT"])
async def test_a_migration_that_is_killed_leaves_format_1_whole(tmp_path, launch, at):
    store = unpack(FORMAT_1, tmp_path)
    before = list(export(store))
    prelude = f"""
        import sqlite3
        def connect(*args, real=sqlite3.connect, **options):
            connection = real(*args, **options)
            connection.execute("PRAGMA cache_size = 1")  # So that pages reach the disk early.
            connection.set_trace_callback(lambda sql: sql.startswith({at!r}) and crash())
            return connection
        sqlite3.connect = connect
    """
    assert launch(script("pass", prelude=prelude, store=store)).wait(60) == -9
    assert (store / "journal.db-wal").stat().st_size
    assert (format_of(store), list(export(store))) == (1, before)
    async with callboard.open_runtime(store, serve=False):
        assert (format_of(store), list(export(store))) == (2, before)


async def test_damage_to_format_1_is_not_migrated(tmp_path):
    store = unpack(FORMAT_1, tmp_path)
    with closing(sqlite3.connect(store / "journal.db")) as database:
        sql = "SELECT rootpage FROM sqlite_master WHERE name = 'keyed_streams'"
        [page] = database.execute(sql).fetchone()
    data = bytearray((store / "journal.db").read_bytes())
    data[page * 4096 - 3] ^= 1
    (store / "journal.db").write_bytes(data)
    with pytest.raises(callboard.StoreError, match="is damaged"):
        async with callboard.open_runtime(store):
            pass
    assert format_of(store) == 1


def test_keys_and_results_that_hold_callboards_own_values_outlive_their_modules(release, store):
    program = [sys.executable, Path(__file__).parent / "fixtures/own_values.py", store]
    before = subprocess.check_output([*program, "break"], env=release, text=True, timeout=60)
    keeping = os.environ | {"CALLBOARD_RESUME": "keep"}
    assert subprocess.check_output(program, env=keeping, text=True, timeout=60) == before
    assert "job-2 Usage" in before


@pytest.mark.parametrize(("shape", "kind"), [("openai", "OpenAI"), ("anthropic", "Anthropic")])
async def test_an_agent_resumes_with_its_reasoning(release, store, launch, shape, kind):
    lines = [Say("Looking.", [call("todo_list")], "Hm."), Fail(404), "Done."]
    with Provider(lines) as provider:
        broken_off = script(f"""
            from callboard.models import {kind}Model
            model = {kind}Model("mock", base_url={provider.url(shape)!r}, api_key="none")
            await session.ask(callboard.Agent(model), "Go.")
        """)
        assert launch(broken_off, env=release, stderr=subprocess.DEVNULL).wait(90) == 1
        assert format_of(store) == 1
        async with callboard.open_runtime(store) as runtime:
            session = await runtime.session("test")
            assert await session.ask(callboard.Agent(provider.model(shape))) == "Done."
    _, before, after = provider.requests
    assert after.items == before.items
    assert [item.text for item in after.items if item.kind == "thinking"] == ["Hm."]


async def test_an_outside_agent_is_not_prompted_twice_through_a_keeper_of_the_release(
    release, store, launch, tmp_path, monkeypatch
):
    holding = script(f"await session.run({GATE!r}, detach=True)\ncrash()")
    assert launch(holding, env=release).wait(60) == -9
    outside = Scripted(tmp_path, [{"touch": "half"}, {"until": "go"}], ["Back."])
    agent = f"callboard.Agent({outside.name!r})"
    asking = script(f"print(await session.ask({agent}, 'Port it.'))")
    monkeypatch.setenv("CALLBOARD_RESUME", "keep")
    try:
        first = launch(asking)
        eventually(Path("half").exists)
        first.kill()
        first.wait()
        assert launch(asking).communicate(timeout=30)[0].strip() == "Back."
    finally:
        Path("go").touch()
    assert "Your process was restarted" in outside.prompts[1]
