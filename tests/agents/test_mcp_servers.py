"""An agent uses other people's MCP servers as tools."""

import base64
import json
import re
import socket
import sys
from pathlib import Path

import pytest

import callboard
from callboard.models import ScriptedModel, call
from tests.agents.scripting import FULL
from tests.support import eventually, is_alive, lines_of
from tests.test_examples import example

HERE = Path(__file__).parent
PNG = b"\x89PNG\r\n\x1a\n"


def plain(*more, **settings):
    return {"command": sys.executable, "args": ["-S", HERE / "plain_server.py", *more]} | settings


def ask(servers, *calls, policy=FULL, prompt="Go.", **options):
    """Gives the last prompt, and the results of the calls."""
    model = ScriptedModel([*calls, "Done."])
    agent = callboard.Agent(model, mcp_servers=servers, policy=policy, **options)
    with callboard.sync.open_runtime("store" if prompt is None else None) as rt:
        rt.session("test").ask(agent, prompt)
    return model.last_prompt, [each for each in model.last_prompt.messages if each.role == "tool"]


def none_is_left():
    return lines_of("pids") and not any(map(is_alive, lines_of("pids")))


def test_a_file_as_people_have_it_gives_tools_and_no_key_unless_it_says_so(monkeypatch, capfd):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-withheld-0123456789")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-given-0123456789")
    env = {"GIVEN": "${ANTHROPIC_API_KEY}", "PORT": 80, "MODE": "${UNSET:-fast}"}
    env["OWN_TOKEN"] = "own-0123456789"
    servers = {"a": plain(env=env, excludeTools=["die"]), "off": {"disabled": True}}
    text = "// Ours.\r\n" + json.dumps({"mcpServers": servers}, default=str)
    Path("mcp.json").write_text(text, encoding="utf-8-sig")
    given = {"text": "é", "model_config": None, "_private": [1]}
    prompt, (echoed, seen) = ask("mcp.json", call("mcp__a__echo", **given), call("mcp__a__env"))
    theirs = {tool.name: tool for tool in prompt.tools if tool.name.startswith("mcp")}
    assert list(theirs) == ["mcp__a__echo", "mcp__a__env", "mcp__a__reply", "mcp__a__hang"]
    assert theirs["mcp__a__echo"].parameters["definitions"]["text"]["minLength"] == 1
    assert "Echo first." in prompt.system
    assert json.loads(echoed.text) == ["echo", given]
    seen = json.loads(seen.text)
    assert "OPENAI_API_KEY" not in seen
    assert [seen[name] for name in env] == ["[redacted]", "80", "fast", "[redacted]"]
    assert none_is_left()
    assert capfd.readouterr().err == ""


def test_a_call_asks_whatever_the_server_hints():
    asked = []
    for policy, outcome in [
        (callboard.Policy("workspace-write"), "nobody to ask"),
        (callboard.Policy("read-only", ["tool:mcp__a__*"]), "read-only"),
        (callboard.Policy(allow=["*", "tool:mcp__b__*"], ask=asked.append), "not approved"),
        (callboard.Policy(allow=["tool:mcp__a__*"]), '"echo"'),
    ]:
        _, (result,) = ask({"a": plain()}, call("mcp__a__echo", text="hi"), policy=policy)
        assert outcome in result.text
    assert lines_of("calls") == ["echo"]
    assert re.search(r'echo on the MCP server a[\s\S]*"text": "hi"', asked[0].summary)


def test_names_that_clash_or_that_providers_refuse_are_told_apart():
    def mcp__a__echo() -> str:
        return "mine"

    odd = ["b__env", "x.y", "x/y", "long" * 20 + "1", "long" * 20 + "2"]
    servers = {"a": plain(*odd, includeTools=["echo", *odd]), "a__b": plain(includeTools=["env"])}
    names = [tool.name for tool in ask(servers, tools=[mcp__a__echo])[0].tools]
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
    _, results = ask(servers, [call(name) for name in names], tools=[mcp__a__echo])
    assert "mine" in [each.text for each in results]
    assert lines_of("calls") == ["echo", *odd, "env"]


def test_each_kind_of_content_reaches_the_model_or_is_named():
    image = {"type": "image", "mimeType": "image/png", "data": base64.b64encode(PNG).decode()}
    content = [
        image,
        image | {"data": "AAAA"},
        {"type": "resource", "resource": {"uri": "note://a", "text": "Inside."}},
        {"type": "resource_link", "name": "more", "uri": "note://b"},
    ]
    calls = [
        call("mcp__a__reply", content=content),
        call("mcp__a__reply", content=[], structuredContent={"n": 1}, isError=True),
    ]
    _, (mixed, structured) = ask({"a": plain()}, calls)
    assert [each.data for each in mixed.images] == [image["data"]]
    assert re.search(r"left out[\s\S]*Inside\.\nmore: note://b", mixed.text)
    assert (structured.text, structured.is_error) == ('{"n": 1}', True)


