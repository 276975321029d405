"""Give each of 100 bug reports to an agent of its own, and collect typed answers.

If it is killed, running it again asks only about those that had no answer yet. The model is
scripted, so it needs no key; for a real one, pass its name to `Agent`.
"""

import trio
from pydantic import BaseModel

import callboard
from callboard.models import Prompt, ScriptedModel

SYMPTOMS = ["a typo", "data loss", "a slow page", "a wrong colour"]
REPORTS = [f"Report {n} is about {SYMPTOMS[n % 4]}." for n in range(100)]


class Triage(BaseModel):
    urgent: bool


def judge(prompt: Prompt) -> str:
    return Triage(urgent="data loss" in prompt.messages[0].text).model_dump_json()


async def main() -> None:
    agent = callboard.Agent(
        ScriptedModel(judge),
        "Decide whether this bug report is urgent.",
        tools=[],
        budget=callboard.Budget(tokens=1_000_000, subagents=10_000, concurrency=8),
    )
    async with callboard.open_runtime() as rt:
        session = await rt.session("triage")
        group = await session.ask_each(agent, REPORTS, output=Triage, key="reports")
        answers = await group.results()
        print(f"{sum(answer.urgent for answer in answers)} of {len(answers)} reports are urgent")
        print(f"{(await session.agent_info()).tree_usage.total:,} tokens in this session so far")


trio.run(main)
