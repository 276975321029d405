"""The `callboard` command. Exit codes: 0 success, 1 the work failed, 2 refused, 130 interrupted."""

import gc
import io
import os
import sys


def main() -> None:
    if os.name == "nt":
        sys.exit("Callboard needs Linux or macOS. On Windows, run it inside WSL.")
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # Closed by the shell, as with `>&-`.
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # For what its encoding lacks.
    gc.set_threshold(50_000)  # A large fan-out keeps nearly all the objects that it makes.
    gc.disable()  # Until the command starts: imports make many objects, and no garbage.
    from callboard.cli.app import dispatch

    sys.exit(dispatch(sys.argv[1:]))
