"""Health, the policies and asking, as a loop of one's own meets them, and as ours does."""

import pytest
import trio

import callboard
from callboard.models import Message, Usage
from tests.agents.providers import SHAPES, Provider, Say
from tests.handoff.working import Worker, blobs, logged, report


@pytest.mark.parametrize("shape", SHAPES)
async def test_fill_is_the_last_prompt_and_spend_is_the_sum(owner, shape):
    session = await owner.session("test")
    with Provider(lambda _: Say("ok", usage=Usage(40_000, 0, cached_tokens=38_000))) as provider:
        for n in range(2):
            await session.ask(callboard.Agent(provider.model(shape)), f"go {n}")
            assert (await session.health()).tokens == 40_000
    assert (await session.agent_info()).usage.input_tokens == 80_000


async def test_an_unknown_window_says_how_to_set_it(virtual, autojump_clock):
    await report(virtual, 500_000)
    health = await virtual.health()
    assert (health.level, health.fill, health.turns_left) == ("unknown", None, None)
    assert "--context-window" in (await virtual.call("context_health")).text
    assert (await virtual.advice()).action == "continue"
    assert (await virtual.advice(too_long=True)).action == "compact"


async def test_health_follows_growth_and_what_came_after_the_reply(virtual, autojump_clock):
    await virtual.configure_handoff(window=10_000)
    for tokens in (1000, 2000, 3000):
        await report(virtual, tokens)
    health = await virtual.health()
    assert (health.level, health.fill, health.turns_left) == ("ok", 0.3, 5)
    await virtual.record(
        Message("assistant", "a"), Message("user", "x" * 14_000), usage=Usage(3000)
    )
    assert (await virtual.health()).level == "warning"


@pytest.mark.parametrize(
    ("policy", "full", "heavy"),
    [
        ("replace", "handoff", "continue"),
        ("hybrid", "compact", "handoff"),
        ("native", "compact", "continue"),
    ],
)
async def test_each_policy_has_its_own_trigger(virtual, autojump_clock, policy, full, heavy):
    await virtual.configure_handoff(window=10_000, policy=policy, asking="auto", max_bytes=2000)
    one, other = await virtual.child("full"), await virtual.child("heavy")
    await report(one, 8100)
    await other.record(Message("user", "x" * 3000), Message("assistant", "a"), usage=Usage(900))
    assert [(await each.advice()).action for each in (one, other)] == [full, heavy]


@pytest.mark.parametrize(
    ("settings", "hands_off", "compacts"),
    [
        ({"policy": "replace", "asking": "auto"}, True, False),
        ({"asking": "auto"}, True, True),
        ({"policy": "native", "asking": "auto"}, False, True),
        ({"asking": "notify"}, False, True),
        ({}, False, True),
    ],
)
async def test_our_loop_follows_the_policy(virtual, autojump_clock, settings, hands_off, compacts):
    await virtual.configure_handoff(window=3000, **settings)
    worker, seen = Worker(blobs(16), limit=3000, summary="NARRATIVE " * 500), []
    assert await virtual.ask(worker.agent(observe=seen.append), "go") == "done"
    log = (await virtual.chain()).log
    assert ("moved" in await logged(virtual)) == hands_off
    assert ("compacted" in await logged(virtual)) == compacts
    assert worker.refused == 0
    assert all(0 < len(line.reason) <= 300 and "NARRATIVE" not in line.reason for line in log)
    advised = any("A handoff is advised" in each.text for each in seen)
    assert advised == (settings.get("asking") != "auto")


@pytest.mark.parametrize("choice", ["now", "always", "later", "silence"])
async def test_a_person_decides(virtual, autojump_clock, choice):
    await virtual.configure_handoff(window=3000, policy="replace")
    asked = []

    async def confirm(session, advice):
        asked.append(advice.reason)
        return await trio.sleep_forever() if choice == "silence" else choice

    assert await virtual.ask(Worker(blobs(12)).agent(confirm_handoff=confirm), "go") == "done"
    chain = await virtual.chain()
    assert "full" in asked[0]
    assert chain.question is None
    if choice == "now":
        assert len(chain.links) == len(asked) > 1
    elif choice == "always":
        assert (len(asked), chain.settings.asking) == (1, "auto")
        assert len(chain.links) > 1
    else:
        assert chain.links == []
        assert (await logged(virtual)).count("later") == len(asked)


async def test_later_lasts_until_the_trigger_has_grown(virtual, autojump_clock):
    await virtual.configure_handoff(window=10_000, policy="replace")

    async def action_at(tokens):
        await report(virtual, tokens)
        return (await virtual.advice(attended=True)).action

    assert await action_at(7900) == "ask"
    await virtual.answer_handoff("later")
    assert await action_at(8100) == "compact"
    await virtual.compact(kept_tokens=6000)
    assert await action_at(7900) == "continue"
    await virtual.compact(kept_tokens=3000)
    assert await action_at(7900) == "ask"
    await trio.sleep(121)
    assert await action_at(7900) == "continue"
    assert "nobody answered" in (await virtual.chain()).log[-1].reason
    with pytest.raises(callboard.CallboardError, match="waiting for an answer"):
        await virtual.answer_handoff("now")


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ({"rearm_percent": 5}, "10 to 500"),
        ({"turns": 201}, "1 to 200"),
        ({"window": 0}, "1,000 to 100,000,000"),
        ({"drain_s": float("nan")}, "0 to 3,600"),
        ({"policy": "eager"}, "hybrid"),
        ({"windw": 5000}, "They are: policy"),
        ({"successor": {"cwd": "here"}}, "absolute"),
    ],
)
async def test_a_bad_setting_is_refused_with_what_is_allowed(virtual, autojump_clock, change, says):
    with pytest.raises(callboard.CallboardError, match=says):
        await virtual.configure_handoff(asking="auto", **change)
    assert (await virtual.chain()).settings.asking == "confirm"


async def test_a_late_answer_decides_nothing(virtual, autojump_clock):
    await virtual.configure_handoff(window=10_000, policy="replace")
    await report(virtual, 7900)
    first = await virtual.advice(attended=True)
    await trio.sleep(121)
    with pytest.raises(callboard.CallboardError, match="No handoff"):
        await virtual.answer_handoff("now")
    await virtual.record(Message("user", "x" * 50_000))
    second = await virtual.advice(attended=True)
    with pytest.raises(callboard.CallboardError, match="a newer one"):
        await virtual.answer_handoff("now", first.proposal)
    await virtual.answer_handoff("now", second.proposal)
    assert (await virtual.chain()).wanted


async def test_no_turns_are_left_once_any_trigger_is_due(virtual, autojump_clock):
    await virtual.configure_handoff(max_compactions=1, max_bytes=1024)
    heavy = await virtual.child("heavy")
    await heavy.record(Message("user", "x" * 2000))
    await virtual.compact()
    await report(virtual, 10)
    assert [(await each.health()).turns_left for each in (virtual, heavy)] == [0, 0]
    assert "compacted once" in (await virtual.advice()).notice
