import json
import os
import subprocess
import sys
from functools import partial
from itertools import count
from pathlib import Path

import pytest
import trio

from tests import feed
from tests.mcp.setting_up import install
from tests.mcp.talking import talking
from tests.support import cli, is_alive, lines_of, soon

SAID = json.dumps({"session_id": "one", "source": "startup"})
_NUMBERS = count()


class Host:
    def __init__(self, launch, id):
        program = Path(__file__).with_name("host.py")
        self.id, self.process = id, launch([sys.executable, program], stdin=subprocess.PIPE)

    async def enter(self, owner, *, holding=True):
        """What its server does at the first tool call."""
        run = holding and await feed.ask(owner, "run.open", program="mcp", pid=os.getpid())
        entered = await feed.ask(
            owner,
            "guest.enter",
            run=run or None,
            client="claude-code",
            project=str(Path.cwd()),
            host_session=self.id,
            host_pid=self.process.pid,
        )
        return await owner.session(entered.session)

    def begin(self, *words, **said):
        Path(f"{(name := f'hook{next(_NUMBERS)}')}.in").write_text(
            json.dumps({"session_id": self.id} | said)
        )
        print(json.dumps([name, *words]), file=self.process.stdin, flush=True)
        return name

    async def run(self, *words, **said):
        return await ended(self.begin(*words, **said))

    async def start(self, source, *flags):
        code, out, err = await self.run("session-start", *flags, source=source)
        assert (code, err) == (0, "")
        return out and json.loads(out)["hookSpecificOutput"]["additionalContext"]

    async def status(self, tokens, *flags):
        usage = {"input_tokens": 10, "cache_read_input_tokens": tokens - 10, "output_tokens": 7}
        context = {"context_window_size": 200_000, "current_usage": usage}
        code, out, err = await self.run("status-line", *flags, context_window=context)
        assert (code, err) == (0, "")
        return out

    async def sleeper(self):
        """Of two Stop hooks one gives way, which shows that the other is asleep."""
        both = [self.begin("stop"), self.begin("stop")]
        first = await soon(lambda: next((n for n in both if lines_of(f"{n}.code")), None))
        assert await ended(first) == (0, "", "")
        both.remove(first)
        assert not lines_of(f"{both[0]}.code")
        return both[0]


async def ended(name):
    [code] = await soon(lambda: lines_of(f"{name}.code"))
    return int(code), Path(f"{name}.1").read_text(), Path(f"{name}.2").read_text()


async def call(session, tool, **arguments):
    reply = await session.call(tool, arguments)
    assert not reply.is_error, reply.text
    return reply


async def wait_at_gate(session, gate):
    started = await call(
        session, "job_start", commands=[f"until [ -e {gate} -o -e go ]; do sleep 0.02; done"]
    )
    await call(session, "wait_create", ids=started.data["jobs"])


@pytest.fixture
def store(tmp_path):
    return tmp_path / ".callboard"


@pytest.fixture(autouse=True)
def _outside_any_host(monkeypatch):
    for name in [name for name in os.environ if name.startswith("CLAUDE")]:
        monkeypatch.delenv(name)


@pytest.fixture
def host(launch):
    return Host(launch, "one")


async def test_the_installed_command_finds_its_servers_lineage_after_a_clear(owner, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, os.path.abspath("home"))
    install("claude")
    settings = json.loads(Path(".claude/settings.local.json").read_text())
    command = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
    said = json.dumps({"session_id": "new", "source": "clear"}).encode()
    async with talking(name="claude-code", env={"CLAUDE_CODE_SESSION_ID": "old"}, cold=True) as it:
        await it.call("pin", text="Never push to main.")
        # With more to do after it, the shell stays between the hook and its host.
        done = await trio.run_process(f"{command}; :", shell=True, stdin=said, capture_stdout=True)
    assert b"Never push to main." in done.stdout
    [link] = (await (await owner.session("claude-code")).chain()).links
    assert link.reason == "the host's context was cleared"


async def test_each_host_gets_only_its_own_card_and_wake_ups(owner, host, launch):
    other, idle = Host(launch, "two"), Host(launch, "three")
    first, second = await host.enter(owner, holding=False), await other.enter(owner)
    await call(first, "pin", text="Apples.")
    await call(second, "pin", text="Pears.")
    await wait_at_gate(second, "open")
    Path("open").touch()
    host.id, other.id = "cleared", "one"
    assert "Pears." not in (text := await host.start("clear")) and "Apples." in text
    assert await idle.start("startup") == ""
    assert len(await feed.ask(owner, "guest.list")) == 2
    assert await host.run("stop") == (0, "", "")
    assert (await other.run("stop"))[0] == 2
    assert "Pears." in await idle.start("resume", "--session", second.name)


async def test_a_resumed_host_is_given_what_its_server_then_takes_up(owner, host, launch):
    await call(await host.enter(owner, holding=False), "pin", text="Apples.")
    host.process.kill()
    await soon(lambda: not is_alive(host.process.pid))
    again = Host(launch, "one")
    assert "Apples." in await again.start("resume")
    session = await again.enter(owner)
    assert (session.name, (await session.chain()).links) == ("claude-code", [])


async def test_a_full_card_is_cut_to_the_hosts_bound_with_its_pins_whole(owner, host):
    session, pins = await host.enter(owner), [f"{n} {'p' * 494}" for n in range(8)]
    for pin in pins:
        await call(session, "pin", text=pin)
    await call(session, "todo_create", todos=[{"title": f"{n} {'t' * 60}"} for n in range(40)])
    for _ in range(10):
        await (await session.run("true", label="🦓" * 80)).result()
    live = [(await session.spawn(trio.sleep_forever, label="🦓" * 80)).id for _ in range(20)]
    for n in range(5):
        await call(session, "wait_create", ids=live[n:])
    text = await host.start("compact")
    assert all(pin in text for pin in pins)
    assert 9000 < len(text.encode("utf-16-le")) // 2 <= 10_000
    assert "The rest is left out" in text


