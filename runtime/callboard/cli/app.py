"""The table of commands, and how errors leave the program."""

import gc
import os
import sys
from contextlib import suppress
from typing import TextIO

from cyclopts import App, CycloptsError, Parameter

from callboard import __version__
from callboard.cli.flags import in_flags
from callboard.cli.text import plain
from callboard.kernel.disk import ADVICE
from callboard.kernel.errors import CallboardError

# Each is imported only when it is used.
_COMMANDS = {
    "run": (
        "jobs.cli.run:run",
        "Run commands side by side, and continue a run that was broken off.",
    ),
    "ps": ("jobs.cli.ps:ps", "List jobs, finished ones too."),
    "logs": ("jobs.cli.logs:logs", "Print a job's output."),
    "search": (
        "page.cli.search:search",
        "Find text in labels, commands, errors, output and transcripts.",
    ),
    "ui": ("page.cli.ui:ui", "Open the web page."),
    "watch": ("jobs.cli.watch:watch", "Show sessions, groups, jobs and waits, live."),
    "wait": ("waits.cli:wait", "Wait for jobs, groups, waits, timers or signals."),
    "cancel": (
        "jobs.cli.control:cancel",
        "Cancel jobs, groups, waits, or all of a session's work.",
    ),
    "retry": ("jobs.cli.control:retry", "Give settled commands a new attempt."),
    "signal": ("jobs.cli.control:signal", "Send a named signal to a session's waits."),
    "agent": ("agents.cli.agent:agent", "Put a model in charge of a session, or resume one."),
    "message": ("agents.cli.person:message", "Write to an agent, steer it, or interrupt it."),
    "approve": ("agents.cli.person:approve", "List what agents have asked to do, or answer one."),
    "handoff": (
        "handoff.cli.handoff:handoff",
        "Continue a session in a fresh one, or show its health.",
    ),
    "todos": ("agents.todos.cli:todos", "Print a session's todos and pins."),
    "team": ("teams.cli.team:app", "Make, join and show teams, and write to their members."),
    "ticket": ("teams.cli.ticket:app", "List, add, claim and complete a team's tickets."),
    "goal": ("agents.goals.cli:app", "Set what a session keeps working towards, or show it."),
    "schedule": (
        "schedules.cli:app",
        "Send a prompt or start a command later, or again and again.",
    ),
    "task": ("tasks.cli.task:app", "Keep work that outlives every session, and pick it up again."),
    "learning": (
        "learning.cli:app",
        "Show what a learner has due, from a GitLearnOS repository.",
    ),
    "call": ("agents.cli.call:call", "Call a tool as a model would, or list the tools."),
    "mcp": ("mcp.cli.mcp:mcp", "Serve the tools to an MCP client, over stdio."),
    "install": ("mcp.cli.install:install", "Add Callboard to Claude Code, Codex or opencode."),
    "hook": ("mcp.cli.hook:hook", "What a host runs at its hooks. `install` sets that up."),
    "doctor": ("mcp.cli.doctor:doctor", "Check the store, the daemon and each client's set-up."),
    "serve": ("client.cli.serve:serve", "Own a store and serve its feed, until told to stop."),
    "worker": ("queues.cli:worker", "Run the jobs of a Temporal task queue on this machine."),
    "shutdown": ("client.cli.serve:shutdown", "Stop a store's daemon. Its commands go on."),
    "pool": ("jobs.cli.pool:pool", "List the pools, or set the size of one."),
    "prune": ("client.cli.prune:prune", "Delete settled jobs, and give the disk back."),
    "export": ("client.cli.copies:export", "Write the journal as JSON Lines."),
    "backup": ("client.cli.copies:backup", "Copy a store, even while it is in use."),
}


def dispatch(arguments: list[str]) -> int:
    app = App(
        name="callboard",
        help="Fan work out, wait on any or all of it, and keep all of it through a crash.",
        version=__version__,
        default_parameter=Parameter(negative=(), show_default=False),
        help_format="plaintext",
    )
    for name, (target, summary) in _COMMANDS.items():
        app.command(f"callboard.{target}", name=name, help=summary)
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        gc.freeze()
        gc.enable()
        code = command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except (CallboardError, CycloptsError) as error:
        print(f"callboard: {plain(in_flags(str(error)), lines=True)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        _discard(sys.stdout, sys.stderr)
        return 141
    except OSError as error:
        with suppress(OSError):  # There may be no descriptor left to do it with.
            _discard(sys.stdout)
        advice = ADVICE.get(error.errno or 0, "")
        print(f"callboard: {plain(str(error))}. {advice}".rstrip(), file=sys.stderr)
        return 2
    return int(code or 0)


def _discard(*streams: TextIO) -> None:
    """Python flushes at exit, and would meet the same error again."""
    for stream in streams:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
