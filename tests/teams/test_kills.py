"""The process is killed with `kill -9` while its members send mail and claim tickets."""

import re
import signal
import sys

import pytest
import trio

import callboard
from tests.support import PATIENCE_S
from tests.teams import bustle

EVERYONE = ["lead", *bustle.MEMBERS]


@pytest.mark.parametrize("seed", [1, 3, 5])
async def test_a_kill_loses_and_repeats_no_message_and_no_claim(launch, store, seed):
    process = launch([sys.executable, bustle.__file__, seed])
    output, _ = await trio.to_thread.run_sync(lambda: process.communicate(timeout=PATIENCE_S))
    assert process.returncode == -signal.SIGKILL
    told = output.splitlines()

    async with callboard.open_runtime(store) as runtime:
        early = await take_mail(runtime)
        assert {line for line in told if line.startswith("sent")} <= set(early)
        reached = [line.split() for line in early]
        assert all(
            f"sent {sender} {other} {n}" in early
            for _, sender, _, n in reached
            for other in EVERYONE
            if other != sender
        ), "a message to all reached only some"

        with trio.fail_after(PATIENCE_S):
            await bustle.bustle(runtime, told.append)
        mail = early + await take_mail(runtime)
        tickets = await (await runtime.team("crew")).tickets()

    for sender in bustle.MEMBERS:
        for to in set(EVERYONE) - {sender}:
            got = [line for line in mail if line.startswith(f"sent {sender} {to} ")]
            assert got == [f"sent {sender} {to} {n}" for n in range(bustle.LETTERS)]

    assert len(tickets) == bustle.TICKETS
    stored = set()
    for ticket in tickets:
        story = " ".join(f"{entry.what}:{entry.by}" for entry in ticket.history[1:])
        assert re.fullmatch(r"(claimed:(\w+) lapsed:\2 )?claimed:(\w+) completed:\3", story)
        assert ticket.result == ticket.holder
        owners = [entry.by for entry in ticket.history if entry.what == "claimed"]
        stored |= {f"claimed {by} {ticket.id} {n}" for n, by in enumerate(owners, 1)}
        stored.add(f"completed {ticket.holder} {ticket.id} {ticket.lease}")
    work = [line for line in told if not line.startswith("sent")]
    assert len(work) == len(set(work))
    assert set(work) <= stored


async def take_mail(runtime):
    """What the members have sent, in the order of delivery and in the words of `report`."""
    return [
        f"sent {letter.sender} {name} {letter.text}"
        for name in EVERYONE
        for letter in await (await runtime.session(name)).inbox()
        if letter.origin == "agent"
    ]
