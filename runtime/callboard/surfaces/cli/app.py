"""The table of commands, and how errors leave the program."""

import os
import sys

from cyclopts import App, CycloptsError, Parameter

from callboard import __version__
from callboard.kernel.errors import CallboardError
from callboard.surfaces.cli.text import plain

# Each is imported only when it is used.
_COMMANDS = {
    "run": ("run:run", "Run commands side by side, and continue a run that was broken off."),
    "ps": ("ps:ps", "List jobs, finished ones too."),
    "logs": ("logs:logs", "Print a job's output."),
    "pool": ("manage:pool", "List the pools, or set the size of one."),
    "prune": ("manage:prune", "Delete settled jobs, and give the disk back."),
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
        app.command(f"callboard.surfaces.cli.{target}", name=name, help=summary)
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        code = command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except (CallboardError, CycloptsError) as error:
        print(f"callboard: {plain(str(error), lines=True)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes at exit.
        return 141
    return int(code or 0)
