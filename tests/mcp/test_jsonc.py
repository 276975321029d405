"""The parser and editor of JSON with comments."""

import json
import random

from callboard.mcp.setup.jsonc import Jsonc
from tests.mcp.test_install import keeps_in_order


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


def test_an_edit_of_any_json_changes_only_its_own_value():
    for seed in range(250):
        dice = random.Random(seed)
        value = _random_value(dice, 0)
        document = Jsonc(text := _written(dice, value))
        assert document.value == value, seed
        keys, inner = (), value
        while inner and dice.random() < 0.7:
            key = dice.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
            if not (isinstance(inner[key], dict | list) and inner[key]):
                break
            keys, inner = (*keys, key), inner[key]
        key = "new" if isinstance(inner, dict) else len(inner)
        document.set((*keys, key), added := {"x": [1, "y"]})
        inner.append(added) if isinstance(inner, list) else inner.update(new=added)
        assert document.value == value, seed
        assert keeps_in_order(text, document.text), seed
        document.delete((*keys, key))
        del inner[key]
        assert document.value == value, seed
        assert "".join(document.text.split()) == "".join(text.split()), seed
        if len(inner) > 1:
            key = dice.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
            document.delete((*keys, key))
            del inner[key]
            assert document.value == value, seed
