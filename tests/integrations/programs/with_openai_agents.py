import scenario
from agents import Agent, OpenAIResponsesModel, Runner, function_tool
from openai import AsyncOpenAI

import callboard
from callboard.integrations.openai_agents import durable

client = AsyncOpenAI(base_url=scenario.URL, api_key=scenario.KEY, max_retries=0)
agent = Agent(
    name="fixer",
    instructions="You mend builds.",
    model=OpenAIResponsesModel("mock", client),
    tools=[function_tool(each) for each in scenario.TOOLS],
)


@callboard.workflow
async def fix(flow, prompt: str) -> str:
    return (await Runner.run(durable(agent, **scenario.OPTIONS), prompt)).final_output


scenario.main(fix)
