"""Every operation, with arguments that are plausible, and then partly spoiled."""

import json
import os
import random

import pytest

from tests.client.feed.peers import ROOT

SCHEMA = json.loads((ROOT / "docs/feed.schema.json").read_text())
JUNK = [None, True, -1, 0, 2**31, 2**63, 2**64 - 1, 1e308, 0.5, "", " ", [], {}, [[]], [None]]
TEXT = ["\0", "é😀", "nan", "inf", "(", "x" * 1001, "a//b", "job-0", "job-" + "9" * 30, "-", "%"]
LEAVES = ["timer:0", "timer:nan", "timer:1e999", "timer:", "signal:go", "signal:", "printed:", ":"]


def ids(*kinds):
    return [f"{kind}-{number}" for kind in kinds for number in (1, 2, 3, 4, 9)]


# What is run, and where, never comes from the junk.
FIXED = {
    "commands": [["true"], ["true"], [["true"]], ["true", "true"], [], [""], [[]], ["true\0"], 1],
    "cwd": [None, ".", "missing", "", "\0", 1],
    "env": [{}, {"FUZZ": "é"}, {"FUZZ": None}, {"FUZZ": 1}, {"A=B": ""}, {"": ""}, []],
    "inherited": [None, "", "RlVaWg==", "PQA9", "/wA=", "not base64"],
    "pid": [os.getpid(), 0, "x"],
}
WORDS = {
    "session": ["test", "test", "test/child"],
    "run": ["run-1", "run-1", "run-2"],
    "job": ids("job"),
    "jobs": ids("job"),
    "before": ids("job"),
    "id": ids("job", "group", "wait", "run", "settings"),
    "group": ids("group"),
    "wait": ids("wait"),
    "targets": ids("job", "group", "wait", "run") + LEAVES,
    "payload": ["1", "{", '{"$callboard":', '{"$callboard":[]}', "[" * 5000],
    "result": ["1", "{", '{"$callboard":[]}'],
    "text": ["true", "f", "(", "\n"],
    "dismissed": ["job-4.1", "job-9.1", "crash-1", "."],
    "data": ["aGk=", "!"],
    **dict.fromkeys(["ids", "add", "remove"], ids("job", "group")),
}


def invent(chance, schema, name="", depth=0):
    if name in FIXED:
        return chance.choice(FIXED[name])
    if depth and (depth > 8 or chance.random() < 0.06):
        return chance.choice(JUNK + TEXT + ids("job", "run", "pool", "lineage")[::5])
    if schema is True:  # Any value is allowed.
        return chance.choice(JUNK + TEXT)
    if "$ref" in schema:
        return invent(chance, SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]], name, depth)
    if "anyOf" in schema:
        return invent(chance, chance.choice(schema["anyOf"]), name, depth)
    if "enum" in schema:
        return chance.choice(schema["enum"])
    match schema["type"]:
        case "object" if "properties" not in schema:
            keys = chance.sample(WORDS["session"] + TEXT, chance.randrange(3))
            return {key: invent(chance, schema["additionalProperties"], "", 1) for key in keys}
        case "object":
            return {
                field: invent(chance, inner, field, depth + 1)
                for field, inner in schema["properties"].items()
                if field in schema.get("required", ()) or chance.random() < 0.35
            }
        case "array":
            items = schema.get("prefixItems") or [schema["items"]] * chance.choice([0, 1, 1, 2, 3])
            return [invent(chance, item, name, depth + 1) for item in items]
        case "string":
            return chance.choice(WORDS.get(name, ["p", "go"]))
        case "integer" | "number":
            return chance.choice([schema.get("minimum", 0), 1, 1, 2, 50])
        case "boolean":
            return chance.random() < 0.5


@pytest.fixture
def crashes(site):
    with site.peer("after=0&type=actor.crashed") as watcher:
        yield watcher


@pytest.mark.parametrize("seed", range(int(os.environ.get("FUZZ_SEEDS", 3))))
def test_no_arguments_reach_a_bug(site, peer, crashes, seed, caplog):
    chance, operations = random.Random(seed), SCHEMA["x-operations"]
    peer.call("pool.set", name="p", size=1)
    peer.call("session.open", session="bystander")
    peer.call("session.open", session="test/child")
    peer.send("run.hold", run=(run := peer.call("run.open", program="fuzz", pid=os.getpid())))
    peer.call("job.spawn", session="test", run=run, function="f", count=3, batch=True)
    peer.finish("true")
    # A core that is rebuilt fails every pending call, and so would fail this one.
    wait = peer.call("wait.create", session="bystander", condition={"targets": ["signal:end"]})
    canary = peer.send("wait.await", wait=wait)

    succeeded, rare = set(), {"run.end", "store.prune", "session.cancel"}
    weights = [0.1 if op in rare else 1 for op in operations]
    for op in chance.choices(list(operations), weights, k=1200):
        args = invent(chance, operations[op]["args"])
        if "id" in operations[op]["args"].get("required", ()) and chance.random() < 0.8:
            args["id"] = chance.choice(ids(op.partition(".")[2]))
        if op == "wait.cancel" and args["wait"] == wait:
            continue
        if op == "actor.report_crash":  # Its very purpose is to record a crash.
            continue
        id = peer.send_args(op, args, chance.choice([None, f"token-{chance.randrange(300):03}"]))
        peer.call("pool.list")  # By its reply, the request has been decided and saved.
        peer.websocket.send(json.dumps({"cancel": id}))
        error = peer.reply(id).get("error")
        assert not error or "a bug" not in error["message"], (op, args, error)
        if not error:
            succeeded.add(op)

    peer.call("signal.send", session="bystander", name="end")
    assert peer.reply(canary)["result"]["ok"]
    for session in peer.call("session.list"):  # Not awaited: nobody runs the functions to stop.
        peer.send("session.cancel", session=session["name"])
    peer.call("pool.list")
    assert len(succeeded) > 35 and site.works() and not caplog.records
    crashes.call("pool.list")
    assert not [frame for frame in crashes.frames if "events" in frame]
