"""The packages that only some features need, and how to get those that are missing.

The command names the packages themselves. Callboard is not on PyPI, so `callboard[mcp]` might fetch
someone else's package, and the clone that it came from may be gone.
"""

import importlib.util
import re
import shlex
import shutil
import sys
from functools import cache

from callboard.kernel.errors import InvalidInputError

_LIBRARY = "pydantic-ai-slim>=2.85,<3"
_OWN_SDKS = ("bedrock", "cohere", "google", "groq", "huggingface", "mistral", "xai")
_EDITOR = "prompt-toolkit>=3.0.43,<4"
# What each is for, and its requirements as in pyproject.toml.
EXTRAS = {
    "anthropic": ("An Anthropic model", ["anthropic>=1.15,<3", _LIBRARY, _EDITOR]),
    "openai": ("An OpenAI-compatible model", ["openai>=3.70,<4", _LIBRARY, _EDITOR]),
    "mcp": ("MCP", ["mcp>=2.4,<3", "tomlkit>=0.12"]),
    "terminal": ("A conversation in the terminal", [_EDITOR]),
    "temporal": ("A queue", ["temporalio>=1.38"]),
    "langgraph": ("LangGraph", ["langgraph>=1.3,<1.4", "langchain>=1.7,<1.8"]),
    "otel": ("Tracing", ["opentelemetry-api>=1.28"]),
    "pydantic-ai": ("A durable agent of Pydantic AI", [_LIBRARY]),
    "openai-agents": (
        "The OpenAI Agents SDK",
        ["openai-agents>=0.30,<0.31", "genai-prices>=0.4.1"],
    ),
}


@cache  # Only a success is kept, so a daemon sees what is installed while it runs.
def require(extra: str) -> None:
    """Call this before importing a package of `extra`."""
    if problem := lack(extra):
        raise InvalidInputError(f"{problem} Run: {install_command(extra)}")


def require_provider(provider: str) -> None:
    """Call this before asking Pydantic AI for a model. It names any SDK that it lacks itself."""
    if unmet := _unmet(_LIBRARY):
        sdk = next((each for each in _OWN_SDKS if provider.startswith(each)), "openai")
        raise InvalidInputError(
            f"A model of {provider} needs Pydantic AI, and {unmet}. Run: {sdk_command(sdk)}"
        )


def sdk_command(library_extra: str) -> str:
    return _command([_LIBRARY.replace(">=", f"[{library_extra}]>=")])


def lack(extra: str) -> str | None:
    """What keeps `extra` from working, if anything."""
    purpose, requirements = EXTRAS[extra]
    if unmet := next(filter(None, map(_unmet, requirements)), None):
        return f"{purpose} needs Callboard's [{extra}] extra, and {unmet}."
    return None


def install_command(extra: str) -> str:
    return _command(EXTRAS[extra][1])


def _command(requirements: list[str]) -> str:
    """For this very Python, whichever `pip` is first on PATH."""
    if importlib.util.find_spec("pip"):
        install = [sys.executable, "-m", "pip", "install"]
    elif shutil.which("uv"):  # Its environments have no pip.
        install = ["uv", "pip", "install", "--python", sys.executable]
    else:
        install = ["pip", "--python", sys.executable, "install"]
    return shlex.join(install + requirements)


def _unmet(requirement: str) -> str | None:
    from importlib import metadata  # Slow to import.

    name, _, bounds = requirement.partition(">=")
    lowest, _, too_high = bounds.partition(",<")
    try:
        version = metadata.version(name)
    except metadata.PackageNotFoundError:
        return f"{name} is not installed"
    if _numbers(version) < _numbers(lowest):
        return f"{name} {version} is too old"
    if too_high and _numbers(version) >= _numbers(too_high):
        return f"{name} {version} is too new"
    return None


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]
