"""The options that commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter, Token, convert

from callboard.kernel.errors import InvalidInputError
from callboard.kernel.store import default_path, locate
from callboard.kernel.text import ungrouped

_UNITS_S = {"s": 1, "m": 60, "h": 3600, "d": 86400}


def seconds_of(text: str, what: str) -> float:
    try:
        return float(text[:-1]) * _UNITS_S[text[-1]] if text[-1:] in _UNITS_S else float(text)
    except ValueError:
        raise InvalidInputError(f"{text!r} is not {what}. Write 90s, 30m, 12h or 7d.") from None


def _ungrouped(kind: Any, tokens: Sequence[Token]) -> Any:
    return convert(kind, [token.evolve(value=ungrouped(token.value)) for token in tokens])


AMOUNT = Parameter(converter=_ungrouped)
"""Marks a number that may be large, so that "200,000" is taken too."""


def names_in(given: str | list[str] | None) -> list[str]:
    """Commas or spaces part them, in a flag that may have been repeated."""
    text = given if isinstance(given, str) else ",".join(given or ())
    return text.replace(",", " ").split()


def project_at(given: str) -> Path:
    if not (folder := locate(given)).is_dir():
        raise InvalidInputError(f"The project {folder} is not a folder.")
    return folder


def _not_empty(_: object, folder: str) -> None:
    if not folder:
        raise ValueError("Name a folder.")


Store = Annotated[
    str,
    Parameter(help="A folder; by default $CALLBOARD_STORE or .callboard.", validator=_not_empty),
]
Session = Annotated[str | None, Parameter(help="The session's name, such as release/tests.")]
Queues = Annotated[
    list[str] | None, Parameter(help="A Temporal task queue that job_start may use; repeat it.")
]
Allow = Annotated[
    list[str] | None, Parameter(help="Do not ask for this, as in 'pytest *'; repeat it.")
]
PassKeys = Annotated[
    list[str] | None,
    Parameter(help="A provider's key that its commands inherit, as ANTHROPIC_API_KEY; repeat it."),
]
Json = Annotated[bool, Parameter(help="Print JSON.")]

DEFAULT_STORE = default_path()
