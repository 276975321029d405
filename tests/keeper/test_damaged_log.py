"""The keeper's log, under seeded damage."""

from pathlib import Path

from callboard.keeper import log as keeper_log
from tests import mutating
from tests.mutating import Trials, rewrite


def test_damage_to_one_line_of_the_keepers_log_spares_the_next():
    good = [{"op": "opened", "pid": 1, "birth": "x"}, {"op": "intent", "name": "job-1.1"}]
    last = {"op": "ended", "name": "job-2.1"}
    for rng in (trials := Trials(100, refusal=())):
        text = mutating.encoded(rng, rng.choice(good))
        rewrite(Path("log"), f"{text}\n".encode() + keeper_log.line(last))
        with trials.of(text):
            assert keeper_log.History("log").attempts["job-2.1"] == last
