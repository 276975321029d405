"""The kernel's encoding of values, under seeded damage."""

import json
from datetime import UTC, datetime

from callboard.kernel import values
from callboard.kernel.previews import preview
from callboard.tasks.values import Reference
from tests import mutating
from tests.mutating import Trials


def test_a_value_comes_back_equal():
    good = {"$callboard": [1, {"a": "b"}], "c": [1.5, None, {"d": [True]}]}
    for rng in (trials := Trials(200, refusal=())):
        value = mutating.value(rng, good)
        with trials.of(value := rng.choice([value, (value, b"\0", 2**70)])):
            assert repr(values.load(values.dump(value))) == repr(value)


def test_a_damaged_value_is_read_or_refused():
    moment = datetime(2027, 1, 2, tzinfo=UTC)
    good = json.loads(values.dump([b"a", {1: {2}}, moment, 2**70, Reference("a", None), "\ud800"]))
    for rng in (trials := Trials(300)):
        with trials.of(text := mutating.encoded(rng, good).replace('": ', '":')):
            preview(text)
            values.load(text)
