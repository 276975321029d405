"""A conversation with `callboard agent`, on a real terminal whose screen is emulated."""

import json
import os
import re
import select
import signal
import sys
import termios
from pathlib import Path

import pyte
import pytest

from callboard.models import Usage, call
from tests.agents.providers import KEY, Provider, Say
from tests.support import CALLBOARD, cli, eventually, lines_of

UP, LEFT, HOME = "\x1b[A", "\x1b[D", "\x01"


class Screen:
    def __init__(self, fd, process):
        self.fd, self.process, self.raw = fd, process, b""
        self._screen = pyte.Screen(80, 100)
        self._stream = pyte.ByteStream(self._screen)

    @property
    def text(self):
        while select.select([self.fd], [], [], 0)[0]:
            self.raw += (data := os.read(self.fd, 1 << 16))
            self._stream.feed(data)
        return "\n".join(row.rstrip() for row in self._screen.display).rstrip()

    def type(self, keys):
        data = keys.encode()
        for start in range(0, len(data), 1000):
            os.write(self.fd, data[start : start + 1000])

    def shows(self, pattern):
        try:
            eventually(lambda: re.search(pattern, self.text))
        except AssertionError:
            pytest.fail(f"{pattern!r} never came:\n{self.text}")


@pytest.fixture
def talk(launch, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("HOME", os.getcwd())
    fds = []

    def start(provider, *more):
        ours, theirs = os.openpty()
        fds.extend((ours, theirs))
        termios.tcsetwinsize(theirs, (100, 80))
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        screen = Screen(
            ours, launch([CALLBOARD, *agent(provider, *more)], foreground=True, **streams)
        )
        screen.shows(r">\n chat-\d")
        return screen

    yield start
    for fd in fds:
        os.close(fd)


def agent(provider, *more):
    return ["agent", "--model", "mock", "--base-url", provider.url(), "--no-card", *more]


def heard(provider):
    return [text for kind, _, text in provider.requests[-1].items if kind == "user"]


def is_restored(screen):
    return termios.tcgetattr(screen.fd)[3] & termios.ICANON


def test_lines_are_edited_and_recalled_in_a_later_conversation_and_no_key_is_saved(talk):
    with Provider(lambda request: f"Reply {request.turn}.") as provider:
        first = talk(provider)
        first.type(f"wold{LEFT * 2}r{HOME}Hello \r")
        first.shows(r"> Hello world\nReply 0\.\n>\n")
        first.type(f"{UP} again\x1b\rwith {KEY}\r")
        first.shows("Reply 1")
        assert heard(provider) == ["Hello world", "Hello world again\nwith [redacted]"]
        first.type("\x04")
        first.shows(r"Reply 1\.\nCome back with --session chat-1$")
        assert first.process.wait(30) == 0
        assert is_restored(first)

        second = talk(provider)
        second.type(UP)
        second.shows(r"> Hello world again\nwith \[redacted\]")
        second.process.send_signal(signal.SIGTERM)
        assert second.process.wait(30) == 130
        assert is_restored(second)
    assert not [p for p in Path().rglob("*") if p.is_file() and KEY.encode() in p.read_bytes()]


def test_a_long_paste_is_one_message_even_if_it_begins_like_a_command(talk):
    pasted = "/quit now\n" + "\n".join(f"    line {n}\t{'é' * 200}" for n in range(25))
    with Provider(["Read."]) as provider:
        chat = talk(provider)
        assert b"\x1b[?2004h" in chat.raw
        chat.type(f"\x1b[200~{pasted.replace(chr(10), chr(13))}\x1b[201~")
        chat.shows("line 24")
        chat.type(" Why?\r")
        chat.shows(r"Read\.")
        assert heard(provider) == [f"{pasted} Why?"]


def test_the_status_line_and_a_draft_stay_below_a_reply_that_streams(talk):
    todos = call("todo_create", todos=[{"title": "Port \x1b[2Jit", "status": "active"}])
    hanging = Say("Thinking\x1b]0;title\x07 at great length about it", cut=2, then="hang")
    with Provider([Say("", [todos], usage=Usage(25_000, 10)), hanging]) as provider:
        chat = talk(provider, "--context-window", "100000")
        chat.type("Go.\rhalf typed")
        chat.shows(
            r"Thinking\\x1b.*\n> half typed\n chat-1 \| 25% of 100,000 tokens \| .*Port .*it$"
        )
        chat.type("\x03")
        chat.shows(r"Interrupted.*\n>\n chat-1")
    assert b"\x1b]0;" not in chat.raw
    assert b"\x1b[2J" not in chat.raw


def test_always_covers_that_command_or_that_tool_and_never_an_authority_file(talk):
    commands = [call("job_start", commands=[each]) for each in ("true", "true", "false")]
    writes = [call("file_write", path=name, content="x") for name in ("a", "b", "writeback.yml")]
    with Provider([[*commands, *writes], "Over."]) as provider:
        chat = talk(provider)
        chat.type("Go.\ry")  # Typed before any question, so it is set aside and answers none.
        chat.shows(r"exactly this.*\nAllow approval-1\? \[y/n/always\]\n")
        chat.type("always\r")
        chat.shows(r"\$ false\n.*\nAllow approval-3\? \[y/n/always\]\n")
        chat.type("n\r")
        chat.shows(r"every call of file_write.*\nAllow approval-4\? \[y/n/always\]\n")
        chat.type("a\r")
        chat.shows(r"Allow approval-6\? \[y/n\]\n")
        chat.type("n\r")
        chat.shows(r"Over\.\n> y\n")
        refused = ["not approved" in each for each in provider.requests[1].results]
    assert refused == [False, False, True, False, False, True]


def test_images_go_with_a_message_from_here_or_from_another_terminal(talk):
    Path("my shot.png").write_bytes(b"\x89PNG\r\n\x1a\n\0")
    with Provider(lambda request: f"Reply {request.turn}.") as provider:
        chat = talk(provider)
        chat.type("/image absent.png\r/image 'my shot.png'\rLook.\r")
        chat.shows(r"absent\.png[\s\S]*has 1 image[\s\S]*Reply 0")
        chat.type("No image.\r")
        chat.shows("Reply 1")
        cli("message", "And this.", "--image", "my shot.png", "--session", "chat-1")
        chat.shows(r"<- And this\. \[1 image\]\nReply 2")
        assert json.dumps(provider.requests[-1].body).count("data:image/png;base64") == 2


def test_one_answer_with_instructions_an_image_and_a_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    Path("shot.png").write_bytes(b"\x89PNG\r\n\x1a\n\0")
    Path("AGENTS.md").write_text("Use tabs.")
    Path("role.md").write_text("Be\r\nbrief.", encoding="utf-8-sig")
    program = str(Path(__file__).parents[1] / "agents/plain_server.py")
    servers = json.dumps({"mcpServers": {"a": {"command": sys.executable, "args": [program]}}})
    with Provider([call("mcp__a__echo"), "Done.", "Again."]) as provider:
        options = ["--instructions", "role.md", "--image", "shot.png", "--mcp-config", servers]
        done = cli(*agent(provider, *options, "--yes"), input="Go.")
        assert done.stdout == "Done.\n", done.stderr
        cli(*agent(provider, "Go.", "--instructions", "Be kind.", "--no-agents-md"))
    first, _, last = (json.dumps(each.body) for each in provider.requests)
    assert re.search(r'"Be\\nbrief\..*Use tabs\..*data:image/png', first)
    assert ("Be kind." in last, "Use tabs." in last) == (True, False)
    assert lines_of("calls") == ["echo"]


def test_the_history_is_searched_and_a_terminal_that_closes_ends_the_conversation(talk):
    with Provider(lambda request: f"Reply {request.turn}.") as provider:
        chat = talk(provider)
        for turn, text in enumerate(("apples", "pears")):
            chat.type(f"{text}\r")
            chat.shows(f"Reply {turn}")
        chat.type("\x12app")
        chat.shows(r"Reply 1\.\n> apples\n")
        chat.type("\r\r")
        chat.shows("Reply 2")
        assert heard(provider) == ["apples", "pears", "apples"]
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), chat.fd)
        chat.process.wait(30)
