"""One scenario for every framework, killed at each of its steps, and counted from outside."""

import os
import signal
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

import callboard.sync
from callboard.models import Usage, call
from tests.agents.providers import KEY, Fail, Provider, Say
from tests.agents.scripting import assert_well_formed
from tests.support import eventually, lines_of

PROGRAMS = Path(__file__).with_name("programs")
CASES = {
    # Each program, with the API that it speaks and what its template imports.
    "with_openai_agents": (
        "responses",
        "openai.resources.responses",
        "callboard.integrations.openai_agents",
    ),
    "with_langgraph": (
        "openai",
        "langchain_openai",
        "openai.resources.chat",
        "callboard.integrations.langgraph.middleware",
    ),
    "with_own_loop": ("openai", "httpx2"),
    "with_pydantic_ai": (
        "openai",
        "pydantic_ai.models.openai",
        "openai.resources.chat",
        "callboard.integrations.pydantic_ai",
    ),
}
IMPORTS = ("callboard.integrations", "callboard.workflows.host.actor")
QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}

SMALL, FULL = Usage(100, 10), Usage(90_000, 10)
COMMANDS = [
    f"echo job {name} >> ledger; until [ -e go ]; do sleep 0.02; done; echo {name}-$((6 * 7))"
    for name in ("lint", "test")
]
SCRIPT = [
    # What each request must hold, and the reply to it.
    (["Mend the build."], [call("job_start", commands=COMMANDS)], SMALL),
    (["job-2", "job-3"], [call("note", text="a"), call("note", text="b")], SMALL),
    (["noted a", "noted b"], [call("charge", text="c")], SMALL),
    (["Outcome unknown"], [call("look", text="d")], FULL),
    (["Narrative 1", "Mend the build.", "found d", "job-3"], [call("note", text="e")], FULL),
    (["Narrative 2", "noted e", "job-3"], [call("wait_create", ids=["job-2", "job-3"])], SMALL),
    (["lint-42", "test-42", "Be brief."], [call("note", text="f")], FULL),
    (["Narrative 3", "noted f"], [call("note", text="g")], SMALL),
    (["noted g"], [], SMALL),
]


class Killer:
    """A script for the provider. It kills the program at each request, and answers its repeat."""

    def __init__(self):
        self.program, self.launched = None, threading.Event()
        self.turns, self.summaries, self.cut_off, self.changed = [], [], None, []

    def __call__(self, request):
        if self.cut_off is None:
            self.cut_off = request
            self.launched.wait()
            os.kill(self.program.pid, signal.SIGKILL)
            return Fail(400, "Too late.")
        first, self.cut_off = self.cut_off, None
        if first.body != request.body:
            self.changed.append((first.body, request.body))
        if not request.body.get("tools"):
            self.summaries.append(request)
            return Say(f"Narrative {len(self.summaries)}", usage=SMALL)
        self.turns.append(request)
        _, calls, usage = SCRIPT[len(self.turns) - 1]
        return Say("" if calls else "It is mended.", calls, usage=usage)


@pytest.mark.timeout(400)  # It starts its program about twenty times.
@pytest.mark.parametrize("program", CASES)
def test_it_finishes_though_killed_at_every_step(program, launch):
    (shape, *imports), killer = CASES[program], Killer()

    def start():
        killer.launched.clear()
        argv = [sys.executable, PROGRAMS / f"{program}.py", provider.url(shape), KEY]
        killer.program = launch(argv, imports=(*IMPORTS, *imports), env=os.environ | QUIET)
        killer.launched.set()

    def restart_until(check):
        """Returns once `check` holds, or the program has ended other than by a kill."""
        while True:
            eventually(lambda: killer.program.poll() is not None or check())
            if killer.program.poll() != -signal.SIGKILL:
                return
            start()

    def kill_when(status):
        restart_until(lambda: Path(f"{killer.program.pid}-{status}").exists())
        assert killer.program.poll() is None
        killer.program.kill()
        killer.program.wait()

    def agent_in(rt):
        (name,) = (each.name for each in rt.sessions() if each.name.startswith("shop/job-1/"))
        return rt.session(name)

    with Provider(killer) as provider:
        for _ in range(2):
            start()
            kill_when("asking")
        with callboard.sync.open_runtime("store") as rt:
            (asked,) = agent_in(rt).approvals()
            assert not Path("ledger").exists()
            rt.approve(asked.id)
        start()
        kill_when("waiting")
        assert len(killer.turns) == 6
        with callboard.sync.open_runtime("store") as rt:
            agent_in(rt).send("Be brief.", lane="quiet")
        start()
        eventually(Path(f"{killer.program.pid}-waiting").exists)
        Path("go").touch()
        restart_until(lambda: False)
        assert (killer.program.wait(), killer.program.stdout.read()) == (0, "It is mended.\n")

    assert (killer.changed, provider.refused) == ([], [])
    assert (len(killer.turns), len(killer.summaries)) == (len(SCRIPT), 3)
    assert len(provider.requests) == 2 * (len(SCRIPT) + 3)
    for request, (wanted, _, _) in zip(killer.turns, SCRIPT, strict=True):
        assert [each for each in wanted if each not in request.text] == []
    assert [request.turn for request in killer.turns] == [0, 1, 2, 3, 0, 0, 1, 0, 1]
    effects = ["job lint", "job test", *(f"note {each}" for each in "abefg"), "charge c"]
    assert Counter(lines_of("ledger")) == Counter([*effects, "look d", "look d"])
    with callboard.sync.open_runtime("store") as rt:
        agent = agent_in(rt)
        spent = sum((usage for _, _, usage in SCRIPT), SMALL + SMALL + SMALL)
        assert (agent.agent_info().usage, agent.agent_info().status) == (spent, "finished")
        links = agent.chain().links
        said = [agent.transcript(id) for id in (*(each.predecessor for each in links), None)]
    assert len(links) == 3
    for transcript in said:
        assert_well_formed(transcript)
    assert sum(each.role == "assistant" for part in said for each in part) == len(SCRIPT)
