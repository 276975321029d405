"""What is known of each make of client, by the name that it gives."""

from attrs import frozen


@frozen
class ClientTraits:
    hold_s: float = 4.0
    """How long a call may be held: safely within the client's time-out."""
    wakes_on_commands: bool = False
    """Whether its model is woken when a background shell command ends."""


# Claude Code moves a call to the background at 120 s. Some versions of the others give up at 60 s.
_KNOWN = {
    "claude-code": ClientTraits(100, wakes_on_commands=True),
    "codex-mcp-client": ClientTraits(50),
    "opencode": ClientTraits(25),
    "claude-ai": ClientTraits(50),
}


def named(name: str) -> ClientTraits:
    return _KNOWN.get(name.lower(), ClientTraits())
