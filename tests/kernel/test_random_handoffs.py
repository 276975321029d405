"""Through any handoffs, each prompt is well formed, the run ends, and the fold is true."""

import random

import pytest

from callboard.client.client import open_client
from callboard.client.runtime import Runtime
from callboard.features import FEATURES
from callboard.kernel.owner import open_owner
from callboard.kernel.store import Store
from callboard.models import ModelError, call
from tests.agents.scripting import assert_well_formed
from tests.handoff.working import Worker, text_of
from tests.kernel.test_fold import check


@pytest.mark.parametrize("seed", range(12))
async def test_a_run_never_dies_of_a_full_window(seed, autojump_clock):
    dice = random.Random(seed)
    limit, sizes = dice.choice([1500, 3000, 8000]), [10, 500, 3000, 50_000]
    replies = [
        [
            "y" * dice.choice([0, 50, 9000]),
            *(call("blob", n=n, size=dice.choice(sizes)) for n in range(dice.choice([1, 1, 3, 9]))),
        ]
        for _ in range(10)
    ]
    summary = dice.choice(["", "z" * 50_000, ModelError("down")])
    worker = Worker(replies, limit=limit, summary=summary)
    with Store.own(None) as store:
        async with open_owner(store, FEATURES) as owner, open_client(owner) as client:
            session = await Runtime(client).session("test")
            await session.configure_handoff(
                window=[limit, 128_000, None][seed % 3],
                policy=dice.choice(["replace", "hybrid", "native"]),
                asking=dice.choice(["auto", "confirm"]),
            )
            request = "the request " + "r" * dice.choice([0, 0, 900_000])
            assert await session.ask(worker.agent(), request) == "done"
            assert all("the request" in text_of(prompt) for prompt in worker.prompts)
            said = 0
            for id in (await session.chain()).sessions:
                assert_well_formed(messages := await session.transcript(id))
                said += sum(bool(message.calls) for message in messages)
            assert said == 10
            check(await owner.core())
