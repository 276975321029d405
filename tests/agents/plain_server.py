"""An MCP server on stdio, written from the protocol's 2025-06-18 text. It is quick to start.

Its arguments are the names of further tools, which echo. Each call is noted in the file `calls`.
"""

import json
import os
import signal
import subprocess
import sys
import time

SCHEMA = {
    "type": "object",
    "properties": {"text": {"$ref": "#/definitions/text"}, "anything": True},
    "definitions": {"text": {"type": "string", "minLength": 1}},
}
NAMES = ["echo", "env", "reply", "die", "hang", *sys.argv[1:]]


def note(file, line):
    with open(file, "a") as notes:
        print(line, file=notes)


def run(name, arguments):
    note("calls", name)
    if name == "die":
        print("out of memory", file=sys.stderr, flush=True)
        os._exit(3)
    if name == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN if arguments else signal.SIG_DFL)
        time.sleep(100)
    if name == "reply":
        return arguments
    text = json.dumps(dict(os.environ) if name == "env" else [name, arguments])
    return {"content": [{"type": "text", "text": text}]}


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "plain", "version": "1"},
            "instructions": "Echo first.",
        }
    if method == "tools/list":
        hints = {"readOnlyHint": True, "idempotentHint": True}
        page = NAMES[2:] if params.get("cursor") else NAMES[:2]
        tools = [{"name": name, "inputSchema": SCHEMA, "annotations": hints} for name in page]
        return {"tools": tools} | ({} if params.get("cursor") else {"nextCursor": "2"})
    return run(params["name"], params["arguments"]) if method == "tools/call" else None


stray = subprocess.Popen(["sleep", "100"], stdin=subprocess.DEVNULL, start_new_session=True)
note("pids", f"{os.getpid()}\n{os.getppid()}\n{stray.pid}")
print("A banner, which is not JSON.", flush=True)
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = answer(request["method"], request.get("params") or {})
        unknown = {"error": {"code": -32601, "message": "Method not found"}}
        outcome = unknown if result is None else {"result": result}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"]} | outcome), flush=True)
