"""A team of all three agents finishes its board, whatever befalls it."""

import re
import subprocess
import threading
import time
from contextlib import suppress

import psutil

from tests.real_agents.models import AGENTS, agent_of, ours, shell, usage_limit
from tests.real_agents.repository import agent_processes, git, processes_in, put
from tests.support import CALLBOARD, cli, kill_daemon

TICKETS = 12
LIMIT_S = 8
# Each module imports those that it depends on, so it passes only on top of their merged work.
CHECK = """\
import glob, importlib
for path in glob.glob("m*.py"):
    importlib.import_module(path[:-3])
assert "<<<<" not in open("NOTES").read()
"""
_NEWS = {
    "claimed": r"(ticket-\d+) \[claimed by \w+.*\] Port m(\d+)",
    "written": r"wrote-42",
    "conflict": r"is not merged: it conflicts",
    "unknown": r"Outcome unknown",
    "idle": r"No ticket is ready|[Ee]nd your turn",
    "free": r"is merged into|A ticket is ready|Work through the board|no such tickets",
}


def needs(number):
    """Four rows of three. Each ticket depends on two of the row before."""
    row, place = divmod(number, 3)
    return [3 * (row - 1) + (place + each) % 3 for each in (0, 1)] if row else []


def news_in(request):
    """What the member has been told, in order, as (kind, match)."""
    for item in request.items:
        if item.kind in ("user", "result"):
            found = [(kind, re.search(pattern, item.text)) for kind, pattern in _NEWS.items()]
            yield from [each for each in found if each[1]][: 1 if item.kind == "result" else None]


class Members:
    """The model of all three. It acts on the latest news, and stages the mishaps."""

    def __init__(self, folder):
        self.folder, self.conflicts, self.limit, self.killed = folder, 0, None, []
        self._first_row, self._lock = threading.Barrier(3), threading.Lock()
        self.too_early = 0

    def __call__(self, request):
        name, news = agent_of(request), list(news_in(request))
        kind = news[-1][0]
        if kind == "free":
            return ours(name, "ticket", action="claim")
        if kind == "unknown":  # A kill has cut its call off.
            return ours(name, "ticket", action="list", status="claimed", member=name)
        if kind == "idle":
            return "Waiting."
        ticket, number = next(match for each, match in reversed(news) if each == "claimed").groups()
        if kind == "written":
            return self._mishap(name, int(number)) or ours(
                name, "ticket", action="complete", ticket_id=ticket
            )
        if kind == "conflict":
            self.conflicts += 1
            return shell(name, "sed -i '/^[<=>]\\{7\\}/d' NOTES; echo wrote-$((6 * 7))")
        return shell(name, self._porting(int(number)))

    def _porting(self, number):
        imports = ", ".join(["sys", *(f"m{each}" for each in needs(number))])
        command = f"echo 'import {imports}' > m{number}.py; echo wrote-$((6 * 7))"
        if number >= 3:
            return command
        self._first_row.wait(300)  # So each member has one, and all start from the same NOTES.
        return f"echo m{number} >> NOTES; {command}"

    def _mishap(self, name, number):
        with self._lock:
            if name == "codex" and not self.limit:
                self.limit = usage_limit(name, LIMIT_S)
                return self.limit
            if name == "codex":
                self.too_early += time.time() < self.limit.headers["x-codex-primary-reset-at"]
            if number == 6 and "runtime" not in self.killed:
                self.killed.append("runtime")
                self._kill_runtime()
            if number == 9 and "member" not in self.killed:
                self.killed.append("member")
                self._kill_member(name)
        return None

    def _kill_runtime(self):
        """Both the daemon and the process in which the members' drivers run."""
        hosts = [each for each in processes_in(self.folder) if _is_host(each)]
        assert hosts
        kill_daemon(self.folder / "project/.callboard")
        for each in hosts:
            each.kill()

    def _kill_member(self, name):
        found = [each for each in agent_processes(self.folder) if _works_in(each, name)]
        assert found
        for each in found:
            with suppress(psutil.NoSuchProcess):
                each.kill()


def _is_host(process):
    with suppress(psutil.Error):
        return "callboard.agents.background.host" in process.cmdline()


def _works_in(process, member):
    with suppress(psutil.Error):
        return process.cwd().endswith(f"/{member}")


def must(*arguments):
    done = cli(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr


def test_twelve_dependent_tickets_through_two_kills_a_limit_and_conflicts(models, tmp_path):
    models.plays = members = Members(tmp_path)
    for name, text in {
        "check.py": CHECK,
        "NOTES": "Ported:\n",
        ".gitignore": "__pycache__\n",
    }.items():
        put(name, text)
    git("add", ".")
    git("commit", "--message=Add the check")
    before = git("rev-parse", "HEAD")

    must("team", "create", "port", "--session", "boss", "--merge", "--check", "python check.py")
    for number in range(TICKETS):
        blockers = [f"--blocked-by=m{each}" for each in needs(number)]
        check = f"test -e m{number}.py"
        must("ticket", "add", f"Port m{number}", f"--key=m{number}", f"--check={check}", *blockers)
    for name in AGENTS:
        must("team", "start", name, "Work through the board.", f"--model=acp:{name}", "--yes")
    waiting = subprocess.run([CALLBOARD, "wait", "board:port", "--timeout=400"], check=False)
    assert waiting.returncode == 0, cli("team", "show").stdout + cli("ticket", "list").stdout

    assert members.killed == ["runtime", "member"] and members.conflicts >= 2
    assert members.limit and not members.too_early
    assert (git("rev-parse", "HEAD"), git("branch", "--show-current")) == (before, "main")
    assert git("status", "--porcelain") == ""
    result = tmp_path / "result"
    git("clone", "--branch=port/integration", ".", str(result))
    assert {each.name for each in result.glob("m*.py")} == {f"m{n}.py" for n in range(TICKETS)}
    assert sorted((result / "NOTES").read_text().split()) == ["Ported:", "m0", "m1", "m2"]
    subprocess.run(["python", "check.py"], cwd=result, check=True)
