"""For tests that drive an agent with a scripted model."""

import re
from contextlib import asynccontextmanager
from types import SimpleNamespace

import trio

import callboard
from callboard.models import ScriptedModel
from tests.support import soon

FULL = callboard.Policy("full")


def agent_of(script, *functions, **options):
    options = {"tools": ["jobs", "todos", "agents", *functions], "policy": FULL} | options
    return callboard.Agent(ScriptedModel(script), **options)


def turn(prompt):
    return sum(message.role == "assistant" for message in prompt.messages)


def ids_in(prompt, kind="job"):
    results = " ".join(message.text for message in prompt.messages if message.role == "tool")
    return list(dict.fromkeys(re.findall(rf"{kind}-\d+", results)))


def texts(messages, role="user", sender=None):
    return [each.text for each in messages if (each.role, each.sender) == (role, sender)]


def assert_well_formed(messages):
    """As a provider wants it: each call is answered once, before anything else is said."""
    unanswered = set()
    for message in messages:
        if message.role == "tool":
            unanswered.remove(message.call_id)
        else:
            assert not unanswered
            unanswered = {call.id for call in message.calls}
    assert not unanswered


@asynccontextmanager
async def asking(session, agent, prompt="go"):
    """Runs `ask` beside the block, and waits for it. Then there is an `answer` or an `error`."""
    end = SimpleNamespace(answer=None, error=None)

    async def ask():
        try:
            end.answer = await session.ask(agent, prompt)
        except callboard.CallboardError as error:
            end.error = error

    async with trio.open_nursery() as nursery:
        nursery.start_soon(ask)
        end.cancel = nursery.cancel_scope.cancel
        yield end


async def until(session, status):
    async def has_it():
        return (await session.agent_info()).status == status

    await soon(has_it)
