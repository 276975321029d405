"""Proofread a book that is several times the size of the context window.

Whenever the window fills, the work moves to a fresh session. The pin, the todo and the preview
server go with it. The model is scripted, so it needs no key; for a real one, pass its name to
`Agent`.
"""

import re

import trio

import callboard
from callboard.models import Happening, Prompt, ScriptedModel, ToolCall, call

CHAPTERS = 12


def read_chapter(number: int) -> str:
    """Read one chapter of the book."""
    return f"Chapter {number}\n" + "The grey harbour lay still. " * 150


def proofreader(prompt: Prompt) -> str | ToolCall:
    """Like a real model, it knows only what its prompt says."""
    seen = "\n".join(message.text for message in prompt.messages)
    done = max(map(int, re.findall(r"Chapter (\d+)", seen)), default=0)
    if prompt.purpose == "summary":
        return f"No mistakes up to Chapter {done}."
    return (
        call("read_chapter", number=done + 1) if done < CHAPTERS else f"Read all {done} chapters."
    )


def show(happening: Happening) -> None:
    if happening.kind == "context":
        print(happening.text)


async def main() -> None:
    agent = callboard.Agent(ScriptedModel(proofreader), tools=[read_chapter], observe=show)
    async with callboard.open_runtime(None) as rt:
        session = await rt.session("book")
        await session.configure_handoff(window=5000, policy="replace", asking="auto")
        await session.pin("Keep the British spelling.")
        await session.call("todo_create", {"todos": [{"title": "Send the corrections"}]})
        await session.spawn(trio.sleep_forever, label="preview server")

        print(await session.ask(agent, "Proofread the book."))

        last = (await session.chain()).sessions[-1]
        print(f"\nThe last session began with this:\n\n{await session.brief(last)}")


trio.run(main)
