"""The options that commands share."""

from typing import Annotated

from cyclopts import Parameter

Store = Annotated[
    str, Parameter(help="The store's folder; by default .callboard.", env_var="CALLBOARD_STORE")
]
Session = Annotated[str | None, Parameter(help="The session's name, such as release/tests.")]
Json = Annotated[bool, Parameter(help="Print JSON.")]

DEFAULT_STORE = ".callboard"
