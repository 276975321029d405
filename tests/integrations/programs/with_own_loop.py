import json
from functools import partial

import httpx2
import scenario

import callboard
from callboard.integrations import AgentRun, Options
from callboard.models import Message, ToolCall, Usage

options = Options(**scenario.OPTIONS)
own = {each.__name__: each for each in scenario.TOOLS}
schemas = [each.as_openai() for each in options.schemas]
schemas += [{"type": "function", "function": {"name": name, "parameters": {}}} for name in own]


def post(messages, **more):
    body = {"model": "mock", "messages": messages, **more}
    headers = {"Authorization": f"Bearer {scenario.KEY}"}
    reply = httpx2.post(f"{scenario.URL}/chat/completions", json=body, headers=headers, timeout=60)
    answer = reply.raise_for_status().json()
    usage = Usage(answer["usage"]["prompt_tokens"], answer["usage"]["completion_tokens"])
    return answer["choices"][0]["message"], usage


def complete(history):
    said, usage = post(history, tools=schemas)
    calls = (ToolCall(each["id"], **each["function"]) for each in said.get("tool_calls") or ())
    reply = Message("assistant", said["content"] or "", tuple(calls))
    return (said, reply), reply, usage


def summarise(system, text, most):
    said, usage = post([{"role": "system", "content": system}, {"role": "user", "content": text}])
    return said["content"], usage


async def answer(run, call):
    if options.has(call.name):
        return (await run.call(call.id, call.name, call.arguments)).text

    def run_tool():
        result = own[call.name](**json.loads(call.arguments))
        return result, result

    try:
        return await run.call_tool(call.id, call.name, run_tool)
    except callboard.OutcomeUnknownError as error:
        return str(error)


@callboard.workflow
async def fix(flow, prompt: str) -> str:
    history = [{"role": "user", "content": prompt}]
    async with AgentRun("fixer", prompt, options, summarise=summarise, parks=True) as run:
        turn = await run.next_turn()
        while turn:
            if turn.replaces:
                history.clear()
            history += [{"role": "user", "content": each.text} for each in turn.news]
            said, reply = await run.call_model(partial(complete, history))
            history.append(said)
            for call in reply.calls:
                result = await answer(run, call)
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})
            turn = await (run.next_turn() if reply.calls else run.finish(reply.text))
    return reply.text


scenario.main(fix)
