"""Whatever an outside agent prints, its turn is recorded whole and nothing crashes."""

import json
from pathlib import Path

import pytest

import callboard
from callboard.acp.adapters import KNOWN, adapter_named
from callboard.acp.adapters.codex_rules import check_rules
from callboard.acp.updates import Updates
from callboard.acp.wire import RpcError, decode, take
from callboard.copies import export
from tests import mutating
from tests.acp.scripted import Scripted, agent_for
from tests.agents.scripting import assert_well_formed
from tests.mutating import Trials, rewrite

DIFF = {"type": "diff", "path": "a.py", "oldText": "a\nb", "newText": "a\nc"}
PLAN = [{"content": "Port it", "status": "in_progress"}]
CALLS = [
    {"kind": "execute", "title": "ls", "rawInput": {"command": "ls", "cwd": "a", "workdir": "a"}},
    {"kind": "edit", "content": [DIFF], "locations": [{"path": "a.py"}]},
    {"kind": "read", "locations": [{"path": "~/a.py"}]},
    {"title": "todowrite", "rawInput": {"todos": PLAN}},
    {
        "rawInput": {"server": "s", "tool": "t", "arguments": {}},
        "_meta": {"is_mcp_tool_call": True},
    },
]
BEGUN = [{"sessionUpdate": "tool_call", "toolCallId": "a", **call} for call in CALLS]
ENDED = {"sessionUpdate": "tool_call_update", "toolCallId": "a", "status": "completed"}
UPDATES = [
    *BEGUN,
    ENDED | {"rawOutput": {"result": {"content": [{"text": "b"}]}}},
    ENDED | {"content": [{"content": {"text": "b"}}]},
    ENDED | {"_meta": {"terminal_output_delta": {"data": "b"}}},
    {"sessionUpdate": "agent_message_chunk", "messageId": "m", "content": {"text": "Hello."}},
    {"sessionUpdate": "usage_update", "used": 9, "size": 200_000, "cost": {"amount": 0.5}},
    {"sessionUpdate": "compaction_update", "compactionId": "c", "status": "completed"},
    {"sessionUpdate": "plan", "entries": PLAN},
]
RESET = {"resetsAt": "2099-01-02T03:04:05Z", "errorName": "APIError"}
ERROR = {"code": -32003, "message": "You have hit your usage limit.", "data": RESET}
QUOTA = {"pools": [{"meters": [{"status": "exceeded", "resetsAt": 4_000_000_000}]}]}


def damaged_line(rng):
    if rng.random() < 0.3:
        asking = {"toolCall": rng.choice(BEGUN), "options": [{"kind": "allow_once", "optionId": 1}]}
        message = {"id": "asked", "method": "session/request_permission", "params": asking}
    else:
        message = {"method": "session/update", "params": {"update": rng.choice(UPDATES)}}
    return mutating.encoded(rng, message)


@pytest.mark.slow
async def test_damaged_lines_leave_a_turn_that_ends_in_its_answer(owner, store, tmp_path):
    for rng in (trials := Trials(3, refusal=())):
        turns = [[{"raw": damaged_line(rng)} for _ in range(20)] for _ in range(10)]
        agent = agent_for(Scripted(tmp_path, *([*turn, "The end."] for turn in turns)))
        session = await owner.session(f"fuzzed-{rng.randrange(1 << 30)}")
        for turn in turns:
            with trials.of(turn):
                assert (await session.ask(agent, "Go on.")).endswith("The end.")
                assert_well_formed(await session.transcript())
        await session.cancel()
    assert "actor.crashed" not in {json.loads(line)["type"] for line in export(store)}


@pytest.mark.parametrize("name", [*KNOWN, "unknown"])
def test_each_adapter_reads_damaged_updates_and_errors(name, tmp_path):
    adapter = adapter_named(name)
    for rng in (trials := Trials(60, refusal=())):
        lines = [mutating.encoded(rng, rng.choice(UPDATES)).encode() for _ in range(6)]
        lines[0] = mutating.data(rng, lines[0])
        asked, error = mutating.value(rng, rng.choice(BEGUN)), mutating.value(rng, ERROR)
        quota = mutating.value(rng, QUOTA)
        with trials.of(asked, error, quota, lines):
            updates = Updates(adapter, str)
            call = updates.call_of(take({"call": asked}, "call", dict), "0")
            adapter.effect_of(call, tmp_path)
            heard = [
                e for n, line in enumerate(lines, 1) for e in updates.hear(decode(line), str(n))
            ]
            assert_well_formed([e.message for e in (*heard, *updates.finish()) if e.message])
            assert str(adapter.error_of(RpcError(error), quota))


def test_damage_to_codexs_rules_is_read_or_refused():
    good = 'prefix_rule(pattern=["git", ["pull", "log"]], decision="prompt")\nhost_executable()\n'
    Path("rules").mkdir()
    for rng in (trials := Trials(150)):
        rewrite(
            Path("rules/a.rules"), data := mutating.data(rng, mutating.text(rng, good).encode())
        )
        with trials.of(data):
            check_rules(Path(), callboard.Policy("ask"))
