"""An exception from the user's own code reaches the user at once, and costs no second call."""

import pytest
from pydantic import BaseModel, field_validator

import callboard
from callboard.models import call
from tests.agents.scripting import agent_of, asking, assert_well_formed, until
from tests.handoff.working import Worker, blobs

WAIT = call("wait_create", ids=["mail:any"])


class Broken:
    """A callback of the user's that always raises."""

    def __init__(self):
        self.calls = 0

    def __call__(self, *_):
        self.calls += 1
        raise RuntimeError("the user's own")


async def assert_raised_at_once(session, agent, broken, **options):
    with pytest.raises(RuntimeError, match="the user's own"):
        await session.ask(agent, "go", **options)
    assert broken.calls == 1


async def test_a_model_that_raises_is_called_once_and_another_session_finishes(runtime, session):
    other, broken = await runtime.session("other"), Broken()
    async with asking(other, agent_of([WAIT, "fine"])) as end:
        await until(other, "waiting")
        await assert_raised_at_once(session, agent_of(broken), broken)
        await other.send("go on")
    assert end.answer == "fine"
    assert await session.ask(agent_of(["mended"])) == "mended"


@pytest.mark.parametrize("kind", ["message", "asleep"])
async def test_an_observer_that_raises(session, kind):
    broken = Broken()
    agent = agent_of([["Waiting.", WAIT]], observe=lambda it: it.kind == kind and broken())
    await assert_raised_at_once(session, agent, broken)
    assert agent.model.calls <= 1


async def test_a_question_about_a_handoff_that_raises(session):
    await session.configure_handoff(window=4000, policy="replace", asking="confirm")
    broken = Broken()
    await assert_raised_at_once(session, Worker(blobs(6)).agent(confirm_handoff=broken), broken)


async def test_an_observer_that_raises_at_a_handoff_leaves_one_successor_to_resume(session):
    await session.configure_handoff(window=4000, policy="replace", asking="auto")
    broken, worker = Broken(), Worker(blobs(6))
    agent = worker.agent(observe=lambda happening: happening.kind == "context" and broken())
    await assert_raised_at_once(session, agent, broken)
    assert await session.ask(worker.agent()) == "done"
    assert len((await session.chain()).links) == 1
    assert_well_formed(await session.transcript())


async def test_a_question_about_a_command_that_raises(session):
    broken = Broken()
    agent = agent_of([call("job_start", commands=["true"])], policy=callboard.Policy(ask=broken))
    await assert_raised_at_once(session, agent, broken)


@pytest.mark.parametrize(
    "reply", ['{"n": 1}', call("take", given={"n": 1})], ids=["answer", "call"]
)
async def test_a_validator_that_raises(session, reply):
    broken = Broken()

    class Checked(BaseModel):
        n: int
        _check = field_validator("n")(lambda n: broken())

    async def take(given: Checked) -> None: ...

    await assert_raised_at_once(session, agent_of([reply], take), broken, output=Checked)
