import scenario
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

import callboard
from callboard.integrations.langgraph import CallboardMiddleware, CallboardSaver

agent = create_agent(
    ChatOpenAI(model="mock", base_url=scenario.URL, api_key=scenario.KEY, max_retries=0),
    scenario.TOOLS,
    name="fixer",
    system_prompt="You mend builds.",
    middleware=[CallboardMiddleware(**scenario.OPTIONS)],
    checkpointer=CallboardSaver(),
)


@callboard.workflow
async def fix(flow, prompt: str) -> str:
    result = await agent.ainvoke({"messages": [prompt]}, {"configurable": {"thread_id": flow.id}})
    return result["messages"][-1].text


scenario.main(fix)
