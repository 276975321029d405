"""What is known of each make of client, by the name that it gives."""

from attrs import frozen


@frozen
class Client:
    hold_s: float = 4.0
    """How long a call may be held: safely within the client's time-out."""
    wakes_on_commands: bool = False
    """Whether its model is woken when a background shell command ends."""


# Claude Code moves a call to the background at 120 s. Some versions of the others give up at 60 s.
_KNOWN = {
    "claude-code": Client(100, wakes_on_commands=True),
    "codex-mcp-client": Client(50),
    "opencode": Client(25),
    "claude-ai": Client(50),
}


def named(name: str) -> Client:
    return _KNOWN.get(name.lower(), Client())
