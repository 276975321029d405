"""An agent whose work takes several windows. As a program, it is killed at the moment named."""

import os
import random
import re
import signal
import sys
import threading

import trio

import callboard
from callboard.models import ScriptedModel, call

PAGES = 8
REQUEST = "Read every page, and report how the build ended."
PIN, TODO = "Never push to main.", "Write the release notes"
BUILD = "echo ran >> log; until [ -e go ]; do sleep 0.05; done; exit 7"


def read_page(number: int) -> str:
    """Read one page."""
    return f"This is page {number}. " + "lorem ipsum " * 300


def next_move(prompt):
    """From the prompt alone, so whatever a kill or a handoff drops from it shows."""
    seen = "\n".join(message.text for message in prompt.messages)
    if "exit code 7" in seen:
        return "The build failed."
    if "job-1" not in seen:
        return [call("job_start", commands=[BUILD]), call("pin", text=PIN)]
    if "todo-" not in seen:
        return call("todo_create", todos=[{"title": TODO}])
    if "job-2" not in seen:
        return call("subagent_start", prompt="Check the links.")
    page = max(map(int, re.findall(r"This is page (\d+)", seen)), default=0)
    return call("read_page", number=page + 1) if page < PAGES else call("finish_build")


def agent_of(session, at=lambda moment: None, child_may_answer=None):
    async def finish_build() -> str:
        """Let the build end."""
        await trio.Path("go").touch()
        await session.wait("job-1")
        return (await session.call("job_list")).text

    async def reply(prompt):
        if prompt.purpose == "summary":
            at("summarising")
            return "Reading pages."
        if prompt.session == session.name:
            return next_move(prompt)
        if child_may_answer is not None:
            await child_may_answer.wait()
        return "The links are good."

    own = [callboard.tool(each, repeatable=True) for each in (read_page, finish_build)]
    return callboard.Agent(
        ScriptedModel(reply),
        tools=["job_start", "pin", "todo_create", "subagent_start", *own],
        policy=callboard.Policy("full"),
        observe=lambda happening: happening.kind == "context" and at("after the commit"),
    )


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


async def main(fatal):
    draining = trio.Event()
    dice = random.Random(fatal)
    countdown = dice.randrange(40) if fatal.startswith("seed") else -1

    def at(moment):
        if moment == fatal:
            crash()
        if moment == "summarising" and fatal == "before the commit":  # Once the model has replied.
            trio.lowlevel.current_trio_token().run_sync_soon(crash)
        if moment == "summarising" and fatal == "before the file":  # Trio's threads write files.
            trio.to_thread.current_default_thread_limiter().total_tokens = 0

    async def watch():
        nonlocal countdown
        decided = False
        async for event in runtime.events(0):
            if event["type"] == "chain.handed_off":
                at("before the file")
            if event["type"] == "chain.wanted":
                decided = True
                at("decided")
            if event.get("what") == "draining":
                at("draining")
                draining.set()
            if decided and (countdown := countdown - 1) == -1:
                threading.Timer(dice.uniform(0, 0.003), crash).start()

    async with callboard.open_runtime("store") as runtime, trio.open_nursery() as nursery:
        session = await runtime.session("test")
        await session.configure_handoff(window=4000, policy="replace", asking="auto", drain_s=30)
        nursery.start_soon(watch)
        await session.ask(agent_of(session, at, draining), REQUEST)
        nursery.cancel_scope.cancel()


if __name__ == "__main__":
    trio.run(main, sys.argv[1])
