"""The example's team finishes its board, whatever befalls it."""

import signal
import sys

import pytest
import trio

import callboard
from tests import warm
from tests.support import PATIENCE_S
from tests.teams import mishaps

NEEDS, MEMBERS = mishaps.example["NEEDS"], mishaps.example["MEMBERS"]


async def run_to_its_death(launch, *arguments):
    process = launch([sys.executable, mishaps.__file__, *arguments])
    assert await trio.to_thread.run_sync(process.wait, PATIENCE_S) == -signal.SIGKILL


async def finish_the_example():
    """Returns its tickets, once it has checked what must hold for any run."""
    done = warm.run([sys.executable, mishaps.EXAMPLE])
    assert done.returncode == 0, done.stderr
    async with callboard.open_runtime() as runtime:
        tickets = {t.subject: t for t in await (await runtime.team("shop")).tickets()}
    assert done.stdout.splitlines() == [
        "The board is finished.",
        *(f"{tickets[subject].holder}: {subject}" for subject in NEEDS),
    ]
    for subject, ticket in tickets.items():
        [completed] = entries(ticket, "completed")
        assert completed.by == ticket.holder
        assert ticket.holder in MEMBERS
        assert ticket.result == f"Finished: {subject}"
        for need in NEEDS[subject]:
            assert entries(tickets[need], "completed")[0].at <= entries(ticket, "claimed")[0].at
    return list(tickets.values())


def entries(ticket, what):
    return [entry for entry in ticket.history if entry.what == what]


async def test_the_board_is_finished_through_a_cancel_a_handoff_and_a_kill(launch):
    await run_to_its_death(launch)

    tickets = await finish_the_example()

    [dropped] = [ticket for ticket in tickets if entries(ticket, "lapsed")]
    assert [entry.by for entry in entries(dropped, "lapsed")] == ["ann"]
    assert dropped.holder != "ann"
    kept = [ticket for ticket in tickets[1:4] if ticket is not dropped]
    assert sorted((t.holder, t.lease) for t in kept) == [("bob", 1), ("cat", 1)]
    async with callboard.open_runtime() as runtime:
        assert len((await (await runtime.session("lead/bob")).chain()).sessions) == 2


@pytest.mark.parametrize("seed", [1])
async def test_a_lead_that_is_killed_while_it_fills_the_board_makes_each_ticket_once(launch, seed):
    await run_to_its_death(launch, seed)
    await finish_the_example()
