"""What a failure in the library means for the loop, in one line."""

import re
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import datetime

from pydantic_ai import exceptions as library

from callboard.agents.models.model import (
    ContextTooLongError,
    EffortRefusedError,
    KeyRefusedError,
    ModelError,
    RateLimitedError,
    TransientModelError,
    says_too_long,
)
from callboard.kernel.api_keys import SHORTEST

# The library knows a provider's own wording only at that provider's address, and not all of it.
_NO_CREDIT = re.compile(r"credit balance|api usage limits|insufficient balance", re.I)
_ABOUT_EFFORT = re.compile(r"effort|thinking\.type|thinking.{0,40}(disabled|not supported)", re.I)
_UNITS_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def rejection(error: Exception) -> str:
    """What the endpoint said, if its complaint is about the request."""
    is_rejected = isinstance(error, library.ModelRequestRejectedError)
    is_denied = isinstance(error, library.ModelAuthenticationError)
    return str(getattr(error, "body", None) or error) if is_rejected and not is_denied else ""


def meaning(error: Exception, who: str, effort: str | None, secrets: Collection[str]) -> ModelError:
    status, body = getattr(error, "status_code", None), getattr(error, "body", None)
    whole, pause = f"{body} {error}", getattr(error, "retry_after", None)
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    did = f"answered {status}" if status else "failed"
    if isinstance(error, library.ModelConnectionError) and not status:
        did = "broke off its reply" if error.phase == "read" else "cannot be reached"
    said = f"{who} {did}: {line(str(body or error), secrets)}."
    is_denied = library.ModelAuthenticationError | library.ModelQuotaExceededError
    if isinstance(error, is_denied) or _NO_CREDIT.search(whole):
        return KeyRefusedError(said)
    is_too_long = isinstance(error, library.ModelContextWindowExceededError) or status == 413
    if is_too_long or says_too_long(whole):
        return ContextTooLongError(said)
    if isinstance(error, library.ModelRateLimitError) or (pause and (status or 0) >= 500):
        return RateLimitedError(said, pause or _reset_s(getattr(error, "headers", None) or {}))
    if effort and _ABOUT_EFFORT.search(rejection(error)):
        return EffortRefusedError(said)
    is_lasting = isinstance(error, library.ModelRequestRejectedError | library.UserError)
    if is_lasting or (status and status < 500 and status not in (408, 409, 424)):
        return ModelError(said)
    return TransientModelError(said)


def line(text: str, secrets: Collection[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, "[key]") if len(secret) >= SHORTEST else text
    printable = "".join(c if c.isprintable() else " " for c in text[:2000])
    return " ".join(printable.split())[:400].rstrip(".") or "no reason given"


def _reset_s(headers: Mapping[str, str]) -> float | None:
    resets = {
        name: seconds
        for name, value in headers.items()
        if "ratelimit" in name and "reset" in name and (seconds := _seconds(value)) > 0
    }
    # Each limit has a reset, spent or not. A day's limit that is not spent must not set the pause.
    spent = [
        s for name, s in resets.items() if headers.get(name.replace("reset", "remaining")) == "0"
    ]
    return max(spent) if spent else min(resets.values(), default=None)


def _seconds(value: str) -> float:
    """From a number, a duration such as `6m0s`, or a date."""
    if re.fullmatch(r"\d+(\.\d+)?", value):
        if (seconds := float(value)) > 1e9:  # Since the epoch, in seconds or in milliseconds.
            return seconds / (1000 if seconds > 1e12 else 1) - time.time()
        return seconds
    if re.fullmatch(r"(\d+(\.\d+)?(ms|s|m|h))+", value):
        return sum(float(n) * _UNITS_S[u] for n, u in re.findall(r"([\d.]+)([a-z]+)", value))
    with suppress(ValueError):
        return datetime.fromisoformat(value).timestamp() - time.time()
    return 0
