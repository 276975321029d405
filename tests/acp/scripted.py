"""A scripted outside agent: `callboard.Agent(Scripted(tmp_path, ["Hello."]).name)`.

A turn is a list of steps, or `{"when": REGEX, "steps": [...], "always": True}`. Each prompt takes
the first turn that matches and is unused; with none, the agent says "Done.". The steps:

    "text"
    {"tool": TITLE, "kind": "execute", "input": {}, "output": "", "content": [], "ask": True,
     "run": SHELL, "until": PATH}                    a tool of its own
    {"mcp": "job_start", "input": {}}                one of ours
    {"mcp": "job_start", "insist": True}             made again while its outcome is unknown
    {"used": 1000, "size": 200000, "cost": 0.1}
    {"update": {"sessionUpdate": ...}}, {"raw": LINE}
    {"until": PATH}, {"touch": PATH}                 waits for a file, or makes one
    {"error": {"code": -32003, "message": ""}}
    {"stop": "max_tokens", "usage": {}}              ends the prompt; later steps are unprompted
    {"exit": 1}
"""

import json
import shlex
import sys
import tempfile
from pathlib import Path

import callboard

_PROGRAM = Path(__file__).with_name("scripted_agent.py")


class Scripted:
    """`reload` is "resume", "load" or None. It `refuses` methods, and if `deaf` ignores cancels.

    It begins in the first of its `modes`.
    """

    def __init__(self, parent, *turns, reload="resume", deaf=False, refuses=(), modes=()):
        self._folder = Path(tempfile.mkdtemp(prefix="agent-", dir=parent))
        turns = [each if isinstance(each, dict) else {"steps": each} for each in turns]
        script = {"turns": turns, "reload": reload, "deaf": deaf, "refuses": refuses}
        script["modes"] = {"availableModes": [{"id": each, "name": each} for each in modes]}
        (self._folder / "script.json").write_text(json.dumps(script, default=str))
        (self._folder / "log.jsonl").touch()
        argv = [sys.executable, "-I", "-S", str(_PROGRAM), str(self._folder)]
        self.name = f"acp:{shlex.join(argv)}"

    def _logged(self, key):
        lines = (self._folder / "log.jsonl").read_text().split("\n")[:-1]
        return [record for record in map(json.loads, lines) if key in record]

    def received(self, method):
        """The parameters of each such message. With None, the replies to its own requests."""
        return [each["params"] for each in self._logged("method") if each["method"] == method]

    @property
    def prompts(self):
        return [each["prompt"][0]["text"] for each in self.received("session/prompt")]

    @property
    def results(self):
        """Of its calls of our tools."""
        return [each["result"] for each in self._logged("result")]

    @property
    def tools(self):
        """Ours, as it last listed them."""
        return self._logged("tools")[-1]["tools"]

    @property
    def pids(self):
        return [each["pid"] for each in self._logged("pid")]


def agent_for(outside, policy="full", **options):
    policy = callboard.Policy(policy) if isinstance(policy, str) else policy
    return callboard.Agent(outside.name, policy=policy, **options)


def shell(command, **step):
    """The step that calls its own tool for commands."""
    return {"tool": command, "kind": "execute", "input": {"command": command}, **step}
