"""Damaged settings of MCP servers, and damaged calls of tools, are read or refused."""

from pathlib import Path

import pytest

import callboard
from callboard.agents.tools.servers.config import servers_in
from tests import mutating
from tests.mutating import Trials, rewrite

TOKEN = "tok3n-that-no-error-may-quote"
LOCAL = {"command": "x", "args": ["-p", 80, "${UNSET:-a}"], "env": {"A_TOKEN": TOKEN}, "cwd": "."}
REMOTE = {"type": "http", "url": "http://localhost:80/mcp", "headers": {"Key": f"Bearer {TOKEN}"}}
SERVERS = {"a": LOCAL | {"includeTools": ["t"]}, "b": REMOTE | {"tool_timeout_sec": 5}}
CALLS = {
    "file_read": {"path": "a.txt", "cursor": 0},
    "file_search": {"grep": "a+(b|c)", "path": ".", "glob": "!**/*.{py,md}"},
}


def test_damaged_servers_are_refused_or_fit_to_start():
    """None is started, and no address is called."""
    for rng in (trials := Trials(150)):
        text = mutating.encoded(rng, {"mcpServers": SERVERS})
        rewrite(Path("mcp.json"), mutating.data(rng, f"// Ours.\n{text}".encode()))
        for given in (text, "mcp.json", mutating.value(rng, SERVERS)):
            with trials.of(given, text):
                for server in servers_in(given).values():
                    assert bool(server.command) != bool(server.url)
                    words = [server.command or "", server.cwd, *server.args, *server.env.values()]
                    assert "\0" not in "".join([*words, *server.env])
                    assert "=" not in "".join(server.env)
                    sent = [server.url or "", *server.headers, *server.headers.values()]
                    assert "".join(sent).isprintable()


def test_a_header_is_trimmed_or_refused_without_being_quoted():
    [server] = servers_in({"b": REMOTE | {"headers": {"Key": f"{TOKEN}\r\n"}}}).values()
    assert server.headers == {"Key": TOKEN}
    with pytest.raises(callboard.InvalidInputError, match=r"headers\.Key.*line break") as refusal:
        servers_in({"b": REMOTE | {"headers": {"Key": f"{TOKEN}\nmore"}}})
    assert TOKEN not in str(refusal.value)


@pytest.mark.slow
async def test_a_damaged_call_is_answered(owner):
    Path("a.txt").write_text("ab\n")
    session, replies = await owner.session("test"), []
    for rng in (trials := Trials(200, refusal=())):
        name = rng.choice(list(CALLS))
        with trials.of(name, given := mutating.encoded(rng, CALLS[name])):
            replies.append(await session.call(name, given))
            assert "Traceback" not in replies[-1].text
    assert {reply.is_error for reply in replies} == {True, False}
