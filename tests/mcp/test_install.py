import json
import os
import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from tests.mcp.setting_up import home, install, put, snapshot  # noqa: F401
from tests.support import cli

ARGS = ["-P", "-m", "callboard", "mcp"]
LOCAL, CODEX = ".claude/settings.local.json", ".codex/config.toml"
SERVERS = {
    "claude": (".mcp.json", "mcpServers"),
    "codex": (CODEX, "mcp_servers"),
    "opencode": ("opencode.json", "mcp"),
}


def value_of(name):
    text = Path(name).read_text("utf-8-sig")
    if str(name).endswith(".toml"):
        return tomllib.loads(text)
    for not_json in (r"//.*|/\*[\s\S]*?\*/", r",(?=\s*[]}])"):  # Comments, then trailing commas.
        text = re.sub(rf'("(?:\\.|[^"\\])*")|{not_json}', r"\1", text)
    return json.loads(text.strip() or "{}")


def keeps_in_order(old, new):
    rest = iter(new)
    return all(each in rest for each in old)


def test_one_command_adds_it_and_shows_the_change():
    done = cli("install", "claude", "--tools", "jobs, team")
    assert done.returncode == 0, done.stderr
    entry = {"type": "stdio", "command": sys.executable, "args": [*ARGS, "--tools", "jobs,team"]}
    written = json.loads(Path(".mcp.json").read_text())
    # The script's Python may go by another of its names.
    assert Path(written["mcpServers"]["callboard"]["command"]).samefile(sys.executable)
    written["mcpServers"]["callboard"]["command"] = sys.executable
    assert written == {"mcpServers": {"callboard": entry}}
    assert {"SessionStart", "Stop"} <= json.loads(Path(LOCAL).read_text())["hooks"].keys()
    assert '+    "callboard": {' in done.stdout
    assert f"+++ {Path(LOCAL).resolve()}" in done.stdout


@pytest.mark.parametrize("user", [False, True])
@pytest.mark.parametrize("client", SERVERS)
def test_it_is_safe_to_try_to_repeat_and_to_remove(client, user, capsys):
    scope = ["--user"] * user
    install(client, *scope, "--dry-run")
    assert "callboard" in capsys.readouterr().out
    assert not snapshot()
    install(client, *scope)
    first = snapshot()
    assert {name.split("/")[1] for name in first} == {"home" if user else "project"}
    install(client, *scope)
    assert capsys.readouterr().out.endswith("already set up.\n")
    install(client, *scope, "--remove", "--dry-run")
    assert snapshot() == first
    install(client, *scope, "--remove")
    assert not snapshot()
    assert not os.listdir()


JSON_FILES = [
    "",
    "{}",
    "{\n}\n",
    "// only this",
    '{"KEY": {}}',
    '{"KEY":{"other":{"command":"x"}},"n":1.50}',
    '\ufeff{\r\n\t// é\r\n\t"KEY": {\r\n\t\t"other": {}, // why\r\n\t},\r\n}\r\n',
    '{\n    "url": "http://a/*b*/" // last  \n    /* } */\n}',
    '{\n  "KEY": {\n    // none yet\n  }\n}\n',
    '{"$schema": "https://opencode.ai/config.json"}\n',
]
TOML_FILES = [
    "",
    "# only this",
    '\ufeffmodel = "x" # why\r\n\r\n[mcp_servers.other]\r\ncommand = "y"\r\n',
    "[mcp_servers.a]\nx = 1\n[tui]\n[mcp_servers.b]\nx = 1\n\n# last\n\n",
    'text = """\n[mcp_servers.callboard]\n"""\n[[list]]\nx = [\n[1],\n]\n[mcp_servers]\n',
    'mcp_servers = { other = { command = "y" } } # inline\n',
    "mcp_servers = {}\n",
    'mcp_servers.other.command = "y"\n',
]


