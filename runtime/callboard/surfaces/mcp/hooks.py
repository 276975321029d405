"""What Claude Code's settings must hold for it to run our hooks."""

import shlex
from collections.abc import Sequence
from typing import Any

START, STOP, STATUS = "session-start", "stop", "status-line"
_START_TIMEOUT_S = 30
_SLEEP_TIMEOUT_S = 7 * 86400


def claude_settings(
    command: list[str], status_line: str | None, flags: Sequence[str] = ()
) -> dict[str, Any]:
    """`flags` are the server's own --store, --project and --session, if it has any."""

    def run(event: str, *more: str) -> dict[str, Any]:
        return {"type": "command", "command": shlex.join([*command, "hook", event, *flags, *more])}

    start = {**run(START), "timeout": _START_TIMEOUT_S}
    stop = {**run(STOP), "timeout": _SLEEP_TIMEOUT_S, "asyncRewake": True}
    return {
        "hooks": {"SessionStart": [{"hooks": [start]}], "Stop": [{"hooks": [stop]}]},
        "statusLine": run(STATUS, *(["--wrap", status_line] if status_line else [])),
    }
