"""An ACP agent that follows a script, for `scripted.py`. It needs only the standard library."""

import itertools
import json
import os
import queue
import re
import subprocess
import sys
import threading
from pathlib import Path

FOLDER = Path(sys.argv[1])
SCRIPT = json.loads((FOLDER / "script.json").read_text())
OPTIONS = [
    {"optionId": kind, "name": kind, "kind": kind}
    for kind in ("allow_always", "allow_once", "reject_once")
]
ids, printing = itertools.count(), threading.Lock()
replies, cancelled, session = {}, threading.Event(), {}


class EndedError(Exception):
    """The prompt is over, with this reply."""


def log(**record):
    with open(FOLDER / "log.jsonl", "a") as file:
        file.write(json.dumps(record) + "\n")


def write(line):
    with printing:
        print(line, flush=True)


def send(**message):
    write(json.dumps({"jsonrpc": "2.0", **message}))


def update(kind, /, **fields):
    fields = {"sessionUpdate": kind, **fields}
    send(method="session/update", params={"sessionId": session["id"], "update": fields})


def say(text):
    for piece in (text[: len(text) // 2], text[len(text) // 2 :]):
        update("agent_message_chunk", content={"type": "text", "text": piece})


def request(method, **params):
    replies[id := next(ids)] = queue.Queue()
    send(id=id, method=method, params={"sessionId": session["id"], **params})
    return replies[id].get()


def heed_cancel(seconds=0):
    if cancelled.wait(seconds):
        raise EndedError({"result": {"stopReason": "cancelled"}})


def until(path):
    while path and not os.path.exists(path):
        heed_cancel(0.01)


def ask_server(method, **params):
    server = session["server"]
    print(json.dumps({"id": next(ids), "method": method, "params": params}), file=server.stdin)
    server.stdin.flush()
    return json.loads(server.stdout.readline())["result"]


def is_permitted(id):
    reply = request("session/request_permission", toolCall={"toolCallId": id}, options=OPTIONS)
    if reply["result"]["outcome"]["outcome"] == "cancelled":
        raise EndedError({"result": {"stopReason": "cancelled"}})
    return reply["result"]["outcome"]["optionId"] == "allow_once"


def use_tool(step):
    id, ours = f"tool-{next(ids)}", step.get("mcp")
    title = f"mcp__callboard__{ours}" if ours else step["tool"]
    update("tool_call", toolCallId=id, title=title, kind=step.get("kind", "other"), rawInput={})
    known = {"rawInput": step.get("input", {}), "content": step.get("content", [])}
    update("tool_call_update", toolCallId=id, **known)
    if step.get("ask") and not is_permitted(id):
        update("tool_call_update", toolCallId=id, status="failed")
        return
    update("tool_call_update", toolCallId=id, status="in_progress")
    output, failed = step.get("output", ""), False
    if ours:
        result = ask_server("tools/call", name=ours, arguments=step.get("input", {}))
        output, failed = result["content"][0]["text"], result["isError"]
        log(result=output)
    elif "run" in step:
        output = subprocess.run(step["run"], shell=True, stdout=subprocess.PIPE, text=True).stdout
    until(step.get("until"))
    status = "failed" if failed else "completed"
    update("tool_call_update", toolCallId=id, status=status, rawOutput=output)
    if step.get("insist") and output.startswith("Outcome unknown"):
        use_tool(step)


def take_step(step):
    match step:
        case str():
            say(step)
        case {"tool": _} | {"mcp": _}:
            use_tool(step)
        case {"used": used}:
            cost = {"cost": {"amount": step["cost"], "currency": "USD"}} if "cost" in step else {}
            update("usage_update", used=used, size=step.get("size", 200_000), **cost)
        case {"update": fields}:
            update(fields["sessionUpdate"], **fields)
        case {"raw": line}:
            write(line)
        case {"until": path}:
            until(path)
        case {"touch": path}:
            Path(path).touch()
        case {"error": error}:
            raise EndedError({"error": error})
        case {"exit": code}:
            print("The scripted agent gives up.", file=sys.stderr, flush=True)
            os._exit(code)
        case _:
            raise ValueError(step)


def steps_for(text):
    """A turn is used up by making its file, so that all processes share the count."""
    for number, turn in enumerate(SCRIPT["turns"]):
        if re.search(turn.get("when", ""), text):
            try:
                (FOLDER / f"used-{number}").touch(exist_ok=turn.get("always", False))
            except FileExistsError:
                continue
            return turn["steps"]
    return ["Done."]


def take_turn(id, text):
    reply, is_open = {"result": {"stopReason": "end_turn"}}, True
    try:
        for step in steps_for(text):
            heed_cancel()
            if isinstance(step, dict) and "stop" in step:
                extra = {"usage": step["usage"]} if "usage" in step else {}
                send(id=id, result={"stopReason": step["stop"], **extra})
                is_open = False
            else:
                take_step(step)
    except EndedError as ended:
        (reply,) = ended.args
    if is_open:
        send(id=id, **reply)


def open_session(params):
    session["id"] = params.get("sessionId", f"remote-{os.getpid()}")
    for server in params["mcpServers"]:
        argv, pipe = [server["command"], *server["args"]], subprocess.PIPE
        session["server"] = subprocess.Popen(argv, stdin=pipe, stdout=pipe, text=True)
        ask_server("initialize", protocolVersion="2025-06-18")
        log(tools=[tool["name"] for tool in ask_server("tools/list")["tools"]])


def answer(method, params):
    if method in SCRIPT["refuses"]:
        return {"error": {"code": -32603, "message": f"{method} failed"}}
    if method == "initialize":
        able = {
            "loadSession": SCRIPT["reload"] == "load",
            "sessionCapabilities": {"resume": {}} if SCRIPT["reload"] == "resume" else {},
            "promptCapabilities": {"image": True},
        }
        return {"result": {"protocolVersion": 1, "agentCapabilities": able}}
    if method in ("session/new", "session/load", "session/resume"):
        open_session(params)
    if method == "session/load":
        say("A replay of what was said before.")
    made = {"sessionId": session["id"]} if method == "session/new" else {}
    return {"result": made | {"modes": SCRIPT["modes"]}}


def main():
    threading.excepthook = lambda raised: (sys.excepthook(*raised[:3]), os._exit(1))
    log(pid=os.getpid())
    for message in map(json.loads, sys.stdin):
        method, params = message.get("method"), message.get("params")
        log(method=method, params=params or message)
        if method is None:
            replies.get(message["id"], queue.Queue()).put(message)
        elif method == "session/cancel":
            if not SCRIPT["deaf"]:
                cancelled.set()
        elif method == "session/prompt":
            cancelled.clear()
            turn = (message["id"], params["prompt"][0]["text"])
            threading.Thread(target=take_turn, args=turn, daemon=True).start()
        else:
            send(id=message["id"], **answer(method, params))


if __name__ == "__main__":
    main()
