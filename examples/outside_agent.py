"""Give a long task to a coding agent, which hands off whenever its context fills.

    python examples/outside_agent.py "Port every module" acp:claude acp:codex

The first agent works in this folder, and any others take over at its usage limit. It may edit files
and run pytest, and is refused other commands. `callboard doctor` says how to install the agents.

Kill it, and run it again with the same arguments: the agent's turn has gone on meanwhile.
"""

import sys

import trio

import callboard
from callboard.models import Happening


def show(happening: Happening) -> None:
    if happening.kind in ("context", "asleep"):
        print(happening.text)
    for edit in happening.message.edits if happening.message else ():
        print(f"Edited {edit.path}")


async def main(task: str, model: str, *fallback: str) -> None:
    policy = callboard.Policy("workspace-write", allow=["pytest *"])
    agent = callboard.Agent(model, fallback=fallback, policy=policy, observe=show)
    async with callboard.open_runtime(".callboard") as rt:
        session = await rt.session("overnight")
        await session.configure_handoff(policy="replace", asking="auto")
        await session.pin("Keep the tests green.")

        print(await session.ask(agent, task))

        info, chain = await session.agent_info(), await session.chain()
        print(f"{info.usage.total:,} tokens, in {', '.join(chain.sessions)}")


if len(sys.argv) < 3:
    sys.exit(__doc__)
trio.run(main, *sys.argv[1:])
