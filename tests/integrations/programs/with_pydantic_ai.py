import scenario
from openai import AsyncOpenAI
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

import callboard
from callboard.integrations.pydantic_ai import CallboardDurability

client = AsyncOpenAI(base_url=scenario.URL, api_key=scenario.KEY, max_retries=0)
agent = Agent(
    OpenAIChatModel("mock", provider=OpenAIProvider(openai_client=client)),
    name="fixer",
    instructions="You mend builds.",
    tools=scenario.TOOLS,
    capabilities=[CallboardDurability(**scenario.OPTIONS)],
)


@callboard.workflow
async def fix(flow, prompt: str) -> str:
    return (await agent.run(prompt)).output


scenario.main(fix)
