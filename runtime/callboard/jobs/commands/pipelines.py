"""Makes a bash pipeline fail when a stage does, unless that stage only met a closed pipe.

`pipefail` alone fails `yes | head -1`, and by the time a trap could see why, `&&` and `if` have
gone the wrong way. So each stage that feeds a pipe is put in a subshell that turns death by
SIGPIPE into success. A stage that we do not find, as in `eval`, is left to `pipefail`, and so is a
script that we cannot follow: the mistake is then a failure, and never a false success.

Python and Node ignore SIGPIPE, and exit as they do for any other error. So they write through a
relay, which takes what the reader has left, for a while. One that ends in that time has its own
status, and one that goes on is cut off and forgiven. Other programs get no relay, because some,
such as `tail -f`, watch their pipe to know when to stop.

The relay takes up to 2 s or 256 KiB, and its stage lasts until all that it started has closed its
stdout. Any other program that catches a closed pipe and exits with an error fails the pipeline.
"""

import re

from callboard.jobs.commands.syntax import LostError, Scanner

# No line is added, so that bash's messages have the right numbers, and no function, which an
# exported one would lack. `(exit)` restores `$?`, and `&& :` keeps that from `set -e`. The first
# space keeps `$(` from becoming `$((`.
_OPEN = " ( _stage_=$?; trap '[ $? != 141 ] || exit 0' EXIT; (exit $_stage_) && :; ( "
_RELAY = (  # `read` returns 1 at the end of its input.
    "{ command -p cat 2>/dev/null || "
    "if LC_ALL=C read -r -d '' -t 2 -n 262144; [ $? != 1 ]; then exit 141; fi; }"
)
_IGNORES_SIGPIPE = re.compile(
    r"(\w+=\S*\s+|(env|timeout\s+\S+)\s+)*(\S*/)?"
    r"(python[\d.]*|pip[\d.]*|pytest|uv|poetry|node|npm|npx|\S+\.py)\s"
)
_NEEDS_ITS_OWN_SHELL = re.compile(r"^(jobs|trap)\b|PIPESTATUS|\$\{?_\b")


def forgiving_closed_pipes(script: str) -> str:
    """`script`, for `bash -o pipefail`."""
    if "|" not in script:
        return script
    scanner = Scanner(script)
    try:
        scanner.commands(until="")
    except (LostError, RecursionError):
        return script
    stages = [(a, b) for a, b in scanner.stages if not _NEEDS_ITS_OWN_SHELL.search(script[a:b])]
    marks = [(start, _OPEN) for start, _ in stages]
    marks += [(end, _closing(script, start, end)) for start, end in stages]
    parts, done = list[str](), 0
    for at, mark in sorted(marks):
        parts += script[done:at], mark
        done = at
    return "".join([*parts, script[done:]])


def _closing(script: str, start: int, end: int) -> str:
    if not _IGNORES_SIGPIPE.match(f"{script[start:end]} "):
        return " ) )"
    pipe = "|&" if script.startswith("|&", end) else "|"
    return f" ) {pipe} {_RELAY} )"
