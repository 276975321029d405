"""The features' commands as one program, and how errors leave the program."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

from cyclopts import App, CycloptsError, Parameter

from callboard import __version__
from callboard.cli.flags import as_typed
from callboard.cli.text import plain
from callboard.features import FEATURES
from callboard.kernel.errors import ArgumentsError, CallboardError
from callboard.kernel.oserrors import describe

COMMANDS = {
    name: (feature.path(target), summary)
    for feature in FEATURES
    for name, (target, summary) in feature.commands.items()
}
"""Each is imported only when it is used."""
_SHORTCUTS: dict[tuple[str, ...], str] = {
    words: feature.path(target)
    for feature in FEATURES
    for words, target in feature.shortcuts.items()
}


def make_app(arguments: Sequence[str] = ()) -> App:
    """If `arguments` begin with a shortcut, it is the only command."""
    app = App(
        name="callboard",
        help="Fan work out, wait on any or all of it, and keep all of it through a crash.",
        version=__version__,
        default_parameter=Parameter(negative=(), show_default=False),
        help_format="plaintext",
    )
    if shortcut := _SHORTCUTS.get(tuple(arguments[:2])):
        app.command(group := App(name=arguments[0]))
        group.command(shortcut, name=arguments[1])
        return app
    for name, (target, summary) in COMMANDS.items():
        app.command(target, name=name, help=summary)
    return app


def dispatch(arguments: list[str]) -> int:
    app = make_app(arguments)
    try:
        arguments = _respelled(app, arguments)
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        gc.freeze()
        gc.enable()
        code = command(*bound.args, **bound.kwargs)
        sys.stdout.flush()
    except (CallboardError, CycloptsError) as error:
        message = str(error)
        if isinstance(error, ArgumentsError):
            message = as_typed(error, app.parse_commands(arguments)[1][-1])
        print(f"callboard: {plain(message, lines=True)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        _discard(sys.stdout, sys.stderr)
        return 141
    except OSError as error:
        with suppress(OSError):  # There may be no descriptor left to do it with.
            _discard(sys.stdout)
        print(f"callboard: {plain(describe(error))}", file=sys.stderr)
        return 2
    return int(code or 0)


def _respelled(app: App, arguments: list[str]) -> list[str]:
    """A command whose syntax Cyclopts lacks has a function `respell`, which translates it."""
    if arguments and arguments[0] in COMMANDS:
        command = app[arguments[0]]
        if respell := getattr(command.default_command, "respell", None):
            return [arguments[0], *respell(command, arguments[1:])]
    return arguments


def _discard(*streams: TextIO) -> None:
    """Python flushes at exit, and would meet the same error again."""
    for stream in streams:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
