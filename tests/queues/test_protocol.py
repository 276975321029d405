"""What an owner and a worker say to each other, under seeded damage."""

import pydantic

from callboard.queues.protocol import Inquiry, WorkerReport
from tests import mutating
from tests.mutating import Trials


def test_a_damaged_exchange_with_a_worker_is_refused_or_survives_a_round_trip():
    work = {"timeout_s": 1, "max_output": 1024, "command": ["ls"], "env": {"A": "b"}}
    news = {"place": 0, "output": [], "end": {"status": "failed", "leftovers": [[1, "a"]]}}
    inquiry = {"order": "a", "jobs": [{"place": 0}], "hold_s": 1, "work": work}
    for rng in (trials := Trials(200, refusal=pydantic.ValidationError)):
        kind, good = rng.choice(
            [(Inquiry, inquiry), (WorkerReport, {"worker": "a", "jobs": [news]})]
        )
        with trials.of(text := mutating.encoded(rng, good)):
            said = kind.model_validate_json(text)
            assert kind.model_validate_json(said.model_dump_json()) == said
