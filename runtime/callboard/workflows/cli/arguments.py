"""A workflow's arguments, as they are typed in a shell."""

import json
import math
from collections.abc import Iterable
from typing import Annotated, Any

from cyclopts import Parameter

from callboard.kernel.errors import InvalidInputError
from callboard.kernel.text import shorten

Word = Annotated[str, Parameter(help="The workflow's arguments: each is JSON, or else plain text.")]
Keywords = Annotated[
    list[str] | None,
    Parameter(
        name="--keyword",
        alias="-k",
        help="NAME=VALUE, an argument that goes by name; repeat it.",
        json_list=False,
    ),
]


def value_of(word: str) -> Any:
    try:
        return json.loads(word, parse_float=_finite, parse_constant=_finite)
    except (ValueError, RecursionError) as error:
        if word.lstrip().startswith(("{", "[", '"')):
            raise InvalidInputError(
                f"{shorten(word, 100)} begins as JSON, and is not: {error}. Mend it, or to pass it "
                "as text, write it as a JSON string."
            ) from None
        return word


def _finite(text: str) -> float:
    """`NaN` is a word, and `12e45678` is more likely a commit than infinity."""
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text} is not a finite number")
    return number


def keywords_of(pairs: Iterable[str] | None) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for pair in pairs or ():
        name, equals, word = pair.partition("=")
        if not (equals and name.isidentifier()):
            raise InvalidInputError(f"--keyword takes NAME=VALUE, not {shorten(pair, 100)!r}.")
        if name in found:
            raise InvalidInputError(f"--keyword gives {name} twice.")
        found[name] = value_of(word)
    return found