@pytest.mark.parametrize(
    ("client", "text"),
    [(client, text) for client in ("claude", "opencode") for text in JSON_FILES]
    + [("codex", text) for text in TOML_FILES],
)
def test_the_rest_of_a_file_is_kept_and_removing_gives_its_bytes_back(client, text):
    name, key = SERVERS[client]
    path = put(name, text.replace("KEY", key))
    before, old, was = snapshot(), path.read_bytes(), value_of(name)
    install(client, "--no-hooks")
    new, now = path.read_bytes(), value_of(name)
    assert sys.executable in now[key].pop("callboard")["command"]
    assert now == {key: {}, **was}
    assert keeps_in_order(old, new)
    assert new.count(b"\r\n") == (new.count(b"\n") if b"\r" in old else 0)
    install(client, "--remove")
    assert snapshot() == before


@pytest.mark.parametrize(
    ("client", "content", "cause"),
    [
        ("claude", '{\n"a": 1\n"b": 2}', "line 3"),
        ("claude", '{\n"a": "b\n}', "line 2"),
        ("claude", "{\n/* open", "line 2"),
        ("claude", '{"a": NaN}', "line 1"),
        ("claude", "{}\n{}", "line 2"),
        ("claude", "[]", "line 1"),
        ("claude", '{"a":' + "[" * 5000, "nesting"),
        ("claude", b'{\n"\xff": 1}', "line 2 is not UTF-8"),
        ("claude", '{"mcpServers": []}', "`mcpServers` must be"),
        ("claude", '{"mcpServers": {},\n"mcpServers": {}}', "second `mcpServers` at line 2"),
        ("claude", '{"mcpServers": {"callboard": {"url": "x"}}}', "does not run"),
        ("opencode", "{\n\n,}", "line 3"),
        ("codex", "a = 1\nb = = 2\n", "line 2"),
        ("codex", "a = 1\nb = [\n", "line 2"),
    ],
    ids=lambda value: ascii(value[:24]),
)
def test_a_file_that_cannot_be_used_is_left_untouched(client, content, cause):
    path = put(SERVERS[client][0], content)
    before = snapshot()
    assert re.search(f"{path.name}.*{cause}", install(client, code=2))
    assert snapshot() == before


def test_one_bad_file_stops_the_others():
    put(LOCAL, '{\n"hooks": }')
    assert re.search("line 2", install("claude", code=2))
    assert os.listdir() == [".claude"]


def test_links_and_modes_are_kept():
    real = put("../dotfiles/mcp.json", '{"a": 1}\n')
    real.chmod(0o640)
    os.symlink(real, ".mcp.json")
    install("claude")
    assert "callboard" in real.read_text()
    assert Path(".mcp.json").is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640


def test_an_update_keeps_what_the_user_added_to_our_entry():
    ours = (
        '[mcp_servers.callboard]\ncommand = "/old/python" # mine\n'
        'args = ["-m", "callboard", "mcp", "--hold", "9", "--tools=team"]\n'
        '[mcp_servers.callboard.env]\nA = "b"\n'
    )
    theirs = "\n# About the next table.\n[tui]\nx = 1\n"
    path = put(CODEX, ours + theirs)
    install("codex", "--tools=jobs")
    install("codex")
    args = [*ARGS, "--hold", "9", "--tools", "jobs"]
    entry = {"command": sys.executable, "args": args, "env": {"A": "b"}}
    assert value_of(CODEX)["mcp_servers"] == {"callboard": entry}
    assert "# mine" in path.read_text()
    install("codex", "--remove")
    assert path.read_text() == theirs


def test_the_diff_leaves_out_the_neighbours_keys(capsys):
    put(".mcp.json", '{\n "mcpServers": {\n  "a": {\n   "env": {"K": "secret"}\n  }\n }\n}\n')
    install("claude")
    assert "secret" not in capsys.readouterr().out


def test_the_users_hooks_and_status_line_are_kept():
    theirs = {"hooks": [{"type": "command", "command": "say done"}]}
    line = {"type": "command", "command": "echo 'it is' \"$PWD\" # mine", "padding": 1}
    put(LOCAL, json.dumps({"hooks": {"Stop": [theirs]}, "statusLine": line}, indent=4))
    before = snapshot()
    install("claude")
    install("claude", "--session=work")
    settings = value_of(LOCAL)
    first, second = settings["hooks"]["Stop"]
    assert first == theirs
    assert second["hooks"][0]["command"].endswith("--session work")
    assert shlex.split(settings["statusLine"]["command"])[-2:] == ["--wrap", line["command"]]
    assert settings["statusLine"]["padding"] == 1
    install("claude", "--remove")
    assert snapshot() == before