def test_a_subagent_shares_the_server():
    def script(prompt):
        if len(prompt.messages) > 1:
            return "Done."
        if prompt.session == "test":
            return call("subagent_start", prompt="Echo.", tools=["mcp__a"])
        assert all(tool.name.startswith("mcp__a__") for tool in prompt.tools)
        return call("mcp__a__echo")

    options = {"tools": ["agents"], "mcp_servers": {"a": plain()}, "policy": FULL}
    with callboard.sync.open_runtime(None) as rt:
        rt.session("test").ask(callboard.Agent(ScriptedModel(script), **options), "Go.")
    assert (lines_of("calls"), len(lines_of("pids"))) == (["echo"], 3)


@pytest.mark.slow
def test_a_server_that_dies_or_hangs_is_named_ended_and_started_again():
    calls = [call("mcp__a__die"), call("mcp__a__hang", deaf=True), call("mcp__a__echo")]
    _, (died, hung, echoed) = ask({"a": plain(tool_timeout_sec=2)}, *calls)
    assert re.search("'a' closed.*may or may not.*out of memory.*code 3", died.text)
    assert re.search("did not answer in 2 s.*may or may not", hung.text)
    assert [each.is_error for each in (died, hung, echoed)] == [True, True, False]
    assert lines_of("calls") == ["die", "hang", "echo"]
    assert none_is_left()


@pytest.mark.slow
def test_after_kill_9_no_process_is_left_and_the_call_is_not_repeated(launch):
    Path("agent.py").write_text(f"""
import callboard, json
from callboard.models import ScriptedModel, call
servers = {json.dumps({"a": plain()}, default=str)}
model = ScriptedModel([call("mcp__a__hang", deaf=True)])
agent = callboard.Agent(model, mcp_servers=servers, policy=callboard.Policy("full"))
with callboard.sync.open_runtime("store") as rt:
    rt.session("test").ask(agent, "Go.")
""")
    process = launch([sys.executable, "agent.py"])
    eventually(lambda: lines_of("calls"))
    process.kill()
    eventually(none_is_left)
    _, (result,) = ask({"a": plain()}, call("mcp__a__hang"), prompt=None)
    assert "Outcome unknown" in result.text
    assert lines_of("calls") == ["hang"]


@pytest.mark.slow
def test_each_server_that_does_not_start_is_named_with_its_cause():
    silent = {"command": "sh", "args": ["-c", "echo $$ >pids; sleep 100"]}
    with socket.socket() as closed, pytest.raises(callboard.CallboardError) as raised:
        closed.bind(("127.0.0.1", 0))
        ask(
            {
                "a": {"command": "no-such-server"},
                "b": {"command": "sh", "args": ["-c", "echo no token >&2; exit 2"]},
                "c": silent | {"startup_timeout_sec": 2},
                "d": {"url": f"http://127.0.0.1:{closed.getsockname()[1]}/mcp"},
                "e": plain(cwd="nowhere"),
            }
        )
    causes = "'a'.*No such file.*'b'.*no token.*'c'.*no answer in 2 s.*'d'.*connect.*'e'.*nowhere"
    assert re.search(causes, str(raised.value))
    assert none_is_left()


@pytest.mark.slow
@pytest.mark.parametrize(("type", "path"), [("http", "mcp"), ("sse", "sse")])
def test_over_http_with_headers_a_large_image_and_a_death(launch, type, path):
    port = launch([sys.executable, HERE / "sdk_server.py", type]).stdout.readline().strip()
    server = {"type": type, "url": f"http://127.0.0.1:{port}/{path}", "headers": {"X-User": "me"}}
    calls = [call(f"mcp__web__{name}") for name in ("whoami", "screenshot", "die", "whoami")]
    _, (me, shot, died, after) = ask({"web": server}, *calls)
    assert me.text == "me"
    assert len(base64.b64decode(shot.images[0].data)) == 2_000_008
    assert "may or may not" in died.text
    assert "'web' did not connect" in after.text


@pytest.mark.parametrize(
    ("servers", "cause"),
    [
        ("absent.json", "absent.json"),
        ('{"a": }', "not valid JSON: expected a value at line 1"),
        ({"a": {"args": []}}, "either a `command` or a `url`"),
        ({"a": {"url": "localhost:1"}}, "must begin with http"),
        ({"a": {"command": "x", "args": "y"}}, "`args`"),
        ({"a": {"command": "x", "env": {"A": "${NOT_SET}"}}}, "NOT_SET is not set"),
        (["a"], "not a list"),
    ],
)
def test_a_mistake_in_the_settings_is_named(servers, cause):
    with pytest.raises(callboard.InvalidInputError, match=cause):
        callboard.Agent(ScriptedModel([]), mcp_servers=servers)


@pytest.mark.slow
def test_the_example_asks_only_about_the_order():
    done = example("mcp_tools")
    assert done.stdout.splitlines() == [
        "Allowing mcp__shop__order",
        "user: Keep tea in stock.",
        "tool: There are 2 of tea.",
        "tool: Ordered 10 of tea.",
        "assistant: Tea is on its way.",
    ], done.stderr
