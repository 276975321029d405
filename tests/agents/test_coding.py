"""One model edits, tests and fixes a repository: with our tools, and with a blocking shell."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import trio

import callboard
from callboard.models import call
from tests.agents.scripting import agent_of, turn

TEST = f"{shlex.quote(sys.executable)} -B -S check.py"
COMMIT = "git -c user.name=t -c user.email=t@example.com commit -m"
FILES = {
    "shop/prices.py": "def total(prices):\n    return 0\n",
    "check.py": "from shop.prices import total\nassert total([1, 2]) == 3, total([1, 2])\n"
    "print('all passed')\n",
}


def shell(command: str) -> str:
    """Run a command, and return its output."""
    done = subprocess.run(command, shell=True, capture_output=True, text=True, cwd="blocking")
    return done.stdout + done.stderr


class Blocking:
    def run(self, command):
        return call("shell", command=command)

    def find(self, text):
        return self.run(f"git grep -n '{text}'")

    def read(self, path):
        return self.run(f"cat {path}")

    def edit(self, path, old, new):
        return self.run(f"sed -i.old 's/{old}/{new}/' {path}")


class Ours:
    def run(self, command):
        return call("job_start", commands=[command], wait_s=60)

    def find(self, text):
        return call("file_search", grep=text)

    def read(self, path):
        return call("file_read", path=path)

    def edit(self, path, old, new):
        return call("file_edit", path=path, old=old, new=new)


def coder(tools):
    """Each step needs what the step before it returned."""

    def script(prompt):
        seen = "\n".join(each.text for each in prompt.messages if each.role == "tool")
        if turn(prompt) == 0:
            return tools.find("def total")
        path = re.search(r"(\S+):1:def total", seen)[1]
        if "1 file changed" in seen:
            return "Fixed."
        if "all passed" in seen:
            return tools.run(f"{COMMIT} Fix -a")
        if "AssertionError: 2" in seen:
            return [tools.edit(path, "max", "sum"), tools.run(TEST)]
        if "return 0" in seen:
            return [tools.edit(path, "return 0", "return max(prices)"), tools.run(TEST)]
        return tools.read(path)

    return script


async def test_an_edit_test_and_fix_takes_no_more_calls_than_with_a_blocking_shell(runtime):
    calls, in_order = {}, callboard.tool(shell, effect="command")
    for name, way, tools in (("blocking", Blocking, [in_order]), ("ours", Ours, ["jobs", "files"])):
        Path(name, "shop").mkdir(parents=True)
        for path, text in FILES.items():
            Path(name, path).write_text(text)
        setup = f"git init && git add . && {COMMIT} Begin"
        await trio.run_process(setup, shell=True, cwd=name)
        agent = agent_of(coder(way()), tools=tools, cwd=name, max_steps=20)
        assert await (await runtime.session(name)).ask(agent, "Make check.py pass.") == "Fixed."
        shown = await trio.run_process(["git", "show"], capture_stdout=True, cwd=name)
        assert b"sum(prices)" in shown.stdout
        calls[name] = agent.model.calls
    assert calls == {"blocking": 6, "ours": 6}
