"""`install` edits JSON with comments, however that is laid out."""

import json
import random

import pytest

from tests.mcp.setting_up import home, install, put  # noqa: F401
from tests.mcp.test_install import LOCAL, keeps_in_order, value_of

EVENTS = ("SessionStart", "Stop", "PreToolUse")


def _random_value(dice, depth):
    if depth == 3 or (depth and dice.random() < 0.4):
        return dice.choice([1, -2.5, True, "// no", '/* " */', "é\\", "}"])
    values = [_random_value(dice, depth + 1) for _ in range(dice.randrange(4))]
    return dict(zip("abc", values, strict=False)) if not depth or dice.random() < 0.6 else values


def _written(dice, value):
    def gap():
        return dice.choice(["", "", " ", "\n  ", "\r\n", ' // § "}, \n', "/* § ],\n*/"])

    if isinstance(value, dict):
        parts = [f'{gap()}"{key}"{gap()}:{_written(dice, each)}' for key, each in value.items()]
    elif isinstance(value, list):
        parts = [_written(dice, each) for each in value]
    else:
        return gap() + json.dumps(value) + gap()
    inside = ",".join(parts) + (dice.choice(["", ","]) if parts else "") + gap()
    return gap() + ("{%s}" if isinstance(value, dict) else "[%s]") % inside + gap()


def _shuffled(dice, entries):
    return dict(dice.sample(list(entries.items()), len(entries)))


@pytest.mark.parametrize("seed", range(15))
def test_an_edit_of_any_json_changes_only_its_own_value(seed):
    dice = random.Random(seed)

    def beside_others(**ours):
        return _shuffled(dice, _random_value(dice, 0) | ours)

    for _ in range(4):
        theirs = [_random_value(dice, 0) | {"hooks": []} for _ in range(dice.randint(1, 3))]
        values = {
            ".mcp.json": beside_others(mcpServers=beside_others(other={})),
            LOCAL: beside_others(hooks=_shuffled(dice, dict.fromkeys(EVENTS, theirs))),
        }
        texts = {put(name, text := _written(dice, each)): text for name, each in values.items()}
        install("claude")
        assert all(keeps_in_order(old, path.read_bytes().decode()) for path, old in texts.items())
        servers, settings = map(value_of, values)
        assert "callboard" in servers["mcpServers"]
        assert settings["hooks"]["Stop"][:-1] == theirs
        install("claude", "--remove")
        assert {path: path.read_bytes().decode() for path in texts} == texts

        # A person moves our entries from the end, and lays the files out anew.
        servers["mcpServers"] = _shuffled(dice, servers["mcpServers"])
        stop = settings["hooks"]["Stop"]
        stop.insert(dice.randrange(len(stop)), stop.pop())
        put(".mcp.json", _written(dice, servers))
        put(LOCAL, _written(dice, settings))
        install("claude", "--remove")
        assert {name: value_of(name) for name in values} == values