def test_a_status_line_from_other_settings_is_wrapped_and_never_left_behind():
    for command in ("old-line", "new-line"):
        line = {"statusLine": {"type": "command", "command": command}}
        put(Path.home() / ".claude/settings.json", json.dumps(line))
        install("claude", "--user")
        install("claude")
        words = shlex.split(value_of(LOCAL)["statusLine"]["command"], comments=True)
        assert words[-2:] == ["--wrap", command]
    install("claude", "--no-hooks")
    assert os.listdir() == [".mcp.json"]


def test_claude_code_users_are_told_that_it_refuses_comments(capsys):
    put(".mcp.json", "{\n// mine\n}")
    install("claude")
    assert "comment or a trailing comma at line 2" in capsys.readouterr().out


def test_opencode_gets_the_file_and_the_layout_that_are_in_use():
    put("opencode.jsonc", '{"mcp": {"servers": {"a": {"type": "local"}}}} // mine')
    install("opencode")
    assert os.listdir() == ["opencode.jsonc"]
    entry = value_of("opencode.jsonc")["mcp"]["servers"]["callboard"]
    assert entry == {"type": "local", "command": [sys.executable, *ARGS]}


@pytest.mark.parametrize(
    ("client", "variable", "name"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", ".claude.json"),
        ("codex", "CODEX_HOME", "config.toml"),
        ("opencode", "XDG_CONFIG_HOME", "opencode/opencode.json"),
    ],
)
def test_a_clients_moved_home_is_followed(client, variable, name, tmp_path, monkeypatch):
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    install(client, "--user")
    assert (tmp_path / "moved" / name).stat().st_mode & 0o777 == 0o600
    assert not os.listdir(Path.home())


def test_another_client_gets_a_snippet(capsys):
    install("cursor", "--json")
    server = json.loads(capsys.readouterr().out)["mcpServers"]["callboard"]
    assert server == {"command": sys.executable, "args": [*ARGS, "--project", os.getcwd()]}
    assert not snapshot()


def test_the_tools_are_checked_as_the_server_would():
    install("codex", "--tools=all")
    assert value_of(CODEX)["mcp_servers"]["callboard"]["args"][-1] == "all"
    assert re.search("no tool or set 'jbos'", install("codex", "--tools=jbos", code=2))


def test_a_settings_file_past_the_limit_is_refused_and_left():
    os.truncate(put(LOCAL, "{}"), size := (32 << 20) + 1)
    assert re.search(r"settings\.local\.json: .*limit of 32 MiB", install("claude", code=2))
    assert (Path(LOCAL).stat().st_size, Path(".mcp.json").exists()) == (size, False)


def test_only_the_name_of_a_key_to_pass_on_is_written():
    assert "name of its variable" in install("codex", "--pass-key=sk-ant-0123456789", code=2)
    assert not Path(".codex").exists()
    install("codex", "--pass-key=ANTHROPIC_API_KEY", "--pass-key=OPENAI_API_KEY")
    written = Path(".codex/config.toml").read_text()
    assert '"--pass-key", "ANTHROPIC_API_KEY,OPENAI_API_KEY"' in written


def test_codex_is_told_to_give_the_server_the_keys_that_it_passes_on():
    def forwarded():
        config = tomllib.loads(Path(".codex/config.toml").read_text())
        return config["mcp_servers"]["callboard"]["env_vars"]

    install("codex", "--pass-key=OPENAI_API_KEY")
    assert forwarded() == ["OPENAI_API_KEY"]
    install("codex", "--pass-key=ANTHROPIC_API_KEY,OPENAI_API_KEY")
    assert forwarded() == ["OPENAI_API_KEY", "ANTHROPIC_API_KEY"]
