"""The agents hand off by themselves, in the middle of a turn, and lose nothing."""

import re
import time
from pathlib import Path

import pytest

import callboard
from tests.real_agents.models import (
    AGENTS,
    agent_of,
    filling,
    last_prompt,
    ours,
    shell,
    usage_limit,
)
from tests.real_agents.repository import agent_processes
from tests.support import CALLBOARD, GATE, eventually, lines_of

PIN = "Never push to main."
JOB = f"echo started >> starts; {GATE}; echo finished-$((6 * 7))"
FULL = 0.85


class Porter:
    """Ports one module in each context, which fills it. It never ends a turn until all are ported.

    It knows only what its request holds, so each successor works from the brief alone.
    """

    def __init__(self, modules):
        self.modules, self.openings = modules, []

    def __call__(self, request):
        name, text = agent_of(request), request.text
        ported = max(map(int, re.findall(r"Ported (\d+) so far", text)), default=0)
        if "Open questions" in last_prompt(request) and request.turn:
            return f"Done: Ported {ported + 1} so far."
        if "one word" in last_prompt(request):
            return filling("Yes", FULL)
        if not request.turn:
            self.openings.append((name, text))
        steps = [shell(name, f"echo {ported + 1} >> ported")]
        if not ported:
            steps += [ours(name, "pin", text=PIN), ours(name, "job_start", commands=[JOB])]
        if ported == self.modules:
            return self._finish(request)
        step = len(request.results)
        if step < len(steps):
            return steps[step]
        return filling(shell(name, f"true {step}"), FULL)

    def _finish(self, request):
        name = agent_of(request)
        if not request.results:
            job = re.search(r"(job-\d+).*echo started", request.text)[1]
            return ours(name, "wait_create", ids=[job])
        Path("go").touch()
        return "All ported." if "finished-42" in request.text else "Waiting."


@pytest.mark.parametrize("name", AGENTS)
def test_five_handoffs_carry_a_live_job_and_a_pin(name, models, launch, tmp_path):
    models.plays = porter = Porter(5)
    options = ["--model", f"acp:{name}", "--handoff", "auto", "--yes", "--session", "port"]
    agent = launch([CALLBOARD, "agent", "Port every module", *options])
    said, _ = agent.communicate(timeout=400)

    assert (agent.returncode, said.strip()) == (0, "All ported.")
    assert lines_of("ported") == ["1", "2", "3", "4", "5"]
    assert lines_of("starts") == ["started"]
    assert len(porter.openings) == 6
    for _, brief in porter.openings[1:]:
        assert PIN in brief and "echo started" in brief and "Port every module" in brief
    eventually(lambda: not agent_processes(tmp_path))


async def test_a_chain_goes_from_claude_to_codex_at_a_usage_limit(models, owner):
    def codex(request):
        if not request.results:
            return ours(
                "codex", "wait_create", ids=[re.search(r"(job-\d+).*echo sta", request.text)[1]]
            )
        Path("go").touch()
        return "All ported." if "finished-42" in request.text else "Waiting."

    claude = [
        ours("claude", "pin", text=PIN),
        ours("claude", "job_start", commands=[JOB]),
        usage_limit("claude", 3600),
    ]
    models.plays = lambda request: codex(request) if agent_of(request) == "codex" else claude.pop(0)
    session = await owner.session("port")
    agent = callboard.Agent("acp:claude", fallback="acp:codex", policy=callboard.Policy("full"))
    assert await session.ask(agent, "Port every module.") == "All ported."

    names = [agent_of(request) for request in models.work]
    assert names[:4] == ["claude", "claude", "claude", "codex"] and "claude" not in names[4:]
    assert PIN in models.work[3].text and "Port every module." in models.work[3].text
    assert len((await session.chain()).sessions) == 2
    assert lines_of("starts") == ["started"]
    [limit] = await owner.usage_limits()
    assert limit.account == "acp:claude" and limit.until > time.time() + 3000


@pytest.mark.parametrize("name", AGENTS)
async def test_hybrid_counts_the_agents_own_compaction(name, models, owner):
    models.play(filling("Half.", 0.5), filling("Full.", 0.97))
    session = await owner.session("test")
    agent = callboard.Agent(f"acp:{name}", policy=callboard.Policy("full"))
    for prompt in ("Begin.", "Fill it.", "Go on."):
        await session.ask(agent, prompt)
    health = await session.health()
    assert health.compactions == 1 and health.fill < 0.5
