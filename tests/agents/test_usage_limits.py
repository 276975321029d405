"""A usage limit holds for a whole account: its sessions pause, or hand off to a fallback."""

from itertools import pairwise

import pytest
import trio

import callboard
from callboard.models import DrivenModel, Driver, Message, RateLimitedError, ScriptedModel, ToolCall
from tests.agents.scripting import asking


class Vendor(DrivenModel):
    """Refuses its first prompts, each with the next of `resets`."""

    def __init__(self, name, *resets):
        self.name = self.account = name
        self.resets, self.times, self.seen = list(resets), [], []

    def driver(self, context):
        return VendorDriver(self, context)


class VendorDriver(Driver):
    keeps_context = True

    def __init__(self, model, context):
        self.model, self.context = model, context

    async def take_turn(self, turn):
        model = self.model
        model.times.append(trio.current_time())
        model.seen.append("\n".join(each.text for each in turn.messages))
        if model.resets:
            await self.context.report(Message("assistant", "Ported x.", (ToolCall("", "Edit"),)))
            raise RateLimitedError("You have hit your limit.", model.resets.pop(0))
        await self.context.report(Message("assistant", f"{model.name} is done"))

    async def summarise(self, prompt):
        raise AssertionError("An account at its limit was prompted.")


def gaps(model):
    return [round(after - before) for before, after in pairwise(model.times)]


async def test_every_session_on_the_account_waits_for_the_reset(
    virtual, virtual_runtime, autojump_clock
):
    claude, codex = Vendor("claude", 3600), Vendor("codex")
    rt = virtual_runtime
    async with asking(virtual, callboard.Agent(claude)) as first:
        await trio.sleep(60)
        sibling = await rt.session("sibling")
        async with asking(sibling, callboard.Agent(claude)) as second:
            other = await rt.session("other")
            assert await other.ask(callboard.Agent(codex), "go") == "codex is done"
            await trio.sleep(60)
            info = await sibling.agent_info()
            assert info.status == "paused" and "You have hit your limit." in info.doing
            assert [each.account for each in await rt.usage_limits()] == ["claude"]
    assert first.answer == second.answer == "claude is done"
    assert (gaps(claude), await rt.usage_limits()) == ([3600, 0], [])


@pytest.mark.parametrize(
    ("reset", "expected"),
    [(None, [60, 120, 240, 480]), (-5, [60, 120, 240, 480]), (1, [1, 2, 4, 8])],
)
async def test_a_reset_that_is_missing_or_false_is_backed_off_from(
    virtual, autojump_clock, reset, expected
):
    claude = Vendor("claude", *[reset] * 4)
    await virtual.ask(callboard.Agent(claude), "go")
    assert gaps(claude) == expected


async def test_a_fallback_takes_over_with_the_last_steps(virtual, virtual_runtime, autojump_clock):
    claude, codex = Vendor("claude", 3600), Vendor("codex")
    agent = callboard.Agent(claude, fallback=codex)
    assert await virtual.ask(agent, "Port it.") == "codex is done"
    assert "Port it." in codex.seen[0] and "Ported x." in codex.seen[0]
    (link,) = (await virtual.chain()).links
    assert link.reason == "claude is at its usage limit, so codex takes over"
    assert (await virtual.agent_info()).settings.model == "codex"
    assert "failed" not in [line.what for line in (await virtual.chain()).log]

    sibling = await virtual_runtime.session("sibling")
    assert await sibling.ask(agent, "Test it.") == "codex is done"
    assert len(claude.times) == 1


async def test_with_all_at_their_limits_the_first_to_reset_goes_on(virtual, autojump_clock):
    await virtual.configure_handoff(plan_first=False)
    claude, codex = Vendor("claude", 600), Vendor("codex", 3600)
    assert await virtual.ask(callboard.Agent(claude, fallback=[codex]), "go") == "claude is done"
    assert (gaps(claude), len(codex.times)) == ([600], 1)


async def test_a_fallback_may_be_our_own_loop(virtual, autojump_clock):
    await virtual.configure_handoff(plan_first=False)
    agent = callboard.Agent(Vendor("claude", 600), fallback=ScriptedModel(["ours is done"]))
    assert await virtual.ask(agent, "go") == "ours is done"


async def test_a_person_lifts_a_limit_early(virtual, virtual_runtime, autojump_clock):
    claude, rt = Vendor("claude", 86_400), virtual_runtime
    async with asking(virtual, callboard.Agent(claude)):
        await trio.sleep(60)
        with pytest.raises(callboard.NotFoundError, match="Those that are: claude"):
            await rt.lift_usage_limit("codex")
        assert await rt.lift_usage_limit("claude") == [virtual.name]
    assert gaps(claude) == [60]


async def test_a_fallback_that_could_never_be_used_is_refused(session):
    with pytest.raises(callboard.InvalidInputError, match="has none"):
        await session.ask(callboard.Agent(ScriptedModel([]), fallback=Vendor("codex")), "go")
    with pytest.raises(callboard.InvalidInputError, match="name codex twice"):
        await session.ask(callboard.Agent(Vendor("codex"), fallback=Vendor("codex")), "go")
