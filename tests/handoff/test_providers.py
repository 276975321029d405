"""Full windows, through the real SDKs, against a provider that enforces its window."""

import re
import sys
from pathlib import Path

import pytest

import callboard
from callboard.models import call
from tests import warm
from tests.agents.providers import SHAPES, Provider, Say
from tests.support import GATE

WINDOW = 5000
REQUEST = "Read the pages in order, until there are no more."
PINS = ["Never push to main.", "Prices are in euros."]
TODOS = ["Read the pages", "Write the report"]

pytestmark = pytest.mark.usefixtures("launch")
each_shape = pytest.mark.parametrize("shape", SHAPES)


def read_page(number: int) -> str:
    """Read one page."""
    return f"This is page {number}. " + "lorem ipsum " * 300


def reader(pages, summary="Reading pages."):
    """It knows its place only from its prompt, and thinks before each call."""

    def reply(request):
        if "tools" not in request.body:
            return Say(summary, thinking="What matters here?")
        page = max(map(int, re.findall(r"This is page (\d+)", request.text)), default=0)
        if page == pages:
            return "Done."
        return Say(calls=[call("read_page", number=page + 1)], thinking=f"Now for {page + 1}.")

    return reply


def agent_of(provider, shape):
    """Responses takes reasoning back only from models that the library knows to reason."""
    name = "gpt-6-sol-mock" if shape == "responses" else "mock"
    return callboard.Agent(provider.model(shape, name), tools=[read_page])


def turns(provider):
    return [request for request in provider.requests if "tools" in request.body]


def thoughts(request):
    return [text for kind, _, text in request.items if kind == "thinking"]


async def pages_read(session):
    chain = await session.chain()
    messages = [message for id in chain.sessions for message in await session.transcript(id)]
    return [int(m.text.split()[3].rstrip(".")) for m in messages if m.role == "tool"]


@each_shape
async def test_ten_handoffs_with_a_useless_summariser_drop_nothing(owner, shape):
    session = await owner.session("test")
    await session.configure_handoff(window=WINDOW, policy="replace", asking="auto")
    jobs = [await session.run(f"{GATE}; exit {code}") for code in (0, 7)]
    wait = await session.create_wait(*jobs)
    for pin in PINS:
        await session.pin(pin)
    await session.call("todo_create", {"todos": [{"title": title} for title in TODOS]})
    board = await session.todos()

    with Provider(reader(33, summary="Sure! How can I help?"), window=WINDOW) as provider:
        assert await session.ask(agent_of(provider, shape), REQUEST) == "Done."

    chain = await session.chain()
    openings = [request for request in turns(provider) if request.turn == 0][1:]
    assert len(openings) == len(chain.links) >= 10
    assert (provider.refused, await pages_read(session)) == ([], list(range(1, 34)))
    for link, request in zip(chain.links, openings, strict=True):
        brief = request.items[0][2]
        assert brief == await session.brief(link.session)
        for fact in (REQUEST, *PINS, *TODOS, wait.id, *(f"{job.id} [running]" for job in jobs)):
            assert fact in brief
    assert openings[-1].tokens < 1.05 * openings[0].tokens

    assert await session.todos() == board
    Path("go").touch()
    await session.wait(wait)
    assert [(await job.info()).exit_code for job in jobs] == [0, 7]


@each_shape
@pytest.mark.parametrize("window", [WINDOW, None])
async def test_a_default_run_compacts_and_keeps_its_reasoning(owner, shape, window):
    session = await owner.session("test")
    await session.configure_handoff(window=window)
    await session.pin(PINS[0])
    with Provider(reader(24), window=WINDOW) as provider:
        assert await session.ask(agent_of(provider, shape), REQUEST) == "Done."

    chain = await session.chain()
    compactions = [line.reason for line in chain.log if line.what == "compacted"]
    assert {reason.split()[0] for reason in compactions} == {"trimmed", "summarised:"}
    assert (chain.links, await pages_read(session)) == ([], list(range(1, 25)))
    # A window that nobody has given can only be found by meeting it.
    assert bool(provider.refused) == (window is None)
    assert all(re.search("too long|maximum context", said) for said in provider.refused)
    for request in turns(provider):
        assert REQUEST in request.text
        assert PINS[0] in request.text
        assert len(thoughts(request)) == request.turn


async def test_compaction_suits_a_model_that_binds_its_thinking_to_the_prompt(owner):
    session = await owner.session("test")
    await session.configure_handoff(window=WINDOW)
    with Provider(reader(12), window=WINDOW, binds=True) as provider:
        assert await session.ask(agent_of(provider, "anthropic"), REQUEST) == "Done."
    assert (await session.health()).compactions
    assert provider.refused == ["The block is bound to a different conversation"]


@each_shape
async def test_a_summary_call_has_no_tools_and_its_own_limit(owner, shape):
    session = await owner.session("test")
    await session.configure_handoff(max_summary_tokens=321)
    with Provider(reader(1, summary="One page was read.")) as provider:
        await session.ask(agent_of(provider, shape), REQUEST)
        successor = await session.handoff(summariser=provider.model(shape))
    *earlier, summary = provider.requests
    assert 321 not in {request.limit for request in earlier}
    assert (summary.limit, "tools" in summary.body) == (321, False)
    assert [kind for kind, _, _ in summary.items] == ["user"]
    assert "> One page was read." in await successor.brief()
    assert "What matters here?" not in await successor.brief()


@each_shape
async def test_a_successor_can_have_another_model_of_the_same_provider(owner, shape):
    session = await owner.session("test")
    with Provider(reader(2)) as provider:
        agent = agent_of(provider, shape)
        await session.handoff(model="gpt-6-sol-larger")
        assert await session.ask(agent, REQUEST) == "Done."
    assert {request.body["model"] for request in provider.requests} == {"gpt-6-sol-larger"}
    assert thoughts(provider.requests[-1]) == ["Now for 1.", "Now for 2."]
    assert agent.model.name.endswith("mock")


async def test_a_renamed_model_inherits_neither_thinking_nor_habits(owner):
    session = await owner.session("test")
    await session.configure_handoff(window=WINDOW)
    with Provider(reader(6), binds=True) as provider:
        agent = agent_of(provider, "anthropic")
        await session.ask(agent, REQUEST)
        await session.ask(callboard.Agent(agent.model.named("other"), tools=[read_page]), "Sure?")
    first, other = turns(provider)[-2:]
    assert thoughts(first)
    assert "block_binding" in first.body["thinking"]
    assert (other.body["model"], thoughts(other), "thinking" in other.body) == ("other", [], False)


def test_the_example_carries_its_work_along_a_chain():
    example = Path(__file__).parents[2] / "examples" / "handoff_chain.py"
    done = warm.run([sys.executable, example])
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("Handed off from") >= 3
    assert "Read all 12 chapters." in done.stdout
    brief = done.stdout.partition("# Handoff brief")[2]
    for fact in ("Keep the British spelling.", "Send the corrections", "job-1 [running]"):
        assert fact in brief
