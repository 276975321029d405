"""Scripted members, for tests on the virtual clock."""

from collections import Counter
from contextlib import asynccontextmanager

import trio

from callboard.models import call
from tests.agents.scripting import agent_of

TOOLS = ["jobs", "agents", "team", "files"]


class Crew:
    """A model that follows a function for each member, by name, and counts their turns."""

    def __init__(self, default=lambda prompt: "idle", **scripts):
        self.default, self.scripts, self.turns = default, scripts, Counter()

    def __call__(self, prompt):
        name = prompt.session.rpartition("/")[2]
        self.turns[name] += 1
        return self.scripts.get(name, self.default)(prompt)

    def agent(self, *functions, **options):
        return agent_of(self, **{"tools": [*TOOLS, *functions]} | options)


def in_turn(*replies):
    """Gives these replies, and then goes idle whenever it is woken."""
    left = iter(replies)
    return lambda prompt: next(left, "idle")


def worker(prompt, finish="complete"):
    last = prompt.messages[-1]
    if last.role == "user":
        return call("ticket", action="claim")
    if "[claimed" in last.text.partition("\n")[0]:
        return call("ticket", action=finish, ticket_id=last.text.split()[0])
    return "idle"


async def settle():
    await trio.sleep(600)


async def team_of(lead, crew, *names, agent=None):
    """A script leads, and these members have had their first turns."""
    team = await lead.create_team("t")
    await lead.host(agent or crew.agent())
    for name in names:
        await team.start(name, "begin")
    await settle()
    return team


@asynccontextmanager
async def blocked_on(*waits):
    """As scripts that have nothing else to do."""
    async with trio.open_nursery() as nursery:
        for wait in waits:
            nursery.start_soon(wait.outcome)
        yield
        nursery.cancel_scope.cancel()


async def seated(runtime, *names):
    """A script in each seat. Returns pairs of a session and its handle, the lead's first."""
    lead = await runtime.session("boss")
    pairs = [(lead, await lead.create_team("t"))]
    for name in names:
        session = await runtime.session(name)
        pairs.append((session, await session.join("t")))
    return pairs


async def member(team, name):
    return next(each for each in (await team.info()).members if each.name == name)
