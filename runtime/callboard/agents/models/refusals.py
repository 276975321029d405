"""What an endpoint's refusal means for the loop."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime

from callboard.agents.models.model import (
    ContextTooLongError,
    KeyRefusedError,
    ModelError,
    RateLimitedError,
    TransientModelError,
)

_NO_CREDIT = re.compile(
    r"insufficient_quota|billing_error|billing_hard_limit|credit balance|api usage limits", re.I
)
_TOO_LONG = re.compile(
    r"context[ _](length|window|size|limit)|prompt is too long|input token count.*exceeds"
    # OpenAI's 429 for a prompt larger than a whole minute's allowance, which no pause mends.
    r"|request too large",
    re.I,
)
_UNITS_S = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


class RefusedError(Exception):
    """An error as the endpoint gave it. One that came inside a stream has no status."""

    def __init__(
        self, body: object, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(str(body))
        self.status, self.headers = status, headers or {}
        while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
            body = inner
        self.said = str(body or "no reason given")

    def meaning(self, line: str, mend_key: str) -> ModelError:
        status, body = self.status, str(self)
        if status in (401, 402, 403) or _NO_CREDIT.search(body):
            return KeyRefusedError(f"{line} {mend_key}")
        if status == 413 or _TOO_LONG.search(body):
            return ContextTooLongError(line)
        if status == 429 or (status is None and "rate_limit" in body):
            return RateLimitedError(line, _seconds_to_reset(self.headers))
        if status is None or status in (408, 409) or status >= 500:
            return TransientModelError(line)
        return ModelError(line)


def _seconds_to_reset(headers: Mapping[str, str]) -> float | None:
    if milliseconds := _seconds(headers.get("retry-after-ms", "")):
        return milliseconds / 1000
    if seconds := _seconds(headers.get("retry-after", "")):
        return seconds
    resets = {
        name: seconds
        for name, value in headers.items()
        if "ratelimit" in name and "reset" in name and (seconds := _seconds(value))
    }
    # Each limit has a reset, spent or not. A day's limit that is not spent must not set the pause.
    spent = [
        s for name, s in resets.items() if headers.get(name.replace("reset", "remaining")) == "0"
    ]
    return max(spent) if spent else min(resets.values(), default=None)


def _seconds(value: str) -> float | None:
    """From a number, a duration such as `6m0s`, or a date. None unless it is in the future."""
    seconds = 0.0
    if re.fullmatch(r"\d+(\.\d+)?", value):
        seconds = float(value)
        if seconds > 1e9:  # Since the epoch, in seconds or in milliseconds.
            seconds = seconds / (1000 if seconds > 1e12 else 1) - time.time()
    elif re.fullmatch(r"(\d+(\.\d+)?(ms|s|m|h))+", value):
        seconds = sum(float(n) * _UNITS_S[u] for n, u in re.findall(r"([\d.]+)([a-z]+)", value))
    else:
        for parse in (datetime.fromisoformat, parsedate_to_datetime):
            with suppress(ValueError):
                seconds = parse(value).timestamp() - time.time()
    return seconds if seconds > 0 else None
