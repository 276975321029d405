"""A loop on the plain OpenAI SDK: python examples/own_loop_openai.py MODEL PROMPT"""

import sys

from openai import OpenAI

import callboard.sync
from callboard.models import Message, Usage

model, news = sys.argv[1:]
tools, parked = callboard.tool_schemas("openai"), False
history = [{"role": "system", "content": callboard.system_prompt()}]
policy = callboard.Policy(ask=lambda it: input(f"{it.summary!r} [y/N] ") == "y")
with OpenAI() as client, callboard.sync.open_runtime() as rt:
    session, calls, shown = rt.session("own-loop"), [], ""
    while news or calls:
        history += [{"role": "user", "content": news}] if news else []
        if (card := session.card()) != shown:  # Earlier cards stay, so that the cache holds.
            history.append({"role": "user", "content": (shown := card) or "The card is empty."})
        reply = client.chat.completions.create(model=model, messages=history, tools=tools)
        history.append(said := reply.choices[0].message)
        usage = reply.usage and Usage(reply.usage.prompt_tokens, reply.usage.completion_tokens)
        session.record(Message("assistant", said.content or ""), usage=usage)
        for call in (calls := said.tool_calls or []):
            result = session.call(call.function.name, call.function.arguments, policy=policy)
            history.append({"role": "tool", "tool_call_id": call.id, "content": result.text})
            parked |= result.parks
        news, parked = session.next_wake(wait=parked or not calls), False
print(said.content)
