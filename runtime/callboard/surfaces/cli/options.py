"""The options that commands share."""

from typing import Annotated

from cyclopts import Parameter

from callboard.kernel.store import default_path


def _not_empty(_: object, folder: str) -> None:
    if not folder:
        raise ValueError("Name a folder.")


Store = Annotated[
    str,
    Parameter(help="A folder; by default $CALLBOARD_STORE or .callboard.", validator=_not_empty),
]
Session = Annotated[str | None, Parameter(help="The session's name, such as release/tests.")]
Json = Annotated[bool, Parameter(help="Print JSON.")]

DEFAULT_STORE = default_path()
