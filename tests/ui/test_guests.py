"""Sessions that MCP clients use."""

import json
import subprocess

from playwright.sync_api import expect

from tests.support import CALLBOARD
from tests.ui.looking import summary, visit

MAKE = "<b>editor</b>"


def test_a_session_names_its_mcp_client_and_says_when_it_has_gone(page, rt, store, launch):
    argv = [CALLBOARD, "mcp", "--store", store, "--session", "guest"]
    server = launch(argv, stdin=subprocess.PIPE)

    def send(method, params, **id):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **id}
        print(json.dumps(message), file=server.stdin, flush=True)
        assert not id or "result" in json.loads(server.stdout.readline())

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    send("initialize", hello | {"clientInfo": {"name": MAKE, "version": "1"}}, id=1)
    send("notifications/initialized", {})
    send("tools/call", {"name": "todo_list"}, id=2)
    visit(page, rt, "session:guest")
    expect(summary(page)).to_contain_text(f"MCP client {MAKE}, connected")
    server.kill()
    expect(summary(page)).to_contain_text(f"MCP client {MAKE}, not connected")
