"""Keeps the values of secret variables, such as GITHUB_TOKEN, from models and transcripts.

Unlike an API key (see `api_keys`), a secret may be in a user's own command or result, so it is
blanked only on its way to a model. Each process remembers those that it has met. The owner meets
the most: its own, its jobs', and those that callers send in a `Hidden` argument.

Text is blanked before it is cut. What arrives cut already goes through `blank_part`.
"""

import json
import os
import re
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Annotated

from pydantic import AfterValidator, Field

from callboard.kernel import api_keys
from callboard.kernel.text import one_line

MOST = 1000
_SHORTEST_PIECE = 4
_KEY_FILE = re.compile(r"[\w./~-]+\.(json|pem|key|p12|txt|ya?ml)")

_met: tuple[str, ...] = ()  # Newest first. These are replaced whole, as any thread may read them.
_forms: tuple[str, ...] = ()
_had: deque[str] = deque(maxlen=MOST)
_scanned: tuple[dict[bytes, bytes], tuple[str, ...]] = ({}, ())


def of(environment: Mapping[str, str] = os.environ) -> list[str]:
    """The path of a file is no secret, though a name such as SSH_KEY may hold one."""
    named = (environment[name] for name in list(environment) if api_keys.is_secret_name(name))
    return [
        os.fsencode(value).decode(errors="replace")  # As a job's output is decoded.
        for value in api_keys.among(named)
        if not (_KEY_FILE.fullmatch(value) or (os.path.isabs(value) and os.path.exists(value)))
    ][:MOST]


def _own() -> list[str]:
    """The environment is scanned only if it has changed, so this is cheap enough for any call."""
    global _scanned
    environment, found = _scanned
    if (present := api_keys.raw_environment()) != environment:
        copy = present.copy()
        found = tuple(of({os.fsdecode(name): os.fsdecode(value) for name, value in copy.items()}))
        _scanned = copy, found
    return list(found)


def had_so_far() -> list[str]:
    """Those that this process's environment has held at any call of this, from any thread."""
    _had.extend(set(_own()).difference(_had))
    return list(_had)


def learn(values: Iterable[str]) -> None:
    """They are kept in memory only."""
    global _met, _forms
    if (given := set(values)).difference(_met):
        _met = tuple(dict.fromkeys([*given, *_met]))[:MOST]
        _forms = tuple(api_keys.among(form for value in _met for form in _forms_of(value)))


def _forms_of(value: str) -> list[str]:
    """As it is, as JSON writes it, and each of its lines, which may be read one at a time."""
    quoted = (json.dumps(value, ensure_ascii=escaped)[1:-1] for escaped in (False, True))
    lines = (line for line in value.splitlines() if not line.startswith("-----"))
    return [value, *quoted, *lines]


def known() -> tuple[str, ...]:
    """Each form of each, as `blank` looks for them."""
    return _forms


def blank(text: str) -> str:
    return api_keys.redact(text, _forms)


def brief(text: str, limit: int) -> str:
    """As one short line. It is blanked first, as a secret that had been cut would not be known."""
    return one_line(blank(text), limit)


def blank_part(text: str, *, cut_before: bool, cut_after: bool) -> str:
    """For a stretch of a longer text, which may begin or end in the middle of a secret."""
    text, forms = blank(text), _forms
    if cut_before and cut_after and len(text) >= _SHORTEST_PIECE:
        text = api_keys.MARK if any(text in form for form in forms) else text
    if cut_after and (length := _overlap(text, forms)):
        text = text[:-length] + api_keys.MARK
    if cut_before and (length := _overlap(text[::-1], [form[::-1] for form in forms])):
        text = api_keys.MARK + text[length:]
    return text


def _overlap(text: str, forms: Iterable[str]) -> int:
    """The length of the longest end of `text` with which one of `forms` begins."""
    longest = 0
    for form in forms:
        start = max(0, len(text) - len(form))
        while (start := text.find(form[:_SHORTEST_PIECE], start)) >= 0:
            if form.startswith(text[start:]):
                longest = max(longest, len(text) - start)
                break
            start += 1
    return longest


def _learnt(given: list[str] | None) -> list[str]:
    own = _own()
    learn([*own, *(given or ())])
    return own if given is None else given


Hidden = Annotated[
    list[str] | None,
    Field(max_length=MOST, repr=False, validate_default=True),
    AfterValidator(_learnt),
]
"""The values of the caller's secret variables, to be blanked. They are never saved.

Each operation whose text or reply a model will read has `hidden: Hidden = None`, so an owner that
has just taken over knows as much as the last. Checking the request fills it in and learns it.
"""


def _passed_on(given: list[str] | None) -> list[str] | None:
    learn(given or ())
    return given


PassedOn = Annotated[
    list[str] | None, Field(max_length=MOST, repr=False), AfterValidator(_passed_on)
]
"""As `Hidden`, but the environment is not scanned: for a frequent request that no model reads."""