async def test_news_wakes_the_host_once_and_still_comes_with_the_next_reply(owner, host):
    session = await host.enter(owner)
    await wait_at_gate(session, "open")
    sleeper = await host.sleeper()
    Path("open").touch()
    code, _, err = await ended(sleeper)
    assert code == 2 and "wait-1 has ended" in err
    assert await host.run("stop") == (0, "", "")
    assert "wait-1 is ready" in await session.next_wake()


@pytest.mark.usefixtures("launch")  # It opens the gate afterwards.
async def test_a_host_without_a_terminal_is_never_held(owner):
    await wait_at_gate(await owner.session("batch"), "open")
    env = dict(os.environ, CLAUDE_CODE_ENTRYPOINT="sdk-cli")
    stop = partial(cli, "hook", "stop", "--session", "batch", input=SAID, env=env)
    done = await trio.to_thread.run_sync(stop)
    assert (done.returncode, done.stderr) == (0, "")


async def test_a_team_member_sleeps_until_mail_comes_or_its_host_ends(owner, host):
    session = await host.enter(owner)
    await call(session, "team", action="create", name="crew")
    sleeper = await host.sleeper()
    done = await trio.to_thread.run_sync(cli, "message", "Hello.", "--session", session.name)
    assert done.returncode == 0, done.stderr
    code, _, err = await ended(sleeper)
    assert code == 2 and "a message has come" in err
    [pid] = lines_of(f"{await host.sleeper()}.pid")
    host.process.kill()
    await soon(lambda: not is_alive(pid))


async def test_the_status_line_feeds_health_and_advice_and_keeps_the_users_own(owner, host):
    session = await host.enter(owner)
    wrap = ["--wrap", r"grep -c context_window; printf '\033[1m$x'"]
    for _ in range(2):
        assert await host.status(50_000, *wrap) == "1\n\033[1m$x"
    health = (await call(session, "context_health")).data
    assert (health["tokens"], health["fill"]) == (50_000, 0.25)
    assert len((await session.chain()).fills) == 1
    await session.configure_handoff(policy="replace", asking="auto")
    for tokens in (170_000, 171_000):
        assert await host.status(tokens, *wrap) == "1\n\033[1m$x | Callboard advises /clear\n"
    assert [line.what for line in (await session.chain()).log] == ["notified"]
    assert await host.run("stop") == (0, "", "")
    assert "A handoff is advised: the context is 85% full" in await session.next_wake()
    await host.start("compact")
    assert (await call(session, "context_health")).data["compactions"] == 1
    await host.start("clear")
    assert await host.status(9000) == ""


@pytest.mark.parametrize(
    ("words", "given", "complaint"),
    [
        (["stop"], "{", "callboard hook: "),
        (["stop"], "[]", "session_id"),
        pytest.param(["stop"], SAID.ljust((16 << 20) + 1), "limit of 16 MiB", id="too long"),
        (["stop", "--bogus"], SAID, "--bogus"),
        (["stop", "--store"], SAID, "--store"),
        ([], SAID, "Name the event"),
        (["session-start"], SAID, ""),
    ],
)
def test_a_hook_that_can_do_nothing_exits_0_and_makes_nothing(words, given, complaint):
    done = cli("hook", *words, input=given)
    assert (done.returncode, done.stdout, os.listdir()) == (0, "", [])
    assert complaint in done.stderr and bool(complaint) == bool(done.stderr)


def test_a_fault_of_ours_does_not_take_the_users_status_line():
    done = cli("hook", "status-line", "--wrap", "cat; exit 2", "--bogus", input="mine\n")
    assert (done.returncode, done.stdout) == (0, "mine\n")


async def test_a_clear_before_the_first_call_does_not_part_a_hook_from_its_server(owner, host):
    await call(await host.enter(owner, holding=False), "pin", text="Apples.")
    host.id = "cleared"
    assert "Apples." in await host.start("clear")
    host.id = "one"  # The server's environment keeps the id that it was started with.
    assert [each.host_session for each in await feed.ask(owner, "guest.list")] == ["cleared"]
    assert (await host.enter(owner)).name == "claude-code"


@pytest.mark.parametrize("mode", ["cli", "sdk-cli"])
async def test_a_background_wait_is_offered_only_where_no_hook_will_wake(owner, mode, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, os.path.abspath("home"))
    install("claude")
    env = {"CLAUDE_CODE_ENTRYPOINT": mode}
    settings = json.loads((path := Path(".mcp.json")).read_text())
    (args := settings["mcpServers"]["callboard"]["args"]).append("--hold=0")
    path.write_text(json.dumps(settings))
    async with talking(*args[4:], name="claude-code", env=env) as talk:
        own = await talk.call("wait_create", ids=["signal:never"])
        subagents = await talk.call("wait_create", ids=["signal:never"], session="child")
    assert ("end your turn" in own, "background" in own) == (mode == "cli", mode != "cli")
    assert "background" in subagents


async def test_a_secret_that_only_the_host_has_is_not_put_back(owner, store, launch, monkeypatch):
    token = f"ghp_{os.urandom(18).hex()}"
    with monkeypatch.context() as changed:
        changed.setenv("GITHUB_TOKEN", token)
        host = Host(launch, "one")
    await (await owner.session("shared")).pin(f"Use {token}")
    assert "Use [redacted]" in await host.start("resume", f"--store={store}", "--session=shared")
