"""`doctor`'s checks of the agents that `acp:NAME` runs. None is prompted, so nothing is spent."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from callboard.acp.adapters import adapter_named
from callboard.kernel.errors import CallboardError
from callboard.mcp.setup.finding import Finding

_TRIED = ("claude", "codex", "opencode")
_BILLED = "ANTHROPIC_API_KEY"


def check_agents() -> Iterator[Finding]:
    with ThreadPoolExecutor() as threads:  # Each takes seconds to start.
        yield from threads.map(_check, _TRIED)


def _check(name: str) -> Finding:
    adapter, check = adapter_named(name), f"acp:{name}"
    program = adapter.argv[0]
    if not adapter.is_installed:
        return Finding(check, "note", f"{program} is not on PATH.", adapter.how_to_install)
    try:
        login = adapter.login()
    except (OSError, CallboardError) as error:
        return Finding(check, "fault", f"{program} does not work. {error}", adapter.how_to_install)
    if login is None:
        return Finding(check, "note", f"{program} runs, but has no login.", adapter.how_to_log_in)
    detail = f"{program} runs. Its login: {login}."
    if name == "claude" and _BILLED in login:
        mend = f"The key is billed. To use a subscription, unset {_BILLED}."
        return Finding(check, "note", detail, mend)
    return Finding(check, "ok", detail)
