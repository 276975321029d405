"""To a host, exit code 2 means "wake the agent". So no mistake, even in the flags, may give it."""

import sys
from argparse import ArgumentParser
from contextlib import suppress
from typing import Annotated

import orjson
from cyclopts import Parameter

from callboard.cli.text import plain
from callboard.kernel.errors import InvalidInputError
from callboard.mcp import hooks
from callboard.mcp.hook_call import HookCall

_MOST_BYTES = 16 << 20
_HELP = (
    f"{hooks.START}, {hooks.STOP} or {hooks.STATUS}; then any of --store, --project and "
    "--session, as the server has them, and --wrap COMMAND for your own status line."
)


def hook(*words: Annotated[str, Parameter(allow_leading_hyphen=True, help=_HELP)]) -> int:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in ("event", "--store", "--project", "--session", "--wrap"):
        parser.add_argument(name, nargs="?" if name == "event" else None)
    theirs, ours, code = b"", "", 0
    try:
        flags, unknown = parser.parse_known_args(words)
        if flags.event not in (hooks.START, hooks.STOP, hooks.STATUS):
            raise InvalidInputError(f"Name the event: {_HELP}")
        if len(given := sys.stdin.buffer.read(_MOST_BYTES + 1)) > _MOST_BYTES:
            raise InvalidInputError(f"The input is past the limit of {_MOST_BYTES >> 20} MiB.")
        if flags.wrap and flags.event == hooks.STATUS:
            theirs = _output_of(flags.wrap, given)
        if unknown:
            raise InvalidInputError(f"{unknown[0]} is not an option of this command.")
        call = HookCall(orjson.loads(given), flags.project, flags.store, flags.session)
        if flags.event == hooks.START:
            ours = hooks.start(call)
        elif flags.event == hooks.STATUS:
            ours = hooks.status(call)
        elif news := hooks.stop(call):
            print(news, file=sys.stderr)
            code = 2
    except Exception as error:  # The host shows this only in its debug log, and goes on.
        with suppress(OSError):
            print(f"callboard hook: {plain(str(error) or repr(error))}", file=sys.stderr)
    if ours:
        theirs = b" | ".join(filter(None, [theirs.rstrip(b"\r\n"), ours.encode()])) + b"\n"
    # Closed here, so that a failure to write is not met at the exit.
    with suppress(OSError), open(sys.stdout.fileno(), "wb", closefd=False) as out:
        out.write(theirs)
    return code


def _output_of(command: str, given: bytes) -> bytes:
    import subprocess

    return subprocess.run(command, shell=True, input=given, stdout=subprocess.PIPE).stdout
